"""Writes ONNX graphs as PyTorch's exporter does, with seeded weights in place of trained ones."""

import math
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper

OPSET = 17
IR_VERSION = 8

Attribute = int | float | Sequence[int] | onnx.TensorProto


class Writer:
    """A graph under construction. Values are their ONNX names."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.examples: dict[str, npt.NDArray[np.generic]] = {}
        self._weights: dict[str, npt.NDArray[np.generic]] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._outputs: list[str] = []

    def normal(self, shape: Sequence[int], deviation: float = 1, mean: float = 0) -> npt.NDArray[np.float32]:
        return self.random.standard_normal(tuple(shape), np.float32) * np.float32(deviation) + np.float32(mean)

    def input(self, name: str, example: npt.NDArray[np.generic]) -> str:
        self.examples[name] = example
        return name

    def output(self, name: str, value: str) -> str:
        """Renames the latest node's result. An Identity node instead would cost the engines a copy."""
        results = self._nodes[-1].output
        results[list(results).index(value)] = name
        self._outputs.append(name)
        return name

    def weight(self, shape: Sequence[int], deviation: float, mean: float = 0) -> str:
        name = f"weight_{len(self._weights)}"
        self._weights[name] = self.normal(shape, deviation, mean)
        return name

    def scalar(self, value: float) -> str:
        return self.node("Constant", value=numpy_helper.from_array(np.array(value, np.float32)))

    def integers(self, values: npt.ArrayLike) -> str:
        return self.node("Constant", value=numpy_helper.from_array(np.array(values, np.int64)))

    def node(self, op_type: str, *operands: str, **attributes: Attribute) -> str:
        return self._add_node(op_type, operands, 1, attributes)[0]

    def reshape(self, x: str, shape: Sequence[int]) -> str:
        return self.node("Reshape", x, self.integers(shape))

    def split(self, x: str, sizes: Sequence[int], axis: int) -> list[str]:
        return self._add_node("Split", [x, self.integers(sizes)], len(sizes), {"axis": axis})

    def classifier(self, features: str, width: int, classes: int = 1000) -> None:
        weights = self.weight([classes, width], width**-0.5)
        logits = self.node("Gemm", features, weights, self.weight([classes], 0.1), alpha=1.0, beta=1.0, transB=1)
        self.output("logits", logits)

    def finish(self, name: str) -> tuple[onnx.ModelProto, int]:
        """The model, and the floating-point operations in its convolutions and matrix products."""
        values = self._infer_values()
        inputs, outputs = ([values[value] for value in side] for side in (self.examples, self._outputs))
        model = self._model(name, inputs, outputs)
        model.graph.initializer.extend(numpy_helper.from_array(array, key) for key, array in self._weights.items())
        return model, sum(_count_operations(node, values) for node in self._nodes)

    def _add_node(
        self, op_type: str, operands: Sequence[str], result_count: int, attributes: dict[str, Attribute]
    ) -> list[str]:
        name = f"/{op_type}_{len(self._nodes)}"
        results = [f"{name}_output_{index}" for index in range(result_count)]
        node = helper.make_node(op_type, operands, results, name)
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        self._nodes.append(node)
        return results

    def _model(
        self, name: str, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        graph = helper.make_graph(self._nodes, name, inputs, outputs)
        return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])

    def _infer_values(self) -> dict[str, onnx.ValueInfoProto]:
        # The weights pose as inputs, so that inference does not copy them.
        leaves = [describe(name, array) for name, array in (self.examples | self._weights).items()]
        inferred = onnx.shape_inference.infer_shapes(self._model("shapes", leaves, []), strict_mode=True)
        return {value.name: value for value in [*leaves, *inferred.graph.value_info]}


def describe(name: str, array: npt.NDArray[np.generic]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def shape_of(value: onnx.ValueInfoProto) -> list[int]:
    return [dimension.dim_value for dimension in value.type.tensor_type.shape.dim]


def zeros_for(value: onnx.ValueInfoProto) -> npt.NDArray[np.generic]:
    return np.zeros(shape_of(value), helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type))


def _count_operations(node: onnx.NodeProto, values: dict[str, onnx.ValueInfoProto]) -> int:
    match node.op_type:
        case "Conv":
            terms = math.prod(shape_of(values[node.input[1]])[1:])
        case "MatMul" | "Gemm":
            terms = shape_of(values[node.input[0]])[-1]
        case _:
            return 0
    return 2 * terms * math.prod(shape_of(values[node.output[0]]))
