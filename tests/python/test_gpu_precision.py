"""What a GPU backend does with a model's types. WEFT_TEST_BACKEND names one; otherwise it is opencl."""

import math
import os

import numpy as np
import pytest
from onnx_support import model_of, weights

import weftnn

BACKEND = os.environ.get("WEFT_TEST_BACKEND", "opencl")


def load(model, backend=BACKEND, **options):
    return weftnn.load(model.SerializeToString(), backend, **options)


def two_layers(**options):
    text = "(float16[n, 64] x) => (float16[n, 64] y) { h = MatMul(x, up)   y = MatMul(h, down) }"
    identity = np.eye(64, dtype=np.float16)
    return load(model_of(text, up=identity * np.float16(1025), down=identity / np.float16(1024)), **options)


def test_float16_is_rounded_between_layers_unless_the_precision_is_strict():
    x = np.linspace(1, 2, 32 * 64).astype(np.float16).reshape(32, 64)
    hidden = x.astype(np.float32) * 1025
    rounded = (hidden.astype(np.float16) / 1024).astype(np.float16)
    np.testing.assert_array_equal(two_layers().run({"x": x})["y"], rounded)
    np.testing.assert_array_equal(two_layers(precision="strict").run({"x": x})["y"], (hidden / 1024).astype(np.float16))


@pytest.mark.parametrize("rows", [1, 32])
def test_float16_that_would_overflow_between_layers_does_not(rows):
    model, x = two_layers(), np.ones((rows, 64), np.float16)
    for largest in 1, 1000, 1:
        x[-1, -1] = largest
        np.testing.assert_array_equal(model.run({"x": x})["y"], (x.astype(np.float32) * 1025 / 1024).astype(np.float16))


def test_a_run_that_overflows_starts_again_from_the_same_state():
    text = """(float16[1, 4, 8] past, float16[1, 1, 8] x, int64[1] at)
        => (float16[1, 4, 8] present, float16[1, 4, 8] y) {
        total = ReduceSum(past, one)   new = Add(total, x)   present = TensorScatter(past, new, at)
        h = MatMul(present, up)   y = MatMul(h, down) }"""
    identity = np.eye(8, dtype=np.float16)
    stream = load(model_of(text, 24, one=[1], up=identity * 1024, down=identity / 1024)).stream()
    for position, (x, expected) in enumerate([(1, 1), (100, 101), (1, 103)]):
        y = stream.run({"x": np.full((1, 1, 8), x, np.float16), "at": np.array([position])})["y"]
        assert y[0, position].tolist() == [expected] * 8


def test_gelu_between_float16_layers_is_within_a_unit_at_every_value():
    every = np.arange(0x7C00, dtype=np.uint16).view(np.float16)
    x = np.concatenate([every, -every]).reshape(-1, 16)
    text = "(float16[n, 16] x) => (float16[n, 16] y) { h = Gelu(x)   y = MatMul(h, identity) }"
    y = load(model_of(text, identity=np.eye(16, dtype=np.float16))).run({"x": x})["y"]
    exact = np.vectorize(lambda v: v * math.erfc(-v / math.sqrt(2)) / 2)(x.astype(np.float64))
    unit = np.spacing(np.minimum(np.abs(exact), 60000).astype(np.float16)).astype(np.float64)
    assert (np.abs(y - exact) / unit).max() < 0.55


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("float16", np.float16)])
def test_weights_of_four_bits(rows, name, dtype):
    text = f"""({name}[n, 200] x) => ({name}[n, 48] y) {{
        y = com.microsoft.MatMulNBits<K=200, N=48, bits=4, block_size=32>(x, codes, scales) }}"""
    codes = np.random.default_rng(0).integers(0, 256, (48, 7, 16), np.uint8)
    model, x = model_of(text, codes=codes, scales=weights(48 * 7).astype(dtype)), weights(rows, 200).astype(dtype)
    expected = load(model, "reference").run({"x": x})["y"]
    tolerance = np.abs(expected).max() * (1e-6 if dtype == np.float32 else 1e-3)
    np.testing.assert_allclose(load(model).run({"x": x})["y"], expected, rtol=0, atol=tolerance)
