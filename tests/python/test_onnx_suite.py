"""ONNX's own node tests. Each passes at its own tolerance, or is refused for a reason that docs/onnx.md gives."""

import copy
import functools
import os
import random
import re
import textwrap
import warnings
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx_support import on_each_backend, oracle, save

import weftnn
import weftnn.backend

PASSING = 2042  # Of 2,228. A refusal that grows too wide shows here.
PASSING_AS_WEBNN = {"fixed": 1500, "free": 860}
ONNX_RUNTIME_OPSET = 28  # The newest that it takes.
BFLOAT16_RTOL = 2**-6  # As in ONNX's own runner.

REFUSALS = [
    "found the unsupported operator",
    r"the type \w+ is not supported",
    "sequences, maps, optionals and sparse tensors are not supported",
    "training is not supported",
]
WEBNN_REFUSALS = [
    "a .webnn file cannot",
    r"(in|out)put .*: (WebNN has no type|\S+ has a size below 1)",
    "whose open size could be anything",  # An empty tensor too, which dynamic dimensions show only in a run.
    "decides a rank, so cannot be free",
    "weft cannot write in a .webnn file",
]

# Cases whose expectation does not follow from their graph.
DISPUTED = [
    # Cells beyond the padding are counted. ONNX Runtime gives weft's answer; test_onnx_operators.py checks that.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    # Where the result is 0, they expect their own rounding error of 2e-7, to within 1e-7.
    "test_dft_inverse",
    "test_dft_inverse_opset19",
]

NOT_IN_NUMPY = {TensorProto.BFLOAT16, TensorProto.INT4, TensorProto.UINT4}
NUMBERS = {
    TensorProto.DataType.Value(name)
    for name in [
        "BOOL",
        "BFLOAT16",
        "FLOAT16",
        "FLOAT",
        "DOUBLE",
        *(f"{u}INT{n}" for u in ("", "U") for n in (4, 8, 16, 32, 64)),
    ]
}
NOT_NUMERIC = r"Random.*|Bernoulli|Optional.*|ImageDecoder|TfIdfVectorizer|ai\.onnx\.(ml|preview\.training)\..*"


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some cases overflow on purpose.
        return collect_testcases()


def full_name(domain, name):
    return f"{domain}.{name}" if domain else name


def operators(graph):
    inner = (operators(attribute.g) for node in graph.node for attribute in node.attribute)
    return {full_name(node.domain, node.op_type) for node in graph.node}.union(*inner)


def is_numeric(case):
    """Tensors of bools, integers of 4 to 64 bits and floats of 16 to 64, and nothing random."""
    graph = case.model.graph
    return (
        all(port.type.tensor_type.elem_type in NUMBERS for port in [*graph.input, *graph.output])
        and not any(re.fullmatch(NOT_NUMERIC, name) for name in operators(graph))
        and not re.fullmatch("test_training_dropout(_default)?(_mask)?", case.name)
    )


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def through_numpy(run, model, inputs):
    """For a `run` that takes only NumPy's types: other inputs become constants, and other outputs pass as float32."""
    types = [output.type.tensor_type.elem_type for output in model.graph.output]
    for port in model.graph.input:
        if port.type.tensor_type.elem_type in NOT_IN_NUMPY:
            model.graph.initializer.append(numpy_helper.from_array(inputs.pop(port.name), port.name))
    for output in model.graph.output:
        if output.type.tensor_type.elem_type in NOT_IN_NUMPY:
            model.graph.node.append(helper.make_node("Cast", [output.name], [f"{output.name}/"], to=TensorProto.FLOAT))
            output.name += "/"
            output.type.tensor_type.elem_type = TensorProto.FLOAT
    return [
        array.astype(helper.tensor_dtype_to_np_dtype(code)) if code in NOT_IN_NUMPY else array
        for array, code in zip(run().values(), types, strict=True)
    ]


def check(run, case, form):
    """A "fixed" case is as it comes, a "free" one declares no size, and a "constant" one has no inputs."""
    model, inputs = copy.deepcopy(case.model), {}
    values, expected = case.data_sets[0]
    for port, value in zip(model.graph.input, values, strict=True):
        if not port.type.HasField("tensor_type"):
            continue
        if form == "constant":
            model.graph.initializer.append(numpy_helper.from_array(as_array(value), port.name))
            continue
        inputs[port.name] = as_array(value)
        for dimension in port.type.tensor_type.shape.dim if form == "free" else []:
            dimension.Clear()
    outputs = run(model, inputs)
    for actual, wanted in zip(outputs, map(as_array, expected), strict=True):
        assert actual.dtype == wanted.dtype
        rtol = max(case.rtol, BFLOAT16_RTOL) if wanted.dtype.name == "bfloat16" else case.rtol
        if wanted.dtype.isbuiltin != 1:
            actual, wanted = actual.astype(np.float32), wanted.astype(np.float32)
        np.testing.assert_allclose(actual, wanted, rtol=rtol, atol=case.atol, strict=True)


