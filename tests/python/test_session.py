"""weftnn.InferenceSession, beside ONNX Runtime's."""

import pickle

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from onnx import parser

import weftnn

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
    with pytest.raises(weftnn.Error, match="none of the providers works; CUDAExecutionProvider: "):
        weftnn.InferenceSession(MODEL, providers=[("CUDAExecutionProvider", {"device_id": 99})])
    with pytest.warns(RuntimeWarning, match="weft does not use use_arena"):
        weftnn.InferenceSession(MODEL, providers=["CPUExecutionProvider"], provider_options=[{"use_arena": "0"}])


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (["z"], FEED, r"output_names is \['z'\], but the model has \['y', 'm', 'b'\]"),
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
