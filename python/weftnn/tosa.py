"""Reading, checking and building the .tosa files of TOSA 1.0. `weftnn.load` runs one, from its path or its bytes.

Whatever reads a file also takes the text of MLIR's TOSA dialect.

A type is TOSA's name for it, such as "fp32" or "int48", or a NumPy dtype. A target is text: "PRO-INT, EXT-INT16, 8K".
"""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple, final

import numpy as np
import numpy.typing as npt

from weftnn import _core
from weftnn._options import plain
from weftnn._settings import expect, sizes_of
from weftnn._types import Array, FilePath, TensorLike

__all__ = ["Block", "Builder", "File", "Operator", "Region", "Tensor", "least_target", "parse", "validate"]


class Tensor(NamedTuple):
    """`shape` is None if it is unranked. `data`, of a constant or a variable, is a view of the file's bytes."""

    name: str
    type: str
    shape: tuple[int, ...] | None
    data: memoryview
    is_variable: bool

    def numpy(self) -> Array:
        """A copy of its data. An int48 is an int64."""
        return _core.tosa_decode(self.name, self.type, self.shape or (), bytes(self.data))


class Operator(NamedTuple):
    """`op` and the attributes have the specification's names. Operands are the names of tensors and shapes."""

    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any]
    location: str


class Block(NamedTuple):
    """The operators are in the file's order, which need not be one that they can run in."""

    name: str
    operators: tuple[Operator, ...]
    tensors: dict[str, Tensor]
    shapes: dict[str, tuple[int, ...]]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


class Region(NamedTuple):
    name: str
    blocks: tuple[Block, ...]


class File(NamedTuple):
    """A run starts at the first block of the first region."""

    version: str
    regions: tuple[Region, ...]


def _read(file: FilePath | bytes, function: Any, *arguments: Any) -> Any:
    if isinstance(file, bytes):
        return function(file, "", *arguments)
    return function(_core.file_bytes(file), os.fsencode(file).decode(errors="replace"), *arguments)


def parse(file: FilePath | bytes) -> File:
    """What a file holds. Whether that is a valid graph is for `validate` to say."""
    return File(*_read(file, _core.tosa_parse))


def validate(file: FilePath | bytes, target: str | None = None) -> list[str]:
    """The first rule that each operator breaks, and all that it needs beyond the target, which is by default any."""
    return list(_read(file, _core.tosa_validate, target))


def least_target(file: FilePath | bytes) -> str:
    """The profiles, the extensions and the level that the file needs."""
    return str(_read(file, _core.tosa_least_target))


def _name(call: str, name: str) -> str:
    expect(f"{call}: a name", name, str, "a string")
    return name


def _sizes(what: str, given: Sequence[int], bits: int = 32) -> list[int]:
    sizes = sizes_of(what, given)
    if any(not -(2 ** (bits - 1)) <= size < 2 ** (bits - 1) for size in sizes):
        raise _core.Error(f"{what} is {sizes}, but TOSA keeps each in {bits} bits")
    return sizes


def _list(what: str, given: Sequence[Any], wanted: str) -> list[Any]:
    if isinstance(given, str | bytes) or not isinstance(given, Sequence):
        raise TypeError(f"{what} is {given!r}, but must be {wanted}")
    return list(given)


def _declaration(
    call: str, name: str, dtype: npt.DTypeLike, shape: Sequence[int]
) -> tuple[str, npt.DTypeLike, list[int]]:
    expect(
        f'{call}: the type of "{_name(call, name)}"', dtype, str | type | np.dtype, 'a dtype, or a name such as "fp32"'
    )
    return name, dtype, _sizes(f'{call}: the shape of "{name}"', shape)


def _value(call: str, name: str, value: TensorLike) -> TensorLike:
    if value is None:
        raise TypeError(f'{call}: the value of "{name}" is None, but must be an array')
    return value


@final
class Builder:
    """Writes a file, operator by operator. Each call that declares one thing gives back its name."""

    def __init__(self) -> None:
        self._calls = _core.TosaBuilder()

    def region(self, name: str) -> None:
        """Directs the calls that follow to a region, which is made if it is new. The first is "main"."""
        self._calls.region(_name("region", name))

    def input(self, name: str, dtype: npt.DTypeLike, shape: Sequence[int]) -> str:
        return self._calls.input(*_declaration("input", name, dtype, shape))

    def output(self, name: str) -> None:
        self._calls.output(_name("output", name))

    def constant(self, name: str, value: TensorLike) -> str:
        """A copy of an array. An int64 is stored as an int48."""
        return self._calls.constant(_name("constant", name), _value("constant", name, value))

    def variable(self, name: str, value: TensorLike) -> str:
        """State that starts as `value` and lasts between runs. Each region that uses it declares it."""
        return self._calls.variable(_name("variable", name), _value("variable", name, value))

    def shape(self, name: str, values: Sequence[int]) -> str:
        """A list of sizes, as RESHAPE and its kin take them."""
        return self._calls.shape(_name("shape", name), _sizes(f'shape: "{name}"', values, 64))

    def add(
        self,
        op: str,
        inputs: Sequence[str],
        outputs: Sequence[tuple[str, npt.DTypeLike, Sequence[int]]],
        **attributes: Any,
    ) -> None:
        """Adds an operator such as "MAX_POOL2D", and declares each output by its name, type and shape."""
        given = {name: value if isinstance(value, bytes) else plain(value) for name, value in attributes.items()}
        expect("add: op", op, str, 'a name such as "MAX_POOL2D"')
        names = [_name(op, name) for name in _list(f"{op}: inputs", inputs, "a list of names")]
        declared = []
        for output in _list(f"{op}: outputs", outputs, "a list of (name, type, shape)"):
            if not isinstance(output, tuple | list) or len(output) != 3:
                raise TypeError(f"{op}: an output is {output!r}, but must be (name, type, shape), in a list of them")
            declared.append(_declaration(op, *output))
        self._calls.add(op, names, declared, given)

    def build(self, target: str | None = None) -> bytes:
        """The file, once it is found valid for the target. The builder cannot be used again."""
        expect("build: target", target, str | None, 'a string such as "PRO-INT, 8K"')
        return self._calls.build(target)
