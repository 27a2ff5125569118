"""The scripts that drain a node and put it back, under a real Slurm."""

import json
import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

from cluster import CPU, SCRIPTS, SlurmTest, node, result, run, script
from profiles import HGX_A100
from simulation import Simulation


class Health(SlurmTest):
    def check(self, *arguments: str, **environment: str) -> subprocess.CompletedProcess[str]:
        return run(SCRIPTS / "health_check.sh", *CPU, *arguments, SLURMD_NODENAME="n1", **environment)

    def test_a_healthy_node_stays_in_service(self) -> None:
        self.assertIn("PASS: ", self.check().stdout)
        self.assertEqual(node("n1"), "IDLE")

    def test_a_faulty_node_is_drained_with_the_reason(self) -> None:
        reason = re.findall(r"^FAIL: .*", self.check("--inject", "flip").stdout, re.M)[-1]
        self.assertEqual(node("n1"), f"IDLE+DRAIN: assay: {reason}")
        kept = Path(os.environ["ASSAY_LOCK_FOLDER"], "assay-health-n1.json")
        self.assertEqual(json.loads(kept.read_text())["check"]["reason"], reason)
        self.assertTrue(kept.with_suffix(".html").exists())

    def test_slurmd_can_be_the_caller(self) -> None:
        self.install_hook("health-check", "health_check.sh --device cpu --inject flip", on="n3")
        self.wait_until(lambda: node("n3").startswith("IDLE+DRAIN: assay: FAIL: "))

    def test_a_hang_drains_but_a_mistake_does_not(self) -> None:
        self.assertEqual(self.check("--no-such-option").returncode, 2)
        self.assertEqual(node("n1"), "IDLE")
        self.reset()
        self.assertEqual(self.check(ASSAY="/absent/assay").returncode, 2)
        self.assertEqual(node("n1"), "IDLE")
        self.reset()
        self.check(ASSAY=script("hang", "exec sleep 60"), ASSAY_HEALTH_SECONDS="2")
        self.assertEqual(node("n1"), "IDLE+DRAIN: assay: the check hung or was killed")

    def test_an_unsuitable_build_or_a_full_disk_drains_nothing(self) -> None:
        self.check(ASSAY=script("unsuitable", "echo FAIL: n1: this build has no CUDA backend; exit 1"))
        self.assertEqual(node("n1"), "IDLE")
        self.reset()
        self.assertEqual(self.check("--only", "bandwidth", "--json", "/dev/full").returncode, 3)
        self.assertEqual(node("n1"), "IDLE")
        self.reset()
        self.check("--only", "bandwidth", "--inject", "flip", "--json", "/dev/full")
        self.assertRegex(node("n1"), r"^IDLE\+DRAIN: assay: FAIL: ")
        self.reset()
        self.check(ASSAY=script("faulty", "echo this build has no cuDNN; echo FAIL: n1: slow; exit 1"))
        self.assertEqual(node("n1"), "IDLE+DRAIN: assay: FAIL: n1: slow")

    def test_a_limit_or_a_test_that_does_not_apply_drains_nothing(self) -> None:
        for arguments in ("--only bandwidth,all-reduce-all --min-all-reduce-all 300", "--mode network"):
            self.assertEqual(self.check(*arguments.split(), ASSAY_SYSFS_ROOT="/absent").returncode, 1)
            self.assertEqual(node("n1"), "IDLE")
            self.reset()

    def test_a_closed_folder_drains_nothing_and_hides_no_fault(self) -> None:
        self.assertEqual(self.check("--only", "storage", "--folder", "/proc").returncode, 1)
        self.assertEqual(node("n1"), "IDLE")
        self.reset()
        closed = "n1: storage-read: cannot write in /x: Disk quota exceeded"
        self.check(ASSAY=script("both", f"printf '  FAIL {closed}\\n  FAIL n1: slow\\nFAIL: {closed}\\n'; exit 1"))
        self.assertEqual(node("n1"), "IDLE+DRAIN: assay: FAIL: n1: slow")

    def test_a_busy_or_drained_node_is_left_alone(self) -> None:
        spy = script("spy", "touch ran")
        run("sbatch", "--nodelist=n1", "--mem=1G", "--wrap", "sleep 300")
        self.wait_until(lambda: node("n1") == "ALLOCATED")
        self.check(ASSAY=spy)
        self.assertEqual(node("n1"), "ALLOCATED")
        self.reset()
        run("scontrol", "update", "nodename=n1", "state=drain", "reason=new fan")
        self.check(ASSAY=spy)
        self.assertEqual(node("n1"), "IDLE+DRAIN: new fan")
        self.assertFalse(Path("ran").exists())

    def test_no_job_starts_during_the_check(self) -> None:
        submit = 'sbatch --nodelist=n1 --mem=1G --wrap "touch job"; sleep 3; ls job || touch undisturbed'
        self.check(ASSAY=script("spy", submit))
        self.assertTrue(Path("undisturbed").exists())
        self.wait_until(Path("job").exists)

    def test_an_administrators_drain_during_the_check_stands(self) -> None:
        self.check(ASSAY=script("spy", "scontrol update nodename=n1 state=drain reason=recabling"))
        self.assertEqual(node("n1"), "IDLE+DRAIN: recabling")

    def test_the_job_drains_only_the_node_that_fails(self) -> None:
        real = os.environ["ASSAY"]
        faulty = script("faulty", f'[ "$SLURMD_NODENAME" = n2 ] && set -- "$@" --inject flip\nexec "{real}" "$@"')
        job = self.submit("-w n[1-2]", "health.sbatch", *CPU, ASSAY=faulty)
        self.expect_end(job, 1)
        self.assertEqual(result(job, "n1")["status"], "passed")
        self.assertEqual(node("n1"), "IDLE")
        self.assertRegex(node("n2"), r"^IDLE\+DRAIN: assay: FAIL: ")

    def test_the_job_keeps_an_administrators_reason(self) -> None:
        spy = script("spy", "scontrol update nodename=n1 state=drain reason=recabling; echo FAIL: n1: slow; exit 1")
        self.expect_end(self.submit("-w n1", "health.sbatch", ASSAY=spy), 1)
        self.wait_until(lambda: node("n1") == "IDLE+DRAIN: recabling")


