"""ONNX's attention operators are one step each, and store neither their scores nor a mask."""

import re

import numpy as np
import pytest
from cli_support import output_of
from onnx_support import model_of, save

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
