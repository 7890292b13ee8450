"""The .tosa writer, judged by Arm's reference model."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli_support import weft
from onnx_support import load, model_of, oracle, save, weights
from webnn_cases import cases_in, for_each_file

import weftnn
from bench.networks import cached_network
from weftnn import tosa

PYTHON = os.environ.get("WEFT_TOSA_PYTHON")
needs_reference_model = pytest.mark.skipif(not PYTHON, reason="`make test-tosa` runs these, with Arm's tools")
pytestmark = pytest.mark.filterwarnings("ignore:.* in the file, not :RuntimeWarning")

# What stands for a type at a file's edge.
EDGES = {"uint8": "int8", "uint16": "int16", "int64": "int32"}
LACKING = {"uint32", "uint64", "float64"}
MAY_LEAVE_INT32 = {"cast", "sub"}


def at_edge(array):
    return array.astype(EDGES.get(array.dtype.name, array.dtype))


def run_on_reference_model(jobs):
    """Each job is a file, its inputs, and arrays of its outputs' types and shapes. Gives the outputs of each."""
    for path, inputs, _ in jobs:
        np.savez(path.with_suffix(".npz"), *map(at_edge, inputs))
    command = [PYTHON, Path(__file__).with_name("tosa_peer.py"), *(path for path, _, _ in jobs)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    assert result.returncode == 0, result.stderr
    outputs = []
    for path, _, likes in jobs:
        assert path.with_suffix(".npz").exists(), f"{path}: {result.stdout}{result.stderr}"
        pairs = zip(np.load(path.with_suffix(".npz")).values(), likes, strict=True)
        outputs.append([raw.view(at_edge(like).dtype).astype(like.dtype).reshape(like.shape) for raw, like in pairs])
    return outputs


def fits_int32(case):
    arrays = [*case.inputs.values(), *case.expected]
    return all((at_edge(array) == array).all() for array in arrays if array.dtype == np.int64)


@needs_reference_model
@for_each_file
def test_conformance_graphs(file, tmp_path):
    jobs = []
    for case in filter(fits_int32, cases_in(file, tmp_path)):
        path, refusal = case.convert(".tosa")
        if "TOSA has no int64" in refusal:
            assert set(case.operators) <= MAY_LEAVE_INT32, (case.name, refusal)
        elif refusal:
            assert any(f"TOSA has no type {name}" in refusal for name in LACKING), (case.name, refusal)
        else:
            jobs.append((case, (path, case.inputs.values(), case.expected)))
    results = run_on_reference_model([job for _, job in jobs])
    faults = [case.fault(outputs) for (case, _), outputs in zip(jobs, results, strict=True)]
    assert not any(faults), "\n".join(filter(None, faults))


@needs_reference_model
@pytest.mark.parametrize("name", ["resnet_18", "minilm_l6"])
def test_a_network(name, tmp_path):
    source, _ = cached_network(name, tmp_path)
    inputs = dict(np.load(source.with_suffix(".npz")))
    expected = list(oracle(source)(inputs).values())
    target = tmp_path / "net.tosa"
    shapes = [f"--shape={name}={'x'.join(map(str, array.shape))}" for name, array in inputs.items()]
    assert weft("convert", source, target, *shapes).returncode == 0
    (outputs,) = run_on_reference_model([(target, inputs.values(), expected)])
    for actual, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=0, atol=1e-4 * np.abs(wanted).max())


def test_a_stride_beyond_int32_is_refused(tmp_path):
    node = "y = MaxPool<kernel_shape=[1,1], strides=[1,4294967297]>(x)"
    source = save(tmp_path / "net.onnx", model_of(f"(float[1,1,1,2] x) => (float[1,1,1,1] y) {{ {node} }}"))
    assert "is 4294967297, but the format has 2147483647 at most" in weft("convert", source, tmp_path / "n.tosa").stderr


