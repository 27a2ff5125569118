"""Prints what ASE makes of an extended XYZ file, in atomic units, as JSON. Exits with 77 if ASE is not installed."""

import json
import sys

try:
    import ase.io
    from ase.units import Bohr, Hartree
except ImportError:
    sys.exit(77)

frames = [
    {
        "name": atoms.info["name"],
        "charge": int(atoms.info["charge"]),
        "periodic": bool(atoms.pbc.any()),
        "positions": (atoms.positions / Bohr).tolist(),
        "energy": atoms.get_potential_energy() / Hartree,
        "forces": (atoms.get_forces() * Bohr / Hartree).tolist(),
        "dipole": (atoms.get_dipole_moment() / Bohr).tolist(),
        "mulliken_charges": atoms.arrays["mulliken_charges"].tolist(),
        "input_mulliken_charges": atoms.arrays["input_mulliken_charges"].tolist(),
        "tags": atoms.get_tags().tolist(),
        "reference_energy": atoms.info["reference_energy"] / Hartree,
    }
    for atoms in ase.io.read(sys.argv[1], ":")
]
print(json.dumps(frames))
