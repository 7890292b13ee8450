"""Branches, loops, sequences and functions, and state that is carried from run to run."""

import re
import subprocess
import sys

import numpy as np
import pytest
from onnx_support import case, check_at_changing_sizes, load, model_of, on_each_backend, save, weights

import weftnn

LENGTH = "s = Shape(x)  n = Gather(s, zero)"

BRANCHES = [
    case(
        "float[A,3] x",
        f"""{LENGTH}  c = Equal(n, one)  t = Neg(x)
        y = If<then_branch = a () => (float[] r) {{ r = Squeeze(x, first) }},
               else_branch = b () => (float[] r) {{ r = Add(x, t) }}>(c)""",
        traces=2,
        zero=0,
        one=1,
        first=[0],
    ),
    case(
        "float[A,3] x, float p, float q",
        """c = Less(p, q)  y, z = If<
            then_branch = a () => (float[] r, float[] u) { r = MatMul(x, w)  u = Identity(p) },
            else_branch = b () => (float[] r, float[] u) {
                t = Abs(x)  d = Less(p, zero)  u = Neg(q)
                r = If<then_branch = e () => (float[] v) { v = Mul(t, q) },
                       else_branch = f () => (float[] v) { v = Concat<axis=0>(t, x) }>(d) }>(c)""",
        "float[] y, float[] z",
        traces=3,
        zero=0.0,
        w=weights(3, 2),
    ),
]

LOOPS = [
    case(
        "float[A,3] x, float[1,3] h",
        f"""{LENGTH}  y, all = Loop<body = b (int64 i, bool c, float[] old) => (bool d, float[] new, float[1,3] item) {{
            d = Identity(c)  row = Gather(x, i)  m = MatMul(old, w)  new = Add(m, row)
            item = Tanh(new) }}>(n, "", h)""",
        "float[] y, float[] all",
        sizes=[0, 1, 2, 50],
        traces=2,
        zero=0,
        w=weights(3, 3) / 2,
    ),
    case(
        "float[A] x",
        """y = Loop<body = b (int64 i, bool c, float[] old) => (bool d, float[] new) {
            a = Abs(old)  new = Concat<axis=0>(old, a)  sum = ReduceSum<keepdims=0>(new)  d = Less(sum, limit)
        }>("", go, x)""",
        limit=20.0,
        go=True,
    ),
    *(
        case(
            "float[A] x",
            f"""y, all = Loop<body = b (int64 i, bool c, float[] old) => (bool d, float[] new, float[] item) {{
                new = Add(old, x)  item = Neg(old)  {condition} }}>(count, go, x)""",
            "float[] y, float[] all",
            count=count,
            go=True,
            two=2,
        )
        for count in (5, 100)
        for condition in ("d = Identity(c)", "d = Less(i, two)")
    ),
    case(
        "float[A,B] x, float[B] h",
        """y = Scan<num_scan_inputs=1, body = b (float[B] old, float[B] row) => (float[B] new) {
            s = Shape(row)  n = Squeeze(s)
            new = Loop<body = c (int64 i, bool e, float[] t) => (bool f, float[] u) {
                f = Identity(e)  v = Gather(row, i)  w = Add(t, v)  u = Tanh(w) }>(n, "", old) }>(h, x)""",
    ),
    case(
        "float[A,B,2] x, float[A,2] h",
        """y, all = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1], scan_output_axes=[-1],
            scan_output_directions=[1], body = b (float[] old, float[] row) => (float[] new, float[] item) {
                new = Add(old, row)  item = Mul(new, h) }>(h, x)""",
        "float[] y, float[] all",
    ),
    *(
        case(
            "float[2,A,3] x, float[2,3] h",
            f"""y, all = Scan<directions=[{direction}], num_scan_inputs=1,
            body = b (float[3] old, float[3] row) => (float[3] new, float[3] item) {{
                new = Add(old, row)  item = Mul(new, row) }}>(lengths, h, x)""",
            "float[] y, float[] all",
            opset=8,
            sizes=range(3, 8),
            lengths=[3, 1],
        )
        for direction in (0, 1)
    ),
]

SEQUENCES = [
    case(
        "float[A,6] x, float[A,B] z",
        """parts = SplitToSequence<axis=1>(x, four)  more = SequenceInsert(parts, z, zero)
        last = SequenceAt(more, minus_one)  fewer = SequenceErase(more, one)
        both = SequenceMap<body = b (float[] t) => (float[] u) { u = Concat<axis=1>(t, last) }>(fewer)
        y = ConcatFromSequence<axis=1>(both)  n = SequenceLength(more)""",
        "float[] y, int64 n",
        four=4,
        zero=0,
        one=1,
        minus_one=-1,
    ),
    case(
        "float[A,B] x",
        f"""{LENGTH}  none = SequenceEmpty()  rows = SplitToSequence<keepdims=0>(x)
        all = Loop<body = b (int64 i, bool c, seq(float) old) => (bool d, seq(float) new) {{
            d = Identity(c)  row = SequenceAt(rows, i)  t = Neg(row)  new = SequenceInsert(old, t) }}>(n, go, none)
        y = ConcatFromSequence<axis=-1, new_axis=1>(all)""",
        sizes=range(1, 40),
        zero=0,
        go=True,
    ),
]


