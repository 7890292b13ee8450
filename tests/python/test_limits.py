"""What an untrusted model may ask for, and cancelling a run: docs/security.md."""

import doctest
import pickle
import re
import threading

import numpy as np
import onnx
import pytest
from cli_support import output_of, refusal_of
from onnx_support import model_of, on_each_backend, save

import weftnn
import weftnn.backend

UNBOUNDED = {"loop_steps": 2**64 - 1}


def loop(body):
    """Carries one int64, which `body` takes from `sum` to `more`."""
    return f"""y = Loop(n, "", n) <body = step (int64 i, bool go, int64 sum) => (bool again, int64 more) {{
        again = Identity(go)  {body} }}>"""


def from_text(text, **constants):
    return model_of(text, **constants).SerializeToString()


COUNT = from_text(f"(int64 n) => (int64 y) {{ {loop('more = Add(sum, i)')} }}")
INNER = """more = Loop(n, "", sum) <body = inner (int64 j, bool on, int64 part) => (bool still, int64 next) {
    still = Identity(on)  next = Add(part, j) }>"""
NESTED = from_text(f"(int64 n) => (int64 y) {{ {loop(INNER)} }}")


def count(model, steps, **options):
    return model.run({"n": np.array(steps, np.int64)}, **options)["y"]


def excess(call, *arguments, kind="over_limit", **options):
    with pytest.raises(weftnn.Error) as refusal:
        call(*arguments, **options)
    assert refusal.value.kind == kind
    return str(refusal.value)


@on_each_backend
def test_a_loop_may_take_exactly_its_steps_in_every_run(backend):
    model = weftnn.load(COUNT, backend, limits={"loop_steps": 100})
    assert [count(model, 100), count(model, 100)] == [5050, 5050]
    assert excess(count, model, 101).endswith('the run takes 101 steps or more, but the limit "loop_steps" is 100')
    assert count(model, 3) == 6


def test_nested_loops_share_their_steps():
    model = weftnn.load(NESTED, limits={"loop_steps": 10 + 10 * 10})
    assert count(model, 10) == 10 + 10 * 45
    assert "loop_steps" in excess(count, model, 11)


def test_an_endless_loop_ends_by_default():
    assert "loop_steps" in excess(count, weftnn.load(COUNT), 2**62)


def test_what_a_loop_stacks_counts_as_it_grows():
    text = """(int64 n, float[1000] x) => (float[] y) {
        y = Loop(n, "") <body = step (int64 i, bool go) => (bool again, float[1000] item) {
            again = Identity(go)  item = Neg(x) }> }"""
    model = weftnn.load(from_text(text), limits={"tensor_bytes": 10**6, "loop_steps": 1000})
    assert "tensor_bytes" in excess(count_with, model, 1000)
    assert count_with(model, 10).shape == (10, 1000)


def count_with(model, steps):
    return model.run({"n": np.array(steps, np.int64), "x": np.ones(1000, np.float32)})["y"]


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"nesting": 1}, 'graphs are nested 2 deep, but the limit "nesting" is 1'),
        ({"nodes": 4}, 'the model comes to 5 nodes or more, but the limit "nodes" is 4'),
    ],
)
def test_a_file_is_refused_as_it_is_read(tmp_path, limits, message):
    path = save(tmp_path / "nested.onnx", NESTED)
    for refusal in (
        excess(weftnn.load, path, limits=limits),
        excess(weftnn.convert, path, tmp_path / "copy.onnx", limits=limits),
    ):
        assert refusal.startswith(f"{path}: ")
        assert refusal.endswith(message)


def passing_on(levels, argument):
    """Each function gives the next an attribute `g`, which is `argument` and may refer to its own."""
    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    text = "(bool c) => (bool y) { y = local.F0<g = first () => (bool r) { r = Constant<value = bool {1}>() }>(c) }"
    for level in range(levels):
        text += f"{header} F{level} <g> (c) => (y) {{ y = local.F{level + 1}<g = {argument}>(c) }}"
    return from_text(f"{text} {header} F{levels} <g> (c) => (y) {{ y = {CHOOSE} }}")


