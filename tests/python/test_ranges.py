"""Indices, lengths and divisors that a format makes an error of fail the run, on every backend."""

import os
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx_support import assert_agree, load, model_of, weights

import weftnn
from weftnn import tosa

BACKENDS = os.environ.get("WEFT_TEST_BACKEND", "reference cpu onnxruntime litert").split()
on_each_backend = pytest.mark.parametrize("backend", BACKENDS)
MS = "com.microsoft."
GROUPED = f"{MS}GroupQueryAttention<num_heads=1,kv_num_heads=1"
CONSTANTS = {
    "x": weights(2, 3),
    "row": weights(2),
    "table": weights(5, 2),
    "heads": weights(1, 1, 2, 4),
    "cache": weights(1, 1, 5, 4),
    "steps": weights(3, 2, 1),
    "unit": weights(1, 1, 1),
    "stack": weights(4, 3, 2),
    "pooled": weights(1, 1, 2),
    "tokens": weights(1, 1, 4),
    "total": np.array(5, np.int32),
    "wide": weights(1, 1, 16),
    "past": weights(1, 1, 4, 16),
    "angles": weights(4, 8),
    "numbers": np.int64([7, -7]),
}


def fault(node, good, bad, message, kind="int64", outputs="float[] y"):
    return pytest.param(node, np.array(good, kind), np.array(bad, kind), message, outputs, id=f"{node} {bad}")


FAULTS = [
    fault("Gather<axis=1>(x, i)", [2, -3], [0, 3], "index 3 is out of the range [-3, 2]"),
    fault("Gather(x, i)", [1, -2], [-3, 0], "index -3 is out of the range [-2, 1]", "int32"),
    fault("Gather(x, i)", 1, 2**62, f"index {2**62} is out of the range [-2, 1]"),
    fault("Gather(x, i)", [1], [-(2**63)], f"index {-(2**63)} is out of the range [-2, 1]"),
    fault("GatherElements<axis=1>(x, i)", [[2], [-3]], [[0], [3]], "index 3 is out of the range [-3, 2]"),
    fault("GatherND(x, i)", [[1, 2]], [[2, 1]], "index 2 is out of the range [-2, 1]"),
    fault("GatherND<batch_dims=1>(x, i)", [[2], [0]], [[3], [0]], "index 3 is out of the range [-3, 2]"),
    fault("ScatterElements(row, i, row)", [1, -2], [0, 2], "index 2 is out of the range [-2, 1]"),
    fault('ScatterElements<reduction="add">(row, i, row)', [1, 1], [0, 2], "index 2 is out of the range [-2, 1]"),
    fault("ScatterND(x, i, row)", [[0, 2], [1, 0]], [[0, 2], [1, 3]], "index 3 is out of the range [-3, 2]"),
    fault("NegativeLogLikelihoodLoss(x, i)", [2, 0], [0, -1], "class -1 is out of the range [0, 2]"),
    fault("SoftmaxCrossEntropyLoss<ignore_index=-100>(x, i)", [-100, 2], [0, 3], "class 3 is out of the range [0, 2]"),
    fault("TensorScatter(cache, heads, i)", [3], [4], "write index 4 is out of the range [0, 3]"),
    fault('TensorScatter<mode="circular">(cache, heads, i)', [9], [-1], "write index -1 is out of the range [0, "),
    fault("RotaryEmbedding(heads, table, table, i)", [[0, 4]], [[4, 5]], "position 5 is out of the range [0, 4]"),
    fault('Attention(heads, cache, cache, "", "", "", i)', [5], [6], "length 6 is out of the range [0, 5]"),
    fault("ReverseSequence(steps, i)", [3, 1], [4, 1], "length 4 is out of the range [0, 3]"),
    fault(
        'RNN<hidden_size=1>(steps, unit, unit, "", i)', [3, 1], [3, 4], "length 4 is out of the range [0, 3]", "int32"
    ),
    fault(
        "MaxUnpool<kernel_shape=[2], strides=[2]>(pooled, i)",
        [[[0, 3]]],
        [[[0, 4]]],
        "index 4 is out of the range [0, 3]",
    ),
    fault("GroupedMatMul(x, stack, i)", [[3], [0]], [[4], [0]], "group 4 is out of the range [0, 3]"),
    fault(
        f"{MS}EmbedLayerNormalization(i, , table, table, , row, row)",
        [[0, 4]],
        [[0, 5]],
        "index 5 is out of the range [0, 4]",
        "int32",
    ),
    fault(f"{MS}RotaryEmbedding(heads, i, table, table)", [3], [4], "position 5 is out of the range [0, 4]"),
    fault(
        f"{MS}MultiHeadAttention<num_heads=1>(tokens, cache, cache, , i)",
        [5],
        [6],
        "length 6 is out of the range [0, 5]",
        "int32",
    ),
    fault(
        f"{GROUPED}>(wide, wide, wide, past, past, i, total)",
        [4],
        [5],
        "seqlens_k 5 is out of the range [0, 4]",
        "int32",
    ),
    fault(
        f"{GROUPED},do_rotary=1>(wide, wide, wide, past, past, i, total, angles, angles)",
        [3],
        [4],
        "position 4 is out of the range [0, 3]",
        "int32",
    ),
    fault("Div(numbers, i)", [2, -1], [2, 0], "an integer is divided by 0", outputs="int64[] y"),
    fault("Mod(numbers, i)", [2, -3], [0, 3], "an integer is divided by 0", outputs="int64[] y"),
]


