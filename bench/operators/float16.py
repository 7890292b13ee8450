"""One operator of each main kind in float16."""

import numpy as np

from bench.operators.case import Case, literal, normal, per_channel, weights
from bench.operators.element_wise import IMAGE, SCORES
from bench.operators.products import conv

image, sequence = normal(*IMAGE, dtype=np.float16), normal(8, 128, 768, dtype=np.float16)

FLOAT16 = [
    Case("Add", image, image),
    *(Case(name, image) for name in ("Relu", "Sigmoid")),
    Case("ReduceMean", sequence, literal([2])),
    Case("Softmax", normal(*SCORES, dtype=np.float16)),
    Case("LayerNormalization", sequence, *[per_channel(768, dtype=np.float16)] * 2),
    Case("Transpose", image, perm=[0, 2, 3, 1], note="to 0231"),
    Case("MaxPool", image, kernel_shape=[2, 2], strides=[2, 2], note="2x2 stride 2"),
    *(Case("MatMul", normal(rows, 768, dtype=np.float16), weights(768, 3072, dtype=np.float16)) for rows in (1, 128)),
    conv(64, 64, 56, 3, dtype=np.float16),
]
