"""Models whose sizes, steps and branches change from run to run are compiled once."""

import itertools
import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from cli_support import output_of
from onnx import helper
from onnx_support import (
    SHARED,
    assert_agree,
    case,
    check_at_changing_sizes,
    load,
    model_of,
    on_each_backend,
    oracle,
    save,
    weights,
)

import weftnn

LENGTH = "s = Shape(x)  n = Gather(s, zero)"


def loop(results, inputs, carried, outputs, body):
    return f"""{results} = Loop(n, "", {inputs}) <body = b (int64 i, bool c, {carried}) => (bool d, {outputs}) {{
        d = Identity(c)  {body} }}>"""


def rows_from(formula):
    """As many rows as a formula of the floats `a` and `b` says, which are the input's sizes."""
    body = f"""s = Shape(x)  f = Cast<to=1>(s)  a, b = Split<num_outputs=2>(f)  {formula}
        n = Cast<to=7>(r)  y = ConstantOfShape(n)"""
    return case("float[A,B] x", body, sizes=range(1, 30), two=[2.0], nine=[9.0], low=2.5, high=11.5, three=[3])


FLOATS_ON_THE_TAPE = [
    *(rows_from(f"r = {name}(a, b)") for name in ("Min", "Max", "Mod<fmod=1>")),
    *(rows_from(f"q = Div(a, two)  r = {name}(q)") for name in ("Round", "Floor", "Ceil", "Sqrt")),
    rows_from("d = Sub(a, b)  r = Abs(d)"),
    rows_from("r = Clip(a, low, high)"),
    rows_from("r = Pow(a, two)"),
    rows_from("r = Log(a)"),
    rows_from("r = ReduceMin(f)"),
    rows_from("c = Less(a, b)  r = Where(c, nine, a)"),
    rows_from("c = GreaterOrEqual(a, b)  r = Cast<to=1>(c)"),
    rows_from("k = Cast<to=7>(a)  p = Pow(k, three)  r = Cast<to=1>(p)"),
    *(
        case(
            "float[1,2,A,B] x",
            f"""s = Shape<start=2>(x)  f = Cast<to=1>(s)  least = ReduceMin(f)  k = Div(side, least)
            scales = Concat<axis=0>(ones, k, k)  y = Resize<mode="{mode}">(x, , scales)""",
            sizes=[4, 8, 16, 32],
            side=[10.0],
            ones=[1.0, 1.0],
        )
        for mode in ("linear", "cubic")
    ),
    case(
        "float[A,B] x",
        'y = Resize<mode="linear", keep_aspect_ratio_policy="not_larger">(x, , , sizes)',
        sizes=[8, 16, 32],
    ),
]
FLOATS_ON_THE_TAPE[-1].values[0].graph.initializer.append(helper.make_tensor("sizes", 7, [2], [20, 20]))

GROWING = [
    case(
        "float[A,3] x",
        f"{LENGTH} "
        + loop("y", "x", "old", "new", "last = Gather(old, back)  t = Tanh(last)  new = Concat<axis=0>(old, t)"),
        zero=0,
        back=[-1],
    ),
    case(  # Some steps append, some keep, and some replace.
        "float[A] x",
        f"{LENGTH} "
        + loop(
            "y",
            "x",
            "old",
            "new",
            """size = Size(old)  rest = Mod(size, three)  whole = Equal(rest, zero)  new = If(whole) <
            then_branch = t () => (float[] u) { m = Neg(old)  u = Concat<axis=0>(m, one) },
            else_branch = e () => (float[] v) { v = Concat<axis=0>(old, one) }>""",
        ),
        zero=0,
        three=3,
        one=[1.0],
    ),
    case(  # Each step reads what it then writes over.
        "float[A,3] x",
        f"{LENGTH} "
        + loop(
            "y, all",
            "x",
            "old",
            "new, float[] item",
            """at = Reshape(i, one)  before = Sub(i, unit)  p = Gather(old, before)  row = Gather(old, i)
            sum = Add(p, row)  new = ScatterND(old, at, sum)  item = ReduceSum(old)""",
        ),
        "float[] y, float[] all",
        zero=0,
        unit=1,
        one=[1],
    ),
    case(  # As PyTorch exports repeat_interleave.
        "float[A,2] x",
        f"""{LENGTH}  count = Shape<end=1>(x)  ones = ConstantOfShape<value=int64[1] {{1}}>(count)
        rows = SplitToSequence(x, ones)  none = SequenceEmpty()
        {
            loop(
                "all",
                "none",
                "old",
                "new",
                '''row = SequenceAt(rows, i)  k = Mod(i, three)  times = Reshape(k, one)
                shape = Concat<axis=0>(times, one)  t = Tile(row, shape)  new = SequenceInsert(old, t)''',
            )
        }
        y = ConcatFromSequence<axis=0>(all)  length = SequenceLength(all)  last = SequenceAt(all, back)""",
        "float[] y, int64 length, float[] last",
        sizes=range(1, 60),
        zero=0,
        one=[1],
        three=3,
        back=-1,
    ),
    case(  # A filter, whose list is also read.
        "float[A,B] x",
        f"""{LENGTH}  head = Gather(x, zero)  first = SequenceConstruct(head)
        {
            loop(
                "all",
                "first",
                "old",
                "new",
                '''row = Gather(x, i)  last = SequenceAt(old, back)  sum = Add(row, last)
                total = ReduceSum<keepdims=0>(row)  keeps = Less(none, total)  new = If(keeps) <
                    then_branch = t () => (u) { u = SequenceInsert(old, sum) },
                    else_branch = e () => (v) { v = Identity(old) }>''',
            )
        }
        more = SequenceInsert(all, head)  y = ConcatFromSequence<axis=1, new_axis=1>(more)""",
        sizes=range(2, 20),
        zero=0,
        back=-1,
        none=0.0,
    ),
    case(
        "float[2,A,3] x",
        "parts = SplitToSequence<axis=1>(x, two)  y = ConcatFromSequence<axis=1>(parts)  z = SequenceAt(parts, back)",
        "float[] y, float[] z",
        two=2,
        back=-1,
    ),
]

