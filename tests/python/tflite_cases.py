"""A small .tflite file for each operator that weft reads, in each kind of arithmetic that has a kernel of its own."""

from functools import partial

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from tflite_support import Graph, table

CASES = {}
# These may be a step from the reference kernel, which approximates what LiteRT's other kernels and weft compute.
WITHIN_A_STEP = ("SOFTMAX", "L2_NORMALIZATION", "SQUARED_DIFFERENCE", "RSQRT", "DIV", "ABS", "FULLY_CONNECTED-int16")
IMAGE = [2, 7, 6, 4]
SAME, VALID, RELU, RELU6, TANH = 0, 1, 1, 3, 4
INTEGERS = ("int8", "uint8")
STRIDES = {"strideW": 2, "strideH": 1}


def all_cases():
    return {name: make() for name, make in CASES.items()}


def draw(shape, dtype="float32"):
    random = np.random.default_rng(list(shape))
    if np.dtype(dtype).kind == "f":
        return (random.standard_normal(shape) / 2).astype(dtype)
    return random.integers(max(np.iinfo(dtype).min + 1, -3000), min(np.iinfo(dtype).max, 3000), shape).astype(dtype)


def scaled(dtype, scale, zero):
    """For a tensor of that type, from the numbers for int8."""
    return {"int8": (scale, zero), "uint8": (scale, zero + 128), "int16": (scale / 256, 0)}.get(dtype)


def plain(
    name, inputs, types=("float32",), options=None, *, results=None, variant="", result_scale=(0.047, -9), **fields
):
    """A list among `inputs` is an input's shape, a function makes a tensor, and anything else is a constant."""

    def make(dtype):
        graph = Graph()
        scales = iter([(0.031, 5), (0.043, -20), (0.02, 0)])
        moves = result_scale is None
        given = [
            graph.input(x, dtype, scaled(dtype, *((0.031, 5) if moves else next(scales))))
            if isinstance(x, list)
            else x(graph, dtype)
            if callable(x)
            else x
            for x in inputs
        ]
        outputs = [
            graph.tensor([], each or dtype, scaled(each or dtype, *(result_scale or (0.031, 5))))
            for each in results or [None]
        ]
        return graph.finish(*graph.op(name, given, outputs, options, **fields))

    for dtype in types:
        CASES["-".join(filter(None, [name, variant, dtype]))] = partial(make, dtype)


def of(shape, dtype):
    return lambda graph, _: graph.input(shape, dtype)


def ints(*numbers):
    return np.array(numbers, "int32")


def weights(shape, axis=0, *, stored=None, per_channel=True):
    def make(graph, dtype):
        kind = stored or ("int8" if dtype == "int16" else dtype)
        scales = np.linspace(0.001, 0.003, shape[axis] if per_channel and kind == "int8" else 1)
        return graph.constant(draw(shape, kind), {"int8": (scales, 0, axis), "uint8": (scales, 140)}.get(kind))

    return make


def bias(count, *, per_channel=True):
    def make(graph, dtype):
        scales = (
            np.linspace(0.001, 0.003, count if per_channel and dtype != "uint8" else 1) * scaled(dtype, 0.031, 0)[0]
            if dtype != "float32"
            else None
        )
        return graph.constant(draw([count], {"float32": "float32", "int16": "int64"}.get(dtype, "int32")), scales)

    return make


ALL = ("float32", *INTEGERS)
WIDE = (*ALL, "int16")
MOVED = ("float32", "int8")
move = partial(plain, result_scale=None)

for name in (
    "CEIL",
    "COS",
    "ELU",
    "EXP",
    "FLOOR",
    "NEG",
    "ROUND",
    "SIGN",
    "SIN",
    "SQUARE",
    "ZEROS_LIKE",
    "RELU_0_TO_1",
    "ABS",
):
    plain(name, [IMAGE])
for name in ("LOG", "SQRT", "RSQRT"):
    plain(name, [lambda graph, _: graph.op("EXP", [graph.input(IMAGE)], graph.tensor(IMAGE))])
for name in ("RELU", "RELU6", "RELU_N1_TO_1", "HARD_SWISH"):
    plain(name, [[3, 700]], ALL)
