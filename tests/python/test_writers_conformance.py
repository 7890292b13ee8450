"""WebNN's conformance graphs in each format that weft writes, judged by that format's own tools."""

import mlir_support
import numpy as np
import onnx
import pytest
from onnx_support import model_of, oracle
from webnn_cases import cases_in, for_each_file

import weftnn


def written(cases, suffix):
    paths, refusals = zip(*(case.convert(suffix) for case in cases), strict=True)
    assert not any(refusals)
    return paths


def assert_no_faults(faults):
    assert not "\n".join(filter(None, faults))


@for_each_file
def test_onnx_is_valid_and_reads_back(file, tmp_path):
    cases = cases_in(file, tmp_path, every=True)
    faults = []
    for case, path in zip(cases, written(cases, ".onnx"), strict=True):
        onnx.checker.check_model(path, full_check=True)
        faults.append(case.fault(weftnn.load(path, threads=1).run(case.inputs).values()))
    assert_no_faults(faults)


@for_each_file
def test_onnx_runtime_gives_the_results(file, tmp_path):
    cases = cases_in(file, tmp_path)
    faults = []
    for case, path in zip(cases, written(cases, ".onnx"), strict=True):
        outputs = list(oracle(path)(case.inputs).values())
        # ONNX Runtime folds the mean into the bias, and so loses more digits of a small result than WebNN allows.
        if "batchNormalization" in case.operators and outputs[0].dtype == np.float32:
            np.testing.assert_allclose(outputs, case.expected, rtol=0, atol=1e-6 * np.abs(case.expected).max())
        else:
            faults.append(case.fault(outputs))
    assert_no_faults(faults)


@mlir_support.needs_mlir
@for_each_file
def test_mlir_verifies_and_runs(file, tmp_path):
    cases = cases_in(file, tmp_path, every=True)
    paths = written(cases, ".mlir")
    mlir_support.verify(paths)
    small = {path: case for case, path in zip(cases, paths, strict=True) if "large" not in case.source["tags"]}
    results = mlir_support.run([(path, case.inputs.values(), case.expected) for path, case in small.items()])
    assert_no_faults(case.fault(outputs) for case, outputs in zip(small.values(), results, strict=True))


@mlir_support.needs_mlir
def test_mlir_stops_where_sizes_of_one_name_differ(tmp_path):
    model = model_of("(float[N] a, float[N] b) => (float[N] y) { y = Add(a, b) }")
    weftnn.convert(model.SerializeToString(), path := tmp_path / "net.mlir")
    two, three = np.float32([1, 2]), np.float32([1, 2, 3])
    assert mlir_support.run([(path, [two, two], [two])])[0][0].tolist() == [2, 4]
    with pytest.raises(AssertionError, match="Stack dump"):
        mlir_support.run([(path, [three, two], [three])])
