#!/usr/bin/env python3
"""Writes inputs/samples/small_molecules.xyz: a dozen closed-shell molecules, labelled by PySCF.

The labels are for the default method of `assay dft`, which lets `assay run` verify what it computes.
"""

import pathlib

import numpy as np
import pyscf
from pyscf import dft, gto

PATH = pathlib.Path(__file__).resolve().parent.parent / "inputs" / "samples" / "small_molecules.xyz"
EV_PER_HARTREE = 27.211386245988
ANGSTROM_PER_BOHR = 0.52917721092

# Name, charge and Z-matrix, with textbook lengths in angstrom and angles in degrees.
MOLECULES = [
    ("hydrogen", 0, "H; H 1 0.74"),
    ("lithium hydride", 0, "Li; H 1 1.60"),
    ("hydrogen fluoride", 0, "F; H 1 0.92"),
    ("hydrogen chloride", 0, "Cl; H 1 1.27"),
    ("nitrogen", 0, "N; N 1 1.10"),
    ("carbon monoxide", 0, "C; O 1 1.13"),
    ("hydroxide", -1, "O; H 1 0.96"),
    ("water", 0, "O; H 1 0.96; H 1 0.96 2 104.5"),
    ("hydronium", 1, "O; H 1 0.98; H 1 0.98 2 112; H 1 0.98 2 112 3 127"),
    ("ammonia", 0, "N; H 1 1.01; H 1 1.01 2 107; H 1 1.01 2 107 3 114"),
    ("methane", 0, "C; H 1 1.09; H 1 1.09 2 109.5; H 1 1.09 2 109.5 3 120; H 1 1.09 2 109.5 3 240"),
    ("formaldehyde", 0, "C; O 1 1.21; H 1 1.11 2 122; H 1 1.11 2 122 3 180"),
]


def frame(name: str, charge: int, z_matrix: str) -> str:
    atoms = [(symbol, np.round(position, 6) + 0.0) for symbol, position in gto.mole.from_zmatrix(z_matrix)]
    molecule = gto.M(atom=atoms, charge=charge, basis="def2-svp", verbose=0)
    scf = dft.RKS(molecule, xc="pbe").density_fit(auxbasis="def2-universal-jkfit").run(conv_tol=1e-12)
    if not scf.converged:
        raise RuntimeError(f"{name} did not converge")
    forces = -scf.nuc_grad_method().kernel() * EV_PER_HARTREE / ANGSTROM_PER_BOHR
    comment = (
        f'Properties=species:S:1:pos:R:3:forces:R:3 name="{name}" charge={charge} '
        f'energy={scf.e_tot * EV_PER_HARTREE:.9f} labels="PBE/def2-SVP by PySCF {pyscf.__version__}"'
    )
    rows = [
        f"{symbol:2}" + "".join(f"{x:11.6f}" for x in position) + "".join(f"{f:13.7f}" for f in force.round(7) + 0.0)
        for (symbol, position), force in zip(atoms, forces, strict=True)
    ]
    return "\n".join([str(len(atoms)), comment, *rows, ""])


def main() -> None:
    PATH.write_text("".join(frame(*molecule) for molecule in MOLECULES), encoding="utf-8")


if __name__ == "__main__":
    main()
