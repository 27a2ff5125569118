#!/usr/bin/env python3
"""Writes tests/dft/data/functionals.json: PySCF's parsed names, values at single points and VV10."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyscf
from pyscf.dft import libxc, numint

NAMES = [
    "hf", "lda", "lda,vwn", "svwn", "pbe", "pbe0", "blyp", "bp86", "b3lyp", "b3lyp5", "x3lyp", "b3pw91", "bhhlyp",
    "revpbe", "revpbe0", "pbesol", "pw91", "olyp", "tpss", "tpssh", "scan", "r2scan", "m06", "m06-l", "m06-2x",
    "mn15", "b97-1", "pw6b95", "cam-b3lyp", "hse06", "lc_wpbe", "wb97x", "wb97x-v", "wb97m-v", "b97m-v", "scan_vv10",
    "pbe,", ",lyp", ",vwn3", ",vwn_3", "hf,lyp", "HYB_GGA_XC_B3LYP5", "0.25*hf+pbe*0.75,pbe", "1.5*b88-5e-1*lda,lyp",
    "0.5*b3lyp+0.5*pbe",
]

# Density, gradient and tau of each channel.
DENSITIES = [[[0.3, 0.1, -0.2, 0.25, 0.4]], [[0.2, 0.1, -0.2, 0.05, 0.3], [0.05, -0.03, 0.02, 0.06, 0.04]]]


def meaning(name: str) -> dict[str, Any]:
    omega, long_range, short_range_only = libxc.rsh_coeff(name)
    exact = [long_range + short_range_only, long_range, omega] if omega else [libxc.hybrid_coeff(name)] * 2 + [0]
    return {
        "components": sorted([int(number), weight] for number, weight in libxc.parse_xc(name)[1]),
        "exact": exact,
        "tau": bool(libxc.is_meta_gga(name)),
        "vv10": bool(libxc.is_nlc(name)),
    }


def point(name: str, density: list[list[float]]) -> dict[str, Any]:
    variables = 5 if libxc.is_meta_gga(name) else 4
    rho = np.array(density)[:, :variables, None]
    per_electron, by = numint.NumInt().eval_xc_eff(name, rho if len(rho) == 2 else rho[0], deriv=1)[:2]
    derivatives = np.zeros((len(rho), 5))
    derivatives[:, :variables] = by.reshape(len(rho), variables)
    energy = per_electron[0] * rho[:, 0].sum()
    return {"xc": name, "density": density, "energy": energy, "derivatives": derivatives.tolist()}


def atom_field(offsets: np.ndarray) -> np.ndarray:
    r = np.linalg.norm(offsets, axis=1)
    core, valence = 100 * np.exp(-12 * r), np.exp(-2 * r)
    return np.vstack([core + valence, (-12 * core - 2 * valence) / r * offsets.T])


def vv10(atoms: int, radii: int) -> dict[str, Any]:
    """On the model of tests/dft/model_density.hpp."""
    turn, n = np.divmod(np.arange(radii * 128), 128)
    x, z, angle = (turn + 0.5) / radii, (2 * n + 1) / 128 - 1, np.pi * (1 + 5**0.5) * n + turn
    r, ring = 12 * x**3, np.sqrt(1 - z * z)
    offsets = (r * np.array([ring * np.cos(angle), ring * np.sin(angle), z])).T
    nuclei = [np.array([3 * np.cos(0.9 * a), 3 * np.sin(0.9 * a), 0.6 * a]) for a in range(atoms)]
    points = np.vstack([nucleus + offsets for nucleus in nuclei])
    rho = np.sum([atom_field(points - nucleus) for nucleus in nuclei], axis=0)
    weights = np.tile(4 * np.pi * r**2 * 36 * x**2 / radii / 128 * atom_field(offsets)[0], atoms) / rho[0]
    per_electron, by = numint._vv10nlc(rho, points, rho, weights, points, (6.0, 0.01))
    listed = [[k, by[0][k], by[1][k]] for k in range(140, len(weights), 311) if weights[k] * rho[0, k] > 1e-9]
    return {"energy": weights * rho[0] @ per_electron, "points": listed}


def main() -> None:
    references = {
        "about": f"From PySCF {pyscf.__version__} with libxc {libxc.__version__}, by scripts/{Path(__file__).name}",
        "names": {name: meaning(name) for name in NAMES},
        "points": [point(name, rho) for name in ["tpss", "m06-2x", "cam-b3lyp", "hse06", "bp86"] for rho in DENSITIES],
        "vv10": vv10(3, 12),
    }
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in references.items())
    path = Path(__file__).parent.parent / "tests/dft/data/functionals.json"
    path.write_text("{" + lines.replace("}, ", "},\n  ") + "}\n")


if __name__ == "__main__":
    main()
