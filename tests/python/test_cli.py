"""`weft run` and `weft bench` as a user types them, and their manual. Nothing here depends on a time."""

import json
import re
import resource
import shlex
import signal
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from cli_support import output_of, refusal_of, weft
from onnx_support import model_of, on_each_backend, save

X = np.float32([[1, 2, 3]])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Path("scale.onnx"), model_of("(float[batch,3] x) => (float[batch,3] y) { y = Add(x, x) }"))
    pair = "(float[n,3] a, float[n,3] b) => (float[n,3] sum, bool[n,3] less) { sum = Add(a, b)  less = Less(a, b) }"
    save(Path("pair.onnx"), model_of(pair))
    np.save("x.npy", X)
    np.save("doubles.npy", X.astype(np.float64))
    np.savez("inputs.npz", x=X)


def renamed(model, **names):
    node = model.graph.node[0]
    for port in (*model.graph.input, *model.graph.output):
        port.name = names.get(port.name, port.name)
    for operands in (node.input, node.output):
        operands[:] = [names.get(name, name) for name in operands]
    return model


def test_the_manual(source_dir):
    block = "(float[1,32,32,32] x) => (float[1,32,32,32] y) { sums = Conv<pads=[1,1,1,1]>(x, w)  y = Relu(sums) }"
    taps = np.float32(np.arange(32 * 32 * 9) ** 2 % 4093 * 2 - 4091) / 4096
    save(Path("block.onnx"), model_of(block, w=taps.reshape(32, 32, 3, 3)))
    np.savez("block.npz", x=np.float32(np.arange(32**3) ** 3 % 11 - 5).reshape(1, 32, 32, 32))
    # Times, and what depends on the instruction set.
    varying = re.compile(
        r"[\d.e-]+(?= ms| runs)|(?<=fastest )[\d.e-]+|(?<=percentile )[\d.e-]+|(?<=departs by ).*|.*planned"
    )
    blocks = re.findall(r"```console\n(.+?)```", (source_dir / "docs/cli.md").read_text(), re.S)
    examples = re.findall(r"^\$ weft (.+)\n((?:[^$].*\n)*)", "".join(blocks), re.M)
    assert len(examples) == "".join(blocks).count("$ ") > 0
    for command, shown in examples:
        result = weft(*shlex.split(command), stderr=subprocess.STDOUT)
        assert result.returncode == bool(re.search("^weft: (?!note)|outputs depart", shown))
        assert varying.sub("", result.stdout) == varying.sub("", shown)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("", "run, bench, inspect, diff, convert, quantize, check or backends"),
        ("walk scale.onnx", 'there is no command "walk"; see weft --help'),
        ("help run", 'there is no command "help"; did you mean "--help"?'),
        ("run scale.onnx x.npy", "not expected: x.npy"),
        ("run", "MODEL is required"),
        ("run scale.onnx --fast", "--fast"),
        ("run scale.onnx -i x.npy", 'expected NAME=FILE, not "x.npy"'),
        ("run scale.onnx -o ''", "expected the name of a file"),
        ("run scale.onnx --threads many", "--threads"),
        ("run scale.onnx --threads -1", "0 to 1024"),
        ("diff scale.onnx --tolerance -1", "expected a number from 0 up"),
        ("diff scale.onnx --tolerance nan", "expected a number from 0 up"),
        ("bench scale.onnx --shape 1x3", 'expected NAME=1x3x224x224, not "1x3"'),
        ("bench scale.onnx --shape x=1;3", "expected NAME=1x3x224x224"),
        ("bench scale.onnx --shape x=1x-3", "expected NAME=1x3x224x224"),
    ],
)
def test_wrong_usage(command, cause):
    assert cause in refusal_of(*shlex.split(command), status=2)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run absent.onnx", "absent.onnx: cannot open: No such file or directory"),
        ("bench half.onnx", "half.onnx: the file is cut short: it begins as an ONNX model, but ends after 40 bytes"),
        ("run page.onnx", "page.onnx: expected an ONNX model, but found an HTML or XML page"),
        (
            "run x.npy",
            "x.npy: expected a model whose name ends in .onnx, .tflite, .tosa, .mlir, .webnn or .json, "
            'but found ".npy"',
        ),
        ("run own.onnx", 'own.onnx: found the unsupported operator "my.Op" (1 node); expected only those listed in'),
        ("run pair.onnx -i a=x.npy", 'missing input "b" (float32[n,3])'),
        (
            "run scale.onnx -i x=x.npy --output y.npz",
            'no tensor or node that these inputs lead to is called "y.npz"; to write',
        ),
        ("bench scale.onnx --trace scale.onnx", "scale.onnx: the trace would overwrite the model"),
        ("inspect scale.onnx --html scale.onnx", "scale.onnx: the page would overwrite the model"),
        ("inspect scale.onnx --html absent/a.html", "absent/a.html: cannot write: No such file or directory"),
        ("inspect scale.onnx --shape x=1x4", 'input "x": it is float32[batch,3], which does not allow [1,4]'),
        ("inspect own.onnx --html a.html", 'own.onnx: found the unsupported operator "my.Op"'),
        ("inspect page.onnx", "page.onnx: expected an ONNX model, but found an HTML or XML page"),
        ("diff scale.onnx --against abacus", 'there is no backend "abacus"'),
        ("run pair.onnx --inputs inputs.npz", 'the model has no input "x"; it has "a", "b"'),
        ("run scale.onnx -i x=column.npy", 'input "x" is float32[3,1], but the model expects float32[batch,3]'),
        ("run scale.onnx -i x=x.npy -i x=x.npy", 'input "x" is given twice'),
        ("run scale.onnx -i x=absent.npy", "absent.npy: cannot open: No such file or directory"),
        ("run scale.onnx -i x=x.npy --backend abacus", 'there is no backend "abacus"'),
        ("run scale.onnx -i x=x.npy -o absent/y.npz", "absent/y.npz: cannot write: No such file or directory"),
        ("run scale.onnx -i x=x.npy -o ./scale.onnx", "./scale.onnx: the outputs would overwrite the model"),
        ("run scale.onnx --inputs inputs.npz -o inputs.npz", "inputs.npz: the outputs would overwrite the inputs"),
        ("bench scale.onnx -i x=x.npy --trace x.npy", "x.npy: the trace would overwrite an input"),
        ("run scale.onnx -o y.NPY", "y.NPY: -o writes an archive of named arrays; end its name in .npz"),
        ("run scale.onnx --shape x=99999999x3", 'input "x": float32[99999999,3] is too large to be made up'),
        ("bench long.onnx", 'input "x" is float32[batch,length]; give its sizes, as in --shape "length=16000"'),
        ("bench scale.onnx --shape z=1x3", 'the model has no input "z"; it has "x"'),
        ("bench scale.onnx --shape x=1x4", 'input "x": it is float32[batch,3], which does not allow [1,4]'),
        ("bench scale.onnx --shape x=2x3 -i x=x.npy", 'input "x" is given twice'),
        ("bench scale.onnx --shape x=9999999999999x3", 'input "x": float32[9999999999999,3]'),
        ("bench pair.onnx --shape a=2x3 --shape b=4x3", 'pair.onnx: Add "sum": B (float32[4,3]) does not broadcast'),
    ],
)
def test_bad_input_gets_one_message(command, message):
    save(Path("half.onnx"), Path("scale.onnx").read_bytes()[:40])
    save(Path("page.onnx"), b"<html>Not found</html>")
    save(Path("own.onnx"), model_of("(float x) => (float y) { y = my.Op(x) }"))
    save(Path("long.onnx"), model_of("(float[batch,length] x) => (float[] y) { y = Neg(x) }"))
    np.save("column.npy", X.T)
    assert refusal_of(*command.split()).startswith(message)


