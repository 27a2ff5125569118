#!/usr/bin/env python3
"""Writes the synthetic sets in tests/dataset/fixtures/, in the published layouts, with NumPy's and h5py's own writers.

All but water.h5 hold the same two frames of hydronium with the same labels, in the units and conventions of its layout.
"""

import pathlib
from typing import Any

import h5py
import numpy as np

FOLDER = pathlib.Path(__file__).resolve().parent.parent / "tests" / "dataset" / "fixtures"
BOHR = 0.52917721092
EV = 27.211386245988
KCAL = 627.5094740631

NUMBERS = np.array([8, 1, 1, 1])
FIRST = np.array([[0, 0, 0.125], [1, 0, 0], [-0.5, 0.875, 0], [-0.5, -0.875, 0]])
ANGSTROM = np.stack([FIRST, FIRST + 0.25])
HARTREE = np.array([-76.5, -76.25])
HARTREE_PER_BOHR = np.arange(24).reshape(2, 4, 3) / 100


def write_hdf5(name: str, datasets: dict[str, Any], units: dict[str, str] | None = None) -> None:
    with h5py.File(FOLDER / name, "w") as file:
        for path, values in datasets.items():
            file.create_dataset(path, data=values, track_times=False)
        for path, unit in (units or {}).items():
            file[path].attrs["units"] = unit


def under(group: str, datasets: dict[str, Any]) -> dict[str, Any]:
    return {f"{group}/{name}": values for name, values in datasets.items()}


def write_npz() -> None:
    energies, forces = HARTREE * KCAL, HARTREE_PER_BOHR * KCAL / BOHR
    np.savez(
        FOLDER / "rmd17.npz",
        nuclear_charges=NUMBERS.astype("u1"),
        coords=ANGSTROM,
        energies=energies,
        forces=forces,
        old_indices=np.array([7, -9], ">i2"),
    )
    np.savez_compressed(
        FOLDER / "md17.npz",
        z=NUMBERS,
        R=np.asfortranarray(ANGSTROM / BOHR).astype(">f4"),
        E=(HARTREE * EV)[:, None],
        F=HARTREE_PER_BOHR * EV,
        r_unit="Bohr",
        e_unit="eV",
        theory=np.bytes_("PBE+TS"),
        pickled=np.array({}, object),
    )


def write_published() -> None:
    spice = {
        "atomic_numbers": NUMBERS.astype("i2"),
        "conformations": (ANGSTROM / BOHR).astype("f4"),
        "dft_total_energy": HARTREE,
        "dft_total_gradient": -HARTREE_PER_BOHR,
        "mbis_dipoles": HARTREE_PER_BOHR,
        "mayer_indices": np.ones((2, 4, 4)),
        "smiles": ["[O+:1]([H:2])([H:3])[H:4]"],
    }
    units = {"ion/conformations": "bohr", "ion/mbis_dipoles": "e*bohr"}
    empty = {"atomic_numbers": NUMBERS, "conformations": np.zeros(0)}
    write_hdf5("spice.h5", under("ion", spice) | under("none", empty), units)
    write_hdf5("spice_input.h5", under("ion", {"atomic_numbers": NUMBERS, "conformations": ANGSTROM / 10}))
    labels = {"wb97x_dz.energy": HARTREE, "wb97x_dz.forces": HARTREE_PER_BOHR / BOHR, "hf_dz.energy": [-76.0, np.nan]}
    write_hdf5("ani1x.h5", under("H3O1", {"atomic_numbers": NUMBERS, "coordinates": ANGSTROM} | labels))
    ani2x = {"species": [NUMBERS, NUMBERS], "coordinates": ANGSTROM, "energies": HARTREE}
    write_hdf5("ani2x.h5", under("004", ani2x | {"forces": HARTREE_PER_BOHR / BOHR}))
    qm7x: dict[str, Any] = {}
    qhflow: dict[str, Any] = {}
    for i in (1, 0):
        labels = {"ePBE0+MBD": HARTREE[i : i + 1] * EV, "totFOR": HARTREE_PER_BOHR[i] * EV / BOHR}
        qm7x |= under(f"1/Geom-m1-i1-c{i}", {"atNUM": NUMBERS, "atXYZ": ANGSTROM[i]} | labels)
        qhflow |= under(f"sample_{i}", {"atomic_numbers": NUMBERS[:, None], "positions": ANGSTROM[i]})
        qhflow |= under(f"sample_{i}", {"forces_ha_bohr": HARTREE_PER_BOHR[i], "overlap": np.eye(5)})
    write_hdf5("qm7x.h5", qm7x)
    write_hdf5("qhflow2.h5", qhflow | {"splits/train_indices": [0]})
    with h5py.File(FOLDER / "qhflow2.h5", "a") as file:
        for i in (0, 1):
            file[f"sample_{i}"].attrs.update({"energy_ha": HARTREE[i], "idx": 7 * i})


def write_three_atoms() -> None:
    """Arrays whose shapes do not tell whether they belong to atoms or to molecules."""
    arrays = {"atomic_numbers": NUMBERS[:3], "coordinates": ANGSTROM[:, :3], "charge": [0, 1], "multiplicity": 2}
    arrays |= {"wb97x_dz.cm5_charges": [[-1, 0.5, 0.5], [0, 0.25, 0.75]], "wb97x_dz.dipole": [[1, 2, 3], [4, 5, 6]]}
    write_hdf5("water.h5", under("H2O1", arrays))


def write_own() -> None:
    molecules = {"natoms": np.array([4, 4], "u1"), "name": np.array([b"first", b"2nd"]), "charge": [1.0, 1.0]}
    molecules |= {"energy": HARTREE * EV, "split": ["train", "test"]}
    atoms = {"numbers": np.tile(NUMBERS, 2), "positions": (ANGSTROM / BOHR).reshape(8, 3).astype("f4")}
    atoms |= {"forces": HARTREE_PER_BOHR.reshape(8, 3), "tags": np.arange(8)}
    datasets = under("molecules", molecules) | under("atoms", atoms)
    write_hdf5("own.h5", datasets, {"atoms/positions": "Bohr", "molecules/energy": "eV"})
    write_hdf5("own_miscounted.h5", datasets | {"molecules/natoms": [4, 5]}, {"atoms/positions": "bohr"})
    write_hdf5("own_unitless.h5", datasets)


if __name__ == "__main__":
    write_npz()
    write_published()
    write_three_atoms()
    write_own()
