#!/usr/bin/env python3
"""Times an installed GPU4PySCF on the molecules and the method of an assay result file, and compares the results.

GPU4PySCF is bound by its host code: give it its best case with --processes 16 under NVIDIA's MPS. Each process
computes one molecule untimed first, so start-up does not count against it.
"""

import argparse
import multiprocessing
import time
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np


@dataclass
class Molecule:
    atoms: list[tuple[int, list[float]]]
    charge: int
    multiplicity: int
    energy: float
    forces: Any


@dataclass
class Outcome:
    began: float
    ended: float
    energy_difference: float
    force_difference: float


def read(path: str, limit: int) -> tuple[dict[str, Any], list[Molecule]]:
    with h5py.File(path) as file:
        if "molecules/energy" not in file or "atoms/forces" not in file:
            raise SystemExit(f"{path}: not a result of `assay dft` with forces")
        method = {key: value.decode() if isinstance(value, bytes) else value for key, value in file.attrs.items()}
        columns = {key: file["molecules"][key][:limit] for key in ("natoms", "charge", "multiplicity", "energy")}
        ends = np.cumsum(columns["natoms"])
        numbers, positions, forces = (file["atoms"][key][: ends[-1]] for key in ("numbers", "positions", "forces"))
    molecules = []
    for index, end in enumerate(ends):
        rows = slice(end - columns["natoms"][index], end)
        atoms = list(zip(numbers[rows].tolist(), positions[rows].tolist(), strict=True))
        charge, multiplicity = int(columns["charge"][index]), int(columns["multiplicity"][index])
        molecules.append(Molecule(atoms, charge, multiplicity, float(columns["energy"][index]), forces[rows]))
    return method, [molecule for molecule in molecules if np.isfinite(molecule.energy)]


def differences(molecule: Molecule, method: dict[str, Any], on_cpu: bool) -> tuple[float, float]:
    from pyscf import dft, gto

    built = gto.M(
        atom=molecule.atoms, charge=molecule.charge, spin=molecule.multiplicity - 1, basis=method["basis"], verbose=0
    )
    scf = dft.KS(built, xc=method["xc"]).density_fit(auxbasis=method["aux_basis"])
    if not on_cpu:
        scf = scf.to_gpu()
    scf.grids.level = int(method["grid_level"])
    scf.conv_tol = float(method["conv_tol"])
    energy = float(scf.kernel())
    gradient = scf.nuc_grad_method()
    gradient.grid_response = bool(method["grid_response"])
    return abs(energy - molecule.energy), float(np.abs(gradient.kernel() + molecule.forces).max())


def work(share: list[Molecule], method: dict[str, Any], on_cpu: bool, barrier: Any) -> Outcome:
    try:
        differences(share[0], method, on_cpu)
    except BaseException:
        barrier.abort()
        raise
    barrier.wait()
    began = time.time()
    worst = np.max([differences(molecule, method, on_cpu) for molecule in share], axis=0)
    return Outcome(began, time.time(), worst[0], worst[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", help="an output file of `assay dft`")
    parser.add_argument("--limit", type=int, default=160, help="molecules to time (default: 160)")
    parser.add_argument("--processes", type=int, default=1, help="processes that share the GPU (default: 1)")
    parser.add_argument("--cpu", action="store_true", help="time plain PySCF instead")
    options = parser.parse_args()
    if options.limit < 1 or options.processes < 1:
        parser.error("--limit and --processes must be positive")
    method, molecules = read(options.result, options.limit)
    if not molecules:
        raise SystemExit(f"{options.result}: no converged molecule to time")
    count = min(options.processes, len(molecules))
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(count) as pool:
        barrier = manager.Barrier(count)
        shares = [(molecules[first::count], method, options.cpu, barrier) for first in range(count)]
        outcomes = pool.starmap(work, shares, chunksize=1)
    seconds = max(outcome.ended for outcome in outcomes) - min(outcome.began for outcome in outcomes)
    print(f"{len(molecules)} molecules in {count} processes: {len(molecules) / seconds:.3g} a second")
    print(f"largest energy difference from assay: {max(o.energy_difference for o in outcomes):.1e} hartree")
    print(f"largest force difference from assay:  {max(o.force_difference for o in outcomes):.1e} hartree/bohr")


if __name__ == "__main__":
    main()
