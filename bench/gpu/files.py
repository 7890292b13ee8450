"""Makes each network's files: ONNX for weft, and a pickle for PyTorch. It needs no GPU."""

import warnings
from pathlib import Path
from typing import Any

import onnx
import torch

from bench.gpu.networks import NETWORKS, Tensors


def converted(tensors: Tensors, dtype: Any) -> Tensors:
    return {name: tensor.to(dtype) if tensor.is_floating_point() else tensor for name, tensor in tensors.items()}


def write_files(folder: Path, name: str, type_name: str, batches: list[int]) -> None:
    """The export is traced once, at a batch of 1. Each file then gets a fixed batch, as a CUDA graph has."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    dtype = getattr(torch, type_name)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        network = NETWORKS[name]()
        model, example, other = network.model.to(dtype), converted(network.inputs(1), dtype), network.inputs(2)
        path = folder / f"{name}_{type_name}.onnx"
        torch.onnx.export(
            model,
            tuple(example.values()),
            path,
            input_names=list(example),
            output_names=["result", *(key.replace("past_key_values", "present") for key in example if "past" in key)],
            dynamic_axes={key: {0: "batch"} for key in example if other[key].shape != example[key].shape},
            opset_version=20,
            dynamo=False,
        )
    exported = onnx.load(path)
    ports = [*exported.graph.input, *exported.graph.output]
    sizes = [size for port in ports for size in port.type.tensor_type.shape.dim if size.dim_param == "batch"]
    for batch in batches:
        for size in sizes:
            size.dim_value = batch
        onnx.save(exported, folder / f"{name}_{type_name}_{batch}.onnx")
        torch.save((model, converted(network.inputs(batch), dtype)), folder / f"{name}_{type_name}_{batch}.pt")
