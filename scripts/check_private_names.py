#!/usr/bin/env python3
"""Fails if a file's private name would hide a header's from a later file of its folder, in a unity build.

The compiler refuses two private names that clash, but says nothing of this case.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PRIVATE = re.compile(r"^namespace \{\n(.*?)^\}  // namespace$", re.DOTALL | re.MULTILINE)
NO_DEFINITION = re.compile(r"TEST|INSTANTIATE|using namespace|namespace|template|[ /}#]|$")


def defined_names(text: str) -> set[str]:
    """The names outside classes and functions, whose lines clang-format does not indent."""
    lines = (line for line in text.splitlines() if not NO_DEFINITION.match(line))
    found = (re.match(r"(?:struct|class|enum class) (\w+)", x) or re.search(r" (\w+)(?: =|\(|\{)", x) for x in lines)
    return {match[1] for match in found if match}


def names_of_headers(source: Path, seen: set[Path]) -> set[str]:
    names: set[str] = set()
    for name in re.findall(r'^#include "(.*)"', source.read_text(), re.MULTILINE):
        for header in {ROOT / name, ROOT / "src" / name} - seen:
            if header.is_file():
                seen.add(header)
                names |= defined_names(header.read_text()) | names_of_headers(header, seen)
    return names


def hidden_names(folder: Path) -> list[str]:
    complaints = []
    owners: dict[str, Path] = {}
    for source in sorted(folder.rglob("*.cpp"), key=str):
        text = source.read_text()
        own = defined_names("".join(PRIVATE.findall(text)))
        code = re.sub(r'//.*|"(?:\\.|[^"\\\n])*"', "", text)
        used = set(re.findall(r"(?<![\w.:>])\w+", code))
        for name in sorted((owners.keys() - own) & used & names_of_headers(source, set())):
            complaints.append(f"{owners[name]}: rename {name}, which hides a header's from {source.name}")
        owners |= dict.fromkeys(own, source.relative_to(ROOT))
    return complaints


if __name__ == "__main__":
    folders = sorted([*ROOT.glob("src/*/"), *ROOT.glob("tests/*/")])
    sys.exit("\n".join(line for folder in folders for line in hidden_names(folder)) or None)
