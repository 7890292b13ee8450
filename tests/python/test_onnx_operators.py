"""The importers against ONNX Runtime, where ONNX's node tests do not reach: old opsets, and sizes that change.

A name in a shape is a dynamic dimension. Each case runs at many sizes from one load, and says how many traces that
may take.
"""

import itertools
import re
from fractions import Fraction

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from onnx_support import attributes, case, check_at_changing_sizes, load, model_of, on_each_backend, weights

import weftnn

END = 2**63 - 1
IMAGE = "float[N,4,H,W] x"
LARGE = range(7, 14)
WITH_ZERO = range(6)

OLD_OPSETS = [
    case("float[A,B] x", "y = Clip<min=-0.5, max=0.25>(x)", opset=7),
    case(
        "float[N,2,3] x",
        "y = BatchNormalization<spatial=0>(x, s, s, s, v)",
        opset=7,
        s=weights(2, 3),
        v=weights(2, 3) + 2,
    ),
    *(case("float[A,B,C] x", f"y = {name}(x)", opset=11) for name in ["Softmax", "LogSoftmax", "Hardmax"]),
    case("float[A,B,C] x", "y = Softmax<axis=2>(x)", opset=9),
    case("float[A,B,C] x", "y = Slice<starts=[1,-3], ends=[1000,-1], axes=[0,2]>(x)", opset=9),
    case("float[A,B] x", "y = Pad<pads=[1,0,2,3], value=1.5>(x)", opset=10),
    case("float[A,B] x", 'y = Pad<pads=[1,0,2,3], mode="reflect">(x)', opset=10, sizes=LARGE),
    case("float[A,1,B] x", "t = Squeeze<axes=[1]>(x)  y = Unsqueeze<axes=[0,-1]>(t)", opset=11),
    case("float[A,5] x", "y, z = Split<axis=1, split=[2,3]>(x)", "float[] y, float[] z", opset=11),
    case("float[A,B,C] x", "y = ReduceSum<axes=[0,-1], keepdims=0>(x)", opset=11),
    case("float[A,B,C] x", "y = ReduceMean<axes=[1]>(x)", opset=13),
    case(IMAGE, "y = Upsample<scales=[1.0,1.0,2.0,3.0]>(x)", opset=7),
    case(IMAGE, 'y = Upsample<mode="linear">(x, s)', opset=9, s=[1.0, 1, 2, 1.5]),
    case(IMAGE, "y = Resize(x, s)", opset=10, sizes=LARGE, s=[1.0, 1, 0.5, 1.5]),
    case("float[A,B] x", "y = Dropout<ratio=0.5>(x)", opset=7),
    case("float[A,3] x", "y = Scatter<axis=1>(x, i, u)", opset=9, i=[[2, 0]], u=[[5.0, 6.0]]),
    case(IMAGE, "y = GroupNormalization<num_groups=2>(x, s, b)", sizes=LARGE, s=weights(4), b=weights(4) / 2),
]