def passing(run, cases, form, refusals):
    passed, faults = [], []
    for case in cases:
        if case.name.startswith("test_bernoulli"):
            continue  # It expects NumPy's draws. test_onnx_random.py checks the distributions.
        try:
            check(run, case, form)
            passed.append(case)
        except weftnn.Error as error:
            if not re.search("|".join(refusals), str(error)):
                faults.append(f"{case.name}: {error}")
        except AssertionError as error:
            if case.name not in DISPUTED:
                faults.append(f"{case.name}: {error}")
    assert not faults, "\n".join(faults)
    return passed


@pytest.fixture(scope="module")
def passed_by_weft(cases):
    @functools.cache
    def passed(backend, form):
        return passing(functools.partial(weftnn.backend.run_model, backend=backend, threads=1), cases, form, REFUSALS)

    return passed


@pytest.fixture(scope="module")
def passed_by_onnx_runtime(cases):
    """Of the numeric cases. It is not failed for a new IR or opset stamp, or a type that it cannot take from Python."""

    def run(model, inputs):
        model.ir_version = min(model.ir_version, 13)
        for opset in model.opset_import:
            opset.version = min(opset.version, ONNX_RUNTIME_OPSET)
        return through_numpy(lambda: oracle(model)(inputs), model, inputs)

    def passes(case):
        try:
            check(run, case, "fixed")
        except Exception:  # It has no one type of error.
            return False
        return True

    return [case for case in cases if is_numeric(case) and passes(case)]


@on_each_backend
@pytest.mark.parametrize("form", ["fixed", "free", "constant"])
def test_node_cases(cases, passed_by_weft, backend, form):
    passed = {case.name for case in passed_by_weft(backend, form)}
    assert {case.name for case in cases if is_numeric(case)} - passed == set(DISPUTED)
    assert len(passed) >= PASSING


def test_more_numeric_cases_pass_than_on_onnx_runtime(passed_by_weft, passed_by_onnx_runtime):
    assert sum(map(is_numeric, passed_by_weft("cpu", "fixed"))) > len(passed_by_onnx_runtime) > 1000


@pytest.mark.parametrize(("form", "least"), PASSING_AS_WEBNN.items())
def test_node_cases_converted_to_webnn(tmp_path, cases, form, least):
    def convert(model):
        for path in tmp_path.glob("net.*"):
            path.unlink()
        weftnn.convert(model.SerializeToString(), tmp_path / "net.json")
        return weftnn.load(tmp_path / "net.json", backend="reference", threads=1)

    def run(model, inputs):
        return through_numpy(lambda: run_with_fixed_shapes(model, inputs), model, inputs)

    def run_with_fixed_shapes(model, inputs):
        """Inputs that decide a shape become constants."""
        while True:
            try:
                return convert(model).run(inputs)
            except weftnn.Error as error:
                wanted = re.search(r'computed from the values of "(.+?)"', str(error))
                if not wanted or not inputs:
                    raise
                for name in [wanted[1]] if wanted[1] in inputs else list(inputs):
                    model.graph.initializer.append(numpy_helper.from_array(inputs.pop(name), name))

    assert len(passing(run, cases, form, REFUSALS + WEBNN_REFUSALS)) >= least


def supported_operators(folder):
    """Of all that ONNX and ONNX Runtime define, those that the reader does not name as unsupported; and the others."""
    schemas = [*onnx.defs.get_all_schemas(), *onnxruntime.capi.onnxruntime_pybind11_state.get_all_operator_schema()]
    known = sorted({(schema.domain, schema.name) for schema in schemas} - {("", "Constant")})
    nodes = [helper.make_node(name, [], [], domain=domain) for domain, name in known]
    port = helper.make_tensor_value_info("x", TensorProto.FLOAT, [])
    with pytest.raises(weftnn.Error, match="unsupported operators") as refusal:
        weftnn.load(save(folder / "all.onnx", helper.make_model(helper.make_graph(nodes, "all", [port], [port]))))
    refused = set(re.findall(r'"([\w.]+)"', str(refusal.value)))
    return {"Constant", *(full_name(*each) for each in known)} - refused, refused


