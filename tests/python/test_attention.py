"""ONNX's attention operators are one step each, and store neither their scores nor a mask."""

import re

import numpy as np
import pytest
from cli_support import output_of
from onnx_support import load, model_of, on_each_backend, save, weights

HEADS = "float[2,4,1024,32] q, float[2,4,1024,32] k, float[2,4,1024,32] v"
TOKENS = "float[2,1024,128] q, float[2,1024,128] k, float[2,1024,128] v"
GROUPED = "com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=4, local_window_size=100, softcap=30.0>"


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        (HEADS, "y = Attention<is_causal=1>(q, k, v)"),
        (HEADS, "y = Attention<is_causal=1, left_window_size=64>(q, k, v)"),
        (HEADS + ", bool[2,1,1,1024] mask", "y = Attention<is_causal=1>(q, k, v, mask)"),
        (HEADS + ", float[2,4,1,1024] bias", "y = Attention<is_causal=1>(q, k, v, bias)"),
        (TOKENS, "y = com.microsoft.MultiHeadAttention<num_heads=4, unidirectional=1>(q, k, v)"),
        (TOKENS, f"y, keys, values = {GROUPED}(q, k, v, , , lasts, total)"),
    ],
)
def test_at_1024_tokens(tmp_path, inputs, node):
    model = model_of(f"({inputs}) => (float[] y) {{ {node} }}", 25, lasts=np.int32([1023, 1023]), total=np.int32(1024))
    text = output_of("inspect", save(tmp_path / "net.onnx", model), "--ir", "--plan")
    assert len(re.findall(r"^attention -> ", text, re.MULTILINE)) == 1
    size, unit = re.search(r"^arena: ([\d.]+) (\w+)", text, re.MULTILINE).groups()
    assert float(size) * {"B": 1, "kB": 1e3, "MB": 1e6}[unit] < 8e6
    # The search for queries that see no key evaluates the mask inside its reduction.
    squares = re.findall(r"= (?:map|contract).*1024,1024\]", text)
    assert len(squares) == len(re.findall(r"^reduce -> float32\[.*1024\]", text, re.MULTILINE))


PAST = "float16[1,2,500,32] past_k, float16[1,2,500,32] past_v"
NEW_HEADS = "float16[1,4,1,32] q, float16[1,2,1,32] k, float16[1,2,1,32] v"
NEW_TOKEN = "float16[1,1,128] q, float16[1,1,64] k, float16[1,1,64] v"
JOINED = "keys = Concat<axis=2>(past_k, key) values = Concat<axis=2>(past_v, v)"
SCATTERED = "keys = TensorScatter(past_k, key, place) values = TensorScatter(past_v, v, place)"
SHARED_HEADS = "com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2"


@pytest.mark.parametrize(
    ("inputs", "nodes"),
    [
        (NEW_HEADS, "y, keys, values = Attention(q, key, v, , past_k, past_v)"),
        (NEW_HEADS, f"{JOINED} y = Attention(q, keys, values)"),
        (NEW_HEADS, f"{SCATTERED} y = Attention(q, keys, values, , , , count)"),
        (NEW_TOKEN, f"y, keys, values = {SHARED_HEADS}>(q, key, v, past_k, past_v, last, total)"),
    ],
)
def test_a_float16_cache_is_not_widened(tmp_path, inputs, nodes):
    text = f"({inputs}, {PAST}) => (float16[] y, float16[] keys, float16[] values) {{ key = Tanh(k) {nodes} }}"
    model = model_of(text, 25, place=[99], count=[100], last=np.int32([500]), total=np.int32(501))
    plan = output_of("inspect", save(tmp_path / "net.onnx", model), "--plan")
    assert "keys: in place, values: in place" in plan
    assert not re.findall(r"-> float32\[\S*50[01]", plan)


@on_each_backend
@pytest.mark.parametrize(
    ("inputs", "nodes"),
    [
        (NEW_HEADS, f"{SCATTERED} y = Attention<is_causal=1, left_window_size=19>(q, keys, values, , , , count)"),
        (
            NEW_TOKEN,
            f"y, keys, values = {SHARED_HEADS}, local_window_size=20>(q, key, v, past_k, past_v, last, total)",
        ),
    ],
)
def test_unused_slots_of_a_cache_are_not_read(tmp_path, backend, inputs, nodes):
    text = f"({inputs}, {PAST}) => (float16[] y) {{ key = Identity(k) {nodes} }}".replace("float16", "float")
    model = model_of(text, 25, place=[99], count=[100], last=np.int32([99]), total=np.int32(500))
    query, keys, values = weights(2, 2, 32), weights(2, 20, 32), weights(2, 21, 32)[:, 1:]
    past = np.full((2, 1, 2, 500, 32), np.nan, np.float32)
    past[:, 0, :, 80:99] = keys[:, :-1], values[:, :-1]
    shape = (1, -1, 1, 32) if inputs == NEW_HEADS else (1, 1, -1)
    news = {"q": query, "k": keys[:, -1], "v": values[:, -1]}
    given = {name: rows.reshape(shape).copy() for name, rows in news.items()} | {"past_k": past[0], "past_v": past[1]}

    terms = np.exp(query @ keys.swapaxes(1, 2) / np.sqrt(32))
    expected = terms / terms.sum(-1, keepdims=True) @ values
    np.testing.assert_allclose(load(tmp_path, model, backend).run(given)["y"], expected.reshape(shape), atol=1e-6)
