"""WebNN's conformance graphs in each format that weft writes, judged by that format's own tools."""

import os

import mlir_support
import onnx
from onnx_support import oracle
from webnn_cases import cases_in, for_each_file

import weftnn

# MLIR compiles each graph that it runs, so `make test` runs only every so many.
MLIR_STEP = 1 if os.environ.get("WEFT_TEST_EVERY_CASE") else 6


def written(cases, suffix):
    paths, refusals = zip(*(case.convert(suffix) for case in cases), strict=True)
    assert not any(refusals)
    return paths


def assert_no_faults(faults):
    assert not "\n".join(filter(None, faults))


@for_each_file
def test_onnx_is_valid_and_reads_back(file, tmp_path):
    cases = cases_in(file, tmp_path, large=True)
    faults = []
    for case, path in zip(cases, written(cases, ".onnx"), strict=True):
        onnx.checker.check_model(path, full_check=True)
        faults.append(case.fault(weftnn.load(path, threads=1).run(case.inputs).values()))
    assert_no_faults(faults)


@for_each_file
def test_onnx_runtime_gives_the_results(file, tmp_path):
    # ONNX Runtime folds the mean into the bias, and so loses a few more digits than WebNN allows.
    cases = [case for case in cases_in(file, tmp_path) if "batchNormalization" not in case.operators]
    paths = written(cases, ".onnx")
    assert_no_faults(case.fault(oracle(path)(case.inputs).values()) for case, path in zip(cases, paths, strict=True))


@mlir_support.needs_mlir
@for_each_file
def test_mlir_verifies_and_runs(file, tmp_path):
    cases = cases_in(file, tmp_path, large=True)
    paths = written(cases, ".mlir")
    mlir_support.verify(paths)
    sample = [pair for pair in zip(cases, paths, strict=True) if "large" not in pair[0].source["tags"]][::MLIR_STEP]
    results = mlir_support.run([(path, case.inputs.values(), case.expected) for case, path in sample])
    assert_no_faults(case.fault(outputs) for (case, _), outputs in zip(sample, results, strict=True))
