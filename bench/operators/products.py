"""Operators that sum products."""

from functools import partial

import numpy as np
import numpy.typing as npt

from bench.operators.case import Case, normal, per_channel, unlabelled, weights


def conv(
    inputs: int,
    outputs: int,
    side: int,
    size: int,
    stride: int = 1,
    group: int = 1,
    dilation: int = 1,
    dtype: npt.DTypeLike = np.float32,
) -> Case:
    settings = {"stride": stride, "groups": group, "dilation": dilation}
    return Case(
        "Conv",
        normal(1, inputs, side, side, dtype=dtype),
        weights(outputs, inputs // group, size, size, dtype=dtype),
        per_channel(outputs, dtype=dtype),
        strides=[stride] * 2,
        group=group,
        dilations=[dilation] * 2,
        pads=[size // 2 * dilation] * 4,
        note=", ".join(f"{name} {value}" for name, value in settings.items() if value != 1),
    )


def transposed_conv(inputs: int, outputs: int, side: int, size: int) -> Case:
    operands = normal(1, inputs, side, side), weights(inputs, outputs, size, size), per_channel(outputs)
    return Case("ConvTranspose", *operands, strides=[2, 2], pads=[size // 2 - 1] * 4, note="stride 2")


def recurrent(op_type: str, steps: int, batch: int, width: int, direction: str = "forward") -> Case:
    directions, gates = 2 if direction == "bidirectional" else 1, {"GRU": 3, "LSTM": 4}[op_type] * width
    matrix, bias = unlabelled(weights(directions, gates, width)), unlabelled(weights(directions, 2 * gates))
    sequence = normal(steps, batch, width)
    return Case(op_type, sequence, matrix, matrix, bias, hidden_size=width, direction=direction, note=direction)


def attention(heads: int, shared: int, queries: int, keys: int, is_causal: bool = False) -> Case:
    query, key, value = normal(1, heads, queries, 64), normal(1, shared, keys, 64), normal(1, shared, keys, 64)
    note = "causal" if is_causal else ""
    return Case("Attention", query, key, unlabelled(value), is_causal=int(is_causal), opset=23, note=note)


CONVOLUTIONS = [
    conv(3, 64, 224, 7, stride=2),
    conv(64, 64, 56, 3),
    conv(128, 256, 28, 3, stride=2),
    conv(512, 512, 7, 3),
    conv(64, 256, 56, 1),
    conv(1024, 256, 14, 1),
    conv(256, 256, 33, 3, dilation=6),
    conv(64, 3, 128, 3),
]

GROUPED_CONVOLUTIONS = [
    conv(128, 128, 56, 3, group=32),
    conv(512, 512, 14, 3, group=32),
    conv(240, 240, 28, 1, group=3),
    conv(144, 144, 56, 3, group=144),
    conv(96, 96, 112, 3, stride=2, group=96),
    conv(672, 672, 14, 5, group=672),
    conv(96, 96, 56, 7, group=96),
]

TRANSPOSED_CONVOLUTIONS = [
    transposed_conv(256, 128, 28, 2),
    transposed_conv(256, 128, 16, 4),
    transposed_conv(64, 3, 64, 4),
    *(
        Case("ConvTranspose", operand, taps, strides=strides, note=f"stride {strides[0]}")
        for operand, taps, strides in [
            (normal(1, 1026, 100), weights(1026, 1, 1024), [256]),
            (normal(1, 512, 2000), weights(512, 1, 16), [8]),
            (normal(1, 56, 96, 96), weights(56, 1, 9, 9), [3, 3]),
            (normal(1, 21, 32, 32), weights(21, 21, 16, 16), [8, 8]),
            (normal(1, 16, 16, 16, 16), weights(16, 2, 4, 4, 4), [2, 2, 2]),
        ]
    ),
]

MATRIX_PRODUCTS = [
    *(Case("MatMul", normal(rows, 768), weights(768, 3072)) for rows in (1, 8, 128)),
    Case("MatMul", normal(512, 512), normal(512, 512)),
    Case("MatMul", normal(12, 128, 64), normal(12, 64, 128)),
    Case("MatMul", normal(12, 1, 512), normal(12, 512, 64)),
    Case("MatMul", normal(4096, 1024), normal(1024, 1)),
    Case("Gemm", normal(1, 2048), weights(1000, 2048), per_channel(1000), transB=1, note="B transposed"),
    Case("Gemm", normal(512, 256), normal(512, 256), transA=1, note="A transposed"),
]

doubles = partial(normal, dtype=np.float64)

FLOAT64_PRODUCTS = [
    *(Case("MatMul", doubles(rows, 512), weights(512, 512, dtype=np.float64)) for rows in (1, 256)),
    Case("MatMul", doubles(512, 1024), doubles(1024, 512)),
    Case("MatMul", doubles(12, 128, 64), doubles(12, 64, 128)),
    Case("MatMul", doubles(1, 1024), doubles(1024, 1024)),
    Case("Gemm", doubles(1, 1024), doubles(1024, 1024), transB=1, note="B transposed"),
    *(Case("MatMul", doubles(10000, 30), weights(30, columns, dtype=np.float64)) for columns in (1, 10)),
    Case("Gemm", doubles(256, 100), weights(64, 100, dtype=np.float64), per_channel(64, dtype=np.float64), transB=1),
    Case("Einsum", doubles(8, 100, 64), doubles(8, 100, 64), equation="bid,bjd->bij", note="bid,bjd->bij"),
]

ATTENTION = [
    attention(12, 12, 197, 197),
    attention(4, 4, 2048, 2048),
    attention(4, 4, 2048, 2048, is_causal=True),
    attention(9, 3, 1, 2048),
]

RECURRENT = [
    recurrent(op_type, *sizes, direction=direction)
    for op_type in ("LSTM", "GRU")
    for sizes, direction in [((100, 1, 256), "forward"), ((50, 16, 128), "bidirectional"), ((1, 1, 512), "forward")]
]