def model_around(node, indices, outputs, *, constant=False):
    inputs = "" if constant else f"{indices.dtype}[{','.join(map(str, indices.shape))}] i".replace("[]", "")
    used = {name: value for name, value in CONSTANTS.items() if re.search(rf"\b{name}\b", node)}
    model = model_of(f"({inputs}) => ({outputs}) {{ y = {node} }}", 29, **used, **({"i": indices} if constant else {}))
    model.graph.node[0].name = "{here}"
    return model


def refused(folder, node, message):
    start = f'{folder / "model.onnx"}: {re.split("[<(]", node)[0]} "{{here}}": {message}'
    return pytest.raises(weftnn.Error, match=f"^{re.escape(start)}")


@pytest.mark.parametrize("backend", BACKENDS[:3])
@pytest.mark.parametrize(("node", "good", "bad", "message", "outputs"), FAULTS)
def test_a_bad_value_fails_the_run_and_leaves_the_model_usable(tmp_path, backend, node, good, bad, message, outputs):
    model = load(tmp_path, model_around(node, good, outputs), backend)
    before = model.run({"i": good})
    with refused(tmp_path, node, message) as refusal:
        model.run({"i": bad})
    assert refusal.value.kind == "invalid_argument"
    assert_agree(model.run({"i": good}), before, atol=0)


@pytest.mark.parametrize(("node", "good", "bad", "message", "outputs"), FAULTS)
def test_a_bad_constant_is_refused_when_it_is_compiled(tmp_path, node, good, bad, message, outputs):
    load(tmp_path, model_around(node, good, outputs, constant=True), "cpu").run({})
    with refused(tmp_path, node, message):
        load(tmp_path, model_around(node, bad, outputs, constant=True), "cpu")


@on_each_backend
def test_the_range_follows_free_sizes(tmp_path, backend):
    model = load(tmp_path, model_of("(float[N] x, int64[M] i) => (float[] y) { y = Gather(x, i) }"), backend)
    x = np.float32([1, 2, 3, 4])
    assert model.run({"x": x, "i": np.int64([3, 0])})["y"].tolist() == [4, 1]
    assert model.run({"x": x, "i": np.int64([])})["y"].size == 0
    with pytest.raises(weftnn.Error, match=re.escape("index 3 is out of the range [-3, 2]")):
        model.run({"x": x[:3], "i": np.int64([3, 0])})


