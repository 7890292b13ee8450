"""The .tosa writer, judged by Arm's reference model."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli_support import weft
from onnx_support import model_of, oracle, save
from webnn_cases import cases_in, for_each_file

from bench.networks import cached_network

PYTHON = os.environ.get("WEFT_TOSA_PYTHON")
needs_reference_model = pytest.mark.skipif(not PYTHON, reason="`make test-tosa` runs these, with Arm's tools")

# What stands for a type at a file's edge.
EDGES = {"uint8": "int8", "uint16": "int16", "int64": "int32"}
LACKING = {"uint32", "uint64", "float64"}


def at_edge(array):
    return array.astype(EDGES.get(array.dtype.name, array.dtype))


def run_on_reference_model(jobs):
    """Each job is a file, its inputs, and arrays of its outputs' types and shapes. Gives the outputs of each."""
    for path, inputs, _ in jobs:
        np.savez(path.with_suffix(".npz"), *map(at_edge, inputs))
    command = [PYTHON, Path(__file__).with_name("tosa_peer.py"), *(path for path, _, _ in jobs)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    assert result.returncode == 0, result.stderr
    outputs = []
    for path, _, likes in jobs:
        assert path.with_suffix(".npz").exists(), f"{path}: {result.stdout}{result.stderr}"
        pairs = zip(np.load(path.with_suffix(".npz")).values(), likes, strict=True)
        outputs.append([raw.view(at_edge(like).dtype).astype(like.dtype).reshape(like.shape) for raw, like in pairs])
    return outputs


def fits_int32(case):
    arrays = [*case.inputs.values(), *case.expected]
    return all((at_edge(array) == array).all() for array in arrays if array.dtype == np.int64)


@needs_reference_model
@for_each_file
def test_conformance_graphs(file, tmp_path):
    jobs = []
    for case in filter(fits_int32, cases_in(file, tmp_path)):
        path, refusal = case.convert(".tosa")
        if refusal:
            assert any(f"TOSA has no type {name}" in refusal for name in LACKING), (case.name, refusal)
        else:
            jobs.append((case, (path, case.inputs.values(), case.expected)))
    results = run_on_reference_model([job for _, job in jobs])
    faults = [case.fault(outputs) for (case, _), outputs in zip(jobs, results, strict=True)]
    assert not any(faults), "\n".join(filter(None, faults))


@needs_reference_model
@pytest.mark.parametrize("name", ["resnet_18", "minilm_l6"])
def test_a_network(name, tmp_path):
    source, _ = cached_network(name, tmp_path)
    inputs = dict(np.load(source.with_suffix(".npz")))
    expected = list(oracle(source)(inputs).values())
    target = tmp_path / "net.tosa"
    shapes = [f"--shape={name}={'x'.join(map(str, array.shape))}" for name, array in inputs.items()]
    assert weft("convert", source, target, *shapes).returncode == 0
    (outputs,) = run_on_reference_model([(target, inputs.values(), expected)])
    for actual, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=0, atol=1e-4 * np.abs(wanted).max())


def test_a_stride_beyond_int32_is_refused(tmp_path):
    node = "y = MaxPool<kernel_shape=[1,1], strides=[1,4294967297]>(x)"
    source = save(tmp_path / "net.onnx", model_of(f"(float[1,1,1,2] x) => (float[1,1,1,1] y) {{ {node} }}"))
    assert "is 4294967297, but the format has 2147483647 at most" in weft("convert", source, tmp_path / "n.tosa").stderr


def test_the_command_says_which_ports_lose_int64(tmp_path):
    model = model_of("(int64[2] ids, float[3] table) => (float[2] y) { y = Gather(table, ids) }")
    result = weft("convert", save(tmp_path / "net.onnx", model), tmp_path / "net.tosa")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 0
    assert line.startswith('weft: note: "ids" is int32 in the file, not int64')
