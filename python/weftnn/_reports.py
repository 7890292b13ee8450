"""What the commands inspect, bench --profile and diff report, from Python."""

from __future__ import annotations

import json
import math
import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, final

from weftnn import _core
from weftnn._model import Model
from weftnn._origins import Origin, is_path, local_path, read
from weftnn._settings import Options, expect, fixed_shapes, fixed_values, plain_limits, settle
from weftnn._types import FilePath, Limits, ModelLike, Shapes, TensorLike

if TYPE_CHECKING:
    from typing_extensions import Unpack


@final
class Report(dict[str, Any]):
    """What the command prints with --json. Printed, or shown in a notebook, it is the command's table."""

    def __init__(self, text: str, as_json: str) -> None:
        super().__init__(json.loads(as_json))
        self._text = text.rstrip("\n")

    def __repr__(self) -> str:
        return self._text

    def __reduce__(self) -> tuple[Any, ...]:
        return Report, (self._text, json.dumps(self))


def _origin_of(model: Model | ModelLike, limits: Limits | None) -> Origin:
    if not isinstance(model, Model):
        return read(model, plain_limits(limits))
    if limits is not None:
        raise _core.Error("a loaded model has its limits already; give them to load")
    if model._selections:
        raise _core.Error("a selection cannot be examined; give the model that it was made from")
    return model._origin


def _context_options(
    model: Model | ModelLike, backend: str | None, threads: int, options: Options
) -> _core.ContextOptions:
    """Those that a loaded model has, but for any that are named."""
    named = settle(backend, threads, options)
    own = model._settings if isinstance(model, Model) else {}
    settings = named | own | {name: value for name, value in named.items() if value or name in options}
    if (pool := settings.pop("thread_pool", None)) and not threads:
        settings["threads"] = pool.threads
    return _core.ContextOptions(**settings)


def _given(
    inputs: Mapping[str, TensorLike] | None, shapes: Shapes | None, values: Mapping[str, float] | None
) -> _core.GivenInputs:
    expect("inputs", inputs, Mapping | None, "a dict")
    return _core.GivenInputs(dict(inputs or {}), fixed_shapes(shapes), fixed_values(values))


def inspect(
    model: Model | ModelLike,
    *,
    inputs: Mapping[str, TensorLike] | None = None,
    shapes: Shapes | None = None,
    values: Mapping[str, float] | None = None,
    html: FilePath | None = None,
    profile: bool = False,
    backend: str | None = None,
    threads: int = 0,
    limits: Limits | None = None,
    **options: Unpack[Options],
) -> Report:
    """A model's inputs, outputs, operators, parameters, FLOPs and memory. `html` is a file to draw its graph in.

    An input that `inputs`, `shapes` and `values` leave open is made up. `profile` times each node too.
    """
    expect("html", html, str | os.PathLike | None, "a path")
    context, given = _context_options(model, backend, threads, options), _given(inputs, shapes, values)
    try:
        origin = _origin_of(model, limits)
    except _core.Error as error:
        if error.kind != "unsupported" or not is_path(model) or inputs or shapes or values or html or profile:
            raise
        return Report(*_core.inspect_unsupported(local_path(model), str(error)))
    if html is not None:
        origin.protect(html, "the page", ".html")
    return Report(
        *_core.inspect(origin.source, origin.name, origin.path is not None, context, given, bool(profile), html)
    )


def profile(
    model: Model | ModelLike,
    *,
    inputs: Mapping[str, TensorLike] | None = None,
    shapes: Shapes | None = None,
    values: Mapping[str, float] | None = None,
    backend: str | None = None,
    threads: int = 0,
    limits: Limits | None = None,
    **options: Unpack[Options],
) -> Report:
    """Times a model for about two seconds: its latency, and its slowest nodes, kernels and steps."""
    context, given = _context_options(model, backend, threads, options), _given(inputs, shapes, values)
    start = time.perf_counter()
    origin = _origin_of(model, limits)
    load_seconds = 0 if isinstance(model, Model) else time.perf_counter() - start
    return Report(*_core.profile(origin.source, origin.name, load_seconds, context, given))


def diff(
    model: Model | ModelLike,
    second: Model | ModelLike | None = None,
    *,
    inputs: Mapping[str, TensorLike] | None = None,
    shapes: Shapes | None = None,
    values: Mapping[str, float] | None = None,
    against: str | None = None,
    tolerance: float | None = None,
    backend: str | None = None,
    threads: int = 0,
    limits: Limits | None = None,
    **options: Unpack[Options],
) -> Report:
    """Finds the first node at which a backend departs from the reference, or `second` from `model`.

    `against` names the backend that is taken to be right. `tolerance` is a share of a tensor's largest value.
    """
    expect("against", against, str | None, "a backend's name")
    expect("tolerance", tolerance, float | int | None, "a number")
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise _core.Error(f"tolerance is {tolerance}, but must be a number from 0 up")
    context = _context_options(model if second is None else second, backend, threads, options)
    given = _given(inputs, shapes, values)
    first = _origin_of(model, limits)
    other = first if second is None else _origin_of(second, limits)
    return Report(
        *_core.diff(first.source, first.name, other.source, other.name, context, against or "", given, tolerance)
    )
