"""Writes the Python builder's methods, from the built library, into the file that is named. See the Makefile."""

from __future__ import annotations

import re
import sys
import textwrap
from pathlib import Path

from weftnn import _core

WIDTH = 120
HEAD = '''\
# Written by `make generated` from the operators' signatures. Do not edit.
"""A method of GraphBuilder for each operator."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy.typing as npt

from weftnn._core import type_name
from weftnn._operand import Operand, OperandLike
from weftnn._options import sizes as as_sizes
from weftnn._types import Size


class Operators:
    def _apply(
        self, operator: str, operands: Mapping[str, Any], options: Mapping[str, Any], label: str
    ) -> list[Operand]:
        raise NotImplementedError
'''
ENTRY_TYPES = {"truth": "bool", "integer": "int", "number": "float", "size": "Size", "data_type": "npt.DTypeLike"}
CONVERTERS = {"size": "as_sizes", "data_type": "type_name"}


def snake_case(name: str) -> str:
    """As the C++ builder spells it: conv_transpose2d, gather_nd, is_nan."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name.replace("NaN", "Nan")).lower()


def quoted(word: str) -> str:
    return f'"{word}"'


def annotation(field: _core.Field) -> str:
    entry = ENTRY_TYPES.get(field["entry"]) or f"Literal[{', '.join(map(quoted, field['words']))}]"
    return {"single": entry, "list": f"Sequence[{entry}]", "count_or_list": f"int | Sequence[{entry}]"}[field["form"]]


def default(field: _core.Field) -> str:
    """From the text that the library shows for it."""
    if not field["default"]:
        return "None"
    entries = field["default"].strip("[]").split(",")
    entries = [quoted(entry) if field["entry"] in ("word", "data_type") else entry for entry in entries]
    if field["form"] == "list":
        return f"({', '.join(entries)})"
    return entries[0].capitalize() if field["entry"] == "truth" else entries[0]


def parameters(operands: list[_core.Parameter], fields: list[_core.Field]) -> list[str]:
    """As in WebNN, what must be given comes first and in order, and the rest are options."""
    required, optional = [], []
    for operand in operands:
        name = snake_case(operand["name"])
        if operand["presence"] == "optional":
            optional.append(f"{name}: OperandLike | None = None")
        else:
            required.append(
                f"{name}: {'Sequence[OperandLike]' if operand['presence'] == 'repeated' else 'OperandLike'}"
            )
    for field in fields:
        declared = f"{snake_case(field['name'])}: {annotation(field)}"
        if field["is_required"]:
            required.append(declared)
        else:
            optional.append(f"{declared}{'' if field['default'] else ' | None'} = {default(field)}")
    return ["self", *required, "*", *optional, 'label: str = ""']


def constraints(operand: _core.Parameter) -> str:
    types = operand["types"] or f"the type of `{snake_case(operand['same_as'])}`"
    low, high = operand["ranks"]
    if (low, high) == (0, _core.MAX_RANK):
        return f"{types}."
    return f"{types}; rank {low}." if low == high else f"{types}; rank {low} to {high}."


def docstring(name: str, operands: list[_core.Parameter], result: _core.Parameter) -> list[str]:
    facts = [f"{snake_case(operand['name'])}: {constraints(operand)}" for operand in operands]
    facts.append(f"Gives {constraints(result)}")
    lines = [line for fact in facts for line in textwrap.wrap(fact, WIDTH - 8, subsequent_indent="    ")]
    return [f'"""The operator `{name}`.', "", *lines, '"""']


def argument(field: _core.Field) -> str:
    name = snake_case(field["name"])
    return f"{CONVERTERS[field['entry']]}({name})" if field["entry"] in CONVERTERS else name


def method(
    name: str, operands: list[_core.Parameter], fields: list[_core.Field], result: _core.Parameter, gives_list: bool
) -> str:
    given = ", ".join(f"{quoted(operand['name'])}: {snake_case(operand['name'])}" for operand in operands)
    options = ", ".join(f"{quoted(field['name'])}: {argument(field)}" for field in fields)
    call = f"return self._apply({quoted(name)}, {{{given}}}, {{{options}}}, label){'' if gives_list else '[0]'}"
    body = textwrap.indent("\n".join([*docstring(name, operands, result), call]), " " * 8)
    returned = "list[Operand]" if gives_list else "Operand"
    return f"    def {snake_case(name)}({', '.join(parameters(operands, fields))}) -> {returned}:\n{body}\n"


def module() -> str:
    """Before it is formatted."""
    return "\n".join([HEAD, *(method(*operator) for operator in _core.operators())])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(module())
