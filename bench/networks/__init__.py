"""The benchmark's networks, written as ONNX files when they are first asked for."""

import hashlib
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.networks import convolutional, transformers
from bench.networks.writer import Writer


def two_nodes(graph: Writer) -> None:
    """So little work that only the cost of a call is left."""
    x = graph.node("Add", graph.input("input", graph.normal([1, 16])), graph.weight([16], 1))
    graph.output("output", graph.node("Relu", x))


NETWORKS: dict[str, Callable[[Writer], None]] = {
    "mobilenet_v2": convolutional.mobilenet_v2,
    "resnet_18": convolutional.resnet_18,
    "resnet_50": convolutional.resnet_50,
    "minilm_l6": transformers.minilm_l6,
    "vit_b_16": transformers.vit_b_16,
    "gpt2_step": transformers.gpt2_step,
    "two_nodes": two_nodes,
}


@dataclass(frozen=True)
class Network:
    name: str
    model: Path
    inputs: Path  # An .npz file.
    operations: int  # Floating-point operations in the convolutions and matrix products of one run.


def cached_network(name: str, folder: Path) -> Network:
    """Writes the network into `folder`, unless today's code has already done so."""
    model_path, inputs_path, record_path = (folder / f"{name}.{extension}" for extension in ("onnx", "npz", "json"))
    sources = sorted(Path(__file__).parent.glob("*.py"))
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    whole = all(path.exists() for path in (model_path, inputs_path, record_path))
    if not whole or digest not in record_path.read_text():
        print(f"Writing {model_path}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        record_path.unlink(missing_ok=True)  # It is written last, and so vouches for the other two.
        graph = Writer()
        NETWORKS[name](graph)
        model, operations = graph.finish(name)
        model_path.write_bytes(model.SerializeToString())
        np.savez(inputs_path, allow_pickle=False, **graph.examples)
        record_path.write_text(json.dumps({"operations": operations, "sources": digest}))
    return Network(name, model_path, inputs_path, json.loads(record_path.read_text())["operations"])
