"""weftnn.tosa: the builder, and the view of a file."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import weftnn
from weftnn import tosa


def pooling():
    builder = tosa.Builder()
    builder.input("x", np.int8, [1, 2, 4, 1])
    builder.add("MAX_POOL2D", ["x"], [("pooled", "int8", [1, 1, 2, 1])], kernel=np.array([2, 2]), stride=(2, 2))
    builder.add("RESHAPE", ["pooled", builder.shape("flat", [2])], [("y", "int8", [2])])
    builder.output("y")
    return builder.build("PRO-INT")


def test_a_built_file_runs_and_is_read_back():
    data = pooling()
    assert_array_equal(weftnn.load(data).run({"x": np.arange(8, dtype=np.int8).reshape(1, 2, 4, 1)})["y"], [5, 7])
    file = tosa.parse(data)
    block = file.regions[0].blocks[0]
    assert (file.version, block.inputs, block.outputs, block.shapes) == ("1.0.0", ("x",), ("y",), {"flat": (2,)})
    attributes = {"kernel": (2, 2), "pad": (0, 0, 0, 0), "stride": (2, 2), "nan_mode": "propagate"}
    assert block.operators[0] == ("MAX_POOL2D", ("x",), ("pooled",), attributes, "")
    assert block.tensors["pooled"][:3] == ("pooled", "int8", (1, 1, 2, 1))
    assert tosa.least_target(data) == "PRO-INT, 8K"
    assert tosa.validate(data) == []
    assert "operator 0 (MAX_POOL2D): it needs PRO-INT" in tosa.validate(data, "PRO-FP")[0]


@pytest.mark.parametrize(
    ("dtype", "name"),
    [(bool, "bool"), (ml_dtypes.int4, "int4"), ("i8", "int48"), ("f2", "fp16"), (ml_dtypes.bfloat16, "bf16")],
)
def test_constants_keep_their_values(dtype, name):
    value = np.array([[-7, 0, 5]]).astype(dtype)
    builder = tosa.Builder()
    builder.output(builder.constant("c", value))
    tensor = tosa.parse(builder.build()).regions[0].blocks[0].tensors["c"]
    assert tensor.type == name
    assert_array_equal(tensor.numpy(), value, strict=True)


def test_the_spectrum_of_a_wide_plane():
    x = np.random.default_rng(0).normal(size=(2, 16, 32)).astype(np.float32)
    builder = tosa.Builder()
    builder.input("x", np.float32, x.shape)
    builder.add("RFFT2D", ["x"], [(part, "float32", [2, 16, 17]) for part in ("real", "imaginary")])
    builder.output("real")
    builder.output("imaginary")
    parts = weftnn.load(builder.build()).run({"x": x})
    assert_allclose(parts["real"] + 1j * parts["imaginary"], np.fft.rfft2(x.astype(np.float64)), rtol=1e-6)


def test_variables_and_regions():
    builder = tosa.Builder()
    builder.input("go", bool, [])
    builder.variable("total", np.float32([10]))
    builder.add("VARIABLE_READ", ["total"], [("old", "fp32", [1])])
    builder.add("COND_IF", ["go", "old"], [("new", "fp32", [1])], then_graph="double", else_graph="keep")
    builder.add("VARIABLE_WRITE", ["new"], [("total", "fp32", [1])])
    builder.output("new")
    for region, op, count in ("double", "ADD", 2), ("keep", "IDENTITY", 1):
        builder.region(region)
        builder.add(op, [builder.input("a", "fp32", [1])] * count, [("b", "fp32", [1])])
        builder.output("b")
    model = weftnn.load(builder.build())
    assert [model.run({"go": go})["new"].item() for go in (True, False, True)] == [20, 20, 40]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b: b.add("POOL", [], []), 'no operator "POOL"'),
        (lambda b: b.add("REDUCE_SUM", [], [], axes=1), 'REDUCE_SUM: there is no attribute "axes"; it has axis'),
        (lambda b: b.add("CONV2D", [], [], stride=[1]), r"CONV2D: stride: expected 2 integers, but found \[1\]"),
        (lambda b: b.add("RESIZE", [], [], mode="cubic"), "one of nearest, bilinear"),
        (lambda b: b.input("x", "float64", [1]), '"x": TOSA has no float64'),
        (lambda b: b.constant("c", np.int64([2**50])), "does not fit in int48"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(weftnn.Error, match=message):
        mistake(tosa.Builder())


def test_a_bad_file_is_named(tmp_path):
    (tmp_path / "cut.tosa").write_bytes(pooling()[:100])
    for name, kind in ("cut.tosa", "invalid_file"), ("absent.tosa", "io"):
        with pytest.raises(weftnn.Error, match=name) as refusal:
            tosa.parse(tmp_path / name)
        assert refusal.value.kind == kind


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b: b.input(3, "int8", [1]), "input: a name is int, but must be a string"),
        (lambda b: b.input("x", "int8", 3), 'input: the shape of "x" is 3, but must be a list of integers'),
        (lambda b: b.input("x", "int8", [2**31]), "but TOSA keeps each in 32 bits"),
        (lambda b: b.input("x", None, [1]), 'input: the type of "x" is NoneType'),
        (lambda b: b.constant("c", None), 'constant: the value of "c" is None'),
        (lambda b: b.shape("s", [0.5]), "but must be a list of integers"),
        (lambda b: b.add("ABS", "x", []), "ABS: inputs is 'x', but must be a list of names"),
        (lambda b: b.add("ABS", ["x"], ("y", "int32", [1])), "ABS: an output is 'y', but must be (name, type, shape)"),
        (lambda b: b.add("CLAMP", ["x"], [("y", "int8", [1])], min_val=0), 'the attribute "max_val" must be given'),
        (lambda b: b.output(["y"]), "output: a name is list"),
        (lambda b: b.build(8), "build: target is int"),
    ],
)
def test_a_builders_wrong_argument_is_named(mistake, message):
    with pytest.raises((TypeError, weftnn.Error)) as raised:
        mistake(tosa.Builder())
    assert message in str(raised.value)
