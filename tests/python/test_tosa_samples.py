"""The .tosa files that other tools wrote, and the commands of docs/tosa.md."""

import json
import re
import shlex
import shutil

import numpy as np
import onnx
import pytest
from cli_support import output_of, refusal_of, weft
from onnx_support import SHARED, assert_agree, on_each_backend, oracle

import weftnn

SAMPLES = SHARED / "samples/tosa"
pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason=f"{SAMPLES} is absent")

# How the command saves each type that NumPy lacks.
SAVED_AS = {"int4": "i1", "bfloat16": "V2", "float8_e4m3fn": "V1", "float8_e5m2": "u1"}
# For each of Arm's graphs, the stem of its inputs' files.
RECORDED = {
    "add-f32": "add-f32",
    "conv2d-f32-tf": "conv2d-f32",
    "conv2d-f32-tflite": "conv2d-f32",
    "conv2d-int8": "conv2d-int8",
    "lstm-f32": "lstm-f32",
}


@pytest.fixture(autouse=True)
def in_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recorded_inputs(model, stem):
    return {name: np.load(SAMPLES / f"arm-tensors/{stem}.input{index}.npy") for index, name in enumerate(model.inputs)}


@on_each_backend
@pytest.mark.parametrize("folder", ["arm-1.0-draft", "arm-1.1-draft"])
@pytest.mark.parametrize("name", RECORDED)
def test_arms_graphs_give_their_recorded_outputs(name, folder, backend):
    model = weftnn.load(SAMPLES / folder / f"{name}.tosa", backend=backend)
    (output,) = model.run(recorded_inputs(model, RECORDED[name])).values()
    expected = np.load(SAMPLES / f"arm-tensors/{name}.output.npy")
    assert output.shape == expected.shape
    np.testing.assert_allclose(output, expected, rtol=0, atol=4e-6)


@pytest.mark.parametrize("folder", ["arm-1.0-draft", "arm-1.1-draft"])
@pytest.mark.parametrize("name", RECORDED)
def test_a_draft_is_saved_as_a_strict_file(name, folder):
    source = SAMPLES / folder / f"{name}.tosa"
    output_of("convert", source, "strict.tosa")
    before, after = (json.loads(output_of("inspect", path, "--json")) for path in (source, "strict.tosa"))
    assert (after["version"], after["least_target"]) == ("1.0.0", before["least_target"])
    original, saved = weftnn.load(source), weftnn.load("strict.tosa")
    inputs = recorded_inputs(original, RECORDED[name])
    for _ in range(2):  # The LSTM has state.
        np.testing.assert_equal(saved.run(inputs), original.run(inputs))


@pytest.mark.parametrize("target", ["net.webnn", "net.onnx"])
@pytest.mark.parametrize("name", ["add-f32", "conv2d-f32-tf", "conv2d-f32-tflite"])
def test_floats_are_saved_in_other_formats(name, target):
    weftnn.convert(SAMPLES / f"arm-1.0-draft/{name}.tosa", target)
    model = weftnn.load(target)
    (output,) = model.run(recorded_inputs(model, RECORDED[name])).values()
    np.testing.assert_allclose(output, np.load(SAMPLES / f"arm-tensors/{name}.output.npy"), rtol=0, atol=4e-6)


@pytest.mark.parametrize("folder", ["arm-1.0-draft", "arm-1.1-draft"])
@pytest.mark.parametrize("name", RECORDED)
def test_onnx_has_the_loops_and_leaves_the_variables_to_its_caller(name, folder):
    source = SAMPLES / folder / f"{name}.tosa"
    output_of("convert", source, "net.onnx")
    onnx.checker.check_model("net.onnx", full_check=True)
    saved = weftnn.load("net.onnx")
    for run in (saved.run, oracle("net.onnx")):
        original = weftnn.load(source)
        inputs = recorded_inputs(original, RECORDED[name])
        state = {key: np.zeros(port.shape, port.dtype) for key, port in saved.inputs.items() if key not in inputs}
        assert len(state) == (2 if name == "lstm-f32" else 0)
        state = {key: run(inputs | state).get(f"{key}.first", zeros) for key, zeros in state.items()}
        for _ in range(3):
            outputs = run(inputs | state)
            assert_agree({key: outputs[key] for key in original.outputs}, original.run(inputs), atol=4e-6)
            state = {key: outputs[f"{key}.next"] for key in state}


