"""Reduces the options of an operator, as people write them, to the few types that _core takes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from weftnn import _core
from weftnn._types import Size


def plain(value: Any) -> Any:
    """With lists for all collections, and Python's own numbers."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [plain(entry) for entry in value]
    return value


def dimension(size: Size) -> _core.Dimension:
    match plain(size):
        case None | -1:
            return _core.Dimension()
        case int(fixed) if abs(fixed) < 2**63:
            return _core.Dimension(fixed)
        case str(name):
            return _core.Dimension.free(name)
        case [str(name), int(maximum)] if abs(maximum) < 2**63:
            return _core.Dimension.free(name, maximum)
    raise _core.Error(f"{size!r} is not a size: an integer, a name, a name with its maximum, or None")


def sizes(value: Any) -> Any:
    """What is not a list is left for the operator to accept or refuse."""
    entries = plain(value)
    if not isinstance(entries, list):
        return entries
    return [entry if isinstance(entry, int) and entry != -1 else dimension(entry) for entry in entries]
