"""A library of only ONNX and the CPU. `make test-minimal` makes it, and names its folder in WEFT_MINIMAL_BUILD."""

import ctypes
import os
import subprocess
from pathlib import Path

import pytest
from onnx_support import model_of, save

import weftnn

pytestmark = pytest.mark.skipif("WEFT_MINIMAL_BUILD" not in os.environ, reason="`make test-minimal` runs these")

LIBRARY = Path(os.environ.get("WEFT_MINIMAL_BUILD", ""), "src/libweft.so")
UNSUPPORTED = 5


@pytest.fixture
def model(tmp_path):
    return save(tmp_path / "gate.onnx", model_of("(float[1, 3] x) => (float[1, 3] y) { y = Sigmoid(x) }"))


@pytest.fixture(scope="module")
def run_model(source_dir, tmp_path_factory):
    program = tmp_path_factory.mktemp("minimal") / "run_model"
    sources = [source_dir / "examples/run_model.c", LIBRARY]
    subprocess.run(
        ["cc", *sources, f"-I{source_dir}/include", f"-Wl,-rpath,{LIBRARY.parent}", "-o", program], check=True
    )
    return lambda path: subprocess.run([program, path], capture_output=True, text=True, check=False)


def test_it_is_under_three_and_a_half_megabytes(tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "stripped", LIBRARY], check=True)
    assert (tmp_path / "stripped").stat().st_size < 3_500_000


def test_it_runs_onnx(run_model, model):
    assert run_model(model).stdout.endswith("output y: float32[1,3], starting with 0.5\n")


@pytest.mark.parametrize(("extension", "name"), [(".tflite", "TFLite"), (".tosa", "TOSA"), (".webnn", "WebNN")])
def test_it_names_a_format_that_it_lacks(run_model, model, extension, name):
    weftnn.load(model).save(copy := model.with_suffix(extension))
    assert run_model(copy).stderr == f"run_model: {copy}: weft was built without the reader of {name}\n"


def test_it_has_no_writer_and_no_other_backend(model, tmp_path):
    weft, loaded = ctypes.CDLL(LIBRARY), ctypes.c_void_p()
    weft.weft_last_error.restype = weft.weft_backend_name.restype = ctypes.c_char_p
    assert [weft.weft_backend_name(ctypes.c_size_t(at)) for at in range(3)] == [b"cpu", b"reference", None]
    assert weft.weft_model_load(bytes(model), None, ctypes.c_size_t(0), ctypes.byref(loaded)) == 0
    assert weft.weft_model_save(loaded, bytes(tmp_path / "copy.onnx")) == UNSUPPORTED
    assert weft.weft_last_error().endswith(b"copy.onnx: weft was built without the writer of .onnx files")
    weft.weft_model_destroy(loaded)