@pytest.fixture(params=["reference", "cpu", pytest.param("arm", marks=needs_reference_model)])
def assert_written_exactly(request, tmp_path):
    """Compares a model's file, on one of weft's backends or on Arm's reference model, with the model itself."""

    def check(model, **inputs):
        source, target = load(tmp_path, model), tmp_path / "net.tosa"
        expected = list(source.run(inputs).values())
        source.save(target)
        if request.param == "arm":
            (outputs,) = run_on_reference_model([(target, inputs.values(), expected)])
        else:
            given = {name: at_edge(array) for name, array in inputs.items()}
            outputs = weftnn.load(target, request.param).run(given).values()
        for actual, wanted in zip(outputs, expected, strict=True):
            np.testing.assert_array_equal(actual, wanted)

    return check


CONSTANTS = {
    "zero": 0,
    "one": 1,
    "seven": 7,
    "rows": 40,
    "most": 2**15,
    "huge": 2**40,
    "axes": [1],
    "pads": [0, 1, 0, 0],
    "table": np.arange(40, dtype=np.float32),
    "bottom": 0.0,
    "top": 99.0,
}
INT32 = np.iinfo(np.int32)
ENDS = [INT32.min, INT32.min + 1, -65537, -65536, -40, -7, -1, 0, 1, 2, 39, 40, 65535, 65536, INT32.max - 1, INT32.max]


def of_int64(body, output):
    return model_of(f"(int64[32,16] a, int64[32,16] b) => ({output}[] y) {{ {body} }}", **CONSTANTS)


def extreme_inputs():
    """Every pair of ENDS, rows of small numbers, and the rows with the least and the greatest sum."""
    random, ends = np.random.default_rng(0), np.int64([[INT32.min] * 16, [INT32.max] * 16])
    a, b = (np.concatenate([grid, random.integers(-2, 4, (14, 16)), ends]) for grid in np.meshgrid(ENDS, ENDS))
    return {"a": a, "b": b}


def clipped(body):
    """`i` as an index. It is clipped first, since one that is out of range would fail the model's own run."""
    return f"{body}  last = Sub(rows, one)  j = Clip(i, zero, last)  y = Gather(table, j)", "float"


@pytest.mark.parametrize(
    ("body", "output"),
    [
        clipped("i = Identity(a)"),
        clipped("i = Add(a, seven)"),
        clipped("c = CumSum(a, one)  d = Sub(c, one)  p = Equal(a, zero)  i = Where(p, one, d)"),
        clipped("s = Mul(a, seven)  i = Add(s, b)"),
        clipped("d = Sub(a, b)  i = Abs(d)"),
        clipped("f = Cast<to=1>(a)  g = Mul(f, f)  i = Cast<to=7>(g)"),
        clipped("f = Cast<to=1>(a)  g = Mul(f, f)  c = Cast<to=7>(g)  i = Add(c, one)"),
        ("f = Cast<to=1>(a)  g = Mul(f, top)  i = Cast<to=7>(g)  y = Cast<to=1>(i)", "float"),
        ("p = Greater(a, one)  m = Cast<to=7>(p)  c = CumSum(m, one)  k = Mul(c, m)  y = Add(k, one)", "int64"),
        ("p = Less(a, zero)  s = Add(a, rows)  y = Where(p, s, a)", "int64"),
        ("c = Clip(a, zero, most)  d = Clip(b, zero, most)  y = Mul(c, d)", "int64"),
        ("f = Cast<to=1>(a)  c = Clip(f, bottom, top)  i = Cast<to=7>(c)  y = Mul(i, i)", "int64"),
        ("f = Cast<to=1>(a)  i = ArgMax<axis=1>(f)  y = Mul(i, rows)", "int64"),
        ("y = ArgMin<axis=1>(a)", "int64"),
        ("y = Div(a, seven)", "int64"),
        ("d = Clip(b, one, rows)  y = Div(a, d)", "int64"),
        ("d = Clip(b, one, rows)  m = Cast<to=6>(a)  n = Cast<to=6>(d)  y = Div(m, n)", "int32"),
        ("y = Mod(a, seven)", "int64"),
        ("p = Equal(b, zero)  d = Where(p, one, b)  y = Mod<fmod=1>(a, d)", "int64"),
        ("s = Add(a, b)  y = Mod(s, rows)", "int64"),
        ("s = Mul(a, rows)  y = Div(s, most)", "int64"),
        ("y = Min(a, huge)", "int64"),
        ("y = BitwiseXor(a, b)", "int64"),
        ("s = ReduceSum(a, axes)  y = Cast<to=1>(s)", "float"),
        ("m = Sub(one, a)  y = Cast<to=1>(m)", "float"),
        ("m = Mul(a, most)  n = Neg(m)  y = Cast<to=6>(n)", "int32"),
        ("s = Add(a, b)  p = Pad(s, pads, huge)  y = Cast<to=1>(p)", "float"),
        ("s = Add(a, one)  y = Less(b, s)", "bool"),
        ("s = Add(a, a)  t = Add(b, b)  y = Equal(s, t)", "bool"),
        ("s = Add(a, b)  m = ReduceMax(s, axes)  y = Greater(m, seven)", "bool"),
        ("n = Cast<to=6>(a)  y = ReduceMean(n, axes)", "int32"),
    ],
)
def test_int64_is_right_for_all_that_an_int32_port_holds(assert_written_exactly, body, output):
    assert_written_exactly(of_int64(body, output), **extreme_inputs())


