# Written by `make generated` from the operators' signatures. Do not edit.
"""A method of GraphBuilder for each operator."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy.typing as npt

from weftnn._core import type_name
from weftnn._operand import Operand, OperandLike
from weftnn._options import sizes as as_sizes
from weftnn._types import Size


class Operators:
    def _apply(
        self, operator: str, operands: Mapping[str, Any], options: Mapping[str, Any], label: str
    ) -> list[Operand]:
        raise NotImplementedError

    def abs(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `abs`.

        input: float32, float16, int32, int64 or int8.
        Gives the type of `input`.
        """
        return self._apply("abs", {"input": input}, {}, label)[0]

    def add(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `add`.

        a: float32, float16, int32, uint32, int64, uint64, int8 or uint8.
        b: the type of `a`.
        Gives the type of `a`.
        """
        return self._apply("add", {"a": a, "b": b}, {}, label)[0]

    def arg_max(
        self,
        input: OperandLike,
        axis: int,
        *,
        keep_dimensions: bool = False,
        output_data_type: npt.DTypeLike = "int32",
        label: str = "",
    ) -> Operand:
        """The operator `argMax`.

        input: float32, float16, int32, uint32, int64, uint64, int8 or uint8; rank 1 to 8.
        Gives int32 or int64.
        """
        return self._apply(
            "argMax",
            {"input": input},
            {"axis": axis, "keepDimensions": keep_dimensions, "outputDataType": type_name(output_data_type)},
            label,
        )[0]

    def arg_min(
        self,
        input: OperandLike,
        axis: int,
        *,
        keep_dimensions: bool = False,
        output_data_type: npt.DTypeLike = "int32",
        label: str = "",
    ) -> Operand:
        """The operator `argMin`.

        input: float32, float16, int32, uint32, int64, uint64, int8 or uint8; rank 1 to 8.
        Gives int32 or int64.
        """
        return self._apply(
            "argMin",
            {"input": input},
            {"axis": axis, "keepDimensions": keep_dimensions, "outputDataType": type_name(output_data_type)},
            label,
        )[0]

    def average_pool2d(
        self,
        input: OperandLike,
        *,
        window_dimensions: Sequence[Size] | None = None,
        padding: Sequence[Size] | None = None,
        strides: Sequence[int] | None = None,
        dilations: Sequence[int] | None = None,
        layout: Literal["nchw", "nhwc"] = "nchw",
        output_shape_rounding: Literal["floor", "ceil"] = "floor",
        output_sizes: Sequence[Size] | None = None,
        label: str = "",
    ) -> Operand:
        """The operator `averagePool2d`.

        input: float32 or float16; rank 4.
        Gives the type of `input`; rank 4.
        """
        return self._apply(
            "averagePool2d",
            {"input": input},
            {
                "windowDimensions": as_sizes(window_dimensions),
                "padding": as_sizes(padding),
                "strides": strides,
                "dilations": dilations,
                "layout": layout,
                "outputShapeRounding": output_shape_rounding,
                "outputSizes": as_sizes(output_sizes),
            },
            label,
        )[0]

    def batch_normalization(
        self,
        input: OperandLike,
        mean: OperandLike,
        variance: OperandLike,
        *,
        scale: OperandLike | None = None,
        bias: OperandLike | None = None,
        axis: int = 1,
        epsilon: float = 1e-05,
        label: str = "",
    ) -> Operand:
        """The operator `batchNormalization`.

        input: float32 or float16; rank 1 to 8.
        mean: the type of `input`; rank 1.
        variance: the type of `input`; rank 1.
        scale: the type of `input`; rank 1.
        bias: the type of `input`; rank 1.
        Gives the type of `input`; rank 1 to 8.
        """
        return self._apply(
            "batchNormalization",
            {"input": input, "mean": mean, "variance": variance, "scale": scale, "bias": bias},
            {"axis": axis, "epsilon": epsilon},
            label,
        )[0]

    def cast(self, input: OperandLike, data_type: npt.DTypeLike, *, label: str = "") -> Operand:
        """The operator `cast`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4.
        Gives float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4.
        """
        return self._apply("cast", {"input": input}, {"dataType": type_name(data_type)}, label)[0]

    def ceil(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `ceil`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("ceil", {"input": input}, {}, label)[0]

    def clamp(
        self, input: OperandLike, *, min_value: float | None = None, max_value: float | None = None, label: str = ""
    ) -> Operand:
        """The operator `clamp`.

        input: float32, float16, int32, uint32, int64, uint64, int8 or uint8.
        Gives the type of `input`.
        """
        return self._apply("clamp", {"input": input}, {"minValue": min_value, "maxValue": max_value}, label)[0]

    def concat(self, inputs: Sequence[OperandLike], axis: int, *, label: str = "") -> Operand:
        """The operator `concat`.

        inputs: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4; rank 1 to 8.
        Gives the type of `inputs`; rank 1 to 8.
        """
        return self._apply("concat", {"inputs": inputs}, {"axis": axis}, label)[0]

    def conv2d(
        self,
        input: OperandLike,
        filter: OperandLike,
        *,
        bias: OperandLike | None = None,
        padding: Sequence[Size] | None = None,
        strides: Sequence[int] | None = None,
        dilations: Sequence[int] | None = None,
        groups: int = 1,
        input_layout: Literal["nchw", "nhwc"] = "nchw",
        filter_layout: Literal["oihw", "hwio", "ohwi", "ihwo"] = "oihw",
        label: str = "",
    ) -> Operand:
        """The operator `conv2d`.

        input: float32 or float16; rank 4.
        filter: the type of `input`; rank 4.
        bias: the type of `input`; rank 1.
        Gives the type of `input`; rank 4.
        """
        return self._apply(
            "conv2d",
            {"input": input, "filter": filter, "bias": bias},
            {
                "padding": as_sizes(padding),
                "strides": strides,
                "dilations": dilations,
                "groups": groups,
                "inputLayout": input_layout,
                "filterLayout": filter_layout,
            },
            label,
        )[0]

    def conv_transpose2d(
        self,
        input: OperandLike,
        filter: OperandLike,
        *,
        bias: OperandLike | None = None,
        padding: Sequence[Size] | None = None,
        strides: Sequence[int] | None = None,
        dilations: Sequence[int] | None = None,
        output_padding: Sequence[Size] | None = None,
        output_sizes: Sequence[Size] | None = None,
        groups: int = 1,
        input_layout: Literal["nchw", "nhwc"] = "nchw",
        filter_layout: Literal["iohw", "hwoi", "ohwi"] = "iohw",
        label: str = "",
    ) -> Operand:
        """The operator `convTranspose2d`.

        input: float32 or float16; rank 4.
        filter: the type of `input`; rank 4.
        bias: the type of `input`; rank 1.
        Gives the type of `input`; rank 4.
        """
        return self._apply(
            "convTranspose2d",
            {"input": input, "filter": filter, "bias": bias},
            {
                "padding": as_sizes(padding),
                "strides": strides,
                "dilations": dilations,
                "outputPadding": as_sizes(output_padding),
                "outputSizes": as_sizes(output_sizes),
                "groups": groups,
                "inputLayout": input_layout,
                "filterLayout": filter_layout,
            },
            label,
        )[0]

    def cos(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `cos`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("cos", {"input": input}, {}, label)[0]

    def cumulative_sum(
        self, input: OperandLike, axis: int, *, exclusive: bool = False, reversed: bool = False, label: str = ""
    ) -> Operand:
        """The operator `cumulativeSum`.

        input: float32, float16, int32, uint32, int64 or uint64; rank 1 to 8.
        Gives the type of `input`; rank 1 to 8.
        """
        return self._apply(
            "cumulativeSum", {"input": input}, {"axis": axis, "exclusive": exclusive, "reversed": reversed}, label
        )[0]

    def dequantize_linear(
        self, input: OperandLike, scale: OperandLike, zero_point: OperandLike, *, label: str = ""
    ) -> Operand:
        """The operator `dequantizeLinear`.

        input: int32, uint32, int8, uint8, int4 or uint4.
        scale: float32 or float16.
        zero_point: the type of `input`.
        Gives the type of `scale`.
        """
        return self._apply("dequantizeLinear", {"input": input, "scale": scale, "zeroPoint": zero_point}, {}, label)[0]

    def div(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `div`.

        a: float32, float16, int32, uint32, int64, uint64, int8 or uint8.
        b: the type of `a`.
        Gives the type of `a`.
        """
        return self._apply("div", {"a": a, "b": b}, {}, label)[0]

    def elu(self, input: OperandLike, *, alpha: float = 1, label: str = "") -> Operand:
        """The operator `elu`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("elu", {"input": input}, {"alpha": alpha}, label)[0]

    def equal(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `equal`.

        a: float32, float16, int32, uint32, int64, uint64, int8 or uint8.
        b: the type of `a`.
        Gives uint8.
        """
        return self._apply("equal", {"a": a, "b": b}, {}, label)[0]

    def erf(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `erf`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("erf", {"input": input}, {}, label)[0]

    def exp(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `exp`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("exp", {"input": input}, {}, label)[0]

    def expand(self, input: OperandLike, new_shape: Sequence[Size], *, label: str = "") -> Operand:
        """The operator `expand`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4.
        Gives the type of `input`.
        """
        return self._apply("expand", {"input": input}, {"newShape": as_sizes(new_shape)}, label)[0]

    def floor(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `floor`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("floor", {"input": input}, {}, label)[0]

    def gather(self, input: OperandLike, indices: OperandLike, *, axis: int = 0, label: str = "") -> Operand:
        """The operator `gather`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4; rank 1 to 8.
        indices: int32, uint32 or int64.
        Gives the type of `input`.
        """
        return self._apply("gather", {"input": input, "indices": indices}, {"axis": axis}, label)[0]

    def gather_elements(self, input: OperandLike, indices: OperandLike, *, axis: int = 0, label: str = "") -> Operand:
        """The operator `gatherElements`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4; rank 1 to 8.
        indices: int32, uint32 or int64; rank 1 to 8.
        Gives the type of `input`; rank 1 to 8.
        """
        return self._apply("gatherElements", {"input": input, "indices": indices}, {"axis": axis}, label)[0]

    def gather_nd(self, input: OperandLike, indices: OperandLike, *, label: str = "") -> Operand:
        """The operator `gatherND`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4; rank 1 to 8.
        indices: int32, uint32 or int64; rank 1 to 8.
        Gives the type of `input`.
        """
        return self._apply("gatherND", {"input": input, "indices": indices}, {}, label)[0]

    def gelu(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `gelu`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("gelu", {"input": input}, {}, label)[0]

    def gemm(
        self,
        a: OperandLike,
        b: OperandLike,
        *,
        c: OperandLike | None = None,
        alpha: float = 1,
        beta: float = 1,
        a_transpose: bool = False,
        b_transpose: bool = False,
        label: str = "",
    ) -> Operand:
        """The operator `gemm`.

        a: float32 or float16; rank 2.
        b: the type of `a`; rank 2.
        c: the type of `a`; rank 0 to 2.
        Gives the type of `a`; rank 2.
        """
        return self._apply(
            "gemm",
            {"a": a, "b": b, "c": c},
            {"alpha": alpha, "beta": beta, "aTranspose": a_transpose, "bTranspose": b_transpose},
            label,
        )[0]

    def greater(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `greater`.

        a: float32, float16, int32, uint32, int64, uint64, int8 or uint8.
        b: the type of `a`.
        Gives uint8.
        """
        return self._apply("greater", {"a": a, "b": b}, {}, label)[0]

    def greater_or_equal(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `greaterOrEqual`.

        a: float32, float16, int32, uint32, int64, uint64, int8 or uint8.
        b: the type of `a`.
        Gives uint8.
        """
        return self._apply("greaterOrEqual", {"a": a, "b": b}, {}, label)[0]

    def gru(
        self,
        input: OperandLike,
        weight: OperandLike,
        recurrent_weight: OperandLike,
        steps: int,
        hidden_size: int,
        *,
        bias: OperandLike | None = None,
        recurrent_bias: OperandLike | None = None,
        initial_hidden_state: OperandLike | None = None,
        reset_after: bool = True,
        return_sequence: bool = False,
        direction: Literal["forward", "backward", "both"] = "forward",
        layout: Literal["zrn", "rzn"] = "zrn",
        activations: Sequence[Literal["relu", "sigmoid", "tanh"]] = ("sigmoid", "tanh"),
        label: str = "",
    ) -> list[Operand]:
        """The operator `gru`.

        input: float32 or float16; rank 3.
        weight: the type of `input`; rank 3.
        recurrent_weight: the type of `input`; rank 3.
        bias: the type of `input`; rank 2.
        recurrent_bias: the type of `input`; rank 2.
        initial_hidden_state: the type of `input`; rank 3.
        Gives the type of `input`; rank 3 to 4.
        """
        return self._apply(
            "gru",
            {
                "input": input,
                "weight": weight,
                "recurrentWeight": recurrent_weight,
                "bias": bias,
                "recurrentBias": recurrent_bias,
                "initialHiddenState": initial_hidden_state,
            },
            {
                "steps": steps,
                "hiddenSize": hidden_size,
                "resetAfter": reset_after,
                "returnSequence": return_sequence,
                "direction": direction,
                "layout": layout,
                "activations": activations,
            },
            label,
        )

    def gru_cell(
        self,
        input: OperandLike,
        weight: OperandLike,
        recurrent_weight: OperandLike,
        hidden_state: OperandLike,
        hidden_size: int,
        *,
        bias: OperandLike | None = None,
        recurrent_bias: OperandLike | None = None,
        reset_after: bool = True,
        layout: Literal["zrn", "rzn"] = "zrn",
        activations: Sequence[Literal["relu", "sigmoid", "tanh"]] = ("sigmoid", "tanh"),
        label: str = "",
    ) -> Operand:
        """The operator `gruCell`.

        input: float32 or float16; rank 2.
        weight: the type of `input`; rank 2.
        recurrent_weight: the type of `input`; rank 2.
        hidden_state: the type of `input`; rank 2.
        bias: the type of `input`; rank 1.
        recurrent_bias: the type of `input`; rank 1.
        Gives the type of `input`; rank 2.
        """
        return self._apply(
            "gruCell",
            {
                "input": input,
                "weight": weight,
                "recurrentWeight": recurrent_weight,
                "hiddenState": hidden_state,
                "bias": bias,
                "recurrentBias": recurrent_bias,
            },
            {"hiddenSize": hidden_size, "resetAfter": reset_after, "layout": layout, "activations": activations},
            label,
        )[0]

    def hard_sigmoid(self, input: OperandLike, *, alpha: float = 0.2, beta: float = 0.5, label: str = "") -> Operand:
        """The operator `hardSigmoid`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("hardSigmoid", {"input": input}, {"alpha": alpha, "beta": beta}, label)[0]

    def hard_swish(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `hardSwish`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("hardSwish", {"input": input}, {}, label)[0]

    def identity(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `identity`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4.
        Gives the type of `input`.
        """
        return self._apply("identity", {"input": input}, {}, label)[0]

    def instance_normalization(
        self,
        input: OperandLike,
        *,
        scale: OperandLike | None = None,
        bias: OperandLike | None = None,
        epsilon: float = 1e-05,
        layout: Literal["nchw", "nhwc"] = "nchw",
        label: str = "",
    ) -> Operand:
        """The operator `instanceNormalization`.

        input: float32 or float16; rank 4.
        scale: the type of `input`; rank 1.
        bias: the type of `input`; rank 1.
        Gives the type of `input`; rank 4.
        """
        return self._apply(
            "instanceNormalization",
            {"input": input, "scale": scale, "bias": bias},
            {"epsilon": epsilon, "layout": layout},
            label,
        )[0]

    def is_infinite(self, a: OperandLike, *, label: str = "") -> Operand:
        """The operator `isInfinite`.

        a: float32 or float16.
        Gives uint8.
        """
        return self._apply("isInfinite", {"a": a}, {}, label)[0]

    def is_nan(self, a: OperandLike, *, label: str = "") -> Operand:
        """The operator `isNaN`.

        a: float32 or float16.
        Gives uint8.
        """
        return self._apply("isNaN", {"a": a}, {}, label)[0]

    def l2_pool2d(
        self,
        input: OperandLike,
        *,
        window_dimensions: Sequence[Size] | None = None,
        padding: Sequence[Size] | None = None,
        strides: Sequence[int] | None = None,
        dilations: Sequence[int] | None = None,
        layout: Literal["nchw", "nhwc"] = "nchw",
        output_shape_rounding: Literal["floor", "ceil"] = "floor",
        output_sizes: Sequence[Size] | None = None,
        label: str = "",
    ) -> Operand:
        """The operator `l2Pool2d`.

        input: float32 or float16; rank 4.
        Gives the type of `input`; rank 4.
        """
        return self._apply(
            "l2Pool2d",
            {"input": input},
            {
                "windowDimensions": as_sizes(window_dimensions),
                "padding": as_sizes(padding),
                "strides": strides,
                "dilations": dilations,
                "layout": layout,
                "outputShapeRounding": output_shape_rounding,
                "outputSizes": as_sizes(output_sizes),
            },
            label,
        )[0]

    def layer_normalization(
        self,
        input: OperandLike,
        *,
        scale: OperandLike | None = None,
        bias: OperandLike | None = None,
        axes: Sequence[int] | None = None,
        epsilon: float = 1e-05,
        label: str = "",
    ) -> Operand:
        """The operator `layerNormalization`.

        input: float32 or float16.
        scale: the type of `input`.
        bias: the type of `input`.
        Gives the type of `input`.
        """
        return self._apply(
            "layerNormalization",
            {"input": input, "scale": scale, "bias": bias},
            {"axes": axes, "epsilon": epsilon},
            label,
        )[0]

    def leaky_relu(self, input: OperandLike, *, alpha: float = 0.01, label: str = "") -> Operand:
        """The operator `leakyRelu`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("leakyRelu", {"input": input}, {"alpha": alpha}, label)[0]

    def lesser(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `lesser`.

        a: float32, float16, int32, uint32, int64, uint64, int8 or uint8.
        b: the type of `a`.
        Gives uint8.
        """
        return self._apply("lesser", {"a": a, "b": b}, {}, label)[0]

    def lesser_or_equal(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `lesserOrEqual`.

        a: float32, float16, int32, uint32, int64, uint64, int8 or uint8.
        b: the type of `a`.
        Gives uint8.
        """
        return self._apply("lesserOrEqual", {"a": a, "b": b}, {}, label)[0]

    def linear(self, input: OperandLike, *, alpha: float = 1, beta: float = 0, label: str = "") -> Operand:
        """The operator `linear`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("linear", {"input": input}, {"alpha": alpha, "beta": beta}, label)[0]

    def log(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `log`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("log", {"input": input}, {}, label)[0]

    def logical_and(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `logicalAnd`.

        a: uint8.
        b: the type of `a`.
        Gives the type of `a`.
        """
        return self._apply("logicalAnd", {"a": a, "b": b}, {}, label)[0]

    def logical_not(self, a: OperandLike, *, label: str = "") -> Operand:
        """The operator `logicalNot`.

        a: uint8.
        Gives the type of `a`.
        """
        return self._apply("logicalNot", {"a": a}, {}, label)[0]

    def logical_or(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `logicalOr`.

        a: uint8.
        b: the type of `a`.
        Gives the type of `a`.
        """
        return self._apply("logicalOr", {"a": a, "b": b}, {}, label)[0]

    def logical_xor(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `logicalXor`.

        a: uint8.
        b: the type of `a`.
        Gives the type of `a`.
        """
        return self._apply("logicalXor", {"a": a, "b": b}, {}, label)[0]

    def lstm(
        self,
        input: OperandLike,
        weight: OperandLike,
        recurrent_weight: OperandLike,
        steps: int,
        hidden_size: int,
        *,
        bias: OperandLike | None = None,
        recurrent_bias: OperandLike | None = None,
        peephole_weight: OperandLike | None = None,
        initial_hidden_state: OperandLike | None = None,
        initial_cell_state: OperandLike | None = None,
        return_sequence: bool = False,
        direction: Literal["forward", "backward", "both"] = "forward",
        layout: Literal["iofg", "ifgo"] = "iofg",
        activations: Sequence[Literal["relu", "sigmoid", "tanh"]] = ("sigmoid", "tanh", "tanh"),
        label: str = "",
    ) -> list[Operand]:
        """The operator `lstm`.

        input: float32 or float16; rank 3.
        weight: the type of `input`; rank 3.
        recurrent_weight: the type of `input`; rank 3.
        bias: the type of `input`; rank 2.
        recurrent_bias: the type of `input`; rank 2.
        peephole_weight: the type of `input`; rank 2.
        initial_hidden_state: the type of `input`; rank 3.
        initial_cell_state: the type of `input`; rank 3.
        Gives the type of `input`; rank 3 to 4.
        """
        return self._apply(
            "lstm",
            {
                "input": input,
                "weight": weight,
                "recurrentWeight": recurrent_weight,
                "bias": bias,
                "recurrentBias": recurrent_bias,
                "peepholeWeight": peephole_weight,
                "initialHiddenState": initial_hidden_state,
                "initialCellState": initial_cell_state,
            },
            {
                "steps": steps,
                "hiddenSize": hidden_size,
                "returnSequence": return_sequence,
                "direction": direction,
                "layout": layout,
                "activations": activations,
            },
            label,
        )

    def lstm_cell(
        self,
        input: OperandLike,
        weight: OperandLike,
        recurrent_weight: OperandLike,
        hidden_state: OperandLike,
        cell_state: OperandLike,
        hidden_size: int,
        *,
        bias: OperandLike | None = None,
        recurrent_bias: OperandLike | None = None,
        peephole_weight: OperandLike | None = None,
        layout: Literal["iofg", "ifgo"] = "iofg",
        activations: Sequence[Literal["relu", "sigmoid", "tanh"]] = ("sigmoid", "tanh", "tanh"),
        label: str = "",
    ) -> list[Operand]:
        """The operator `lstmCell`.

        input: float32 or float16; rank 2.
        weight: the type of `input`; rank 2.
        recurrent_weight: the type of `input`; rank 2.
        hidden_state: the type of `input`; rank 2.
        cell_state: the type of `input`; rank 2.
        bias: the type of `input`; rank 1.
        recurrent_bias: the type of `input`; rank 1.
        peephole_weight: the type of `input`; rank 1.
        Gives the type of `input`; rank 2.
        """
        return self._apply(
            "lstmCell",
            {
                "input": input,
                "weight": weight,
                "recurrentWeight": recurrent_weight,
                "hiddenState": hidden_state,
                "cellState": cell_state,
                "bias": bias,
                "recurrentBias": recurrent_bias,
                "peepholeWeight": peephole_weight,
            },
            {"hiddenSize": hidden_size, "layout": layout, "activations": activations},
            label,
        )

    def matmul(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `matmul`.

        a: float32 or float16; rank 2 to 8.
        b: the type of `a`; rank 2 to 8.
        Gives the type of `a`; rank 2 to 8.
        """
        return self._apply("matmul", {"a": a, "b": b}, {}, label)[0]

    def max(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `max`.

        a: float32, float16, int32, uint32, int64, uint64, int8 or uint8.
        b: the type of `a`.
        Gives the type of `a`.
        """
        return self._apply("max", {"a": a, "b": b}, {}, label)[0]

    def max_pool2d(
        self,
        input: OperandLike,
        *,
        window_dimensions: Sequence[Size] | None = None,
        padding: Sequence[Size] | None = None,
        strides: Sequence[int] | None = None,
        dilations: Sequence[int] | None = None,
        layout: Literal["nchw", "nhwc"] = "nchw",
        output_shape_rounding: Literal["floor", "ceil"] = "floor",
        output_sizes: Sequence[Size] | None = None,
        label: str = "",
    ) -> Operand:
        """The operator `maxPool2d`.

        input: float32, float16, int32, uint32, int64, uint64, int8 or uint8; rank 4.
        Gives the type of `input`; rank 4.
        """
        return self._apply(
            "maxPool2d",
            {"input": input},
            {
                "windowDimensions": as_sizes(window_dimensions),
                "padding": as_sizes(padding),
                "strides": strides,
                "dilations": dilations,
                "layout": layout,
                "outputShapeRounding": output_shape_rounding,
                "outputSizes": as_sizes(output_sizes),
            },
            label,
        )[0]

    def min(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `min`.

        a: float32, float16, int32, uint32, int64, uint64, int8 or uint8.
        b: the type of `a`.
        Gives the type of `a`.
        """
        return self._apply("min", {"a": a, "b": b}, {}, label)[0]

    def mul(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `mul`.

        a: float32, float16, int32, uint32, int64, uint64, int8 or uint8.
        b: the type of `a`.
        Gives the type of `a`.
        """
        return self._apply("mul", {"a": a, "b": b}, {}, label)[0]

    def neg(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `neg`.

        input: float32, float16, int32, int64 or int8.
        Gives the type of `input`.
        """
        return self._apply("neg", {"input": input}, {}, label)[0]

    def not_equal(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `notEqual`.

        a: float32, float16, int32, uint32, int64, uint64, int8 or uint8.
        b: the type of `a`.
        Gives uint8.
        """
        return self._apply("notEqual", {"a": a, "b": b}, {}, label)[0]

    def pad(
        self,
        input: OperandLike,
        beginning_padding: Sequence[Size],
        ending_padding: Sequence[Size],
        *,
        mode: Literal["constant", "edge", "reflection", "symmetric"] = "constant",
        value: float = 0,
        label: str = "",
    ) -> Operand:
        """The operator `pad`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4.
        Gives the type of `input`.
        """
        return self._apply(
            "pad",
            {"input": input},
            {
                "beginningPadding": as_sizes(beginning_padding),
                "endingPadding": as_sizes(ending_padding),
                "mode": mode,
                "value": value,
            },
            label,
        )[0]

    def pow(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `pow`.

        a: float32, float16, int32, uint32, int64, uint64, int8 or uint8.
        b: the type of `a`.
        Gives the type of `a`.
        """
        return self._apply("pow", {"a": a, "b": b}, {}, label)[0]

    def prelu(self, input: OperandLike, slope: OperandLike, *, label: str = "") -> Operand:
        """The operator `prelu`.

        input: float32, float16, int32, int64 or int8.
        slope: the type of `input`.
        Gives the type of `input`.
        """
        return self._apply("prelu", {"input": input, "slope": slope}, {}, label)[0]

    def quantize_linear(
        self, input: OperandLike, scale: OperandLike, zero_point: OperandLike, *, label: str = ""
    ) -> Operand:
        """The operator `quantizeLinear`.

        input: float32 or float16.
        scale: the type of `input`.
        zero_point: int32, uint32, int8, uint8, int4 or uint4.
        Gives the type of `zero_point`.
        """
        return self._apply("quantizeLinear", {"input": input, "scale": scale, "zeroPoint": zero_point}, {}, label)[0]

    def reciprocal(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `reciprocal`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("reciprocal", {"input": input}, {}, label)[0]

    def reduce_l1(
        self, input: OperandLike, *, axes: Sequence[int] | None = None, keep_dimensions: bool = False, label: str = ""
    ) -> Operand:
        """The operator `reduceL1`.

        input: float32, float16, int32, uint32, int64 or uint64.
        Gives the type of `input`.
        """
        return self._apply("reduceL1", {"input": input}, {"axes": axes, "keepDimensions": keep_dimensions}, label)[0]

    def reduce_l2(
        self, input: OperandLike, *, axes: Sequence[int] | None = None, keep_dimensions: bool = False, label: str = ""
    ) -> Operand:
        """The operator `reduceL2`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("reduceL2", {"input": input}, {"axes": axes, "keepDimensions": keep_dimensions}, label)[0]

    def reduce_log_sum(
        self, input: OperandLike, *, axes: Sequence[int] | None = None, keep_dimensions: bool = False, label: str = ""
    ) -> Operand:
        """The operator `reduceLogSum`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("reduceLogSum", {"input": input}, {"axes": axes, "keepDimensions": keep_dimensions}, label)[
            0
        ]

    def reduce_log_sum_exp(
        self, input: OperandLike, *, axes: Sequence[int] | None = None, keep_dimensions: bool = False, label: str = ""
    ) -> Operand:
        """The operator `reduceLogSumExp`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply(
            "reduceLogSumExp", {"input": input}, {"axes": axes, "keepDimensions": keep_dimensions}, label
        )[0]

    def reduce_max(
        self, input: OperandLike, *, axes: Sequence[int] | None = None, keep_dimensions: bool = False, label: str = ""
    ) -> Operand:
        """The operator `reduceMax`.

        input: float32, float16, int32, uint32, int64, uint64, int8 or uint8.
        Gives the type of `input`.
        """
        return self._apply("reduceMax", {"input": input}, {"axes": axes, "keepDimensions": keep_dimensions}, label)[0]

    def reduce_mean(
        self, input: OperandLike, *, axes: Sequence[int] | None = None, keep_dimensions: bool = False, label: str = ""
    ) -> Operand:
        """The operator `reduceMean`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("reduceMean", {"input": input}, {"axes": axes, "keepDimensions": keep_dimensions}, label)[0]

    def reduce_min(
        self, input: OperandLike, *, axes: Sequence[int] | None = None, keep_dimensions: bool = False, label: str = ""
    ) -> Operand:
        """The operator `reduceMin`.

        input: float32, float16, int32, uint32, int64, uint64, int8 or uint8.
        Gives the type of `input`.
        """
        return self._apply("reduceMin", {"input": input}, {"axes": axes, "keepDimensions": keep_dimensions}, label)[0]

    def reduce_product(
        self, input: OperandLike, *, axes: Sequence[int] | None = None, keep_dimensions: bool = False, label: str = ""
    ) -> Operand:
        """The operator `reduceProduct`.

        input: float32, float16, int32, uint32, int64 or uint64.
        Gives the type of `input`.
        """
        return self._apply("reduceProduct", {"input": input}, {"axes": axes, "keepDimensions": keep_dimensions}, label)[
            0
        ]

    def reduce_sum(
        self, input: OperandLike, *, axes: Sequence[int] | None = None, keep_dimensions: bool = False, label: str = ""
    ) -> Operand:
        """The operator `reduceSum`.

        input: float32, float16, int32, uint32, int64 or uint64.
        Gives the type of `input`.
        """
        return self._apply("reduceSum", {"input": input}, {"axes": axes, "keepDimensions": keep_dimensions}, label)[0]

    def reduce_sum_square(
        self, input: OperandLike, *, axes: Sequence[int] | None = None, keep_dimensions: bool = False, label: str = ""
    ) -> Operand:
        """The operator `reduceSumSquare`.

        input: float32, float16, int32, uint32, int64 or uint64.
        Gives the type of `input`.
        """
        return self._apply(
            "reduceSumSquare", {"input": input}, {"axes": axes, "keepDimensions": keep_dimensions}, label
        )[0]

    def relu(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `relu`.

        input: float32, float16, int32, int64 or int8.
        Gives the type of `input`.
        """
        return self._apply("relu", {"input": input}, {}, label)[0]

    def resample2d(
        self,
        input: OperandLike,
        *,
        mode: Literal["nearest-neighbor", "linear"] = "nearest-neighbor",
        scales: Sequence[float] | None = None,
        sizes: Sequence[Size] | None = None,
        axes: Sequence[int] = (2, 3),
        label: str = "",
    ) -> Operand:
        """The operator `resample2d`.

        input: float32, float16, int8 or uint8; rank 4.
        Gives the type of `input`; rank 4.
        """
        return self._apply(
            "resample2d",
            {"input": input},
            {"mode": mode, "scales": scales, "sizes": as_sizes(sizes), "axes": axes},
            label,
        )[0]

    def reshape(self, input: OperandLike, new_shape: Sequence[Size], *, label: str = "") -> Operand:
        """The operator `reshape`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4.
        Gives the type of `input`.
        """
        return self._apply("reshape", {"input": input}, {"newShape": as_sizes(new_shape)}, label)[0]

    def reverse(self, input: OperandLike, *, axes: Sequence[int] | None = None, label: str = "") -> Operand:
        """The operator `reverse`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4.
        Gives the type of `input`.
        """
        return self._apply("reverse", {"input": input}, {"axes": axes}, label)[0]

    def round_even(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `roundEven`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("roundEven", {"input": input}, {}, label)[0]

    def scatter_elements(
        self, input: OperandLike, indices: OperandLike, updates: OperandLike, *, axis: int = 0, label: str = ""
    ) -> Operand:
        """The operator `scatterElements`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4; rank 1 to 8.
        indices: int32, uint32 or int64; rank 1 to 8.
        updates: the type of `input`; rank 1 to 8.
        Gives the type of `input`; rank 1 to 8.
        """
        return self._apply(
            "scatterElements", {"input": input, "indices": indices, "updates": updates}, {"axis": axis}, label
        )[0]

    def scatter_nd(self, input: OperandLike, indices: OperandLike, updates: OperandLike, *, label: str = "") -> Operand:
        """The operator `scatterND`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4; rank 1 to 8.
        indices: int32, uint32 or int64; rank 1 to 8.
        updates: the type of `input`.
        Gives the type of `input`; rank 1 to 8.
        """
        return self._apply("scatterND", {"input": input, "indices": indices, "updates": updates}, {}, label)[0]

    def shape(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `shape`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4.
        Gives int64; rank 1.
        """
        return self._apply("shape", {"input": input}, {}, label)[0]

    def sigmoid(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `sigmoid`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("sigmoid", {"input": input}, {}, label)[0]

    def sign(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `sign`.

        input: float32, float16, int32, int64 or int8.
        Gives the type of `input`.
        """
        return self._apply("sign", {"input": input}, {}, label)[0]

    def sin(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `sin`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("sin", {"input": input}, {}, label)[0]

    def slice(
        self,
        input: OperandLike,
        starts: Sequence[Size],
        sizes: Sequence[Size],
        *,
        strides: Sequence[int] | None = None,
        label: str = "",
    ) -> Operand:
        """The operator `slice`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4.
        Gives the type of `input`.
        """
        return self._apply(
            "slice", {"input": input}, {"starts": as_sizes(starts), "sizes": as_sizes(sizes), "strides": strides}, label
        )[0]

    def softmax(self, input: OperandLike, axis: int, *, label: str = "") -> Operand:
        """The operator `softmax`.

        input: float32 or float16; rank 1 to 8.
        Gives the type of `input`; rank 1 to 8.
        """
        return self._apply("softmax", {"input": input}, {"axis": axis}, label)[0]

    def softplus(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `softplus`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("softplus", {"input": input}, {}, label)[0]

    def softsign(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `softsign`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("softsign", {"input": input}, {}, label)[0]

    def split(
        self, input: OperandLike, splits: int | Sequence[Size], *, axis: int = 0, label: str = ""
    ) -> list[Operand]:
        """The operator `split`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4; rank 1 to 8.
        Gives the type of `input`; rank 1 to 8.
        """
        return self._apply("split", {"input": input}, {"splits": as_sizes(splits), "axis": axis}, label)

    def sqrt(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `sqrt`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("sqrt", {"input": input}, {}, label)[0]

    def squeeze(self, input: OperandLike, *, axes: Sequence[int] | None = None, label: str = "") -> Operand:
        """The operator `squeeze`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4.
        Gives the type of `input`.
        """
        return self._apply("squeeze", {"input": input}, {"axes": axes}, label)[0]

    def sub(self, a: OperandLike, b: OperandLike, *, label: str = "") -> Operand:
        """The operator `sub`.

        a: float32, float16, int32, uint32, int64, uint64, int8 or uint8.
        b: the type of `a`.
        Gives the type of `a`.
        """
        return self._apply("sub", {"a": a, "b": b}, {}, label)[0]

    def tan(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `tan`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("tan", {"input": input}, {}, label)[0]

    def tanh(self, input: OperandLike, *, label: str = "") -> Operand:
        """The operator `tanh`.

        input: float32 or float16.
        Gives the type of `input`.
        """
        return self._apply("tanh", {"input": input}, {}, label)[0]

    def tile(self, input: OperandLike, repetitions: Sequence[Size], *, label: str = "") -> Operand:
        """The operator `tile`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4.
        Gives the type of `input`.
        """
        return self._apply("tile", {"input": input}, {"repetitions": as_sizes(repetitions)}, label)[0]

    def transpose(self, input: OperandLike, *, permutation: Sequence[int] | None = None, label: str = "") -> Operand:
        """The operator `transpose`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4.
        Gives the type of `input`.
        """
        return self._apply("transpose", {"input": input}, {"permutation": permutation}, label)[0]

    def triangular(self, input: OperandLike, *, upper: bool = True, diagonal: int = 0, label: str = "") -> Operand:
        """The operator `triangular`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4; rank 2 to 8.
        Gives the type of `input`; rank 2 to 8.
        """
        return self._apply("triangular", {"input": input}, {"upper": upper, "diagonal": diagonal}, label)[0]

    def unsqueeze(self, input: OperandLike, axes: Sequence[int], *, label: str = "") -> Operand:
        """The operator `unsqueeze`.

        input: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4.
        Gives the type of `input`.
        """
        return self._apply("unsqueeze", {"input": input}, {"axes": axes}, label)[0]

    def where(
        self, condition: OperandLike, true_value: OperandLike, false_value: OperandLike, *, label: str = ""
    ) -> Operand:
        """The operator `where`.

        condition: uint8.
        true_value: float32, float16, int32, uint32, int64, uint64, int8, uint8, int4 or uint4.
        false_value: the type of `true_value`.
        Gives the type of `true_value`.
        """
        return self._apply(
            "where", {"condition": condition, "trueValue": true_value, "falseValue": false_value}, {}, label
        )[0]