@on_each_backend
@pytest.mark.parametrize(("model", "sizes", "traces"), BRANCHES + LOOPS + SEQUENCES)
def test_at_changing_sizes(tmp_path, backend, model, sizes, traces):
    check_at_changing_sizes(tmp_path, backend, model, sizes, traces)


def function(signature, body):
    return f'<domain: "local", opset_import: ["": 21, "local": 1]> {signature} {{ {body} }}\n'


@on_each_backend
def test_functions_with_attributes_defaults_and_absent_inputs(tmp_path, backend):
    model = model_of(
        """(float[N] x) => (float[] y, float[] z) { y = local.Twice<slope=0.5>(x)  z = local.Leak(x, low) }"""
        + function("Twice <slope> (a) => (c)", "b = local.Leak<k: float = @slope>(a)  c = local.Leak(b)")
        + function("Leak <k: float = 0.25> (a, low) => (c)", "b = LeakyRelu<alpha: float = @k>(a)  c = Clip(b, low)"),
        low=-1.0,
    )
    outputs = load(tmp_path, model, backend).run({"x": np.float32([-8, -2, 3])})
    assert [array.tolist() for array in outputs.values()] == [[-1, -0.25, 3], [-1, -0.5, 3]]


CALL = "(float x) => (float y) { y = local.F0(x) }"
DOUBLING = "".join(function(f"F{n} (a) => (c)", f"b = local.F{n + 1}(a)  c = local.F{n + 1}(b)") for n in range(40))
BODY = "body = b (int64 i, bool c, float t) => (bool c, float u)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CALL + function("F0 (a) => (b)", "b = local.F0(a)"), 'nested 65 deep, but the limit "nesting" is 64'),
        (CALL + DOUBLING + function("F40 (a) => (b)", "b = Neg(a)"), 'but the limit "nodes" is 1048576'),
        (CALL + function("F0 (a) => (b)", "b = Neg(x)"), 'local.F0 "y": Neg "b": nothing defines "x"'),
        (f'(float x) => (float y) {{ y = Loop<{BODY} {{ u = Neg(t) }}>("", "", x) }}', "so would never end"),
        (
            f'(float x) => (float y) {{ y = Loop<{BODY} {{ u = Neg(z) }}>(two, "", x) }}',
            'Loop "y": nothing defines "z"',
        ),
        (f'(float x) => (float y) {{ y = Loop<{BODY} {{ u = Not(t) }}>(two, "", x) }}', 'Loop "y": Not "u": input 0'),
        ("(float x) => (float y) { s = SequenceConstruct(x)  y = Neg(s) }", "is a sequence, but must be a tensor"),
        ("(float x) => (float y) { s = SequenceConstruct(x)  y = SequenceAt(s, two) }", "position 2 is out of range"),
    ],
    ids=lambda value: value[-30:],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(weftnn.Error, match=re.escape(message)):
        load(tmp_path, model_of(text, two=2))


@on_each_backend
def test_a_bad_size_in_the_data_is_refused_and_leaves_the_model_usable(tmp_path, backend):
    model = load(tmp_path, model_of("(float[6] x, int64[2] s) => (float[] y) { y = Reshape(x, s) }"), backend)
    x = np.zeros(6, np.float32)
    assert model.run({"x": x, "s": np.int64([2, 3])})["y"].shape == (2, 3)
    with pytest.raises(weftnn.Error, match='Reshape "y"'):
        model.run({"x": x, "s": np.int64([4, 3])})
    assert model.run({"x": x, "s": np.int64([-1, 1])})["y"].shape == (6, 1)


def test_memory_stays_flat_however_many_shapes_are_seen(tmp_path):
    """The sine is not on the tape, so each length needs a trace of its own."""
    model = model_of(
        """(float[N,64] x) => (float[] y) {
        n = Shape<end=1>(x)  f = Cast<to=1>(n)  e = Sin(f)  r = Add(e, many)  k = Cast<to=7>(r)  t = Slice(x, zero, k)
        p = MatMul(t, w)  c = Greater(p, p)  i = NonZero(c)  z = Cast<to=1>(i)  s = ReduceSum(z)  y = Add(p, s) }""",
        zero=[0],
        many=40.0,
        w=weights(64, 512),
    )
    script = """if True:
        import resource, sys, numpy, weftnn
        model, x = weftnn.load(sys.argv[1], threads=1), numpy.ones((3000, 64), numpy.float32)
        for lengths in (range(2999, 2500, -1), range(2500, 0, -1)):
            for length in lengths:
                model.run({"x": x[:length]})
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, model._statistics()["traces"])"""
    output = subprocess.check_output([sys.executable, "-c", script, save(tmp_path / "model.onnx", model)])
    early, _, late, traces = map(int, output.split())
    assert traces > 2900
    assert late - early < 1024  # KiB
