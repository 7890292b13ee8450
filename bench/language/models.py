"""The benchmark's models, fetched and converted when they are first asked for. Each is a folder in the cache."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.language.decoders import Network
from bench.language.gguf_writer import write_gguf
from weftnn.chat import convert

SIZES = ["135M", "360M"]
# The builder's precision and provider. It writes float16 with GroupQueryAttention only when it is told of a GPU.
WEIGHTS = {"int4": ("int4", "cpu"), "int8": ("int8", "cpu"), "float16": ("fp16", "cuda")}
EXPORTS = {
    "gpt2": ("openai-community/gpt2", "text-generation-with-past"),
    "t5-small": ("google-t5/t5-small", "text2text-generation-with-past"),
    "whisper-base": ("openai/whisper-base", "automatic-speech-recognition-with-past"),
}
DECODERS = [*EXPORTS, "whisper-base-int8", *(f"SmolLM2-{size}" for size in SIZES)]
HEAD_SIZE = 64  # Of all these models.
# int8 activations move about a twentieth of a small model's probability. A wrong position or cache moves most of it.
TOLERANCES = {"int4": 0.15, "int8": 0.15, "float16": 0.03, "float32": Network.tolerance}
OPTIMUM_PYTHON = Path(sys.prefix).parent / "optimum/bin/python"
MERGED_DECODER = "decoder_model_merged.onnx"


def _cached(folder: Path, make: Callable[[Path], None]) -> Path:
    """`make` creates a folder, which is moved into the cache only once it is whole."""
    if not folder.exists():
        print(f"Making {folder}", file=sys.stderr)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            make(Path(scratch, folder.name))
            Path(scratch, folder.name).rename(folder)
    return folder


def _head(graph: onnx.GraphProto) -> onnx.NodeProto:
    head: onnx.NodeProto = next(node for node in graph.node if "logits" in node.output)
    return head


def _tie_embedding(path: Path) -> None:
    """With 8 bits the builder keeps a second embedding, in float32. This gathers from the head's weights instead, as
    the builder does with 4 bits, and llama.cpp with either."""
    model = onnx.load(path)
    graph = model.graph
    _, codes, scales = _head(graph).input
    place, gather = next((place, node) for place, node in enumerate(graph.node) if "input_ids" in node.input)
    table = next(tensor for tensor in graph.initializer if tensor.name == gather.input[0])
    table.CopyFrom(numpy_helper.from_array(np.array(table.dims), "embedding_shape"))
    blocks: dict[str, Any] = {"bits": 8, "block_size": 32, "gather_axis": 0, "quantize_axis": 1}
    inputs = ["embedding", "input_ids", scales]
    gather.CopyFrom(
        helper.make_node(
            "GatherBlockQuantized", inputs, list(gather.output), gather.name, None, "com.microsoft", **blocks
        )
    )
    graph.node.insert(place, helper.make_node("Reshape", [codes, table.name], ["embedding"]))
    path.with_suffix(".onnx.data").unlink()  # Saving would append to it.
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data")


def _write_last_only(source: Path, path: Path) -> None:
    """The graph with logits for only the last token, over the same weights. onnxruntime-genai needs that in the file,
    where the other engines take it as an option."""
    model = onnx.load(source, load_external_data=False)
    graph = model.graph
    head = _head(graph)
    graph.initializer.append(numpy_helper.from_array(np.array([-1]), "last_position"))
    gather = helper.make_node("Gather", [head.input[0], "last_position"], ["last_hidden_state"], axis=1)
    head.input[0] = "last_hidden_state"
    graph.node.insert(list(graph.node).index(head), gather)
    graph.output[0].type.tensor_type.shape.dim[1].dim_value = 1
    path.write_bytes(model.SerializeToString())


def _make_smollm2(size: str, weights: str, folder: Path) -> None:
    repository = f"HuggingFaceTB/SmolLM2-{size}-Instruct"
    convert(repository, folder, *WEIGHTS[weights])
    if weights == "int8":
        _tie_embedding(folder / "model.onnx")
    _write_last_only(folder / "model.onnx", folder / "last_only.onnx")
    write_gguf(repository, folder / "model.onnx", folder / "model.gguf")


def smollm2(cache: Path, size: str, weights: str, capacity: int) -> Network:
    """model.onnx as onnxruntime-genai's builder writes it, and model.gguf with the same values."""
    folder = _cached(cache / f"SmolLM2-{size}-Instruct-{weights}", partial(_make_smollm2, size, weights))
    return Network(folder / "model.onnx", capacity, HEAD_SIZE, TOLERANCES[weights])


def _export(repository: str, task: str, folder: Path) -> None:
    command = [str(OPTIMUM_PYTHON), "-m", "optimum.exporters.onnx", "--model", repository, "--task", task, str(folder)]
    subprocess.run(command, stdout=sys.stderr, check=True)


def _quantise(source: Path, folder: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic  # It imports PyTorch, which takes seconds.

    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("decoder*.onnx"))
    quantize_dynamic(source / MERGED_DECODER, folder / MERGED_DECODER, extra_options={"EnableSubgraph": True})


def exported(cache: Path, name: str) -> Path:
    """optimum's export of one of EXPORTS. With -int8 after its name, the decoder is dynamically quantised."""
    if name in EXPORTS:
        return _cached(cache / name, partial(_export, *EXPORTS[name]))
    return _cached(cache / name, partial(_quantise, exported(cache, name.removesuffix("-int8"))))


def decoder(cache: Path, name: str) -> Network:
    """One of DECODERS, with a long context. Noise stands for an encoder's output."""
    if name.startswith("SmolLM2-"):
        return smollm2(cache, name.removeprefix("SmolLM2-"), "int4", 2048)
    folder, tolerance = exported(cache, name), TOLERANCES["int8" if name.endswith("-int8") else "float32"]
    if name == "gpt2":
        return Network(folder / "model.onnx", 1024, HEAD_SIZE, tolerance)
    noise = np.random.default_rng(0).standard_normal((1, 1500, 512), np.float32)
    if name == "t5-small":
        constants = {"encoder_hidden_states": noise[:, :128] / 8, "encoder_attention_mask": np.ones((1, 128), np.int64)}
        return Network(folder / MERGED_DECODER, 512, HEAD_SIZE, tolerance, constants)
    return Network(folder / MERGED_DECODER, 448, HEAD_SIZE, tolerance, {"encoder_hidden_states": noise})
