"""LiteRT's interpreter, with inputs and outputs by position."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from bench.job import Array

REFERENCE, OPTIMISED, XNNPACK = (
    OpResolverType.BUILTIN_REF,
    OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    OpResolverType.AUTO,
)


class LiteRt:
    def __init__(self, content: bytes, kernels: OpResolverType = REFERENCE, threads: int = 1) -> None:
        self.interpreter = Interpreter(
            model_content=content, experimental_op_resolver_type=kernels, num_threads=threads
        )
        self.interpreter.allocate_tensors()

    def random_inputs(self, random: np.random.Generator) -> list[Array]:
        def draw(dtype: np.dtype[Any], shape: Sequence[int]) -> Array:
            if dtype.kind == "f":
                return random.standard_normal(shape).astype(dtype)
            if dtype.kind == "b":
                return random.integers(0, 2, shape).astype(dtype)
            low, high = (-9, 9) if dtype.itemsize > 2 else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            return random.integers(low, high, shape, endpoint=True).astype(dtype)

        return [draw(np.dtype(port["dtype"]), port["shape"]) for port in self.interpreter.get_input_details()]

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        ports = self.interpreter.get_input_details()
        for port, array in zip(ports, inputs, strict=True):
            if tuple(port["shape"]) != array.shape:
                self.interpreter.resize_tensor_input(port["index"], array.shape)
                self.interpreter.allocate_tensors()
        for port, array in zip(ports, inputs, strict=True):
            self.interpreter.set_tensor(port["index"], array)
        self.interpreter.invoke()
        return [self.interpreter.get_tensor(port["index"]) for port in self.interpreter.get_output_details()]
