"""What a host of models needs: metadata, selections, custom operators, profiles, the log and shared threads."""

import gc
import os
import pickle
import subprocess

import numpy as np
import pytest
from onnx_support import model_of, save, weights, with_custom_operator

import weftnn

X = {"x": np.float32([1, 2])}


def scale(x, factor):
    return x * np.float32(factor)


@pytest.fixture
def path(tmp_path):
    return save(tmp_path / "custom.onnx", with_custom_operator())


def test_metadata_and_backends(path):
    model = weftnn.load(path, custom_operators={"my.Scale": scale})
    assert model.metadata == ("", "", "", "g", "", None, {"labels": "cat dog"})
    assert {"cpu", "reference"} <= set(weftnn.backend_names())


def test_a_selection_computes_only_its_outputs_and_is_pickled(path):
    model = weftnn.load(path, custom_operators={"my.Scale": fail})
    assert (list(model.inputs), list(model.optional_inputs)) == (["x"], ["bias"])
    assert model.select("z").run(X)["z"].tolist() == [2, 3]
    fed = pickle.loads(pickle.dumps(model.select(["z"], ["bias"])))
    assert fed.run(X | {"bias": np.float32([10, 20])})["z"].tolist() == [11, 22]
    with pytest.raises(weftnn.Error, match='no output "w"; it has "y", "z"'):
        model.select("w")
    with pytest.raises(weftnn.Error, match="a selection cannot be saved"):
        fed.save(path.with_name("part.onnx"))


def fail(x, factor):
    raise KeyError(factor)


def test_a_custom_operator_runs_at_any_size_and_outlives_its_model(path):
    stream = weftnn.load(path, custom_operators={"my.Scale": lambda x, factor: scale(x, factor)}).stream({})
    gc.collect()
    for length in (2, 0, 5):
        assert stream.run({"x": np.ones(length, np.float32)})["y"].tolist() == [3] * length


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (fail, KeyError, "3.0"),
        (lambda x, factor: (), weftnn.Error, "gave no output 0"),
        (lambda x, factor: (x, x), weftnn.Error, "the node has 1"),
        (lambda x, factor: None, weftnn.Error, "the function's result 0"),
        (lambda x, factor: x.astype(np.int32), weftnn.Error, "int32"),
        (lambda x, factor: weftnn.set_log_callback(None), weftnn.Error, "a function that weft calls"),
        (3, TypeError, "must be a function"),
    ],
)
def test_a_faulty_custom_operator_fails_the_run(path, function, kind, message):
    with pytest.raises(kind, match=message):
        weftnn.load(path, custom_operators={"my.Scale": function}).run(X)


def test_the_log_goes_to_a_callback(path):
    lines, model = [], weftnn.load(path, custom_operators={"my.Scale": scale}).select("z", "bias")
    weftnn.set_log_callback(lines.append)
    try:
        for length in (2, 1):
            model.run(X | {"bias": np.ones(length, np.float32)})
    finally:
        weftnn.set_log_callback(None)
    assert lines == [f'{path}: tracing again: at "z", 2 == 2 has become 2 == 1']


def product(tmp_path):
    text = "(float[N,256] x) => (float[] y) { p = MatMul(x, w)  q = MatMul(p, w)  y = ReduceMax(q) }"
    return save(tmp_path / "product.onnx", model_of(text, w=weights(256, 256)))


def test_a_profile_totals_the_runs(tmp_path):
    model = weftnn.load(product(tmp_path))
    model.start_profiling()
    for _ in range(3):
        model.run({"x": weights(8, 256)})
    assert sum(step.operations for step in model.stop_profiling()) == 3 * 2 * (2 * 8 * 256 * 256)


def test_trimming_gives_memory_back(tmp_path):
    def resident_megabytes():
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])) / 1024

    text = "(float[N] x) => (float[] y) { p = CumSum(x, zero)  q = CumSum<reverse=1>(p, zero)  y = ReduceMax(q) }"
    model, inputs = weftnn.load(model_of(text, zero=0).SerializeToString()), {"x": np.ones(1 << 24, np.float32)}
    expected, before = model.run(inputs)["y"], resident_megabytes()
    model.trim()
    assert resident_megabytes() < before - 48
    assert model.run(inputs)["y"] == expected


def test_models_share_a_pool_of_threads(tmp_path):
    pool, inputs = weftnn.ThreadPool(3), {"x": weights(512, 256)}
    expected = weftnn.load(product(tmp_path), threads=1).run(inputs)["y"]
    before = len(os.listdir("/proc/self/task"))  # noqa: PTH208
    models = [weftnn.load(product(tmp_path), thread_pool=pool) for _ in range(4)]
    for model in models:
        np.testing.assert_allclose(model.run(inputs)["y"], expected, rtol=1e-5)
    assert len(os.listdir("/proc/self/task")) <= before + 2  # noqa: PTH208
    assert pickle.loads(pickle.dumps(models[0])).threads == 3
    with pytest.raises(weftnn.Error, match="threads"):
        weftnn.load(product(tmp_path), threads=2, thread_pool=pool)


def test_the_cpp_api_says_that_it_needs_cpp20(source_dir):
    command = ["c++", "-std=c++17", "-fsyntax-only", f"-I{source_dir}/include", "-xc++", "-"]
    result = subprocess.run(command, input="#include <weft/weft.hpp>", capture_output=True, text=True, check=False)
    assert result.stderr.count("error:") == 1
    assert "needs C++20" in result.stderr
