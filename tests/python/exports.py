"""Hugging Face's weights as ONNX, by both of PyTorch's exporters. Each file is made once, and kept in WEFT_EXPORTS."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
import transformers

from examples.export_language_model import export as export_language_model

EXPORTERS = ["torchscript", "dynamo"]


def tokens(batch, length):
    return np.random.default_rng([batch, length]).integers(1000, 20000, (batch, length))


def padded_mask(batch, length):
    return (np.arange(length) < length - np.arange(batch)[:, None]).astype(np.int64)


def waves(*shape):
    """Smooth along the last two axes, as pictures and spectra are."""
    random = np.random.default_rng(shape)
    rows, columns = np.ogrid[: shape[-2], : shape[-1]]
    rates = random.uniform(0.02, 0.3, (2, *shape[:-2], 1, 1))
    return (np.sin(rates[0] * rows) * np.cos(rates[1] * columns) + random.normal(0, 0.1, shape)).astype(np.float32)


@dataclass
class Family:
    checkpoint: str
    kind: str
    outputs: list[str]
    inputs: Callable  # From sizes to arrays, by name.
    sizes: list[tuple]  # The first is exported, and all are run.
    free: dict  # For each input, the names of its dynamic axes.
    options: dict = field(default_factory=dict)  # Of each call.
    settings: dict = field(default_factory=dict)  # Of the model.


TEXT = {0: "batch", 1: "length"}
PICTURES = {"pixel_values": {0: "batch", 2: "height", 3: "width"}}
FAMILIES = {
    "bert": Family(
        "sentence-transformers/all-MiniLM-L6-v2",
        "BertModel",
        ["last_hidden_state", "pooler_output"],
        lambda batch, length: {"input_ids": tokens(batch, length), "attention_mask": padded_mask(batch, length)},
        [(2, 9), (1, 40), (3, 17)],
        {"input_ids": TEXT, "attention_mask": TEXT},
    ),
    "vit": Family(
        "google/vit-base-patch16-224",
        "ViTForImageClassification",
        ["logits"],
        lambda batch: {"pixel_values": waves(batch, 3, 224, 224)},
        [(2,), (1,)],
        {"pixel_values": {0: "batch"}},
    ),
    "dinov2": Family(
        "facebook/dinov2-small",
        "Dinov2Model",
        ["last_hidden_state"],
        lambda batch, height, width: {"pixel_values": waves(batch, 3, height, width)},
        [(2, 112, 140), (1, 224, 168)],
        PICTURES,
    ),
    "detr": Family(
        "facebook/detr-resnet-50",
        "DetrForObjectDetection",
        ["logits", "pred_boxes"],
        lambda batch, height, width: {"pixel_values": waves(batch, 3, height, width)},
        [(2, 128, 160), (1, 256, 192)],
        PICTURES,
    ),
    "t5": Family(
        "google-t5/t5-small",
        "T5ForConditionalGeneration",
        ["logits"],
        lambda batch, length, answer: {
            "input_ids": tokens(batch, length),
            "attention_mask": padded_mask(batch, length),
            "decoder_input_ids": tokens(batch, answer),
        },
        [(2, 9, 4), (1, 30, 11)],
        {"input_ids": TEXT, "attention_mask": TEXT, "decoder_input_ids": {0: "batch", 1: "answer"}},
        {"use_cache": False},
        {"attn_implementation": "eager"},  # The newer exporter fails on the default.
    ),
    "whisper": Family(
        "openai/whisper-tiny",
        "WhisperForConditionalGeneration",
        ["logits"],
        lambda length: {
            "input_features": waves(1, 80, 3000),
            "decoder_input_ids": tokens(1, length),
            "decoder_attention_mask": padded_mask(1, length),
        },
        [(4,), (9,)],
        {"input_features": {}, "decoder_input_ids": {1: "length"}, "decoder_attention_mask": {1: "length"}},
        {"use_cache": False},
    ),
    "wav2vec2": Family(
        "facebook/wav2vec2-base-960h",
        "Wav2Vec2ForCTC",
        ["logits"],
        lambda batch, length: {"input_values": waves(batch, length)},
        [(2, 4000), (1, 16000)],
        {"input_values": TEXT},
    ),
}


class Plain(torch.nn.Module):
    """A family's model, from tensors to tensors."""

    def __init__(self, family):
        super().__init__()
        self.family = family
        self.model = getattr(transformers, family.kind).from_pretrained(family.checkpoint, **family.settings)

    def forward(self, inputs):
        result = self.model(**dict(zip(self.family.free, inputs, strict=True)), **self.family.options)
        return tuple(result[name] for name in self.family.outputs)


def export(family, folder, dynamo):
    arrays = family.inputs(*family.sizes[0])
    free = {"dynamic_shapes": [list(family.free.values())]} if dynamo else {"dynamic_axes": family.free}
    torch.onnx.export(
        Plain(family).eval(),
        ([torch.from_numpy(array) for array in arrays.values()],),
        str(folder / "model.onnx"),
        input_names=list(arrays),
        output_names=family.outputs,
        dynamo=dynamo,
        **free,
    )


def kept(name, write):
    """The model that `write` puts into the folder that it is given. A folder has its name only once it is whole."""
    folder = Path(os.environ["WEFT_EXPORTS"], name)
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        write(draft)
        draft.rename(folder)
    return folder / "model.onnx"


def exported(name, exporter):
    dynamo = exporter == "dynamo"
    if name == "gpt2":
        return kept(f"gpt2-{exporter}", lambda to: export_language_model("distilbert/distilgpt2", to, dynamo=dynamo))
    return kept(f"{name}-{exporter}", lambda to: export(FAMILIES[name], to, dynamo))
