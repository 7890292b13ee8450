"""Writes the weights of a Llama graph from onnxruntime-genai's builder as GGUF, without quantising them again."""

import json
from pathlib import Path

import gguf
import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import numpy_helper

from bench.job import Array, Arrays

TYPES = gguf.GGMLQuantizationType


def matrix(tensors: Arrays, name: str) -> tuple[Array, gguf.GGMLQuantizationType]:
    """A row for each output. A block of Q4_0 or Q8_0 is a float16 scale, and then 32 codes."""
    name += ".MatMul.weight"
    if name in tensors:
        return tensors[name].T, TYPES.F16
    if f"{name}_Q4" in tensors:
        # Byte i holds the codes 2i and 2i + 1 in ONNX, but i and i + 16 in GGUF.
        pairs = tensors[f"{name}_Q4"]
        codes = np.stack([pairs & 15, pairs >> 4], axis=-1).reshape(*pairs.shape[:2], 32)
        codes, kind = codes[..., :16] | codes[..., 16:] << 4, TYPES.Q4_0
    else:
        codes, kind = tensors[f"{name}_Q8"] ^ 128, TYPES.Q8_0  # From a zero point of 128 to two's complement.
    scales = tensors[f"{name}_scales"].reshape(*codes.shape[:2], 1)
    halves = scales.astype(np.float16)
    if not np.allclose(halves, scales, rtol=0, atol=np.finfo(np.float16).smallest_subnormal):
        raise ValueError(f"the scales of {name} do not fit float16, so GGUF cannot hold the same values")
    return np.concatenate([halves.view(np.uint8), codes], axis=-1).reshape(len(codes), -1), kind


def interleave_halves(rows: Array, heads: int) -> Array:
    """The graph rotates a head's element i with i + half, and llama.cpp rotates neighbours."""
    return rows.reshape(heads, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


def write_gguf(repository: str, source: Path, path: Path) -> None:
    """It has no tokenizer, which the other engines do not load either. The head is the embedding."""
    config = json.loads(Path(hf_hub_download(repository, "config.json")).read_bytes())
    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(source).graph.initializer}
    layers, width = config["num_hidden_layers"], config["hidden_size"]
    heads, key_heads = config["num_attention_heads"], config["num_key_value_heads"]

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(layers)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(key_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    def add(name: str, rows: Array, kind: gguf.GGMLQuantizationType) -> None:
        writer.add_tensor(f"{name}.weight", np.ascontiguousarray(rows), raw_dtype=kind)

    def add_norm(name: str, original: str) -> None:
        add(name, tensors[f"{original}.weight"].astype(np.float32), TYPES.F32)

    add("token_embd", *matrix(tensors, "lm_head"))
    add_norm("output_norm", f"model.layers.{layers}.final_norm_layernorm")
    for index in range(layers):
        block, layer = f"blk.{index}", f"model.layers.{index}"
        packed, kind = matrix(tensors, f"{layer}.attn.qkv_proj")
        queries, keys, values = np.split(packed, [width, width + width // heads * key_heads])
        add_norm(f"{block}.attn_norm", f"{layer}.input_layernorm")
        add(f"{block}.attn_q", interleave_halves(queries, heads), kind)
        add(f"{block}.attn_k", interleave_halves(keys, key_heads), kind)
        add(f"{block}.attn_v", values, kind)
        add(f"{block}.attn_output", *matrix(tensors, f"{layer}.attn.o_proj"))
        add_norm(f"{block}.ffn_norm", f"{layer}.post_attention_layernorm")
        for part in ("gate", "up", "down"):
            add(f"{block}.ffn_{part}", *matrix(tensors, f"{layer}.mlp.{part}_proj"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
