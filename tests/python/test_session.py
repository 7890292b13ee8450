"""weftnn.InferenceSession, beside ONNX Runtime's."""

import json
import pickle
import queue
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from onnx import parser
from onnx_support import model_of, save

import weftnn
from weftnn._ort import errors

MODEL = parser.parse_model("""<ir_version: 10, opset_import: ["": 21], producer_name: "loom", doc_string: "café",
    metadata_props: ["names": "{0: 'cat'}", "stride": "32"]>
    g (float[n,?] x, int64[2] k, double d) => (float[n,?] y, int64[2] m, bool b) {
        y = Neg(x)  m = Abs(k)  b = Less(d, d)
    }""").SerializeToString()
FEED = {"x": np.float32([[1, -2]]), "k": np.int64([3, -4]), "d": np.array(0.5)}


def script(ort, model):
    ort.set_default_logger_severity(3)
    assert ort.get_device() in ("CPU", "GPU")
    options = ort.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_verbosity_level = 0
    options.enable_mem_reuse = False
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    assert "CPUExecutionProvider" in ort.get_available_providers()
    session = ort.InferenceSession(model, sess_options=options, providers=["CPUExecutionProvider"])
    ports = [(port.name, port.type, port.shape) for port in [*session.get_inputs(), *session.get_outputs()]]
    runs = [
        session.run(None, FEED),
        session.run([], FEED),
        session.run(["m", "y"], FEED),
        session.run(output_names=["y"], input_feed=FEED | {"x": [[0.25, 1]]}),
    ]
    fields = "custom_metadata_map description domain graph_description graph_name producer_name version"
    metadata = [getattr(session.get_modelmeta(), field) for field in fields.split()]
    return ports, metadata, session.get_providers(), runs


@pytest.mark.parametrize("form", ["bytes", "str", "path"])
def test_a_script_switches_by_its_import(tmp_path, form):
    (path := tmp_path / "model.onnx").write_bytes(MODEL)
    model = {"bytes": MODEL, "str": str(path), "path": path}[form]
    (*ours, our_runs), (*theirs, their_runs) = script(weftnn, model), script(onnxruntime, model)
    assert ours == theirs
    for our_outputs, their_outputs in zip(our_runs, their_runs, strict=True):
        for found, expected in zip(our_outputs, their_outputs, strict=True):
            assert_array_equal(found, expected, strict=True)


def test_passing_over_a_provider_is_never_silent():
    with pytest.warns(RuntimeWarning, match="using CPUExecutionProvider; AbacusExecutionProvider: weft has no such"):
        session = weftnn.InferenceSession(MODEL, providers=["AbacusExecutionProvider", "CPUExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]
    absent, options = [("CUDAExecutionProvider", {"device_id": 99})], weftnn.SessionOptions()
    with pytest.warns(RuntimeWarning, match="using CPUExecutionProvider; CUDAExecutionProvider: "):
        weftnn.InferenceSession(MODEL, options, absent)
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    with pytest.raises(weftnn.Error, match="none of the providers works; CUDAExecutionProvider: "):
        weftnn.InferenceSession(MODEL, options, absent)


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (["z"], FEED, r"""no output "z"; it has \['y', 'm', 'b'\]"""),
        (None, FEED | {"x": [[1], [2, 3]]}, r'input "x" is not an array of float32'),
        ("ym", FEED, "output_names is 'ym', but must be a list of names"),
        (None, list(FEED.values()), "input_feed is list, but must be a dict"),
        (None, FEED | {"z": [1]}, r'no input "z"'),
    ],
)
def test_mistakes_are_named(names, feed, message):
    with pytest.raises(weftnn.Error, match=message):
        weftnn.InferenceSession(MODEL).run(names, feed)


def test_a_session_is_pickled():
    assert_array_equal(pickle.loads(pickle.dumps(weftnn.InferenceSession(MODEL))).run(["m"], FEED), [[3, 4]])


def test_providers_in_the_place_of_the_options_are_named():
    with pytest.raises(TypeError, match="sess_options is list"):
        weftnn.InferenceSession(MODEL, ["CPUExecutionProvider"])


