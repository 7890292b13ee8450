"""Checks the arguments of loading and saving, whose wrong types _core would refuse without naming them."""

import os
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypedDict

import numpy as np

from weftnn import _core
from weftnn._types import FilePath, Limits, Shapes


class Options(TypedDict, total=False):
    """A context's options, beside its backend and its threads."""

    precision: str
    device: str
    device_index: int
    accelerated: bool
    power_preference: str
    backend_options: Mapping[str, bool | FilePath] | None
    thread_pool: _core.ThreadPool


_INTEGER, _TEXT = (Integral, "an integer"), (str, "a string")
_KINDS: dict[str, tuple[Any, str]] = {
    "backend": _TEXT,
    "threads": _INTEGER,
    "precision": _TEXT,
    "device": _TEXT,
    "device_index": _INTEGER,
    "accelerated": (bool, "True or False"),
    "power_preference": _TEXT,
    "backend_options": (Mapping, "a dict"),
    "thread_pool": (_core.ThreadPool, "a weftnn.ThreadPool"),
}


def expect(name: str, value: object, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} is {type(value).__name__}, but must be {wanted}")


def _as_text(value: bool | FilePath) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def settle(backend: str | None, threads: int, options: Options) -> dict[str, Any]:
    """The options of a context, as plain values that a pickle can keep, but for a thread pool."""
    named = options.get("backend_options") or {}
    settings = {**options, "backend": backend or "", "threads": threads, "backend_options": named}
    for name, value in settings.items():
        if name == "providers":
            raise TypeError("providers are for weftnn.InferenceSession; here, name a backend, as in backend='cuda'")
        if name not in _KINDS:
            raise TypeError(f'there is no option "{name}"; there are {", ".join(_KINDS)}')
        expect(name, value, *_KINDS[name])
    return settings | {"backend_options": {name: _as_text(value) for name, value in named.items()}}


def open_context(settings: Mapping[str, Any]) -> _core.Context:
    options = dict(settings)
    thread_pool = options.pop("thread_pool", None)
    return _core.Context(_core.ContextOptions(**options), thread_pool)


def plain_limits(limits: Limits | None) -> dict[str, int]:
    """A copy that a pickle can keep."""
    expect("limits", limits, Mapping | None, "a dict")
    for name, value in (limits or {}).items():
        expect("a limit's name", name, *_TEXT)
        expect(f'the limit "{name}"', value, *_INTEGER)
        if not 0 <= value < 2**64:
            raise _core.Error(f'the limit "{name}" is {value}, but must be from 0 to 2**64 - 1')
    return {name: int(value) for name, value in (limits or {}).items()}


def core_limits(limits: Limits) -> _core.Limits:
    settled = _core.Limits()
    for name, value in limits.items():
        settled.set(name, value)
    return settled


def sizes_of(what: str, shape: Any) -> list[int]:
    if not isinstance(shape, Sequence | np.ndarray) or not all(isinstance(size, Integral) for size in shape):
        raise TypeError(f"{what} is {shape!r}, but must be a list of integers")
    return [int(size) for size in shape]


def fixed_shapes(shapes: Shapes | None) -> dict[str, list[int]]:
    expect("shapes", shapes, Mapping | None, "a dict")
    return {
        name: sizes_of(f'the shape of "{name}"', [shape] if isinstance(shape, Integral) else shape)
        for name, shape in (shapes or {}).items()
    }


def fixed_values(values: Mapping[str, float] | None) -> dict[str, float]:
    for name, value in (values or {}).items():
        expect(f'the value of "{name}"', value, Real, "one number")
    return dict(values or {})
