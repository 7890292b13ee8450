"""Quantised operators, and those of the domain com.microsoft, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest
from onnx_support import (
    assert_agree,
    attributes,
    case,
    check_at_changing_sizes,
    load,
    model_of,
    on_each_backend,
    oracle,
    weights,
)

import weftnn

MS = "com.microsoft."
TOKENS = "float[B,S,8] x"
NORM = {"g": weights(8), "b": weights(8) / 2, "c": weights(8) / 3}


def codes(*shape, dtype=np.uint8):
    """Of 7 bits: without VNNI, ONNX Runtime saturates on more."""
    return np.random.default_rng(shape).integers(-64 if dtype == np.int8 else 0, 64, shape).astype(dtype)


def bytes_of(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def scales(*shape):
    return np.abs(weights(*shape)) / 50 + np.float32(0.001)


FUSED = [
    *(
        case(TOKENS, f"y = {MS}{call}", **NORM)
        for call in ["Gelu(x)", "BiasGelu(x, b)", "FastGelu(x)", "FastGelu(x, b)", "QuickGelu(x)"]
    ),
    case(TOKENS, "y = SimplifiedLayerNormalization<epsilon=0.01>(x, g)", **NORM),
    *(
        case(f"{TOKENS}, float[B,S,8] z", f'y, "", "", s = {MS}{call}', "float[] y, float[] s", **NORM)
        for call in [
            "SkipLayerNormalization(x, z, g, b, c)",
            "SkipSimplifiedLayerNormalization<epsilon=0.01>(x, z, g, c)",
        ]
    ),
    case(
        "float[B,S] x",
        f"""a = Abs(x)  ids = Cast<to=6>(a)  p = Greater(x, zero)  part = Cast<to=6>(p)
        y, n = {MS}EmbedLayerNormalization(ids, part, words, places, parts, g, b, part)""",
        "float[] y, int32[] n",
        zero=0.0,
        words=weights(6, 8),
        places=weights(9, 8),
        parts=weights(2, 8),
        **NORM,
    ),
    *(
        case("float[N,2,H,W] x", f"y = {MS}FusedConv<pads=[1,1,1,1],{each}>(x, w, b)", w=weights(8, 2, 3, 3), **NORM)
        for each in [
            'activation="Relu"',
            'activation="Clip",activation_params=[0.0,0.5]',
            'activation="HardSigmoid",activation_params=[0.3,0.4]',
        ]
    ),
    case(
        "float[N,8] x",
        f'y = {MS}FusedGemm<transB=1,activation="LeakyRelu",activation_alpha=0.2>(x, w, b)',
        w=weights(8, 8),
        **NORM,
    ),
    case(
        "float[N,8] x",
        f'y = {MS}FusedGemm<activation="Selu",activation_alpha=0.2,activation_gamma=3.0>(x, w, b)',
        w=weights(8, 8),
        **NORM,
    ),
    case(TOKENS, f"y = {MS}Trilu<upper=0>(x, k)", k=1),
    case("float[N,2,H,W] x, float[N,A,B,2] g", f'y = {MS}GridSample<mode="bilinear">(x, g)'),
    *(
        case("float[A,A,A] x, float[A,A,A] z", f"y = {MS}FusedMatMul<alpha=0.5,{each}>(x, z)")
        for each in attributes(transA=[0, 1], transB=[0, 1], transBatchA=[0, 1])
    ),
]

BLOCKS = [
    *(
        case(
            "float[B,S,7] x",
            f"y = {MS}MatMulBnb4<K=7,N=7,block_size=16,{each}>(x, w, s)",
            w=bytes_of(25),
            s=weights(4),
        )
        for each in attributes(quant_type=[0, 1])
    ),
    *(
        case(
            "float[B,S,40] x",
            f'y = {MS}MatMulNBits<K=40,N=8,bits={bits},block_size=16>(x, w, s, {zero}, "", b)',
            w=bytes_of(8, 3, 2 * bits),
            s=scales(8, 3) / bits,
            z=bytes_of(8, -(-3 * bits // 8)),
            **NORM,
        )
        for bits in (2, 4, 8)
        for zero in ('""', "z")
    ),
    *(
        case(
            "float[B,S] x",
            f"a = Abs(x)  i = Cast<to=7>(a)  y = {MS}GatherBlockQuantized<bits={bits},block_size=16>(w, i, s{zero})",
            w=bytes_of(6, 4 * bits),
            s=scales(6, 2),
            z=bytes_of(6, bits // 4),
        )
        for bits in (4, 8)
        for zero in ("", ", z")
    ),
    case(
        "float[B,S,32] x",
        f'y = {MS}MatMulNBits<K=32,N=8,block_size=16>(x, w, s, "", "", b)',
        w=bytes_of(8, 0, 8),
        s=scales(0),
        **NORM,
    ),
]

# Scales that are powers of two keep both runtimes' arithmetic exact, so that they round alike.
LEVELS = {"s": 2.0**-5, "z": np.uint8(120), "t": 2.0**-4, "u": np.uint8(100)}
MATRIX = {
    "w": codes(8, 5, dtype=np.int8),
    "ws": np.float32(2.0) ** -np.arange(6, 11, dtype=np.float32),
    "wz": np.int8([1, 0, -2, 3, 0]),
}


def quantized(inputs, node, outputs="uint8[] y", **constants):
    return case(inputs, f"q = QuantizeLinear(x, s, z)  y = {node}", outputs, sizes=range(3, 8), **LEVELS, **constants)


INTEGERS = [
    quantized(TOKENS, "MatMulInteger(q, w, z, wz)", "int32[] y", **MATRIX),
    quantized(TOKENS, "QLinearMatMul(q, s, z, w, ws, wz, t, u)", **MATRIX),
    quantized(TOKENS, f"{MS}MatMulIntegerToFloat(q, w, s, ws, z, wz, ws)", "float[] y", **MATRIX),
    # A's scale is for the product's columns, whether or not there happen to be as many rows.
    quantized(TOKENS, f"{MS}MatMulIntegerToFloat(q, w, ws, s, z, wz, ws)", "float[] y", **MATRIX),
    quantized("float[5,8] x", f"{MS}MatMulIntegerToFloat(q, w, ws, t, z)", "float[] y", **MATRIX),
    quantized("float[3,8] x", f"{MS}MatMulIntegerToFloat(q, w, s, r, z)", "float[] y", r=scales(3, 1), **MATRIX),
    case(TOKENS, f"y = {MS}DynamicQuantizeMatMul(x, w, ws, wz, ws)", **MATRIX),
    quantized(
        "float[N,8] x", f"{MS}QGemm<alpha=0.5>(q, s, z, w, ws, wz, c, t, u)", c=np.int32([9, -900, 0, 5, 77]), **MATRIX
    ),
    quantized("float[N,8] x", f"{MS}QGemm(q, s, z, w, ws, wz)", "float[] y", **MATRIX),
    quantized("float[N,4,H,W] x", "ConvInteger<pads=[1,2,1,0],group=2>(q, w, z, u)", "int32[] y", w=codes(6, 2, 3, 3)),
    quantized(
        "float[N,4,H,W] x",
        "QLinearConv<pads=[1,1,1,1],strides=[2,1]>(q, s, z, w, ws, wz, t, u, c)",
        w=codes(5, 4, 3, 3, dtype=np.int8),
        ws=MATRIX["ws"],
        wz=np.zeros(5, np.int8),
        c=np.int32([9, -900, 0, 5, 77]),
    ),
    *(
        quantized("float[N,4,H,W] x", MS + node, k=np.bool_([[[1]], [[0]], [[0]], [[1]]]))
        for node in [
            "QLinearAdd(q, s, z, q, t, u, s, u)",
            "QLinearMul(q, s, z, q, t, u, t, u)",
            "QLinearSigmoid(q, s, z, s, u)",
            "QLinearLeakyRelu<alpha=0.25>(q, s, z, t, u)",
            "QLinearSoftmax<opset=13,axis=1>(q, s, z, s, u)",
            "QLinearConcat<axis=1>(t, u, q, s, z, q, t, u)",
            "QLinearWhere(k, q, s, z, q, t, u, t, z)",
            "QLinearAveragePool<kernel_shape=[3,3],channels_last=1>(q, s, z, s, u)",
        ]
    ),
    quantized("float[N,4,3,5] x", f"{MS}QLinearGlobalAveragePool(q, s, z, s, u)"),
]

MASK = "p = Greater(m, low)  mask = Cast<to=6>(p)"
TABLES = {"cos": np.cos(weights(20, 8) * 3), "sin": np.sin(weights(20, 8) * 3)}
ATTENTION = [
    *(
        case(
            f"{TOKENS}, float[{shape}] m, float[1,2,S,S] e",
            f'{MASK}  y = {MS}Attention<num_heads=2>(x, w, b, mask, "", e)',
            low=-4.0 if shape == "B,S,S" else -2.2,
            w=weights(8, 24),
            b=weights(24),
        )
        for shape in ["B,S", "B,S,S"]
    ),
    case(
        "float[2,S,8] x",
        f"y = {MS}Attention<num_heads=2,qkv_hidden_sizes=[4,4,16]>(x, w, b, n)",
        sizes=range(3, 8),
        w=weights(8, 24),
        b=weights(24),
        n=np.int32([1, 3]),
    ),
    *(
        case(
            "float[2,S,8] x",
            f"y = {MS}Attention<num_heads=2,mask_filter_value=-3e38>(x, w, b, {name})",
            sizes=range(3, 8),
            w=weights(8, 24),
            b=weights(24),
            **{name: np.int32(mask)},
        )
        for name, mask in [("dummy", [[0], [1]]), ("with_offsets", [2, 3, 0, 3, 6, 0, 2, 5])]
    ),
    case(f"{TOKENS}, float[B,L,8] k", f"y = {MS}MultiHeadAttention<num_heads=2,unidirectional=1>(x, k, k)"),
    case(
        f"{TOKENS}, float[B,L,8] k, float[B,2,P,4] p",
        f'y, a, b = {MS}MultiHeadAttention<num_heads=2,unidirectional=1>(x, k, k, "", "", "", p, p)',
        "float[] y, float[] a, float[] b",
    ),
    case(
        f"{TOKENS}, float[2,B,2,P,4] past",
        f'y, now = {MS}Attention<num_heads=2,unidirectional=1>(x, w, b, "", past)',
        "float[] y, float[] now",
        w=weights(8, 24),
        b=weights(24),
    ),
    quantized(
        TOKENS,
        f'{MS}QAttention<num_heads=2>(q, w, b, s, ws, "", z)',
        "float[] y",
        w=codes(8, 24, dtype=np.int8),
        b=weights(24),
        ws=2.0**-7,
    ),
    case(
        f"{TOKENS}, float[B,L,8] k, float[B,L,4] v, float[B,L] m",
        f"{MASK}  y = {MS}MultiHeadAttention<num_heads=2,scale=0.3>(x, k, v, b, mask)",
        sizes=range(3, 8),
        low=-1.5,
        b=weights(20),
    ),
    case(
        f"{TOKENS}, float[B,2,P,4] k, float[B,2,P,4] v",
        f'y, a, b = {MS}MultiHeadAttention<num_heads=2,unidirectional=1>(x, x, x, "", "", "", k, v)',
        "float[] y, float[] a, float[] b",
    ),
    *(
        case(
            f"float[{shape}] x", f"y = {MS}RotaryEmbedding<interleaved={interleaved}>(x, i, cos, sin)", i=[3], **TABLES
        )
        for shape in ["B,S,32", "B,2,S,16"]
        for interleaved in (0, 1)
    ),
]


@on_each_backend
@pytest.mark.parametrize(("model", "sizes", "traces"), FUSED + BLOCKS + INTEGERS + ATTENTION)
def test_at_changing_sizes(tmp_path, backend, model, sizes, traces):
    check_at_changing_sizes(tmp_path, backend, model, sizes, traces)


@on_each_backend
@pytest.mark.parametrize("room", [0, 12])
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("options", "more"),
    [
        ("do_rotary=1", ""),
        ("do_rotary=1,rotary_interleaved=1,softcap=2.0", ""),
        ("local_window_size=3", ""),
        ("local_window_size=3", ", , , sinks"),
        ("smooth_softmax=1", ""),
        ('causal=0,k_quant_type="NONE"', ""),
    ],
)
def test_group_query_attention_from_prompt_to_tokens(tmp_path, backend, options, more, packed, room):
    news = 'x, "", ""' if packed else "q, k, v"
    model = model_of(
        f"""(float[B,S,128] x, float[B,2,P,16] keys, float[B,2,P,16] values, int32[B] lasts, int32 total)
        => (float[] y, float[] next_keys, float[] next_values) {{
        q, k, v = Split<axis=2>(x, widths)
        y, next_keys, next_values = {MS}GroupQueryAttention<num_heads=4,kv_num_heads=2,{options}>(
            {news}, keys, values, lasts, total, cos, sin{more}) }}""",
        sinks=weights(4) * 3,
        widths=[64, 32, 32],
        **TABLES,
    )
    compiled, expected = load(tmp_path, model, backend), oracle(model)
    cache = dict.fromkeys(["keys", "values"], np.zeros((2, 2, room, 16), np.float32))
    for count, lasts in [(4, [3, 3]), (1, [4, 4]), (1, [5, 5]), (1, [6, 2])]:
        inputs = {
            "x": weights(2, count, 128) * max(lasts) / 3,
            "lasts": np.int32(lasts),
            "total": np.array(max(lasts) + 1, np.int32),
        } | cache
        actual, wanted = compiled.run(inputs), expected(inputs)
        for outputs in (actual, wanted):  # What lies beyond a sequence's end is unspecified.
            for name in cache:
                outputs[f"next_{name}"][1, :, lasts[1] + 1 :] = 0
        assert_agree(actual, wanted, atol=2e-5)
        cache = {name: actual[f"next_{name}"] for name in cache}


def group_query_attention(options="do_rotary=1", ids=""):
    return model_of(
        f"""(float[B,S,64] q, float[B,L,32] k, float[B,2,P,16] past, int32[B] lasts, int32 total, int64[I,J] ids)
        => (float[] y, float[] keys, float[] values) {{
        y, keys, values = {MS}GroupQueryAttention<num_heads=4,kv_num_heads=2,{options}>(
            q, k, k, past, past, lasts, total, cos, sin{ids}) }}""",
        **TABLES,
    )


def step(lasts, queries, keys, past, ids=((0,),)):
    return {
        "q": weights(len(lasts), queries, 64),
        "k": weights(len(lasts), keys, 32),
        "past": weights(len(lasts), 2, past, 16),
        "lasts": np.int32(lasts),
        "total": np.array(max(lasts) + 1, np.int32),
        "ids": np.int64(ids),
    }


@on_each_backend
def test_a_first_prompt_counts_on_from_its_first_position_id(tmp_path, backend):
    model = group_query_attention(ids=", ids")
    compiled = load(tmp_path, model, backend)
    for inputs in [
        step([2, 2], 3, 3, 0, [[4, 1, 9], [2, 2, 2]]),
        step([0, 0], 1, 1, 0, [[4], [2]]),
        step([3, 3], 1, 1, 3, [[4], [2]]),
        step([4], 3, 3, 2, [[4, 1, 9]]),
    ]:
        assert_agree(compiled.run(inputs), oracle(model)(inputs), atol=2e-5)


@on_each_backend
@pytest.mark.parametrize(
    "inputs", [step([3, 1], 4, 4, 0), step([4], 3, 0, 5), step([4], 5, 0, 5)], ids=["padded", "shared", "shared prompt"]
)
def test_group_query_attention_with_padding_or_no_new_keys(tmp_path, backend, inputs):
    model = group_query_attention()
    assert_agree(load(tmp_path, model, backend).run(inputs), oracle(model)(inputs), atol=2e-5)


@pytest.mark.parametrize(
    ("options", "inputs", "message"),
    [
        ("local_window_size=0", step([2], 3, 3, 0), "local_window_size is 0"),
        ("local_window_size=2,causal=0", step([2], 3, 3, 0), "must be -1 unless the attention is causal"),
        ("do_rotary=2", step([2], 3, 3, 0), "do_rotary is 2, but must be 0 or 1"),
        ("do_rotary=1", step([4], 3, 3, 2), r"position_ids \(int64\[1,1\]\) must have the shape \[1,3\]"),
        ("causal=1", step([4], 3, 2, 3), "there are 2 new keys, but must be 3 or none"),
        ("causal=1", step([5], 1, 1, 3), "total_sequence_length is 6, but there are only 3 past and 1 new keys"),
    ],
)
def test_what_group_query_attention_refuses(tmp_path, options, inputs, message):
    with pytest.raises(weftnn.Error, match=message):
        load(tmp_path, group_query_attention(options, ", ids")).run(inputs)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("MatMulIntegerToFloat(x, w, per_row, s)", r"a_scale \(float32\[3\]\) does not broadcast to \[3,5\]"),
        ("MatMulIntegerToFloat(x, w, s, s, zeros)", '"zeros".* must have one element'),
        ("QGemm(x, s, zeros, w, s, wz)", '"zeros".* must have one element'),
    ],
)
def test_a_vector_is_not_taken_for_the_rows_of_a_product(tmp_path, node, message):
    constants = {"per_row": scales(3), "zeros": codes(3), "s": 0.5, **MATRIX}
    with pytest.raises(weftnn.Error, match=message):
        load(tmp_path, model_of(f"(uint8[3,8] x) => (float[] y) {{ y = {MS}{node} }}", **constants))


@on_each_backend
@pytest.mark.parametrize("index_type", ["int32", "int64"])
@pytest.mark.parametrize(("gather_axis", "quantize_axis"), [(0, 1), (1, 0), (1, 1)])
def test_blocks_gathered_out_of_range_are_zeros(tmp_path, backend, gather_axis, quantize_axis, index_type):
    options = f"gather_axis={gather_axis},quantize_axis={quantize_axis},block_size=16"
    model = model_of(
        f"({index_type}[2,4] i) => (float[] y) {{ y = {MS}GatherBlockQuantized<{options}>(w, i, s) }}",
        w=(codes(32, 32) % 7 + 1).astype(ml_dtypes.int4),
        s=scales(32, 2) if quantize_axis == 1 else scales(2, 32),
    )
    ends = np.iinfo(index_type)
    inputs = {"i": np.array([[-32, -1, 0, 31], [ends.min, -33, 32, ends.max]], index_type)}
    actual = load(tmp_path, model, backend).run(inputs)
    assert_agree(actual, oracle(model)(inputs), atol=1e-7)
    assert np.count_nonzero(actual["y"]) == 4 * 32


@on_each_backend
def test_group_query_attention_normalises_its_heads(tmp_path, backend):
    """ONNX Runtime does that only on GPUs."""
    head = "(float[1,3,32] x) => (float[] y)"
    node = f"y, keys, values = {MS}GroupQueryAttention<num_heads=2,kv_num_heads=2,do_rotary=1"
    rest = "x, , , lasts, total, cos, sin"
    constants = {"lasts": np.int32([2]), "total": np.int32(3), "a": weights(16), "b": weights(16) + 2, **TABLES}
    fused = f"{node},qk_norm_epsilon=0.5,k_norm_epsilon=0.1>(x, x, {rest}, , , , , , a, b)"
    plain = f"""h = Reshape(x, apart)  s = Shape(x)
        p = SimplifiedLayerNormalization<epsilon=0.5>(h, a)  q = Reshape(p, s)
        j = SimplifiedLayerNormalization<epsilon=0.1>(h, b)  k = Reshape(j, s)  {node}>(q, k, {rest})"""
    fused, plain = (model_of(f"{head} {{ {body} }}", apart=[6, 16], **constants) for body in (fused, plain))
    inputs = {"x": weights(1, 3, 32)}
    assert_agree(load(tmp_path, fused, backend).run(inputs), oracle(plain)(inputs), atol=1e-6)


@on_each_backend
def test_split_gelu(tmp_path, backend):
    """ONNX Runtime has it only on GPUs."""
    head = f"({TOKENS}) => (float[] y)"
    fused = model_of(f"{head} {{ y = {MS}BiasSplitGelu(x, b) }}", **NORM)
    plain = model_of(
        f"{head} {{ s = Add(x, b)  l, r = Split<axis=2,num_outputs=2>(s)  t = Gelu(r)  y = Mul(l, t) }}", **NORM
    )
    inputs = {"x": weights(2, 3, 8)}
    assert_agree(load(tmp_path, fused, backend).run(inputs), oracle(plain)(inputs), atol=1e-6)


@on_each_backend
def test_an_lstm_with_quantized_weights(tmp_path, backend):
    """ONNX Runtime quantises the state too, so the oracle is the plain LSTM of the quantised input."""
    head, options = "(float[T,B,3] x) => (float[] y)", '<hidden_size=2,direction="bidirectional">'
    stored = {
        "w": codes(2, 3, 8),
        "r": codes(2, 2, 8),
        "s": scales(2, 8),
        "z": np.full((2, 8), 30, np.uint8),
        "t": scales(2),
        "u": codes(2),
    }
    fused = model_of(
        f'{head} {{ y = {MS}DynamicQuantizeLSTM{options}(x, w, r, "", "", "", "", "", s, z, t, u) }}', **stored
    )
    w, r, s, z, t, u = (array.astype(np.float32) for array in stored.values())
    real = {"w": (w - z[:, None]) * s[:, None], "r": (r - u[:, None, None]) * t[:, None, None]}
    rounding = "q, s, z = DynamicQuantizeLinear(x)  v = DequantizeLinear(q, s, z)"
    plain = model_of(
        f"{head} {{ {rounding}  y = LSTM{options}(v, w, r) }}", **{name: array.mT for name, array in real.items()}
    )
    inputs = {"x": weights(5, 2, 3)}
    assert_agree(load(tmp_path, fused, backend).run(inputs), oracle(plain)(inputs), atol=1e-6)
    assert_agree(oracle(fused)(inputs), oracle(plain)(inputs), atol=0.02)


def rounded_to_int8(x, span):
    padded = np.pad(x, [(0, 0), (0, -x.shape[1] % span)]).reshape(len(x), -1, span)
    largest = np.abs(padded).max(2, keepdims=True)
    steps = np.rint(padded * (np.float32(127) / largest))
    return (steps * largest.astype(np.float64) / 127).reshape(len(x), -1)[:, : x.shape[1]]


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("block", [16, 32, 128])
@pytest.mark.parametrize("zero", ["", ", z"])
def test_accuracy_level_4_alone_lets_activations_be_rounded_to_int8(bits, block, zero):
    depth, columns, per_byte = 150, 83, 8 // bits
    blocks = -(-depth // block)
    given = {
        "w": bytes_of(columns, blocks, block // per_byte),
        "s": scales(columns, blocks),
        "z": bytes_of(columns, -(-blocks // per_byte)),
    }

    def unpacked(packed):
        return ((packed[..., None] >> np.arange(0, 8, bits)) % 2**bits).reshape(columns, -1)

    zeros = unpacked(given["z"])[:, :blocks, None] if zero else 2 ** (bits - 1)
    steps = unpacked(given["w"]).reshape(columns, blocks, block) - zeros
    matrix = (steps * given["s"][..., None]).reshape(columns, -1)[:, :depth].T

    for level, precision in [(4, "standard"), (4, "strict"), (0, "standard"), (3, "standard")]:
        call = f"{MS}MatMulNBits<K={depth},N={columns},bits={bits},block_size={block},accuracy_level={level}>"
        text = f"(float[M,{depth}] x) => (float[M,{columns}] y) {{ y = {call}(x, w, s{zero}) }}"
        kernel = f"w{max(bits, 4)}a8_gemm_portable"
        file = model_of(text, **given).SerializeToString()
        model = weftnn.load(file, backend="cpu", precision=precision, backend_options={"gemm_kernel": kernel})
        x = weights(9, depth)
        used = rounded_to_int8(x, min(block, 32)) if (level, precision) == (4, "standard") else x
        y = model.run({"x": x})["y"]
        np.testing.assert_allclose(y, used @ matrix, atol=2e-6 * (np.abs(x) @ np.abs(matrix)).max())
