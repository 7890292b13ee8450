"""weftnn.linalg, against MLIR 22's recorded answers."""

import doctest
import json

import pytest
from onnx_support import SHARED

import weftnn
from weftnn.linalg import infer_contraction_dimensions, infer_convolution_dimensions

LOOPS = ["parallel", "reduction"]


def slide(image):
    return infer_convolution_dimensions([image, "(o, k) -> (k)", "(o, k) -> (o)"], LOOPS)


def test_the_recorded_answers():
    path = SHARED / "conformance/linalg/convolution-dimensions.json"
    if not path.exists():
        pytest.skip(f"{path} is absent")
    cases = json.loads(path.read_text())["cases"]
    assert len(cases) == 133
    for case in cases:
        maps, types = case["indexingMaps"], case["iteratorTypes"]
        found = {
            "expected": infer_convolution_dimensions(maps, types),
            "contraction": infer_contraction_dimensions(maps, types),
            "contractionFromMaps": infer_contraction_dimensions(maps),
        }
        assert found == {key: case[key] and tuple(case[key].values()) for key in found}, case["name"]


def test_the_manual(source_dir):
    failed, attempted = doctest.testfile(str(source_dir / "docs/mlir.md"), module_relative=False)
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize(
    "image",
    [
        "(d0,d1)->(d0*2+d1*3)",
        "\ufeff#map3 = affine_map<(i, j)[] -> (2 * i + 3 * j)> // A remark.\r\n",
        "(i, j) -> ((i + i) + 0 - -j * 3)",
        "(i, j) -> ((i * 8) floordiv 4 + j * (7 mod 4))",
    ],
)
def test_a_map_is_read_as_mlir_would_simplify_it(image):
    assert slide(image) == ([], [0], [], [1], [], [], [2], [3])


@pytest.mark.parametrize(
    ("image", "message"),
    [
        ("", 'at character 1: expected "(", but found the end'),
        ("(i, j) -> (i + k)", 'at character 16: expected a declared loop, a number or "(", but found "k)"'),
        ("(i, i) -> (i)", "at character 5: the loop i is declared twice"),
        ("(i, j)[s] -> (i * s)", "at character 8: an indexing map has no symbols"),
        ("(i, j) -> (i) x", 'at character 15: expected nothing more, but found "x"'),
        ("(i, j) -> (i * j)", "the product of d0 and d1 is not affine"),
        ("(i, j) -> (i mod 0)", "a divisor must be a positive constant, but is 0"),
        ("(i, j) -> (i * 9223372036854775807 * 2)", "a constant overflows 64 bits"),
        ("(i, j) -> (" + "(" * 100_000, "at character 77: the expression nests more than 64 deep"),
        ("(i, j) -> (" + "i + j + " * 100_000, "an expression has more than 256 terms"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_text_is_located(image, message):
    with pytest.raises(weftnn.Error) as error:
        slide(image)
    assert str(error.value) == f"indexing_maps[0]: {message}"


def test_the_loops_must_agree():
    with pytest.raises(weftnn.Error, match=r"indexing_maps\[0\] has 1 loops, but the operation has 2"):
        slide("(i) -> (i)")
    with pytest.raises(weftnn.Error, match=r'iterator_types\[0\]: .* parallel or reduction, but found "window"'):
        infer_contraction_dimensions(["(i) -> (i)"] * 3, ["window"])
