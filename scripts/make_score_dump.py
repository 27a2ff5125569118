#!/usr/bin/env python3
"""Makes a dump in SPHNet's layout from saved matrices, with noise in place of a model's error. Needs PyTorch.

assay dft frames.npz -o frames.h5 --grid-prune none --save fock,overlap,initial_fock
scripts/make_score_dump.py frames.h5 dump --frames 1000
assay score --dir_path dump
"""

import argparse
import itertools
import pathlib
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np
import torch

BOHR = 0.52917721092
BATCH = 32


def converged_molecules(file: h5py.File) -> Iterator[dict[str, Any]]:
    molecules = {name: file["molecules"][name][:] for name in ("natoms", "nao", "status", "charge", "spin_channels")}
    atom_ends, element_ends = np.cumsum(molecules["natoms"]), np.cumsum(molecules["nao"].astype(np.int64) ** 2)
    numbers, positions = file["atoms/numbers"][:], file["atoms/positions"][:] / BOHR
    for index in np.flatnonzero((molecules["status"] == 0) & (molecules["spin_channels"] == 1)):
        atoms = slice(atom_ends[index] - molecules["natoms"][index], atom_ends[index])
        n = int(molecules["nao"][index])
        block = slice(element_ends[index] - n * n, element_ends[index])
        yield {
            "idx": int(index),
            "charge": int(molecules["charge"][index]),
            "atoms": numbers[atoms],
            "pos": positions[atoms],
            **{name: file["matrices"][name][block].reshape(n, n) for name in ("fock", "overlap", "initial_fock")},
        }


def write_pair(folder: pathlib.Path, molecule: dict[str, Any], noise: np.ndarray) -> None:
    def single(values: np.ndarray) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32)

    common = {
        "pos": single(molecule["pos"]),
        "atoms": torch.tensor(molecule["atoms"], dtype=torch.int64),
        "overlap": molecule["overlap"].astype(np.float32).ravel(),
        "idx": molecule["idx"],
        "charge": molecule["charge"],
        "format": "pyscf",
        "length_unit": "bohr",
    }
    residual = molecule["fock"] - molecule["initial_fock"]
    name = f"batch{molecule['idx'] // BATCH}_mol{molecule['idx']}.pt"
    truth = {"hamiltonian": single(residual), "init_ham": single(molecule["initial_fock"].ravel())}
    torch.save(common | truth, folder / f"gt_{name}")
    torch.save(common | {"pred_hamiltonian": single(residual + noise)}, folder / f"pred_{name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=pathlib.Path, help="of assay dft --save fock,overlap,initial_fock")
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--frames", type=int, help="the first so many closed shells; default: all")
    parser.add_argument("--noise", type=float, default=2e-5, help="standard deviation of an element, in hartree")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)  # More threads are no faster on matrices of this size.
    random = np.random.default_rng(options.seed)
    with h5py.File(options.results) as file:
        if not {"fock", "overlap", "initial_fock"} <= set(file.get("matrices", [])):
            parser.error(f"{options.results} was not made with --save fock,overlap,initial_fock")
        options.folder.mkdir(parents=True, exist_ok=True)
        for molecule in itertools.islice(converged_molecules(file), options.frames):
            noise = random.normal(scale=options.noise, size=molecule["fock"].shape)
            write_pair(options.folder, molecule, np.tril(noise) + np.tril(noise, -1).T)


if __name__ == "__main__":
    main()