# weft run


@on_each_backend
def test_a_single_array_replaces_that_of_the_archive(backend):
    np.savez("pair.npz", a=X, b=X)
    np.save("b.npy", X[:, ::-1])
    assert not output_of("run", "-i", "b=b.npy", "pair.onnx", "--inputs=pair.npz", "-o", "y.npz", "--backend", backend)
    with np.load("y.npz") as outputs:
        assert [(name, array.tolist()) for name, array in outputs.items()] == [
            ("sum", [[4, 4, 4]]),
            ("less", [[True, False, False]]),
        ]


def test_random_inputs_are_the_same_each_time_and_announced():
    first, second = (weft("run", "pair.onnx", "--shape", "b=2x3") for _ in range(2))
    assert (first.returncode, first.stdout) == (0, second.stdout)
    assert first.stdout.startswith('"sum"  float32[2,3]  [')
    assert first.stderr == 'weft: note: using made-up values for "a" float32[2,3], "b" float32[2,3]\n'


def test_free_sizes_are_guessed_until_the_model_accepts_them():
    text = "(float[n,m] x) => (float[] y) { y = MatMul(x, w) }"
    save(Path("wide.onnx"), model_of(text, w=np.ones((1024, 2), np.float32)))
    assert '"x" float32[1,1024]; --shape sets the dynamic dimensions' in weft("run", "wide.onnx").stderr
    save(Path("odd.onnx"), model_of(text, w=np.ones((7, 2), np.float32)))
    assert refusal_of("run", "odd.onnx").startswith("the model fails at every size that was guessed")


