"""The networks as people make them smaller: quantised by ONNX Runtime's tools, or with compressed weights."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.job import Array, Job

BLOCK = 32  # Weights that share a scale.
Narrowing = Callable[[Job, Path], None]


def calibrated_int8(job: Job, path: Path) -> None:
    """In QDQ form, with a scale for each channel of the weights."""
    from onnxruntime import quantization

    class Example:
        def __init__(self) -> None:
            self._left = [job.inputs]

        def get_next(self) -> dict[str, Array] | None:
            return self._left.pop() if self._left else None

    quantization.quantize_static(
        job.model, path, Example(), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )


def dynamic_int8(job: Job, path: Path) -> None:
    """Constants are folded first: the quantiser skips an LSTM whose weights an exporter left in slices."""
    import onnxruntime
    from onnxruntime import quantization

    source = job.model
    if any(node.op_type == "LSTM" for node in onnx.load(source, load_external_data=False).graph.node):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(path)
        onnxruntime.InferenceSession(source, options)
        source = path
    quantization.quantize_dynamic(onnx.load(source), path, op_types_to_quantize=["MatMul", "LSTM"], per_channel=True)


def _as_float16(node: onnx.NodeProto, weights: Array) -> tuple[list[onnx.NodeProto], dict[str, Array]]:
    stored, wide = f"{node.name}/stored", f"{node.name}/wide"
    nodes = [
        helper.make_node("Cast", [stored], [wide], to=onnx.TensorProto.FLOAT),
        helper.make_node("MatMul", [node.input[0], wide], node.output, node.name),
    ]
    return nodes, {stored: weights.astype(np.float16)}


def _as_codes(node: onnx.NodeProto, weights: Array, bits: int) -> tuple[list[onnx.NodeProto], dict[str, Array]]:
    depth, columns = weights.shape
    blocks = weights.T.reshape(columns, -1, BLOCK)
    middle = 1 << (bits - 1)
    scales = np.abs(blocks).max(axis=2) / np.float32(middle - 1)
    codes = (np.rint(blocks / scales[..., None]) + middle).astype(np.uint8)
    if bits == 4:
        codes = codes[..., ::2] | codes[..., 1::2] << 4
    stored = {f"{node.name}/codes": codes, f"{node.name}/scales": scales}
    # Level 4 lets a runtime quantise the activations too, which is how published models come, and its fastest.
    options = {"K": depth, "N": columns, "bits": bits, "block_size": BLOCK, "accuracy_level": 4}
    product = helper.make_node("MatMulNBits", [node.input[0], *stored], node.output, node.name, domain="com.microsoft")
    product.attribute.extend(helper.make_attribute(key, value) for key, value in options.items())
    return [product], stored


def compressed_weights(job: Job, path: Path, bits: int) -> None:
    """Of each product with a constant matrix: float16, or integers in blocks."""
    model = onnx.load(job.model)
    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    nodes = []
    for node in model.graph.node:
        if node.op_type == "Transpose" and node.input[0] in tensors:
            tensors[node.output[0]] = tensors[node.input[0]].T
        elif node.op_type == "MatMul" and node.input[1] in tensors:
            weights = tensors[node.input[1]]
            made, stored = _as_float16(node, weights) if bits == 16 else _as_codes(node, weights, bits)
            nodes += made
            tensors |= stored
        else:
            nodes.append(node)
    read = {name for node in nodes for name in node.input}
    kept = [numpy_helper.from_array(array, name) for name, array in tensors.items() if name in read]
    graph = helper.make_graph(nodes, model.graph.name, model.graph.input, model.graph.output, kept)
    opsets = [*model.opset_import, helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, ir_version=model.ir_version, opset_imports=opsets), path)