SHAPE_ARITHMETIC = [
    case(
        "float[B,S,12] x",
        """s = Shape(x)  b = Gather(s, zero)  n = Gather(s, one)  b1 = Unsqueeze(b, first)  n1 = Unsqueeze(n, first)
        t = Concat<axis=0>(b1, n1, heads)  r = Reshape(x, t)  y = Transpose<perm=[0,2,1,3]>(r)""",
        zero=0,
        one=1,
        first=[0],
        heads=[3, -1],
    ),
    case("float[A,B,C] x", "y = Reshape(x, t)", t=[0, -1]),
    case("float[A,B,C] x", "s = Shape(x)  n = ReduceProd(s)  y = Reshape(x, n)"),
    case("float[A,B,C] x", "y = Flatten<axis=2>(x)", sizes=WITH_ZERO),
    case("float[A,B] x", "n = Size(x)  y = Range(n, zero, step)", "int64[] y", sizes=WITH_ZERO, zero=0, step=-2),
    case(
        "float[A] x",
        "n = Size(x)  f = Cast<to=1>(n)  y = Range(start, f, step)",
        sizes=WITH_ZERO,
        start=0.5,
        step=0.75,
    ),
    case("float[A,B] x", "s = Shape(x)  y = ConstantOfShape<value=int32[1] {7}>(s)", "int32[] y", sizes=WITH_ZERO),
    case("float[A,B] x", "s = Shape<start=1>(x)  p = Slice(table, zero, s)  y = Add(x, p)", table=weights(9), zero=[0]),
    case(
        "float[A,B] x",
        """s = Shape(x)  t = Concat<axis=0>(s, keep)  kept = Equal(t, keep)  u = Where(kept, one, t)
        y = Expand(row, u)""",
        keep=[-1],
        one=1,
        row=weights(3),
    ),
    case(
        "float[A] x",
        "s = Shape(x)  t = Concat<axis=0>(s, s)  m = ConstantOfShape<value=float[1] {1}>(t)  y = Trilu<upper=0>(m)",
    ),
    case(
        "float[A,B] x",
        "s = Shape(x)  r = Mod(s, four)  d = Sub(four, r)  p = Concat<axis=0>(zeros, d)  y = Pad(x, p)",
        four=4,
        zeros=[0, 0],
    ),
    case("float[A,B] x", "s = Shape(x)  h = Div(s, two)  y = Slice(x, h, s)", two=2),
    case(
        "float[A,B] x",
        "s = Shape(x)  f = Cast<to=1>(s)  g = Mul(f, k)  c = Ceil(g)  e = Cast<to=7>(c)  y = Slice(x, zeros, e)",
        k=0.6,
        zeros=[0, 0],
    ),
    case(
        "float[A,B] x",
        "s = Shape(x)  n = Cast<to=6>(s)  m = Max(n, three)  t = Cast<to=7>(m)  y = Tile(x, t)",
        three=np.int32(3),
    ),
    case("float[A,B] x", "s = Shape<start=1>(x)  f = Cast<to=1>(s)  r = Sqrt(f)  y = Div(x, r)"),
    # The tape has no square root, so a shape that needs one costs a trace for each size.
    case(
        "float[A] x",
        "s = Shape(x)  f = Cast<to=1>(s)  r = Sqrt(f)  e = Cast<to=7>(r)  y = Slice(x, zero, e)",
        traces=7,
        zero=[0],
    ),
]

MOVEMENT = [
    *(
        case("float[A,2] x", f"y = Slice(x, start, end, axis, step) # {bounds}\n", axis=[0], **bounds)
        for start, end, step in itertools.product([0, 2, -2, END], [-END, -1, 3, END], [1, 2, -1, -3])
        # ONNX Runtime takes the largest integer for "to the far end" in either direction, and ONNX does not.
        if not (end == END and step < 0)
        for bounds in [{"start": [start], "end": [end], "step": [step]}]
    ),
    case("float[A,B] x, float[C,B] z", "y = Concat<axis=0>(x, z, x)", sizes=WITH_ZERO),
    case("float[A,B] x", "y, z = Split<axis=1, num_outputs=2>(x)", "float[] y, float[] z", sizes=LARGE, traces=2),
    *(
        case("float[A,B] x", f'y = Pad<mode="{mode}">(x, p)', sizes=LARGE, p=[2, 0, 1, 3])
        for mode in ["constant", "edge", "reflect", "wrap"]
    ),
    case("float[A,B] x, float v", "y = Pad(x, p, v)", sizes=LARGE, p=[2, -1, -2, 3]),
    case("float[A,B] x", "y = Gather<axis=1>(x, i)", i=-1),
    case("float[A,B] x", "y = Gather(x, i)", sizes=LARGE, i=[[0, -1], [3, 3]]),
    case("float[2,A,B] x", "y = GatherND<batch_dims=1>(x, i)", sizes=LARGE, i=[[[1], [-2]], [[0], [5]]]),
    case("float[A,2] x", 'y = ScatterND<reduction="add">(x, i, u)', sizes=LARGE, i=[[1], [1], [-1]], u=weights(3, 2)),
    case(IMAGE, 't = DepthToSpace<blocksize=2, mode="CRD">(x)  y = SpaceToDepth<blocksize=2>(t)'),
]

