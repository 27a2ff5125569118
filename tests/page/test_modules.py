"""The structure of the page's script. No browser is needed."""

import graphlib
import re
import unittest
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "src/report/page"


class Modules(unittest.TestCase):
    def test_imports_form_no_cycle(self) -> None:
        imports = {
            module: [
                (module.parent / name).resolve() for name in re.findall(r'from "(.+?)";', module.read_text("utf-8"))
            ]
            for module in PAGE.rglob("*.js")
        }
        self.assertEqual(list(graphlib.TopologicalSorter(imports).static_order())[-1], PAGE / "main.js")
