#!/usr/bin/env python3
"""Compares the outputs of `assay infer` with transformers' in FP32, at the models' real sizes.

A model is a folder, a name on the Hugging Face hub, or random:resnet50, random:bert or random:llm, which transformers
initialises and saves. Needs PyTorch and transformers.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import snapshot_download
from pytorch_models import random_model
from safetensors.torch import load_file

PUBLISHED = ["microsoft/resnet-50", "google-bert/bert-base-uncased", "HuggingFaceTB/SmolLM2-135M-Instruct"]
COMMANDS = {"resnet": "resnet50", "bert": "bert"}
CLASSES = {"resnet50": "AutoModelForImageClassification", "bert": "AutoModel", "llm": "AutoModelForCausalLM"}
TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2, "bf16": 8e-2}


def folder_of(name: str, scratch: Path, device: str) -> Path:
    if name.startswith("random:"):
        folder = scratch / name.removeprefix("random:")
        model = random_model(folder.name, device)
        if (
            folder.name == "resnet50"
        ):  # One pass in training mode gives the batch norms statistics that keep FP16 in range.
            for module in model.modules():
                module.momentum = 1.0
                if isinstance(module, torch.nn.BatchNorm2d):
                    module.weight.uniform_(0.1, 0.4)
            model.train()(torch.randn(16, 3, 224, 224, device=device))
        model.to(torch.bfloat16).save_pretrained(folder)
        return folder
    return Path(
        name if Path(name).is_dir() else snapshot_download(name, allow_patterns=["config.json", "model*.safetensors*"])
    )


def errors(model: Any, ours: dict[str, torch.Tensor]) -> dict[str, float]:
    """Each is a difference over the size of transformers' value."""
    if "new_tokens" not in ours:
        theirs = model(ours["pixel_values"] if "pixel_values" in ours else ours["input_ids"].long())
        return {
            name: float((ours[name] - theirs[name]).norm() / theirs[name].norm()) for name in ours if name in theirs
        }
    # transformers reads our text, and so judges every choice of a token.
    new = ours["new_tokens"].long()
    logits = model(torch.cat([ours["input_ids"].long(), new[:, :-1]], 1)).logits[:, -new.shape[1] :]
    regret = logits.max(-1).values - logits.gather(-1, new[..., None])[..., 0]
    last = logits[:, -1]
    return {
        "logits": float((ours["logits"][:, : last.shape[1]] - last).norm() / last.norm()),
        "new_tokens": float((regret / logits.abs().max(-1).values).max()),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=PUBLISHED)
    parser.add_argument("--assay", default="build/assay")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precisions", nargs="+", choices=TOLERANCES, default=["fp32"])
    parser.add_argument("--batches", nargs="+", default=["2"])
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = False
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch) / "outputs.safetensors"
        for name in options.models:
            folder = folder_of(name, Path(scratch), options.device)
            command = COMMANDS.get(transformers.AutoConfig.from_pretrained(folder).model_type, "llm")
            model = (
                getattr(transformers, CLASSES[command])
                .from_pretrained(folder, dtype=torch.float32)
                .to(options.device)
                .eval()
            )
            for precision in options.precisions:
                for batch in options.batches:
                    subprocess.run(
                        [
                            options.assay,
                            "infer",
                            command,
                            "--weights",
                            folder,
                            "--device",
                            options.device,
                            "--precision",
                            precision,
                            "--batch",
                            batch,
                            "--iterations",
                            "1",
                            "--save",
                            saved,
                        ],
                        check=True,
                        stdout=subprocess.DEVNULL,
                    )
                    found = errors(model, load_file(saved, options.device))
                    passed = all(error < TOLERANCES[precision] for error in found.values())
                    failed |= not passed
                    listed = ", ".join(f"{output} {error:.1e}" for output, error in found.items())
                    print(f"{'ok' if passed else 'FAILED':7}{name}, {precision}, batch {batch}: {listed}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