on_both = pytest.mark.parametrize("ort", [weftnn, onnxruntime], ids=["weft", "real"])
STATE = parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
    g (float[n] x, float[2] h, float[2] bias) => (float[n] y, float[2] next) <float[2] bias = {1, 2}> {
        y = Neg(x)  next = Add(h, bias) }""").SerializeToString()


@on_both
def test_what_onnx_runtime_takes(ort, tmp_path):
    options = ort.SessionOptions()
    options.intra_op_num_threads = -1
    options.logid, options.use_deterministic_compute = "name", True
    options.add_free_dimension_override_by_name("n", 1)
    model = parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        g (int64[n] x, int64 rate) => (int64[n] y, inner) { inner = Abs(x)  y = Mul(inner, rate) }""")
    session = ort.InferenceSession(save(tmp_path / "model", model), options, disabled_optimizers=["GeluFusion"])
    assert session._model_path == str(tmp_path / "model")
    assert (session.get_inputs()[0].shape, session.get_outputs()[1].type) == ([1], "tensor(int64)")
    session.set_providers(["CPUExecutionProvider"])
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}
    assert session.get_session_options().logid == "name"
    assert_array_equal(session.run(None, {"x": np.int64([-2]), "rate": np.int64([8])}), [[16], [2]])


@on_both
def test_an_initializer_may_be_fed(ort):
    session, feed = ort.InferenceSession(STATE), {"x": np.float32([1]), "h": np.float32([10, 10])}
    assert [port.name for port in session.get_overridable_initializers()] == ["bias"]
    for bias, expected in [({}, [11, 12]), ({"bias": np.float32([5, 6])}, [15, 16]), ({}, [11, 12])]:
        assert session.run(["next"], feed | bias)[0].tolist() == expected


@on_both
def test_a_binding_writes_in_place_and_allocates_the_rest(ort):
    session, h = ort.InferenceSession(STATE), np.float32([0, 0])
    binding, state = session.io_binding(), ort.OrtValue.ortvalue_from_numpy(h)
    binding.bind_ortvalue_input("h", state)
    binding.bind_output("next", "cpu", 0, np.float32, [2], h.ctypes.data)
    binding.bind_output("y")
    for length in (1, 3, 2):
        binding.bind_cpu_input("x", np.ones(length, np.float32))
        binding.bind_output("y")
        session.run_with_iobinding(binding)
        assert binding.copy_outputs_to_cpu()[1].tolist() == [-1] * length
    assert h.tolist() == [3, 6]
    assert binding.get_outputs()[0].data_ptr() == state.data_ptr() == h.ctypes.data


@on_both
def test_values(ort):
    value = ort.OrtValue.ortvalue_from_shape_and_type([2], np.float32)
    value.update_inplace(np.float32([4, 5]))
    facts = value.shape(), value.data_type(), value.element_type(), value.device_name(), value.tensor_size_in_bytes()
    assert facts == ([2], "tensor(float)", 1, "cpu", 8)
    session, answers = ort.InferenceSession(STATE), queue.Queue()
    (y,) = session.run_with_ort_values(["y"], {"x": value, "h": value})
    assert y.numpy().tolist() == session.run(["y"], {"x": value, "h": value})[0].tolist() == [-4, -5]
    if ort is weftnn:  # ONNX Runtime needs several processors for this.
        session.run_async(["y"], {"x": value, "h": value}, lambda *answer: answers.put(answer), "mine")
        (y,), *rest = answers.get(timeout=60)
        assert (y.tolist(), rest) == ([-4, -5], ["mine", ""])


@on_both
def test_profiles_and_optimised_models_are_written(ort, tmp_path):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    session = ort.InferenceSession(MODEL, options)
    session.run(["y"], FEED)
    with open(session.end_profiling()) as file:  # noqa: PTH123
        assert any(event["cat"] == "Node" and event["name"].endswith("_kernel_time") for event in json.load(file))
    assert onnxruntime.InferenceSession(tmp_path / "optimised.onnx").run(["m"], FEED)[0].tolist() == [3, 4]


@on_both
def test_errors_have_onnx_runtimes_classes(ort, tmp_path):
    classes = errors if ort is weftnn else onnxruntime.capi.onnxruntime_pybind11_state
    with pytest.raises(classes.NoSuchFile):
        ort.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(classes.InvalidProtobuf):
        ort.InferenceSession(save(tmp_path / "cut.onnx", MODEL[:-40]))
    with pytest.raises(classes.InvalidArgument):
        ort.InferenceSession(MODEL).run(None, FEED | {"k": np.float32([1, 2])})


