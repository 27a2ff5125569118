"""The manifests of kubernetes/, applied and run in the image on the CPU backend. `make test-kubernetes` runs this."""

import shutil
import signal
import unittest
from pathlib import Path

import control_plane
import kubelet
from control_plane import FOLDER, api, kubectl, wait_for

ROOT = Path(__file__).resolve().parents[2]
NODES = ("n1", "n2", "n3")
SMALL = "[hpl]\nn = 300\n[nccl]\nmaxbytes = 1K\niters = 2\n[train]\nmodel = /tiny/config.json\nlayers = 1\n"
SPY = '#!/bin/sh\necho "$(hostname) has NCCL_IB_HCA=$NCCL_IB_HCA"\nexec /usr/local/bin/assay "$@"\n'
LAUNCHER = "batch.kubernetes.io/job-completion-index=0"


def setUpModule():
    control_plane.start()
    kubelet.start()
    (kubelet.EXTRA_FILES / "small.ini").write_text(SMALL)
    shutil.copytree(ROOT / "tests/models/data/mixtral", kubelet.EXTRA_FILES / "tiny")
    spy = kubelet.EXTRA_FILES / "usr/local/sbin/assay"
    spy.parent.mkdir(parents=True)
    spy.write_text(SPY)
    spy.chmod(0o755)


def logs():
    events = "".join(f"{each['message']}\n" for each in api("/api/v1/events")["items"])
    return events + "".join(f"\n== {path.parent.name}\n{path.read_text()}" for path in FOLDER.glob("*/log"))


class ClusterTest(unittest.TestCase):
    def setUp(self):
        for node in NODES:
            kubelet.add_node(node, gpus=2)
        self.addCleanup(api, "/api/v1/nodes", "DELETE")
        self.addCleanup(kubelet.node_variables.clear)

    def apply(self, manifest, **settings):
        """Changes settings.env in a copy of the folder, as a user does."""
        copy = shutil.copytree(ROOT / "kubernetes", FOLDER / "kubernetes", dirs_exist_ok=True)
        file = copy / "site/settings.env"
        settings = {"GPUS_PER_NODE": 1, "OMP_NUM_THREADS": 1, "OMPI_MCA_mpi_yield_when_idle": 1} | settings
        lines = [line for line in file.read_text().splitlines() if line.partition("=")[0] not in settings]
        file.write_text("\n".join(lines + [f"{name}={value}" for name, value in settings.items()]))
        self.namespace = f"assay-{manifest}"
        self.jobs = f"/apis/batch/v1/namespaces/{self.namespace}/jobs"
        self.addCleanup(self.delete_job, self.jobs)
        kubectl("apply", "--kustomize", copy / manifest)

    def delete_job(self, jobs):
        api(jobs, "DELETE", {"propagationPolicy": "Background"})
        wait_for(lambda: not api("/api/v1/pods")["items"], logs)

    def expect_end(self, condition, selector=LAUNCHER):
        """Returns the log. A job gets either condition only once all its pods have ended."""

        def ends():
            (job,) = api(self.jobs)["items"]
            return {each["type"] for each in job["status"].get("conditions", [])} & {"Complete", "Failed"}

        self.assertEqual(wait_for(ends, logs), {condition}, logs())
        return kubectl("logs", "--namespace", self.namespace, "--tail=-1", "--selector", selector)


class Benchmarks(ClusterTest):
    def start(self, manifest, options="", **settings):
        self.apply(manifest, RUN_OPTIONS=f"--device cpu --config /small.ini {options}", **settings)

    def summary(self, log):
        *_, table, end = log.split("\n\n")
        self.assertEqual(end, "-------- Benchmarking Complete -------\n")
        heading, *rows = table.splitlines()
        self.assertIn("SUMMARY", heading)
        self.assertTrue(all(float(row.split()[-1]) >= 0 for row in rows[1:]))
        return [row.split("\t") for row in rows]

    def test_collectives_take_every_gpu_and_nccls_variables(self):
        self.start("nccl", GPUS_PER_NODE=2, NCCL_IB_HCA="^mlx5_2,mlx5_3")
        log = self.expect_end("Complete")
        columns, *rows = self.summary(log)
        self.assertEqual(columns, ["workload", "n_nodes", "msg_size", "busbw"])
        names = ("all-gather", "all-reduce", "reduce-scatter")
        self.assertEqual([row[:3] for row in rows], [[name, nodes, "1024"] for name in names for nodes in "12"])
        self.assertEqual(log.count("benchmark-1 has NCCL_IB_HCA=^mlx5_2,mlx5_3\n"), 2)

    def test_the_lu_sweeps_the_nodes(self):
        self.start("hpl", NODES=3)
        log = self.expect_end("Complete")
        columns, *rows = self.summary(log)
        self.assertEqual(columns, ["workload", "n_nodes", "GFlop/s", "GFlops/s/GPU"])
        self.assertEqual([row[:2] for row in rows], [["calculator", nodes] for nodes in "123"])
        self.assertCountEqual([line.split()[-1] for line in log.splitlines() if " is on " in line], NODES)

    def test_training_has_a_row_for_each_model_and_node_count(self):
        self.start("train")
        columns, *rows = self.summary(self.expect_end("Complete"))
        self.assertEqual(columns, ["nemo_config", "n_nodes", "step", "train_step_timing"])
        self.assertEqual([row[1:3] for row in rows], [[nodes, "0-2/2"] for nodes in "1122"])
        self.assertTrue(rows[0][0].endswith("_1_layers"))

    def test_a_job_without_gpus_fails(self):
        self.apply("hpl")
        self.assertIn("Benchmarking Failed", self.expect_end("Failed"))

    def test_the_launchers_log_outlives_a_worker(self):
        (kubelet.EXTRA_FILES / "endless.ini").write_text("[nccl]\nmaxbytes = 1K\nrun_cycles = 0\n")
        self.apply("nccl", RUN_OPTIONS="--device cpu --config /endless.ini")
        running = lambda: [each for each in kubelet.containers.values() if not each.ended]  # noqa: E731
        wait_for(lambda: any("out-of-place" in (each.folder / "log").read_text() for each in running()), logs)
        (worker,) = [each for each in running() if each.pod["spec"]["hostname"] == "benchmark-1"]
        worker.send(signal.SIGKILL)
        self.assertIn("Benchmarking Failed: exit code 3", self.expect_end("Failed"))


