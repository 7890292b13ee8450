"""`weft inspect` as a table and as JSON, against counts made by hand."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from cli_support import output_of, refusal_of, weft
from onnx_support import model_of, save, weights

NETWORK = """(float[n,4,10,10] x) => (float[n,5] y) {
    c = Conv<group=2, strides=[2,2], pads=[1,1,1,1]>(x, filter)  r = Relu(c)  f = Flatten(r)  y = MatMul(f, w) }"""
FLOPS = 2 * (6 * 5 * 5) * (2 * 3 * 3) + 2 * 150 * 5


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Path("net.onnx"), model_of(NETWORK, filter=weights(6, 2, 3, 3), w=weights(150, 5)))


def inspect(*arguments):
    return json.loads(output_of("inspect", *arguments, "--json"))


def test_the_counts(source_dir):
    report = inspect("net.onnx", "--shape", "x=3x4x10x10", "--profile")
    assert report["inputs"] == {"x": {"dtype": "float32", "shape": ["n", 4, 10, 10]}}
    assert report["operators"] == {"Conv": 1, "Flatten": 1, "MatMul": 1, "Relu": 1}
    assert (report["parameters"], report["parameter_bytes"], report["flops"]) == (858, 4 * 858, 3 * FLOPS)
    graph = report["graph"]
    names = [tensor["name"] for tensor in graph["tensors"]]
    edges = [([names[at] for at in node["inputs"]], [names[at] for at in node["results"]]) for node in graph["nodes"]]
    assert edges == [(["x", "filter"], ["c"]), (["c"], ["r"]), (["r"], ["f"]), (["f", "w"], ["y"])]
    assert [tensor["name"] for tensor in graph["tensors"] if tensor["constant"]] == ["filter", "w"]
    assert graph["tensors"][names.index("c")]["shape"] == [3, 6, 5, 5]
    assert sum(node["ms"] for node in graph["nodes"]) == pytest.approx(report["ms"])
    manual = (source_dir / "docs/cli.md").read_text()
    assert [
        key for key in (*report, *graph, *graph["nodes"][0], *graph["tensors"][0]) if f"`{key}`" not in manual
    ] == []


@pytest.mark.parametrize("extension", ["webnn", "json"])
def test_another_format_has_the_same_costs(extension):
    output_of("convert", "net.onnx", f"net.{extension}", "--shape", "x=1x4x10x10")
    report = inspect(f"net.{extension}")
    assert (report["format"], report["parameters"], report["flops"]) == ("WebNN", 858, FLOPS)
    assert report["operators"]["conv2d"] == 1


def test_planned_memory_is_that_of_the_inner_tensors():
    text = (
        "(float[n,64] x) => (float[n,64] y) { a = MatMul(x, w)  b = MatMul(a, w)  c = MatMul(b, w)  y = MatMul(c, w) }"
    )
    save(Path("chain.onnx"), model_of(text, w=weights(64, 64)))

    def planned(rows, *options):
        return inspect("chain.onnx", "--shape", f"x={rows}x64", *options)["planned_bytes"]

    for rows in (16, 4096):  # Two tensors live at a time.
        assert planned(rows, "--backend-option", "skip_rewrites=micro_batching,depth_first_tiling") == 2 * rows * 64 * 4
    assert planned(16, "--backend", "reference") == 2 * 16 * 64 * 4
    assert planned(65536, "--threads", "1") < planned(65536, "--threads", "4") < 65536 * 64 * 4


def test_the_table_says_which_sizes_it_took():
    table = output_of("inspect", "net.onnx")
    assert 'taken as      "x" float32[1,4,10,10]\narithmetic    6.9 kFLOP' in table
    assert "parameters    858 in 3.43 kB\n" in table


def test_a_backend_that_runs_one_step_says_so():
    result = weft("inspect", "net.onnx", "--profile", "--backend", "reference")
    assert result.stderr == "weft: note: no step of reference belongs to one node, so only the whole has a time\n"
    assert result.stdout.count(" ms") == 1


def test_both_branches_are_counted_and_one_is_costed():
    text = """(float[2,2] x, bool c) => (float[2,2] y) {
        y = If(c) <then_branch = g1() => (float[2,2] a) { a = MatMul(x, x) },
                   else_branch = g2() => (float[2,2] b) { k = Constant<value = float[2] {1, 2}>()  b = Add(x, k) }> }"""
    save(Path("branch.onnx"), model_of(text))
    for condition, flops, inner in [(True, 16, "MatMul"), (False, 0, "Add")]:
        np.save("c.npy", condition)
        report = inspect("branch.onnx", "-i", "c=c.npy")
        assert report["operators"] == {"Add": 1, "Constant": 1, "If": 1, "MatMul": 1}
        assert (report["parameters"], report["flops"]) == (2, flops)
        first, branch = report["graph"]["nodes"]
        assert (first["type"], branch["type"]) == (inner, "If")
        assert first["results"][0] in branch["inputs"]


def test_a_model_that_cannot_run_is_still_counted_and_its_names_stay_text():
    model = model_of("(float[n] x) => (float[n] y) { y = Relu(x) }")
    model.graph.node[0].op_type = "\x1b[2J\x9b"
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "\x07\n"
    save(Path("own.onnx"), model)
    table = output_of("inspect", "own.onnx")
    assert "operator      1 x \\x1b[2J\\x9b\n" in table
    assert "costs         unknown: own.onnx: found the unsupported operator" in table
    for text in (table, output_of("inspect", "own.onnx", "--json")):
        assert text.replace("\n", "").isprintable()
    report = inspect("own.onnx")
    assert (report["flops"], report["graph"], report["operators"]) == (None, None, {"\x1b[2J\x9b": 1})
    assert "unsupported operator" in report["unknown_because"]


def test_a_name_that_is_not_utf8():
    model = model_of("(float[2] x) => (float[2] QQQQ) { QQQQ = Relu(x) }")
    save(Path("latin.onnx"), model.SerializeToString().replace(b"QQQQ", b"caf\xe9"))
    assert list(inspect("latin.onnx")["outputs"]) == ["caf\ufffd"]
    assert '"caf\\xe9"' in output_of("inspect", "latin.onnx")


def test_the_ir_is_the_graph_after_the_backends_passes():
    def operations(*options):
        text = output_of("inspect", "net.onnx", "--shape", "x=3x4x10x10", "--ir", *options)
        return re.findall(r"^%\d+ = (\w+)", text, re.M)

    assert {"conv2d", "relu", "matmul"} <= set(operations("--backend", "reference"))
    assert sum("contract" in name for name in operations()) == 2
    assert not {"conv2d", "relu", "matmul"} & set(operations())


def test_the_plan_has_the_steps_that_a_run_takes():
    arguments = ["net.onnx", "--shape", "x=3x4x10x10"]
    steps = json.loads(output_of("bench", *arguments, "--profile", "--json"))["steps"]
    plan = output_of("inspect", *arguments, "--plan")
    assert re.findall(r'# "(.+)"$', plan, re.M) == [step["label"] for step in steps]
    assert re.search(r"^arena: [\d.]+ kB$", plan, re.M)
    assert output_of("inspect", *arguments, "--plan", "--ir") == output_of("inspect", *arguments, "--ir") + plan


def test_a_host_op_lies_between_two_stages():
    text = "(float[8] x) => (float[3] y) { e = Exp(x)  top, at = TopK(e, k)  y = Neg(top) }"
    save(Path("top.onnx"), model_of(text, k=[3]))
    for flag in ("--ir", "--plan"):
        stages = re.findall(r"^stage .*", output_of("inspect", "top.onnx", flag), re.M)
        assert stages == ["stage 0: cpu", 'stage 1: host op TopK "top"', "stage 2: cpu"]


def test_the_plan_needs_inputs_that_fit_and_is_only_text():
    assert "which does not allow [3,4]" in refusal_of("inspect", "net.onnx", "--plan", "--shape", "x=3x4")
    assert "do not go with" in refusal_of("inspect", "net.onnx", "--plan", "--json", status=2)


def test_a_fusion_that_declined_says_why():
    def declined(outputs):
        text = f"(float[8,16] x) => ({outputs}) {{ sums = MatMul(x, w)  y = Relu(sums) }}"
        save(Path("dense.onnx"), model_of(text, w=weights(16, 16)))
        return re.findall(r"^declined: (.*)", output_of("inspect", "dense.onnx", "--plan"), re.M)

    assert declined("float[8,16] y") == []
    (reason,) = declined("float[8,16] y, float[8,16] sums")
    assert re.fullmatch(r'fuse_epilogues at \w+ "y": the sums have another reader', reason)


def test_the_architecture_shows_real_output():
    manual = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    Path("make_model.py").write_text(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    runpy.run_path("make_model.py")
    examples = re.findall(r"^\$ weft (.*)\n((?:[^$`].*\n)+)", manual, re.MULTILINE)
    assert len(examples) == 3
    for command, shown in examples:
        printed = output_of(*command.split(), "--backend-option", "instruction_set=portable")
        assert printed == shown.replace("_avx2 ", "_portable ")