plain("LEAKY_RELU", [[3, 700]], ALL, "LeakyRelu", alpha=0.2)
plain("GELU", [[3, 700]], MOVED, "Gelu")
plain("GELU", [[3, 700]], options="Gelu", approximate=True, variant="tanh")
plain("LOGISTIC", [[3, 700]], ALL, result_scale=(1 / 256, -128))
plain("TANH", [[3, 700]], ALL, result_scale=(1 / 128, 0))
plain("SOFTMAX", [[30, 7]], ALL, "Softmax", beta=1.5, result_scale=(1 / 256, -128))
plain("LOG_SOFTMAX", [[30, 7]])
plain("L2_NORMALIZATION", [IMAGE], ALL, "L2Norm", result_scale=(1 / 128, 0))
plain(
    "LOCAL_RESPONSE_NORMALIZATION", [IMAGE], options="LocalResponseNormalization", radius=1, bias=2, alpha=0.3, beta=0.7
)
plain("QUANTIZE", [of([3, 700], "float32")], WIDE[1:], variant="floats")
plain("QUANTIZE", [[3, 700]], WIDE[1:], results=["int8"])
plain("DEQUANTIZE", [[3, 700]], WIDE[1:], results=["float32"])
plain("FAKE_QUANT", [IMAGE], options="FakeQuant", min=-1.1, max=0.9, numBits=8)
plain("CAST", [IMAGE], results=["int32"])
for name in ("ADD", "SUB", "MUL"):
    plain(name, [IMAGE, [6, 1]], (*WIDE, "int32"), name.title(), fusedActivationFunction=RELU)
    plain(name, [[3, 700], [3, 700]], ALL, name.title(), variant="whole")
for name in ("DIV", "FLOOR_DIV", "FLOOR_MOD"):
    plain(name, [IMAGE, lambda graph, dtype: graph.constant(np.array([3, -2, 5, -7], dtype))], ("float32", "int32"))
for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
    plain(name, [IMAGE, [4]], ("int32",), results=["bool"])
for name in ("LOGICAL_AND", "LOGICAL_OR"):
    plain(name, [IMAGE, [4]], ("bool",))
plain("LOGICAL_NOT", [IMAGE], ("bool",))
plain("BITWISE_XOR", [IMAGE, [4]], ("int32",))
plain("RIGHT_SHIFT", [IMAGE, ints(0, 1, 2, 3)], ("int32",))
plain("BITCAST", [IMAGE], ("int32",), results=["uint32"])
plain("POW", [IMAGE, 2.0])
plain("PRELU", [IMAGE, [4]], ALL)
plain("SQUARED_DIFFERENCE", [IMAGE, [4]], MOVED)
plain("ADD_N", [IMAGE, IMAGE, IMAGE])
plain("BUCKETIZE", [IMAGE], options="Bucketize", boundaries=[-1, 0, 0.5], results=["int32"])
for name in ("MAXIMUM", "MINIMUM"):
    move(name, [IMAGE, [4]], MOVED)
move("SELECT", [of([2], "bool"), IMAGE, IMAGE])
move("SELECT_V2", [of([4], "bool"), IMAGE, [6, 1]], MOVED)
for name in ("MEAN", "SUM"):
    plain(name, [IMAGE, ints(1, -2, 1)], (*ALL, "int32"), "Reducer", keepDims=name == "MEAN")
for name, dtype in (("MAX", "int8"), ("MIN", "float32"), ("PROD", "float32"), ("ANY", "bool"), ("ALL", "bool")):
    move(f"REDUCE_{name}", [IMAGE, ints(-1)], (dtype,), "Reducer")
for name in ("ArgMax", "ArgMin"):
    plain(
        f"ARG_{name[3:].upper()}", [[40, 90], ints(1)], ALL, name, results=["int64"], outputType=schema.TensorType.INT64
    )
plain("CUMSUM", [IMAGE, 1], options="Cumsum", exclusive=True, reverse=True)

WINDOW = {"dilationWFactor": 1, "dilationHFactor": 2, **STRIDES}
for padding, variant in ((SAME, "same"), (VALID, "valid")):
    plain(
        "CONV_2D",
        [IMAGE, weights([20, 3, 2, 4]), bias(20)],
        WIDE,
        "Conv2D",
        variant=variant,
        padding=padding,
        fusedActivationFunction=RELU6 * padding,
        **WINDOW,
    )
    plain(
        "DEPTHWISE_CONV_2D",
        [IMAGE, weights([1, 3, 3, 4 << padding], 3), bias(4 << padding)],
        WIDE,
        "DepthwiseConv2D",
        variant=variant,
        padding=padding,
        depthMultiplier=1 << padding,
        **WINDOW,
    )
    size = ints(2, 7, 12, 5) if padding == SAME else ints(2, 9, 13, 5)
    plain(
        "TRANSPOSE_CONV",
        [size, weights([5, 3, 3, 4]), IMAGE, bias(5)],
        ALL,
        "TransposeConv",
        variant=variant,
        padding=padding,
        **STRIDES,
    )
    for name, types in (("AVERAGE", WIDE), ("MAX", WIDE), ("L2", ("float32",))):
        move(
            f"{name}_POOL_2D",
            [IMAGE],
            types,
            "Pool2D",
            variant=variant,
            padding=padding,
            filterWidth=3,
            filterHeight=2,
            fusedActivationFunction=RELU * padding,
            **STRIDES,
        )
