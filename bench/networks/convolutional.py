"""Convolutional classifiers of images, with batch normalisation folded into the convolutions."""

from collections.abc import Callable, Sequence

from bench.networks.writer import Writer

IMAGE = (1, 3, 224, 224)
# Gains that keep the activations near 1 through all layers, as training would.
BEFORE_RELU = 2**0.5
BEFORE_SUM = 0.3


def conv(
    graph: Writer, x: str, inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1, gain: float = 1
) -> str:
    terms = inputs // groups * size * size
    return graph.node(
        "Conv",
        x,
        graph.weight([outputs, inputs // groups, size, size], gain / terms**0.5),
        graph.weight([outputs], 0.1),
        dilations=[1, 1],
        group=groups,
        kernel_shape=[size, size],
        pads=[size // 2] * 4,
        strides=[stride, stride],
    )


def conv_relu(graph: Writer, x: str, inputs: int, outputs: int, size: int, stride: int = 1) -> str:
    return graph.node("Relu", conv(graph, x, inputs, outputs, size, stride, gain=BEFORE_RELU))


def conv_relu6(graph: Writer, x: str, inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> str:
    y = conv(graph, x, inputs, outputs, size, stride, groups, gain=BEFORE_RELU)
    return graph.node("Clip", y, graph.scalar(0), graph.scalar(6))


def pool_and_classify(graph: Writer, x: str, channels: int) -> None:
    graph.classifier(graph.node("Flatten", graph.node("GlobalAveragePool", x), axis=1), channels)


def inverted_residual(graph: Writer, x: str, inputs: int, outputs: int, expansion: int, stride: int) -> str:
    wide = inputs * expansion
    y = conv_relu6(graph, x, inputs, wide, 1) if expansion > 1 else x
    y = conv_relu6(graph, y, wide, wide, 3, stride, groups=wide)
    if stride == 1 and inputs == outputs:
        return graph.node("Add", x, conv(graph, y, wide, outputs, 1, gain=BEFORE_SUM))
    return conv(graph, y, wide, outputs, 1)


def mobilenet_v2(graph: Writer, image: Sequence[int] = IMAGE, width: float = 1) -> None:
    # Expansion, output channels, blocks, and the first block's stride.
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    channels = round(32 * width)
    x = conv_relu6(graph, graph.input("input", graph.normal(image)), 3, channels, 3, stride=2)
    for expansion, outputs, blocks, stride in stages:
        for block in range(blocks):
            x = inverted_residual(graph, x, channels, round(outputs * width), expansion, stride if block == 0 else 1)
            channels = round(outputs * width)
    pool_and_classify(graph, conv_relu6(graph, x, channels, 1280, 1), 1280)


def basic_branch(graph: Writer, x: str, inputs: int, outputs: int, stride: int) -> str:
    return conv(graph, conv_relu(graph, x, inputs, outputs, 3, stride), outputs, outputs, 3, gain=BEFORE_SUM)


def bottleneck_branch(graph: Writer, x: str, inputs: int, outputs: int, stride: int) -> str:
    narrow = outputs // 4
    y = conv_relu(graph, conv_relu(graph, x, inputs, narrow, 1), narrow, narrow, 3, stride)
    return conv(graph, y, narrow, outputs, 1, gain=BEFORE_SUM)


def resnet(
    graph: Writer,
    branch: Callable[[Writer, str, int, int, int], str],
    first_width: int,
    depths: Sequence[int],
    image: Sequence[int],
) -> None:
    channels = 64
    x = conv_relu(graph, graph.input("input", graph.normal(image)), 3, channels, 7, stride=2)
    x = graph.node("MaxPool", x, ceil_mode=0, dilations=[1, 1], kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for stage, depth in enumerate(depths):
        outputs = first_width << stage
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            y = branch(graph, x, channels, outputs, stride)
            shortcut = x if channels == outputs else conv(graph, x, channels, outputs, 1, stride)
            x = graph.node("Relu", graph.node("Add", y, shortcut))
            channels = outputs
    pool_and_classify(graph, x, channels)


def resnet_18(graph: Writer, image: Sequence[int] = IMAGE) -> None:
    resnet(graph, basic_branch, 64, [2, 2, 2, 2], image)


def resnet_50(graph: Writer, image: Sequence[int] = IMAGE) -> None:
    resnet(graph, bottleneck_branch, 256, [3, 4, 6, 3], image)
