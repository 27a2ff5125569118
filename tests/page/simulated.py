"""Results of imaginary clusters of eight GPUs a node, with known faults. No figure here was measured."""

from __future__ import annotations

import itertools
import math
import random
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

# Name, unit, healthy rate, specification.
GPU_TESTS = [
    ("bandwidth", "GB/s", 3000, 3350),
    ("host-to-device", "GB/s", 55, 63),
    ("gemm-fp64", "TFLOPS", 60, 66.9),
    ("gemm-fp16", "TFLOPS", 750, 989),
]
SLOW = 0.6


def spread(median: float) -> Json:
    factors = {"mean": 1.01, "median": 1, "p90": 1.04, "p95": 1.06, "p99": 1.2, "min": 0.97, "max": 1.5}
    return {key: factor * median for key, factor in factors.items()}


@dataclass
class Cluster:
    gpus: int
    slow_gpu: int | None = None
    slow_node: int | None = None
    slow_link: tuple[int, int] | None = None
    speed: float = 1
    noise: random.Random = field(default_factory=lambda: random.Random(1))

    def host(self, rank: int) -> str:
        return f"n{rank // 8:03}"

    def about(self, value: float) -> float:
        return value * self.noise.gauss(1, 0.008)

    def pace(self, rank: int) -> float:
        return self.about(self.speed * (SLOW if rank == self.slow_gpu else 1))

    def result(self, *keys: str) -> Json:
        """The common keys, and those of the methods named."""
        is_healthy = (self.slow_gpu, self.slow_node, self.slow_link) == (None, None, None)
        return {
            "format": "assay-result",
            "format_version": 1,
            "version": "0.1.0",
            "command": "run",
            "status": "passed" if is_healthy else "failed",
            "started": "2026-01-01T00:00:00Z",
            "seconds": 15000.0,
            "ranks": [self.rank(rank) for rank in range(self.gpus)],
            **{key: getattr(self, key)() for key in keys},
        }

    def everything(self) -> Json:
        keys = ["check", "burn", "hpl", "nccl", "scaling", "infer", "train", "dft", "score", "steps"]
        return self.result(*keys, *(["nccl_pairs"] if self.gpus > 1 else []))

    def rank(self, rank: int) -> Json:
        return {
            "rank": rank,
            "host": self.host(rank),
            "node": rank // 8,
            "gpu": rank % 8,
            "backend": "cuda",
            "device": "NVIDIA H100 80GB HBM3",
            "uuid": f"GPU-{rank:08x}-0000-4000-8000-000000000000",
            "pci_bus_id": f"0000:{0x18 + 0x10 * (rank % 8):02x}:00.0",
            "memory_bytes": 85_000_000_000,
            "driver_version": "570.86" if rank // 8 == self.slow_node else "580.65",
        }

    def verdict(self, rank: int) -> str:
        return "fail" if rank == self.slow_gpu else "pass"

    def gpu_test(self, name: str, unit: str, rate: float, specification: float) -> Json:
        is_hit = name == "gemm-fp16" and self.slow_gpu is not None
        references = {"expected": rate, "floor": 0.75 * rate, "specification": specification, "peer_median": rate}
        figures = [
            {
                "rank": rank,
                "value": rate * self.pace(rank if is_hit else -1),
                "verdict": self.verdict(rank if is_hit else -1),
                **references,
            }
            for rank in range(self.gpus)
        ]
        return {"name": name, "scope": "gpu", "unit": unit, "verdict": "fail" if is_hit else "pass", "figures": figures}

    def check(self) -> Json:
        skipped = [{"ranks": list(range(self.gpus)), "reason": "not on this model"}]
        tests = [self.gpu_test(*row) for row in GPU_TESTS]
        tests.append({"name": "gemm-fp8", "scope": "gpu", "verdict": "skipped", "skipped": skipped, "figures": []})
        message = "450 TFLOPS is below the floor of 563 (expected 750)"
        finding = {"verdict": "fail", "part": "gpu", "test": "gemm-fp16", "message": message}
        sensors = {"power_limit_watts": 700, "mean_power_watts": 680, "mean_sm_clock_mhz": 1700, "ecc_uncorrected": 0}
        return {
            "mode": "deep",
            "gpus": [{"rank": rank, "verdict": self.verdict(rank)} for rank in range(self.gpus)],
            "findings": [] if self.slow_gpu is None else [{**finding, "ranks": [self.slow_gpu]}],
            "tests": tests,
            "telemetry": [
                {
                    "rank": rank,
                    "max_temperature_c": 89 if rank == self.slow_gpu else round(self.about(70)),
                    "throttled_seconds": 40 * (rank == self.slow_gpu),
                    "throttle_seconds": {"thermal": 40 * (rank == self.slow_gpu)},
                    **sensors,
                }
                for rank in range(self.gpus)
            ],
        }

    def burn(self) -> Json:
        """The slow GPU overheats halfway through."""
        burn = {**self.check(), "duration_seconds": 14400, "elapsed_seconds": 14400, "cycles": 60}
        seconds = list(range(0, 14401, 120 if self.gpus <= 8 else 900))

        def line(rank: int, healthy: float, hot: float) -> list[float]:
            return [round(self.about(hot if rank == self.slow_gpu and at > 7200 else healthy), 1) for at in seconds]

        burn["tests"] = [test for test in burn["tests"] if test["name"] == "gemm-fp16"]
        for figure in burn["tests"][0]["figures"]:
            figure["timeline"] = {"seconds": seconds, "value": line(figure["rank"], 750, 750 * SLOW)}
            figure["drift"] = figure["timeline"]["value"][-1] / figure["timeline"]["value"][0] - 1
        for row in burn["telemetry"]:
            row["timeline"] = {
                "seconds": seconds,
                "temperature_c": line(row["rank"], 68, 88),
                "power_watts": line(row["rank"], 680, 470),
                "sm_clock_mhz": line(row["rank"], 1700, 1020),
                "throttled": line(row["rank"], 0, 1),
            }
        return burn

    def hpl(self) -> list[Json]:
        p = 2 ** (int(math.log2(self.gpus)) // 2)
        phases = {"panel": 3.0, "broadcast": 2.0, "row_exchange": 4.5, "solve": 0.2}
        ranks = [
            {
                "rank": rank,
                "update_gflops": 58000 * self.pace(rank),
                "phases": {"update": 18 / self.pace(rank), **{name: self.about(s) for name, s in phases.items()}},
            }
            for rank in range(self.gpus)
        ]
        problem = {"n": 96256 * p, "nb": 1024, "p": p, "q": self.gpus // p, "precision": "fp64", "threshold": 16}
        outcome = {"seconds": 31.0, "gflops": 45000 * self.gpus * self.speed, "residual": 0.002, "passed": True}
        return [{**problem, **outcome, "ranks": ranks}]

    def nccl(self) -> list[Json]:
        rows = []
        for collective, peak in [("all_reduce", 480), ("all_gather", 365), ("alltoall", 340)]:
            for size in (2**power for power in range(3, 34)):
                time_us = 20 + size / (1e3 * peak * self.speed)
                algbw = size / time_us / 1e3
                what = {"collective": collective, "bytes": size, "type": "float", "op": "sum", "group_size": self.gpus}
                speeds = {"time_us": time_us, "algbw": algbw, "busbw": algbw * (self.gpus > 1)}
                rows.append({**what, **speeds, "in_place": False, "wrong": 0})
        return rows

    def nccl_pairs(self) -> Json:
        inside = [(a, b) for a in range(self.gpus) for b in range(a + 1, min(self.gpus, a - a % 8 + 8))]
        between = [pair for rail in range(8) for pair in itertools.combinations(range(rail, self.gpus, 8), 2)]
        pairs, typical = inside + between, [370] * len(inside) + [46] * len(between)

        def is_slow(a: int, b: int) -> bool:
            return (a, b) == self.slow_link or (a // 8 != b // 8 and self.slow_node in (a // 8, b // 8))

        findings = []
        if self.slow_node is not None:
            ranks = list(range(8 * self.slow_node, 8 * self.slow_node + 8))
            findings.append({"ranks": ranks, "message": "its network connection is 40% slow", "between_nodes": True})
        if self.slow_link is not None:
            link = {"part": "link", "ranks": list(self.slow_link), "between_nodes": self.slow_link in between}
            findings.append({**link, "message": "the link is 40% slow"})
        bandwidth = [
            round(self.about(usual) * (SLOW if is_slow(*pair) else 1), 2)
            for pair, usual in zip(pairs, typical, strict=True)
        ]
        matrix = {"a": [a for a, _ in pairs], "b": [b for _, b in pairs], "bandwidth": bandwidth, "typical": typical}
        return {"bytes": 2**25, "findings": findings, "matrix": {**matrix, "least": [0.9 * t for t in typical]}}

    def scaling(self) -> list[Json]:
        rows = []
        for doublings in range(int(math.log2(self.gpus)) - 2):
            share = 1 - 0.02 * doublings
            common = {"nodes": 2**doublings, "ranks": 8 * 2**doublings, "efficiency": share, "passed": True}
            rows.append({**common, "workload": "hpl", "gflops_per_gpu": 45000 * share})
            rows.append({**common, "workload": "all_reduce", "bytes": 2**33, "busbw": 380 * share**2})
        return rows

    def infer(self) -> list[Json]:
        paces = [self.pace(rank) for rank in range(self.gpus)]
        ranks = [
            {"rank": rank, "tokens_per_second": 1000 * pace, "latency_ms": spread(128 / pace), "passed": True}
            for rank, pace in enumerate(paces)
        ]
        model = {"model": "llm", "shape": "qwen2.5-0.5b", "weights": "random", "precision": "bf16", "batch": 1}
        speeds = {"tokens_per_second": 1000 * sum(paces), "latency_ms": spread(128), "first_token_ms": spread(3)}
        return [{**model, **speeds, "scenario": "single-stream", "passed": True, "ranks": ranks}]

    def train(self) -> list[Json]:
        computing = [120 / self.pace(rank) for rank in range(self.gpus)]
        step = max(computing) + 4
        ranks = [
            {"rank": rank, "compute_ms": ms, "exposed_communication_ms": step - ms} for rank, ms in enumerate(computing)
        ]
        model = {"model": "qwen2.5-0.5b", "precision": "bf16", "batch": 8, "length": 2048, "steps": 20}
        speeds = {"step_ms": spread(step), "tokens_per_second": 16384e3 * self.gpus / step, "peak_share": 0.41}
        ends = {"exposed_communication_ms": 4, "slowest_rank": computing.index(max(computing)), "passed": True}
        return [{**model, **speeds, **ends, "first_loss": 11.9, "last_loss": 7.2, "ranks": ranks}]

    def dft(self) -> Json:
        counts = [round(96000 * self.pace(rank)) for rank in range(self.gpus)]
        total, seconds = sum(counts), list(range(0, 601, 10))
        return {
            "molecules": total,
            "converged": total,
            "failed": 0,
            "pending": 0,
            "computed": total,
            "molecules_per_second": total / 600,
            "method": {"xc": "pbe", "basis": "def2-svp"},
            "timeline": {"seconds": seconds, "computed": [total * (at + math.sin(at) / 2) / 600 for at in seconds]},
            "ranks": [
                {
                    "rank": rank,
                    "computed": count,
                    "seconds": {"evaluate": self.about(580), "journal": 8, "wait": 12},
                    "stage_seconds": {"grid": 300, "coulomb": 200, "purification": 80},
                }
                for rank, count in enumerate(counts)
            ],
        }

    def score(self) -> Json:
        counts = [round(130 * math.exp(-(((at - 7) / 4) ** 2))) for at in range(20)]
        errors = [
            {
                "quantity": quantity,
                "comparison": comparison,
                "unit": unit,
                "count": sum(counts),
                "mean": mean,
                "max": 2.5 * mean,
                "histogram": {"edges": [mean * at / 8 for at in range(21)], "counts": counts},
            }
            for comparison in ("pred-gt", "gt-calc")
            for quantity, unit, mean in [("Energy", "meV", 13.6), ("Forces", "meV/Å", 4.2)]
        ]
        worst = [{"name": "batch0_mol7", "formula": "C9H8O4", "energy_mev": 34.0, "gap_mev": None}]
        return {"molecules": sum(counts), "scored": sum(counts), "error_count": 0, "errors": errors, "worst": worst}

    def steps(self) -> list[Json]:
        verdict = "passed" if self.slow_gpu is None else "failed"
        return [
            {"command": "check", "status": verdict, "seconds": 569.0},
            {"command": "hpl", "status": "passed", "seconds": 31.0},
            {"command": "burn", "status": verdict, "seconds": 14400.0},
        ]
