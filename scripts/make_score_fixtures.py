#!/usr/bin/env python3
"""Writes tests/score/fixtures/ with PyTorch's own writer, and the expected metrics with PySCF. Needs both."""

import collections
import io
import json
import os
import pathlib
import shutil
import zipfile
from typing import Any
from unittest import mock

import numpy as np
import scipy.linalg
import torch
from pyscf import dft, gto

FOLDER = pathlib.Path(__file__).resolve().parent.parent / "tests" / "score" / "fixtures"
BOHR = 0.52917721092
NUMBERS = [8, 1, 1]
WATER = np.array([[0.06, -0.04, 0.23], [1.44, 0.21, -0.89], [-1.38, -0.15, -0.96]])
TO_PYSCF = {"pyscf": {}, "e3nn": {1: [2, 0, 1]}, "orca": {1: [1, 2, 0], 2: [4, 2, 0, 1, 3]}}
RANDOM = np.random.default_rng(1)


def solved(positions_bohr: np.ndarray, xc: str, charge: int = 0) -> Any:
    atoms = list(zip(NUMBERS, positions_bohr.tolist(), strict=True))
    mol = gto.M(atom=atoms, unit="bohr", basis="def2-svp", charge=charge, spin=charge, verbose=0)
    scf = dft.KS(mol, xc=xc).density_fit("def2-universal-jkfit")
    scf.grids.level, scf.grids.prune, scf.conv_tol, scf.conv_tol_grad = 1, None, 1e-12, 1e-8
    scf.kernel()
    assert scf.converged
    return scf


def from_pyscf(mol: Any, matrix: np.ndarray, order: str) -> np.ndarray:
    table = [
        first + component
        for first, momentum in zip(mol.ao_loc, map(mol.bas_angular, range(mol.nbas)), strict=False)
        for component in TO_PYSCF[order].get(momentum, range(2 * momentum + 1))
    ]
    back = np.argsort(table)
    return np.ascontiguousarray(matrix[..., back, :][..., back])


def noisy(matrix: np.ndarray, scale: float) -> np.ndarray:
    """Not symmetric, as a model's output need not be."""
    return matrix + RANDOM.normal(scale=scale, size=matrix.shape)


def evaluate(scf: Any, hamiltonian: np.ndarray) -> dict[str, Any]:
    spins = [scipy.linalg.eigh((h + h.T) / 2, scf.get_ovlp()) for h in hamiltonian.reshape(-1, *hamiltonian.shape[-2:])]
    energies, orbitals = (np.squeeze(part) for part in zip(*spins, strict=True))
    occupations = scf.get_occ(energies, orbitals)
    state = scf.copy()
    state.mo_energy, state.mo_coeff, state.mo_occ = energies, orbitals, occupations
    homo, lumo = energies[occupations > 0].max(), energies[occupations == 0].min()
    return {
        "hamiltonian": hamiltonian,
        "energy": state.energy_tot(state.make_rdm1()),
        "forces": -state.nuc_grad_method().kernel(),
        "levels": energies[occupations > 0],
        "orbitals": np.swapaxes(orbitals, -1, -2)[occupations > 0],
        "homo": homo,
        "lumo": lumo,
        "gap": lumo - homo,
    }


def metrics(scf: Any, pred: np.ndarray, gt: np.ndarray) -> dict[str, float]:
    states = {"pred": evaluate(scf, pred), "gt": evaluate(scf, gt), "calc": evaluate(scf, np.array(scf.get_fock()))}
    values = {f"{name}_{key}": state[key] for name, state in states.items() for key in ("energy", "homo", "lumo")}
    for first, second in (("pred", "gt"), ("pred", "calc"), ("gt", "calc")):
        a, b, pair = states[first], states[second], f"{first}-{second}"
        energy, forces = (f"{pair}_energy", f"{pair}_forces") if second == "calc" else (pair, pair)
        lengths = [np.linalg.norm(state["forces"], axis=1) for state in (a, b)]
        units = [state["orbitals"] / np.linalg.norm(state["orbitals"], axis=1, keepdims=True) for state in (a, b)]
        values |= {
            f"{key}_diff ({pair})": np.abs(a[key] - b[key]).mean() for key in ("hamiltonian", "homo", "lumo", "gap")
        }
        values |= {
            f"energy_diff ({energy})": abs(a["energy"] - b["energy"]),
            f"forces_diff l2 ({forces})": np.abs(a["forces"] - b["forces"]).mean(),
            f"{first}_force_norm_diff ({forces})": np.abs(lengths[0] - lengths[1]).mean(),
            f"occupied_orbital_energy_mae ({pair})": np.abs(a["levels"] - b["levels"]).mean(),
            f"orbital_coeff_similarity ({pair})": np.abs((units[0] * units[1]).sum(axis=1)).mean(),
        }
    return {key: float(value) for key, value in values.items()}