ON_DATA = [
    case(
        "float[A,3] x0",
        "".join(
            f"""s{n} = ReduceSum<keepdims=0>(x{n})  c{n} = Less(s{n}, zero)  x{n + 1} = If(c{n}) <
            then_branch = a () => (float[] a{n}) {{ a{n} = MatMul(x{n}, w) }},
            else_branch = b () => (float[] b{n}) {{ t{n} = Sin(x{n})  b{n} = Concat<axis=0>(t{n}, w) }}> """
            for n in range(6)
        ),
        "float[] x6",
        zero=0.0,
        w=weights(3, 3),
    ),
    case(  # As torchvision skips NMS when there are no boxes.
        "float[A] x",
        """p = Less(one, x)  k = NonZero(p)  size = Size(k)  none = Equal(size, zero)  y = If(none) <
        then_branch = a () => (float[] u) { u = Identity(empty) },
        else_branch = b () => (float[] v) { g = Gather(x, k)  v = ReduceMax<axes=[1], keepdims=0>(g) }>""",
        opset=17,
        one=1.0,
        zero=0,
        empty=np.zeros(0, np.float32),
    ),
]


@on_each_backend
@pytest.mark.parametrize(("model", "sizes", "traces"), FLOATS_ON_THE_TAPE + GROWING + ON_DATA)
def test_one_trace_serves_all(tmp_path, backend, model, sizes, traces):
    check_at_changing_sizes(tmp_path, backend, model, sizes, traces)


@pytest.mark.parametrize(
    "formula", ["m = Min(a, b)  r = Sqrt(m)", "c = Less(a, b)  q = Mod<fmod=1>(b, a)  r = Where(c, q, a)"]
)
def test_floats_on_the_tape_are_written(tmp_path, formula):
    model = rows_from(formula).values[0]
    model.graph.input.append(helper.make_tensor_value_info("unused", 1, [1]))
    weftnn.convert(model.SerializeToString(), tmp_path / "net.onnx", values={"unused": 0})
    for shape in [(3, 20), (17, 9)]:
        x = np.zeros(shape, np.float32)
        expected = oracle(model)({"x": x, "unused": np.zeros(1, np.float32)})
        assert_agree(oracle(tmp_path / "net.onnx")({"x": x}), expected, atol=0)