plain("CONV_2D", [IMAGE, weights([6, 3, 3, 2]), bias(6)], MOVED, "Conv2D", variant="groups", **STRIDES)
plain("CONV_3D", [[1, 5, 7, 6, 4], weights([2, 3, 3, 4, 5]), bias(5)], options="Conv3D", strideD=2, **STRIDES)
plain(
    "FULLY_CONNECTED", [IMAGE, weights([9, 24], per_channel=False), bias(9, per_channel=False)], WIDE, "FullyConnected"
)
plain(
    "FULLY_CONNECTED",
    [[5, 70, 4], weights([19, 4]), bias(19)],
    MOVED,
    "FullyConnected",
    variant="kept",
    keepNumDims=True,
)
plain("BATCH_MATMUL", [IMAGE, [7, 5, 4]], MOVED, "BatchMatMul", adjY=True)
for each in (False, True):
    variant = "hybrid-asymmetric" if each else "hybrid"
    hybrid = partial(weights, stored="int8", per_channel=each)
    plain("CONV_2D", [IMAGE, hybrid([5, 3, 3, 4]), bias(5)], options="Conv2D", variant=variant, **STRIDES)
    plain(
        "FULLY_CONNECTED",
        [[3, 24], hybrid([9, 24]), bias(9)],
        options="FullyConnected",
        variant=variant,
        asymmetricQuantizeInputs=each,
    )
    plain("EMBEDDING_LOOKUP", [ints(3, 0, 3), hybrid([9, 24])], variant=variant)
plain(
    "DEPTHWISE_CONV_2D",
    [IMAGE, weights([1, 3, 3, 4], 3, stored="int8"), bias(4)],
    options="DepthwiseConv2D",
    variant="hybrid",
    depthMultiplier=1,
    **STRIDES,
)
for variant, fields in (("plain", {}), ("corners", {"alignCorners": True}), ("centres", {"halfPixelCenters": True})):
    move(
        "RESIZE_BILINEAR",
        [IMAGE, ints(13 if variant == "corners" else 14, 3)],
        ALL,
        "ResizeBilinear",
        variant=variant,
        **fields,
    )
    move("RESIZE_NEAREST_NEIGHBOR", [IMAGE, ints(14, 11)], MOVED, "ResizeNearestNeighbor", variant=variant, **fields)

move("RESHAPE", [IMAGE, ints(-1, 8)], MOVED)
move("RESHAPE", [IMAGE], options="Reshape", variant="old", newShape=[4, -1])
move("SQUEEZE", [[1, 3, 1]], options="Squeeze", squeezeDims=[-1])
move("EXPAND_DIMS", [IMAGE, -2])
move("TRANSPOSE", [IMAGE, ints(3, 0, -2, 1)], MOVED)
move("REVERSE_V2", [IMAGE, ints(1)])
move("TILE", [IMAGE, ints(1, 2, 1, 3)])
move("BROADCAST_TO", [[6, 1], ints(*IMAGE)])
move("BROADCAST_ARGS", [ints(6, 1), ints(3, 1, 4)], ("int32",))
move("CONCATENATION", [IMAGE, [2, 7, 6, 1]], MOVED, "Concatenation", axis=-1)
plain("CONCATENATION", [IMAGE, [2, 7, 6, 9]], ("uint8",), "Concatenation", axis=3)
move("PACK", [IMAGE, IMAGE], MOVED, "Pack", valuesCount=2, axis=-1)
move("UNPACK", [IMAGE], MOVED, "Unpack", results=[None] * 2, num=2)
move("SPLIT", [2, IMAGE], MOVED, "Split", results=[None] * 3, numSplits=3)
move("SPLIT_V", [IMAGE, ints(2, -1), 1], options="SplitV", results=[None] * 2, numSplits=2)
move("SLICE", [IMAGE, ints(0, 2, 1, 0), ints(1, -1, 3, 4)], MOVED)
move(
    "STRIDED_SLICE",
    [IMAGE, ints(1, -2, 0, 9), ints(0, 0, -1, 0), ints(1, -2, 2, -1)],
    MOVED,
    "StridedSlice",
    shrinkAxisMask=1,
    endMask=8,
)
move(
    "STRIDED_SLICE",
    [IMAGE, ints(0, 0, 1), ints(0, 0, 3), ints(1, 1, 1)],
    options="StridedSlice",
    variant="ellipsis",
    newAxisMask=1,
    ellipsisMask=2,
)
SIDES = ints([0, 0], [1, 2], [3, 0], [0, 1])
move("PAD", [IMAGE, SIDES], MOVED)
move("PADV2", [IMAGE, SIDES, 1.5])
move("PADV2", [IMAGE, SIDES, [1]], variant="given")
for mode in (0, 1):
    move("MIRROR_PAD", [IMAGE, SIDES], options="MirrorPad", variant=str(mode), mode=mode)
