"""The networks as PyTorch modules with seeded weights, each in the form that PyTorch runs fastest."""

from collections.abc import Callable
from typing import Any

import torch
import torchvision
from torch import nn
from torch.fx.experimental.optimization import fuse
from torch.nn import functional

Network = tuple[Any, tuple[Any, ...]]  # A module and its inputs.


def classifier(build: Callable[[], Any], batch: int) -> Network:
    """Batch normalisation learns the scale of some images, as in training, and is then folded into the convolutions."""
    model = build().cuda()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
    model(torch.randn(8, 3, 224, 224, device="cuda"))
    return fuse(model.eval()), (torch.randn(batch, 3, 224, 224, device="cuda"),)


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed_forward = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Any, mask: Any) -> Any:
        batch, tokens, width = map(int, x.shape)
        heads = self.project(x).reshape(batch, tokens, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(heads[0], heads[1], heads[2], mask)
        x = self.first_norm(x + self.mix(mixed.transpose(1, 2).reshape(batch, tokens, width)))
        return self.second_norm(x + self.feed_forward(x))


class Encoder(nn.Module):
    def __init__(self, vocabulary: int, tokens: int, width: int, heads: int, depth: int) -> None:
        super().__init__()
        self.words, self.norm = nn.Embedding(vocabulary, width), nn.LayerNorm(width)
        self.positions = nn.Parameter(torch.randn(tokens, width))
        self.layers = nn.ModuleList(EncoderLayer(width, heads) for _ in range(depth))

    def forward(self, words: Any, is_word: Any) -> Any:
        mask = (1 - is_word[:, None, None, :].float()) * -1e30
        x = self.norm(self.words(words) + self.positions)
        for layer in self.layers:
            x = layer(x, mask)
        return x


def minilm_l6(batch: int) -> Network:
    vocabulary, tokens = 30522, 128
    words = torch.randint(vocabulary, (batch, tokens), device="cuda")
    return Encoder(vocabulary, tokens, width=384, heads=12, depth=6).cuda().eval(), (words, torch.ones_like(words))


NETWORKS: dict[str, Callable[[int], Network]] = {
    "resnet_50": lambda batch: classifier(torchvision.models.resnet50, batch),
    "mobilenet_v2": lambda batch: classifier(torchvision.models.mobilenet_v2, batch),
    "minilm_l6": minilm_l6,
}