def save(name: str, content: Any, **how: Any) -> None:
    (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
    torch.save(content, FOLDER / name, **how)


def write_sphnet(idx: int, positions: np.ndarray) -> dict[str, float]:
    positions = positions.astype(np.float32)
    scf = solved(positions.astype(float), "pbe")
    initial = np.array(scf.get_fock(dm=scf.get_init_guess())).astype(np.float32)
    pred, gt = np.array([noisy(scf.get_fock() - initial, scale) for scale in (1e-3, 1e-5)], dtype=np.float32)
    stored = [torch.tensor(from_pyscf(scf.mol, matrix, "e3nn")) for matrix in (pred, gt, initial)]
    common = {
        "pos": torch.tensor(positions),
        "atoms": torch.tensor(NUMBERS),
        "overlap": from_pyscf(scf.mol, scf.get_ovlp(), "e3nn").astype(np.float32).ravel(),
        "idx": idx,
        "format": "e3nn",
        "length_unit": "bohr",
    }
    save(f"sphnet/pred_batch0_mol{idx}.pt", common | {"pred_hamiltonian": stored[0]})
    save(f"sphnet/gt_batch0_mol{idx}.pt", common | {"hamiltonian": stored[1], "init_ham": stored[2].ravel()})
    if idx == 2:
        save("faulty/moved.pt", common | {"pred_hamiltonian": stored[0], "pos": common["pos"] * 1.01})
        save("faulty/diverged.pt", common | {"pred_hamiltonian": stored[0] * torch.nan})
    return metrics(scf, pred + initial.astype(float), gt + initial.astype(float))


def write_qhflow() -> dict[str, float]:
    """A cation under a hybrid functional. Its sides differ in order and unit, and `init_ham` is not to be added."""
    scf = solved(WATER, "b3lyp", charge=1)
    pred, gt = (noisy(np.array(scf.get_fock()), scale) for scale in (1e-3, 1e-5))
    for side, key, matrix, order, unit in (
        ("pred", "pred_hamiltonian", pred, "orca", "bohr"),
        ("gt", "hamiltonian", gt, "pyscf", "angstrom"),
    ):
        content = {
            key: torch.tensor(from_pyscf(scf.mol, matrix, order)),
            "overlap": torch.tensor(from_pyscf(scf.mol, scf.get_ovlp(), order)[None], dtype=torch.float32),
            "pos": torch.tensor(WATER * (BOHR if unit == "angstrom" else 1)),
            "atoms": torch.tensor(NUMBERS)[:, None],
            "init_ham": torch.ones(1).expand(*matrix.shape[1:]),
            "format": "pyscf_def2svp" if order == "pyscf" else order,
            "length_unit": unit,
        }
        save(f"qhflow/{side}_flat/{side}_0.pt", content)
    return metrics(scf, pred, gt)


class Command:
    def __reduce__(self) -> tuple[Any, ...]:
        return os.system, ("echo unpickled",)


def write_value_kinds() -> None:
    """Every array holds [[0, 1, 2], [3, 4, 5]]."""
    values = np.arange(6.0).reshape(2, 3)
    tensor = torch.tensor(values)
    wide = torch.zeros(5, 7)
    wide[1:4, 2:5:2] = tensor.T
    content = collections.OrderedDict(
        {
            name: tensor.to(getattr(torch, name))
            for name in ("float64", "float16", "bfloat16", "int64", "int32", "uint8")
        },
        view=wide[1:4, 2:5:2].T,
        parameter=torch.nn.Parameter(tensor),
        numpy=values.astype("f4"),
        fortran=np.asfortranarray(values),
        big_endian=values.astype(">i2"),
        lists=values.tolist(),
        scalar=np.int64(-7),
        long=-(2**40),
        truth=True,
        nothing=None,
        text="Å",
        size=wide.shape,
        empty=np.zeros((0, 3)),
        complex=values.astype(complex),
    )
    for protocol in (2, 4, 5):
        save(f"protocol{protocol}.pt", content, pickle_protocol=protocol)
    written = io.BytesIO()
    with mock.patch("torch.serialization.location_tag", return_value="cuda:0"):
        torch.save(content, written)
    with zipfile.ZipFile(written) as new, zipfile.ZipFile(FOLDER / "cuda_numpy1.pt", "w", zipfile.ZIP_DEFLATED) as old:
        for member in new.namelist():
            old.writestr(
                zipfile.ZipInfo(member), new.read(member).replace(b"numpy._core", b"numpy.core"), zipfile.ZIP_DEFLATED
            )
    save("faulty/command.pt", {"pos": tensor, "note": Command()})
    save("faulty/sparse.pt", {"pos": tensor.to_sparse()})
    save("faulty/legacy.pt", {"pos": 1}, _use_new_zipfile_serialization=False)


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    expected = {
        "batch0_mol2": write_sphnet(2, WATER),
        "batch0_mol10": write_sphnet(10, WATER * 1.03),
        "qhflow": write_qhflow(),
    }
    (FOLDER / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    write_value_kinds()


if __name__ == "__main__":
    main()
