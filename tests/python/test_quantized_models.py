"""Trained models, quantised by weft and by ONNX Runtime. `make test-models` runs these; -s prints their figures."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download

import weftnn

if "WEFT_EXPORTS" not in os.environ:
    pytest.skip("these need PyTorch and take a while: make test-models", allow_module_level=True)

from exports import kept
from onnx.version_converter import convert_version
from onnxruntime.quantization import CalibrationDataReader, quantize_dynamic, quantize_static
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from PIL import Image
from tokenizers import Tokenizer

from examples.demo import sample_photograph

Samples = list[dict[str, np.ndarray]]
Subject = tuple[Path, Samples, Samples]  # The model, the samples to calibrate it on, and those to measure it on.


def crops(names: list[str], count: int) -> Samples:
    random = np.random.default_rng(0)
    samples = []
    for name in names:
        photograph = Image.open(sample_photograph(name)).convert("RGB")
        for _ in range(count):
            side = int(min(photograph.size) * random.uniform(0.5, 1))
            left, top = (random.integers(0, size - side + 1) for size in photograph.size)
            pixels = np.asarray(photograph.crop((left, top, left + side, top + side)).resize((224, 224))) / 255
            normalised = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
            samples.append({"image": np.ascontiguousarray(normalised.transpose(2, 0, 1)[None], np.float32)})
    return samples


def resnet() -> Subject:
    def export(folder: Path) -> None:
        import timm
        import torch

        network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
        example = (torch.zeros(1, 3, 224, 224),)
        torch.onnx.export(network, example, folder / "model.onnx", input_names=["image"], dynamo=False)

    seen = crops(["astronaut.png", "coffee.png", "motorcycle_left.png", "camera.png", "grass.png", "ihc.png"], 5)
    return kept("resnet18", export), seen, crops(["chelsea.png", "rocket.jpg", "coins.png", "retina.jpg"], 4)


def minilm() -> Subject:
    repository = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.enable_truncation(48)
    tokenizer.enable_padding(length=48)
    # Any English will do, and Python's own reference is always at hand.
    from pydoc_data.topics import topics

    paragraphs = sorted({" ".join(part.split()) for text in topics.values() for part in text.split("\n\n")})
    prose = [text for text in paragraphs if 80 < len(text) < 400 and text[0].isupper()]
    samples = [
        {
            "input_ids": np.array([each.ids]),
            "attention_mask": np.array([each.attention_mask]),
            "token_type_ids": np.array([each.type_ids]),
        }
        for each in tokenizer.encode_batch(prose[:: len(prose) // 64][:64])
    ]
    return Path(hf_hub_download(repository, "onnx/model.onnx")), samples[::2], samples[1::2]


class Reader(CalibrationDataReader):
    def __init__(self, samples: Samples) -> None:
        self.samples = iter(samples)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.samples, None)


def on_onnxruntime(path: Path, samples: Samples) -> np.ndarray:
    options = onnxruntime.SessionOptions()
    # Or it would round the activations beside blocked weights, which it does not for its own MatMulNBits.
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return np.array([session.run(None, sample)[0] for sample in samples])


@pytest.mark.parametrize(
    ("subject", "mode"),
    [(resnet, "static"), (resnet, "dynamic"), *((minilm, mode) for mode in ("static", "dynamic", "int8", "int4"))],
)
def test_no_further_from_float32_than_onnxruntimes_tool(subject, mode, tmp_path):
    path, seen, held_out = subject()
    ours, theirs = tmp_path / "ours.onnx", tmp_path / "theirs.onnx"
    if mode == "static":
        weftnn.quantize(path, ours, calibration=seen)
        # A scale for each channel needs opset 13.
        model = onnx.load(path)
        model = convert_version(model, max(13, model.opset_import[0].version))
        quantize_static(model, theirs, Reader(seen), per_channel=True)
    elif mode == "dynamic":
        weftnn.quantize(path, ours, dynamic=True)
        quantize_dynamic(onnx.load(path), theirs, per_channel=True)
    else:
        weftnn.quantize(path, ours, weights=mode, block_size=32)
        peer = MatMulNBitsQuantizer(onnx.load(path), bits=int(mode[-1]), block_size=32)
        peer.process()
        peer.model.save_model_to_file(str(theirs))
    onnx.checker.check_model(ours, full_check=True)

    expected = on_onnxruntime(path, held_out)
    model = weftnn.load(ours)
    results = {
        "weft": np.array([next(iter(model.run(sample).values())) for sample in held_out]),
        "weft's on ONNX Runtime": on_onnxruntime(ours, held_out),
        "ONNX Runtime": on_onnxruntime(theirs, held_out),
    }
    errors = {name: np.linalg.norm(result - expected) / np.linalg.norm(expected) for name, result in results.items()}
    print("\n" + ", ".join(f"{name} {error:.2%}" for name, error in errors.items()), end="; ")
    print(f"{ours.stat().st_size / 1e6:.1f} MB against {theirs.stat().st_size / 1e6:.1f} MB")
    assert max(errors.values()) == errors["ONNX Runtime"]
