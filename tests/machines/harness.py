"""Runs assay on simulated machines, and reads its findings."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from simulation import Simulation

ASSAY = os.environ["ASSAY_BINARY"]
ON_LOOPBACK = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMP_NUM_THREADS": "1",
    "NCCL_IB_HCA": "",
}
INSPECTIONS = ("--only", "gpus,state,pcie,sensors")


def compute_adapters(machine):
    return [port.adapter for port in machine.ports[: machine.fabric_ports]]


class MachineTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.json = self.folder / "result.json"

    def simulate(self, machine):
        return Simulation(machine, Path(tempfile.mkdtemp(dir=self.folder)))

    def start(self, nodes, *arguments, ranks=1, **environment):
        """`ranks` on each of the simulated `nodes`."""
        nodes = nodes if isinstance(nodes, list) else [nodes]
        alone = ranks * len(nodes) == 1
        words = [] if alone else ["mpirun", "--oversubscribe", "--bind-to", "none"]
        for node in nodes:
            settings = [f"{name}={value}" for name, value in node.environment(ASSAY).items()]
            words += [] if alone else ["-np", str(ranks)]
            words += ["env", *settings, ASSAY, *arguments, "--device", "cpu", "--json", str(self.json), ":"]
        environment = os.environ | ON_LOOPBACK | {"ASSAY_RANKS_PER_NODE": str(ranks)} | environment
        self.json.unlink(missing_ok=True)
        return subprocess.Popen(
            words[:-1], env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

    def finish(self, process):
        self.output = process.communicate(timeout=120)[0]
        self.exit_code = process.returncode
        self.assertTrue(self.json.exists(), self.output)
        return json.loads(self.json.read_text())

    def run_assay(self, nodes, *arguments, **options):
        return self.finish(self.start(nodes, *arguments, **options))

    def findings(self, section):
        """Such as "fail gpu [1]: message"."""
        lines = [f"{each['verdict']} {each['part']} {each['ranks']}: {each['message']}" for each in section["findings"]]
        self.assertEqual(self.exit_code, int(any(line.startswith("fail") for line in lines)), self.output)
        return lines

    def check(self, nodes, *arguments, **options):
        return self.findings(self.run_assay(nodes, "check", *INSPECTIONS, *arguments, **options)["check"])
