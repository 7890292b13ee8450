"""The two promises: programs written for a release go on working, and what it stored goes on opening."""

import pickle
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from cli_support import output_of

import weftnn
from scripts import surface

RELEASES = Path(__file__).resolve().parents[1] / "releases"


def stored(*extensions):
    paths = sorted(path for path in RELEASES.glob("*/*") if path.suffix in extensions)
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(RELEASES)))


def beside(path, what):
    return path.with_name(f"{path.name.partition('.')[0]}.{what}.npz")


def assert_as_then(path, outputs):
    expected = np.load(beside(path, "outputs"))
    assert list(outputs) == list(expected)
    for name, wanted in expected.items():
        np.testing.assert_allclose(outputs[name], wanted, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("part", surface.PARTS)
def test_the_public_surface_is_as_recorded(part, build_dir):
    if part not in ("python", "command") and (sys.platform != "linux" or struct.calcsize("P") != 8):
        pytest.skip("layouts and symbols are recorded for 64-bit Linux")
    gone, new = surface.compare(part, build_dir)
    assert not gone, "programs may rely on these, which are gone or changed:\n" + "\n".join(gone)
    assert not new, "if these are meant to be public for good, run `make generated`:\n" + "\n".join(new)


def test_this_release_has_left_its_files():
    assert (RELEASES / weftnn.__version__.rpartition(".")[0] / "network.pickle").exists()


@stored(".webnn", ".json", ".onnx", ".tosa")
def test_a_stored_model_runs_on_its_stored_inputs(path, tmp_path):
    output_of("run", path, "--inputs", beside(path, "inputs"), "-o", tmp_path / "outputs.npz")
    assert_as_then(path, np.load(tmp_path / "outputs.npz"))


@stored(".pickle")
def test_a_stored_pickle_opens_with_its_options(path):
    models = pickle.loads(path.read_bytes())
    inputs = dict(np.load(beside(path, "inputs")))
    built, loaded, session = models["built"], models["from a path"], models["session"]
    assert (built.threads, built.inputs["image"].shape[0], loaded.backend) == (1, "batch", "reference")
    assert_as_then(path, built.run(inputs))
    assert_as_then(path, loaded.run(inputs))
    names = [output.name for output in session.get_outputs()]
    assert_as_then(path, dict(zip(names, session.run(None, inputs), strict=True)))