def coverage(cases, passed, passed_by_peer, supported, refused):
    def listed(names):
        return " ".join(f"`{name}`" for name in sorted(names))

    def count(some):
        lone = (case.model.graph.node[0] for case in some if len(case.model.graph.node) == 1)
        return Counter(full_name(node.domain, node.op_type) for node in lone)

    total, good = count(cases), count(passed)
    numeric = sum(map(is_numeric, cases))
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    contrib = {name for name in supported if name.startswith("com.microsoft.")}
    tested = supported & set(total) - {"Bernoulli"}
    partial = sorted(name for name in tested if good[name] < total[name])
    summary = (
        f"Of the {len(cases):,} node tests of ONNX {onnx.__version__}, weft passes {len(passed):,}. "
        f"{numeric:,} are numeric: weft passes {sum(map(is_numeric, passed)):,} of those, and "
        f"{len(passed_by_peer):,} pass on ONNX Runtime {onnxruntime.__version__}."
    )
    return f"""{textwrap.fill(summary, 120)}

| Status | Operators |
| --- | --- |
| All its own cases pass | {listed(tested - set(partial))} |
| Some cases are refused or disputed | {" ".join(f"`{name}`&nbsp;{good[name]}/{total[name]}" for name in partial)} |
| Supported; the suite has no case of it alone, or only random ones | {listed(supported - tested - contrib)} |
| Supported in `com.microsoft` | {listed(name.removeprefix("com.microsoft.") for name in contrib)} |
| Refused | {listed(refused & standard)} |
"""


def test_the_manual_has_the_coverage(tmp_path, source_dir, cases, passed_by_weft, passed_by_onnx_runtime):
    """WEFT_UPDATE_MANUAL=1 writes it."""
    path = source_dir / "docs/onnx.md"
    before, start, old, end, after = re.split(r"(<!-- generated -->\n|<!-- end -->)", path.read_text())
    new = coverage(cases, passed_by_weft("cpu", "fixed"), passed_by_onnx_runtime, *supported_operators(tmp_path))
    if os.environ.get("WEFT_UPDATE_MANUAL"):
        path.write_text(before + start + new + end + after)
    else:
        peer = r"[\d,]+(?=\s+pass\s+on)"  # Its count may depend on the processor.
        assert re.sub(peer, "", old) == re.sub(peer, "", new)


def damage(model, inputs, dice):
    """Changes one attribute, input or output of the model's only node."""
    node, numbers = model.graph.node[0], [-(2**63), -5, -1, 0, 1, 2, 3, 7, 2**62]
    name = dice.choice([*inputs] or [None])
    kind = dice.randrange(6)
    if kind == 0 and node.attribute:
        attribute = dice.choice(node.attribute)
        if attribute.ints:
            attribute.ints[dice.randrange(len(attribute.ints))] = dice.choice(numbers)
            del attribute.ints[dice.randrange(3 * len(attribute.ints)) :]
        attribute.i = dice.choice(numbers)
    elif kind == 1 and node.input:
        node.input[dice.randrange(len(node.input))] = dice.choice(["", *node.input])
    elif kind == 2 and name and inputs[name].dtype.kind == "i" and inputs[name].size:
        inputs[name] = inputs[name].copy()
        inputs[name].flat[dice.randrange(inputs[name].size)] = np.array(dice.choice(numbers)).astype(inputs[name].dtype)
    elif kind == 3 and name:
        inputs[name] = inputs[name].astype(dice.choice([np.float16, np.float64, np.uint8, np.int64, np.bool_]))
    elif name:
        shape = list(inputs[name].shape)
        at = dice.randrange(len(shape) + 1)
        shape[at : at + dice.randrange(2)] = dice.choice([[], [0], [1], [2], [3]])
        inputs[name] = np.resize(inputs[name], shape)
    for port in model.graph.input:
        port.type.tensor_type.ClearField("shape")
        port.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(inputs[port.name].dtype)


@on_each_backend
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_damaged_node_runs_or_is_refused(cases, backend):
    dice, refusals = random.Random(backend), []
    lone = [case for case in cases if is_numeric(case) and len(case.model.graph.node) == 1]
    for case in lone * int(os.environ.get("WEFT_TRIALS", "1")) * 2:
        model = copy.deepcopy(case.model)
        inputs = {port.name: as_array(x) for port, x in zip(model.graph.input, case.data_sets[0][0], strict=True)}
        damage(model, inputs, dice)
        try:
            weftnn.backend.run_model(model, inputs, backend=backend, threads=1)
        except weftnn.Error as error:
            refusals.append(f"{case.name}: {error}")
    assert len(refusals) > len(lone) / 2
    assert [message for message in refusals if "internal error" in message] == []
