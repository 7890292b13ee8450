"""The types that several modules' annotations share."""

import os
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeAlias, TypedDict

import numpy.typing as npt

from weftnn._core import ThreadPool


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


Array: TypeAlias = npt.NDArray[Any]
TensorLike: TypeAlias = npt.ArrayLike | SupportsDLPack
FilePath: TypeAlias = str | os.PathLike[str]
Limits: TypeAlias = Mapping[str, int]
CustomOperators: TypeAlias = Mapping[str, Callable[..., Any]]
Size: TypeAlias = int | str | tuple[str, int] | None
"""Fixed; or free, with a name, with a name and a maximum, or with neither."""


class Options(TypedDict, total=False):
    """A context's options, beside its backend and its threads."""

    precision: str
    device: str
    device_index: int
    accelerated: bool
    power_preference: str
    backend_options: Mapping[str, bool | FilePath] | None
    thread_pool: ThreadPool