ARITHMETIC = [
    case("float[A,1,C] x, float[B,1] z", "y = Mul(x, z)", sizes=WITH_ZERO),
    case("float[A,B] x, float high", "y = Clip(x, low, high)", low=-0.5),
    case("float[A,B] x, float[B] z", "c = Less(x, z)  y = Where(c, x, z)"),
    case("float[A,M,K] x, float[K,N] z", "y = MatMul(x, z)", sizes=WITH_ZERO),
    case("float[K] x, float[A,K,N] z", "y = MatMul(x, z)"),
    case("float[K,M] x", "y = Gemm<alpha=0.5, beta=2.0, transA=1>(x, x, c)", c=[0.25]),
    case("float[A,B] x", "y = ArgMax<axis=1, select_last_index=1>(x)", "int64[] y"),
    case("float[A,B] x", "y = CumSum<exclusive=1, reverse=1>(x, axis)", axis=-1),
    case("float[A,B,6] x", "y = LayerNormalization(x, s, b)", s=weights(6), b=weights(6) / 2),
    case(IMAGE, "y = InstanceNormalization(x, s, b)", sizes=LARGE, s=weights(4), b=weights(4) / 2),
    case(IMAGE, "y = BatchNormalization(x, s, s, s, v)", s=weights(4), v=weights(4) + 2),
    case(IMAGE, "y = LRN<size=3, alpha=0.5>(x)"),
    case(
        "float[A,3] x",
        "q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, s, z)",
        s=[0.25, 0.5, 0.125],
        z=np.int8([1, -2, 3]),
    ),
    *(
        case(
            "float[T,B,3] x",
            f'y, h = {name}<hidden_size=2, direction="bidirectional"{more}>(x, w, r, b)',
            "float[] y, float[] h",
            traces=7,  # The reference backend unrolls the steps.
            w=weights(2, 2 * gates, 3),
            r=weights(2, 2 * gates, 2),
            b=weights(2, 4 * gates),
        )
        for name, gates, more in [("LSTM", 4, ""), ("GRU", 3, ""), ("GRU", 3, ", linear_before_reset=1")]
    ),
]

