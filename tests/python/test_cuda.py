"""The cuda backend on the stand-in for its driver. Each scenario has a process of its own, since a driver stays."""

import ctypes
import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pytest
from onnx_support import model_of, save
from stand_in import cuda_stand_in

import weftnn

DOUBLE = model_of("(float[n] x) => (float[n] y) { y = Add(x, x) }").SerializeToString()
X = np.arange(5, dtype=np.float32)


@pytest.fixture
def on_stand_in(build_dir, tmp_path, monkeypatch):
    def run(scenario, **settings):
        for name, value in (cuda_stand_in(build_dir, **settings) | {"WEFT_CACHE_DIR": str(tmp_path)}).items():
            monkeypatch.setenv(name, value)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return pool.apply_async(scenario).get(120)

    return run


def assert_doubles(model):
    np.testing.assert_array_equal(model.run({"x": X})["y"], 2 * X)


def backend_of_the_usual_providers():
    session = weftnn.InferenceSession(DOUBLE, providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
    np.testing.assert_array_equal(session.run(None, {"x": X})[0], 2 * X)
    return session.get_providers()[0]


@pytest.mark.parametrize(("architecture", "provider"), [(61, "CPU"), (75, "CUDA"), (90, "CUDA"), (140, "CUDA")])
def test_a_gpu_is_taken_if_kernels_can_be_compiled_for_it(on_stand_in, architecture, provider):
    assert on_stand_in(backend_of_the_usual_providers, architecture=architecture) == f"{provider}ExecutionProvider"


def backend_for_speed():
    model = weftnn.load(DOUBLE, power_preference="high-performance")
    assert_doubles(model)
    return model.backend


@pytest.mark.parametrize(("architecture", "is_taken"), [(61, False), (90, True)])
def test_the_automatic_choice_takes_a_gpu_that_works(on_stand_in, architecture, is_taken):
    assert (on_stand_in(backend_for_speed, architecture=architecture) == "cuda") == is_taken


def open_the_backend():
    weftnn.load(DOUBLE, "cuda")


def test_a_gpu_that_is_too_old_is_refused_with_the_remedy(on_stand_in):
    with pytest.raises(weftnn.Error, match=r"compute capability 6\.1; set WEFT_NVRTC_LIBRARY"):
        on_stand_in(open_the_backend, architecture=61)


def fill_the_device():
    model = weftnn.load(DOUBLE, "cuda")
    with pytest.raises((weftnn.Error, MemoryError), match=r"cannot allocate 4000000 bytes on .*out of memory"):
        model.run({"x": np.zeros(10**6, np.float32)})
    assert_doubles(model)


def refuse_a_kernel():
    model = weftnn.load(DOUBLE, "cuda")
    os.environ["WEFT_STAND_IN_FAULT"] = "refuses"
    with pytest.raises(weftnn.Error, match=r"cannot load a kernel .*no kernel image"):
        model.run({"x": X})
    del os.environ["WEFT_STAND_IN_FAULT"]
    assert_doubles(model)


def lose_the_device():
    model = weftnn.load(DOUBLE, "cuda")
    assert_doubles(model)
    os.environ["WEFT_STAND_IN_FAULT"] = "lost"
    for _ in range(2):
        with pytest.raises(weftnn.Error, match=r"CUDA cannot .*launch failure"):
            model.run({"x": X})
    del model
    assert_doubles(weftnn.load(DOUBLE, "cpu"))


def fork():
    model = weftnn.load(DOUBLE, "cuda")
    assert_doubles(model)
    if (child := os.fork()) == 0:
        try:
            with pytest.raises(weftnn.Error, match="does not survive a fork"):
                model.run({"x": X})
            with pytest.raises(weftnn.Error, match="CUDA cannot"):
                weftnn.load(DOUBLE, "cuda").run({"x": X})
            del model
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert_doubles(model)


@pytest.mark.parametrize("scenario", [fill_the_device, refuse_a_kernel, lose_the_device, fork])
def test_a_failure_is_a_clear_error(on_stand_in, scenario):
    on_stand_in(scenario, memory=10**6)


@pytest.mark.parametrize("architecture", [75, 90])
def test_tensor_cores_are_used_where_the_gpu_has_them(build_dir, tmp_path, architecture):
    path = save(tmp_path / "model.onnx", model_of("(float16[64, 64] x) => (float16[64, 64] y) { y = MatMul(x, x) }"))
    environment = os.environ | cuda_stand_in(build_dir, architecture=architecture) | {"WEFT_CACHE_DIR": str(tmp_path)}
    command = [os.environ["WEFT"], "inspect", path, "--plan", "--backend=cuda"]
    assert "of float16" in subprocess.check_output(command, env=environment, text=True)


class Relabelled:
    """Another library's array, which DLPack says is on a device. The stand-in's memory is the host's."""

    def __init__(self, array, device):
        self._array, self._device = array, device

    def __dlpack_device__(self):
        return self._device

    def __dlpack__(self, **_options):
        capsule = self._array.__dlpack__()
        pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        (ctypes.c_int32 * 2).from_address(tensor + ctypes.sizeof(ctypes.c_void_p))[:] = self._device
        return capsule


def device_memory(values):
    driver, context, pointer = ctypes.CDLL(os.environ["WEFT_CUDA_LIBRARY"]), ctypes.c_void_p(), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxPushCurrent_v2(context)
    assert driver.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(values.nbytes)) == 0
    driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    array = np.frombuffer((ctypes.c_char * values.nbytes).from_address(pointer.value), values.dtype)
    array[:] = values.ravel()
    return array.reshape(values.shape)