@pytest.mark.parametrize(
    ("before", "carried"),
    [("w = Identity(w32)", False), ("w = Cast<to=1>(w16)", False), ("t = Cast<to=1>(w16)  w = Transpose(t)", True)],
)
def test_a_loops_weights_are_packed_however_they_arrive(tmp_path, monkeypatch, build_dir, before, carried):
    step = "p = MatMul(old, {})  new = Tanh(p)"
    body = (
        loop("y, unused", "x, w", "old, v", "new, same", f"same = Identity(v)  {step.format('v')}")
        if carried
        else loop("y", "x", "old", "new", step.format("w"))
    )
    w = weights(64, 64) / 8
    model = model_of(f"(int64 n, float[1,64] x) => (float[] y) {{ {before}  {body} }}", w32=w, w16=w.astype(np.float16))
    compiled, inputs = load(tmp_path, model, "cpu"), {"n": np.array(5), "x": weights(1, 64)}
    assert_agree(compiled.run(inputs), oracle(model)(inputs), atol=1e-6)
    counts = compiled._statistics()
    compiled.run(inputs | {"n": np.array(50)})
    assert compiled._statistics() == counts

    monkeypatch.setenv("WEFT", str(build_dir / "bin/weft"))
    np.savez(tmp_path / "inputs.npz", **inputs)
    arguments = [tmp_path / "model.onnx", "--inputs", tmp_path / "inputs.npz", "--threads", "1"]
    plan = output_of("inspect", *arguments, "--plan")
    assert re.search(r"^body:\n  (gemm|f16 weights) -> float32\[1,64\] \w+_gemv", plan, re.MULTILINE), plan
    assert "= literal {" in output_of("inspect", *arguments, "--ir").partition("body:")[2].partition("stage")[0]
    assert json.loads(output_of("inspect", *arguments, "--json"))["flops"] == 5 * 2 * 64 * 64
    assert '"new" in "y"' in output_of("bench", *arguments, "--profile")


@on_each_backend
def test_a_loop_of_no_steps_gives_stacks_of_the_right_shape(tmp_path, backend):
    step = "new = Identity(old)  row = Gather(x, i)  wide = MatMul(row, w)  item = Cast<to=7>(wide)"
    text = f"(float[A,B,3] x) => (int64[] y) {{ {LENGTH} {loop('unused, y', 'x', 'old', 'new, item', step)} }}"
    model = load(tmp_path, model_of(text, zero=0, w=weights(3, 5)), backend)
    for steps, rows in [(0, 2), (3, 2), (0, 4), (0, 2)]:
        y = model.run({"x": np.ones((steps, rows, 3), np.float32)})["y"]
        assert (y.shape, y.dtype) == ((steps, rows, 5), np.int64)
    assert model._statistics()["traces"] == 1


@on_each_backend
def test_empty_stacks_follow_captured_sizes_and_inner_counts(tmp_path, backend):
    inner = """item = Loop(k, "") <body = b (int64 j, bool e) => (bool f, part) {
        f = Identity(e)  part = ConstantOfShape(shape) }>"""
    body = loop("unused, y", "k", "old", "new, item", f"new = Identity(old)  {inner}")
    model = load(tmp_path, model_of(f"(int64 n, int64 k, int64[2] shape) => (float[] y) {{ {body} }}"), backend)
    for n, k, *shape in [(0, 4, 2, 3), (2, 4, 2, 3), (0, 4, 5, 3), (0, 0, 5, 3), (2, 0, 1, 6)]:
        assert model.run({"n": np.array(n), "k": np.array(k), "shape": np.array(shape)})["y"].shape == (n, k, *shape)


CHANGES = {
    "keeps": "{} = Identity(old)",
    "replaces": "{} = Neg(old)",
    "scatters": "{} = ScatterElements(old, first, sum)",
    "appends": "{} = Concat<axis=0>(old, sum)",
    "doubles": "{0}_rows = Add(x, sum)  {0} = Concat<axis=0>(old, {0}_rows)",
}


@on_each_backend
@pytest.mark.parametrize(("one", "other"), list(itertools.combinations(CHANGES, 2)))
def test_any_change_of_a_carried_tensor_may_follow_any_other(tmp_path, backend, one, other):
    # A branch around a sequence is a guard, so each step has a trace that makes only one kind of change.
    step = f"""sum = ReduceSum(old)  choice = Gather(choices, i)  new, length = If(choice) <
        then_branch = t () => (u, ul) {{ {CHANGES[one].format("u")}  ul = SequenceLength(list) }},
        else_branch = e () => (v, vl) {{ {CHANGES[other].format("v")}  vl = SequenceLength(list) }}>"""
    body = f"n = Size(choices)  list = SequenceConstruct(x)  {loop('y', 'x', 'float[] old', 'new', step)}"
    model = model_of(f"(float[A] x, bool[N] choices) => (float[] y) {{ {body} }}", first=[0])
    compiled, expected = load(tmp_path, model, backend), oracle(model)
    for choices in itertools.product([False, True], repeat=4):
        inputs = {"x": np.float32([1, 2, 4]), "choices": np.array(choices)}
        assert_agree(compiled.run(inputs), expected(inputs), atol=0)