CHOOSE = "If<then_branch: graph = @g, else_branch: graph = @g>(c)"


def test_a_graph_counts_as_nodes_wherever_it_is_referred_to():
    twice = f"both () => (bool r) {{ a = {CHOOSE}  b = {CHOOSE}  r = And(a, b) }}"
    assert weftnn.load(passing_on(3, twice)).run({"c": np.array(False)})["y"]
    assert '"nodes" is 10000' in excess(weftnn.load, passing_on(20, twice), limits={"nodes": 10000})


def test_a_graph_is_nested_wherever_it_is_referred_to():
    wrapped = "inner () => (bool r0) { r0 = If<then_branch: graph = @g, else_branch = no () => (bool c) {}>(c) }"
    for level in range(1, 8):
        choice = f"If<then_branch = {wrapped}, else_branch = no () => (bool c) {{}}>(c)"
        wrapped = f"outer () => (bool r{level}) {{ r{level} = {choice} }}"
    assert weftnn.load(passing_on(3, wrapped)).run({"c": np.array(True)})["y"]
    assert '"nesting" is 64' in excess(weftnn.load, passing_on(10, wrapped))


def test_a_list_counts_as_copied_wherever_it_is_referred_to():
    copies = " ".join(f"c{number} = Constant<value_ints: ints = @list>()" for number in range(400))
    model = model_of(f"""() => (int64[] y) {{ y = local.F<list = [0]>() }}
        <domain: "local", opset_import: ["": 21]> F <list> () => (c0) {{ {copies} }}""")
    model.graph.node[0].attribute[0].ints.extend([0] * 100_000)
    assert "the calls of functions come to more than" in excess(
        weftnn.load, model.SerializeToString(), kind="unsupported"
    )


def test_every_run_names_the_file_once(tmp_path):
    path = save(tmp_path / "count.onnx", COUNT)
    model = weftnn.load(path, limits={"loop_steps": 10})
    while_tracing = excess(count, model, 11)
    count(model, 1)
    assert excess(count, model, 11) == while_tracing
    assert while_tracing.startswith(f'{path}: Loop "y": ')


@pytest.mark.parametrize("extension", ["onnx", "tosa", "webnn"])
def test_a_refusal_to_bind_names_the_file(tmp_path, extension):
    text = "(float[999, 9] x) => (float[9, 9] y) { t = Transpose(x)  e = Exp(t)  y = MatMul(e, x) }"
    path = tmp_path / f"model.{extension}"
    weftnn.convert(save(tmp_path / "source.onnx", model_of(text)), path)
    model = weftnn.load(path, limits={"tensor_bytes": 30000})
    assert excess(model.run, {"x": np.ones((999, 9), np.float32)}).startswith(f"{path}: ")


def test_measuring_the_machine_is_not_counted_against_the_model(tmp_path):
    path = save(tmp_path / "model.onnx", model_of("(float[4, 4] x) => (float[] y) { y = MatMul(x, x) }"))
    assert "roofline" in output_of("bench", path, "--profile", "--threads", "1", "--limit", "tensor_bytes=30000")


def test_regions_of_no_channels_take_no_memory():
    text = """(float[1, 0, 2, 2] x, float[1, 5] regions) => (float[] y) {
        y = MaxRoiPool<pooled_shape = [1, 100000000000]>(x, regions) }"""
    inputs = {"x": np.ones((1, 0, 2, 2), np.float32), "regions": np.zeros((1, 5), np.float32)}
    assert weftnn.load(from_text(text)).run(inputs)["y"].shape == (1, 0, 1, 10**11)


