"""A text encoder, an image encoder and one step of a text decoder, each for a batch of one."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx

from bench.networks.writer import Writer

HEADS_FIRST = [0, 2, 1, 3]


@dataclass(frozen=True)
class Layers:
    """The parts of a transformer, on activations of shape [1, tokens, width]."""

    graph: Writer
    tokens: int
    width: int
    heads: int
    epsilon: float

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    def embed(self, indices: str, count: int) -> str:
        return self.graph.node("Gather", self.graph.weight([count, self.width], 0.05), indices)

    def linear(self, x: str, inputs: int, outputs: int) -> str:
        product = self.graph.node("MatMul", x, self.graph.weight([inputs, outputs], inputs**-0.5))
        return self.graph.node("Add", self.graph.weight([outputs], 0.1), product)

    def norm(self, x: str) -> str:
        scale, bias = self.graph.weight([self.width], 0.1, mean=1), self.graph.weight([self.width], 0.1)
        return self.graph.node("LayerNormalization", x, scale, bias, axis=-1, epsilon=self.epsilon)

    def feed_forward(self, x: str, activation: Callable[[Writer, str], str]) -> str:
        hidden = activation(self.graph, self.linear(x, self.width, 4 * self.width))
        return self.linear(hidden, 4 * self.width, self.width)

    def split_heads(self, x: str, order: list[int]) -> str:
        heads = self.graph.reshape(x, [1, self.tokens, self.heads, self.head_width])
        return self.graph.node("Transpose", heads, perm=order)

    def attend(self, queries: str, transposed_keys: str, values: str, mask: str | None) -> str:
        node = self.graph.node
        scores = node("Div", node("MatMul", queries, transposed_keys), self.graph.scalar(self.head_width**0.5))
        weights = node("Softmax", node("Add", scores, mask) if mask else scores, axis=-1)
        mixed = node("Transpose", node("MatMul", weights, values), perm=HEADS_FIRST)
        return self.linear(self.graph.reshape(mixed, [1, self.tokens, self.width]), self.width, self.width)

    def self_attention(self, x: str, mask: str | None = None) -> str:
        queries, transposed_keys, values = (
            self.split_heads(self.linear(x, self.width, self.width), order)
            for order in (HEADS_FIRST, [0, 2, 3, 1], HEADS_FIRST)
        )
        return self.attend(queries, transposed_keys, values, mask)

    def cached_attention(self, x: str, mask: str, layer: int, past: int) -> str:
        graph = self.graph

        def extend_cache(kind: str, new: str) -> str:
            old = graph.input(f"past_key_values.{layer}.{kind}", graph.normal([1, self.heads, past, self.head_width]))
            return graph.output(f"present.{layer}.{kind}", graph.node("Concat", old, new, axis=-2))

        projections = graph.split(self.linear(x, self.width, 3 * self.width), [self.width] * 3, axis=2)
        queries, keys, values = (self.split_heads(projection, HEADS_FIRST) for projection in projections)
        keys, values = extend_cache("key", keys), extend_cache("value", values)
        return self.attend(queries, graph.node("Transpose", keys, perm=[0, 1, 3, 2]), values, mask)


def erf_gelu(graph: Writer, x: str) -> str:
    node, scalar = graph.node, graph.scalar
    gate = node("Add", node("Erf", node("Div", x, scalar(math.sqrt(2)))), scalar(1))
    return node("Mul", node("Mul", x, gate), scalar(0.5))


def tanh_gelu(graph: Writer, x: str) -> str:
    node, scalar = graph.node, graph.scalar
    half = node("Mul", x, scalar(0.5))
    cubic = node("Add", x, node("Mul", node("Pow", x, scalar(3)), scalar(0.044715)))
    return node("Mul", half, node("Add", node("Tanh", node("Mul", cubic, scalar(math.sqrt(2 / math.pi)))), scalar(1)))


def additive_mask(graph: Writer, length: int) -> str:
    """Takes the input attention_mask, and gives 0 where it is 1 and the lowest float where it is 0."""
    mask = graph.input("attention_mask", np.ones([1, length], np.int64))
    for axis in (1, 2):
        mask = graph.node("Unsqueeze", mask, graph.integers([axis]))
    hidden = graph.node("Sub", graph.scalar(1), graph.node("Cast", mask, to=onnx.TensorProto.FLOAT))
    return graph.node("Mul", hidden, graph.scalar(float(np.finfo(np.float32).min)))


def minilm_l6(graph: Writer, tokens: int = 128) -> None:
    vocabulary = 30522
    layers = Layers(graph, tokens, width=384, heads=12, epsilon=1e-12)
    words = graph.input("input_ids", graph.random.integers(vocabulary, size=[1, tokens]))
    mask = additive_mask(graph, tokens)
    segments = graph.input("token_type_ids", np.zeros([1, tokens], np.int64))
    x = graph.node("Add", layers.embed(words, vocabulary), layers.embed(segments, 2))
    x = layers.norm(graph.node("Add", x, layers.embed(graph.integers([range(tokens)]), max(tokens, 512))))
    for _ in range(6):
        x = layers.norm(graph.node("Add", layers.self_attention(x, mask), x))
        x = layers.norm(graph.node("Add", layers.feed_forward(x, erf_gelu), x))
    graph.output("last_hidden_state", x)


def vit_b_16(graph: Writer) -> None:
    patch, patches, width = 16, 14 * 14, 768
    layers = Layers(graph, 1 + patches, width, heads=12, epsilon=1e-12)
    x = graph.node(
        "Conv",
        graph.input("pixel_values", graph.normal([1, 3, 224, 224])),
        graph.weight([width, 3, patch, patch], (3 * patch * patch) ** -0.5),
        graph.weight([width], 0.1),
        dilations=[1, 1],
        group=1,
        kernel_shape=[patch, patch],
        pads=[0] * 4,
        strides=[patch, patch],
    )
    x = graph.node("Transpose", graph.reshape(x, [1, width, patches]), perm=[0, 2, 1])
    x = graph.node("Concat", graph.weight([1, 1, width], 1), x, axis=1)
    x = graph.node("Add", x, graph.weight([1, layers.tokens, width], 0.1))
    for _ in range(12):
        x = graph.node("Add", layers.self_attention(layers.norm(x)), x)
        x = graph.node("Add", layers.feed_forward(layers.norm(x), erf_gelu), x)
    graph.classifier(graph.node("Gather", layers.norm(x), graph.integers(0), axis=1), width)


def gpt2_step(graph: Writer) -> None:
    vocabulary, past = 50257, 127
    layers = Layers(graph, tokens=1, width=768, heads=12, epsilon=1e-5)
    word = graph.input("input_ids", graph.random.integers(vocabulary, size=[1, 1]))
    mask = additive_mask(graph, past + 1)
    position = graph.input("position_ids", np.full([1, 1], past, np.int64))
    embeddings = graph.weight([vocabulary, layers.width], 0.05)  # Also the last layer's weights.
    x = graph.node("Add", graph.node("Gather", embeddings, word), layers.embed(position, 1024))
    for layer in range(12):
        x = graph.node("Add", layers.cached_attention(layers.norm(x), mask, layer, past), x)
        x = graph.node("Add", x, layers.feed_forward(layers.norm(x), tanh_gelu))
    graph.output("logits", graph.node("MatMul", layers.norm(x), graph.node("Transpose", embeddings, perm=[1, 0])))
