"""A model has its own copy of its files, so what becomes of them changes no result and ends no process."""

import os
import pickle
import resource
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from cli_support import output_of, weft
from onnx_support import model_of, on_each_backend, save

import weftnn

WIDTH = 512  # The weights are too many to be kept in memory.
X = np.arange(3 * WIDTH, dtype=np.float32).reshape(3, WIDTH)
FORMS = ["net.onnx", "apart.onnx", "net.webnn", "net.json", "net.tosa"]


@pytest.fixture(autouse=True)
def in_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, factor):
    """y = factor * x, which is 3 rows in TOSA and otherwise any number."""
    path.parent.mkdir(exist_ok=True)
    text = f"(float[N,{WIDTH}] x) => (float[N,{WIDTH}] y) {{ y = MatMul(x, w) }}"
    model = model_of(text, w=factor * np.eye(WIDTH, dtype=np.float32))
    if path.suffix == ".onnx":
        onnx.save(model, path, save_as_external_data=path.stem == "apart", location="weights.bin")
    else:
        shape = [f"--shape=x=3x{WIDTH}"] if path.suffix == ".tosa" else []
        assert weft("convert", save(Path("source.onnx"), model), path, *shape).returncode == 0
    return path


def assert_doubles(model):
    for rows in (3, 1) if model.inputs["x"].shape[0] == "N" else (3,):
        np.testing.assert_array_equal(model.run({"x": X[:rows]})["y"], 2 * X[:rows])


@on_each_backend
@pytest.mark.parametrize("name", FORMS)
def test_saving_over_a_loaded_model_changes_nothing(name, backend):
    model = weftnn.load(write(Path("old", name), 2), backend=backend)
    write(Path("new", name), 3)
    shutil.copytree("new", "old", dirs_exist_ok=True)  # As cp does, into the same inodes.
    assert_doubles(model)
    assert_doubles(pickle.loads(pickle.dumps(model)))
    model.save(name)
    assert_doubles(weftnn.load(name))


CUT_SHORT_AND_RUN = f"""
import os, pathlib, sys, numpy, weftnn
path = pathlib.Path(sys.argv[1])
model = weftnn.load(path)
for file in path.parent.iterdir():
    os.truncate(file, 0)
assert (model.run({{"x": numpy.ones((3, {WIDTH}), "f")}})["y"] == 2).all()
model.save(path.name)
"""


@pytest.mark.parametrize("name", FORMS)
def test_cutting_the_files_short_ends_no_process(name):
    subprocess.run([sys.executable, "-c", CUT_SHORT_AND_RUN, write(Path("old", name), 2)], check=True)
    assert_doubles(weftnn.load(name))


def test_the_copy_has_no_name_and_goes_with_the_model(tmp_path, monkeypatch):
    def mapped():
        return [line for line in Path("/proc/self/maps").read_text().splitlines() if str(tmp_path) in line]

    path = write(Path("old/net.onnx"), 2)
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    model = weftnn.load(path)
    (line,) = mapped()
    assert f"{tmp_path}/temporary/" in line
    assert not list(Path("temporary").iterdir())
    del model
    assert not mapped()


def test_without_a_temporary_folder_the_copy_is_in_memory(monkeypatch):
    path = write(Path("old/apart.onnx"), 2)
    monkeypatch.setenv("TMPDIR", "absent")
    model = weftnn.load(path)
    Path("old/weights.bin").write_bytes(bytes(4 * WIDTH * WIDTH))
    assert_doubles(model)
    model.save("again.onnx")  # The weights are still there once they are packed.
    assert_doubles(weftnn.load("again.onnx"))


def test_a_limit_on_the_size_of_files_does_not_stop_loading():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert weft("check", write(Path("old/net.onnx"), 2), preexec_fn=limit).returncode == 0


def test_a_copy_reads_no_file_that_loading_did_not():
    """Nothing calls the function, so only saving looks at its tensor."""
    model = model_of("(float[1] x) => (float[1] y) { y = Relu(x) }")
    tensor = model.functions.add(name="Unused", domain="local").node.add().attribute.add(name="value").t
    tensor.data_type, tensor.data_location = onnx.TensorProto.UINT8, onnx.TensorProto.EXTERNAL
    tensor.dims.append(6)
    tensor.external_data.add(key="location", value="notes.txt")
    Path("notes.txt").write_bytes(b"before")
    loaded = weftnn.load(save(Path("net.onnx"), model))
    Path("notes.txt").write_bytes(b"after!")
    loaded.save("copy.onnx")
    assert b"before" in Path("copy.onnx").read_bytes()
    assert 'reads "notes.txt"' in output_of("check", "net.onnx")


def test_a_file_that_changes_while_it_is_read_is_refused():
    np.save("x.npy", np.zeros((16384, WIDTH), np.float32))
    path, size, done = write(Path("old/net.onnx"), 2), Path("x.npy").stat().st_size, threading.Event()

    def cut_and_grow():
        with Path("x.npy").open("r+b", buffering=0) as file:
            while not done.is_set():
                file.truncate(size // 2)
                os.pwrite(file.fileno(), bytes(size - size // 2), size // 2)
                done.wait(0.005)

    writer = threading.Thread(target=cut_and_grow)
    writer.start()
    try:
        results = [weft("inspect", path, "-i", "x=x.npy") for _ in range(10)]
    finally:
        done.set()
        writer.join()
    for result in results:
        assert (
            result.returncode == 0 or "changed while it was being read" in result.stderr or "cut short" in result.stderr
        )
