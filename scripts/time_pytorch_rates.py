#!/usr/bin/env python3
"""Times PyTorch's device copy and matrix products as `assay check` times its own, and compares with a result of it."""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

ORDER = 8192
COPY_BYTES = 4 << 30
REST_SECONDS = 0.15
PRODUCTS = [
    ("gemm-fp64", torch.float64, 2),
    ("gemm-fp32", torch.float32, 2),
    ("gemm-tf32", torch.float32, 4),
    ("gemm-fp16", torch.float16, 8),
    ("gemm-bf16", torch.bfloat16, 8),
    ("gemm-fp8", torch.float8_e4m3fn, 16),
]


def best_seconds(work: Callable[[], object], repeats: int, budget_seconds: float) -> float:
    """Per call, in the fastest batch of `repeats` calls."""
    work()
    torch.cuda.synchronize()
    time.sleep(REST_SECONDS)
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    batches: list[float] = []
    deadline = time.monotonic() + budget_seconds
    while len(batches) < 3 or time.monotonic() < deadline:
        start.record()
        for _ in range(repeats):
            work()
        stop.record()
        stop.synchronize()
        batches.append(1e-3 * start.elapsed_time(stop) / repeats)
    return min(batches)


def rates(budget_seconds: float) -> Iterator[tuple[str, str, float]]:
    source = torch.randn(COPY_BYTES // 4, device="cuda")
    copy = partial(torch.empty_like(source).copy_, source)
    yield "bandwidth", "copy_", 2e-9 * COPY_BYTES / best_seconds(copy, 4, budget_seconds)
    for name, dtype, repeats in PRODUCTS:
        torch.backends.cuda.matmul.allow_tf32 = name == "gemm-tf32"
        a, b = (torch.randn(ORDER, ORDER, device="cuda", dtype=torch.float64).to(dtype) for _ in range(2))
        forms = {"a @ b": partial(torch.mm, a, b), "a @ b.T": partial(torch.mm, a, b.T)}
        if name == "gemm-fp8":
            one = torch.ones((), device="cuda")
            forms = {"_scaled_mm": partial(torch._scaled_mm, a, b.T, one, one, out_dtype=torch.bfloat16)}
        for form, product in forms.items():
            yield name, form, 2e-12 * ORDER**3 / best_seconds(product, repeats, budget_seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", nargs="?", type=Path, help="of `assay check --json` on this card")
    parser.add_argument("--seconds", type=float, default=0.2, help="for each figure")
    options = parser.parse_args()
    tests = json.loads(options.result.read_text())["check"]["tests"] if options.result else []
    ours = {test["name"]: test["figures"][0]["value"] for test in tests if test["figures"]}
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}; GB/s and TFLOPS")
    for name, form, rate in rates(options.seconds):
        beside = f"  assay {ours[name]:7.1f}  {ours[name] / rate:6.1%}" if name in ours else ""
        print(f"{name:10} {form:10} {rate:7.1f}{beside}", flush=True)


if __name__ == "__main__":
    main()
