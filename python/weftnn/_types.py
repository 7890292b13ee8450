"""The types that several modules' annotations share."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy.typing as npt


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


@runtime_checkable
class ModelProto(Protocol):
    """As onnx has it."""

    @property
    def opset_import(self) -> Any: ...
    def SerializeToString(self) -> bytes: ...  # noqa: N802


@runtime_checkable
class OnnxProgram(Protocol):
    """What torch.onnx.export returns."""

    def apply_weights(self, state_dict: Any) -> Any: ...
    def save(self, destination: Any, *, external_data: bool | None = ...) -> None: ...


Array: TypeAlias = npt.NDArray[Any]
TensorLike: TypeAlias = npt.ArrayLike | SupportsDLPack
FilePath: TypeAlias = str | os.PathLike[str]
ModelLike: TypeAlias = FilePath | bytes | ModelProto | OnnxProgram
"""A path may be "hf://owner/repo/file"."""
Shapes: TypeAlias = Mapping[str, Sequence[int] | int]
"""Inputs' shapes, and the sizes of named dimensions."""
Limits: TypeAlias = Mapping[str, int]
CustomOperators: TypeAlias = Mapping[str, Callable[..., Any]]
Size: TypeAlias = int | str | tuple[str, int] | None
"""Static; or dynamic, with a name, with a name and a maximum, or with neither."""
