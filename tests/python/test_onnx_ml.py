"""ai.onnx.ml, ONNX's early experiments, and files that only ONNX Runtime can read."""

import re

import numpy as np
import pytest
from onnx import helper
from onnx_support import attributes, case, check_at_changing_sizes, load, model_of, on_each_backend, save, weights

import weftnn

ML = "ai.onnx.ml."
ROWS, IMAGE = "float[A,3] x", "float[A,2,B,C] x"
LINEAR = f"coefficients={weights(12).tolist()}, intercepts={weights(4).tolist()}"
TRANSFORMS = list(attributes(post_transform=["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"]))

CASES = [
    case(ROWS, f"y = {ML}Scaler<offset=[1.0, 2.0, 3.0], scale=[0.5, 2.0, -1.0]>(x)"),
    case("double[A] x", f"y = {ML}Scaler<offset=[1.0], scale=[0.5]>(x)"),
    *(case(ROWS, f"r = Round(x)  y = {ML}Normalizer<{each}>(r)") for each in attributes(norm=["MAX", "L1", "L2"])),
    case("float[A,B,3] x", f"y = {ML}ArrayFeatureExtractor(x, i)", i=[[2, 0], [0, 1]]),
    case("float[3] x", f"y = {ML}ArrayFeatureExtractor(x, i)", i=[2, 0]),
    case(ROWS, f"y = {ML}Binarizer<threshold=0.25>(x)"),
    case(ROWS, f"r = Round(x)  y = {ML}Imputer<imputed_value_floats=[7.0, 8.0, 9.0], replaced_value_float=1.0>(r)"),
    case(ROWS, f"r = Sqrt(x)  y = {ML}Imputer<imputed_value_floats=[7.0], replaced_value_float: float = nan>(r)"),
    case(
        ROWS, f"r = Cast<to=7>(x)  y = {ML}Imputer<imputed_value_int64s=[7], replaced_value_int64=-1>(r)", "int64[] y"
    ),
    case("float[A,12] x", f"y = {ML}LinearRegressor<coefficients={weights(12).tolist()}, intercepts=[2.0]>(x)"),
    *(case(ROWS, f"y = {ML}LinearRegressor<targets=4, {LINEAR}, {each}>(x)") for each in TRANSFORMS),
    *(
        case(
            ROWS,
            f"y, z = {ML}LinearClassifier<{each}, classlabels_ints=[5, 3, 9, 1], {LINEAR}>(x)",
            "int64[] y, float[] z",
        )
        for each in TRANSFORMS
    ),
    case(IMAGE, "y = ImageScaler<scale=0.5, bias=[1.0, -2.0]>(x)", opset=8),
    case(IMAGE, "y = Affine<alpha=0.5, beta=3.0>(x)", opset=8),
    case(IMAGE, "y = Crop<border=[1, 2, 0, 1]>(x)", opset=8, sizes=range(4, 9)),
    case(IMAGE, "y = Crop<border=[1, 2, 0, 0], scale=[2, 3]>(x)", opset=8, sizes=range(4, 9)),
    case(IMAGE, "y = DynamicSlice(x, starts, ends, axes)", opset=9, starts=[1, -2], ends=[9, 9], axes=[1, 3]),
]


@on_each_backend
@pytest.mark.parametrize(("model", "sizes", "traces"), CASES)
def test_at_changing_sizes(tmp_path, backend, model, sizes, traces):
    check_at_changing_sizes(tmp_path, backend, model, sizes, traces)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"y = {ML}Scaler<offset=[1.0, 2.0], scale=[1.0]>(x)", "offset has 2 numbers, but X (float32[1,3]) has 3"),
        (f"y = {ML}LinearRegressor<coefficients=[1.0]>(x)", "there are 1 coefficients, but there must be 1 for each"),
        (f'y = {ML}LinearClassifier<classlabels_strings=["a"]>(x)', "labels that are strings are not supported"),
        (f'y = {ML}LinearRegressor<targets=4, {LINEAR}, post_transform="PROBIT">(x)', '"PROBIT" is not supported'),
        (f"y = {ML}ArrayFeatureExtractor(x, three)", "index 3 is out of the range [0, 2]"),
        (f"y = {ML}TreeEnsembleRegressor(x)", 'unsupported operator "ai.onnx.ml.TreeEnsembleRegressor"'),
    ],
    ids=lambda value: value[-30:],
)
def test_refusals(tmp_path, body, message):
    with pytest.raises(weftnn.Error, match=re.escape(message)):
        load(tmp_path, model_of(f"(float[1,3] x) => (float[] y) {{ {body} }}", three=3)).run(
            {"x": np.ones((1, 3), "f")}
        )


def test_a_file_for_one_processor_is_named(tmp_path):
    model = model_of("(float[1,8,2,2] x) => (float[] y) { y = com.microsoft.nchwc.ReorderInput(x) }")
    model.opset_import.append(helper.make_opsetid("com.microsoft.nchwc", 1))
    with pytest.raises(weftnn.Error, match=r"optimised this file for one processor.*Use the original"):
        load(tmp_path, model)


def test_an_ort_file_is_named_by_its_name_or_its_bytes(tmp_path):
    contents = b"\x14\0\0\0ORTM" + bytes(40)
    for model in (save(tmp_path / "net.ort", contents), save(tmp_path / "net.onnx", contents), contents):
        with pytest.raises(weftnn.Error, match=r"ONNX Runtime's own .*format; use the \.onnx file"):
            weftnn.load(model)