@on_each_backend
@pytest.mark.parametrize("extension", ["onnx", "webnn", "tosa"])
def test_every_inner_tensor_can_be_fetched(extension, backend):
    w = np.float32([[1, -2], [3, 4], [-5, 6]])
    text = "(float[1,3] x) => (float[1,2] y) { p = MatMul(x, w)  r = Relu(p)  y = Neg(r) }"
    save(Path("source.onnx"), model_of(text, w=w))
    path = f"net.{extension}"
    output_of("convert", "source.onnx", path)
    graph = json.loads(output_of("inspect", path, "--json"))["graph"]
    names = [tensor["name"] for tensor in graph["tensors"]]
    output_of(
        "run", path, "-i", "x=x.npy", "-o", "all.npz", "--backend", backend, *(f"--output={name}" for name in names)
    )
    with np.load("all.npz") as fetched:
        assert list(fetched) == names
        values = [array.ravel().tolist() for array in fetched.values()]
    for expected in (X, w, X @ w, np.maximum(X @ w, 0), -np.maximum(X @ w, 0)):
        assert expected.ravel().tolist() in values


def test_a_node_stands_for_its_results_and_a_branch_has_tensors_if_it_is_taken():
    text = """(float[1,3] x) => (float[] y) {
        [top] most, place = TopK(x, one)  sum = ReduceSum<keepdims=0>(x)  is_positive = Greater(sum, zero)
        y = If(is_positive) <then_branch = g1() => (float[] a) { doubled = Add(x, x)  a = Neg(doubled) },
                             else_branch = g2() => (float[] b) { b = Abs(most) }> }"""
    save(Path("branch.onnx"), model_of(text, one=[1], zero=0.0))
    assert output_of(
        "run", "branch.onnx", "-i", "x=x.npy", "--output", "top", "--output", "doubled", "--output", "most"
    ) == ('"most"  float32[1,1]  [3]\n"place"  int64[1,1]  [2]\n"doubled"  float32[1,3]  [2, 4, 6]\n')
    np.save("x.npy", -X)
    assert "these inputs lead to" in refusal_of("run", "branch.onnx", "-i", "x=x.npy", "--output", "doubled")


def test_the_summary_of_a_long_output():
    np.save("x.npy", np.float32([np.nan, *range(1, 12)]).reshape(4, 3))
    assert output_of("run", "scale.onnx", "-i", "x=x.npy") == (
        '"y"  float32[4,3]  [nan, 2, 4, 6, 8, 10, 12, 14, 16, 18, ...]  min 2  mean 12  max 22  1 NaN\n'
    )


def test_types_that_numpy_lacks():
    save(Path("pack.onnx"), model_of("(float[1,3] x) => (int4[1,3] y) { n = Neg(x)  y = Cast<to=22>(n) }"))
    assert output_of("run", "pack.onnx", "-i", "x=x.npy") == '"y"  int4[1,3]  [-1, -2, -3]\n'
    output_of("run", "pack.onnx", "-i", "x=x.npy", "-o", "y.npz")
    np.testing.assert_array_equal(np.load("y.npz")["y"], np.int8([[-1, -2, -3]]), strict=True)
    save(Path("unpack.onnx"), model_of("(int4[9999] x) => (float[9999] y) { y = Cast<to=1>(x) }"))
    assert '"x" int4[9999]' in output_of("bench", "unpack.onnx")


def test_names_stay_text():
    name, result = 'a=é:0/"', "../\x1b[2J\n"
    save(Path("odd.onnx"), renamed(model_of("(float[1,3] x) => (float[1,3] y) { y = Neg(x) }"), x=name, y=result))
    np.save("b=c.npy", X)
    assert output_of("run", "odd.onnx", "-i", f"{name}=b=c.npy") == '"../\\x1b[2J\\n"  float32[1,3]  [-1, -2, -3]\n'
    output_of("run", "odd.onnx", "-i", f"{name}=b=c.npy", "-o", "y.npz")
    with np.load("y.npz") as outputs:
        assert list(outputs) == [result]
    assert list(json.loads(output_of("bench", "odd.onnx", "--json"))["inputs"]) == [name]


