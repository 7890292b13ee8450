"""weftnn.GraphBuilder: its methods, and the operators of its operands."""

import ast
import inspect
import operator
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from webnn_cases import HOLDERS, array_of, cases_in, for_each_file

import weftnn
from scripts import write_python_operators

X = np.array([[1, -2, 3], [4, 5, -6]], np.float32)
Y = np.array([2, 5, 3], np.float32)


@pytest.fixture
def builder():
    return weftnn.GraphBuilder()


@pytest.fixture
def x(builder):
    return builder.input("x", np.float32, ["rows", 3])


def value_of(builder, operand):
    model = builder.build({"result": operand})
    return model.run({"x": X} if model.inputs else {})["result"]


def test_the_methods_are_current(source_dir):
    stored = (source_dir / "python/weftnn/_operators.py").read_text()
    assert ast.dump(ast.parse(stored)) == ast.dump(ast.parse(write_python_operators.module())), "run `make generated`"


def test_the_methods_have_the_names_of_those_in_cpp(source_dir):
    declared = re.findall(r"^  \S*Operand>? (\w+)\(", (source_dir / "include/weft/graph_builder.h").read_text(), re.M)
    methods = {name: method for name, method in vars(weftnn._operators.Operators).items() if name[0] != "_"}
    assert methods.keys() == set(declared) - {"input", "constant", "apply"}
    assert all("Gives" in method.__doc__ for method in methods.values())


def call_of(builder, call, operands):
    def value(given):
        if isinstance(given, dict):
            if "operands" in given:
                return [operands[name] for name in given["operands"]]
            return operands[given["operand"]] if "operand" in given else given["value"]
        if isinstance(given, str) and re.fullmatch(r"-?[1-9]\d*|0", given):
            return int(given)
        return float(given) if given in ("NaN", "Infinity", "-Infinity", "-0") else given

    snake_case = write_python_operators.snake_case
    options = {snake_case(name): value(given) for name, given in call["options"].items()}
    results = getattr(builder, snake_case(call["name"]))(*map(value, call["arguments"]), **options)
    return dict(zip(call["outputs"], results if isinstance(results, list) else [results], strict=True))


@for_each_file
def test_the_web_platform_tests_pass_through_the_methods(file, tmp_path):
    for case in cases_in(file, tmp_path):
        builder, operands, inputs = weftnn.GraphBuilder(), {}, {}
        for tensor in case.source["inputs"]:
            name, array = tensor["name"], array_of(tensor).astype(weftnn._core.dtype(tensor["dataType"]))
            inputs[name] = array
            operands[name] = array if tensor["constant"] else builder.input(name, array.dtype, array.shape)
        for call in case.source["operators"]:
            operands |= call_of(builder, call, operands)
        model = builder.build(
            {port["name"]: operands[port["name"]] for port in case.source["expectedOutputs"]}, "reference"
        )
        results = model.run({name: inputs[name] for name in model.inputs}).values()
        assert case.fault([result.astype(HOLDERS.get(result.dtype.name, result.dtype)) for result in results]) is None


def test_a_signature_follows_webnn(builder):
    parameters = inspect.signature(builder.arg_max).parameters.values()
    assert [(parameter.name, parameter.kind.name, parameter.default) for parameter in parameters] == [
        ("input", "POSITIONAL_OR_KEYWORD", inspect.Parameter.empty),
        ("axis", "POSITIONAL_OR_KEYWORD", inspect.Parameter.empty),
        ("keep_dimensions", "KEYWORD_ONLY", False),
        ("output_data_type", "KEYWORD_ONLY", "int32"),
        ("label", "KEYWORD_ONLY", ""),
    ]


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "lt", "le", "gt", "ge", "eq", "ne"])
@pytest.mark.parametrize("other", [3, 0.5, np.float32(5), Y], ids=["int", "float", "scalar", "array"])
def test_operators_work_as_numpys_from_either_side(builder, x, name, other):
    function = getattr(operator, name)
    assert_allclose(value_of(builder, function(x, other)), function(X, other), rtol=1e-6)
    assert_allclose(value_of(builder, function(other, x)), function(other, X), rtol=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: -abs(x),
        lambda x: x**2 + 2**x,
        lambda x: X.T @ x if isinstance(x, np.ndarray) else X.T @ x._builder.reshape(x, [2, 3]),
        lambda x: x @ X.T,
        lambda x: ((x > 0) & (x < 5)) | ~(x != -6),
        lambda x: (x > 0) ^ (x > 3),
    ],
)
def test_the_other_operators(builder, x, function):
    assert_allclose(value_of(builder, function(x)), function(X), rtol=1e-6)


def test_a_number_takes_the_type_that_its_place_calls_for(builder, x):
    half, wide = builder.cast(x, "float16"), builder.cast(x, np.int64)
    assert_array_equal(value_of(builder, half * 0.5), (X / 2).astype(np.float16), strict=True)
    assert_array_equal(value_of(builder, wide + (2**60 + 1)), X.astype(np.int64) + (2**60 + 1), strict=True)
    assert_array_equal(value_of(builder, builder.where(x > 0, 0, half)), np.minimum(X, 0).astype("f2"), strict=True)
    assert_array_equal(value_of(builder, builder.gather(x, 1)), X[1], strict=True)


