"""What the tests of the page share: the program, one browser and a scratch folder for each test."""

from __future__ import annotations

import atexit
import functools
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from browser import Browser, find_chromium

ASSAY = os.path.abspath(os.environ.get("ASSAY_BINARY", Path(__file__).parents[2] / "build" / "assay"))
ENVIRONMENT = {
    **os.environ,
    "OMP_NUM_THREADS": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}

# Opens every fold and picks the last choice of every list, so that what is built on demand is built.
UNFOLD = """(() => {
  for (const details of document.querySelectorAll("details")) {
    details.open = true;
    details.dispatchEvent(new Event("toggle"));
  }
  for (const select of [...document.querySelectorAll("select")].reverse()) {
    select.selectedIndex = select.length - 1;
    select.dispatchEvent(new Event("change"));
  }
})()"""


@functools.cache
def shared_browser(program: str) -> Browser:
    browser = Browser(program)
    atexit.register(browser.close)
    return browser


class ProgramTest(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def assay(self, *arguments: str, exit_code: int = 0, nodes: int = 1) -> str:
        """Runs in the scratch folder, and returns standard error. Each of several nodes is a rank on this machine."""
        launcher = [
            "env",
            "ASSAY_RANKS_PER_NODE=1",
            "mpirun",
            "--oversubscribe",
            "--bind-to",
            "none",
            "-np",
            str(nodes),
        ]
        command = [*(launcher if nodes > 1 else []), ASSAY, *arguments]
        done = subprocess.run(command, cwd=self.folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=120)
        self.assertEqual(done.returncode, exit_code, done.stderr)
        return done.stderr

    def write(self, name: str, content: Any) -> str:
        (self.folder / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return name


class PageTest(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        program = find_chromium()
        if program is None:
            self.skipTest("no Chromium: scripts/setup.sh browser installs it")
        self.browser = shared_browser(program)

    def open(self, name: str, width: int = 1280) -> None:
        self.browser.open(self.folder / name, width)
        self.assertEqual(self.browser.problems, [])
        if pictures := os.environ.get("ASSAY_SCREENSHOTS"):
            Path(pictures).mkdir(parents=True, exist_ok=True)
            self.browser.screenshot(Path(pictures) / f"{self._testMethodName}.png")

    def show(self, *results: Any, width: int = 1280) -> None:
        self.assay("report", *(self.write(f"{at}.json", result) for at, result in enumerate(results)), "-o", "p.html")
        self.open("p.html", width)

    def verdict(self) -> str:
        return self.browser.text(".verdict .word")

    def plots(self, section: str) -> list[str]:
        return self.browser.evaluate(
            f"[...document.querySelectorAll('#{section} .plot:has(svg)')].map(plot => plot.ariaLabel)"
        )

    def assert_clean(self) -> None:
        """With everything unfolded: no error, no request, and nothing that only a programmer should see."""
        self.browser.evaluate(UNFOLD)
        self.assertEqual(self.browser.problems + self.browser.texts(".unreadable"), [])
        markup = self.browser.evaluate("document.querySelector('body > main').innerHTML")
        for leak in ("NaN", "undefined", "Infinity", "[object", "null", "not as this version expects"):
            at = markup.find(leak)
            self.assertEqual(at, -1, markup[max(0, at - 150) : at + 50])
