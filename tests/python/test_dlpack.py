"""Other libraries' tensors, in and out. PyTorch's are tried where it is installed, as by `make test-models`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import weftnn

X = np.arange(6, dtype=np.float32).reshape(2, 3)


class Foreign:
    """Offers an array through DLPack alone."""

    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


@pytest.fixture(scope="module")
def double():
    builder = weftnn.GraphBuilder()
    return builder.build({"y": builder.input("x", "float32", [None, 3]) * 2})


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch", reason="`make test-models` installs PyTorch")


@pytest.mark.parametrize("x", [X, np.asfortranarray(X), X[::-1], np.broadcast_to(X[0], (2, 3))])
def test_any_layout_is_read(double, x):
    assert_array_equal(double.run({"x": Foreign(x)})["y"], 2 * x, strict=True)


def test_memory_is_used_where_it_lies(double):
    y = np.zeros_like(X)
    double.run({"x": X}, out={"y": Foreign(y)})
    assert_array_equal(y, 2 * X)
    with pytest.raises(weftnn.Error, match='"x" and "y" are given the same memory'):
        double.run({"x": Foreign(y)}, out={"y": y})


def test_what_cannot_be_written_is_refused(double):
    with pytest.raises(weftnn.Error, match=r'output "y" is .*not a writable array'):
        double.run({"x": X}, out={"y": Foreign(np.frombuffer(X.tobytes(), np.float32).reshape(2, 3))})


def test_pytorch_tensors_go_in_and_out(double, torch):
    x = torch.tensor(X)
    for given in x, x.T.contiguous().T, x.clone().requires_grad_(), torch.nn.Parameter(x):
        y = double.run({"x": given})["y"]
        assert_array_equal(y, 2 * X)
        assert torch.from_dlpack(y).data_ptr() == y.ctypes.data
    out = torch.empty(2, 3)
    assert double.run({"x": x}, out={"y": out})["y"] is out
    assert torch.equal(out, 2 * x)
    with pytest.raises(weftnn.Error, match="same memory"):
        double.run({"x": x}, out={"y": x})


def test_pytorch_tensors_stay_on_a_gpu(torch):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    builder = weftnn.GraphBuilder()
    double = builder.build({"y": builder.input("x", "float32", [None, 3]) * 2}, backend="cuda")
    large, out = torch.ones(4096, 4096, device="cuda"), torch.empty(4096, 3, device="cuda")
    for stream in [torch.cuda.current_stream(), torch.cuda.Stream()] * 2:
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            x = (large @ large)[:, :3] + torch.rand(3, device="cuda")  # It is still being computed when weft gets it.
            assert double.run({"x": x}, out={"y": out})["y"] is out
            y = torch.from_dlpack(double.run({"x": torch.nn.Parameter(x)})["y"])
            assert y.is_cuda
            assert torch.equal(y, 2 * x)
            assert torch.equal(out, y)


def test_a_wrong_pytorch_tensor_is_named(double, torch):
    for dtype in "float64", "bfloat16":
        with pytest.raises(weftnn.Error, match=rf'input "x" is {dtype}\[2,3\].*\.to\(torch\.float32\)'):
            double.run({"x": torch.zeros(2, 3, dtype=getattr(torch, dtype))})
    with pytest.raises(weftnn.Error, match='input "x" is not'):
        double.run({"x": torch.zeros(2, 3, device="meta")})
