#!/usr/bin/env python3
"""Writes inputs/basis/ from the Basis Set Exchange package: NWChem format, each file with its sources."""

import pathlib
from collections.abc import Iterator
from typing import Any

import basis_set_exchange as bse
from basis_set_exchange import lut

FOLDER = pathlib.Path(__file__).resolve().parent.parent / "inputs" / "basis"
ELEMENTS = list(range(1, 37))

# Name: version in the Exchange. Version 0 of STO-3G has the eight digits that PySCF uses; version 1 has ten.
SETS = {"def2-svp": "1", "def2-tzvp": "1", "sto-3g": "0", "def2-universal-jkfit": "1", "def2-universal-jfit": "1"}

# The starting guess needs no more of ANO-RCC than the contractions that a free atom can occupy.
# Last atomic number: contractions kept for s, p, d.
OCCUPIED = {2: (1,), 4: (2,), 10: (2, 1), 12: (3, 1), 18: (3, 2), 20: (4, 2), 36: (4, 3, 1)}

D_SHELL = 2

Record = dict[str, Any]


def credit(name: str, version: str) -> Iterator[str]:
    yield f"# {name}, version {version}, from the Basis Set Exchange {bse.version()} (BSD 3-Clause licence):"
    yield "# Pritchard, Altarawy, Didier, Gibson, Windus, J. Chem. Inf. Model. 59, 4814 (2019)."
    yield "# Written by scripts/make_basis_files.py. The basis set is the work of:"
    groups = bse.get_references(name, elements=ELEMENTS, version=version)
    papers = {key: paper for g in groups for info in g["reference_info"] for key, paper in info["reference_data"]}
    for paper in papers.values():
        authors = ", ".join(author.split(",")[0] for author in paper["authors"])
        place = " ".join(paper[key] for key in ("journal", "volume", "pages") if key in paper) or "unpublished"
        yield f"#   {authors}, {place}" + (f" ({paper['year']})" if "year" in paper else "")


def shell_lines(z: int, shell: Record) -> Iterator[str]:
    yield f"{lut.element_sym_from_Z(z, normalize=True)} {lut.amint_to_char(shell['angular_momentum']).upper()}"
    for row in zip(shell["exponents"], *shell["coefficients"], strict=True):
        yield "  " + " ".join(row)


def occupied_part(z: int, shells: list[Record]) -> list[Record]:
    counts = next(counts for last, counts in OCCUPIED.items() if z <= last)
    return [dict(shell, coefficients=shell["coefficients"][:n]) for shell, n in zip(shells, counts, strict=False)]


def as_in_pyscf(shells: list[Record]) -> list[Record]:
    """PySCF's def2-TZVP has tight d shells first and lone primitives positive, which shows in matrices."""

    def place(shell: Record) -> tuple[int, float]:
        momentum = shell["angular_momentum"][0]
        return momentum, -float(shell["exponents"][0]) if momentum == D_SHELL else 0

    return [dict(s, coefficients=[["1.0"]]) if len(s["exponents"]) == 1 else s for s in sorted(shells, key=place)]


def write(stem: str, name: str, version: str, *, occupied_only: bool = False) -> None:
    lines = [*credit(name, version), 'BASIS "ao basis" SPHERICAL']
    elements = bse.get_basis(name, elements=ELEMENTS, version=version)["elements"]
    for z in ELEMENTS:
        shells = elements[str(z)]["electron_shells"]
        if name == "def2-tzvp":
            shells = as_in_pyscf(shells)
        for shell in occupied_part(z, shells) if occupied_only else shells:
            lines += shell_lines(z, shell)
    (FOLDER / f"{stem}.nw").write_text("\n".join([*lines, "END", ""]), encoding="utf-8")


def main() -> None:
    for name, version in SETS.items():
        write(name, name, version)
    write("ano-rcc-occupied", "ano-rcc", "1", occupied_only=True)


if __name__ == "__main__":
    main()
