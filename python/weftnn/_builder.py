"""WebNN's graph builder, apart from the operators' own methods."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, final

import numpy as np
import numpy.typing as npt

from weftnn import _core
from weftnn._errors import placed
from weftnn._model import Model
from weftnn._operand import Operand
from weftnn._operators import Operators
from weftnn._options import dimension, plain
from weftnn._origins import from_calls
from weftnn._settings import Options, core_limits, expect, plain_limits, settle
from weftnn._types import Array, Limits, Size, TensorLike

if TYPE_CHECKING:
    from typing_extensions import Unpack

_NARROWER = {"bool": "uint8", "float64": "float32", "int64": "int32", "uint64": "int32", "object": "int32"}


@functools.cache
def _parameters() -> dict[str, dict[str, _core.Parameter]]:
    return {name: {operand["name"]: operand for operand in operands} for name, operands, *_ in _core.operators()}


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | np.generic)


def _own_type(number: Any) -> str:
    if isinstance(number, bool | np.bool_):
        return "uint8"
    if isinstance(number, np.generic) and not isinstance(number, float):
        return _core.type_name(number.dtype)
    return "int32" if isinstance(number, int) else "float32"


def _check_fits(name: str, number: float, type_name: str) -> None:
    """WebNN would round and saturate, and so turn `integers * 0.5` into zeros."""
    if "int" in type_name:
        bits = int(type_name.rpartition("t")[2])
        lowest = 0 if type_name.startswith("u") else -(2 ** (bits - 1))
        if not (lowest <= number < lowest + 2**bits and number == int(number)):
            raise _core.Error(f"{name} is {number}, which {type_name} cannot hold")


def _from_list(value: Sequence[Any], dtype: npt.DTypeLike | None) -> Array:
    """By the rules for one number, where NumPy would choose 64 bits and cast whatever does not fit."""
    numbers = np.asarray(value, object).ravel().tolist()
    if strays := [entry for entry in numbers if not _is_number(entry)]:
        raise _core.Error(f"constant: the list has {strays[0]!r} where a number should be")
    found = np.asarray(value).dtype.name
    type_name = _core.type_name(_NARROWER.get(found, found) if dtype is None else dtype)
    for number in numbers:
        _check_fits("constant: an element", number, type_name)
    return np.asarray(value, _core.dtype(type_name))


@final
class GraphBuilder(Operators):
    """Describes a network, one call an operator. Each call is checked as it is made."""

    def __init__(self, *, limits: Limits | None = None) -> None:
        self._limits = plain_limits(limits)
        self._calls = _core.Builder(core_limits(self._limits))

    def input(self, name: str, dtype: npt.DTypeLike, shape: Sequence[Size]) -> Operand:
        """A dynamic dimension is a name, a name with its maximum, or None. Those that share a name must be equal."""
        expect("input: name", name, str, "a string")
        if isinstance(shape, str) or not isinstance(shape, Iterable):
            raise _core.Error(f'input "{name}": shape is {shape!r}, but must be a list of sizes')
        return Operand(self, self._calls.input(name, dtype, [dimension(size) for size in shape]))

    def constant(self, value: TensorLike, dtype: npt.DTypeLike | None = None) -> Operand:
        """A copy of an array, cast to `dtype` if that is given. Numbers are by default float32 or int32."""
        if _is_number(value):
            type_name = _own_type(value) if dtype is None else _core.type_name(dtype)
            return Operand(self, self._number("constant: the value", value, type_name))
        if isinstance(value, list | tuple):
            return Operand(self, self._calls.constant(_from_list(value, dtype)))
        return Operand(self, self._calls.constant(value if dtype is None else np.asarray(value, _core.dtype(dtype))))

    def build(
        self, outputs: Mapping[str, Operand], backend: str | None = None, threads: int = 0, **options: Unpack[Options]
    ) -> Model:
        """Compiles what the outputs depend on, with the options of `load`. The builder can be used further."""
        if not isinstance(outputs, Mapping) or not all(isinstance(output, Operand) for output in outputs.values()):
            raise _core.Error(f'build: outputs is {outputs!r}, but must map names to operands, as in {{"y": y}}')
        source = self._calls.source([(name, output._handle) for name, output in outputs.items()])
        return Model(from_calls(source, "build"), settle(backend, threads, options), self._limits)

    def _apply(
        self, operator: str, operands: Mapping[str, Any], options: Mapping[str, Any], label: str
    ) -> list[Operand]:
        expect(f"{operator}: label", label, str, "a string")
        try:
            handles = self._handles(_parameters()[operator], operands)
        except _core.Error as error:
            raise placed(f'{operator} "{label}"' if label else operator, error) from None
        given = {name: plain(value) for name, value in options.items() if value is not None}
        return [Operand(self, result) for result in self._calls.apply(operator, handles, given, label)]

    def _handles(
        self, parameters: Mapping[str, _core.Parameter], operands: Mapping[str, Any]
    ) -> list[tuple[str, _core.Operand]]:
        given: list[tuple[str, Any]] = []
        for name, value in operands.items():
            if parameters[name]["presence"] != "repeated":
                given += [] if value is None else [(name, value)]
            elif isinstance(value, Sequence):
                given += [(name, entry) for entry in value]
            else:
                raise _core.Error(f"{name} is {type(value).__name__}, but must be a list of operands")

        def leader(name: str) -> str:
            return leader(other) if (other := parameters[name]["same_as"]) else name

        tensors = [(name, value if _is_number(value) else self._tensor(name, value)) for name, value in given]
        types = {leader(name): value.type_name for name, value in reversed(tensors) if not _is_number(value)}
        return [
            (name, self._number(name, value, types.setdefault(leader(name), _own_type(value))))
            if _is_number(value)
            else (name, value)
            for name, value in tensors
        ]

    def _tensor(self, name: str, value: Any) -> Any:
        try:
            return value._handle if isinstance(value, Operand) else self._calls.constant(value)
        except _core.Error as error:
            raise placed(name, error) from None

    def _number(self, name: str, value: Any, type_name: str) -> _core.Operand:
        number = plain(value)
        _check_fits(name, number, type_name)
        return self._calls.scalar(number, type_name)