def test_a_full_disk_leaves_the_old_outputs():
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    Path("y.npz").write_text("old")
    before = set(Path().iterdir())
    message = refusal_of("run", "scale.onnx", "-i", "x=x.npy", "-o", "y.npz", preexec_fn=limit_file_size)
    assert message.startswith("y.npz: ")
    assert message.endswith("cannot write: File too large")
    assert Path("y.npz").read_text() == "old"
    assert set(Path().iterdir()) == before


def test_a_failure_to_print_is_reported():
    with Path("/dev/full").open("w") as full:
        assert refusal_of("run", "scale.onnx", "-i", "x=x.npy", stdout=full) == "cannot write to standard output"


# weft bench


def test_a_free_size_follows_its_name():
    report = json.loads(output_of("bench", "pair.onnx", "--shape", "b=5X3", "--threads", "2", "--json"))
    assert report["inputs"] == {name: {"dtype": "float32", "shape": [5, 3]} for name in "ab"}
    assert (report["model"], report["backend"], report["threads"]) == ("pair.onnx", "cpu", 2)
    assert report["runs"] >= 10
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    assert "steps" not in report


@pytest.fixture
def layers():
    text = "(float[8,64] x) => (float[8,64] y) { a = MatMul(x, w)  b = Softmax(a)  y = MatMul(b, w) }"
    return save(Path("layers.onnx"), model_of(text, w=np.eye(64, dtype=np.float32)))


UNFUSED = ["--backend-option", "skip_rewrites=fuse_attention"]  # Or those layers would be one step.


def test_the_profile_as_json(layers, source_dir):
    report = json.loads(output_of("bench", layers, *UNFUSED, "--profile", "--json"))
    steps, kernels = report["steps"], report["kernels"]
    assert [step["label"] for step in steps if step["gflops"]] == ["a", "y"]
    assert all(step["roofline"] > 0 for step in steps)
    assert sum(step["share"] for step in steps) == pytest.approx(1)
    assert sum(kernel["steps"] for kernel in kernels) == len(steps)
    assert sum(kernel["ms"] for kernel in kernels) == pytest.approx(sum(step["ms"] for step in steps))
    assert kernels == sorted(kernels, key=lambda kernel: -kernel["ms"])
    manual = (source_dir / "docs/cli.md").read_text()
    assert [key for key in (*report, *steps[0], *kernels[0], *report["nodes"][0]) if f"`{key}`" not in manual] == []


def test_the_profile_as_text(layers):
    _, nodes, kernels, steps = output_of("bench", layers, *UNFUSED, "--profile").split("\n\n")
    assert steps.split()[:6] == ["kernel", "ms", "share", "GFLOP/s", "roofline", "node"]
    assert re.search(r'% +[\d.]+ +\d+%  "a"$', steps, re.M)
    assert sum(int(row.split()[-1]) for row in kernels.splitlines()[1:]) == len(steps.splitlines()[1:])
    assert sorted(re.findall(r"%  (.*)", nodes)) == ['MatMul "a"', 'MatMul "y"', 'Softmax "b"']


def test_a_fused_step_counts_for_its_product():
    text = "(float[64,64] x) => (float[64,64] y) { p = MatMul(x, w)  q = Add(p, x)  y = Relu(q) }"
    save(Path("fused.onnx"), model_of(text, w=np.eye(64, dtype=np.float32)))
    report = json.loads(output_of("bench", "fused.onnx", "--profile", "--json"))
    assert [(step["node"], step["label"]) for step in report["steps"]] == [("p", "y")]
    assert [(node["type"], node["name"], node["share"]) for node in report["nodes"]] == [("MatMul", "p", 1)]


def test_the_trace_has_the_steps_inside_their_runs():
    name = '"}]\\\x1b\n</script>é'
    save(Path("odd.onnx"), renamed(model_of("(float[8,8] x) => (float[8,8] y) { y = MatMul(x, x) }"), y=name))
    assert "slowest" not in output_of("bench", "odd.onnx", "--trace", "trace.json")
    events = [event for event in json.loads(Path("trace.json").read_bytes())["traceEvents"] if event["ph"] == "X"]
    outer = [event for event in events if event["cat"] == "weft"]
    assert [event["name"] for event in outer] == ["load", "first run, with compiling", *["run"] * 10]
    assert all(a["ts"] + a["dur"] < b["ts"] for a, b in pairwise(outer))
    products = [event for event in events if "flops" in event["args"]]
    for run, step in zip(outer[2:], products, strict=True):
        assert (step["name"], step["args"]["flops"], step["tid"]) == (name, 2 * 8**3, run["tid"])
        assert run["ts"] < step["ts"] < step["ts"] + step["dur"] < run["ts"] + run["dur"]