move("DEPTH_TO_SPACE", [[2, 3, 5, 8]], MOVED, "DepthToSpace", blockSize=2)
move("SPACE_TO_DEPTH", [[2, 4, 6, 3]], MOVED, "SpaceToDepth", blockSize=2)
move("SPACE_TO_BATCH_ND", [IMAGE, ints(2, 3), ints([1, 0], [1, 2])], MOVED)
move("BATCH_TO_SPACE_ND", [[12, 4, 3, 2], ints(2, 3), ints([1, 0], [1, 2])], MOVED)
move("FILL", [ints(2, 3), []])
move("RANGE", [9, -3, -4], ("int32",))
move("SHAPE", [IMAGE], options="Shape", results=["int32"], outType=schema.TensorType.INT32)
move("RANK", [IMAGE], results=["int32"])
move("GATHER", [IMAGE, ints([5, 0], [2, 2])], MOVED, "Gather", axis=2)
move("GATHER", [IMAGE, ints([5, 0, 1], [2, 2, 4])], options="Gather", variant="batch", axis=2, batchDims=1)
move("GATHER_ND", [IMAGE, ints([1, 6], [0, 2])])
move("SCATTER_ND", [ints([1], [3], [1]), [3, 4], ints(5, 4)])
move("SPARSE_TO_DENSE", [ints([0, 1], [2, 3]), ints(3, 4), [2], 0.5], options="SparseToDense")
move("SEGMENT_SUM", [[4, 3], ints(0, 0, 1, 2)])
for name in ("SUM", "PROD", "MAX", "MIN"):
    move(f"UNSORTED_SEGMENT_{name}", [[4, 3], ints(2, -1, 0, 2), ints(3)])
move("DYNAMIC_UPDATE_SLICE", [IMAGE, [2, 2, 3, 4], of([4], "int32")])
move("ONE_HOT", [of([5, 3], "int32"), 6, 2.0, -1.0], options="OneHot", axis=1)
move("REVERSE_SEQUENCE", [IMAGE, ints(3, 6)], options="ReverseSequence", seqDim=2)
move("TOPK_V2", [IMAGE, 2], results=[None, "int32"])
move("WHERE", [[5, 6]], ("bool",), results=["int64"])
move("UNIQUE", [[30]], ("int32",), "Unique", results=[None, "int32"])
BOXES = np.abs(draw([20, 4])) + np.float32([0, 0, 1, 1])
move("NON_MAX_SUPPRESSION_V4", [BOXES, [20], 12, 0.4, -0.5], results=["int32", "int32"])
move("NON_MAX_SUPPRESSION_V5", [BOXES, [20], 12, 0.4, -0.5, 0.0], results=["int32", None, "int32"])
for regular in (False, True):
    SETTINGS = {
        "max_detections": 4,
        "max_classes_per_detection": 1 if regular else 2,
        "num_classes": 3,
        "use_regular_nms": regular,
    }
    SETTINGS |= {
        "nms_score_threshold": -9.0,
        "nms_iou_threshold": 0.6,
        "y_scale": 10.0,
        "x_scale": 8.0,
        "h_scale": 5.0,
        "w_scale": 4.0,
    }
    plain(
        "TFLite_Detection_PostProcess",
        [[1, 20, 4], [1, 20, 4], BOXES],
        results=[None] * 4,
        variant=f"regular-{regular}",
        custom=flexbuffers.Dumps(SETTINGS),
    )


