"""One operator at one size, described in a line and written as an ONNX model of a single node."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper

from bench.job import Array, Job, aligned_copies
from bench.networks.writer import describe, zeros_for

OPSET = 22
IR_VERSION = 10

Attribute = int | float | str | Sequence[int] | Sequence[str]


@dataclass(frozen=True)
class Operand:
    label: str  # Empty for an operand that is not worth showing.
    make: Callable[[np.random.Generator], Array]
    constant: bool = False


def _label(shape: Sequence[int], dtype: npt.DTypeLike) -> str:
    return f"{'' if dtype == np.float32 else np.dtype(dtype)}[{','.join(map(str, shape))}]"


def normal(*shape: int, dtype: npt.DTypeLike = np.float32) -> Operand:
    return Operand(_label(shape, dtype), lambda random: random.standard_normal(shape).astype(dtype))


def uniform(*shape: int, low: float, high: float, dtype: npt.DTypeLike = np.float32) -> Operand:
    return Operand(_label(shape, dtype), lambda random: random.uniform(low, high, shape).astype(dtype))


def positive(*shape: int) -> Operand:
    return uniform(*shape, low=0.1, high=4)


def booleans(*shape: int) -> Operand:
    return Operand(_label(shape, np.bool_), lambda random: random.random(shape) < 0.5)


def indices(*shape: int, below: int) -> Operand:
    return uniform(*shape, low=0, high=below, dtype=np.int64)


def distinct_indices(*shape: int, below: int, axis: int) -> Operand:
    """None repeats along `axis`, since a scatter may write repeated ones in any order."""

    def make(random: np.random.Generator) -> Array:
        candidates = random.random([*shape[:axis], below, *shape[axis + 1 :]]).argsort(axis)
        return candidates.take(range(shape[axis]), axis)

    return Operand(_label(shape, np.int64), make)


def constant(operand: Operand) -> Operand:
    return Operand(operand.label, operand.make, constant=True)


def weights(*shape: int, dtype: npt.DTypeLike = np.float32) -> Operand:
    """Small enough that sums of their products stay near 1."""
    bound = math.prod(shape[1:]) ** -0.5
    return constant(uniform(*shape, low=-bound, high=bound, dtype=dtype))


def unlabelled(operand: Operand) -> Operand:
    return Operand("", operand.make, operand.constant)


def per_channel(*shape: int, dtype: npt.DTypeLike = np.float32) -> Operand:
    """A bias, a scale or a statistic."""
    return unlabelled(constant(uniform(*shape, low=0.5, high=1.5, dtype=dtype)))


def literal(value: float | Sequence[float], dtype: npt.DTypeLike = np.int64) -> Operand:
    return Operand(str(value).replace(" ", ""), lambda _: np.array(value, dtype), constant=True)


class Case:
    """An operand of None is an optional one left out. The note says what the attributes do.

    `exact` computes the result from the inputs, for a case in which ONNX Runtime's own error is beyond the tolerance.
    """

    def __init__(
        self,
        op_type: str,
        *operands: Operand | None,
        note: str = "",
        results: int = 1,
        exact: Callable[..., Array] | None = None,
        opset: int = OPSET,
        **attributes: Attribute,
    ) -> None:
        self._op_type, self._operands, self._results, self._attributes = op_type, operands, results, attributes
        self._exact, self._opset = exact, opset
        self.label = " ".join(filter(None, [op_type, *(operand.label for operand in operands if operand), note]))

    def write(self, path: Path) -> Job:
        random = np.random.default_rng(0)
        names = [f"operand_{index}" if operand else "" for index, operand in enumerate(self._operands)]
        results = [f"result_{index}" for index in range(self._results)]
        node = helper.make_node(self._op_type, names, results)
        node.attribute.extend(helper.make_attribute(key, value) for key, value in self._attributes.items())

        graph, inputs = helper.make_graph([node], self._op_type, [], []), {}
        for name, operand in zip(names, self._operands, strict=True):
            if operand and operand.constant:
                graph.initializer.append(numpy_helper.from_array(operand.make(random), name))
            elif operand:
                inputs[name] = operand.make(random)
                graph.input.append(describe(name, inputs[name]))
        graph.output.extend(map(helper.make_empty_tensor_value_info, results))

        model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", self._opset)])
        model = onnx.shape_inference.infer_shapes(model, strict_mode=True)
        path.write_bytes(model.SerializeToString())
        outputs = {value.name: zeros_for(value) for value in model.graph.output}
        exact = {results[0]: self._exact(*inputs.values())} if self._exact else None
        return Job(path, aligned_copies(inputs), outputs, exact)
