"""Exports a Hugging Face language model with its KV cache, for weftnn.chat.

python examples/export_language_model.py distilbert/distilgpt2 gpt2/
"""

import argparse
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache


class Step(torch.nn.Module):
    """The model over plain tensors: `past` has each layer's keys and then its values."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Any, attention_mask: Any, position_ids: Any, past: list[Any]) -> tuple[Any, ...]:
        cache = DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = self.model(input_ids, attention_mask=attention_mask, position_ids=position_ids, past_key_values=cache)
        return result.logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def export(name: str, folder: Path, *, dynamo: bool = True) -> None:
    """Writes model.onnx and tokenizer.json."""
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, attn_implementation="eager")
    tokens = torch.ones((2, 3), dtype=torch.int64)
    with torch.no_grad():
        cache = model(torch.ones((2, 4), dtype=torch.int64)).past_key_values
    past = [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]
    parts = [f"{layer}.{kind}" for layer in range(len(cache.layers)) for kind in ("key", "value")]
    names = ["input_ids", "attention_mask", "position_ids", *(f"past_key_values.{part}" for part in parts)]
    new, old = {0: "batch", 1: "tokens"}, {0: "batch", 2: "past"}
    axes = [new, {0: "batch", 1: "total"}, new]
    free = (
        {"dynamic_shapes": [*axes, [old] * len(past)]}
        if dynamo
        else {"dynamic_axes": dict(zip(names, axes + [old] * len(past), strict=True))}
    )
    folder.mkdir(parents=True, exist_ok=True)
    AutoTokenizer.from_pretrained(name).backend_tokenizer.save(str(folder / "tokenizer.json"))
    torch.onnx.export(
        Step(model).eval(),
        (tokens, torch.ones((2, 7), dtype=torch.int64), torch.arange(4, 7).repeat(2, 1), past),
        str(folder / "model.onnx"),
        input_names=names,
        output_names=["logits", *(f"present.{part}" for part in parts)],
        dynamo=dynamo,
        **free,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", help="a model on the Hugging Face hub, or its folder")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    export(arguments.name, arguments.folder)
