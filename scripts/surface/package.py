"""The public names of a Python package, with their parameters."""

import enum
import importlib
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from inspect import Parameter
from types import ModuleType
from typing import Any
from unittest import mock

# Their constructors are not for users.
MADE_BY_WEFT = {"Model", "Operand", "Port", "Report", "Stream", "BackendRep"}
NOT_FOR_USERS = {"__init__", "__new__", "__repr__", "__reduce__", "__annotate_func__"}
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


def parameters(name: str, function: Any) -> Iterator[str]:
    """Each optional one has a line of its own, so that one more changes no line."""
    given = [parameter for parameter in inspect.signature(function).parameters.values() if parameter.name != "self"]
    required = []
    for position, parameter in enumerate(given):
        if "Unpack[Options]" in str(parameter.annotation):
            options = importlib.import_module("weftnn._settings").Options.__annotations__
            yield from (f"{name}: {option}" for option in options)
        elif parameter.default is not Parameter.empty:
            place = f" at {position}" if parameter.kind in POSITIONAL else ""
            yield f"{name}: {parameter.name}={parameter.default!r}{place}"
        else:
            required.append(str(parameter.replace(annotation=Parameter.empty)))
    yield f"{name}({', '.join(required)})"


def is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).startswith("weftnn")


def describe_class(name: str, kind: type) -> Iterator[str]:
    yield from (f"{name} is a {base.__name__}" for base in kind.__bases__ if base is not object and not is_ours(base))
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{member.name} = {member.value}" for member in kind)
        return
    # An extension's class has no signature to read.
    if kind.__name__ not in {*MADE_BY_WEFT, "ThreadPool"} and not issubclass(kind, Exception):
        yield from parameters(name, kind)
    for owner in filter(is_ours, kind.__mro__):
        for member in {*vars(owner), *inspect.get_annotations(owner)}:
            value = getattr(kind, member, None)
            if not member.startswith("_"):
                yield from describe(f"{name}.{member}", value)
            elif member.endswith("__") and member not in NOT_FOR_USERS and is_ours(value):
                yield f"{name}.{member}"


def describe(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, ModuleType):
        for member in value.__all__:
            yield from describe(f"{name}.{member}", getattr(value, member))
    elif isinstance(value, type):
        yield name
        yield from describe_class(name, value)
    elif inspect.isfunction(value) or inspect.ismethod(value):
        yield from parameters(name, value)
    else:
        yield name


def names(package: str) -> Iterator[str]:
    top = importlib.import_module(package)
    yield from describe(package, top)
    for module in pkgutil.iter_modules(top.__path__):
        if module.name.startswith("_"):
            continue
        # Ray need not be installed for the names around it to be read.
        with mock.patch.dict(sys.modules, ray=ModuleType("ray")) if module.name == "ray" else nullcontext():
            imported = importlib.import_module(f"{package}.{module.name}")
        yield from describe(imported.__name__, imported)
