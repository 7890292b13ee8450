"""`weft check` lists all that a model has and weft lacks."""

import re
from pathlib import Path

import onnx
import pytest
from cli_support import weft
from onnx_support import SHARED, model_of, save


@pytest.fixture
def findings(tmp_path, monkeypatch):
    def of(text, **constants):
        result = weft("check", save(Path("m.onnx"), model_of(text, **constants)))
        assert (result.returncode, result.stderr) == (1, "")
        assert all(line.startswith("m.onnx: ") for line in result.stdout.splitlines())
        return [line.removeprefix("m.onnx: ") for line in result.stdout.splitlines()]

    monkeypatch.chdir(tmp_path)
    return of


def test_operators_types_and_attributes_come_at_once(findings):
    assert findings("""(float[N,1,H,W] x, string s) => (float[] a, float[] b, float[] c, float[] d) {
        t = my.Op(x)  a = my.Op(t)  b = ImageDecoder(x)  c = Relu<leak=1>(x)
        d = DepthToSpace<blocksize=1, mode="RCD">(x) }""") == [
        'the operator "ImageDecoder" (1 node) is not supported',
        'the operator "my.Op" (2 nodes) is not supported',
        'input "s": the type string is not supported',
        'Relu "c": the attribute "leak" is not supported in opset 21',
        'DepthToSpace "d": mode "RCD" is not supported; expected one of DCR, CRD',
    ]


@pytest.mark.parametrize("taken", [False, True])
def test_both_branches_are_entered(findings, taken):
    text = """(float[N] x) => (float[] y) {
        y = If<then_branch = a () => (float[] r) { t = Neg<a=1>(x)  r = my.Op(t) },
               else_branch = b () => (float[] u) { u = Abs<b=1>(x) }>(c) }"""
    assert sorted(findings(text, c=taken)) == [
        'Abs "u": the attribute "b" is not supported in opset 21',
        'Neg "t": the attribute "a" is not supported in opset 21',
        'the operator "my.Op" (1 node) is not supported',
    ]


def test_loops_and_functions_are_entered(findings):
    text = """(float[N] x, int64 n) => (float[] y, float[] z, float[] w) { z = local.F(x)  w = local.F(x)
        y = Loop<body = b (int64 i, bool c, float[] t) => (bool c, float[] u) { u = Neg<a=1>(t) }>(n, "", x) }
        <domain: "local", opset_import: ["": 21]> F (p) => (q) { q = Abs<b=1>(p) }"""
    assert sorted(findings(text)) == [
        'Abs "q": the attribute "b" is not supported in opset 21',
        'Neg "u": the attribute "a" is not supported in opset 21',
    ]


@pytest.mark.parametrize(
    "gap",
    [
        "t = my.Op(x)",
        "t = Neg<a=1>(x)",
        "t = NonZero(x)",
        "t = Unique(x)",
        "c = IsNaN(x)  t = Compress(x, c)",
        "s = Constant<value_ints=[1, -1, 4]>()  r = Reshape(x, s)  p = Transpose<perm=[0, 2, 1]>(r)"
        "  t = NonMaxSuppression(r, p, n)",
        't = Loop<body = b (int64 i, bool c, float[] p) => (bool c, float[] q) { q = Neg(p) }>(n, "", x)',
    ],
)
def test_nodes_behind_one_that_is_not_traced(findings, gap):
    last = findings(f"(float[N] x, int64 n) => (float[] y) {{ {gap}  y = Abs<b=1>(t) }}")[-1]
    assert last == 'Abs "y": the attribute "b" is not supported in opset 21'


def test_each_attribute_of_a_node_is_listed(findings):
    assert findings("(float[N] x) => (float[] y) { y = Abs<a=1, b=1>(x) }") == [
        f'Abs "y": the attribute "{name}" is not supported in opset 21' for name in "ab"
    ]


def test_only_the_models_own_sizes_exceed_a_limit(findings, tmp_path):
    body = "(float[] y) { f = Flatten<axis=2>(x)  s = SplitToSequence(f)  y = ConcatFromSequence<axis=0>(s) }"
    assert "4096 tensors at most" in findings(f"(float[99,99] x) => {body}")[0]
    assert weft("check", save(tmp_path / "free.onnx", model_of(f"(float[A,B] x) => {body}"))).returncode == 0


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


@pytest.mark.parametrize("path", sorted(SHARED.glob("models/*/model.onnx")), ids=lambda path: path.parent.name)
def test_every_node_of_a_published_model_is_reached(tmp_path, path):
    model = onnx.load(path)
    nodes = [node for node in nodes_of(model.graph) if node.op_type != "Constant"]
    for number, node in enumerate(nodes):
        node.attribute.append(onnx.helper.make_attribute(f"a{number}", 1))
    found = re.findall(r'the attribute "a(\d+)" is not', weft("check", save(tmp_path / "m.onnx", model)).stdout)
    assert [node.name for number, node in enumerate(nodes) if str(number) not in found] == []


@pytest.mark.skipif(not SHARED.is_dir(), reason=f"the published samples are not in {SHARED}")
def test_published_models_have_no_findings():
    paths = sorted(SHARED.glob("models/*/model.onnx"))
    assert paths
    for path in paths:
        assert weft("check", path).stdout == f"{path}: nothing is invalid or unsupported on cpu\n"
