"""ResNet-50, BERT-base and Qwen2.5-0.5B as transformers builds them, with its random weights."""

from typing import Any

import torch
import transformers


def random_model(name: str, device: str) -> Any:
    torch.manual_seed(0)
    with torch.device(device):
        if name == "resnet50":
            return transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=1000)).eval()
        if name == "bert":
            return transformers.BertModel(transformers.BertConfig()).eval()
        config = transformers.Qwen2Config(
            vocab_size=151936,
            hidden_size=896,
            intermediate_size=4864,
            num_hidden_layers=24,
            num_attention_heads=14,
            num_key_value_heads=2,
            tie_word_embeddings=True,
            rope_parameters={"rope_type": "default", "rope_theta": 1e6},
        )
        return transformers.Qwen2ForCausalLM(config).eval()
