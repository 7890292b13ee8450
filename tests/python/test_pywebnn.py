"""Files exchanged with rustnn itself, through its package pywebnn. `make test-pywebnn` runs these."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli_support import output_of
from onnx_support import model_of, save

import weftnn

PYTHON = os.environ.get("WEFT_PYWEBNN_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="pywebnn needs Python 3.12; run make test-pywebnn")

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((1, 2, 4, 4), np.float32)
CONSTANTS = {
    "w": RANDOM.standard_normal((2, 2, 3, 3), np.float32),
    "b": RANDOM.standard_normal(2, np.float32),
    "m": RANDOM.standard_normal((2, 32), np.float32),
    "six": 6.0,
}


@pytest.fixture(autouse=True)
def in_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)


def peer(action, path):
    subprocess.run([PYTHON, "-I", Path(__file__).with_name("pywebnn_peer.py"), action, path], check=True, timeout=60)
    return np.load("y.npy")


def assert_weft_gives(expected, path):
    np.testing.assert_allclose(weftnn.load(path).run({"x": X})["y"], expected, atol=1e-5)


@pytest.mark.parametrize("path", ["net.webnn", "net.json"])
@pytest.mark.parametrize(
    "nodes",
    [
        "c = Conv<pads=[1,0,1,1], strides=[1,2]>(x, w, b) r = Relu(c) y = MaxPool<kernel_shape=[2,2]>(r)",
        "f = Flatten(x) g = Gemm<transB=1, alpha=0.5>(f, m) a = Add(g, b) y = Softmax(a)",
        "s = Mul(x, six) c = Cast<to=6>(s) f = Cast<to=1>(c) j = Concat<axis=1>(f, x) y = GlobalAveragePool(j)",
        pytest.param(
            "f = Flatten(x) y = Gemm<transB=1>(f, m, b)",
            marks=pytest.mark.xfail(strict=True, reason="pywebnn drops all options of a node if one names an operand"),
        ),
    ],
)
def test_pywebnn_runs_what_weft_saved(path, nodes):
    source = save(Path("net.onnx"), model_of(f"(float[1,2,4,4] x) => (float[] y) {{ {nodes} }}", **CONSTANTS))
    output_of("convert", str(source), path)
    assert_weft_gives(peer("run", path), source)


@pytest.mark.parametrize("path", ["convolution.webnn", "arithmetic.webnn"])
def test_weft_runs_what_pywebnn_saved(path):
    assert_weft_gives(peer("save", path), path)


def test_an_axis_that_pywebnn_lost_is_not_guessed():
    peer("save", "softmax.webnn")
    with pytest.raises(weftnn.Error, match="softmax: axis is missing"):
        weftnn.load("softmax.webnn")