def on_gpu(array, index=0):
    return Relabelled(array, (2, index))


def share_tensors():
    model = weftnn.load(DOUBLE, "cuda")
    x, y = device_memory(np.arange(9, dtype=np.float32)), device_memory(np.zeros(9, np.float32))
    result = model.run({"x": on_gpu(x)})["y"]
    assert result.__dlpack_device__() == (2, 0)
    model.run({"x": result}, out={"y": on_gpu(y)})
    np.testing.assert_array_equal(y, 4 * x)
    model.run({"x": on_gpu(x[1:])}, out={"y": on_gpu(y[1:])})  # Neither starts at a whole vector.
    np.testing.assert_array_equal(y, 2 * x)
    for given, out, complaint in [
        (on_gpu(x[:8]), on_gpu(x[1:]), "same memory"),
        (on_gpu(x[::2]), on_gpu(y[:5]), 'input "x" must be C-contiguous'),
        (on_gpu(x.view(np.int32)), on_gpu(y), 'input "x" has int32 elements'),
        (on_gpu(x), on_gpu(y, 1), 'output "y" is on CUDA device 1, but the model is on 0'),
        (on_gpu(x.copy()), on_gpu(y), 'input "x": the data does not lie in the memory of CUDA device 0'),
    ]:
        with pytest.raises(weftnn.Error, match=complaint):
            model.run({"x": given}, out={"y": out})
    with pytest.raises(weftnn.Error, match='input "x" is not in the CPU\'s memory'):
        weftnn.load(DOUBLE, "cpu").run({"x": on_gpu(x)})


def update_a_cache_in_place():
    for late_reader in "past", "present":  # Reading the past after the update needs a copy of it.
        text = f"""(float[1, 4, 2] past, float[1, 1, 2] x, int64[1] at) => (float[1, 4, 2] present, float[1, 4, 2] y) {{
            present = TensorScatter(past, x, at)   y = Add(present, {late_reader}) }}"""
        model = weftnn.load(model_of(text, 24).SerializeToString(), "cuda")
        cache, y = device_memory(np.ones((1, 4, 2), np.float32)), np.empty((1, 4, 2), np.float32)
        inputs = {"past": on_gpu(cache), "x": np.full((1, 1, 2), 5, np.float32), "at": np.array([2])}
        model.run(inputs, out={"present": on_gpu(cache), "y": y})
        assert cache[0, :, 0].tolist() == [1, 1, 5, 1]
        assert y[0, :, 0].tolist() == [2, 2, 6 if late_reader == "past" else 10, 2]


@pytest.mark.parametrize("scenario", [share_tensors, update_a_cache_in_place])
def test_dlpack(on_stand_in, scenario):
    on_stand_in(scenario)


def test_streams(build_dir, source_dir, tmp_path):
    """Their state is on the device, where a failed run is undone by kernels."""
    variables = cuda_stand_in(build_dir) | {"WEFT_TEST_BACKEND": "cuda", "WEFT_CACHE_DIR": str(tmp_path)}
    tests = [source_dir / "tests/python" / name for name in ("test_streams.py", "test_gpu_precision.py")]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests]
    subprocess.run(command, env=os.environ | variables, check=True)