class SimulatedNode(SlurmTest):
    """n1 has two A100s, whose sensors a test can change."""

    def setUp(self) -> None:
        super().setUp()
        self.gpus = Simulation(replace(HGX_A100, gpus=HGX_A100.gpus[1:3], ports=[]), Path("machine").resolve())
        self.simulated = self.gpus.environment(os.environ["ASSAY"])

    def set_uncorrected_errors(self, count: int) -> None:
        self.gpus.answer(f"1: GetTotalEccErrors 1 0 = {count}")


class PrologAndEpilog(SimulatedNode):
    def start_job(self, nodes: str, command: str = "echo $SLURMD_NODENAME >>ran") -> str:
        return run("sbatch", "--parsable", nodes, "--gpus=1", "--mem=1G", "--wrap", command).stdout.strip()

    def test_a_job_leaves_a_node_that_fails_its_prolog(self) -> None:
        self.install_hook("prolog", "prolog.sh --device cpu", on="n1", **self.simulated)
        self.expect_end(self.start_job("--nodelist=n1"))
        self.set_uncorrected_errors(3)
        self.expect_end(self.start_job("--exclude=n[3-4]"))
        self.assertEqual(Path("ran").read_text().split(), ["n1", "n2"])
        self.assertRegex(node("n1"), r"DRAIN: assay: FAIL: .*: state: .*ECC")

    def test_the_epilog_drains_a_node_that_broke_during_the_job(self) -> None:
        self.install_hook("epilog", "epilog.sh --device cpu", on="n1", **self.simulated)
        job = self.start_job("--nodelist=n1", "touch started; until [ -e broken ]; do sleep 0.1; done")
        self.wait_until(Path("started").exists)
        self.set_uncorrected_errors(3)
        Path("broken").touch()
        self.expect_end(job)
        self.assertRegex(node("n1"), r"DRAIN: assay: FAIL: .*: state: .*ECC")

    def test_a_mistake_stops_no_job(self) -> None:
        self.install_hook("prolog", "prolog.sh", on="n1", ASSAY="/absent/assay")
        self.install_hook("epilog", "epilog.sh --no-such-option", on="n1")
        self.expect_end(self.start_job("--nodelist=n1"))
        self.assertEqual(node("n1"), "IDLE")


