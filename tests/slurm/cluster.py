"""Submits jobs to the Slurm that `make test-slurm` starts, and reads its state."""

import json
import os
import re
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).resolve().parents[2] / "slurm"
CPU = ("--device", "cpu")
SMALL = "[hpl]\nn = 300\n[nccl]\nmaxbytes = 4K\niters = 2\nwarmup-iters = 1\n[dft]\nlimit = 2\n"


def run(*words: str | Path, **environment: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(words, capture_output=True, text=True, timeout=300, env=os.environ | environment)


def node(name: str) -> str:
    """Such as "IDLE+DRAIN: why". A node that has just been undrained counts as not responding for a moment."""
    text = run("scontrol", "show", "node", name).stdout.replace("+NOT_RESPONDING", "").replace("MIXED", "ALLOCATED")
    return ": ".join(re.findall(r"^ *State=(\S+)", text, re.M) + re.findall(r"^ *Reason=(.*) \[", text, re.M))


def job_field(job: str, name: str) -> str:
    return re.findall(rf"\b{name}=(\S*)", run("scontrol", "show", "job", job).stdout)[0]


def log() -> str:
    return "".join(path.read_text() for path in sorted(Path().glob("*.out")))


def result(job: str, name: str = "result") -> dict[str, Any]:
    (path,) = Path("results").glob(f"*-{job}/{name}.json")
    return json.loads(path.read_text())


def script(name: str, body: str) -> str:
    path = Path(name).resolve()
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


class SlurmTest(unittest.TestCase):
    def setUp(self) -> None:
        self.assertIn("ClusterName=assay-test", Path(os.environ["SLURM_CONF"]).read_text(), "this drains nodes")
        folder = tempfile.TemporaryDirectory(prefix="with blank ")
        self.addCleanup(folder.cleanup)
        self.addCleanup(self.reset)
        os.chdir(folder.name)
        Path("small.ini").write_text(SMALL)

    def reset(self) -> None:
        run("scancel", "--partition=gpu")
        self.wait_until(lambda: not run("squeue", "--noheader").stdout)
        for name in ("n1", "n2", "n3", "n4"):
            if re.search("DRAIN|DOWN", node(name)):
                run("scontrol", "update", f"nodename={name}", "state=resume")
        run("scontrol", "update", "nodename=n[1-4]", "comment=")
        self.wait_until(lambda: run("scontrol", "show", "nodes").stdout.count("State=IDLE ") == 4)

    def wait_until(self, condition: Callable[[], object]) -> None:
        limit = time.monotonic() + 180
        while not condition():
            if time.monotonic() > limit:
                self.fail(run("squeue").stdout + run("sinfo", "--long").stdout + log())
            time.sleep(0.1)

    def submit(self, options: str, name: str, *arguments: str, **environment: str) -> str:
        sbatch = ("sbatch", "--parsable", "-p", "gpu", "-A", "chemistry", *options.split())
        answer = run(*sbatch, SCRIPTS / name, *arguments, **environment)
        self.assertEqual(answer.returncode, 0, answer.stderr)
        return answer.stdout.strip()

    def expect_end(self, job: str, exit_code: int = 0) -> None:
        self.wait_until(lambda: not run("squeue", "--noheader", "--jobs", job).stdout)
        self.assertEqual(job_field(job, "ExitCode"), f"{exit_code}:0", log())

    def install_hook(self, hook: str, command: str, on: str, **environment: str) -> None:
        """Has the slurmd of one node run a script of slurm/. slurmd passes none of its own variables on."""
        program = Path(os.environ["SLURM_CONF"]).with_name(hook)
        self.addCleanup(os.replace, script(f"no-{hook}", "true"), program)
        names = ("SLURM_CONF", "ASSAY", "ASSAY_LOCK_FOLDER", "OMP_NUM_THREADS", "OMPI_MCA_mpi_yield_when_idle")
        variables = {name: os.environ[name] for name in names} | environment
        settings = " ".join(f'{name}="{value}"' for name, value in variables.items())
        os.replace(script(hook, f'[ "$SLURMD_NODENAME" != {on} ] || {settings} "{SCRIPTS}"/{command}'), program)