def test_what_weft_lacks_is_named():
    with pytest.raises(errors.NotImplemented, match="StringNormalizer"):
        weftnn.InferenceSession(
            model_of("(float[1] x) => (float[1] y) { y = StringNormalizer(x) }").SerializeToString()
        )
    with pytest.raises(errors.NotImplemented, match='the device "cuda"'):
        weftnn.OrtValue.ortvalue_from_numpy(np.zeros(1), "cuda")
    with pytest.raises(errors.NotImplemented, match="add_initializer"):
        weftnn.SessionOptions().add_initializer("bias", None)


def test_a_session_compiles_when_it_is_made_and_as_its_options_say():
    options = weftnn.SessionOptions(graph_optimization_level=weftnn.GraphOptimizationLevel.ORT_DISABLE_ALL)
    options.use_per_session_threads = False
    weftnn.set_global_thread_pool_sizes(3, 1)
    session = weftnn.InferenceSession(MODEL, options)
    assert session._model._statistics()["traces"] == 1
    session.run(None, FEED)
    assert session._model._statistics()["traces"] == 1
    assert (session._model._settings["precision"], session._model.threads) == ("strict", 3)


CLIENT = """
import multiprocessing, onnxruntime, sys
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from onnxruntime.transformers.io_binding_helper import TypeHelper

def runtime():
    return onnxruntime.get_build_info().split()[0]

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(runtime(), pool.apply(runtime), onnxruntime.__version__, end=" ")
    print(TypeHelper.ort_type_to_onnx_type("tensor(int64)"))
    print(*sys.argv[1:])
"""


@pytest.mark.parametrize("is_launched", [False, True])
def test_import_onnxruntime_gives_weft(tmp_path, is_launched):
    (script := tmp_path / "a client.py").write_text(
        CLIENT if is_launched else f"import weftnn\nweftnn.replace_onnxruntime(){CLIENT}"
    )
    launcher = ["-m", "weftnn.launch"] if is_launched else []
    printed = subprocess.check_output([sys.executable, *launcher, script, "--help", "--", "$x"], text=True)
    assert printed == f"weft weft {onnxruntime.__version__} 7\n--help -- $x\n"


def test_replacing_too_late_is_refused():
    with pytest.raises(weftnn.Error, match="onnxruntime has already been imported"):
        weftnn.replace_onnxruntime()


def test_the_backend_onnxruntime_passes_over_the_replacement(tmp_path):
    (script := tmp_path / "backend.py").write_text("""if True:
        import pathlib, sys, weftnn
        weftnn.load(sys.argv[1], backend="onnxruntime").prepare({"x": (1, 1)})
        print(pathlib.Path("/proc/self/maps").read_text())""")
    command = [sys.executable, "-m", "weftnn.launch", script, save(tmp_path / "model.onnx", MODEL)]
    assert f"capi/libonnxruntime.so.{onnxruntime.__version__}" in subprocess.check_output(command, text=True)


@on_both
def test_seeded_draws_are_new_whichever_outputs_are_asked_for(ort):
    model = model_of("(float[1] x) => (float[1] y, float[1] z) { y = RandomUniformLike<seed=1.0>(x)  z = Neg(y) }")
    session = ort.InferenceSession(model.SerializeToString())
    draws = [abs(session.run(names, {"x": np.float32([0])})[0][0]) for names in [None, ["y"], ["z"]] * 2]
    assert len(set(draws)) == 6


def test_making_a_session_does_not_follow_a_long_loop_on_made_up_data():
    text = """(float[B,C,H,W] x) => (float[] y) { n = Size(x)  s = ReduceSum(x)
        y = Loop(n, "", s) <body = b (int64 i, bool c, old) => (bool d, new) {
            d = Identity(c)  new = my.Step(old) }> }"""
    model, steps = model_of(text), []
    model.opset_import.add(domain="my", version=1)
    compiled = weftnn.load(model.SerializeToString(), custom_operators={"my.Step": lambda x: steps.append(1) or x})
    compiled._prepare_at_usual_sizes({})
    assert 0 < len(steps) < 1000


@on_both
def test_a_missing_input_is_a_value_error(ort):
    with pytest.raises(ValueError, match="x"):
        ort.InferenceSession(STATE).run(None, {"h": np.float32([1, 2])})
