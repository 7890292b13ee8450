"""Times layers of random shapes beside ONNX Runtime, and lists the worst.

Half of them run alone. The others run between two narrow 1x1 convolutions, in the layout that a network gives them.
"""

import math
import random
import re
import statistics
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.engines import ONNX_RUNTIME, WEFT
from bench.job import Job, aligned_copies
from bench.networks.writer import Attribute, Writer, zeros_for
from bench.race import Race, Result
from bench.report import duration, option_parser, positive, print_conditions, print_table, thread_count

ENGINES = [WEFT, ONNX_RUNTIME]
BURST_SECONDS = 0.005
MOST_ELEMENTS = 4 << 20
MULTIPLY_ADDS = range(200_000, 1_500_000_000)
NARROW = 8  # The channels before the first 1x1 convolution, and after the last.

CHANNELS = (1, 3, 4, 8, 12, 16, 24, 32, 40, 48, 64, 72, 96, 128, 144, 192, 256, 320, 512, 672, 960)
EXTENTS = {1: (50, 333, 1000, 8000, 32000), 2: (4, 7, 10, 14, 20, 28, 33, 56, 80, 112, 160), 3: (4, 7, 14, 28)}
FILTERS = {1: (1, 3, 5, 7, 11, 31), 2: (1, 3, 3, 3, 5, 7, 9), 3: (1, 3, 3, 5)}


@dataclass(frozen=True)
class Layer:
    op_type: str
    shape: Sequence[int]  # Of its input.
    channels: int  # Of its output.
    terms: int  # Of each of the input's elements, roughly.
    weights: Sequence[Sequence[int]] = ()
    attributes: dict[str, Attribute] = field(default_factory=dict)

    def __str__(self) -> str:
        settings = (f"{key}={value}" for key, value in self.attributes.items() if key not in ("pads", "output_padding"))
        words = [self.op_type, self.shape, *self.weights[:1], *settings]
        return " ".join(str(word).replace(" ", "") for word in words if not re.search(r"=(1|\[1(, 1)*\])$", str(word)))


def image(draw: random.Random, channels: int) -> list[int]:
    rank = draw.choice((1, 2, 2, 2, 2, 3))
    extents = [draw.choice(EXTENTS[rank])] * rank
    if rank == 3:
        extents[0] = draw.choice((1, 2, 8, 16))
    return [draw.choice((1, 1, 1, 4)), channels, *extents]


