"""The page during a run, after its end and after its death."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable
from typing import Any

from simulated import Cluster
from support import ASSAY, ENVIRONMENT, PageTest, ProgramTest

# The last step waits, without using the processor, until a result is written into the pipe.
WAITING_PLAN = "[hpl]\nn = 200\n[report]\nresult = pipe\noutput = inner.html\n"

# Moves the viewer's clock, and holds back the page's timer.
CLOCK = """{
  const now = Date.now;
  Date.now = () => now() + 1000 * (sessionStorage.ahead ?? 0);
  window.timers = [];
  window.setTimeout = (action) => timers.push(action);
}"""


class WaitingRun(ProgramTest):
    def start(self, *options: str) -> subprocess.Popen[bytes]:
        os.mkfifo(self.folder / "pipe")
        arguments = [ASSAY, "run", self.write("plan.ini", WAITING_PLAN), "-o", ".", "--device", "cpu", *options]
        quiet = subprocess.DEVNULL
        job = subprocess.Popen(arguments, cwd=self.folder, env=ENVIRONMENT, stdout=quiet, stderr=quiet)
        self.addCleanup(job.wait)
        self.addCleanup(job.kill)
        page = self.folder / "report.html"
        self.wait_until(lambda: page.exists() and '"step":"report"' in page.read_text("utf-8"))
        return job

    def saved(self) -> Any:
        return json.loads((self.folder / "result.json").read_text())

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)


class Watchdog(WaitingRun):
    def test_saving_is_not_taken_for_progress(self) -> None:
        self.assertEqual(self.start("--timeout", "2.5").wait(60), 3)
        self.assertIn("no progress within", self.saved()["error"])
        # Otherwise the hang would show only once the saves are 2.5 s apart, after 15 s.
        self.assertLess(self.saved()["seconds"], 15)
        self.assertNotIn("running", self.saved())


class Dashboard(WaitingRun, PageTest):
    def hold_clock(self) -> None:
        script = self.browser.call("Page.addScriptToEvaluateOnNewDocument", source=CLOCK)
        self.addCleanup(self.browser.call, "Page.removeScriptToEvaluateOnNewDocument", **script)
        self.addCleanup(self.browser.evaluate, "sessionStorage.clear()")

    def fire_timer(self, clock_ahead_seconds: float = 0) -> None:
        loads = self.browser.loads
        self.browser.evaluate(f"sessionStorage.ahead = {clock_ahead_seconds}; timers[0]()")
        self.browser.wait_for_load(loads)

    def state(self) -> tuple[str, int]:
        return self.verdict(), self.browser.evaluate("timers.length")

    def test_the_page_follows_a_long_step_and_rests_at_the_end(self) -> None:
        job = self.start()
        self.hold_clock()
        self.open("report.html")
        self.assertEqual(self.state(), ("Running", 1))
        self.assertIn("Pass FP64 200", self.browser.text("#hpl"))
        self.assertIn("in the step “report”", self.browser.text(".verdict"))
        self.browser.evaluate("scrollTo(0, 60)")
        first = self.saved()
        self.assertEqual(first["status"], "interrupted")
        self.wait_until(lambda: self.saved()["seconds"] > first["seconds"] + 1)

        self.write("pipe", Cluster(1).result())
        self.assertEqual(job.wait(60), 0)
        self.fire_timer()
        self.assertEqual(self.state(), ("Passed", 0))
        self.assertEqual(self.browser.evaluate("scrollY"), 60)
        self.assertNotIn("running", self.saved())
        self.assertNotIn('http-equiv="refresh"', (self.folder / "report.html").read_text("utf-8"))

    def test_a_killed_run_looks_neither_alive_nor_passed(self) -> None:
        job = self.start()
        job.kill()
        job.wait()
        self.hold_clock()
        self.open("report.html")
        self.fire_timer(clock_ahead_seconds=240)
        self.assertEqual(self.state(), ("Unfinished", 0))
        self.assertIn("Nothing has been saved since", self.browser.text(".verdict"))
        self.assay("report", ".", "-o", "later.html")
        self.open("later.html")
        self.assertEqual(self.state(), ("Unfinished", 0))

    def test_a_signal_leaves_an_interrupted_page(self) -> None:
        job = self.start()
        job.send_signal(signal.SIGTERM)
        self.assertEqual(job.wait(60), 75)
        self.hold_clock()
        self.open("report.html")
        self.assertEqual(self.state(), ("Interrupted", 0))

    def test_a_viewer_whose_clock_is_ahead_learns_that_the_run_lives(self) -> None:
        job = self.start()
        job.kill()
        job.wait()
        self.hold_clock()
        page = (self.folder / "report.html").read_text("utf-8")
        stamp = page.split('"saved":"')[1][:20]
        self.write("report.html", page.replace(stamp, "2020-01-01T00:00:00Z"))
        self.open("report.html")
        self.assertEqual(self.state(), ("Unfinished", 1))
        self.write("report.html", page.replace(stamp, "2020-01-01T00:00:10Z"))
        self.fire_timer()
        self.assertEqual(self.state(), ("Running", 1))