WINDOWS = [
    *(
        case(IMAGE, f"y = Conv<group=2,{given}>(x, w, b)", sizes=LARGE, w=weights(6, 2, 3, 2), b=weights(6))
        for given in [
            *attributes(strides=[[1, 1], [2, 3]], auto_pad=["VALID", "SAME_UPPER", "SAME_LOWER"]),
            "pads=[0,1,2,3], dilations=[2,1], strides=[1,2]",
        ]
    ),
    case("float[N,2,L] x", "y = Conv<pads=[2,0], strides=[2]>(x, w)", w=weights(3, 2, 3)),
    case("float[1,2,D,H,W] x", "y = Conv<pads=[1,1,1,1,1,1]>(x, w)", w=weights(3, 2, 3, 2, 3)),
    *(
        case(IMAGE, f"y = ConvTranspose<group=2,{given}>(x, w, b)", sizes=LARGE, w=weights(4, 3, 3, 4), b=weights(6))
        for given in [
            *attributes(strides=[[2, 3]], auto_pad=["VALID", "SAME_UPPER", "SAME_LOWER"]),
            "pads=[0,1,2,3], dilations=[2,1], strides=[3,2], output_padding=[2,1]",
        ]
    ),
    *(
        case(IMAGE, f"y = {name}<kernel_shape=[3,2], {given}>(x)", sizes=LARGE)
        for name, counts in [("MaxPool", [None]), ("AveragePool", [0, 1]), ("LpPool", [None])]
        for given in [
            *attributes(strides=[[2, 3]], pads=[None, [1, 0, 2, 1]], ceil_mode=[0, 1], count_include_pad=counts),
            *attributes(strides=[[2, 2]], auto_pad=["SAME_UPPER", "SAME_LOWER"], count_include_pad=counts),
        ]
    ),
    case(
        "float[1,1,D,H,W] x",
        "y = AveragePool<kernel_shape=[3,3,3],strides=[3,3,3],dilations=[2,2,2], count_include_pad=1, ceil_mode=1>(x)",
        sizes=LARGE,
    ),
    *(case(IMAGE, f"y = {name}(x)") for name in ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool<p=3>"]),
    *(
        case(IMAGE, f"y = Resize<{given}>(x, , s) # {scales}\n", sizes=LARGE, s=[1.0, 1, *scales])
        for given in attributes(
            mode=["nearest", "linear", "cubic"],
            coordinate_transformation_mode=["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"],
        )
        for scales in [[2, 3], [0.75, 1.25]]
    ),
    case(
        IMAGE,
        's = Shape(x)  t = Mul(s, k)  y = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">'
        "(x, , , t)",
        k=[1, 1, 2, 2],
    ),
    case(IMAGE, 'y = Resize<mode="linear", axes=[3,2]>(x, , , t)', t=[5, 9], traces=3),
]


def recurrent(name, options, inputs="", outputs="float[] y, float[] h"):
    """`inputs` follow the bias. `n` has lengths from 1 to the whole, and `s` is a state."""
    gates, ways = {"RNN": 1, "GRU": 3, "LSTM": 4}[name], 2 if "bidirectional" in options else 1
    return case(
        f"float[T,B,3] x, float[B] z, float[{ways},B,2] s",
        f"""size = Shape<end=1>(x)  steps = Cast<to=1>(size)  part = Sigmoid(z)  real = Mul(part, steps)
        whole = Ceil(real)  n = Cast<to=6>(whole)
        {outputs.replace("float[] ", "")} = {name}<hidden_size=2,{options}>(x, w, r, b{inputs})""",
        outputs,
        traces=2,
        w=weights(ways, 2 * gates, 3),
        r=weights(ways, 2 * gates, 2),
        b=weights(ways, 4 * gates),
        p=weights(ways, 6),
    )


DIRECTIONS = ["forward", "reverse", "bidirectional"]
THREE = "float[] y, float[] h, float[] c"
RECURRENT = [
    *(recurrent("RNN", each, ", n, s") for each in attributes(direction=DIRECTIONS)),
    *(recurrent("GRU", each, ", n, s") for each in attributes(direction=DIRECTIONS, linear_before_reset=[0, 1])),
    *(recurrent("LSTM", each, ", n, s, s, p", THREE) for each in attributes(direction=DIRECTIONS)),
    *(recurrent("LSTM", each, ", n, s, s", THREE) for each in attributes(direction=DIRECTIONS)),
    recurrent("LSTM", 'direction="bidirectional"', "", THREE),
    recurrent("LSTM", "input_forget=1", "", THREE),
    recurrent("LSTM", "clip=0.5", "", THREE),
    recurrent("GRU", "clip=0.5"),
    recurrent(
        "GRU",
        """direction="bidirectional", activations=["HardSigmoid","Softsign","Sigmoid","LeakyRelu"],
        activation_alpha=[0.3,0.1], activation_beta=[0.4]""",
    ),
]

POSITIVE = "p = Greater(x, zero)"
SIZES_FROM_DATA = [
    case("float[A,B,C] x", f"{POSITIVE}  y = NonZero(p)", "int64[] y", traces=2, zero=0.0),
    case("float[A,B] x, float[A] v", "p = Greater(v, zero)  y = Compress<axis=0>(x, p)", traces=2, zero=0.0),
    *(
        case(
            "float[A,2] x",
            f"r = Round(x)  y, i, j, n = Unique<{each}>(r)",
            "float[] y, int64[] i, int64[] j, int64[] n",
        )
        for each in attributes(axis=[None, 0], sorted=[0, 1])
    ),
    *(
        case("float[A,B] x", f"r = Round(x)  y, i = TopK<{each}>(r, k)", "float[] y, int64[] i", sizes=LARGE, k=[3])
        for each in attributes(axis=[0, -1], largest=[0, 1])
    ),
    case("float[A,B] x", "y, i = TopK<k=2>(x)", "float[] y, int64[] i", opset=9, sizes=LARGE),
    case(
        "float[A,3] x",
        f"""{POSITIVE}  ones = Cast<to=7>(p)  count = ReduceSum<keepdims=0>(ones)  n = Unsqueeze(count, first)
        s = Shape(x)  all = Concat<axis=0>(n, s)  y = Expand(x, all)""",
        traces=3,
        zero=0.0,
        first=[0],
    ),
    *(
        case(
            "float[A,N,4] b, float[A,C,N] s",
            f"a = Abs(b)  y = NonMaxSuppression<{each}>(a, s, k, o, t)",
            "int64[] y",
            k=[4],
            o=[0.1],
            t=[-0.5],
        )
        for each in attributes(center_point_box=[0, 1])
    ),
]

REGIONS = np.float32([[0, 0, 9, 8], [1.2, 2.7, 4.4, 9.1], [-3, -2, 2, 20], [3, 3, 3.2, 3.1]])
SAMPLING = [
    *(
        case(f"{IMAGE}, float[N,A,B,2] g", f"y = GridSample<{each}>(x, g)", sizes=range(2, 8))
        for each in attributes(
            mode=["linear", "nearest"], padding_mode=["zeros", "border", "reflection"], align_corners=[0, 1]
        )
    ),
    *(
        case(
            IMAGE,
            f"y = RoiAlign<output_height=2,output_width=3,{each}>(x, r, i)",
            sizes=LARGE,
            r=REGIONS,
            i=[0, 3, 1, 2],
        )
        for each in attributes(sampling_ratio=[0, 2], spatial_scale=[1.0, 0.5])
    ),
    case(IMAGE, "y = RoiAlign<output_height=2>(x, r, i)", opset=10, sizes=LARGE, r=REGIONS, i=[0, 3, 1, 2]),
    case(IMAGE, "y = MaxRoiPool<pooled_shape=[2,4]>(x, r)", sizes=LARGE, r=np.insert(REGIONS, 0, 1, axis=1)),
    *(
        case(IMAGE, f'y = Resize<antialias=1,axes=[2,3],{each}>(x, "", "", s)', sizes=LARGE, s=[3, 5])
        for each in attributes(mode=["linear", "cubic"], exclude_outside=[0, 1])
    ),
    *(
        case(IMAGE, f"y, i = MaxPool<kernel_shape=[3,2],pads=[1,0,1,1],{each}>(x)", "float[] y, int64[] i", sizes=LARGE)
        for each in attributes(strides=[[1, 1], [2, 3]], storage_order=[0, 1])
    ),
]

PRODUCTS = [
    case(
        ", ".join(f"float[{shape}] x{n}" for n, shape in enumerate(shapes)),
        f'y = Einsum<equation="{equation}">({", ".join(f"x{n}" for n in range(len(shapes)))})',
    )
    for equation, *shapes in [
        ("ba,cb", "B,A", "C,B"),
        ("...ij, ...jk -> ...ki", "A,1,B,C", "1,D,C,2"),
        ("iij,jk,k->i", "A,A,B", "B,C", "C"),
        ("ab,cd->da", "A,B", "C,D"),
        ("bhwc,hkc->bhwk", "A,B,C,4", "B,D,4"),
        ("ab,ab->ab", "A,B", "A,B"),
    ]
]


@on_each_backend
@pytest.mark.parametrize(
    ("model", "sizes", "traces"),
    OLD_OPSETS + SHAPE_ARITHMETIC + MOVEMENT + ARITHMETIC + WINDOWS + RECURRENT + SIZES_FROM_DATA + SAMPLING + PRODUCTS,
)
def test_at_changing_sizes(tmp_path, backend, model, sizes, traces):
    check_at_changing_sizes(tmp_path, backend, model, sizes, traces)


@on_each_backend
@pytest.mark.parametrize(("kind", "rtol"), [("float", 1e-6), ("double", 2e-15)])
@pytest.mark.parametrize("name", ["Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Sinh"])
def test_inverse_and_hyperbolic_functions(tmp_path, backend, name, kind, rtol):
    near_one = np.geomspace(1e-7, 1, 300)
    x = np.concatenate([np.geomspace(1e-30, 1e30, 3000), 1 - near_one, 1 + near_one, [0, 1, 89, np.inf, np.nan]])
    x = np.concatenate([x, -x]).astype(np.float32 if kind == "float" else np.float64)
    with np.errstate(all="ignore"):
        expected = getattr(np, name.lower())(x.astype(np.float64)).astype(x.dtype)
    model = load(tmp_path, model_of(f"({kind}[N] x) => ({kind}[N] y) {{ y = {name}(x) }}"), backend)
    np.testing.assert_allclose(model.run({"x": x})["y"], expected, rtol=rtol)


@pytest.mark.parametrize("inverse", [0, 1])
def test_transforms_of_any_length(tmp_path, inverse):
    model = load(tmp_path, model_of(f"(double[2,N,2] x) => (double[] y) {{ y = DFT<inverse={inverse}>(x) }}"), "cpu")
    for length in [*range(1, 70), 400, 1009, 1024, 2 * 3 * 67, 100_003]:
        x = np.random.default_rng(length).standard_normal((2, length, 2))
        expected = (np.fft.ifft if inverse else np.fft.fft)(x.view(complex), axis=1).view(float)
        np.testing.assert_allclose(model.run({"x": x})["y"], expected, atol=1e-13 * np.abs(expected).max())


@on_each_backend
@pytest.mark.parametrize(
    "name",
    [
        "q4_0",
        "q4_1",
        "q5_0",
        "q5_1",
        "q8_0",
        "q8_1",
        "q2_k",
        "q3_k",
        "q4_k",
        "q5_k",
        "q6_k",
        "iq4_nl",
        "iq4_xs",
        "mxfp4",
    ],
)
def test_gguf_blocks(tmp_path, backend, name):
    count, length = GGUF_BLOCK_SIZES[GGUF_FORMATS[f"gguf:{name}"]]
    node = f'DequantizePacked<format="gguf:{name}", shape=[200,{count}]>(x)'
    model = model_of(f"(uint8[N] x) => (float[] y) {{ y = {node} }}", 29)
    inputs = {"x": np.random.default_rng(0).integers(0, 256, 200 * length, np.uint8)}
    with np.errstate(all="ignore"):
        (expected,) = ReferenceEvaluator(model).run(None, inputs)
    np.testing.assert_array_equal(load(tmp_path, model, backend).run(inputs)["y"], expected)


@on_each_backend
def test_a_window_is_applied_without_rounding(tmp_path, backend):
    model = model_of("(float[1,2,1] x) => (float[] y) { y = STFT(x, step, window) }", step=1, window=[1 / 3, 1])
    y = load(tmp_path, model, backend).run({"x": np.float32([[[3], [1]]])})["y"]
    assert y.tolist() == [[[[2, 0], [2**-25, 0]]]]


@on_each_backend
@pytest.mark.parametrize(
    ("node", "constants", "x", "y"),
    [
        ("Resize(x, , s)", {"s": [2.0]}, np.bool_([1, 0]), np.bool_([1, 1, 0, 0])),
        ("Col2Im(x, a, b)", {"a": [3], "b": [2]}, np.bool_([[[0, 1], [1, 0]]]), np.bool_([[[0, 1, 0]]])),
        ("QuantizeLinear(x, s)", {"s": np.int32(2)}, np.int32([3, 5, 999]), np.uint8([2, 2, 255])),
    ],
)
def test_types_that_onnx_runtime_lacks(tmp_path, backend, node, constants, x, y):
    model = model_of(f"({x.dtype}[] x) => ({y.dtype}[] y) {{ y = {node} }}", **constants)
    np.testing.assert_array_equal(load(tmp_path, model, backend).run({"x": x})["y"], y, strict=True)


@on_each_backend
def test_statistics_of_channels_need_no_spatial(tmp_path, backend):
    """As MXNet exports them. ONNX Runtime refuses that."""
    text = "(float[1,2,2] x) => (float[] y) { y = BatchNormalization<spatial=0, epsilon=0.0>(x, s, s, s, s) }"
    model = load(tmp_path, model_of(text, opset=8, s=[1.0, 4.0]), backend)
    assert model.run({"x": np.float32([[[1, 2], [3, 5]]])})["y"].tolist() == [[[1, 2], [2, 6]]]


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Relu<alpha=1.0>(x)", 'the attribute "alpha" is not supported in opset 21'),
        ("Relu(x, x)", 'input 1 ("x", float32[2,3]) is not supported in opset 21'),
        ("Add(x)", "input 1 is missing"),
        ("Add(x, i)", 'input 1 ("i", int64[2]) must be float32'),
        ("Add(x, v)", "B (float32[4]) does not broadcast with A (float32[2,3])"),
        ("Softmax<axis=2>(x)", "axis 2 is out of range for rank 2"),
        ("Softmax<axis=1.0>(x)", 'the attribute "axis" has the wrong type'),
        ("Softmax<axis=1, axis=0>(x)", 'the attribute "axis" is given twice'),
        ("Concat(x, x)", 'the attribute "axis" is missing'),
        ("Transpose<perm=[1,1]>(x)", "axis 1 is listed twice"),
        ("MatMul(x, x)", "axis 1 of a (float32[2,3]) and axis 0 of b (float32[2,3]) are multiplied"),
        ('Einsum<equation="ab,bc">(x, x)', "axis 0 of float32[2,3] must have size 3, as its label has elsewhere"),
        ("TopK(x, five)", "k is 5, but axis 1 of float32[2,3] has 3 elements"),
        ("Gather(x, five)", "index 5 is out of the range [-2, 1]"),
        ("Unsqueeze(x, seven_axes)", "the result's rank is 9, and the limit is 8"),
        ("ConstantOfShape(vast)", "the result, float32[2147483648,2147483648], has more than 1099511627776 elements"),
        ('Gelu<approximate="fast">(x)', 'approximate "fast" is not supported; expected one of none, tanh'),
    ],
)
def test_a_bad_node_is_named_with_its_file_and_fault(tmp_path, node, message):
    text = f"(float[2,3] x, float[4] v, int64[2] i) => (float[] y) {{ y = {node} }}"
    model = model_of(text, five=5, seven_axes=list(range(7)), vast=[2**31] * 2)
    model.graph.node[0].name = "layer/1"
    start = f'{tmp_path / "model.onnx"}: {model.graph.node[0].op_type} "layer/1": {message}'
    with pytest.raises(weftnn.Error, match=f"^{re.escape(start)}"):
        load(tmp_path, model)