def list_loop(step):
    edits = loop("all", "rows", "old", "new", f"row = SequenceAt(rows, i)  {step}")
    body = f"""{LENGTH}  rows = SplitToSequence(x)  {edits}
        more = SequenceInsert(all, x)  y = ConcatFromSequence<axis=0>(more)"""
    return model_of(f"(float[A,2] x) => (float[] y) {{ {body} }}", zero=0, back=-1, none=0.0)


def appending_twice(before):
    return f"""new = Loop(i, "", old) <body = b (int64 j, bool e, inner) => (bool f, next) {{
        f = Identity(e)  {before}  once = SequenceInsert(inner, item)  next = SequenceInsert(once, row) }}>"""


@on_each_backend
@pytest.mark.parametrize(
    "step",
    [
        "new = SequenceErase(old)",
        "new = SequenceErase(old, zero)",
        "t = Neg(row)  new = SequenceInsert(old, t, zero)",
        "t = Neg(row)  new = SequenceInsert(old, t, back)",
        "t = Neg(row)  length = SequenceLength(old)  new = SequenceInsert(old, t, length)",
        "t = Concat<axis=0>(row, row)  less = SequenceErase(old, i)  new = SequenceInsert(less, t, i)",
        appending_twice("item = Neg(row)"),
        appending_twice("item = SequenceAt(inner, i)"),
    ],
)
def test_a_loop_that_edits_a_list_is_compiled_once(tmp_path, backend, step):
    model = list_loop(step)
    compiled, expected = load(tmp_path, model, backend), oracle(model)
    for rows in [3, 1, 20, 7]:
        inputs = {"x": weights(rows, 2)}
        assert_agree(compiled.run(inputs), expected(inputs), atol=0)
    assert compiled._statistics()["traces"] == 1
    assert compiled._statistics()["body_traces"] <= 3


def test_a_position_outside_a_list_is_refused(tmp_path):
    for step, length in [("new = SequenceErase(old, n)", 3), ("k = Add(n, n)  new = SequenceInsert(old, row, k)", 3)]:
        with pytest.raises(weftnn.Error, match=f"is out of range for a sequence of {length}$"):
            load(tmp_path, list_loop(step)).run({"x": weights(3, 2)})


@pytest.mark.parametrize(("kind", "traces"), [("float", 1), ("int64", 4)])
def test_branches_on_many_scalar_inputs_need_few_traces(tmp_path, kind, traces):
    body = "".join(
        f"""f{n} = Cast<to=1>(k{n})  c{n} = Less(f{n}, zero)  x{n + 1} = If(c{n}) <
        then_branch = a () => (float[] a{n}) {{ a{n} = Cos(x{n}) }},
        else_branch = b () => (float[] b{n}) {{ b{n} = Neg(x{n}) }}> """
        for n in range(12)
    )
    flags = ", ".join(f"{kind} k{n}" for n in range(12))
    model = model_of(f"(float[3] x0, {flags}) => (float[] x12) {{ {body} }}", zero=0.0)
    compiled, expected, random = load(tmp_path, model, "cpu"), oracle(model), np.random.default_rng(0)
    for _ in range(40):
        inputs = {f"k{n}": np.array(random.choice([-1, 1]), "f" if kind == "float" else kind) for n in range(12)}
        assert_agree(compiled.run(inputs | {"x0": weights(3)}), expected(inputs | {"x0": weights(3)}), atol=1e-5)
    assert compiled._statistics()["traces"] == traces


def test_nested_loops_that_stop_early_are_traced_once_each(tmp_path):
    body = "y0 = Add(x1, one)"
    for n in range(1, 13):
        body = f"""y{n} = Loop(two, yes, x{n + 1}) <body = b (int64 i{n}, bool c{n}, x{n}) => (bool d{n}, y{n - 1}) {{
            {body}  d{n} = Less(y{n - 1}, one) }}>"""
    model = load(tmp_path, model_of(f"(float x13) => (float y12) {{ {body} }}", one=1.0, two=2, yes=True), "cpu")
    assert model.run({"x13": np.array(0, np.float32)})["y12"] == 1
    assert model._statistics()["body_traces"] == 12


@on_each_backend
def test_an_empty_sequence_leaves_a_recurrent_state_of_zeros(tmp_path, backend):
    text = """(float[T,B,2] x, int32[B] lengths, float[1,B,2] h) => (float[] y, float[] last, float[] cell) {
        y, last, cell = LSTM<hidden_size=2>(x, w, w, , lengths, h, h) }"""
    model = model_of(text, w=weights(1, 8, 2))
    inputs = {"x": weights(3, 2, 2), "lengths": np.int32([0, 2]), "h": weights(1, 2, 2)}
    assert_agree(load(tmp_path, model, backend).run(inputs), oracle(model)(inputs), atol=1e-6)