class Health(ClusterTest):
    OPTIONS = "--device cpu --only bandwidth"

    def check(self, condition, **settings):
        self.apply("health", **{"HEALTH_OPTIONS": self.OPTIONS} | settings)
        log = self.expect_end(condition, "job-name=health")
        self.delete_job(self.jobs)
        return log

    def states(self):
        nodes = api("/api/v1/nodes")["items"]
        return [(each["metadata"]["labels"].get("assay/health"), "unschedulable" in each["spec"]) for each in nodes]

    def test_a_failed_node_is_cordoned_until_a_check_covers_its_failure(self):
        kubelet.node_variables["n2"] = {"HEALTH_OPTIONS": f"{self.OPTIONS} --inject flip"}
        kubectl("cordon", "n3")
        self.assertIn("n2: cordoned: FAIL: n2 rank 1: bandwidth: ", self.check("Failed"))
        self.assertEqual(self.states(), [("pass", False), ("fail", True), ("pass", True)])

        kubelet.node_variables.clear()
        only = {"HEALTH_NODES": "assay/health=fail"}
        self.assertIn("stays cordoned", self.check("Complete", **only))
        other = "--device cpu --only gemm-fp32"
        self.assertIn("does not cover", self.check("Complete", HEALTH_OPTIONS=other, HEALTH_RESUME="true", **only))
        self.assertEqual(self.states()[1], ("fail", True))
        self.check("Complete", HEALTH_NODES="kubernetes.io/hostname!=n1", HEALTH_RESUME="true")
        self.assertEqual(self.states(), [("pass", False), ("pass", False), ("pass", True)])

    def test_a_passive_check_takes_no_gpu_and_clears_no_failed_load(self):
        kubelet.node_variables["n2"] = {"HEALTH_OPTIONS": f"{self.OPTIONS} --inject flip"}
        self.check("Failed", HEALTH_NODES="kubernetes.io/hostname=n2")
        kubelet.node_variables.clear()
        earlier = set(kubelet.containers)
        log = self.check("Complete", HEALTH_OPTIONS="--device cpu --mode passive", HEALTH_RESUME="true")
        self.assertEqual(log.count("assay check, passive: "), 3)
        started = [each for uid, each in kubelet.containers.items() if uid not in earlier]
        self.assertEqual([each.spec["resources"] for each in started], [{}] * 4)
        self.assertEqual(self.states(), [("pass", False), ("fail", True), ("pass", False)])

    def test_a_lost_gpu_is_marked_but_a_mistake_or_a_busy_node_is_not(self):
        kubelet.set_gpus("n1", gpus=2, usable=1)
        kubectl("taint", "node", "n2", "reserved:NoSchedule")
        log = self.check("Failed", HEALTH_ACTION="mark", HEALTH_OPTIONS="--no-such-option", HEALTH_WAIT_SECONDS=8)
        self.assertRegex(log, r"n1: marked: .*1 of 2 GPUs.*\nn2: not checked: it stayed busy.*\nn3: .*exit code 2")
        self.assertEqual(self.states(), [("fail", False), (None, False), (None, False)])

    def test_a_node_stays_cordoned_until_all_its_gpus_are_back(self):
        settings = {"HEALTH_NODES": "kubernetes.io/hostname=n1", "HEALTH_RESUME": "true"}
        kubelet.set_gpus("n1", gpus=2, usable=0)
        self.assertIn("finds none of its 2 GPUs", self.check("Failed", HEALTH_WAIT_SECONDS=4, **settings))
        kubelet.set_gpus("n1", gpus=1, usable=1)
        self.assertIn("finds only 1 of 2 GPUs", self.check("Failed", **settings))
        self.assertEqual(self.states()[0], ("fail", True))
        kubelet.set_gpus("n1", gpus=2, usable=2)
        self.check("Complete", **settings)
        self.assertEqual(self.states()[0], ("pass", False))


if __name__ == "__main__":
    unittest.main(verbosity=2, warnings="ignore")