@on_each_backend
def test_sizes_that_do_not_fit_are_refused_and_leave_the_model_usable(tmp_path, backend):
    model = load(tmp_path, model_of("(float[A] x, float[B] z) => (float[] y) { y = Add(x, z) }"), backend)
    two, three = np.float32([1, 2]), np.float32([1, 2, 3])
    assert model.run({"x": two, "z": two})["y"].tolist() == [2, 4]
    with pytest.raises(weftnn.Error, match=r'Add "y": B \(float32\[3\]\) does not broadcast with A'):
        model.run({"x": two, "z": three})
    assert model.run({"x": two[:1], "z": three})["y"].tolist() == [2, 3, 4]


@on_each_backend
@pytest.mark.parametrize("count", [2, 3, 300, 70000])
@pytest.mark.parametrize("is_free", [False, True])
@pytest.mark.parametrize("name", ["int8", "uint8", "int32", "uint32", "int64", "uint64"])
def test_a_mean_of_integers_is_exact_where_their_sum_overflows(tmp_path, backend, name, is_free, count):
    ends, random = np.iinfo(name), np.random.default_rng(0)
    spans = [(ends.max - 9, ends.max), (ends.min, ends.min + 9), (ends.min, ends.max), (max(ends.min, -9), 9)]
    x = np.concatenate([random.integers(*span, (1 + 60 // count, count), name, endpoint=True) for span in spans])
    model = model_of(
        f"({name}[R,{'N' if is_free else count}] x) => ({name}[] y) {{ y = ReduceMean<keepdims=0>(x, axes) }}", axes=[1]
    )
    expected = [int(Fraction(sum(row), count)) for row in x.tolist()]
    assert load(tmp_path, model, backend).run({"x": x})["y"].tolist() == expected