@on_each_backend
def test_halves_stay_unrounded_through_a_branch(tmp_path, backend):
    text = """(float16[2] x) => (float16[] y) { big = Mul(x, x)  top = ReduceMax<keepdims=0>(x)  c = Equal(top, top)
        z = If(c) <then_branch = a () => (float16[] u) { u = Add(big, big) },
                   else_branch = b () => (float16[] v) { v = Neg(big) }>
        y = Div(z, x) }"""
    assert load(tmp_path, model_of(text), backend).run({"x": np.float16([1000, 3])})["y"].tolist() == [2000, 6]


@on_each_backend
def test_a_long_lstm_of_fixed_length(tmp_path, backend):
    model = model_of(
        "(float[40000,1,2] x) => (float[] y) { all, y = LSTM<hidden_size=2>(x, w, w) }", w=weights(1, 8, 2)
    )
    inputs = {"x": weights(40000, 1, 2)}
    assert_agree(load(tmp_path, model, backend).run(inputs), oracle(model)(inputs), atol=1e-5)


def test_a_bad_index_before_a_size_from_data_fails_every_run_alike(tmp_path):
    text = "(float[3] x, int64[A] i) => (int64[] y) { g = Gather(x, i)  y = NonZero(g) }"
    model, x = load(tmp_path, model_of(text), "cpu"), np.float32([1, 0, 2])
    for _ in range(2):
        with pytest.raises(weftnn.Error, match=r'onnx: Gather "g": index 3 is out of the range \[-3, 2\]$'):
            model.run({"x": x, "i": np.int64([0, 3])})
        assert model.run({"x": x, "i": np.int64([0, 1, 2])})["y"].tolist() == [[0, 2]]


def test_the_log_says_which_guard_failed(tmp_path):
    path = save(tmp_path / "net.onnx", model_of("(float[A] x, float[B] z) => (float[] y) { y = Add(x, z) }"))
    script = """if True:
        import sys, numpy, weftnn
        model = weftnn.load(sys.argv[1])
        for a, b in [(3, 3), (4, 4), (5, 1), (3, 3)]:
            model.run({"x": numpy.ones(a, "f"), "z": numpy.ones(b, "f")})"""
    for setting, expected in [("1", f'weft: {path}: tracing again: at "y", 3 == 3 has become 5 == 1\n'), ("", "")]:
        result = subprocess.run(
            [sys.executable, "-c", script, path],
            env=os.environ | {"WEFT_LOG": setting},
            capture_output=True,
            check=True,
        )
        assert result.stderr.decode() == expected


# The most traces of the model, and of all its bodies.
SHARED_CASES = {
    "float_min_of_sizes": (1, 0),
    "image_scaler": (1, 0),
    "list_loop_5000": (1, 1),
    "list_loop_new_lengths": (1, 1),
    "loop_carries_input": (1, 1),
    "loop_carries_weights": (1, 1),
    "loop_without_steps_concat": (1, 1),
    "lstm_fixed_length": (1, 0),
    "many_ifs": (1, 24),
    "many_nonzero_first_run": (1, 0),
    "ml_scaler_and_labels": (1, 0),
    "multinomial_policy": (1, 0),
    "nested_loops": (1, 3),
}


@pytest.mark.skipif(not (SHARED / "cases").is_dir(), reason="needs ../shared/cases")
@pytest.mark.parametrize("name", SHARED_CASES)
def test_the_shared_cases_are_right_and_traced_once(name):
    folder = SHARED / "cases" / f"dynamic_{name}"
    about, random = json.loads((folder / "case.json").read_text()), np.random.default_rng(0)
    runs = [dict(np.load(path)) for path in sorted(folder.glob("inputs*.npz"))] or [
        {name: random.standard_normal(shape, np.float32) for name, shape in about["random_inputs"].items()}
        for _ in range(about["runs"])
    ]
    stored = [np.load(path) for path in sorted(folder.glob("expected*.npz"))]
    model = weftnn.load(folder / "model.onnx", threads=1)
    for inputs, expected in zip(runs, stored or map(oracle(folder / "model.onnx"), runs), strict=True):
        for got, want in zip(model.run(inputs).values(), expected.values(), strict=True):
            np.testing.assert_allclose(got, want, 0, about["tolerance"] * np.abs(want).max(initial=0), strict=True)
    counts = model._statistics()
    assert (counts["traces"], counts["body_traces"]) == SHARED_CASES[name]
