"""Well-known architectures that the libraries lack, written from their published descriptions."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def conv(inputs: int, outputs: int, size: int = 1, stride: int = 1, activation: type = nn.SiLU) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    norm = nn.BatchNorm2d(outputs)
    # With scales of 1, sixty untrained layers magnify a rounding until no int8 engine's result resembles float32's.
    nn.init.constant_(norm.weight, 0.4)
    return nn.Sequential(layer, norm, activation())


class Residual(nn.Sequential):
    def __init__(self, *layers: nn.Module, weight: float = 1) -> None:
        super().__init__(*layers)
        self.weight = weight

    def forward(self, x: Tensor) -> Tensor:
        return x + (super().forward(x) if self.weight == 1 else self.weight * super().forward(x))


class CrossStage(nn.Module):
    """Splits its channels, passes one half through a chain of blocks, and joins all that it has seen."""

    def __init__(self, inputs: int, outputs: int, blocks: int = 1, chain: type = nn.Sequential) -> None:
        super().__init__()
        half = outputs // 2
        self.first, self.last = conv(inputs, outputs), conv((2 + blocks) * half, outputs)
        self.blocks = nn.ModuleList(chain(conv(half, half, 3), conv(half, half, 3)) for _ in range(blocks))

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(block(parts[-1]))
        return self.last(torch.cat(parts, 1))


class Yolo(nn.Module):
    """The layers of YOLOv8n, up to its scores and the distributions of its boxes."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = conv(3, 16, 3, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(conv(width // 2, width, 3, 2), CrossStage(width, width, blocks, Residual))
            for width, blocks in ((32, 1), (64, 2), (128, 2), (256, 1))
        )
        self.before_pools, self.after_pools = conv(256, 128), conv(512, 256)
        self.upwards = nn.ModuleList([CrossStage(384, 128), CrossStage(192, 64)])
        self.shrinks = nn.ModuleList([conv(64, 64, 3, 2), conv(128, 128, 3, 2)])
        self.downwards = nn.ModuleList([CrossStage(192, 128), CrossStage(384, 256)])
        self.heads = nn.ModuleList(
            nn.ModuleList(nn.Sequential(conv(width, n, 3), conv(n, n, 3), nn.Conv2d(n, n, 1)) for n in (64, 80))
            for width in (64, 128, 256)
        )

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.stem(x)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        pooled = [self.before_pools(levels.pop())]
        for _ in range(3):
            pooled.append(functional.max_pool2d(pooled[-1], 5, 1, 2))
        merged = [self.after_pools(torch.cat(pooled, 1))]
        for stage in self.upwards:
            merged.append(stage(torch.cat([functional.interpolate(merged[-1], scale_factor=2), levels.pop()], 1)))
        features = [merged.pop()]
        for shrink, stage in zip(self.shrinks, self.downwards, strict=True):
            features.append(stage(torch.cat([shrink(features[-1]), merged.pop()], 1)))
        maps = [torch.cat([branch(x) for branch in head], 1) for head, x in zip(self.heads, features, strict=True)]
        return torch.cat([each.flatten(2) for each in maps], 2)


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256, 512)) -> None:
        super().__init__()

        def twice(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(conv(inputs, outputs, 3, 1, nn.ReLU), conv(outputs, outputs, 3, 1, nn.ReLU))

        self.encoders = nn.ModuleList(twice(*pair) for pair in pairwise((3, *widths)))
        self.enlargers = nn.ModuleList(nn.ConvTranspose2d(*pair, 2, 2) for pair in pairwise(widths[::-1]))
        self.decoders = nn.ModuleList(twice(*pair) for pair in pairwise(widths[::-1]))
        self.last = nn.Conv2d(widths[0], 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        skipped = [self.encoders[0](x)]
        for encoder in self.encoders[1:]:
            skipped.append(encoder(functional.max_pool2d(skipped[-1], 2)))
        x = skipped.pop()
        for enlarge, decoder in zip(self.enlargers, self.decoders, strict=True):
            x = decoder(torch.cat([enlarge(x), skipped.pop()], 1))
        return self.last(x).sigmoid()


class DenseBlock(nn.Module):
    def __init__(self, width: int = 64, growth: int = 32) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(width + n * growth, growth, 3, 1, 1) for n in range(4))
        self.last = nn.Conv2d(width + 4 * growth, width, 3, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        parts = [x]
        for layer in self.layers:
            parts.append(functional.leaky_relu(layer(torch.cat(parts, 1)), 0.2))
        return x + 0.2 * self.last(torch.cat(parts, 1))


def esrgan(blocks: int = 6) -> nn.Module:
    """Of the size that Real-ESRGAN uses for drawings."""

    def layer(inputs: int = 64, outputs: int = 64) -> nn.Module:
        return nn.Conv2d(inputs, outputs, 3, 1, 1)

    body = (Residual(DenseBlock(), DenseBlock(), DenseBlock(), weight=0.2) for _ in range(blocks))
    doublings = (nn.Sequential(nn.Upsample(scale_factor=2), layer(), nn.LeakyReLU(0.2)) for _ in range(2))
    return nn.Sequential(layer(3), Residual(*body, layer()), *doublings, layer(), nn.LeakyReLU(0.2), layer(outputs=3))


def style_transfer() -> nn.Module:
    """Johnson's, with instance normalisation."""

    def layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
        return nn.Conv2d(inputs, outputs, size, stride, size // 2, padding_mode="reflect")

    def normalized(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
        return nn.Sequential(layer(inputs, outputs, size, stride), nn.InstanceNorm2d(outputs, affine=True))

    down = (normalized(3, 32, 9), normalized(32, 64, stride=2), normalized(64, 128, stride=2))
    body = (Residual(normalized(128, 128), nn.ReLU(), normalized(128, 128)) for _ in range(5))
    up = (nn.Sequential(nn.Upsample(scale_factor=2), normalized(width, width // 2), nn.ReLU()) for width in (128, 64))
    return nn.Sequential(*(nn.Sequential(each, nn.ReLU()) for each in down), *body, *up, layer(32, 3, 9))


class Dlrm(nn.Module):
    def __init__(self, tables: int = 26, width: int = 64) -> None:
        super().__init__()

        def perceptron(*widths: int) -> nn.Module:
            return nn.Sequential(*(nn.Sequential(nn.Linear(*pair), nn.ReLU()) for pair in pairwise(widths)))

        self.tables = nn.ModuleList(nn.Embedding(10000, width) for _ in range(tables))
        self.register_buffer("pairs", torch.tril_indices(tables + 1, tables + 1, -1))
        self.bottom = perceptron(13, 512, 256, width)
        self.top = nn.Sequential(perceptron(width + self.pairs.shape[1], 512, 512, 256), nn.Linear(256, 1))

    def forward(self, dense: Tensor, categories: Tensor) -> Tensor:
        x = self.bottom(dense)
        features = torch.stack([x, *(table(categories[:, n]) for n, table in enumerate(self.tables))], 1)
        products = (features @ features.mT)[:, self.pairs[0], self.pairs[1]]
        return self.top(torch.cat([x, products], 1)).sigmoid()
