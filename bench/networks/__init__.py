"""The benchmark's networks, written as ONNX files when they are first asked for."""

import hashlib
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.job import Job
from bench.networks import convolutional, transformers
from bench.networks.writer import Writer, zeros_for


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

OTHER_SIZES: dict[str, Callable[[Writer], None]] = {
    "mobilenet_v2_batch_8": partial(convolutional.mobilenet_v2, image=(8, 3, 224, 224)),
    "mobilenet_v2_batch_32": partial(convolutional.mobilenet_v2, image=(32, 3, 224, 224)),
    "mobilenet_v2_odd_channels": partial(convolutional.mobilenet_v2, width=1.1),
    "resnet_18_batch_32": partial(convolutional.resnet_18, image=(32, 3, 224, 224)),
    "resnet_50_batch_8": partial(convolutional.resnet_50, image=(8, 3, 224, 224)),
    "resnet_50_199x301": partial(convolutional.resnet_50, image=(1, 3, 199, 301)),
    "minilm_l6_13_tokens": partial(transformers.minilm_l6, tokens=13),
    "minilm_l6_512_tokens": partial(transformers.minilm_l6, tokens=512),
    "minilm_l6_2048_tokens": partial(transformers.minilm_l6, tokens=2048),
}


def cached_network(name: str, folder: Path) -> tuple[Path, int]:
    """The network's file, for Job.load, and the floating-point operations in its convolutions and matrix products.

    It is written into `folder`, unless today's code has already done so.
    """
    path, record = folder / f"{name}.onnx", folder / f"{name}.json"
    sources = sorted(Path(__file__).parent.glob("*.py"))
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    if not (path.exists() and record.exists() and digest in record.read_text()):
        print(f"Writing {path}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        record.unlink(missing_ok=True)  # It is written last, and so vouches for the other files.
        graph = Writer()
        (NETWORKS | OTHER_SIZES)[name](graph)
        model, operations = graph.finish(name)
        path.write_bytes(model.SerializeToString())
        Job(path, graph.examples, {value.name: zeros_for(value) for value in model.graph.output}).save_arrays()
        record.write_text(json.dumps({"operations": operations, "sources": digest}))
    return path, json.loads(record.read_text())["operations"]