def test_the_lstm_keeps_its_state_in_each_loaded_model():
    first, second = (weftnn.load(SAMPLES / "arm-1.1-draft/lstm-f32.tosa") for _ in range(2))
    inputs = {name: np.zeros_like(x) for name, x in recorded_inputs(first, "lstm-f32").items()}
    first.run(recorded_inputs(first, "lstm-f32"))
    assert not np.array_equal(first.run(inputs)["TosaOutput_0"], second.run(inputs)["TosaOutput_0"])


@pytest.mark.parametrize(
    "path", [*sorted(SAMPLES.glob("virtio-accel/*.tosa")), *SAMPLES.glob("arm-1.0/*.tosa")], ids=lambda path: path.stem
)
def test_files_without_outputs_run_alike_on_both_backends_and_as_onnx(path):
    random = np.random.default_rng(1)
    inputs = {}
    for name, port in json.loads(output_of("inspect", path, "--json"))["inputs"].items():
        saved = np.dtype(SAVED_AS.get(port["dtype"], port["dtype"]))
        values = random.integers(0 if saved.kind == "b" else 1, 2 if saved.kind == "b" else 5, port["shape"], np.uint8)
        inputs[name] = values.view(saved) if saved.kind == "V" else values.astype(saved)
    np.savez("x.npz", **inputs)
    for backend in ("reference", "cpu"):
        output_of("run", path, "--inputs", "x.npz", "-o", f"{backend}.npz", "--backend", backend)
    output_of("convert", path, "net.onnx")
    onnx.checker.check_model("net.onnx", full_check=True)
    output_of("run", "net.onnx", "--inputs", "x.npz", "-o", "onnx.npz")
    with np.load("reference.npz") as expected, np.load("cpu.npz") as on_cpu, np.load("onnx.npz") as as_onnx:
        for name, output in [*on_cpu.items(), *as_onnx.items()]:
            if path.stem.startswith("identity"):
                assert output.tobytes() in [x.tobytes() for x in inputs.values()]
            if output.dtype.kind == "f":
                np.testing.assert_array_max_ulp(output, expected[name], 1)
            else:
                assert output.tobytes() == expected[name].tobytes()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("add-f32-0.60", "stores no version, so it is of TOSA before 0.70"),
        ("add-f32-0.80", "is of TOSA 0.80.1, which numbers its operators and types differently"),
        ("conv2d-int8-0.80", "is of TOSA 0.80.1"),
        ("conv2d-int8-0.90", "is of TOSA 0.90.0"),
        ("add-f32-1.0-rc0", 'TOSA 1.0.0 draft: region "main", block "main", operator 0 (TANH): it has no attribute'),
    ],
)
def test_older_files_are_refused_by_their_version(name, cause):
    assert cause in refusal_of("run", SAMPLES / f"arm-older/{name}.tosa")


def test_a_file_is_known_by_its_extension_in_either_case():
    path = shutil.copy(SAMPLES / "arm-1.0/simple_maxpool2d.tosa", "pöol.TOSA")
    assert output_of("check", path) == "pöol.TOSA: nothing is invalid or unsupported on cpu\n"
    assert output_of("inspect", path).startswith("format        TOSA 1.0.0\n")


def test_the_manual(source_dir):
    (block,) = re.findall(r"```console\n(.+?)```", (source_dir / "docs/tosa.md").read_text(), re.S)
    examples = re.findall(r"^\$ weft (.+)\n((?:[^$].*\n)*)", block, re.M)
    assert len(examples) == block.count("$ ") > 0
    for command, shown in examples:
        result = weft(*shlex.split(command), cwd=SAMPLES / "arm-1.0-draft")
        plan = re.compile(".* planned")  # It depends on the instruction set.
        assert (plan.sub("", result.stdout), result.returncode) == (plan.sub("", shown), "lacks" in shown)