def convolution(draw: random.Random, inputs: int, outputs: int, groups: int = 1) -> Layer:
    shape = image(draw, inputs)
    rank = len(shape) - 2
    taps = [draw.choice(FILTERS[rank][groups == inputs :])] * rank
    if rank > 1 and draw.random() < 0.15:
        taps[draw.randrange(rank)] = 1
    stride, dilation = draw.choice(((1, 1),) * 6 + ((2, 1), (2, 1), (1, 2), (1, 12)))
    pads = [size // 2 * dilation for size in taps] * 2
    attributes: dict[str, Attribute] = {"group": groups, "strides": [stride] * rank, "dilations": [dilation] * rank}
    terms = outputs // groups * math.prod(taps) // stride**rank
    return Layer(
        "Conv", shape, outputs, terms, [[outputs, inputs // groups, *taps], [outputs]], attributes | {"pads": pads}
    )


def dense(draw: random.Random) -> Layer:
    return convolution(draw, draw.choice(CHANNELS), draw.choice(CHANNELS))


def grouped(draw: random.Random) -> Layer:
    groups, width = draw.choice((2, 4, 8, 32)), draw.choice((2, 4, 8, 16, 24, 64))
    return convolution(draw, groups * width, groups * width * draw.choice((1, 1, 2)), groups)


def depthwise(draw: random.Random) -> Layer:
    channels = draw.choice(CHANNELS[1:])
    return convolution(draw, channels, channels * draw.choice((1, 1, 1, 1, 2, 3, 4)), channels)


def transposed(draw: random.Random) -> Layer:
    inputs, outputs = draw.choice(CHANNELS), draw.choice(CHANNELS[:14])
    shape = image(draw, inputs)
    rank = len(shape) - 2
    size, stride = draw.choice(((2, 2), (3, 2), (4, 2), (3, 1), (16, 8) if rank == 1 else (4, 4)))
    attributes: dict[str, Attribute] = {"strides": [stride] * rank, "pads": [(size - stride) // 2] * 2 * rank}
    weights = [[inputs, outputs, *[size] * rank], [outputs]]
    return Layer("ConvTranspose", shape, outputs, outputs * size**rank, weights, attributes)


def pooling(draw: random.Random) -> Layer:
    shape = image(draw, draw.choice(CHANNELS))
    rank = len(shape) - 2
    size, stride = draw.choice(((2, 2), (3, 2), (3, 1), (5, 1)))
    shape[2:] = [max(extent, size) for extent in shape[2:]]
    attributes: dict[str, Attribute] = {"kernel_shape": [size] * rank, "strides": [stride] * rank}
    attributes["pads"] = [(size - 1) // 2] * 2 * rank
    return Layer(draw.choice(("MaxPool", "AveragePool")), shape, shape[1], size**rank, (), attributes)


def normalization(draw: random.Random) -> Layer:
    channels = draw.choice(CHANNELS)
    return Layer("InstanceNormalization", image(draw, channels), channels, 4, [[channels], [channels]])


def matmul(draw: random.Random) -> Layer:
    m, k, n = draw.choice((1, 2, 5, 16, 50, 197, 1500)), 4 * draw.choice(CHANNELS), draw.choice(CHANNELS) * 3
    return Layer("MatMul", [m, k], n, n, [[k, n]])


KINDS: Sequence[Callable[[random.Random], Layer]] = (
    *(dense, dense, dense, grouped, depthwise, depthwise),
    *(transposed, pooling, normalization, matmul),
)


def draw_layer(seed: int) -> Layer:
    draw = random.Random(seed)
    while True:
        layer = KINDS[seed % len(KINDS)](draw)
        elements = math.prod(layer.shape)
        largest = elements * max(layer.channels // layer.shape[1], 1)
        sizes = [largest * (8 if layer.op_type == "ConvTranspose" else 1), *map(math.prod, layer.weights)]
        if max(sizes) <= MOST_ELEMENTS and elements * layer.terms in MULTIPLY_ADDS:
            return layer


def write(layer: Layer, is_inside: bool, path: Path) -> Job:
    graph = Writer()
    batch, channels, *extents = layer.shape

    def pointwise(x: str, inputs: int, outputs: int) -> str:
        return graph.node("Conv", x, graph.weight([outputs, inputs, *[1] * len(extents)], inputs**-0.5))

    x = graph.input("input", graph.normal([batch, NARROW if is_inside else channels, *extents]))
    if is_inside:
        x = graph.node("Relu", pointwise(x, NARROW, channels))
    x = graph.node(layer.op_type, x, *(graph.weight(shape, 0.1) for shape in layer.weights), **layer.attributes)
    graph.output("output", pointwise(graph.node("Relu", x), layer.channels, NARROW) if is_inside else x)
    model, _ = graph.finish("layer")
    path.write_bytes(model.SerializeToString())
    return Job(path, aligned_copies(graph.examples), {"output": zeros_for(model.graph.output[0])})


def main() -> None:
    parser = option_parser(__doc__, rounds=5)
    parser.add_argument("--count", type=positive, default=400, help="default: 400")
    parser.add_argument("--seeds", type=int, nargs="+", help="instead of the first --count")
    parser.add_argument("--worst", type=positive, default=15, metavar="N", help="how many to list; default: 15")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave each layer's ONNX file here")
    options = parser.parse_args()

    print_conditions(ENGINES, options.rounds)
    results: dict[str, Result] = {}
    for seed in options.seeds or range(options.count):
        layer = draw_layer(seed)
        is_inside = seed // len(KINDS) % 2 == 1 and layer.op_type != "MatMul"
        with tempfile.TemporaryDirectory() as scratch:
            job = write(layer, is_inside, Path(options.keep or scratch, f"{seed}.onnx"))
            label = f"{seed}: {layer}{', inside' if is_inside else ''}"
            results[label] = Race(job, ENGINES, options.threads).measure(options.rounds, BURST_SECONDS)
    for threads in options.threads:
        speeds = {label: result.weft_speed(threads) for label, result in results.items()}
        rows = [
            [label, f"{speeds[label]:.2f}", *(duration(results[label].median((e, threads))) for e in ENGINES)]
            for label in sorted(speeds, key=speeds.__getitem__)[: options.worst]
        ]
        print_table(f"The worst layers, {thread_count(threads)}", ["Layer", "Speed", *(e.name for e in ENGINES)], rows)
        mean, slow = statistics.geometric_mean(speeds.values()), sum(speed < 0.8 for speed in speeds.values())
        print(f"\nThe geometric mean of {len(speeds)} layers is {mean:.2f}, and {slow} are below 0.8.")


if __name__ == "__main__":
    main()
