"""The batch scripts of slurm/ under a real Slurm, on the CPU backend."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

from cluster import CPU, SCRIPTS, SlurmTest, job_field, log, node, result, run, script
from profiles import HGX_A100
from simulation import Simulation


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
