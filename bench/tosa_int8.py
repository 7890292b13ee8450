"""An int8 MobileNetV2 in TOSA, timed on weft and on Arm's reference model, which must agree bit for bit."""

import argparse
import math
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tosa_tools.tosa_reference_model as reference_model
import tosa_tools.tosa_serializer as tosa
from numpy.typing import NDArray

import weftnn

IMAGE = [1, 224, 224, 3]
# Of each run of inverted residual blocks: the expansion, the channels, how many blocks, and the first one's stride.
STAGES = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
WEIGHT_DEVIATION = 127 / math.sqrt(3)
INT8, INT32 = tosa.DType.INT8, tosa.DType.INT32


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: list[int]
    zero_point: int = 0


class Network:
    """Writes layers as TensorFlow Lite's converter does, with seeded weights, and scales that keep the signal alive."""

    def __init__(self, folder: Path) -> None:
        self.file = tosa.TosaSerializer(str(folder), targetMajor=1, targetMinor=0, targetPatch=0, targetDraft=False)
        self._random = np.random.default_rng(1)

    def input(self, shape: list[int]) -> Tensor:
        self.file.addInputTensor(tosa.TosaSerializerTensor("image", shape, INT8))
        return Tensor("image", shape, -1)

    def output(self, x: Tensor) -> None:
        attributes = tosa.TosaSerializerAttribute()
        attributes.IdentityAttribute()
        self.file.addOperator(tosa.Op.IDENTITY, [x.name], [self.file.addOutput(x.shape, INT8).name], attributes)

    def convolve(self, x: Tensor, channels: int | None, *, size: int = 1, stride: int = 1, relu: bool) -> Tensor:
        """Depthwise if `channels` is None."""
        _, side, _, depth = x.shape
        shape = [1, side // stride, side // stride, channels or depth]
        weights = self._random.integers(
            -127, 128, [channels, size, size, depth] if channels else [size, size, depth, 1]
        )
        terms = size * size * (depth if channels else 1)
        bias = self._random.integers(-500, 500, shape[3]) * math.isqrt(terms)
        before, after = (size - stride) // 2, (size - stride + 1) // 2
        sums = self._apply(
            *(("CONV2D", "Conv2d") if channels else ("DEPTHWISE_CONV2D", "DepthwiseConv2d")),
            [[before, after, before, after], [stride, stride], [1, 1], False, INT32],
            [x.name, self._constant(weights), self._constant(bias, INT32), *self._zero_points(x.zero_point, 0)],
            shape,
            INT32,
        )
        scales = self._random.uniform(0.8, 1.2, shape[3]) * (1.4 if relu else 0.9) / WEIGHT_DEVIATION / math.sqrt(terms)
        y = self._rescale(Tensor(sums, shape), scales, INT32, INT8, -128 if relu else int(self._random.integers(-9, 9)))
        if not relu:
            return y
        bounds = [list(np.int8(bound).tobytes()) for bound in (-128, 120)]
        clamped = self._apply("CLAMP", "Clamp", [*bounds, tosa.NanPropagationMode.PROPAGATE], [y.name], shape, INT8)
        return Tensor(clamped, shape, y.zero_point)

    def add(self, a: Tensor, b: Tensor) -> Tensor:
        terms = [self._rescale(x, np.array([scale * 2**19]), INT8, INT32, 0).name for x, scale in ((a, 1.0), (b, 0.8))]
        total = Tensor(self._apply("ADD", "Add", [], terms, a.shape, INT32), a.shape)
        return self._rescale(total, np.array([0.8 / 2**19]), INT32, INT8, 2)

    def average(self, x: Tensor) -> Tensor:
        shape = [1, 1, 1, x.shape[3]]
        inputs = [x.name, *self._zero_points(x.zero_point, x.zero_point)]
        name = self._apply("AVG_POOL2D", "AvgPool2d", [x.shape[1:3], [1, 1], [0] * 4, INT32], inputs, shape, INT8)
        return Tensor(name, shape, x.zero_point)

    def _rescale(self, x: Tensor, scales: NDArray[Any], source: Any, target: Any, zero_point: int) -> Tensor:
        fractions, exponents = np.frexp(scales)
        inputs = [x.name, self._constant(fractions * 2**31, INT32), self._constant(31 - exponents)]
        inputs += [self._constant([x.zero_point], source), self._constant([zero_point], target)]
        attributes = [True, tosa.RoundingMode.DOUBLE_ROUND, len(scales) > 1, False, False]
        return Tensor(self._apply("RESCALE", "Rescale", attributes, inputs, x.shape, target), x.shape, zero_point)

    def _zero_points(self, *values: int) -> list[str]:
        return [self._constant([value]) for value in values]

    def _constant(self, values: Any, dtype: Any = INT8) -> str:
        array = np.asarray(values).astype(np.int8 if dtype == INT8 else np.int32)
        return str(self.file.addConst(list(array.shape), dtype, array).name)

    def _apply(
        self, op: str, table: str, fields: Sequence[Any], inputs: list[str], shape: list[int], dtype: Any
    ) -> str:
        attributes = tosa.TosaSerializerAttribute()
        getattr(attributes, f"{table}Attribute")(*fields)
        name = str(self.file.addIntermediate(shape, dtype).name)
        self.file.addOperator(getattr(tosa.Op, op), inputs, [name], attributes)
        return name


def mobilenet_v2(folder: Path) -> bytes:
    """Its outputs are the last feature map, which shows any earlier difference, and the classes."""
    network = Network(folder)
    x = network.convolve(network.input(IMAGE), 32, size=3, stride=2, relu=True)
    for expansion, channels, blocks, stride in STAGES:
        for block in range(blocks):
            y = network.convolve(x, x.shape[3] * expansion, relu=True) if expansion > 1 else x
            y = network.convolve(y, None, size=3, stride=1 if block else stride, relu=True)
            y = network.convolve(y, channels, relu=False)
            x = network.add(x, y) if block else y
    features = network.convolve(x, 1280, relu=True)
    network.output(features)
    network.output(network.convolve(network.average(features), 1000, relu=False))
    return bytes(network.file.serialize())


def timed(run: Callable[[], list[NDArray[Any]]], repeats: int) -> tuple[float, list[NDArray[Any]]]:
    """The median time of a run, and the outputs."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        outputs = run()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), outputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="each runs both in turn, on a new image")
    parser.add_argument("--threads", type=int, default=1, help="weft's; OMP_NUM_THREADS sets the reference model's")
    parser.add_argument("--save", type=Path, help="where to keep the .tosa file")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        graph = mobilenet_v2(Path(folder))
        path = options.save or Path(folder, "mobilenet.tosa")
        path.write_bytes(graph)
        model = weftnn.load(path, threads=options.threads)
    random = np.random.default_rng(2)
    image = np.empty(IMAGE, np.int8)
    ratios = []
    results = set()
    for _ in range(options.rounds):
        image[:] = random.integers(-128, 128, IMAGE)
        theirs, expected = timed(lambda: reference_model.run(graph, [image])[0], 1)
        ours, outputs = timed(lambda: list(model.run({"image": image}).values()), 9)
        for output, wanted in zip(outputs, expected, strict=True):
            if output.tobytes() != wanted.tobytes():
                raise SystemExit(f"the output of shape {output.shape} differs from the reference model's")
            if len(np.unique(output)) < 50 or output.tobytes() in results:
                raise SystemExit("the network's signal has died, so that agreeing would show nothing")
            results.add(output.tobytes())
        ratios.append(theirs / ours)
        print(f"reference model {theirs * 1e3:.0f} ms, weft {ours * 1e3:.2f} ms; equal bit for bit")
    print(f"weft is {statistics.median(ratios):.0f} times as fast")


if __name__ == "__main__":
    main()