@pytest.mark.parametrize(
    "index",
    [
        "i = Mul(a, b)",
        "s = Mul(a, most)  t = Mul(s, most)  u = Add(t, a)  i = Sub(u, t)",
        "c = CumSum(b, one)  m = Mul(c, b)  i = Sub(m, one)",
    ],
)
def test_an_index_that_onnx_would_check_is_taken_to_fit(assert_written_exactly, index):
    random = np.random.default_rng(0)
    a, b = random.integers(0, 2, (2, 32, 16))
    assert_written_exactly(of_int64(f"{index}  y = Gather(table, i)", "float"), a=a, b=b)


@pytest.mark.parametrize(
    ("body", "output"),
    [
        ("bad = Add(a, b)  y = Transpose(bad)", "int64"),
        ("bad = Abs(a)  y = Max(bad, b)", "int64"),
        ("bad = ReduceSum(a, axes)  y = Neg(bad)", "int64"),
        ("bad = Mul(a, b)  y = Cast<to=1>(bad)", "float"),
        ("bad = Mul(a, rows)  d = Div(bad, b)  y = Greater(d, one)", "bool"),
        ("bad = Add(a, huge)  y = Less(bad, b)", "bool"),
        ("f = Cast<to=1>(a)  e = Exp(f)  bad = Cast<to=7>(e)  y = Cast<to=6>(bad)", "int32"),
        ("f = Cast<to=1>(a)  e = Exp(f)  bad = Cast<to=7>(e)  y = Equal(bad, b)", "bool"),
        clipped("bad = Mul(a, a)  i = Add(bad, one)"),
    ],
)
def test_int64_that_may_not_fit_is_refused_by_name(tmp_path, body, output):
    message = r'cannot express 1 node:\n  "bad": TOSA has no int64, and int32 cannot hold all from -?\d+ to \d+'
    with pytest.raises(weftnn.Error, match=message):
        written(tmp_path, of_int64(body, output))
    assert not any(tmp_path.iterdir())


def random_arithmetic(random):
    """A few int64 operators, each on the last result and any earlier value."""
    unary = ["Abs({})", "Neg({})", "CumSum({}, one)", "Clip({}, zero, most)", "ReduceSum({}, axes)", "Mod({}, seven)"]
    binary = [f"{name}({{}}, {{}})" for name in ("Add", "Sub", "Mul", "Min", "Max")] + ["Div({}, rows)"]
    names, body = ["one", "seven", "most", "huge", "b", "a"], ""
    for step in range(random.integers(1, 5)):
        last, other = names[-1], random.choice(names)
        choice = f"Where(p{step}, {random.choice(names)}, {last})"
        call = random.choice([*unary, *binary, choice, choice]).format(last, other)
        body += f"p{step} = Less({last}, {other})  v{step} = {call}  "
        names.append(f"v{step}")
    ends = [
        ("Identity({})", "int64"),
        ("Cast<to=6>({})", "int32"),
        ("Less({}, b)", "bool"),
        ("Clip({}, zero, rows)", "int64"),
    ]
    end, output = ends[random.integers(len(ends))]
    return of_int64(f"{body} y = {end.format(names[-1])}", output)