@on_each_backend
def test_many_constants_and_what_is_computed_from_sizes_are_checked(tmp_path, backend):
    text = """(float[N] x) => (float[] y) {
        n = Size(x)  positions = Range(zero, n, one)  a = Gather(table, positions)
        b = Gather(x, many)  y = Concat<axis=0>(a, b) }"""
    model = load(tmp_path, model_of(text, zero=0, one=1, table=weights(40), many=np.arange(30)), backend)
    assert model.run({"x": weights(40)})["y"].shape == (70,)
    with pytest.raises(weftnn.Error, match=re.escape('Gather "a": index 40 is out of the range [-40, 39]')):
        model.run({"x": weights(41)})
    with pytest.raises(weftnn.Error, match=re.escape('Gather "b": index 29 is out of the range [-29, 28]')):
        model.run({"x": weights(29)})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("q = Div(n, m)  y = Expand(one, q)", 'Div "q": an integer is divided by 0'),
        ("f = Cast<to=1>(m)  r = Sqrt(f)  d = Cast<to=7>(r)  q = Div(n, d)  y = Expand(one, q)", "divided by 0"),
        ("k = Sub(two, m)  q = Gather(sizes, k)  y = Expand(one, q)", "index 2 is out of the range [-2, 1]"),
    ],
)
def test_shape_arithmetic_is_checked(tmp_path, body, message):
    text = f"(float[N] a, float[M] b) => (float[] y) {{ n = Shape(a)  m = Shape(b)  {body} }}"
    model = load(tmp_path, model_of(text, one=1.0, two=2, sizes=[4, 4]), "cpu")
    assert model.run({"a": weights(4), "b": weights(1)})["y"].shape == (4,)
    with pytest.raises(weftnn.Error, match=re.escape(message)):
        model.run({"a": weights(4), "b": np.float32([])})


@pytest.mark.parametrize(
    "body",
    [
        """y = Loop(n, "", x) <body = g(int64 t, bool c, float[] s) => (bool d, float[] u) {
               d = Identity(c)  picked = Gather(x, t)  u = Add(s, picked) }>""",
        "k = Sub(n, one)  picked = Gather(x, k)  r = Mul(x, picked)  z = NonZero(r)  y = Cast<to=1>(z)",
        "k = Sub(n, one)  picked = Gather(x, k)  m = Cast<to=7>(picked)  r = Range(one, m, one)  y = Cast<to=1>(r)",
    ],
    ids=["in a loop", "before a routine", "behind a size"],
)
def test_every_stage_is_checked(tmp_path, body):
    model = load(tmp_path, model_of(f"(int64 n) => (float[] y) {{ {body} }}", x=[3.0, 4, 5], one=1), "cpu")
    model.run({"n": np.array(3)})
    with pytest.raises(weftnn.Error, match=re.escape('Gather "picked": index 3 is out of the range [-3, 2]')):
        model.run({"n": np.array(4)})


def test_a_branch_that_is_not_taken_is_not_checked(tmp_path):
    text = """(int64 i) => (float[] y) { fits = Less(i, three)
        y = If(fits) <then_branch = a() => (float[] p) { p = Gather(x, i) },
                      else_branch = b() => (float[] q) { q = Neg(x) }> }"""
    model = load(tmp_path, model_of(text, x=[3.0, 4, 5], three=3), "cpu")
    assert model.run({"i": np.array(2)})["y"] == 5
    assert model.run({"i": np.array(7)})["y"].tolist() == [-3, -4, -5]


def test_webnn_clamps_as_its_specification_says():
    builder = weftnn.GraphBuilder()
    model = builder.build({"y": builder.gather(np.float32([1, 2, 3]), builder.input("i", "int64", [3]))})
    assert_array_equal(model.run({"i": np.int64([-50, -1, 50])})["y"], [1, 3, 3])


@pytest.mark.parametrize(
    ("operator", "first", "result", "message"),
    [
        ("GATHER", [1, 3, 1], [1, 2, 1], "operator 0 (GATHER): index 3 is out of the range [0, 2]"),
        ("INTDIV", [1, 2], [1, 2], "operator 0 (INTDIV): an integer is divided by 0"),
    ],
)
def test_what_tosa_calls_unpredictable_fails_the_run(operator, first, result, message):
    builder = tosa.Builder()
    builder.add(
        operator, [builder.input("x", "int32", first), builder.input("i", "int32", [1, 2])], [("y", "int32", result)]
    )
    builder.output("y")
    model, x = weftnn.load(builder.build("PRO-INT")), np.full(first, 2, np.int32)
    assert model.run({"x": x, "i": np.int32([[1, 1]])})["y"].ravel().tolist() == [2, 2]
    with pytest.raises(weftnn.Error, match=re.escape(message)):
        model.run({"x": x, "i": np.int32([[3, 0]])})
