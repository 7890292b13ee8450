"""TensorRT-RTX's own parser and builder, on the models that the tensorrt backend hands to ONNX Runtime.

`make test-tensorrt` installs them. They need no GPU, and nothing is run on one.
"""

import multiprocessing
import re
import subprocess
from pathlib import Path

import onnx
import pytest
from cli_support import output_of, refusal_of
from onnx_support import model_of, save
from stand_in import StandIn
from webnn_cases import FILES, FOLDER

import weftnn
from bench.networks import cached_network

pytest.importorskip("tensorrt_rtx_libs", reason="it is for `make test-tensorrt`")
trt = pytest.importorskip("tensorrt_rtx_bindings")


class Complaints(trt.ILogger):
    def __init__(self):
        super().__init__()
        self.errors = []

    def log(self, severity, message):
        if severity in (self.Severity.ERROR, self.Severity.INTERNAL_ERROR):
            self.errors.append(message)


LOGGER = Complaints()


def engine_of(model, *, builds=True):
    """None if the model is not parsed or not built, and empty if it need not be built."""
    builder = trt.Builder(LOGGER)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse(model):
        return None
    config = builder.create_builder_config()
    config.num_compute_capabilities = 1
    config.set_compute_capability(trt.ComputeCapability.SM89, 0)
    return builder.build_serialized_network(network, config) if builds else b""


def fault_in(model, *, builds):
    """Why the parser, or the builder, refuses the model; or None."""
    LOGGER.errors.clear()
    if engine_of(model, builds=builds) is not None:
        return None
    return f"not {'built' if builds else 'parsed'}: {LOGGER.errors[0]}"


def faults_in(stand_in, *, builds):
    """Each is under the label of its model's last node."""
    models = dict.fromkeys(path.read_bytes() for path in stand_in.models())
    faults = [(model, fault) for model in models if (fault := fault_in(model, builds=builds))]
    return len(models), [f"{onnx.load_from_string(model).graph.node[-1].name}: {fault}" for model, fault in faults]


@pytest.fixture
def stand_in(build_dir, tmp_path, monkeypatch):
    return StandIn(build_dir, tmp_path, monkeypatch)


def record(build_dir, monkeypatch, test):
    if not FILES:
        pytest.skip(f"{FOLDER} is absent")
    monkeypatch.setenv("WEFT_TEST_BACKEND", "tensorrt")
    subprocess.run([build_dir / "tests/weft_tests", f"--gtest_filter=VendorConformance.{test}/*"], check=True)


@pytest.mark.parametrize("name", ["resnet_50", "minilm_l6"])
def test_a_networks_engine_is_built(name, stand_in, build_dir):
    output_of("check", cached_network(name, build_dir / "networks")[0], "--backend=tensorrt")
    assert faults_in(stand_in, builds=True) == (1, [])


def test_an_engine_is_built_for_every_operator_and_type_that_is_claimed(stand_in, build_dir, monkeypatch):
    record(build_dir, monkeypatch, "RunsEveryOperatorOnEveryTypeThatItClaims")
    count, faults = faults_in(stand_in, builds=True)
    print(f"{count} models")
    assert count > 250
    assert not faults, "\n".join(faults)


def test_every_conformance_case_that_is_claimed_is_built(stand_in, build_dir, monkeypatch):
    record(build_dir, monkeypatch, "PassesTheCasesWithinItsLimits")
    count, faults = faults_in(stand_in, builds=True)
    print(f"{count} models")
    assert count > 1900
    assert not faults, "\n".join(faults)


def tf32_in_an_engine(path, loads_backend):
    """In a process of its own, since the backend changes the environment."""
    if loads_backend:
        weftnn.load(path, backend="tensorrt")
    return re.findall(rb" tf32=(\d)", bytes(engine_of(path.read_bytes())))


@pytest.mark.parametrize(("loads_backend", "tf32"), [(False, b"1"), (True, b"0")])
def test_the_backend_turns_tf32_off_in_engines(stand_in, tmp_path, monkeypatch, loads_backend, tf32):
    monkeypatch.delenv("NVIDIA_TF32_OVERRIDE", raising=False)
    stand_in.set(devices="g")
    path = save(tmp_path / "model.onnx", model_of("(float[256, 256] x) => (float[256, 256] y) { y = MatMul(x, x) }"))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert set(pool.apply(tf32_in_an_engine, (path, loads_backend))) == {tf32}


def test_what_is_not_claimed_is_not_parsed(stand_in, tmp_path):
    path = save(tmp_path / "model.onnx", model_of("(uint64[2] x) => (uint64[2] y) { y = Add(x, x) }"))
    output_of("check", path, "--backend=tensorrt")
    assert "not parsed" in faults_in(stand_in, builds=False)[1][0]


def test_the_real_plugin_is_found_and_says_what_it_lacks(tmp_path):
    if Path("/proc/driver/nvidia").exists():
        pytest.skip("NVIDIA's driver is installed")
    path = save(tmp_path / "model.onnx", model_of("(float[2] x) => (float[2] y) { y = Add(x, x) }"))
    refusal = refusal_of("check", path, "--backend=tensorrt")
    assert re.search(r"plugin, which needs NVIDIA's driver: .*nv_tensorrt_rtx.so.*libcuda.so.1: cannot open", refusal)
