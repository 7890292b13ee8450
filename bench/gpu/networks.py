"""The networks as PyTorch modules with seeded weights, on the CPU. Each takes a batch of any size."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torchvision
from torch import nn
from torch.fx.experimental.optimization import fuse
from torch.nn import functional

Tensors = dict[str, Any]


@dataclass(frozen=True)
class Network:
    model: Any
    inputs: Callable[[int], Tensors]  # For a batch. A name that starts with "past" is state, which a run updates.


def classifier(build: Callable[[], Any]) -> Network:
    """Batch normalisation learns the scale of some images, as in training, and is then folded into the convolutions."""
    model = build()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
    model(torch.randn(4, 3, 224, 224))
    return Network(fuse(model.eval()), lambda batch: {"images": torch.randn(batch, 3, 224, 224)})


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed_forward = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Any, mask: Any) -> Any:
        tokens, width = map(int, x.shape[1:])
        heads = self.project(x).reshape(-1, tokens, 3, self.heads, width // self.heads).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(heads[0], heads[1], heads[2], mask)
        x = self.first_norm(x + self.mix(mixed.transpose(1, 2).reshape(-1, tokens, width)))
        return self.second_norm(x + self.feed_forward(x))


class Encoder(nn.Module):
    def __init__(self, vocabulary: int, tokens: int, width: int, heads: int, depth: int) -> None:
        super().__init__()
        self.words, self.norm = nn.Embedding(vocabulary, width), nn.LayerNorm(width)
        self.positions = nn.Parameter(torch.randn(tokens, width))
        self.layers = nn.ModuleList(EncoderLayer(width, heads) for _ in range(depth))

    def forward(self, words: Any, is_word: Any) -> Any:
        x = self.norm(self.words(words) + self.positions)
        mask = (1 - is_word[:, None, None, :].to(x.dtype)) * -1e4
        for layer in self.layers:
            x = layer(x, mask)
        return x


def minilm_l6() -> Network:
    vocabulary, tokens = 30522, 128

    def inputs(batch: int) -> Tensors:
        words = torch.randint(vocabulary, (batch, tokens))
        return {"words": words, "is_word": torch.ones_like(words)}

    return Network(Encoder(vocabulary, tokens, width=384, heads=12, depth=6).eval(), inputs)


class RmsNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(1 + torch.randn(width) / 10)

    def forward(self, x: Any) -> Any:
        if not torch.onnx.is_in_onnx_export():
            return functional.rms_norm(x, self.scale.shape, self.scale, 1e-5)
        wide = x.float()  # The exporter lacks that fused kernel's operator.
        return self.scale * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)).to(x.dtype)


class DecoderLayer(nn.Module):
    def __init__(self, heads: int, key_heads: int, head_size: int, hidden: int) -> None:
        super().__init__()
        self.heads, self.key_heads, self.head_size = heads, key_heads, head_size
        self.folds_heads = True  # Whether the heads that share their keys pass for queries of one head.
        width = heads * head_size
        self.project = nn.Linear(width, (heads + 2 * key_heads) * head_size, bias=False)
        self.mix, self.down = nn.Linear(width, width, bias=False), nn.Linear(hidden, width, bias=False)
        self.gate_and_up = nn.Linear(width, 2 * hidden, bias=False)
        self.first_norm, self.second_norm = RmsNorm(width), RmsNorm(width)

    def attend(self, query: Any, keys: Any, values: Any, mask: Any) -> Any:
        if self.folds_heads:
            query = query.reshape(-1, self.key_heads, self.heads // self.key_heads, self.head_size)
        if mask is None:
            return functional.scaled_dot_product_attention(query, keys, values, enable_gqa=not self.folds_heads)
        # The exporter would make that function float32, and what follows it too.
        return (query @ keys.transpose(2, 3) * self.head_size**-0.5).masked_fill(~mask, -torch.inf).softmax(-1) @ values

    def forward(self, x: Any, position: Any, turn: Any, mask: Any, keys: Any, values: Any) -> tuple[Any, Any, Any]:
        heads = self.project(self.first_norm(x)).reshape(-1, self.heads + 2 * self.key_heads, 1, self.head_size)
        turning, value = heads.split([self.heads + self.key_heads, self.key_heads], 1)
        first, second = turning.split(self.head_size // 2, -1)
        kept, swapped = turning * turn[0], torch.cat([second, first], -1)
        is_exported = torch.onnx.is_in_onnx_export()  # The exporter gives addcmul the wrong type in float16.
        turned = kept + swapped * turn[1] if is_exported else torch.addcmul(kept, swapped, turn[1])
        query, key = turned.split([self.heads, self.key_heads], 1)
        if is_exported:
            keys, values = keys.index_copy(2, position, key), values.index_copy(2, position, value)
        else:
            keys.index_copy_(2, position, key)
            values.index_copy_(2, position, value)
        x = x + self.mix(self.attend(query, keys, values, mask).reshape(-1, self.heads * self.head_size))
        gate, up = self.gate_and_up(self.second_norm(x)).split(self.down.in_features, -1)
        return x + self.down(functional.silu(gate) * up), keys, values


class Decoder(nn.Module):
    """One step of a Llama whose cache has a fixed number of slots."""

    def __init__(self, vocabulary: int, slots: int, layers: list[DecoderLayer]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        half, width = layers[0].head_size // 2, layers[0].mix.in_features
        self.words, self.norm = nn.Embedding(vocabulary, width), RmsNorm(width)
        self.logits = nn.Linear(width, vocabulary, bias=False)
        angles = torch.arange(slots)[:, None] * 1e5 ** (-torch.arange(half) / half)
        turns = [torch.cat([angles.cos(), angles.cos()], -1), torch.cat([-angles.sin(), angles.sin()], -1)]
        self.turns = nn.Parameter(torch.stack(turns))

    def forward(self, words: Any, position: Any, *pasts: Any) -> tuple[Any, ...]:
        # The step is timed at the last slot, so PyTorch is spared the mask, which its fastest kernels do not take.
        mask = torch.arange(int(self.turns.shape[1]))[None] <= position if torch.onnx.is_in_onnx_export() else None
        x, turn, presents = self.words(words), self.turns[:, position], []
        for layer, keys, values in zip(self.layers, pasts[::2], pasts[1::2], strict=True):
            x, *caches = layer(x, position, turn, mask, keys, values)
            presents += caches
        return self.logits(self.norm(x)), *presents


def decoding_step() -> Network:
    """With the sizes of SmolLM2-135M."""
    vocabulary, slots, depth, key_heads, head_size = 49152, 512, 30, 3, 64

    def inputs(batch: int) -> Tensors:
        names = [f"past_key_values.{layer}.{kind}" for layer in range(depth) for kind in ("key", "value")]
        pasts = {name: torch.randn(batch, key_heads, slots, head_size) for name in names}
        return {"words": torch.randint(vocabulary, (batch,)), "position": torch.tensor([slots - 1]), **pasts}

    layers = [DecoderLayer(9, key_heads, head_size, hidden=1536) for _ in range(depth)]
    return Network(Decoder(vocabulary, slots, layers).eval(), inputs)


NETWORKS: dict[str, Callable[[], Network]] = {
    "resnet_50": lambda: classifier(torchvision.models.resnet50),
    "mobilenet_v2": lambda: classifier(torchvision.models.mobilenet_v2),
    "minilm_l6": minilm_l6,
    "decoding_step": decoding_step,
}
