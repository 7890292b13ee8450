"""Operators whose every result element comes from one element of each operand."""

import numpy as np
from onnx import TensorProto

from bench.operators.case import Case, booleans, constant, literal, normal, per_channel, positive, uniform

IMAGE = (1, 64, 56, 56)  # 0.8 MB: a feature map that stays in the cache.
TOKENS = (8, 128, 3072)  # 12.6 MB: a transformer's hidden layer, which does not.
SCORES = (1, 12, 128, 128)

image, tokens, scores = normal(*IMAGE), normal(*TOKENS), normal(*SCORES)
integers = uniform(*IMAGE, low=1, high=1000, dtype=np.int32)
octets = uniform(*IMAGE, low=0, high=256, dtype=np.uint8)
longs = uniform(*IMAGE, low=0, high=100, dtype=np.int64)
scale, zero_point = literal(0.02, np.float32), literal(128, np.uint8)

UNARY = [
    *(Case(name, image) for name in ("Abs", "Neg", "Sign", "Ceil", "Floor", "Round", "Exp", "Erf", "Sin", "Cos")),
    Case("Tan", uniform(*IMAGE, low=-1.5, high=1.5)),
    *(Case("Sin", uniform(*IMAGE, low=0, high=high), note=f"up to {high:g}") for high in (1e5, 1e7, 1e20)),
    *(Case(name, positive(*IMAGE)) for name in ("Log", "Sqrt", "Reciprocal")),
    *(Case(name, tokens) for name in ("Neg", "Exp")),
]

ACTIVATIONS = [
    *(Case(name, image) for name in ("Relu", "LeakyRelu", "Elu", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh")),
    *(Case(name, image) for name in ("Softplus", "Softsign", "Gelu")),
    Case("Clip", image, literal(0, np.float32), literal(6, np.float32)),
    Case("PRelu", image, per_channel(64, 1, 1)),
    *(Case(name, tokens) for name in ("Relu", "Gelu")),
]

BINARY = [
    *(Case(name, image, image) for name in ("Add", "Sub", "Mul", "Max", "Min")),
    Case("Div", image, positive(*IMAGE)),
    Case("Pow", positive(*IMAGE), image),
    Case("Pow", image, literal(2, np.float32)),
    Case("Add", tokens, tokens),
    *(Case(name, integers, integers) for name in ("Add", "Mul", "Div")),
    Case("Add", longs, longs),
]

BROADCAST = [
    Case("Mul", image, literal(0.5, np.float32)),
    Case("Mul", image, normal(1, 64, 1, 1)),
    Case("Add", tokens, constant(normal(3072))),
    Case("Sub", tokens, normal(8, 128, 1)),
    Case("Add", scores, normal(1, 1, 1, 128)),
    Case("Mul", normal(1024, 1), normal(1, 1024)),
    Case("Sub", normal(1, 224, 224, 3), constant(normal(3))),
]

COMPARISONS = [
    *(Case(name, image, image) for name in ("Equal", "Greater", "LessOrEqual")),
    Case("Greater", image, literal(0, np.float32)),
    Case("Equal", longs, longs),
    *(Case(name, image) for name in ("IsNaN", "IsInf")),
    *(Case(name, booleans(*IMAGE), booleans(*IMAGE)) for name in ("And", "Or", "Xor")),
    Case("Not", booleans(*IMAGE)),
    Case("Where", booleans(*IMAGE), image, image),
    Case("Where", booleans(1, 1, 128, 128), scores, literal(-10000, np.float32)),
]

CASTS = [
    Case("Cast", operand, to=target, note=f"to {TensorProto.DataType.Name(target).lower()}")
    for operand, target in [
        (uniform(*IMAGE, low=-1000, high=1000), TensorProto.INT32),
        (uniform(*IMAGE, low=-1000, high=1000), TensorProto.INT64),
        (uniform(*IMAGE, low=0, high=255), TensorProto.UINT8),
        (image, TensorProto.FLOAT16),
        (normal(*IMAGE, dtype=np.float16), TensorProto.FLOAT),
        (integers, TensorProto.FLOAT),
        (octets, TensorProto.FLOAT),
        (longs, TensorProto.FLOAT),
        (longs, TensorProto.INT32),
        (booleans(*IMAGE), TensorProto.FLOAT),
    ]
]

_row_scales = constant(uniform(768, low=0.01, high=0.03))
_row_zeros = constant(uniform(768, low=-8, high=8, dtype=np.int8))
_signed_matrix = uniform(768, 768, low=-128, high=128, dtype=np.int8)
_block_scales = constant(uniform(768, 24, low=0.01, high=0.03))

QUANTISATION = [
    Case("QuantizeLinear", image, scale, zero_point),
    Case("QuantizeLinear", tokens, scale, zero_point),
    Case("QuantizeLinear", normal(768, 768), _row_scales, _row_zeros, axis=0, note="by row"),
    Case("DequantizeLinear", octets, scale, zero_point),
    Case("DequantizeLinear", _signed_matrix, _row_scales, _row_zeros, axis=0, note="by row"),
    Case("DequantizeLinear", _signed_matrix, _block_scales, axis=1, block_size=32, note="by block"),
]
