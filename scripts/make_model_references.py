#!/usr/bin/env python3
"""Writes the tiny models of tests/models/data with transformers, and beside each what PyTorch computes from it."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file

DATA = Path(__file__).resolve().parent.parent / "tests/models/data"
DECODER = {
    "vocab_size": 50,
    "hidden_size": 32,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "max_position_embeddings": 64,
}
BATCH, LENGTH, NEW_TOKENS, STEPS = 4, 11, 6, 3

Tensors = dict[str, torch.Tensor]


def scramble(x: int) -> int:
    """SplitMix64's output function, from which the program makes its tokens."""
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def tokens(length: int) -> torch.Tensor:
    return torch.tensor([scramble(i + 1) % DECODER["vocab_size"] for i in range(BATCH * length)]).reshape(BATCH, length)


def randomise(model: Any) -> Any:
    """transformers starts norms at 1 and biases at 0, which would hide mistakes. The values are exact in BF16."""
    with torch.no_grad():
        for name, value in model.state_dict().items():
            if not value.is_floating_point():
                continue
            if value.ndim == 1:
                scales = name.endswith(("weight", "running_var"))
                value.copy_(scales + 0.4 * (torch.rand_like(value) - 0.5))
            else:
                value.normal_(std=(value[0].numel() if value.ndim != 3 else value.shape[-1]) ** -0.5)
            value.copy_(value.bfloat16())
    return model.eval()


def store(model: Any, folder: Path, tensors: Tensors, **options: Any) -> None:
    model.to(torch.bfloat16).save_pretrained(folder, **options)
    (folder / "generation_config.json").unlink(missing_ok=True)
    save_file(
        {name: value.detach().float().contiguous() for name, value in tensors.items()}, folder / "reference.safetensors"
    )


def resnet() -> None:
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[32, 64], depths=[2, 2], num_labels=10)
    model = randomise(transformers.ResNetForImageClassification(config))
    images = torch.randn(BATCH, 3, 18, 18)
    store(model, DATA / "resnet", {"pixel_values": images, "logits": model(images).logits})


def bert() -> None:
    model = randomise(transformers.BertModel(transformers.BertConfig(**DECODER, num_attention_heads=2)))
    store(model, DATA / "bert", dict(model(tokens(LENGTH))))


def generation(model: Any) -> Tensors:
    text = tokens(LENGTH)
    for _ in range(NEW_TOKENS):
        logits = model(text).logits[:, -1]
        text = torch.cat([text, logits.argmax(-1, keepdim=True)], 1)
    return {"new_tokens": text[:, LENGTH:], "logits": logits}


def as_stored(name: str, value: torch.Tensor) -> Tensors:
    """transformers 5 stacks Mixtral's experts in memory, and stores them one by one."""
    layer, _, part = name.partition("mlp.experts.")
    if not part:
        return {name.replace("mlp.gate.", "block_sparse_moe.gate."): value}
    pieces = {"w2": value} if part == "down_proj" else dict(zip(["w1", "w3"], value.chunk(2, 1), strict=True))
    return {
        f"{layer}block_sparse_moe.experts.{expert}.{piece}.weight": matrix.clone()
        for piece, stack in pieces.items()
        for expert, matrix in enumerate(stack)
    }


def training(model: Any) -> Tensors:
    """The first step's gradients, and the losses of several steps on one batch with FP32 and with BF16 weights."""
    text = tokens(LENGTH + 1)
    results: Tensors = {}
    for precision, dtype in {"fp32": torch.float32, "bf16": torch.bfloat16}.items():
        masters = {name: value.detach().clone().requires_grad_() for name, value in model.named_parameters()}
        optimiser = torch.optim.AdamW(
            masters.values(), lr=0.05 / DECODER["hidden_size"], betas=(0.9, 0.95), weight_decay=0.01
        )
        losses = []
        for _ in range(STEPS):
            optimiser.zero_grad()
            weights = {name: master.to(dtype).float() for name, master in masters.items()}
            logits = torch.func.functional_call(model, weights, text[:, :-1]).logits
            losses.append(torch.nn.functional.cross_entropy(logits.transpose(1, 2), text[:, 1:]))
            losses[-1].backward()
            if not results:
                for name, master in masters.items():
                    results |= as_stored(name, master.grad.clone())
            optimiser.step()
        results[f"losses_{precision}"] = torch.stack(losses)
    return results


def separate_experts(model: Any) -> Any:
    """Draws each router anew until no token is near a tie, where rounding to BF16 could choose another expert."""
    for layer in model.model.layers:
        states: list[torch.Tensor] = []
        hook = layer.mlp.register_forward_pre_hook(lambda _, inputs, seen=states: seen.append(inputs[0]))
        model(tokens(LENGTH + 1)[:, :-1])
        hook.remove()
        router = layer.mlp.gate.weight.data
        while -(states[0] @ router.T).topk(3).values.diff()[..., -1].max() < 0.1:
            router.copy_(router.normal_(std=router.shape[1] ** -0.5).bfloat16())
    return model


def decoders() -> None:
    config = transformers.Qwen2Config(**DECODER, num_attention_heads=2, num_key_value_heads=1, tie_word_embeddings=True)
    model = randomise(transformers.Qwen2ForCausalLM(config))
    store(model, DATA / "qwen2", generation(model) | training(model))

    rope = {
        "rope_type": "llama3",
        "rope_theta": 500.0,
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 32,
    }
    config = transformers.LlamaConfig(
        **DECODER, num_attention_heads=4, num_key_value_heads=2, head_dim=48, rope_parameters=rope
    )
    model = randomise(transformers.LlamaForCausalLM(config))
    store(model, DATA / "llama", generation(model), max_shard_size="60KB")

    config = transformers.MixtralConfig(**DECODER, num_attention_heads=2, num_key_value_heads=2, num_local_experts=4)
    model = separate_experts(randomise(transformers.MixtralForCausalLM(config)))
    store(model, DATA / "mixtral", training(model))


def main() -> None:
    torch.manual_seed(1)
    resnet()
    bert()
    decoders()
    for folder in sorted(DATA.iterdir()):
        version = json.loads((folder / "config.json").read_text())["transformers_version"]
        count = len(load_file(folder / "reference.safetensors"))
        print(f"{folder.name}: {count} reference tensors, transformers {version}")


if __name__ == "__main__":
    main()
