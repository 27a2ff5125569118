#!/usr/bin/env python3
"""Times `assay infer` and `assay train` beside PyTorch on the same GPU. Needs PyTorch and transformers 5."""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pytorch_models import random_model

SECONDS = 1.0


def calls_per_second(work: Callable[[], Any], warm_ups: int = 3) -> float:
    """Two calls are in flight, as in assay's offline scenario."""
    for _ in range(warm_ups):
        work()
    torch.cuda.synchronize()
    calls, began, before = 0, time.perf_counter(), torch.cuda.Event()
    while time.perf_counter() - began < SECONDS:
        work()
        calls += 1
        done = torch.cuda.Event()
        done.record()
        before.synchronize()
        before = done
    torch.cuda.synchronize()
    return calls / (time.perf_counter() - began)


def graph_of(work: Callable[[], Any]) -> Callable[[], Any]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay


def run_assay(assay: str, *arguments: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "result.json"
        subprocess.run(
            [assay, *map(str, arguments), "--device", "cuda", "--json", result], check=True, stdout=subprocess.DEVNULL
        )
        return json.loads(result.read_text())[arguments[0]][0]


def show(case: str, ours: float, eager: float, graphed: float = 0) -> None:
    graph = f"{graphed:.0f}" if graphed else "-"
    print(f"{case:34}{ours:10.0f}{eager:10.0f}{graph:>10}{ours / max(eager, graphed):8.2f}", flush=True)


def bert_without_mask(model: Any, tokens: torch.Tensor) -> Any:
    """The model's own forward pass builds a mask while a graph is recorded, which slows attention down."""
    return model.pooler(model.encoder(model.embeddings(tokens)).last_hidden_state)


@torch.inference_mode()
def time_encoder(assay: str, name: str, batches: list[int]) -> None:
    model = random_model(name, "cuda").half().to(memory_format=torch.channels_last)
    for batch in batches:
        if name == "bert":
            work = partial(bert_without_mask, model, torch.randint(30522, (batch, 384), device="cuda"))
        else:
            work = partial(
                model,
                torch.randn(batch, 3, 224, 224, device="cuda").half().contiguous(memory_format=torch.channels_last),
            )
        eager = batch * calls_per_second(work)
        graphed = batch * calls_per_second(graph_of(work))
        ours = run_assay(assay, "infer", name, "--scenario", "offline", "--batch", batch, "--duration", SECONDS)
        show(f"{name} fp16, batch {batch}", ours["samples_per_second"], eager, graphed)


@torch.inference_mode()
def time_generation(assay: str) -> None:
    model = random_model("llm", "cuda").bfloat16()
    work = partial(
        model.generate,
        torch.randint(151936, (1, 128), device="cuda"),
        max_new_tokens=128,
        min_new_tokens=128,
        do_sample=False,
    )
    eager = 128 * calls_per_second(work, warm_ups=1)
    show(
        "qwen2.5-0.5b bf16, generating",
        run_assay(assay, "infer", "llm", "--duration", SECONDS)["tokens_per_second"],
        eager,
    )


def time_training(assay: str) -> None:
    """Times PyTorch with BF16 weights alone, which is less work, and with master weights. The faster counts."""
    ours = run_assay(assay, "train", "qwen2.5-0.5b", "--batch", 8, "--length", 2048)["tokens_per_second"]
    tokens = torch.randint(151936, (8, 2048), device="cuda")

    def rate(weights: torch.dtype) -> float:
        model = random_model("llm", "cuda").to(weights).train()
        optimiser = torch.optim.AdamW(model.parameters(), lr=5e-5, fused=True)

        def step() -> None:
            with torch.autocast("cuda", torch.bfloat16, enabled=weights == torch.float32):
                loss = model(tokens, labels=tokens, use_cache=False).loss
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()

        try:
            return tokens.numel() * calls_per_second(step)
        except torch.OutOfMemoryError:
            print(f"PyTorch runs out of memory with {weights} weights")
            return 0

    show("qwen2.5-0.5b bf16, training", ours, max(rate(torch.bfloat16), rate(torch.float32)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assay", default="build/assay")
    parser.add_argument(
        "--only", nargs="+", default=["resnet50", "bert", "llm", "train"], metavar="resnet50|bert|llm|train"
    )
    options = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(f"{'Samples or tokens per second':34}{'assay':>10}{'eager':>10}{'graph':>10}{'ratio':>8}")
    cases: dict[str, Callable[[], None]] = {
        "resnet50": partial(time_encoder, options.assay, "resnet50", [1, 8, 256]),
        "bert": partial(time_encoder, options.assay, "bert", [1, 4, 64]),
        "llm": partial(time_generation, options.assay),
        "train": partial(time_training, options.assay),
    }
    for name in options.only:
        cases[name]()
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
