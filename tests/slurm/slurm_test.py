"""The scripts of slurm/ under a real Slurm, on the CPU backend. `make test-slurm` starts one and runs this."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "machines"))
from profiles import HGX_A100  # noqa: E402
from simulation import Simulation  # noqa: E402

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


class Benchmarks(SlurmTest):
    def test_acceptance_takes_every_gpu_of_its_nodes(self) -> None:
        job = self.submit("-N 2", "acceptance.sbatch", *CPU, "--config", "small.ini")
        self.expect_end(job)
        self.assertEqual([rank["node"] for rank in result(job)["ranks"]], [0, 0, 1, 1])
        commands = {step["command"] for step in result(job)["steps"]}
        self.assertEqual(commands, {"info", "check", "nccl", "hpl", "dft", "train"})
        self.assertTrue(Path(f"results/acceptance-{job}/report.html").is_file())

    def test_scaling_doubles_the_nodes(self) -> None:
        job = self.submit("-N 4", "scaling.sbatch", *CPU, "--config", "small.ini")
        self.expect_end(job)
        rows = [row for row in result(job)["scaling"] if row["workload"] == "hpl"]
        self.assertEqual([(row["nodes"], row["ranks"]) for row in rows], [(1, 2), (2, 4), (4, 8)])
        self.assertIn("GFlops/s/GPU", log())

    def test_burn_in_reports_ahead_of_the_time_limit(self) -> None:
        job = self.submit("-N 2", "burn.sbatch", *CPU, "--only", "bandwidth")
        self.wait_for_burn_in(nodes=2)
        run("scancel", "--batch", "--signal=USR1", job)
        self.expect_end(job, 75)
        self.assertEqual(result(job)["burn"]["duration_seconds"], 4 * 3600)
        self.assertEqual([rank["node"] for rank in result(job)["ranks"]], [0, 0, 1, 1])
        self.assertNotIn("running", result(job))

    def test_a_burn_in_survives_a_node_that_dies_and_names_it(self) -> None:
        job = self.submit("-w n[1-2]", "burn.sbatch", *CPU, "--only", "bandwidth", "--duration", "6")
        self.wait_for_burn_in(nodes=2)
        run("scontrol", "update", "nodename=n2", "state=down", "reason=crashed")
        self.expect_end(job, 1)
        burn = result(job)["burn"]
        self.assertEqual([each["verdict"] for each in burn["nodes"]], ["pass", "fail"], log())
        self.assertRegex(burn["reason"], r"^FAIL: .*: lost: .*/n2\.json ")
        self.assertGreaterEqual(burn["elapsed_seconds"], 6)

    def test_nodes_can_burn_in_together(self) -> None:
        for tests, together in (("all-reduce", "1"), ("all-reduce-all", "0")):
            arguments = (*CPU, "--only", tests, "--duration", "0.1")
            job = self.submit("-N 2", "burn.sbatch", *arguments, ASSAY_BURN_TOGETHER=together)
            self.expect_end(job)
            across = result(job)["burn"]["tests"][-1]
            self.assertEqual((across["name"], across["verdict"]), ("all-reduce-all", "pass"))

    def wait_for_burn_in(self, nodes: int) -> None:
        def started() -> int:
            return sum('"burn": {' in path.read_text() for path in Path().glob("results/*/nodes/*.json"))

        self.wait_until(lambda: started() == nodes)

    def test_a_relative_script_runs_in_another_folder(self) -> None:
        Path("scripts").symlink_to(SCRIPTS)
        Path("elsewhere").mkdir()
        run("sbatch", "--wait", "-D", "elsewhere", "scripts/scaling.sbatch", *CPU, "--config", "../small.ini")
        self.assertEqual(len(list(Path("elsewhere").glob("results/*/report.html"))), 1)

    def test_no_script_passes_without_a_driver(self) -> None:
        # Slurm sets CUDA_VISIBLE_DEVICES, so the GPUs of a machine that has some are hidden behind it.
        blind = script("blind", f'CUDA_VISIBLE_DEVICES= exec "{os.environ["ASSAY"]}" "$@"')
        names = sorted(path.name for path in SCRIPTS.glob("*.sbatch"))
        for name, job in [(name, self.submit("", name, ASSAY=blind)) for name in names]:
            self.wait_until(lambda job=job: not run("squeue", "--noheader", "--jobs", job).stdout)
            self.assertIn(job_field(job, "ExitCode"), ("1:0", "3:0"), name + log())
            output = "".join(path.read_text() for path in Path().glob(name.replace(".sbatch", "-*.out")))
            self.assertIn("no GPU can be used", output)


class Launchers(SlurmTest):
    """On two nodes whose two GPUs are beside the second and the first core, in that order."""

    def setUp(self) -> None:
        super().setUp()
        cores = sorted(os.sched_getaffinity(0))
        self.first, self.second = (f"{core}" for core in (cores * 2)[:2])
        self.machine = replace(HGX_A100, gpus=HGX_A100.gpus[1:3], cores=[self.first, self.second], ports=[])
        self.simulated = Simulation(self.machine, Path("machine").resolve()).environment(os.environ["ASSAY"])
        self.pin = f"taskset -c {self.first},{self.second}"
        Path("mpich").mkdir()
        script("mpich/mpirun", 'exec mpirun.mpich "$@"')
        self.mpich_path = f"{Path('mpich').resolve()}:{os.environ['PATH']}"

    def informer(self, program: str = "") -> str:
        """In place of assay: notes which GPUs a rank is shown, and asks assay where it has put the ranks."""
        info = f'"{os.environ["ASSAY"]}{program}" info --device cpu --bind gpu --json "info-$SLURMD_NODENAME.json"'
        return script("informer", f'echo "$SLURMD_NODENAME $CUDA_VISIBLE_DEVICES" >>shown\nexec {self.pin} {info}')

    def expect_placement(self, name: str, launches: int, program: str = "", **environment: str) -> None:
        self.expect_end(self.submit("-w n[1-2]", name, ASSAY=self.informer(program), **self.simulated, **environment))
        self.assertCountEqual(Path("shown").read_text().splitlines(), ["n1 0,1", "n2 0,1"] * 2)
        results = [json.loads(path.read_text()) for path in Path().glob("info-*.json")]
        self.assertEqual(len(results), launches)
        own = [(self.machine.gpus[0].address, self.second), (self.machine.gpus[1].address, self.first)]
        for each in results:
            rows = zip(each["ranks"], each["inventory"]["gpus"], strict=True)
            placed = [(rank["node"], gpu["pci_bus_id"], rank["cores"]) for rank, gpu in rows]
            self.assertEqual(placed, [(number, *gpu) for number in range(2 // launches) for gpu in own])
        for path in [Path("shown"), *Path().glob("info-*.json")]:
            path.unlink()

    def expect_both_kinds_of_job(self, program: str = "", **environment: str) -> None:
        self.expect_placement("scaling.sbatch", 1, program, **environment)
        self.expect_placement("health.sbatch", 2, program, **environment)

    def test_open_mpi_under_srun(self) -> None:
        self.expect_both_kinds_of_job()

    def test_open_mpi_under_mpirun(self) -> None:
        self.expect_both_kinds_of_job(ASSAY_LAUNCHER="mpirun")

    def test_mpich_under_srun(self) -> None:
        self.expect_both_kinds_of_job("_mpich", PATH=self.mpich_path)

    def test_mpich_under_mpirun(self) -> None:
        self.expect_both_kinds_of_job("_mpich", PATH=self.mpich_path, ASSAY_LAUNCHER="mpirun")

    def test_the_check_of_an_idle_node_works_with_mpich(self) -> None:
        mpich = {"ASSAY": os.environ["ASSAY"] + "_mpich", "PATH": self.mpich_path, "SLURMD_NODENAME": "n1"}
        done = run(SCRIPTS / "health_check.sh", *CPU, "--only", "bandwidth", "--inject", "flip", **mpich)
        self.assertIn("2 ranks on 1 node", done.stdout)
        self.assertRegex(node("n1"), r"^IDLE\+DRAIN: assay: FAIL: .*bandwidth")

    def test_tasks_that_mpi_does_not_join_are_refused_and_drain_nothing(self) -> None:
        job = self.submit("-w n1", "health.sbatch", *CPU, ASSAY=os.environ["ASSAY"] + "_mpich", SLURM_MPI_TYPE="pmix")
        self.expect_end(job, 2)
        self.assertIn("2 tasks were started, but MPI did not join them", log())
        self.assertNotIn("DRAIN", node("n1"))

    def test_the_sites_default_plugin_is_used(self) -> None:
        Path("site").mkdir()
        real = shutil.which("scontrol")
        script("site/scontrol", f'[ "$2" != config ] && exec {real} "$@"; echo "MpiDefault    = cray_shasta"')
        script("site/srun", 'echo "$1" >plugin')
        self.expect_end(self.submit("", "scaling.sbatch", PATH=f"{Path('site').resolve()}:{os.environ['PATH']}"))
        self.assertEqual(Path("plugin").read_text(), "--mpi=cray_shasta\n")


class Datasets(SlurmTest):
    def write_molecules(self, count: int) -> None:
        Path("a set.xyz").write_text("".join(f"2\n\nH 0 0 0\nH 0 0 {0.6 + i / 4000}\n" for i in range(count)))

    def test_slurms_signal_saves_and_requeues_until_done(self) -> None:
        self.write_molecules(600)
        job = self.submit("--time=2 --gpus-per-node=2", "dataset.sbatch", "a set.xyz", "-o", "out.h5", *CPU)
        # Slurm looks at time limits twice a minute. Until it does, the ranks are held, however fast the machine.
        self.wait_until(lambda: any(path.stat().st_size > 2000 for path in Path().glob("out.h5.work/journal*")))
        run("scancel", "--signal=STOP", f"{job}.0")
        self.wait_until(lambda: "The time limit is near" in log())
        run("scancel", "--signal=CONT", f"{job}.0")
        self.expect_end(job)
        self.assertIn("Stopped with all finished work saved", log())
        self.assertGreater(int(job_field(job, "Restarts")), 0)
        self.assertEqual(result(job)["dft"]["converged"], 600)
        self.assertLess(result(job)["dft"]["computed"], 600)

    def test_a_job_that_gets_nowhere_gives_up(self) -> None:
        job = self.submit("", "dataset.sbatch", "builtin:samples", "-o", "out.h5", "--time-limit", "0.001", *CPU)
        self.expect_end(job, 75)
        self.assertEqual(job_field(job, "Restarts"), "2")

    def test_a_plan_is_run_and_a_mistake_is_not_requeued(self) -> None:
        job = self.submit("", "dataset.sbatch", str(SCRIPTS / "../inputs/dataset.ini"), "--config", "small.ini", *CPU)
        mistaken = self.submit("", "dataset.sbatch", "absent.xyz", "-o", "out.h5", *CPU)
        self.expect_end(job)
        self.assertEqual(Path(f"results/dataset-{job}/labels.xyz").read_text().count(" xc="), 2)
        self.expect_end(mistaken, 2)
        self.assertEqual(job_field(mistaken, "Restarts"), "0")

    def test_the_samples_can_be_tried_on_the_cpu(self) -> None:
        recorder = script("recorder", 'echo "$@" >>calls')
        self.expect_end(self.submit("", "dataset.sbatch", *CPU, ASSAY=recorder))
        self.expect_end(self.submit("--array=1", "shards.sbatch", "--device=cpu", ASSAY=recorder))
        dataset, shard = Path("calls").read_text().splitlines()
        self.assertRegex(dataset, r"^run .*/inputs/dataset\.ini --device cpu ")
        self.assertRegex(shard, r"^dft .* builtin:samples --device=cpu ")

    def test_shards_cover_the_set(self) -> None:
        self.write_molecules(7)
        self.expect_end(self.submit("--array=1-3", "shards.sbatch", "parts", "a set.xyz", *CPU))
        Path("parts/part-2.h5").unlink()
        self.expect_end(self.submit("--array=2", "shards.sbatch", "parts", "a set.xyz", *CPU, SHARDS="3"))
        joined = run(os.environ["ASSAY"], "convert", *Path("parts").glob("part-*.h5"), "-o", "all.h5")
        self.assertIn("7 converged", joined.stdout)
        self.assertEqual(joined.stderr, "")

    def test_both_scripts_optimise(self) -> None:
        self.write_molecules(2)
        given = ("a set.xyz", "--basis", "sto-3g", "--aux-basis", "def2-universal-jfit", *CPU)
        whole = self.submit("", "dataset.sbatch", "optimize", *given, "-o", "out.h5")
        parts = self.submit("--array=1-2", "shards.sbatch", "optimise", "parts", *given, "--scan", "bond 1 2 0.7 0.9 3")
        self.expect_end(whole)
        self.assertEqual(result(whole)["dft"]["converged"], 2)
        self.assertGreater(result(whole)["dft"]["steps"]["mean"], 1)
        self.expect_end(parts)
        joined = run(os.environ["ASSAY"], "convert", *Path("parts").glob("part-*.h5"), "-o", "all.h5")
        self.assertIn("6 converged", joined.stdout)

    def test_a_shard_requeues_only_itself(self) -> None:
        last_stops_once = "echo $SLURM_ARRAY_TASK_ID >>launches; [ $SLURM_ARRAY_TASK_ID = 2 ] && mkdir once && exit 75"
        job = self.submit("--array=1-2%1", "shards.sbatch", ASSAY=script("stops", last_stops_once + "; exit 0"))
        self.expect_end(job)
        self.assertEqual(Path("launches").read_text().split(), ["1", "2", "2"])
        self.assertTrue(Path(f"results/shards-{job}_2").is_dir())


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


if __name__ == "__main__":
    unittest.main(verbosity=2)
