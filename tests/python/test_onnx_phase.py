"""PyTorch's exported atan2 of a Fourier transform. NumPy's angle is PyTorch's."""

import numpy as np
import pytest
from onnx_support import load, model_of, on_each_backend, weights

NUMBERS = {"zero": 0.0, "pi": np.pi, "first": 0, "second": 1}
ATAN2 = """slope = Div(im, re)  a = Atan(slope)  above = Greater(im, zero)  left = Less(re, zero)
    up = Add(a, pi)  down = Sub(a, pi)  turned = Where(above, up, down)  y = Where(left, turned, a)"""
TORCHSCRIPT = f"re = Gather<axis=-1>(z, first)  im = Gather<axis=-1>(z, second)  {ATAN2}"
DYNAMO = f"""ends = Constant<value_ints=[1]>()  starts = Constant<value_ints=[0]>()  last = Constant<value_ints=[-1]>()
    both = Constant<value_ints=[2]>()  r = Slice(z, starts, ends, last)  i = Slice(z, ends, both, last)
    re = Squeeze(r, last)  im = Squeeze(i, last)  whole = CastLike(first, im)
    {ATAN2.replace("y =", "p =").replace("zero", "whole")}  lost = IsNaN(p)  y = Where(lost, zero, p)"""
by_each_exporter = pytest.mark.parametrize("angle", [TORCHSCRIPT, DYNAMO], ids=["torchscript", "dynamo"])


def phases(folder, backend, body, x, **constants):
    element = {"float16": "float16", "float32": "float"}[x.dtype.name]
    sizes = ",".join(["B", *map(str, x.shape[1:])])
    model = model_of(f"({element}[{sizes}] x) => ({element}[] y) {{ {body} }}", **NUMBERS | constants)
    return load(folder, model, backend).run({"x": x})["y"]


def signals(length):
    """The last is silent."""
    return np.concatenate([weights(15, length), np.zeros((1, length), np.float32)])


@on_each_backend
@by_each_exporter
@pytest.mark.parametrize("length", [20, 16, 15, 134])
def test_the_phase_of_a_short_time_transform(tmp_path, backend, angle, length):
    x, window = signals(3 * length), np.hanning(length + 1)[:-1].astype(np.float32)
    body = f"s = STFT(x, step, window)  t = Transpose<perm=[0,2,1,3]>(s)  z = Div(t, norm)  {angle}"
    y = phases(tmp_path, backend, body, x, step=length, window=window, norm=length**0.5)
    expected = np.angle(np.fft.rfft(np.float64(x).reshape(-1, 3, length) * window) + 0.0).mT
    assert (expected[:, 0] == np.pi).any()
    np.testing.assert_allclose(y, expected, rtol=0, atol=1e-5)


@on_each_backend
@by_each_exporter
@pytest.mark.parametrize("parts", [1, 2])
@pytest.mark.parametrize("length", [20, 134])
def test_the_phase_of_a_real_signal_however_it_is_given(tmp_path, backend, angle, length, parts):
    x = np.stack([signals(length), np.zeros((16, length), np.float32)][:parts], -1)
    y = phases(tmp_path, backend, f"z = DFT(x)  {angle}", x)
    expected = np.angle(np.fft.rfft(np.float64(x[..., 0])) + 0.0)
    assert (expected[:, -1] == np.pi).any()
    np.testing.assert_allclose(y[:, : length // 2 + 1], expected, rtol=0, atol=1e-5)


@on_each_backend
def test_a_complex_signal_keeps_its_imaginary_parts(tmp_path, backend):
    x = weights(4, 20, 2)
    expected = np.angle(np.fft.fft(np.float64(x) @ [1, 1j]))
    np.testing.assert_allclose(phases(tmp_path, backend, f"z = DFT(x)  {TORCHSCRIPT}", x), expected, rtol=0, atol=1e-5)


@on_each_backend
def test_the_phase_in_float16(tmp_path, backend):
    x = signals(20).astype(np.float16)[..., None]
    body = f"z = DFT<onesided=1>(x)  {TORCHSCRIPT}"
    y = phases(tmp_path, backend, body, x, zero=np.float16(0), pi=np.float16(np.pi))
    np.testing.assert_allclose(y, np.angle(np.fft.rfft(np.float64(x[..., 0])) + 0.0), rtol=0, atol=2e-3)


@on_each_backend
@pytest.mark.parametrize(
    ("body", "constants", "expected"),
    [
        (f"z = Identity(x)  {TORCHSCRIPT}", {}, -np.pi),
        (f"s = DFT(x)  z = Add(s, zero)  {TORCHSCRIPT}", {}, -np.pi),
        (f"z = DFT(x)  {TORCHSCRIPT}", {"pi": 3.0}, -3),
        (f"z = DFT(x)  {TORCHSCRIPT.replace('Atan', 'Asin')}", {}, -np.pi),
        (f"z = DFT(x)  {TORCHSCRIPT.replace('Greater(im', 'Greater(re')}", {}, -np.pi),
    ],
    ids=["no transform", "not the spectrum itself", "not pi", "not Atan", "another test"],
)
def test_any_other_graph_means_what_it_says(tmp_path, backend, body, constants, expected):
    assert phases(tmp_path, backend, body, np.float32([[[-1, 0]]]), **constants).item() == pytest.approx(expected)
