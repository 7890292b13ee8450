"""Streams, against the same models with their state passed by hand."""

import doctest
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx_support import on_each_backend

import weftnn

HEADS, FEATURES, POSITIONS = 2, 16, 400
WIDTH = HEADS * FEATURES
CACHE = f"[batch, {HEADS}, past_length, {FEATURES}]"
GROWN = f"[batch, {HEADS}, total, {FEATURES}]"
SLOTS = f"[batch, {HEADS}, {POSITIONS}, {FEATURES}]"
AS_HEADS = f"""
    shape = Constant<value_ints=[0, 0, {HEADS}, {FEATURES}]>()
    split = Reshape(x, shape)   q = Transpose<perm=[0, 2, 1, 3]>(split)   k = Sin(q)   v = Cos(q)"""


def load(model, backend=None, **options):
    return weftnn.load(model, backend or os.environ.get("WEFT_TEST_BACKEND"), **options)


def parse(signature, body, **constants):
    model = onnx.parser.parse_model(
        f'<ir_version: 11, opset_import: ["": 24, "com.microsoft": 1]> model {signature} {{ {body} }}'
    )
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in constants.items())
    return model.SerializeToString()


def decoder(extra_inputs, body, past=CACHE, present=GROWN, **constants):
    """Each fails when its run has ended if `token` is not 0, as an embedding does for a token out of range."""
    return parse(
        f"""(float[batch, tokens, {WIDTH}] x, int64[1] token{extra_inputs},
             float{past} past_key, float{past} past_value)
            => (float[?, ?, ?] y, float{present} present_key, float{present} present_value)""",
        body + " zero = Gather(zeros, token)   y = Add(attended, zero)",
        zeros=np.zeros(1, np.float32),
        **constants,
    )


JOIN = """ moved = Transpose<perm=[0, 2, 1, 3]>(heads)   flat = Constant<value_ints=[0, 0, -1]>()
           attended = Reshape(moved, flat)"""
