"""What weft asks of ONNX Runtime for hardware that is absent, as a stand-in for the library records it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cli_support import output_of, refusal_of, weft
from onnx_support import model_of, save
from stand_in import StandIn

TENSORRT = "NvTensorRTRTXExecutionProvider"
RECORDED = "configure session session.record_ep_graph_assignment_info=1"
RESULT = '"y"  float32[1,3]  [2, 0, 6]\n'


@pytest.fixture(autouse=True)
def stand_in(build_dir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(2.0)
    np.save("x.npy", np.float32([[1, -2, 3]]))
    return StandIn(build_dir, tmp_path, monkeypatch)


def save_model(factor):
    text = "(float[n, 3] x) => (float[n, 3] y) { [scale] t = Mul(x, k) [gate] y = Relu(t) }"
    save(Path("model.onnx"), model_of(text, k=factor))


def command(options, **backend_options):
    own = [f"--backend-option={name}={value}" for name, value in backend_options.items()]
    return ["run", "model.onnx", "-i", "x=x.npy", *options.split(), *own]


def run(options, **backend_options):
    assert output_of(*command(options, **backend_options)) == RESULT


def run_caching():
    run("--backend tensorrt", engine_caching="true")


def loads(calls):
    return [call for call in calls if call.startswith("load")]


@pytest.mark.parametrize("is_empty", [False, True])
def test_telemetry_is_off_before_the_library_starts(stand_in, monkeypatch, is_empty):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    if is_empty:
        monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "")
    run("--backend onnxruntime")
    assert stand_in.take_calls()[0] == "telemetry off variable=1"


@pytest.mark.parametrize(
    ("device", "units"), [("any", "ALL"), ("cpu", "CPUOnly"), ("gpu", "CPUAndGPU"), ("npu", "CPUAndNeuralEngine")]
)
def test_coreml_gets_an_ml_program_and_the_units_of_the_hint(stand_in, device, units):
    run(f"--backend coreml --device {device}")
    appended = f"append CoreML ModelFormat=MLProgram MLComputeUnits={units} RequireStaticInputShapes=1"
    assert stand_in.take_calls()[-3:] == [RECORDED, appended, "load model"]


def test_cann_keeps_the_types_and_writes_no_files(stand_in):
    run("--backend cann --device-index 3")
    settings = "update CANN device_id=3 precision_mode=must_keep_origin_dtype dump_om_model=0"
    assert stand_in.take_calls()[-4:] == [RECORDED, settings, "append CANN", "load model"]


def test_a_gpu_is_cudas_where_that_is_built_in(stand_in):
    stand_in.set(provider="CUDAExecutionProvider", devices="g")
    run("--backend onnxruntime --device gpu --device-index 1")
    assert stand_in.take_calls()[-3:] == ["update CUDA device_id=1 use_tf32=0", "append CUDA", "load model"]


@pytest.mark.parametrize(
    ("devices", "options", "appended"),
    [
        ("gng", "", []),
        ("gng", "--device gpu --device-index 1", ["append SomeGpuProvider#3"]),
        ("gng", "--device npu --power-preference high-performance", ["append SomeNpuProvider#2"]),
        ("ng", "--power-preference high-performance", ["append SomeGpuProvider#2"]),
        ("n", "--power-preference high-performance", ["append SomeNpuProvider#1"]),
        ("gn", "--power-preference low-power", ["append SomeNpuProvider#2"]),
        ("g", "--power-preference low-power", []),
    ],
)
def test_the_hints_choose_among_the_listed_devices(stand_in, devices, options, appended):
    stand_in.set(devices=devices)
    run(f"--backend onnxruntime {options}")
    assert [call for call in stand_in.take_calls() if call.startswith("append")] == appended


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "cpu cpu"),
        ("device='gpu'", f"tensorrt gpu 0 ({TENSORRT})"),
        ("device='gpu', accelerated=False", f"tensorrt gpu 0 ({TENSORRT})"),
        ("power_preference='high-performance'", f"tensorrt gpu 0 ({TENSORRT})"),
        ("power_preference='high-performance', accelerated=False", "cpu cpu"),
        ("power_preference='low-power'", "coreml CPUAndNeuralEngine (CoreMLExecutionProvider)"),
        ("'coreml', accelerated=False", "coreml CPUOnly (CoreMLExecutionProvider)"),
        ("'cann', power_preference='high-performance'", "cann npu 0 (CANNExecutionProvider)"),
    ],
)
def test_a_model_says_what_it_got(options, expected, monkeypatch):
    for variable in ("WEFT_CUDA_LIBRARY", "WEFT_OPENCL_LIBRARY"):
        monkeypatch.setenv(variable, "absent.so")
    script = f"import weftnn; model = weftnn.load('model.onnx', {options}); print(model.backend, model.device)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == expected + "\n"


@pytest.mark.parametrize("backend", ["tensorrt", "coreml", "cann"])
def test_nodes_on_the_cpu_are_reported_or_refused(stand_in, backend):
    run(f"--backend {backend}", strict="true")
    stand_in.set(takes_all=None)
    result = weft(*command(f"--backend {backend}"))
    assert result.stdout == RESULT
    assert result.stderr == 'weft: handed back to the CPU: Mul "scale"\nweft: handed back to the CPU: Relu "gate"\n'
    result = weft(*command(f"--backend {backend}", strict="true"))
    assert (result.returncode, result.stdout) == (1, "")
    assert re.search(r'strict is set, but .* back to the CPU:\n  Mul "scale"\n  Relu "gate"\n', result.stderr)


@pytest.mark.parametrize("backend", ["onnxruntime", "tensorrt", "coreml", "cann"])
def test_a_refusal_has_the_vendors_words(stand_in, backend):
    stand_in.set(refusal="the moon is full")
    refusal = refusal_of(
        *command(f"--backend {backend}", **({"engine_caching": "true"} if backend == "tensorrt" else {}))
    )
    assert refusal.endswith(f'backend "{backend}": ONNX Runtime 1.99.0 cannot load the graph: the moon is full')
    assert not list(Path().glob("cache/*/*/*"))


def test_a_library_that_is_too_old_is_refused(stand_in):
    stand_in.set(library=None)
    assert refusal_of(*command("--backend onnxruntime")).endswith(
        "is ONNX Runtime 1.17.3, but weft needs 1.24 or later"
    )


def test_tensorrt_keeps_no_weights_by_default(stand_in, tmp_path):
    run("--backend tensorrt")
    appended = f"append {TENSORRT}#1 enable_cuda_graph=1 nv_runtime_cache_path={tmp_path}/cache/tensorrt/kernels"
    assert stand_in.take_calls()[2:] == [RECORDED, appended, "load model"]
    assert not Path("cache/tensorrt/engines").exists()


def test_tensorrt_with_both_caches(stand_in, tmp_path):
    run("--backend tensorrt --device-index 1", engine_caching="true")
    calls = [re.sub(r"/\.weft-.*", "/DRAFT", call) for call in stand_in.take_calls()]
    assert calls[1:] == [
        f"register {TENSORRT} path={tmp_path}/plugin.so",
        "configure session ep.context_enable=1",
        "configure session ep.context_embed_mode=1",
        f"configure session ep.context_file_path={tmp_path}/cache/tensorrt/engines/DRAFT",
        RECORDED,
        f"append {TENSORRT}#2 enable_cuda_graph=1 nv_runtime_cache_path={tmp_path}/cache/tensorrt/kernels",
        "load model",
    ]


def test_tensorrt_with_everything_off(stand_in):
    run("--backend tensorrt", engine_caching="false", runtime_cache="false", cuda_graphs="false")
    assert stand_in.take_calls()[2:] == [RECORDED, f"append {TENSORRT}#1 enable_cuda_graph=0", "load model"]
    assert not Path("cache").exists()


def test_an_engine_is_built_once_for_a_model_and_a_gpu(stand_in):
    missing = "fail_on_cache_miss is set, and the cache has no engine for this graph"
    assert missing in refusal_of(*command("--backend tensorrt", fail_on_cache_miss="true"))
    run_caching()
    run("--backend tensorrt", fail_on_cache_miss="true")
    assert loads(stand_in.take_calls()) == ["load model", "load engine"]
    assert missing in refusal_of(*command("--backend tensorrt --device-index 1", fail_on_cache_miss="true"))
    save_model(3.0)
    assert missing in refusal_of(*command("--backend tensorrt", fail_on_cache_miss="true"))


def test_a_damaged_engine_is_built_again(stand_in):
    run_caching()
    (entry,) = Path("cache/tensorrt/engines").iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert refusal_of(*command("--backend tensorrt", fail_on_cache_miss="true")).endswith("is damaged")
    run_caching()
    run_caching()
    assert loads(stand_in.take_calls()) == ["load model", "load model", "load engine"]


def test_another_graphs_engine_is_never_loaded(stand_in):
    """As if their names, which are hashes, were the same."""
    run_caching()
    (first,) = Path("cache/tensorrt/engines").iterdir()
    save_model(3.0)
    output_of(*command("--backend tensorrt", engine_caching="true"))
    (second,) = set(first.parent.iterdir()) - {first}
    first.replace(second)
    assert refusal_of(*command("--backend tensorrt", fail_on_cache_miss="true")).endswith("is another graph's")
    output_of(*command("--backend tensorrt", engine_caching="true"))
    assert loads(stand_in.take_calls()) == 3 * ["load model"]


def test_the_caches_are_closed_to_other_users():
    Path("cache/tensorrt/kernels").mkdir(parents=True)
    Path("cache/tensorrt/kernels").chmod(0o775)
    run_caching()
    modes = [path.stat().st_mode & 0o777 for path in Path("cache").rglob("*")]
    assert sorted(modes) == [0o600, 0o700, 0o700, 0o700]


def test_an_engine_that_others_could_write_is_built_again(stand_in):
    run_caching()
    (entry,) = Path("cache/tensorrt/engines").iterdir()
    entry.chmod(0o666)
    run_caching()
    run_caching()
    assert loads(stand_in.take_calls()) == ["load model", "load model", "load engine"]


def test_a_cache_that_others_can_replace_is_refused():
    Path("cache").mkdir()
    Path("cache").chmod(0o777)
    assert "other users can replace what it holds" in refusal_of(*command("--backend tensorrt"))
    Path("cache").chmod(0o1777)
    run("--backend tensorrt")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("theirs", ["tensorrt", "tensorrt/kernels", "tensorrt/kernels/planted"])
def test_another_users_cache_is_refused(theirs):
    Path("cache/tensorrt/kernels/planted").mkdir(parents=True)
    Path("cache/tensorrt/kernels").chmod(0o777)
    os.chown(Path("cache", theirs), 1234, 1234)
    assert f"{theirs}: it belongs to another user" in refusal_of(*command("--backend tensorrt"))


def test_tensorrt_computes_without_tf32_unless_the_environment_keeps_it(monkeypatch):
    monkeypatch.delenv("NVIDIA_TF32_OVERRIDE", raising=False)
    script = "import os, weftnn; weftnn.load('model.onnx', 'tensorrt'); os.system('echo $NVIDIA_TF32_OVERRIDE')"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"0\n"
    run("--backend tensorrt --precision strict")
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "1")
    assert refusal_of(*command("--backend tensorrt --precision strict")).endswith('is "1", which leaves TF32 on')
    assert "no engine for this graph" in refusal_of(*command("--backend tensorrt", fail_on_cache_miss="true"))


def test_what_tensorrt_cannot_honour_is_refused():
    def refusal(options="", **own):
        return refusal_of(*command(f"--backend tensorrt {options}", **own)).removeprefix('backend "tensorrt": ')

    assert refusal(engine_caching="false", fail_on_cache_miss="true") == "fail_on_cache_miss needs engine_caching"
    assert refusal(cuda_graphs="yes") == 'the option cuda_graphs is "yes", but must be "true" or "false"'
    assert refusal("--device-index 2").startswith("there is no gpu 2 for TensorRT-RTX; the plugin offers 2")
    Path("cache").touch()
    assert refusal().startswith("runtime_cache needs a folder")
    assert refusal(runtime_cache="false", engine_caching="true").startswith("engine_caching needs a folder")


@pytest.mark.parametrize(("hint", "appended"), [(2, f"{TENSORRT}#1"), (3, "CoreML"), (5, "CANN")])
def test_rustnns_hints_reach_their_providers(stand_in, build_dir, hint, appended):
    subprocess.run([build_dir / "tests/capi/rustnn_test", str(hint)], check=True, stdout=subprocess.DEVNULL)
    assert {call.split()[1] for call in stand_in.take_calls() if call.startswith("append")} == {appended}


def test_rustnns_options_reach_tensorrt(stand_in, build_dir):
    subprocess.run([build_dir / "tests/capi/rustnn_test", "trtx"], check=True, stdout=subprocess.DEVNULL)
    assert stand_in.take_calls()[2:] == [RECORDED, f"append {TENSORRT}#1 enable_cuda_graph=0", "load model"]


@pytest.mark.skipif("WEFT_ONNXRUNTIME_HEADER" not in os.environ, reason="WEFT_ONNXRUNTIME_HEADER is not set")
def test_the_slots_are_those_of_the_header(source_dir):
    header = subprocess.check_output(["cc", "-E", "-P", os.environ["WEFT_ONNXRUNTIME_HEADER"]], text=True)
    members = header.partition("struct OrtApi {")[2].partition("\n};")[0].split(";")[:-1]
    published = [re.search(r"\(\s*\*\s*(\w+)\)\s*\((.*?)\)", member, re.DOTALL).groups() for member in members]
    text = (source_dir / "src/backends/onnxruntime/api.h").read_text().replace("\\\n", "")
    declared = re.findall(r"F\((\d+),[^,]+,\s*(\w+),\s*\((.*?)\)\)", text)
    assert len(declared) > 30
    for slot, name, parameters in declared:
        assert (published[int(slot)][0], published[int(slot)][1].count(",")) == (name, parameters.count(","))
