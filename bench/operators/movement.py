"""Operators that move elements, or blend neighbours."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from bench.job import Array
from bench.operators.case import Case, Operand, constant, distinct_indices, indices, literal, normal, uniform
from bench.operators.element_wise import image
from bench.operators.reductions import sequence

TRANSPOSES = [
    Case("Transpose", operand, perm=order, note=f"to {''.join(map(str, order))}")
    for operand, order in [
        (normal(1024, 1024), [1, 0]),
        (image, [0, 2, 3, 1]),
        (normal(1, 56, 56, 64), [0, 3, 1, 2]),
        (normal(1, 224, 224, 3), [0, 3, 1, 2]),
        (normal(8, 128, 12, 64), [0, 2, 1, 3]),
        (normal(8, 128, 12, 64), [0, 2, 3, 1]),
        (normal(1, 16, 2, 2, 64, 64), [0, 1, 4, 2, 5, 3]),
        (uniform(1, 480, 640, 3, low=0, high=256, dtype=np.uint8), [0, 3, 1, 2]),
    ]
]

COPIES = [
    Case("Concat", image, image, axis=1, note="axis 1"),
    Case("Concat", normal(1, 12, 511, 64), normal(1, 12, 1, 64), axis=2, note="axis 2"),
    Case("Concat", normal(1, 8400, 4), normal(1, 8400, 80), axis=2, note="axis 2"),
    Case("Split", normal(8, 128, 2304), axis=2, num_outputs=3, results=3, note="axis 2, in three"),
    Case("Slice", image, literal([4, 4]), literal([52, 52]), literal([2, 3])),
    Case("Slice", normal(1, 3, 640, 640), literal([0, 0]), literal([640, 640]), literal([2, 3]), literal([2, 2])),
    Case("Slice", sequence, literal([-1]), literal([-769]), literal([2]), literal([-1])),
    *(Case("Pad", image, literal([0, 0, 2, 2] * 2), mode=mode, note=mode) for mode in ("constant", "edge", "reflect")),
    Case("Tile", normal(1, 128, 768), literal([8, 1, 1])),
    Case("Tile", normal(4096, 16), literal([1, 8])),
    Case("Expand", normal(1, 64, 1, 1), literal([1, 64, 56, 56])),
    Case("Expand", normal(1, 4, 1, 512, 64), literal([1, 4, 3, 512, 64])),
    Case("Trilu", normal(12, 256, 256), upper=0, note="lower"),
]

GATHERS = [
    Case("Gather", constant(normal(30522, 384)), indices(8, 128, below=30522)),
    Case("Gather", sequence, indices(64, below=128), axis=1, note="axis 1"),
    Case("Gather", sequence, indices(256, below=768), axis=2, note="axis 2"),
    Case("GatherElements", normal(1024, 512), indices(1024, 128, below=512), axis=1, note="axis 1"),
    Case("GatherElements", normal(1024, 512), indices(256, 512, below=1024), axis=0, note="axis 0"),
    Case("GatherND", normal(128, 128, 64), indices(4096, 2, below=128)),
    Case("GatherND", normal(512, 512), indices(65536, 2, below=512)),
]

SCATTERS = [
    *(
        Case(
            "ScatterElements",
            normal(1024, 512),
            distinct_indices(*shape, below=(1024, 512)[axis], axis=axis),
            normal(*shape),
            axis=axis,
            note=f"axis {axis}",
        )
        for shape, axis in [((1024, 128), 1), ((256, 512), 0)]
    ),
    Case("ScatterND", normal(4096, 256), distinct_indices(512, 1, below=4096, axis=0), normal(512, 256)),
    Case("ScatterND", normal(262144), distinct_indices(32768, 1, below=262144, axis=0), normal(32768)),
]


def interpolate(sizes: Sequence[int], x: Array) -> Array:
    """Linearly, in float64. ONNX Runtime finds positions in float32, and so is 1e-4 of a pixel off in a wide image."""
    for axis, (before, after) in enumerate(zip(x.shape, sizes, strict=True)):
        positions = np.clip((np.arange(after) + 0.5) * before / after - 0.5, 0, before - 1)
        low, high = (x.take(nearest(positions).astype(int), axis) for nearest in (np.floor, np.ceil))
        share = (positions % 1).reshape(-1, *[1] * (x.ndim - 1 - axis))
        x = low * (1 - share) + high * share
    return x.astype(np.float32)


def resize(operand: Operand, sizes: Sequence[int], mode: str) -> Case:
    exact = partial(interpolate, sizes) if mode == "linear" else None
    return Case("Resize", operand, None, None, literal(sizes), mode=mode, note=mode, exact=exact)


RESAMPLING = [
    resize(operand, sizes, mode)
    for operand, sizes, mode in [
        (normal(1, 128, 40, 40), [1, 128, 80, 80], "nearest"),
        (normal(1, 128, 40, 40), [1, 128, 80, 80], "linear"),
        (normal(1, 21, 65, 65), [1, 21, 513, 513], "linear"),
        (normal(1, 3, 720, 1280), [1, 3, 224, 224], "linear"),
        (normal(1, 40, 40, 128), [1, 80, 80, 128], "linear"),
    ]
]


def resize_with(operand: Operand, sizes: Sequence[int], mode: str, **options: Any) -> Case:
    note = " ".join([mode, *(value if isinstance(value, str) else name for name, value in options.items())])
    return Case("Resize", operand, None, None, literal(sizes), mode=mode, note=note, **options)


def octets(*shape: int) -> Operand:
    return uniform(*shape, low=0, high=256, dtype=np.uint8)


# At these sizes ONNX Runtime's own positions are near enough.
RESAMPLING += [
    *(
        resize_with(operand, sizes, "nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor")
        for operand, sizes in [
            (normal(1, 64, 40, 40), [1, 64, 80, 80]),
            (octets(1, 64, 40, 40), [1, 64, 80, 80]),
            (normal(1, 64, 20, 20), [1, 64, 80, 80]),
            (normal(1, 40, 40, 64), [1, 80, 80, 64]),
        ]
    ),
    resize_with(normal(1, 3, 720, 1280), [1, 3, 360, 320], "nearest"),
    resize_with(normal(1, 3, 96, 96), [1, 3, 256, 256], "nearest", nearest_mode="floor"),
    resize_with(octets(1, 720, 1280, 3), [1, 360, 320, 3], "nearest"),
    resize_with(octets(1, 180, 320, 3), [1, 720, 1280, 3], "nearest"),
    resize_with(normal(1, 8, 16, 32, 32), [1, 8, 32, 64, 64], "nearest"),
    resize_with(normal(1, 64, 33, 33), [1, 64, 129, 129], "linear", coordinate_transformation_mode="align_corners"),
    resize_with(normal(1, 180, 320, 3), [1, 360, 640, 3], "linear"),
    resize_with(normal(1, 720, 1280, 3), [1, 192, 256, 3], "linear"),
    resize_with(normal(1, 8, 16, 32, 32), [1, 8, 32, 64, 64], "linear"),
    resize_with(normal(1, 80, 500), [1, 80, 2000], "linear"),
    resize_with(normal(1, 3, 128, 128), [1, 3, 512, 512], "cubic"),
    resize_with(normal(1, 3, 720, 1280), [1, 3, 192, 256], "cubic"),
    resize_with(normal(1, 3, 720, 1280), [1, 3, 192, 256], "linear", antialias=1, exclude_outside=1),
    resize_with(normal(1, 720, 1280, 3), [1, 192, 256, 3], "linear", antialias=1, exclude_outside=1),
    resize_with(normal(1, 3, 720, 1280), [1, 3, 192, 256], "cubic", antialias=1, exclude_outside=1),
]

FOLDS = [
    Case("Col2Im", normal(1, 288, 4096), literal([64, 64]), literal([3, 3]), pads=[1] * 4),
    Case("Col2Im", normal(1, 576, 784), literal([56, 56]), literal([3, 3]), pads=[1] * 4, strides=[2, 2]),
    Case("Col2Im", normal(4, 768, 196), literal([224, 224]), literal([16, 16]), strides=[16, 16]),
    Case("Col2Im", normal(1, 1024, 200), literal([1, 51968]), literal([1, 1024]), strides=[1, 256]),
]