ANGLES = np.outer(np.arange(POSITIONS), np.linspace(0.01, 1, FEATURES // 2)).astype(np.float32)


def grouped_query(past=CACHE, present=GROWN):
    return decoder(
        ", int32[batch] lasts, int32 total",
        f"""k = Sin(x)   v = Cos(x)
            attended, present_key, present_value =
                com.microsoft.GroupQueryAttention<num_heads={HEADS}, kv_num_heads={HEADS}, do_rotary=1>(
                    x, k, v, past_key, past_value, lasts, total, cosines, sines)""",
        past,
        present,
        cosines=np.cos(ANGLES),
        sines=np.sin(ANGLES),
    )


MODELS = {
    "concat": decoder(
        "",
        AS_HEADS
        + """ present_key = Concat<axis=-2>(past_key, k)   present_value = Concat<axis=2>(past_value, v)
              keys = Transpose<perm=[0, 1, 3, 2]>(present_key)   scores = MatMul(q, keys)
              weights = Softmax(scores)   heads = MatMul(weights, present_value)"""
        + JOIN,
    ),
    "attention": decoder(
        "",
        AS_HEADS
        + ' heads, present_key, present_value = Attention<is_causal=1>(q, k, v, "", past_key, past_value)'
        + JOIN,
    ),
    "grouped_query": grouped_query(),
    "grouped_query_in_slots": grouped_query(SLOTS, SLOTS),
    "tensor_scatter": decoder(
        ", int64[batch] starts, int64[batch] ends",
        AS_HEADS
        + """ present_key = TensorScatter(past_key, k, starts)   present_value = TensorScatter(past_value, v, starts)
              heads = Attention<is_causal=1>(q, present_key, present_value, "", "", "", ends)"""
        + JOIN,
        SLOTS,
        SLOTS,
    ),
}
GROWING = ["concat", "attention", "grouped_query"]
RECURRENT = parse(
    "(float[?, 4] x, float[2, ?, 4] state) => (float[?, 4] y, float[2, ?, 4] stateN)",
    "sum = Add(state, x)   stateN = Tanh(sum)   y = ReduceSum<keepdims=0>(stateN, first)",
    first=np.array([0]),
)


def step(model, seen, count, batch=2, token=0):
    """The inputs for `count` tokens after `seen`."""
    every = {
        "x": np.random.default_rng(seen).standard_normal((batch, count, WIDTH), np.float32),
        "token": np.array([token]),
        "lasts": np.full(batch, seen + count - 1, np.int32),
        "total": np.array(seen + count, np.int32),
        "starts": np.full(batch, seen),
        "ends": np.full(batch, seen + count),
    }
    return {name: value for name, value in every.items() if name in model.inputs}


class ByHand:
    def __init__(self, model, batch=2, rounding=np.float32):
        self.model, self.rounding = model, rounding
        length = POSITIONS if model.inputs["past_key"].shape[2] == POSITIONS else 0
        self.past = {
            f"past_{kind}": np.zeros((batch, HEADS, length, FEATURES), np.float32) for kind in ("key", "value")
        }

    def run(self, inputs):
        outputs = self.model.run(inputs | self.past)
        for name in self.past:
            self.past[name] = outputs[name.replace("past", "present")].astype(self.rounding).astype(np.float32)
        return outputs["y"]


def assert_in_step(stream, by_hand, inputs, tolerance=1e-5):
    outputs = stream.run(inputs)
    assert list(outputs) == ["y"]
    np.testing.assert_allclose(outputs["y"], by_hand.run(inputs), atol=tolerance)
    assert_same_state(stream, by_hand)


def assert_same_state(stream, by_hand):
    for name, past in by_hand.past.items():
        np.testing.assert_array_equal(stream.state(name), past, strict=True)


@on_each_backend
@pytest.mark.parametrize("name", MODELS)
def test_a_stream_gives_what_passing_the_cache_does(name, backend):
    model = load(MODELS[name], backend)
    stream = model.stream()
    assert "past_key" not in stream.inputs
    for batch in (2, 1):
        by_hand, seen = ByHand(model, batch), 0
        for count in [5, 1, 1, 3, 1] + (
            [120, *[1] * 8, 150, 1] if backend != "reference" else []
        ):  # Past two capacities.
            assert_in_step(stream, by_hand, step(model, seen, count, batch))
            seen += count
            assert stream.length == (seen if name in GROWING else 0)
        stream.reset()
        assert stream.length == 0


@pytest.mark.parametrize("name", MODELS)
def test_state_can_be_float16(name):
    model = load(MODELS[name])
    stream, by_hand = model.stream(state_type="float16"), ByHand(model, rounding=np.float16)
    for seen, count in [(0, 20), (20, 1), (21, 1), (22, 4)]:
        assert_in_step(stream, by_hand, step(model, seen, count), tolerance=3e-3)


@pytest.mark.parametrize("name", MODELS)
def test_growing_sizes_need_no_new_trace(name):
    stream = load(MODELS[name]).stream()
    for seen in range(300):
        stream.run(step(stream, seen, 1))
        if seen == 3:
            traces = stream._statistics()["traces"]
    assert stream._statistics()["traces"] == traces


@pytest.mark.parametrize("state_type", [None, "float16"])
@pytest.mark.parametrize("name", MODELS)
def test_a_failed_or_cancelled_run_changes_nothing(name, state_type):
    model = load(MODELS[name])
    stream, undisturbed = model.stream(state_type=state_type), model.stream(state_type=state_type)
    with pytest.raises(weftnn.Error, match="index 7 is out of the range"):
        stream.run(step(model, 0, 3, batch=3, token=7))
    for each in (stream, undisturbed):
        each.run(step(model, 0, 6))
    cancelled = threading.Event()
    cancelled.set()
    with pytest.raises(weftnn.Error, match="cancelled"):
        stream.run(step(model, 6, 2), cancel=cancelled)
    # Where the model is told the position, the first of these writes over what the cache holds.
    for seen, count in [(2, 3), (6, 200)]:
        with pytest.raises(weftnn.Error, match="index 7 is out of the range"):
            stream.run(step(model, seen, count, token=7) | {"x": np.full((2, count, WIDTH), np.nan, np.float32)})
    inputs = step(model, 6, 2)
    if "lasts" in inputs:
        inputs["lasts"][0] = 4  # A shorter sequence leaves a gap, which must hold zeros.
    np.testing.assert_array_equal(stream.run(inputs)["y"], undisturbed.run(inputs)["y"])
    np.testing.assert_array_equal(stream.state("past_value"), undisturbed.state("past_value"))


def test_a_head_size_that_the_ports_leave_open():
    model = load(grouped_query(*(f"[batch, {HEADS}, {length}, head_size]" for length in ("past", "total"))))
    stream, by_hand = model.stream(), ByHand(model)
    for seen, count in [(0, 3), (3, 1)]:
        assert_in_step(stream, by_hand, step(model, seen, count))


def test_sequences_of_different_lengths():
    model = load(MODELS["grouped_query"])
    stream, by_hand = model.stream(), ByHand(model)
    for seen, count in [(0, 7), (7, 1), (8, 1)]:
        assert_in_step(
            stream, by_hand, step(model, seen, count) | {"lasts": np.int32([seen + count - 4, seen + count - 1])}
        )


def test_negative_indices_count_from_the_length_and_not_the_capacity():
    model = parse(
        "(float[1] x, float[length] past) => (float[?] present)",
        "room = Pad(past, one_more)   present = ScatterElements(room, last, x)",
        one_more=np.array([0, 1]),
        last=np.array([-1]),
    )
    stream = load(model).stream()
    for number in (1, 2, 3):
        stream.run({"x": np.float32([number])})
    assert stream.state("past").tolist() == [1, 2, 3]


@pytest.mark.parametrize("name", GROWING)
def test_truncate(name):
    model = load(MODELS[name])
    stream, by_hand = model.stream(), ByHand(model)
    assert_in_step(stream, by_hand, step(model, 0, 9))
    for length in (4, 0):
        stream.truncate(length)
        by_hand.past = {key: np.ascontiguousarray(past[:, :, :length]) for key, past in by_hand.past.items()}
        assert_in_step(stream, by_hand, step(model, length, 2))
    for length in (-1, 3):
        with pytest.raises(weftnn.Error, match=f"the length is {length}, but must be from 0 to the stream's, 2"):
            stream.truncate(length)


@pytest.mark.parametrize("name", MODELS)
def test_reorder(name):
    model = load(MODELS[name])
    stream, by_hand = model.stream(), ByHand(model)
    with pytest.raises(weftnn.Error, match="before the first run"):
        stream.reorder([0])
    assert_in_step(stream, by_hand, step(model, 0, 3))
    for seen, indices in enumerate([[1, 0], [1, 1, 0, 1], [3, 1, 0, 0], np.array([2])], 3):
        stream.reorder(indices)
        by_hand.past = {key: past[indices] for key, past in by_hand.past.items()}
        assert_in_step(stream, by_hand, step(model, seen, 1, len(indices)))
    with pytest.raises(weftnn.Error, match="index 1 is out of the range of a batch of 1"):
        stream.reorder([0, 1])
    assert_same_state(stream, by_hand)


def test_a_cache_can_be_saved_and_restored():
    model = load(MODELS["concat"])
    by_hand, stream = ByHand(model), model.stream()
    by_hand.run(step(model, 0, 5))
    for name, past in by_hand.past.items():
        stream.set_state(name, past)
    assert stream.length == 5
    assert_in_step(stream, by_hand, step(model, 5, 1))
    with pytest.raises(weftnn.Error, match=r'input "past_key" is float32\[2,2\], but the model expects'):
        stream.set_state("past_key", np.zeros((2, 2), np.float32))
    with pytest.raises(weftnn.Error, match='carries no input "x"; it carries "past_key", "past_value"'):
        stream.state("x")


@pytest.mark.parametrize("batch", [1, 3])
def test_recurrent_state_starts_as_zeros_of_the_batch(batch):
    stream, state = load(RECURRENT).stream(), np.zeros((2, batch, 4), np.float32)
    for x in np.random.default_rng(0).standard_normal((3, batch, 4), np.float32):
        state = np.tanh(state + x)
        np.testing.assert_allclose(stream.run({"x": x})["y"], state.sum(0), atol=1e-6)
        stream.reorder(range(batch)[::-1])
        state = state[:, ::-1]
    assert stream.length == 0


def test_an_only_dynamic_axis_is_a_length_if_it_grows():
    model = parse("(float[1, ?] x, float[1, ?] a) => (float[1, ?] b)", "b = Concat<axis=1>(a, x)")
    stream = load(model).stream({"b": "a"})
    for x in ([1, 2], [3]):
        stream.run({"x": np.float32([x])})
    assert stream.state("a").tolist() == [[1, 2, 3]]


def test_recurrent_state_beside_a_cache_cannot_be_cut_back():
    model = parse(
        "(float[1] x, float[length] past, float[1] h) => (float[?] present, float[1] hn)",
        "present = Concat<axis=0>(past, x)   hn = Add(h, x)",
    )
    stream = load(model).stream()
    stream.run({"x": np.float32([1])})
    with pytest.raises(weftnn.Error, match='input "h" is replaced by each run'):
        stream.truncate(0)
    assert stream.length == 1


def test_an_encoders_keys_are_kept_as_merged_decoders_have_them():
    model = parse(
        """(bool[1] is_cached, float[1, ?] x, float[1, past_length] past_self, float[1, source_length] past_cross)
           => (float[1, ?] y, float[1, ?] present_self, float[?, ?] present_cross)""",
        """present_self = Concat<axis=1>(past_self, x)
           y, present_cross = If(is_cached) <
               then_branch = later () => (float[1, ?] a, float[?, ?] b) { a = Neg(past_cross)   b = Identity(empty) },
               else_branch = first () => (float[1, ?] c, float[?, ?] d) { c = Neg(x)   d = Abs(x) }>""",
        empty=np.zeros((0, 1), np.float32),
    )
    stream = load(model).stream()
    stream.run({"is_cached": np.array([False]), "x": np.float32([[1, 2]])})
    for _ in range(2):
        stream.truncate(1)
        assert stream.run({"is_cached": np.array([True]), "x": np.float32([[5]])})["y"].tolist() == [[-1, -2]]
        assert stream.state("past_self").tolist() == [[1, 5]]


def test_state_that_a_host_op_reads():
    model = parse(
        "(float[1] x, float[length] past) => (int64[1, ?] y, float[?] present)",
        "present = Concat<axis=0>(past, x)   y = NonZero(present)",
    )
    stream = load(model).stream()
    assert [stream.run({"x": np.float32([x])})["y"].tolist() for x in (1, 0, 2)] == [[[0]], [[0]], [[0, 2]]]


def test_last_only():
    weights = np.random.default_rng(0).standard_normal((8, 40), np.float32)
    model = parse(
        """(float[batch, tokens, 8] x, float[batch, length, 8] past)
           => (float[batch, tokens, 40] logits, float[?, ?, 8] present)""",
        "present = Concat<axis=1>(past, x)   product = MatMul(x, w)   logits = Tanh(product)",
        w=weights,
    )
    stream = load(model).stream(last_only=["logits"])
    assert stream.outputs["logits"].shape == ("batch", 1, 40)
    for count in (7, 1):
        x = np.random.default_rng(count).standard_normal((2, count, 8), np.float32)
        np.testing.assert_allclose(stream.run({"x": x})["logits"], np.tanh(x[:, -1:] @ weights), atol=1e-5)


def test_streams_share_a_model_on_several_threads():
    model = load(MODELS["grouped_query"], threads=2)

    def generate(prompt):
        stream = model.stream()
        stream.run(step(model, 0, prompt))
        return np.stack([stream.run(step(model, seen, 1))["y"] for seen in range(prompt, prompt + 40)])

    prompts = range(100, 108)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(generate, prompts))
    np.testing.assert_array_equal(together, [generate(prompt) for prompt in prompts])


def test_passing_the_models_positions_is_an_error_and_the_stream_goes_on():
    model = load(MODELS["grouped_query"])
    stream, by_hand = model.stream(), ByHand(model)
    assert_in_step(stream, by_hand, step(model, 0, POSITIONS - 1))
    with pytest.raises(weftnn.Error, match=rf"position {POSITIONS} is out of the range \[0, {POSITIONS - 1}\]"):
        stream.run(step(model, POSITIONS - 1, 2))
    assert_in_step(stream, by_hand, step(model, POSITIONS - 1, 1))


def test_passing_the_limit_is_an_error_and_the_stream_goes_on():
    model = parse("(float[?] x, float[length] past) => (float[?] present)", "present = Concat<axis=0>(past, x)")
    stream = load(model, limits={"tensor_bytes": 4_000_000}).stream()
    for _ in range(90):
        stream.run({"x": np.ones(3000, np.float32)})
    with pytest.raises(weftnn.Error, match=r'output "present".*tensor_bytes'):
        stream.run({"x": np.ones(800_000, np.float32)})
    stream.run({"x": np.ones(10, np.float32)})
    assert stream.state("past").tolist() == [1] * 270_010


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"carry": {"z": "x"}}, 'the model has no output "z"; it has "y", "present_key", "present_value"'),
        ({"carry": {"y": "past_key"}}, r'output "y" is float32\[\?,\?,\?\], so cannot be carried to input "past_key"'),
        ({"carry": {"present_key": "past_key", "present_value": "past_key"}}, 'both carried to input "past_key"'),
        ({"state_type": "int8"}, "state_type is int8, but must be float16"),
        ({"last_only": ["present_key"]}, "is carried, so cannot be in last_only"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(weftnn.Error, match=message):
        load(MODELS["concat"]).stream(**options)


def test_a_model_without_usual_names_needs_carry():
    model = load(parse("(float[2] in_0) => (float[2] out_0)", "out_0 = Cos(in_0)"))
    with pytest.raises(weftnn.Error, match="say which are with `carry`"):
        model.stream()
    stream = model.stream({"out_0": "in_0"})
    assert stream.run({}) == {}
    assert stream.state("in_0").tolist() == [1, 1]


def test_an_output_that_outgrows_its_input_is_refused_before_it_is_kept():
    model = parse("(float[?] x, float[2] past) => (float[?] present)", "present = Neg(x)")
    stream = load(model).stream()
    with pytest.raises(weftnn.Error, match=r'carrying output "present": input "past" is float32\[3\]'):
        stream.run({"x": np.ones(3, np.float32)})
    stream.run({"x": np.ones(2, np.float32)})
    assert stream.state("past").tolist() == [-1, -1]


@on_each_backend
@pytest.mark.parametrize("name", ["grouped_query", "grouped_query_in_slots", "tensor_scatter"])
def test_one_buffer_can_be_both_past_and_present(name, backend):
    model = load(MODELS[name], backend)
    by_hand = ByHand(model)
    by_hand.past = {key: np.zeros((2, HEADS, POSITIONS, FEATURES), np.float32) for key in by_hand.past}
    buffers = {key: past.copy() for key, past in by_hand.past.items()}
    for seen, count in [(0, 4), (4, 1)]:
        inputs = step(model, seen, count)
        out = {key.replace("past", "present"): past for key, past in buffers.items()} | {"y": inputs["x"].copy()}
        np.testing.assert_array_equal(model.run(inputs | buffers, out=out)["y"], by_hand.run(inputs))
        np.testing.assert_array_equal(buffers["past_key"], by_hand.past["past_key"])


def test_a_shared_buffer_is_read_as_it_was():
    model = load(
        parse(
            "(float[4] a, float[4] other) => (float[4] b, float[4] change)",
            "b = ScatterElements(a, index, nine)   change = Sub(b, a)",
            index=np.array([1]),
            nine=np.float32([9]),
        )
    )
    a, change = np.float32([1, 2, 3, 4]), np.empty(4, np.float32)
    model.run({"a": a, "other": a.copy()}, out={"b": a, "change": change})
    assert (a.tolist(), change.tolist()) == ([1, 9, 3, 4], [0, 7, 0, 0])
    with pytest.raises(weftnn.Error, match="are given the same memory"):
        model.run({"a": a, "other": a}, out={"b": a, "change": change})


def test_recurrent_state_can_be_one_buffer():
    state, x = np.float32([[[1, 2, 3, 4]]] * 2), np.ones((1, 4), np.float32)
    expected = np.tanh(state + x)
    load(RECURRENT).run({"x": x, "state": state}, out={"y": x.copy(), "stateN": state})
    np.testing.assert_allclose(state, expected, atol=1e-6)


def test_the_manual(source_dir, tmp_path, monkeypatch):
    model = parse(
        "(float[batch, ?] x, float[batch, length] past) => (float[batch] y, float[batch, ?] present)",
        "present = Concat<axis=1>(past, x)   y = ReduceSum<keepdims=0>(present, axes)",
        axes=np.array([1]),
    )
    (tmp_path / "decoder.onnx").write_bytes(model)
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testfile(str(source_dir / "docs/streams.md"), module_relative=False)
    assert attempted > 0
    assert failed == 0
