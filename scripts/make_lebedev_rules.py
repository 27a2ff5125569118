#!/usr/bin/env python3
"""Writes inputs/grids/lebedev.txt from SciPy: one point of each octahedral orbit of each rule."""

import pathlib

import numpy as np
import scipy
from scipy.integrate import lebedev_rule

PATH = pathlib.Path(__file__).resolve().parent.parent / "inputs" / "grids" / "lebedev.txt"
DEGREES = [*range(9, 32, 2), *range(35, 66, 6)]
HEADER = f"""\
# Quadratures on the unit sphere: Lebedev, Laikov, Doklady Mathematics 59, 477 (1999).
# Taken from SciPy {scipy.__version__} (BSD 3-Clause licence) by scripts/make_lebedev_rules.py.
# A line is one orbit under all permutations and sign changes of x, y, z. A rule's weights sum to 1.
# points-in-rule x y z weight
"""


def main() -> None:
    lines = []
    for degree in DEGREES:
        points, weights = lebedev_rule(degree)
        for (x, y, z), weight in zip(points.T.tolist(), (weights / (4 * np.pi)).tolist(), strict=True):
            if 0 <= x <= y <= z:
                lines.append(f"{len(weights)} {abs(x)!r} {abs(y)!r} {z!r} {weight!r}\n")
    PATH.write_text(HEADER + "".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