@on_each_backend
def test_a_loop_may_not_stack_sequences(backend):
    text = """(int64 n) => (int64[] y) { y = Loop(n, "") <body = step (int64 i, bool go) => (bool again, int64 item) {
        again = Identity(go)  item = SequenceConstruct(i) }> }"""
    refusal = excess(count, weftnn.load(from_text(text), backend), 2, kind="unsupported")
    assert refusal.endswith('Loop "y": a step gives a sequence, but may give only tensors')


def test_the_rank_of_an_inner_tensor_counts():
    model = from_text("(float[2] x) => (float[2] y) { wide = Unsqueeze(x, axes)  y = Squeeze(wide) }", axes=[0, 1])
    assert excess(weftnn.load, model, limits={"rank": 2}).endswith('a tensor has 3 axes, but the limit "rank" is 2')


def test_nested_scans_are_unrolled_only_for_a_file(tmp_path):
    body = "y0 = Neg(x0)"
    for level in range(1, 5):
        body = f"""y{level} = Scan(x{level}) <num_scan_inputs = 1,
            body = step{level} (float[] x{level - 1}) => (float[] y{level - 1}) {{ {body} }}>"""
    model = from_text(f"(float[30, 30, 30, 30] x4) => (float[] y4) {{ {body} }}")
    x = np.arange(30**4, dtype=np.float32).reshape(30, 30, 30, 30)
    np.testing.assert_array_equal(weftnn.load(model, limits={"nodes": 5000}).run({"x4": x})["y4"], -x)
    assert '"nodes" is 5000' in excess(weftnn.convert, model, tmp_path / "net.webnn", limits={"nodes": 5000})


def test_a_vast_trace_is_refused_by_its_pace():
    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    text = "(float[4] x) => (float[] y) { y = local.F0(x) }"
    for level in range(16):
        text += f"{header} F{level} (a) => (c) {{ b = local.F{level + 1}(a)  c = local.F{level + 1}(b) }}"
    refusal = excess(weftnn.load, from_text(f"{text} {header} F16 (a) => (c) {{ b = Asinh(a)  c = Acos(b) }}"))
    assert int(re.search(r"comes to (\d+) nodes", refusal)[1]) > 2**20 + 1


STACKING = from_text("""(int64 n, float[4096] x) => (float[] y) { go = Equal(n, n)
    y = Loop("", go) <body = step (int64 i, bool c) => (bool again, float[4096] item) {
        again = Less(i, n)  f = Cast<to = 1>(i)  item = Add(x, f) }> }""")


def test_a_loop_without_an_end_stacks_little_before_it_is_refused():
    model = weftnn.load(STACKING, limits={"loop_steps": 100_000, "tensor_bytes": 2**29})
    x = np.zeros(4096, np.float32)
    assert "loop_steps" in excess(model.run, {"n": np.array(2**62), "x": x})
    np.testing.assert_array_equal(model.run({"n": np.array(9000), "x": x})["y"][:, -1], np.arange(9001))


@on_each_backend
@pytest.mark.parametrize(
    "body",
    [
        "y = Expand(x, vast)",
        "wide = Expand(x, vast)  sums = CumSum(wide, axis)  y = ReduceMax(sums)",
        "wide = Pad(x, pads)  sums = CumSum(wide, axis)  y = ReduceMax(sums)",
    ],
)
def test_terabytes_are_refused_by_default(backend, body):
    vast = [2**19, 2**19]
    model = from_text(f"(float[1, 1] x) => (float[] y) {{ {body} }}", vast=vast, pads=[0, 0, *vast], axis=0)
    assert "tensor_bytes" in excess(weftnn.load(model, backend).run, {"x": np.ones((1, 1), np.float32)})


def test_a_refused_size_leaves_the_model_working():
    text = "(float[n] x) => (float[] y) { sums = CumSum(x, axis)  y = ReduceMax(sums) }"
    model = weftnn.load(from_text(text, axis=0), threads=1, limits={"tensor_bytes": 10**6})
    for _ in range(2):
        assert model.run({"x": np.ones(100, np.float32)})["y"] == 100
        assert "tensor_bytes" in excess(model.run, {"x": np.ones(10**6, np.float32)})


