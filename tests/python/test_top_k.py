"""TopK against a stable sort, on short rows and on those that are long enough for its bound to screen them."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import weftnn


def top_k(path, x, k, axis, largest):
    node = helper.make_node("TopK", ["x", "k"], ["values", "indices"], axis=axis, largest=largest)
    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        [node],
        "top",
        [helper.make_tensor_value_info("x", element, x.shape)],
        [
            helper.make_tensor_value_info("values", element, None),
            helper.make_tensor_value_info("indices", TensorProto.INT64, None),
        ],
        [helper.make_tensor("k", TensorProto.INT64, [1], [k])],
    )
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString())
    return weftnn.load(path).run({"x": x})


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.uint64])
@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("length", [61, 3001])
def test_equal_elements_keep_their_order_and_nan_is_the_greatest(tmp_path, dtype, largest, length):
    random = np.random.default_rng(0)
    ramp = np.arange(length)
    rows = [
        random.permutation(length),
        random.integers(0, 9, length),
        ramp,
        ramp[::-1],
        abs(ramp - length // 2),
        ramp * 0,
    ]
    x = np.array([*rows, random.permutation(length)]).astype(dtype)
    if dtype != np.uint64:
        x -= 4
    if x.dtype.kind == "f":
        x[-1, random.integers(0, length, 60)] = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0] * 10
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-ranks if largest else ranks, axis=1, kind="stable")
    for k, axis in [(1, 1), (2, 0), (8, 1), (17, 1), (length // 10, 0), (length * 2 // 3, 1), (length, 1)]:
        turned = np.asarray if axis == 1 else np.transpose
        results = top_k(tmp_path / "top.onnx", np.ascontiguousarray(turned(x)), k, axis, largest)
        np.testing.assert_array_equal(turned(results["indices"]), order[:, :k])
        np.testing.assert_array_equal(turned(results["values"]), np.take_along_axis(x, order[:, :k], 1))