def case(function):
    CASES[function.__name__] = function
    return function


def lstm(kind, steps, *, extras=False, coupled=False, norms=False):
    graph = Graph()
    is_integer = kind == "int8"
    # In integers, LiteRT walks the peepholes by the number of units, which is only right if there are as many cells.
    cells, units = 8, 5 if extras and not is_integer else 8

    def matrix(*shape, dtype="int8", scale=0.004):
        return graph.constant(
            draw(shape) if kind == "float32" else draw(shape, dtype), None if kind == "float32" else scale
        )

    def vector(size, scale):
        return graph.constant(draw([size], "int32") if is_integer else draw([size]), scale if is_integer else None)

    def gates(make, count=4):
        return [None if coupled else make(), *(make() for _ in range(count - 1))]

    def activation(shape, dtype, scale, **fields):
        return graph.tensor(shape, dtype if is_integer else "float32", scale if is_integer else None, **fields)

    peephole = partial(matrix, cells, dtype="int16" if is_integer else "int8", scale=1e-4 if is_integer else 0.004)
    inputs = [graph.input([2, steps, 6], *(("int8", (0.02, 3)) if is_integer else ()))]
    inputs += gates(lambda: matrix(cells, 6)) + gates(lambda: matrix(cells, units))
    inputs += (gates(peephole, 3) if extras else [None] * 3) + gates(lambda: vector(cells, 8e-5))
    inputs += [matrix(units, cells), vector(units, 3e-5)] if extras else [None] * 2
    inputs += [
        activation([2, units], "int8", (1 / 128, -2), isVariable=True),
        activation([2, cells], "int16", 2**-12, isVariable=True),
    ]
    inputs += gates(lambda: vector(cells, None)) if norms else [None] * 4
    inner = [graph.tensor([0], "int8", (1 / 128, 0 if extras else -2)) for _ in range(5 * is_integer)]
    fields = {"fusedActivationFunction": TANH, "cellClip": 1.5, "projClip": 0.5 * extras, "intermediates": inner}
    return graph.finish(
        graph.op(
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            inputs,
            activation([], "int8", (1 / 128, -2)),
            "UnidirectionalSequenceLSTM",
            **fields,
        )
    )


for kind in ("float32", "hybrid", "int8"):
    CASES[f"lstm-{kind}"] = partial(lstm, kind, 5)
    CASES[f"lstm-long-{kind}"] = partial(lstm, kind, 2 if kind == "hybrid" else 70, coupled=True)
    CASES[f"lstm-projection-{kind}"] = partial(lstm, kind, 5, extras=True)
CASES["lstm-norms"] = partial(lstm, "float32", 5, norms=True)


@case
def two_way_lstm():
    graph = Graph()
    direction = [
        *[draw([8, 6]) * (1 + gate) for gate in range(4)],
        *[draw([8, 8]) / (1 + gate) for gate in range(4)],
        *[None] * 3,
        *[draw([8])] * 4,
        None,
        None,
    ]
    states = [graph.tensor([2, 8], isVariable=True) for _ in range(4)]
    inputs = [graph.input([5, 2, 6]), *direction, *direction, *states, *[None] * 9]
    return graph.finish(
        graph.op(
            "BIDIRECTIONAL_SEQUENCE_LSTM",
            inputs,
            graph.tensor([]),
            "BidirectionalSequenceLSTM",
            fusedActivationFunction=TANH,
            mergeOutputs=True,
        )
    )


def state(*shape):
    return lambda graph, dtype: graph.tensor(
        shape, "int16" if dtype == "int8" else dtype, 0.0005 if dtype == "int8" else None, isVariable=True
    )


plain("RNN", [[2, 6], draw([8, 6]), draw([8, 8]), draw([8]), state(2, 8)], options="RNN", fusedActivationFunction=TANH)
plain(
    "UNIDIRECTIONAL_SEQUENCE_RNN",
    [[2, 5, 6], draw([8, 6]), draw([8, 8]), draw([8]), state(2, 8)],
    options="SequenceRNN",
    fusedActivationFunction=RELU,
)
plain(
    "SVDF",
    [
        [2, 6],
        weights([8, 6], per_channel=False),
        lambda graph, dtype: graph.constant(*((draw([8, 3], "int16"), 1e-3) if dtype == "int8" else (draw([8, 3]),))),
        bias(4, per_channel=False),
        state(2, 24),
    ],
    MOVED,
    "SVDF",
    rank=2,
    fusedActivationFunction=RELU,
)