def test_builders_and_pickles_keep_their_limits():
    builder = weftnn.GraphBuilder(limits={"tensor_bytes": 100})
    built = builder.build({"y": builder.expand(builder.input("x", "float32", [1]), [100])})
    for model in built, pickle.loads(pickle.dumps(built)):
        assert '"tensor_bytes" is 100' in excess(model.run, {"x": np.ones(1, np.float32)})


def test_an_array_as_an_operand_is_refused_with_its_kind():
    builder = weftnn.GraphBuilder(limits={"rank": 1})
    x = builder.input("x", "float32", [1])
    assert excess(builder.add, x, np.ones((1, 1), np.float32), label="sum").startswith('add "sum": b: ')


def test_the_onnx_backend_takes_limits():
    prepared = weftnn.backend.prepare(onnx.load_from_string(COUNT), limits={"loop_steps": 3})
    assert '"loop_steps" is 3' in excess(prepared.run, [np.int64(4)])


@pytest.mark.parametrize(
    ("limits", "error", "message"),
    [
        ({"steps": 1}, weftnn.Error, 'there is no limit "steps"; there are rank, nesting, '),
        ({"rank": 9}, weftnn.Error, 'the limit "rank" is 9, but can be 8 at most'),
        ({"nodes": -1}, weftnn.Error, 'the limit "nodes" is -1, but must be from 0'),
        ({"nodes": 1e6}, TypeError, 'the limit "nodes" is float, but must be an integer'),
        (5, TypeError, "limits is int, but must be a dict"),
    ],
)
def test_wrong_limits_are_named(limits, error, message):
    with pytest.raises(error, match=message):
        weftnn.load(COUNT, limits=limits)


def test_the_command_takes_limits(tmp_path):
    path = str(save(tmp_path / "count.onnx", COUNT))
    np.save(tmp_path / "n.npy", np.int64(10))
    run = ["run", path, "-i", f"n={tmp_path / 'n.npy'}"]
    assert "55" in output_of(*run, "--limit", "loop_steps=10")
    assert refusal_of(*run, "--limit", "rank=4", "--limit", "loop_steps=9").endswith('"loop_steps" is 9')
    for command in ["bench"], ["inspect"], ["diff"], ["convert", str(tmp_path / "copy.onnx")]:
        assert refusal_of(command[0], path, *command[1:], "--limit", "nesting=0").endswith('"nesting" is 0')
    assert 'there is no limit "steps"' in refusal_of(*run, "--limit", "steps=1", status=2)
    assert 'expected NAME=NUMBER, not "nodes=-1"' in refusal_of(*run, "--limit", "nodes=-1", status=2)


@on_each_backend
def test_an_event_cancels_a_run_on_any_thread(backend):
    model, cancel, messages = weftnn.load(COUNT, backend, limits=UNBOUNDED), threading.Event(), []
    assert count(model, 4, cancel=cancel) == 10

    def work():
        messages.append(excess(count, model, 2**62, cancel=cancel, kind="cancelled"))

    worker = threading.Thread(target=work)
    worker.start()
    threading.Timer(0.2, cancel.set).start()
    work()
    worker.join()
    assert messages == ["the run was cancelled"] * 2
    excess(count, model, 1, cancel=cancel, kind="cancelled")
    assert count(model, 4) == 10
    with pytest.raises(TypeError, match="cancel is bool"):
        count(model, 1, cancel=True)


def test_run_options_terminate_a_session():
    session, options = weftnn.InferenceSession(COUNT), weftnn.RunOptions()
    assert session.run(None, {"n": np.array(4, np.int64)}, options) == [10]
    options.terminate = True
    excess(session.run, None, {"n": np.array(4, np.int64)}, options, kind="cancelled")


def test_the_manual(source_dir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "count.onnx", COUNT)
    failed, attempted = doctest.testfile(str(source_dir / "docs/security.md"), module_relative=False)
    assert attempted > 0
    assert failed == 0
