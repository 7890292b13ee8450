"""Quantising a float32 model."""

import operator
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from weftnn import _core
from weftnn._origins import read
from weftnn._settings import expect, fixed_shapes, fixed_values, plain_limits
from weftnn._types import FilePath, Limits, ModelLike, Shapes, TensorLike


class LayerReport(NamedTuple):
    """How far a layer's result moves, or its weights if there were no samples, as a share of their norm."""

    name: str
    type: str
    error: float
    is_float: bool


class QuantizationReport(NamedTuple):
    """Each layer's own error, and the whole model's at each float32 output if there were samples."""

    layers: list[LayerReport]
    outputs: dict[str, float]


def quantize(
    source: ModelLike,
    target: FilePath,
    *,
    calibration: FilePath | Mapping[str, TensorLike] | Iterable[Mapping[str, TensorLike]] | None = None,
    dynamic: bool = False,
    weights: Literal["int4", "int8"] | None = None,
    block_size: int | None = None,
    float_layers: int | Iterable[str] = 0,
    shapes: Shapes | None = None,
    values: Mapping[str, float] | None = None,
    limits: Limits | None = None,
    progress: bool | Callable[[str, int, int], None] = True,
) -> QuantizationReport:
    """Writes a model as quantised ONNX. It takes one of `calibration`, `dynamic` and `weights`.

    `calibration` gives static int8. It is an .npz file or a dict with each input's samples along a first axis, or an
    iterable of dicts such as `Model.run` takes. `weights` quantises only those, in blocks of `block_size`, or 32.
    `float_layers` are left in float: that many of the worst, or those with these names.
    `progress` draws a bar if standard error is a terminal. A function is given the stage, the steps done, and all.
    `shapes` and `values` are as for `convert`.
    """
    if [calibration is not None, bool(dynamic), weights is not None].count(True) != 1:
        raise _core.Error("expected one of calibration, dynamic and weights")
    if weights not in (None, "int4", "int8"):
        raise _core.Error(f'weights is {weights!r}, but must be "int4" or "int8"')
    if block_size is not None and (weights is None or not 0 < operator.index(block_size) <= 1 << 30):
        raise _core.Error("block_size goes with weights, and is from 1 to 2**30")
    expect("the target", target, str | os.PathLike, "a path")
    worst, names = _layers_of(float_layers)
    origin = read(source, plain_limits(limits))
    origin.protect(target, "the quantised model", ".onnx")

    if isinstance(calibration, str | os.PathLike):
        calibration = _read_archive(calibration)
    batches = [calibration] if isinstance(calibration, Mapping) else [] if calibration is None else calibration
    expect("calibration", batches, Iterable, "a path, a dict or an iterable of dicts")
    bar = _Bar(progress is True and sys.stderr is not None and sys.stderr.isatty())
    try:
        layers, outputs = _core.quantize(
            origin.source,
            target,
            weights or ("dynamic" if dynamic else "static"),
            [_copy_of(batch) for batch in batches],
            not isinstance(calibration, Mapping),
            operator.index(block_size or 32),
            worst,
            names,
            fixed_shapes(shapes),
            fixed_values(values),
            progress if callable(progress) else bar.advance,
        )
    finally:
        bar.paint("")
    return QuantizationReport([LayerReport(*layer) for layer in layers], outputs)


def _layers_of(float_layers: int | Iterable[str]) -> tuple[int, list[str]]:
    if isinstance(float_layers, Iterable):
        names = [float_layers] if isinstance(float_layers, str) else list(float_layers)
        for name in names:
            expect("a layer's name", name, str, "a string")
        return 0, names
    if operator.index(float_layers) < 0:
        raise _core.Error(f"float_layers is {float_layers}, but cannot be negative")
    return min(operator.index(float_layers), sys.maxsize), []


def _read_archive(path: FilePath) -> dict[str, Any]:
    try:
        archive = np.load(path)
        if not isinstance(archive, np.lib.npyio.NpzFile):
            raise _core.Error(f"{path}: expected an .npz file, with an array under each input's name")
        with archive:
            return dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise _core.Error(f"{path}: cannot be read as an .npz file: {error}") from error


def _copy_of(batch: Any) -> dict[str, Any]:
    """A generator may fill the same arrays again."""
    expect("a calibration sample", batch, Mapping, "a dict")
    return {
        name: np.from_dlpack(value).copy() if _is_foreign(value) else np.array(value) for name, value in batch.items()
    }


def _is_foreign(value: Any) -> bool:
    return hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)


class _Bar:
    def __init__(self, is_shown: bool) -> None:
        self._is_shown = is_shown
        self._painted = 0

    def advance(self, stage: str, done: int, total: int) -> None:
        self.paint(f"{stage} [{'#' * (24 * done // total):24}] {done}/{total}")

    def paint(self, line: str) -> None:
        if self._is_shown:
            print(f"\r{line:{max(self._painted, 1)}}", end="\r", file=sys.stderr, flush=True)
            self._painted = len(line)
