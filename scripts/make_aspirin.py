#!/usr/bin/env python3
"""Writes inputs/aspirin.xyz, the molecule of the DFT benchmark: one conformer from RDKit, relaxed with MMFF94."""

from pathlib import Path

from rdkit import Chem
from rdkit.Chem import rdDistGeom, rdForceFieldHelpers


def main() -> None:
    molecule = Chem.AddHs(Chem.MolFromSmiles("CC(=O)Oc1ccccc1C(=O)O"))
    rdDistGeom.EmbedMolecule(molecule, randomSeed=1)
    rdForceFieldHelpers.MMFFOptimizeMolecule(molecule, maxIters=2000)
    molecule.SetProp("_Name", "aspirin")
    (Path(__file__).resolve().parent.parent / "inputs" / "aspirin.xyz").write_text(Chem.MolToXYZBlock(molecule))


if __name__ == "__main__":
    main()