class Resume(SimulatedNode):
    def on_n1(self, name: str, arguments: str, **environment: str) -> subprocess.CompletedProcess[str]:
        return run(SCRIPTS / name, *CPU, *arguments.split(), SLURMD_NODENAME="n1", **environment)

    def expect_refusal(self, why: str, arguments: str, **environment: str) -> None:
        self.assertIn(why, self.on_n1("resume.sh", arguments, **environment).stderr)
        self.assertIn("DRAIN", node("n1"))

    def test_only_a_check_that_covers_the_failure_puts_the_node_back(self) -> None:
        self.expect_end(self.submit("-w n1", "health.sbatch", *CPU, "--only", "bandwidth", "--inject", "flip"), 1)
        self.wait_until(lambda: node("n1").startswith("IDLE+DRAIN"))
        self.expect_refusal("bandwidth: --device=cpu --mode=quick --only=bandwidth", "--only gemm-fp32")
        self.expect_refusal("did not pass", "--only bandwidth --inject flip")
        self.assertEqual(self.on_n1("resume.sh", "--only=bandwidth").returncode, 0)
        self.assertEqual(node("n1"), "IDLE")

    def test_a_test_that_is_now_skipped_covers_nothing(self) -> None:
        self.set_uncorrected_errors(3)
        self.on_n1("health_check.sh", "--only state,bandwidth", **self.simulated)
        self.expect_refusal("does not cover", "--only state,bandwidth")
        self.set_uncorrected_errors(0)
        self.assertEqual(self.on_n1("resume.sh", "--only state,bandwidth", **self.simulated).returncode, 0)

    def test_a_bad_part_that_is_gone_is_not_repaired(self) -> None:
        whole = replace(self.gpus.machine, ports=HGX_A100.ports[:3])
        broken = Simulation(whole, Path("broken").resolve())
        broken.answer("1: GetHandleByIndex = !15")
        self.on_n1("prolog.sh", "", **broken.environment(os.environ["ASSAY"]))
        for name, machine, answer in (
            ("no-gpu", replace(whole, gpus=whole.gpus[:1]), ""),
            ("unlisted", whole, "GetCount = 1"),
            ("no-port", replace(whole, ports=whole.ports[:2]), ""),
            ("whole", whole, ""),
        ):
            now = Simulation(machine, Path(name).resolve())
            now.answer(answer)
            done = self.on_n1("resume.sh", "--mode passive", **now.environment(os.environ["ASSAY"]))
            self.assertIn("back in service" if name == "whole" else "gpus=2 ports=3.", done.stdout + done.stderr, name)

    def test_an_administrators_drain_or_comment_stands(self) -> None:
        run("scontrol", "update", "nodename=n1", "comment=rack 7")
        self.on_n1("health_check.sh", "--only bandwidth --inject flip")
        self.expect_refusal("resume it with scontrol", "")
        self.assertIn("Comment=rack 7", run("scontrol", "show", "node", "n1").stdout)
        run("scontrol", "update", "nodename=n1", "state=drain", "reason=new fan")
        self.expect_refusal("new fan", "")

    def test_what_covers_what(self) -> None:
        table = "Test  Part  Verdict\nmemory  n1 GPU 0  PASS\npeer  PASS\nstate  WARN\n\nSkipped peer on rank 1: why"
        deep, quick = (f"memory: --device=cuda --mode={mode}" for mode in ("deep", "quick"))
        for record, options, covered in [
            (quick, "--json other.json", True),
            (quick, "--mode deep", True),
            (quick, "--mode passive", False),
            (quick, "--mode network", False),
            (quick, "--device cpu", False),
            (quick, "--tolerance 0.9", False),
            (quick, "--only memory", False),
            (deep, "", False),
            (f"{quick}; {deep}", "", False),
            (f"{quick}; {deep}", "--mode=deep", True),
            (f"{quick} --strict", "", False),
            (f"{quick} --only=memory", "", True),
            (quick.replace("memory", "memory,peer"), "", False),
            (quick.replace("memory", "state"), "", False),
            (quick.replace("memory", "-"), "", True),
        ]:
            call = ("bash", "-c", 'source "$0"; uncovered "$@"', SCRIPTS / "common.sh", record, table)
            self.assertEqual(run(*call, *options.split()).stdout == "\n", covered, (record, options))
