"""Many dated results: trends, the state of the nodes, the exports, and baselines."""

import csv
import json
import os
import random
import shutil
import subprocess
import unittest
from pathlib import Path
from xml.etree import ElementTree

from simulated import Cluster
from support import ASSAY, ENVIRONMENT, PageTest, ProgramTest

PROJECT = Path(__file__).parents[2]
PROMTOOL = shutil.which("promtool") or shutil.which(PROJECT / ".venv/bin/promtool")
ODD_HOST = '=1+1 <b>&"x"\\\n$(id)'


def check_on(day, gpus=16, **faults):
    result = Cluster(gpus, noise=random.Random(day), **faults).result("check")
    return result | {"started": f"2025-03-{day + 1:02}T06:00:00Z"}


def lu_on(day, gpus, **row):
    result = check_on(day, gpus) | {"command": "hpl", "hpl": [{"n": 9, "gflops": 1, "residual": 99, **row}]}
    del result["check"]
    return result


def slowed(result, rank, factor):
    result["check"]["tests"][3]["figures"][rank]["value"] *= factor
    return result


def renamed(result, hosts):
    for rank in result["ranks"]:
        rank["host"] = hosts[rank["node"]]
    return result


class Archive(ProgramTest):
    def report(self, results, output="r.prom"):
        """What it prints for a folder of them, whose names are not in the order of their dates."""
        shutil.rmtree(self.folder / "all", ignore_errors=True)
        (self.folder / "all/below").mkdir(parents=True)
        for at, result in enumerate(results):
            self.write(f"all/{'below/' * (at % 2)}{99 - at}.json", result)
        command = [ASSAY, "report", "all", "-o", output]
        done = subprocess.run(command, cwd=self.folder, env=ENVIRONMENT, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.warnings = done.stderr
        return done.stdout


class Trends(Archive):
    def test_a_loss_of_nine_percent_in_a_week_names_its_gpu(self):
        printed = self.report(slowed(check_on(day), 11, 1 - 0.015 * day) for day in range(7))
        self.assertRegex(printed, r"^n001 GPU 3: gemm-fp16 fell by [5-8]%, from 7\d\d to 6\d\d TFLOPS\nWith warn")
        self.assertIn("Declining (1 of 2 nodes): n001\n", printed)

    def test_one_bad_day_a_repair_a_new_card_and_another_mode_are_no_decline(self):
        for factors in ([1] * 6 + [0.8], [1.2] + [1] * 6, [1] * 4 + [0.8, 0.8, 1]):
            self.assertEqual(self.report(slowed(check_on(day), 3, each) for day, each in enumerate(factors)), "")
        for change in (lambda r: r["ranks"][3].update(uuid="GPU-new"), lambda r: r["check"].update(mode="quick")):
            later = [slowed(check_on(day), 3, 0.9) for day in range(4, 7)]
            for result in later:
                change(result)
            self.assertEqual(self.report([check_on(day) for day in range(4)] + later), "")

    def test_a_noisy_test_needs_a_larger_decline(self):
        noise, results = random.Random(2), [check_on(day) for day in range(20)]
        for day, result in enumerate(results):
            for rank in range(16):
                slowed(result, rank, noise.gauss(1, 0.04) * (0.7 if rank == 2 and day > 15 else 1))
        self.assertRegex(self.report(results), r"^n000 GPU 2: gemm-fp16 fell by \d\d%.*\nWith warnings")

    def test_only_the_same_test_clears_a_failure(self):
        failed, passive = check_on(0, slow_gpu=9), check_on(1)
        passive["check"]["tests"] = [{"name": "state", "verdict": "pass"}]
        self.assertEqual(self.report([failed, passive]), "Failed (1 of 2 nodes): n001\n")
        self.assertEqual(self.report([failed, passive, check_on(2)]), "")

    def test_a_passive_check_clears_only_what_a_passive_check_found(self):
        def sensors(day, mode, verdict):
            result = check_on(day, gpus=8)
            finding = {"test": "sensors", "verdict": verdict, "ranks": [1], "message": "hot"}
            result["check"] |= {"mode": mode, "tests": [{"name": "sensors"}], "findings": [finding]}
            return result

        for steps, printed in (
            ("quick fail, passive pass", "Failed"),
            ("quick fail, passive fail, passive warn", "Failed"),
            ("quick warn, passive fail", "Failed"),
            ("quick warn, passive fail, passive pass", "With warnings"),
            ("passive fail, passive pass", ""),
            ("passive fail, quick pass", ""),
        ):
            results = [sensors(day, *step.split()) for day, step in enumerate(steps.split(", "))]
            self.assertEqual(self.report(results).split(" (")[0], printed, steps)

    def test_work_that_fails_on_several_nodes_warns_of_each_and_clears_none(self):
        alone, together = lu_on(0, 8, passed=False), lu_on(1, 16, passed=False)
        self.assertEqual(
            self.report([alone, together]),
            "The cluster failed hpl: the residual is 99\n"
            "Failed (1 of 2 nodes): n000\nWith warnings (1 of 2 nodes): n001\n",
        )
        self.assertEqual(self.report([alone, together, lu_on(2, 16)]), "")

    def test_a_step_in_a_single_short_series_is_a_decline(self):
        printed = self.report(lu_on(day, 16, gflops=1000 if day < 3 else 750) for day in range(6))
        self.assertEqual(printed, "n[000-001]: hpl fell by 25%, from 1 to 0.75 TFLOPS\n")

    def test_a_node_that_was_always_slow_is_named_among_results_of_their_own(self):
        results = [renamed(check_on(day, 8, speed=0.8 if day == 2 else 1), [f"n{day}"]) for day in range(5)]
        for factor, printed in ((1, "With warnings (1 of 5 nodes): n2\n"), (2.5, ""), (0, "")):
            for result in results:
                result["check"]["tests"][3]["tolerance_factor"] = factor
            self.assertEqual(self.report(results), printed)

    def test_a_date_in_the_future_hides_no_failure(self):
        results = [check_on(0) | {"started": "2999-01-01T00:00:00Z"}, check_on(1, slow_gpu=9)]
        self.assertEqual(self.report(results), "Failed (1 of 2 nodes): n001\n")
        self.assertIn("dated in the future count as the oldest: all/99.json", self.warnings)

    def test_a_looping_link_is_left_out_and_a_latin_1_name_is_converted(self):
        self.report([check_on(0)])
        (self.folder / "all/loop.json").symlink_to("loop.json")
        self.write(os.fsdecode(b"all/M\xe4rz.json"), check_on(1, slow_gpu=9))
        self.assertIn("all/loop.json", self.assay("report", "all", "-o", "r.xml"))
        self.assertEqual(ElementTree.parse(self.folder / "r.xml").findtext(".//failure"), "all/März.json")

    def test_bad_nodes_are_listed_as_slurm_writes_them(self):
        hosts = ["a9", "a10", "a11", "b08", "b09", "b10", "b12", "c1", "login", "$(id)"]
        results = [renamed(check_on(0, gpus=8, slow_gpu=0), [host]) for host in hosts]
        self.assertEqual(self.report(results), "Failed (10 of 10 nodes): a[9-11],b[08-10,12],c1,login\n")

    def test_a_file_that_is_no_result_is_named_and_left_out(self):
        self.assertIn("n000", self.report([check_on(0, slow_gpu=1), json.dumps(check_on(1))[:-9]]))
        self.assertIn("left out: all/below/98.json is cut short", self.warnings)


class Exports(Archive):
    def export(self, name):
        results = [slowed(check_on(day, slow_gpu=0 if day == 6 else None), 11, 1 - 0.02 * day) for day in range(7)]
        for _ in range(2):  # It replaces its own file.
            self.report([renamed(result, [ODD_HOST, "007"]) for result in results], name)
        return self.folder / name

    def test_csv_has_every_rate_and_no_formula(self):
        with self.export("r.csv").open(newline="") as file:
            rows = list(csv.DictReader(file))
        self.assertEqual(len(rows), 7 * 16 * 4)
        self.assertEqual({row["host"] for row in rows}, {"'" + ODD_HOST, "'007"})
        (failed,) = (row for row in rows if row["passed"] == "false")
        self.assertEqual((failed["started"], failed["test"], failed["gpu"]), ("2025-03-07T06:00:00Z", "gemm-fp16", "0"))
        self.assertAlmostEqual(float(failed["value"]), 450, delta=15)

    def test_junit_fails_the_test_of_the_node(self):
        root = ElementTree.parse(self.export("r.xml")).getroot()
        (case,) = root.findall(".//failure/..")
        self.assertEqual(case.attrib, {"classname": ODD_HOST.replace("\n", " "), "name": "gemm-fp16"})
        self.assertEqual((root.get("failures"), root.get("tests")), ("1", str(len(root.findall(".//testcase")))))
        self.assertIn("WARN: 007 GPU 3: gemm-fp16 fell", root.findtext("*/testcase[@name='trend']/system-out"))

    def test_metrics_hold_each_series_once(self):
        lines = self.export("r.prom").read_text().splitlines()
        self.assertIn(r'assay_node_status{host="=1+1 <b>&\"x\"\\\n$(id)"} 2', lines)
        self.assertIn('assay_node_checked_timestamp_seconds{host="007"} 1741327200', lines)
        (declining,) = (line for line in lines if line.startswith("assay_rate_declining") and line.endswith(" 1"))
        self.assertIn('{host="007",gpu="3",pci_bus_id="0000:48:00.0",test="gemm-fp16"', declining)
        self.assertEqual(len({line.rsplit(" ", 1)[0] for line in lines}), len(lines))

    @unittest.skipUnless(PROMTOOL, "scripts/setup.sh promtool installs it")
    def test_promtool_accepts_the_metrics_and_the_alerts_fire(self):
        subprocess.run([PROMTOOL, "check", "metrics"], input=self.export("r.prom").read_bytes(), check=True)
        subprocess.run([PROMTOOL, "test", "rules", Path(__file__).with_name("alerts_test.yml")], check=True)

    def test_another_file_is_not_replaced(self):
        self.write("r.json", check_on(0))
        self.assertIn("holds other data", self.assay("report", "r.json", "-o", self.write("x.csv", "a,b"), exit_code=2))


class Page(PageTest, Archive):
    def search(self, text):
        self.browser.evaluate(
            f"{{ const box = document.querySelector('#nodes input'); box.value = '{text}';"
            " box.dispatchEvent(new Event('input')); }"
        )
        return self.browser.text("#nodes > div")

    def test_a_week_of_passes_that_declines_says_so(self):
        self.show(*(check_on(day, speed=1 - 0.02 * day) for day in range(7)))
        self.assertEqual(self.browser.text("header .word"), "Declining: 64 rates")
        self.assertIn("gemm-fp16", self.plots("nodes"))
        self.assert_clean()

    def test_a_folder_is_searched_by_host(self):
        faults = [{}] * 11 + [{"slow_gpu": 17}]
        self.report([slowed(check_on(day, 32, **faults[day]), 11, 1 - day / 90) for day in range(12)], "p.html")
        self.open("p.html")
        self.assertEqual(self.browser.text("header .word"), "Failed: 1 of 4 nodes")
        self.assertEqual(self.browser.texts(".hosts code"), ["n002", "n001", "n001"])
        self.assertEqual([host in self.search("N003") for host in ("n001", "n003 GPU")], [False, True])
        self.assertEqual(self.search("x9"), "No node matches x9")
        self.search("")
        self.assert_clean()


class Baselines(ProgramTest):
    WORKLOADS = (
        ("gflops", "hpl", "--n", "200"),
        ("algbw", "nccl", "-b", "1K", "-e", "4K", "-f", "4"),
        ("tokens_per_second", "infer", "llm", "--shape", "tiny.json", "--length", "4", "--iterations", "2"),
        ("tokens_per_second", "train", "tiny.json", "--length", "8", "--batch", "1", "--steps", "3"),
    )

    def scale(self, key, factor):
        def change(row):
            return row | {key: row[key] * factor} if key in row else row

        return self.write("b.json", json.loads((self.folder / "a.json").read_text(), object_hook=change))

    def verdicts(self):
        return {row["verdict"] for row in json.loads((self.folder / "c.json").read_text())["baseline"]}

    def test_each_benchmark_fails_below_its_baseline(self):
        sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
        self.write("tiny.json", {"model_type": "llama", "vocab_size": 64, "max_position_embeddings": 64, **sizes})
        for key, *words in self.WORKLOADS:
            with self.subTest(words[0]):
                words += ["--device", "cpu", "--json"]
                self.assay(*words, "a.json")
                self.assay(*words, "c.json", "--baseline", self.scale(key, 1e-6))
                self.assertEqual(self.verdicts(), {"pass"})
                self.assay(*words, "c.json", "--baseline", self.scale(key, 1e6), exit_code=1)
                self.assertEqual(self.verdicts(), {"fail"})

    def test_the_tolerance_of_a_baseline_is_not_that_of_the_pairs(self):
        words = ("nccl", "--device", "cpu", "-b", "1K", "-e", "1K")
        self.assay(*words, "--json", "a.json")
        words += ("--baseline", self.scale("algbw", 1e6))
        self.assay(*words, "--tolerance", "0.5", exit_code=2)
        self.assay(*words, "--baseline-tolerance", "1")

    def test_a_baseline_that_cannot_judge_does_not_pass(self):
        self.assay("hpl", "--device", "cpu", "--n", "200", "--json", "a.json")
        slow = ("--device", "cpu", "--baseline", self.scale("gflops", 1e-6))
        self.assay("hpl", "--n", "202", *slow)
        self.assay("hpl", "--n", "300", *slow, exit_code=1)
        self.assertIn("holds no rate of `assay nccl`", self.assay("nccl", *slow, exit_code=2))
        self.assertIn("would overwrite", self.assay("hpl", *slow, "--json", "b.json", exit_code=2))
