"""A value in a graph that is being built, with Python's operators."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NoReturn, Protocol, TypeAlias, final

import numpy as np

from weftnn import _core
from weftnn._types import Array, SupportsDLPack


class _Builder(Protocol):
    def _apply(
        self, operator: str, operands: Mapping[str, Any], options: Mapping[str, Any], label: str
    ) -> list[Operand]: ...


def _unary(name: str, parameter: str) -> Callable[[Operand], Operand]:
    def method(self: Operand) -> Operand:
        return self._builder._apply(name, {parameter: self}, {}, "")[0]

    return method


def _binary(name: str, *, reflected: bool = False) -> Callable[[Operand, OperandLike], Operand]:
    def method(self: Operand, other: OperandLike) -> Operand:
        if not isinstance(other, Operand | int | float | np.generic) and not hasattr(other, "__dlpack__"):
            return NotImplemented  # type: ignore[no-any-return]
        a, b = (other, self) if reflected else (self, other)
        return self._builder._apply(name, {"a": a, "b": b}, {}, "")[0]

    return method


@final
class Operand:
    """An input, a constant or a result, of use only to the builder that made it.

    `+ - * / ** @`, the comparisons, `& | ^ ~`, `-x` and `abs(x)` call the builder's operators of the same meaning.
    """

    __slots__ = ("_builder", "_handle")
    __array_ufunc__ = None  # So that `array * operand` comes here.

    def __init__(self, builder: _Builder, handle: _core.Operand) -> None:
        self._builder = builder
        self._handle = handle

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of its elements."""
        return _core.dtype(self._handle.type_name)

    @property
    def shape(self) -> tuple[int | str, ...]:
        """Its sizes. Each dynamic dimension has a name, under which `reshape` and `expand` accept it."""
        return self._handle.shape

    def __repr__(self) -> str:
        return f"<weftnn.Operand {self._handle.type_name}[{','.join(map(str, self.shape))}]>"

    def __bool__(self) -> NoReturn:
        raise TypeError("an operand has no value until its graph runs; choose between operands with builder.where")

    def __hash__(self) -> int:
        return id(self)

    __neg__, __abs__, __invert__ = _unary("neg", "input"), _unary("abs", "input"), _unary("logicalNot", "a")
    __add__, __radd__ = _binary("add"), _binary("add", reflected=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", reflected=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", reflected=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", reflected=True)
    __pow__, __rpow__ = _binary("pow"), _binary("pow", reflected=True)
    __matmul__, __rmatmul__ = _binary("matmul"), _binary("matmul", reflected=True)
    __and__, __rand__ = _binary("logicalAnd"), _binary("logicalAnd", reflected=True)
    __or__, __ror__ = _binary("logicalOr"), _binary("logicalOr", reflected=True)
    __xor__, __rxor__ = _binary("logicalXor"), _binary("logicalXor", reflected=True)
    __lt__, __le__ = _binary("lesser"), _binary("lesserOrEqual")
    __gt__, __ge__ = _binary("greater"), _binary("greaterOrEqual")
    __eq__, __ne__ = _binary("equal"), _binary("notEqual")  # type: ignore[assignment]


OperandLike: TypeAlias = Operand | float | np.generic | Array | SupportsDLPack
"""An array becomes a constant. So does a number, of the type that the other operands call for."""
