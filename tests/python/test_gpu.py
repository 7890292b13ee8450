"""The GPU backends without a GPU: OpenCL runs on PoCL, and CUDA on a stand-in for its driver.

`make test-gpu` sets WEFT_TEST_BACKEND, and runs far more.
"""

import os
import re
import subprocess

import numpy as np
import pytest
from cli_support import output_of
from onnx_support import assert_agree, model_of, oracle, save, weights
from stand_in import cuda_stand_in
from webnn_cases import FOLDER

import weftnn
from bench.job import Job
from bench.networks import cached_network

BACKEND = os.environ.get("WEFT_TEST_BACKEND")


@pytest.fixture
def model(tmp_path):
    return save(tmp_path / "model.onnx", model_of("(float[N, 3] x) => (float[N, 3] y) { y = Relu(x) }"))


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    monkeypatch.setenv("WEFT_CACHE_DIR", str(tmp_path))
    return tmp_path / "kernels"


def refusal(model, *arguments, **environment):
    command = [os.environ["WEFT"], "bench", model, *arguments]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    return result.stderr


def test_a_missing_driver_is_named_with_the_way_to_get_it(model):
    message = refusal(model, "--backend", "cuda", WEFT_CUDA_LIBRARY="/missing/libcuda.so")
    assert all(part in message for part in ('backend "cuda"', "NVIDIA's driver", "/missing/libcuda.so"))


def test_a_library_that_is_no_driver_is_refused(model):
    assert "cuInit" in refusal(model, "--backend", "cuda", WEFT_CUDA_LIBRARY="libm.so.6")


def test_a_gpu_hint_gives_the_reason_of_each_backend_and_never_takes_the_cpu(model, tmp_path):
    (tmp_path / "drivers").mkdir()
    message = refusal(
        model, "--device", "gpu", WEFT_CUDA_LIBRARY="/missing/libcuda.so", OCL_ICD_VENDORS=str(tmp_path / "drivers")
    )
    assert message.index('backend "cuda"') < message.index("/missing/libcuda.so") < message.index('backend "opencl"')
    assert "there is no OpenCL gpu 0" in message


def test_a_device_that_is_not_there_is_refused(model):
    assert "there is no OpenCL device 99" in refusal(model, "--backend", "opencl", "--device-index", "99")


def test_a_model_runs_at_several_sizes(model, kernels):
    loaded = weftnn.load(model, backend=BACKEND or "opencl")
    for rows in (2, 0, 700):
        x = np.random.default_rng(rows).normal(size=(rows, 3)).astype(np.float32)
        np.testing.assert_array_equal(loaded.run({"x": x})["y"], np.maximum(x, 0))
    assert list(kernels.iterdir())


@pytest.fixture
def small_gpu(build_dir, kernels, monkeypatch):
    if not (path := build_dir / "tests/libsmall_opencl.so").exists():
        pytest.skip(f"{path} was not built")
    monkeypatch.setenv("WEFT_OPENCL_LIBRARY", str(path))


@pytest.mark.parametrize(
    "node",
    [
        'Resize<mode="cubic", antialias=1>(x, , scales)',
        'Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, , scales)',
        'Resize<mode="nearest", nearest_mode="ceil">(x, , scales)',
        "STFT(x, step, window)",
    ],
)
def test_a_float32_model_needs_no_float64(small_gpu, tmp_path, node):
    text = f"(float[2, n, 1] x) => (float[] y) {{ y = {node} }}"
    path = save(tmp_path / "model.onnx", model_of(text, scales=[1, 0.6, 1], step=4, window=weights(16)))
    np.savez(tmp_path / "inputs.npz", x=weights(2, 45, 1))
    output_of("run", path, "--backend=opencl", "--inputs", tmp_path / "inputs.npz", "-o", tmp_path / "outputs.npz")
    expected = weftnn.load(path, "reference").run({"x": weights(2, 45, 1)})
    assert_agree(dict(np.load(tmp_path / "outputs.npz")), expected, atol=1e-5)


def test_what_a_small_gpu_lacks_is_named(small_gpu, model, tmp_path):
    wide = save(tmp_path / "wide.onnx", model_of("(double[2] x) => (double[2] y) { y = Neg(x) }"))
    assert "needs float64" in refusal(wide, "--backend=opencl")
    assert "takes 67108864 at most in one block" in refusal(model, "--backend=opencl", "--shape", "x=6000000x3")


def test_inspect_shows_the_lowered_graph_and_the_launches(model, kernels):
    command = [os.environ["WEFT"], "inspect", model, "--ir", "--plan", "--shape", "x=5x3"]
    text = subprocess.check_output([*command, "--backend", BACKEND or "opencl"], text=True)
    assert re.findall(r"^%\d+ = (\w+)", text, re.M) == ["input", "map"]
    assert re.findall(r'^(\w+), in \d+ groups of \d+ threads  # "y"$', text, re.M) == ["map"]


@pytest.mark.skipif(BACKEND is not None, reason="the whole suites are run")
@pytest.mark.parametrize("backend", ["opencl", "cuda"])
@pytest.mark.parametrize(
    ("tests", "part"),
    [
        ("RandomGraphs.*", {"WEFT_TRIALS": "0.01"}),
        ("Gpu*", {"WEFT_TRIALS": "0.1"}),
        ("Objects.*", {}),
        ("DynamicDimensions.*", {}),
        pytest.param(
            "*Conformance*",
            {"GTEST_TOTAL_SHARDS": "47", "GTEST_SHARD_INDEX": "0"},
            marks=pytest.mark.skipif(not FOLDER.is_dir(), reason=f"{FOLDER} is absent"),
        ),
    ],
    ids=["random graphs", "kernels and backend", "objects", "dynamic dimensions", "conformance"],
)
def test_part_of_the_suites(build_dir, kernels, backend, tests, part):
    environment = os.environ | part | {"WEFT_TEST_BACKEND": backend, "POCL_WORK_GROUP_SPECIALIZATION": "0"}
    if backend == "cuda":
        environment |= cuda_stand_in(build_dir)
    command = [build_dir / "tests/weft_tests", "--gtest_brief=1", f"--gtest_filter={tests}"]
    subprocess.run(command, env=environment, check=True)
    assert list(kernels.iterdir())


@pytest.mark.skipif(BACKEND is None, reason="`make test-gpu` runs this")
@pytest.mark.parametrize("name", ["resnet_18", "minilm_l6"])
def test_whole_networks(build_dir, name):
    job = Job.load(cached_network(name, build_dir / "networks")[0])
    expected = oracle(job.model)(job.inputs)
    largest = max(np.abs(array).max() for array in expected.values())
    assert_agree(weftnn.load(job.model, backend=BACKEND).run(job.inputs), expected, atol=1e-4 * largest)