@case
def sparse_blocks():
    graph = Graph()

    def level(size=0, starts=None, positions=None):
        made = table("DimensionMetadata", denseSize=size, format=starts is not None)
        if starts:
            made.arraySegmentsType, made.arraySegments = (
                schema.SparseIndexVector.Uint8Vector,
                table("Uint8Vector", values=starts),
            )
            made.arrayIndicesType, made.arrayIndices = (
                schema.SparseIndexVector.Int32Vector,
                table("Int32Vector", values=positions),
            )
        return made

    levels = [level(2), level(0, [0, 2, 3], [0, 2, 1]), level(2), level(2)]
    sparsity = table("SparsityParameters", traversalOrder=[0, 1, 2, 3], blockMap=[0, 1], dimMetadata=levels)
    dense = graph.op(
        "DENSIFY",
        [graph.constant(draw([12], "float16"), shape=[4, 6], sparsity=sparsity)],
        graph.tensor([4, 6], "float16"),
    )
    return graph.finish(
        graph.op("MUL", [graph.input([6]), graph.op("DEQUANTIZE", [dense], graph.tensor([4, 6]))], graph.tensor([]))
    )


@case
def spectrum():
    graph = Graph()
    bins = graph.op("RFFT2D", [graph.input([3, 1, 12]), ints(1, 16)], graph.tensor([3, 1, 9], "complex64"))
    rows = graph.op("RESHAPE", [bins, ints(3, 9)], graph.tensor([3, 9], "complex64"))
    return graph.finish(*(graph.op(name, [rows], graph.tensor([])) for name in ("COMPLEX_ABS", "REAL", "IMAG")))


@case
def dynamic_batch():
    graph = Graph()
    x = graph.input([-1, 3, 4])
    sizes = graph.op("SHAPE", [x], graph.tensor([3], "int32"), "Shape", outType=schema.TensorType.INT32)
    batch = graph.op(
        "STRIDED_SLICE", [sizes, ints(0), ints(1), ints(1)], graph.tensor([], "int32"), "StridedSlice", shrinkAxisMask=1
    )
    shape = graph.op("PACK", [batch, 12], graph.tensor([2], "int32"), "Pack", valuesCount=2)
    return graph.finish(graph.op("RESHAPE", [x, shape], graph.tensor([-1, 12])))


@case
def branch():
    graph = Graph()
    bodies = [Graph(graph), Graph(graph)]
    for body, name in zip(bodies, ("ADD", "MUL"), strict=True):
        body.finish(body.op(name, [body.input([4]), body.input([4])], body.tensor([4])))
    return graph.finish(
        graph.op(
            "IF",
            [graph.input([1], "bool"), graph.input([4]), draw([4])],
            graph.tensor([4]),
            "If",
            thenSubgraphIndex=1,
            elseSubgraphIndex=2,
        )
    )


@case
def growing_loop():
    graph, shapes = Graph(), (([], "int32"), ([], "int32"), ([-1], "float32"), ([1], "float32"))
    condition, body = Graph(graph), Graph(graph)
    count, limit, *_ = (condition.input(*each) for each in shapes)
    condition.finish(condition.op("LESS", [count, limit], condition.tensor([], "bool")))
    count, limit, row, item = (body.input(*each) for each in shapes)
    longer = body.op(
        "CONCATENATION", [body.op("TANH", [row], body.tensor([-1])), item], body.tensor([-1]), "Concatenation"
    )
    body.finish(body.op("ADD", [count, 1], body.tensor([], "int32")), limit, longer, item)
    results = [graph.tensor(*each) for each in shapes]
    graph.op(
        "WHILE",
        [-3, graph.input([], "int32"), graph.input([1]), draw([1])],
        results,
        "While",
        condSubgraphIndex=1,
        bodySubgraphIndex=2,
    )
    return graph.finish(results[0], results[2])


@case
def resource_variable():
    graph = Graph()
    start = Graph(graph)

    def handle(owner):
        return owner.op("VAR_HANDLE", [], owner.tensor([], "resource"), "VarHandle", container="", sharedName="total")

    start.op("ASSIGN_VARIABLE", [handle(start), draw([4])], [])
    graph.op("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=1)
    variable = handle(graph)
    total = graph.op(
        "ADD", [graph.op("READ_VARIABLE", [variable], graph.tensor([4])), graph.input([4])], graph.tensor([4])
    )
    graph.op("ASSIGN_VARIABLE", [variable, total], [])
    return graph.finish(total)