@pytest.mark.parametrize("assert_written_exactly", ["reference"], indirect=True)
def test_random_int64_arithmetic_is_right_or_refused(assert_written_exactly):
    random, refusals = np.random.default_rng(0), []
    for _ in range(300):
        try:
            assert_written_exactly(random_arithmetic(random), **extreme_inputs())
        except weftnn.Error as error:
            refusals.append(str(error))
    assert all("TOSA has no int64" in refusal for refusal in refusals)
    assert 30 < len(refusals) < 150


def test_a_large_constant_table_of_positions_converts(assert_written_exactly):
    """As in T5, the logarithm of a distance of 0 is cast, and then not chosen."""
    model = model_of(
        """(float[40] table) => (float[] y) {
        d = Sub(row, column)  far = Abs(d)  f = Cast<to=1>(far)  l = Log(f)  c = Cast<to=7>(l)  s = Add(c, seven)
        near = Less(far, seven)  w = Where(near, far, s)  i = Add(w, seven)  y = Gather(table, i) }""",
        row=np.arange(200),
        column=np.arange(200)[:, None],
        seven=7,
    )
    assert_written_exactly(model, table=weights(40))


@pytest.mark.parametrize(
    ("body", "output"),
    [
        ("q = Div(x, d)  y = Floor(q)", "float"),
        ("q = Div(x, d)  t = Transpose(q)  s = Neg(t)  y = Ceil(s)", "float"),
        ("q = Div(x, d)  y = Cast<to=6>(q)", "int32"),
        ("q = Div(x, d)  y = GreaterOrEqual(q, k)", "bool"),
        ("e = Add(d, d)  q = Div(x, e)  y = Round(q)", "float"),
        ("q = Div(x, prime)  y = Floor(q)", "float"),
        ("r = Sqrt(x)  y = Floor(r)", "float"),
    ],
)
def test_a_quotient_or_root_is_exact_where_that_decides(assert_written_exactly, body, output):
    k, d = np.arange(200, dtype=np.float32), np.arange(1, 201, dtype=np.float32)[:, None]
    model = model_of(f"(float[200,200] x, float[200,1] d) => ({output}[] y) {{ {body} }}", k=k, prime=41.0)
    assert_written_exactly(model, x=k * d, d=d)


def test_an_exact_quotient_keeps_its_special_values(assert_written_exactly):
    x, d = np.meshgrid(np.float32([0, 1, -(2.0**100), 2.0**127, np.inf, np.nan]), np.float32([0, 2, 2.0**120, -np.inf]))
    assert_written_exactly(
        model_of("(float[4,6] x, float[4,6] d) => (float[] y) { q = Div(x, d)  y = Floor(q) }"), x=x, d=d
    )


def written(folder, model):
    """The operators of the model's file."""
    weftnn.convert(model.SerializeToString(), folder / "net.tosa")
    return tosa.parse(folder / "net.tosa").regions[0].blocks[0].operators


def test_a_quotient_that_decides_nothing_takes_two_operators(tmp_path):
    operators = written(tmp_path, model_of("(float[4] x, float[4] d) => (float[] y) { q = Div(x, d)  y = Exp(q) }"))
    assert [each.op for each in operators if each.op not in ("CONST", "IDENTITY")] == ["RECIPROCAL", "MUL", "EXP"]


def test_a_convolution_asks_for_a_local_error_bound(tmp_path):
    model = model_of("(float[1,2,4,4] x) => (float[] y) { y = Conv(x, w) }", w=weights(3, 2, 3, 3))
    (convolution,) = (each for each in written(tmp_path, model) if each.op == "CONV2D")
    assert convolution.attributes["local_bound"]


def test_a_scatter_whose_constant_indices_repeat_is_refused(tmp_path):
    text = "(float[4] x, float[2] news) => (float[] y) { y = ScatterElements(x, i, news) }"
    written(tmp_path, model_of(text, i=[1, -1]))
    with pytest.raises(weftnn.Error, match='"y": TOSA has no scatter that repeats an index'):
        written(tmp_path, model_of(text, i=[3, -1]))
