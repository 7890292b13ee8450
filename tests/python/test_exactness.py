"""With default settings, no fast method may disturb a zero, spread a large value, or move a result across a jump."""

import re
import subprocess
import sys

import numpy as np
import pytest
from cli_support import output_of
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal
from onnx_support import SHARED, model_of, save, weights

import weftnn


def instruction_sets():
    with pytest.raises(weftnn.Error) as refusal:
        builder = weftnn.GraphBuilder()
        builder.build({"y": -builder.input("x", "float32", [1])}, backend_options={"instruction_set": "?"})
    return re.findall(r"amx|avx512|avx2|neon|portable", str(refusal.value))


on_each_instruction_set = pytest.mark.parametrize("instruction_set", instruction_sets())
FILTERS = pytest.mark.parametrize("shape", [(40, 32, 3, 3), (24, 20, 5, 5), (64, 64, 3), (48, 48, 5)], ids=str)


def convolution(w, x):
    shape, pads = ",".join(map(str, x.shape)), [w.shape[-1] // 2] * 2 * (w.ndim - 2)
    return model_of(f"(float[{shape}] x) => (float[] y) {{ y = Conv<pads={pads}>(x, w) }}", w=w)


def convolved(w, x):
    """In float64, with the padding of `convolution`."""
    axes = tuple(range(2, w.ndim))
    padded = np.pad(np.float64(x), [(0, 0), (0, 0)] + [(w.shape[-1] // 2,) * 2] * len(axes))
    taps = "ij"[: len(axes)]
    return np.einsum(f"nc...{taps},kc{taps}->nk...", sliding_window_view(padded, w.shape[2:], axes), np.float64(w))


def run(model, instruction_set=None, threads=1, **inputs):
    options = {"instruction_set": instruction_set} if instruction_set else {}
    return weftnn.load(model.SerializeToString(), threads=threads, backend_options=options).run(inputs)["y"]


def image_for(shape):
    return weights(1, shape[1], *([27, 30] if len(shape) == 4 else [203]))


def assert_accurate_in_each_window(y, w, x):
    with np.errstate(invalid="ignore"):
        expected, terms = convolved(w, x), convolved(abs(w), abs(x))
    finite = np.isfinite(terms)
    assert_array_equal(y[~finite], expected[~finite])
    assert np.all(abs(y[finite] - expected[finite]) <= 1e-5 * terms[finite])


def uses_winograd(folder, model):
    profile = output_of("bench", save(folder / "model.onnx", model), "--profile", "--json", "--threads", "1")
    return '"winograd"' in profile


@FILTERS
@on_each_instruction_set
@pytest.mark.parametrize("value", [0, -1e9, 1e4, 1e-6, np.inf, np.nan, 3e37])
def test_a_region_of_other_values_stays_in_its_own_windows(shape, instruction_set, value):
    w, x = weights(*shape) / 64, image_for(shape)
    x[..., 10:19] *= value
    x[0, 3, ..., 25] = value
    y = run(convolution(w, x), instruction_set, x=x)
    assert_accurate_in_each_window(y, w, x)
    assert_array_equal(run(convolution(w, x), instruction_set, threads=3, x=x), y)


@FILTERS
def test_trained_filters_still_take_the_fast_method(tmp_path, shape):
    w = weights(*shape)
    w[5], w[:, 7] = 0, 0  # As pruning leaves them.
    assert uses_winograd(tmp_path, convolution(w, image_for(shape)))


def test_zeros_stay_exact_beside_values_whose_squares_vanish():
    w, x = weights(32, 32, 3, 3), weights(1, 32, 24, 24) * np.float32(1e-25)
    x[:, :, 5:12, 5:12] = 0
    assert_accurate_in_each_window(run(convolution(w, x), x=x), w, x)


def test_a_channel_in_other_units_hides_no_spike():
    w, x = weights(32, 32, 3, 3), weights(1, 32, 24, 24)
    w[:, 0] *= 1e-8
    x[:, 0] *= 1e8
    x[0, 1, 9, 9] = 1e7
    assert_accurate_in_each_window(run(convolution(w, x), x=x), w, x)


STRUCTURES = {
    "uniform": np.ones_like,
    "of one sign": abs,
    "causal": lambda w: w * np.float32([[1, 1, 1], [1, 0, 0], [0, 0, 0]]),
    "nearly causal": lambda w: w * np.float32([1, 1, 1e-6]),
    "mostly zeros": lambda w: w * (abs(w) > 0.7),
    "pruned a little": lambda w: w * (abs(w) > 0.05),
    "block diagonal": lambda w: (
        w * np.kron(np.eye(2, dtype=np.float32), np.ones((16, 16), np.float32))[..., None, None]
    ),
    "causal in one channel": lambda w: w * ((np.arange(32) != 5)[:, None, None] | (np.arange(3) < 2)),
    "one filter blind to one channel": lambda w: w * (np.arange(32 * 32) != 3).reshape(32, 32, 1, 1),
    "fixed point": lambda w: (np.round(w * 64) + 0.5) / np.float32(64),
    "few values": lambda w: (np.round(w * 3) + 0.5) / np.float32(3),
    "whole numbers": lambda w: np.round(w * 10000) * 2 + 1,
    "one box among others": lambda w: np.concatenate([w[1:], np.ones_like(w[:1])]),
    "not finite": lambda w: np.where(w == w.max(), np.float32(np.inf), w),
}


@pytest.mark.parametrize("structure", STRUCTURES)
def test_filters_with_structure_give_the_bits_of_the_direct_method(structure):
    w, x = STRUCTURES[structure](weights(32, 32, 3, 3)), weights(1, 32, 24, 24)
    model = convolution(w, x)
    direct = weftnn.load(model.SerializeToString(), backend_options={"skip_rewrites": "winograd"})
    assert_array_equal(run(model, x=x), direct.run({"x": x})["y"])


def test_the_root_of_a_sum_of_squares_is_a_number():
    text = "(float[1,32,24,24] x) => (float[] y) { s = Mul(x, x)  t = Conv(s, w)  y = Sqrt(t) }"
    x = weights(1, 32, 24, 24)
    x[:, :, 5:15, 5:15] = 0
    y = run(model_of(text, w=abs(weights(32, 32, 3, 3))), x=x)
    assert np.isfinite(y).all()
    assert not y[:, :, 5:13, 5:13].any()


EYE = np.eye(32, dtype=np.float32)
MULTIPLES = np.arange(-256, 256, dtype=np.float32).reshape(16, 32) * 41
TENTH, THIRD = np.float32(0.1), np.float32(1 / 3)
SCALINGS = {
    "q = Div(p, n)": lambda x: x / np.float32(41),
    "s = Add(p, third)  q = Mul(s, tenth)": lambda x: (x + THIRD) * TENTH,
    "s = Mul(p, tenth)  q = Mul(s, ten)": lambda x: x * TENTH * np.float32(10),
    "s = Add(p, third)  q = Sub(s, third)": lambda x: x + THIRD - THIRD,
}
JUMPS = {
    "y = Identity(q)": lambda q: q,
    "y = Floor(q)": np.floor,
    "y = Ceil(q)": np.ceil,
    "r = Add(q, half)  y = Round(r)": lambda q: np.round(q + np.float32(0.5)),
    "r = Cast<to=6>(q)  y = Cast<to=1>(r)": np.trunc,
    "r = QuantizeLinear(q, two, zero)  y = Cast<to=1>(r)": lambda q: np.round(q / np.float32(2)),
    "y = Mod<fmod=1>(q, one)": lambda q: np.fmod(q, 1),
    "r = Equal(q, x)  y = Cast<to=1>(r)": lambda q: q == MULTIPLES,
    "r = Transpose(q)  t = Floor(r)  u = Transpose(t)  y = MatMul(u, eye)": np.floor,
    "r = MatMul(q, eye)  y = Floor(r)": np.floor,
}


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("jump", JUMPS)
def test_arithmetic_after_a_product_rounds_as_written_before_a_jump(scaling, jump):
    text = f"(float[16,32] x) => (float[] y) {{ p = MatMul(x, eye)  {scaling}  {jump} }}"
    model = model_of(
        text, eye=EYE, n=41.0, tenth=0.1, ten=10.0, third=1 / 3, half=0.5, one=1.0, two=2.0, zero=np.int16(0)
    )
    assert_array_equal(run(model, x=MULTIPLES), JUMPS[jump](SCALINGS[scaling](MULTIPLES)))


QUOTIENTS = "p = MatMul(x, eye)  q = Div(p, n)  r = MatMul(q, eye)"
IN_A_LOOP = (
    'last = Loop(steps, "", x) <body = g(int64 t, bool c, float[] s) => (bool d, float[] {}) {{ d = Identity(c)  {} }}>'
)


@pytest.mark.parametrize(
    "body",
    [
        f"{QUOTIENTS}  top, places = TopK<largest=0>(r, all)  y = Floor(top)",
        IN_A_LOOP.format("r", QUOTIENTS) + "  y = Floor(last)",
        f"{QUOTIENTS}  " + IN_A_LOOP.format("f", "f = Floor(r)") + "  y = Identity(last)",
    ],
    ids=["behind a routine", "after a loop", "in a loop"],
)
def test_a_jump_in_another_stage_counts_too(body):
    model = model_of(f"(float[16,32] x) => (float[] y) {{ {body} }}", eye=EYE, n=41.0, all=[32], steps=40)
    assert_array_equal(run(model, x=MULTIPLES), MULTIPLES / 41)


def test_onnx_runtime_keeps_a_divisor_out_of_a_product_before_a_jump():
    model = model_of(f"(float[16,32] x) => (float[] y) {{ {QUOTIENTS}  y = Floor(r) }}", eye=EYE, n=41.0)
    assert_array_equal(weftnn.load(model.SerializeToString(), "onnxruntime").run({"x": MULTIPLES})["y"], MULTIPLES / 41)


def test_a_cast_of_scaled_integer_sums_truncates_the_true_quotient():
    text = """(uint8[6,32] x) => (uint8[] y) {
        p = MatMulInteger(x, eye)  f = Cast<to=1>(p)  q = Div(f, n)  s = Mul(q, three)  y = Cast<to=2>(s) }"""
    x = np.repeat(np.uint8([1, 2, 3, 4, 5, 6]) * 41, 32).reshape(6, 32)
    assert_array_equal(run(model_of(text, eye=np.int8(EYE), n=41.0, three=3.0), x=x), x // 41 * 3)


def test_dequantised_factors_are_scaled_first_before_a_jump():
    text = """(int8[4,32] x) => (float[] y) {
        a = DequantizeLinear(x, tenth)  b = DequantizeLinear(tens, tenth)  p = MatMul(a, b)  y = Ceil(p) }"""
    assert_array_equal(run(model_of(text, tens=np.int8(EYE * 10), tenth=0.1), x=np.full((4, 32), 10, np.int8)), 1)


def test_a_subnormal_survives_a_product_before_a_jump():
    model = model_of("(float[4,32] x) => (float[] y) { p = MatMul(x, eye)  y = Ceil(p) }", eye=EYE)
    assert_array_equal(run(model, x=np.full((4, 32), 1e-40, np.float32)), 1)


def test_float16_is_rounded_before_a_jump():
    model = model_of("(float16[1] x) => (float16[] y) { p = Mul(x, tenth)  y = Floor(p) }", tenth=np.float16(0.1))
    assert_array_equal(run(model, x=np.float16([10])), 1)


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("AveragePool<kernel_shape=[41]>(x)", lambda n: n),
        ("GlobalAveragePool(x)", lambda n: n),
        ("ReduceMean(x, last)", lambda n: n),
        ("Pow(x, three)", lambda n: n**3),
        ("Pow(x, four)", lambda n: n**4),
        ("Pow(square, half)", lambda n: n),
    ],
)
def test_operators_whose_result_is_whole_give_it_exactly(node, expected):
    text = f"(float[1,60,41] x) => (float[] y) {{ square = Mul(x, x)  q = {node}  y = Floor(q) }}"
    n = np.arange(1, 61, dtype=np.float32).reshape(1, 60, 1)
    y = run(model_of(text, last=[2], three=3.0, four=4.0, half=0.5), x=np.repeat(n, 41, axis=2))
    assert_array_equal(y, np.broadcast_to(expected(n), y.shape))


@pytest.mark.skipif(not (SHARED / "cases").is_dir(), reason="needs ../shared/cases")
def test_the_shared_cases_hold():
    cases = sorted((SHARED / "cases").glob("exact_*"))
    command = [sys.executable, SHARED / "tools/run_cases.py", *cases]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"{len(cases)} of {len(cases)} cases hold" in result.stdout