def test_check_prints_its_findings_as_results():
    Path("page.onnx").write_text("<!DOCTYPE html>")
    result = weft("check", "page.onnx")
    assert (result.returncode, result.stderr) == (1, "")
    assert result.stdout.startswith("page.onnx: expected an ONNX model, but found an HTML")
    assert "missing.tosa" in refusal_of("check", "missing.tosa")
    assert refusal_of("check", "scale.onnx", "--target", "PRO-FP") == "scale.onnx: only a .tosa file has a target"
    assert '"PRO" is not a profile' in refusal_of("check", "scale.onnx", "--target", "PRO", status=2)


@pytest.mark.parametrize(
    ("onnx_type", "array", "values"),
    [
        ("bfloat16", np.uint16([0x3F80, 0xC040]).view("V2"), [1, -3]),
        ("int4", np.int8([-8, 7, 1]), [-8, 7, 1]),
        ("uint4", np.uint8([15]), [15]),
    ],
)
def test_types_that_numpy_lacks_are_read_and_written(onnx_type, array, values):
    ports = f"({onnx_type}[n] x) => (float[n] wide, {onnx_type}[n] same)"
    save(Path("narrow.onnx"), model_of(ports + " { wide = Cast<to=1>(x)  same = Identity(x) }"))
    np.save("narrow.npy", array)
    output_of("run", "narrow.onnx", "-i", "x=narrow.npy", "-o", "y.npz")
    with np.load("y.npz") as outputs:
        assert outputs["wide"].tolist() == values
        np.testing.assert_array_equal(outputs["same"], array, strict=True)


@pytest.mark.parametrize(
    "line", ["run -o scale.onnx.data", "inspect --html model.safetensors", "bench --trace manifest.json"]
)
def test_what_may_be_weights_is_not_overwritten(line):
    command, option, name = line.split()
    Path(name).write_text("weights")
    assert "would overwrite what may be the model's weights" in refusal_of(command, "scale.onnx", option, name)
    assert Path(name).read_text() == "weights"


@pytest.mark.parametrize("name", ["ramp.tosa", "ramp.tflite"])
def test_a_range_that_is_written_out_counts_as_folded(name):
    ramp = """(float[90000] x) => (float[90000] y) <float first = {0}, float end = {90000}, float step = {1}>
        { ramp = Range(first, end, step)  y = Add(x, ramp) }"""
    save(Path("ramp.onnx"), model_of(ramp))
    assert '"folded_bytes"' in refusal_of("convert", "ramp.onnx", name, "--limit", "folded_bytes=1000")


def test_a_value_beyond_four_bits_is_refused():
    save(Path("narrow.onnx"), model_of("(int4[1] x) => (float[1] y) { y = Cast<to=1>(x) }"))
    np.save("eight.npy", np.int8([8]))
    assert (
        refusal_of("run", "narrow.onnx", "-i", "x=eight.npy") == 'input "x": it holds 8, which is not a value of int4'
    )


def test_a_value_fills_an_input_at_the_sizes_of_the_others():
    assert output_of("run", "pair.onnx", "-i", "a=x.npy", "--value", "b=2").startswith('"sum"  float32[1,3]  [3, 4, 5]')
    assert refusal_of("run", "scale.onnx", "-i", "x=x.npy", "--value", "x=2") == 'input "x" is given twice'


def test_an_input_of_one_number_is_made_up_as_one():
    save(Path("speed.onnx"), model_of("(float[1] speed) => (float[1] y) { y = Reciprocal(speed) }"))
    assert weft("run", "speed.onnx").stdout == '"y"  float32[1]  [1]\n'


def test_a_value_that_its_input_cannot_hold_is_refused():
    save(Path("half.onnx"), model_of("(float16[n] x) => (float16[n] y) { y = Neg(x) }"))
    assert refusal_of("run", "half.onnx", "--value", "x=1e6").startswith(
        'input "x": it is float16[], which cannot hold'
    )
