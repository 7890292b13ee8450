"""Operators that combine elements along axes."""

import numpy as np

from bench.operators.case import Case, literal, normal, per_channel, positive, uniform
from bench.operators.element_wise import IMAGE, image, scores

sequence, logits = normal(8, 128, 768), normal(8, 50257)

REDUCTIONS = [
    *(Case("ReduceSum", sequence, literal(axes)) for axes in ([2], [1], [0], [0, 2], [0, 1, 2])),
    *(Case("ReduceMax", sequence, literal(axes)) for axes in ([2], [1])),
    *(Case("ReduceMean", image, literal(axes)) for axes in ([2, 3], [1])),
    *(
        Case(name, sequence, literal([2]))
        for name in ("ReduceMean", "ReduceMin", "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSumExp")
    ),
    Case("ReduceLogSum", positive(8, 128, 768), literal([2])),
    Case("ReduceProd", uniform(8, 128, 768, low=0.99, high=1.01), literal([2])),
    Case("ReduceSum", normal(100_000, 4), literal([1])),
    Case("ReduceSum", uniform(8, 128, 768, low=0, high=100, dtype=np.int32), literal([2])),
]

ARG_EXTREMES = [
    Case("ArgMax", logits, axis=1, note="axis 1"),
    Case("ArgMax", normal(1, 21, 256, 256), axis=1, note="axis 1"),
    Case("ArgMin", normal(4096, 256), axis=1, note="axis 1"),
]

CUMULATIVE_SUMS = [
    Case("CumSum", logits, literal(1)),
    Case("CumSum", sequence, literal(1)),
    Case("CumSum", sequence, literal(2), exclusive=1, reverse=1, note="exclusive, reversed"),
    Case("CumSum", uniform(64, 512, low=0, high=2, dtype=np.int64), literal(1)),
]

SOFTMAX = [
    *(Case("Softmax", operand) for operand in (scores, normal(1, 12, 197, 197), logits, normal(8732, 21))),
    Case("Softmax", normal(1, 21, 256, 256), axis=1, note="axis 1"),
    *(Case("LogSoftmax", operand) for operand in (normal(200, 5000), normal(8732, 21))),
    Case("LogSoftmax", normal(1, 21, 256, 256), axis=1, note="axis 1"),
]

TOP_K = [
    *(Case("TopK", normal(1, 672_000), literal([k]), results=2) for k in (1, 300, 20_000)),
    Case("TopK", logits, literal([50]), results=2),
    Case("TopK", normal(1, 50257), literal([50257]), results=2),
    *(Case("TopK", normal(4096, 64), literal([k]), results=2) for k in (1, 8)),
    Case("TopK", normal(16384, 8), literal([2]), results=2),
    Case("TopK", normal(1024, 1024), literal([20]), results=2, largest=0, note="smallest"),
    *(Case("TopK", normal(1, 80, 8400), literal([k]), results=2, axis=1, note="axis 1") for k in (1, 5)),
    Case("TopK", uniform(8, 50257, low=0, high=1e9, dtype=np.int32), literal([50]), results=2),
]

NORMALISATIONS = [
    Case("LayerNormalization", sequence, per_channel(768), per_channel(768)),
    Case("LayerNormalization", normal(1, 56, 56, 96), per_channel(96), per_channel(96)),
    Case("InstanceNormalization", image, *[per_channel(IMAGE[1])] * 2),
    Case("BatchNormalization", image, *[per_channel(IMAGE[1])] * 4),
    Case("BatchNormalization", normal(8, 512, 7, 7), *[per_channel(512)] * 4),
]

POOLING = [
    Case("MaxPool", normal(1, 64, 112, 112), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, note="3x3 stride 2"),
    Case("MaxPool", image, kernel_shape=[2, 2], strides=[2, 2], note="2x2 stride 2"),
    Case("MaxPool", normal(1, 256, 20, 20), kernel_shape=[5, 5], pads=[2] * 4, note="5x5"),
    Case("AveragePool", image, kernel_shape=[2, 2], strides=[2, 2], note="2x2 stride 2"),
    Case("AveragePool", normal(1, 192, 35, 35), kernel_shape=[3, 3], pads=[1] * 4, note="3x3"),
    Case("LpPool", image, kernel_shape=[2, 2], strides=[2, 2], p=2, note="2x2 stride 2"),
    Case("GlobalAveragePool", normal(1, 2048, 7, 7)),
    Case("GlobalMaxPool", image),
]
