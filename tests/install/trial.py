"""Runs the README's example and the command from an installed package, among the files of write_trial.py."""

import runpy
import subprocess
from importlib import metadata
from pathlib import Path

import numpy as np

import weftnn

assert Path(weftnn.__file__).parent.parent.name in ("site-packages", "dist-packages")
assert weftnn.__version__ == metadata.version("weftnn")
assert not any(".libs" in str(file) for file in metadata.files("weftnn")), "a shared library had to be bundled"
notices = {file.stem: file.read_text() for file in metadata.files("weftnn") if file.parent.name == "notices"}
for library in "cli11", "flatbuffers", "fmt", "highway", "json", "nanobind", "protozero", "robin_map", "stb", "zlib":
    assert "copyright" in notices[library].lower()
np.testing.assert_array_equal(runpy.run_path("readme.py")["outputs"]["y"], 1)

x = np.random.default_rng(0).normal(size=(1, 3, 224, 224)).astype(np.float32)
np.savez_compressed("inputs.npz", input=x)
Path("outputs.npz").unlink(missing_ok=True)
subprocess.run(["weft", "run", "model.onnx", "--inputs", "inputs.npz", "-o", "outputs.npz"], check=True)
np.testing.assert_allclose(np.load("outputs.npz")["y"], np.exp(x), rtol=1e-6)
