"""Compiling at start-up, and not in the first run."""

import re

import numpy as np
import pytest
from onnx_support import load, model_of, on_each_backend, weights

import weftnn

PICKING = model_of(
    """(float[N,4] x, int64 k) => (float[] y) { p = MatMul(x, w)  count = Reshape(k, one)
    top, where = TopK(p, count)
    y = Scan(top) <num_scan_inputs = 1, body = b (float[] row) => (float[] item) { item = Neg(row) }> }""",
    w=weights(4, 32),
    one=[1],
)


@on_each_backend
@pytest.mark.parametrize("given", [{"x": (3, 4)}, {"x": weights(2, 4), "k": ()}, {"x": (3, 4), "k": np.array(5)}])
def test_nothing_is_left_to_compile(tmp_path, backend, given):
    model = load(tmp_path, PICKING, backend)
    model.prepare(given)
    counts = model._statistics()
    assert (counts["traces"], counts["body_traces"]) == (1, 1)
    x = weights(7, 4)
    y = model.run({"x": x, "k": np.array(3)})["y"]
    np.testing.assert_allclose(y, np.sort(-x @ weights(4, 32))[:, :3], atol=1e-6)
    assert model._statistics() == counts


def test_a_stream_keeps_its_state(tmp_path):
    text = "(float[1,N] x, float[1,P] past) => (float[] y, float[1,T] present) {"
    model = load(tmp_path, model_of(f"{text} present = Concat<axis=1>(past, x)  y = ReduceSum(present) }}"), "cpu")
    stream = model.stream()
    for length, total in [(0, 5), (2, 10)]:
        stream.prepare({"x": (1, 8)})
        assert stream.length == length
        assert stream.run({"x": np.float32([[2, 3]])})["y"] == total


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, 'input "x" (float32[N,4]) needs a shape or an example'),
        ({"x": (3, 5)}, "float32[3,5]"),
        ({"x": (-3, 4)}, "[-3,4]"),
        ({"x": (2**37, 4)}, "tensor_bytes"),
        ({"x": (3, 4), "z": (1,)}, 'the model has no input "z"; it has "x", "k"'),
        ({"x": (3, 4), "k": np.array(33)}, "k is 33"),
        ({"x": (3, 4), "k": np.array(33)}, "with ones for the inputs that have no example"),
    ],
)
def test_refusals_leave_the_model_working(tmp_path, given, message):
    model = load(tmp_path, PICKING, "cpu")
    with pytest.raises(weftnn.Error, match=re.escape(message)):
        model.prepare(given)
    assert model.run({"x": weights(2, 4), "k": np.array(3)})["y"].shape == (2, 3)