def test_constants(builder):
    assert [builder.constant(value).dtype for value in (1, 1.0, np.int8(1))] == [np.int32, np.float32, np.int8]
    source = X.copy()
    total = builder.constant(source.T) + builder.constant([1, 2], "float32")
    source[:] = 0
    assert_array_equal(value_of(builder, total), X.T + np.float32([1, 2]), strict=True)


def test_options_of_every_kind(builder, x):
    padded = builder.pad(x, np.array([0, 1]), range(2), mode="reflection")
    assert_array_equal(value_of(builder, padded), np.pad(X, [(0, 0), (1, 1)], "reflect"))
    assert_array_equal(value_of(builder, builder.clamp(x, min_value=np.float32(0))), X.clip(0))
    assert_array_equal(value_of(builder, builder.reduce_sum(x, axes=[], keep_dimensions=np.True_)), X)
    assert_array_equal(value_of(builder, builder.arg_max(x, np.int64(1), output_data_type=np.int64)), X.argmax(1))
    left, right = builder.split(x, (1, 2), axis=1)
    assert_array_equal(value_of(builder, builder.concat([right, left], 1)), np.roll(X, -1, 1))
    assert len(builder.split(x, 1, axis=1)) == 1


@pytest.mark.parametrize(
    ("numbers", "dtype"),
    [
        ([[1, 2]], np.int32),
        ((1, 0.5), np.float32),
        ([True, False], np.uint8),
        ([True, 2], np.int32),
        ([np.ones(2, np.float16)], np.float16),
    ],
)
def test_a_list_takes_the_type_that_its_numbers_would(builder, numbers, dtype):
    found = builder.build({"y": builder.identity(builder.constant(numbers))}).run({})["y"]
    assert_array_equal(found, np.array(numbers, dtype), strict=True)


def test_free_sizes(builder):
    x = builder.input("x", "float32", [("rows", 2), None])
    assert x.shape[0] == "rows"
    assert repr(builder.reshape(x, ["rows", 1, 3])) == "<weftnn.Operand float32[rows,1,3]>"
    assert_array_equal(value_of(builder, builder.reshape(x, x.shape[::-1])), X.reshape(3, 2))
    assert_array_equal(value_of(builder, builder.reshape(x, [-1])), X.ravel())
    with pytest.raises(weftnn.Error, match="rows"):
        builder.build({"y": -x}).run({"x": X.T})


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b, x: b.cast(x, "int32") * 0.5, r"mul: b is 0.5, which int32 cannot hold"),
        (lambda b, x: b.sub(300, b.cast(x, "uint8"), label="dim"), r'sub "dim": a is 300, which uint8 cannot hold'),
        (lambda b, x: b.cast(x, "int8") + float("nan"), r"add: b is nan"),
        (lambda b, x: b.constant(2**40), r"constant: the value is 1099511627776, which int32 cannot hold"),
        (lambda b, x: b.constant([1, 300], "int8"), r"constant: an element is 300, which int8 cannot hold"),
        (lambda b, x: b.constant([[1.5]], "int8"), r"constant: an element is 1.5, which int8 cannot hold"),
        (lambda b, x: b.constant([[1], [1, 2]]), r"constant: the list has \[1\] where a number should be"),
        (lambda b, x: b.input("y", "float32", "batch"), r"shape is 'batch', but must be a list of sizes"),
        (lambda b, x: b.input("y", "float32", 3), r"shape is 3, but must be a list of sizes"),
        (lambda b, x: x + np.ones(3), r"add: b: .*float64"),
        (lambda b, x: x + weftnn.GraphBuilder().constant(1.0), r"add: b belongs to another builder"),
        (lambda b, x: b.add(x, None), r"add: .*b"),
        (lambda b, x: b.relu("x"), r"relu: input: "),
        (lambda b, x: b.concat(x, 0), r"concat: inputs is Operand, but must be a list"),
        (lambda b, x: b.softmax(x, 2, label="scores"), r'softmax "scores": .*axis'),
        (lambda b, x: b.softmax(x, x), r"softmax: .*axis"),
        (lambda b, x: b.pad(x, [0, 0], [0, 0], mode="wrap"), r"pad: mode takes one of constant, edge"),
        (lambda b, x: b.reshape(x, [1.5]), r"1.5 is not a size"),
        (lambda b, x: b.input("y", "float33", []), r'input "y": "float33" is not one of'),
        (lambda b, x: b.input("x", "float32", []), r"another input has that name"),
        (lambda b, x: b.build(-x), r"must map names to operands"),
        (lambda b, x: b.build({"y": x}), r'build: output "y" is an input'),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(builder, x, mistake, message):
    with pytest.raises(weftnn.Error, match=message):
        mistake(builder, x)
    assert_array_equal(value_of(builder, -x), -X)


def test_an_operand_is_a_key_but_has_no_truth(x):
    assert {x: 1}[x] == 1
    assert x not in (None, "x")
    with pytest.raises(TypeError, match=r"builder\.where"):
        bool(x > 0)


@pytest.mark.parametrize("extension", ["webnn", "json", "onnx", "tosa"])
def test_a_built_model_is_saved(builder, x, tmp_path, extension):
    builder.build({"y": builder.relu(x @ X.T)}).save(tmp_path / f"net.{extension}", shapes={"x": X.shape})
    assert_array_equal(weftnn.load(tmp_path / f"net.{extension}").run({"x": X})["y"], np.maximum(X @ X.T, 0))
