"""The types of elements, by NumPy's names, by ONNX Runtime's and by ONNX's numbers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from weftnn import _core
from weftnn._ort.errors import lacking

_ONNX_NAMES = {"float32": "float", "float64": "double", "float8_e4m3fn": "float8e4m3fn", "float8_e5m2": "float8e5m2"}


class ElementType(NamedTuple):
    name: str  # weft's.
    number: int

    @property
    def tensor_type(self) -> str:
        return f"tensor({_ONNX_NAMES.get(self.name, self.name)})"

    @property
    def dtype(self) -> np.dtype[Any]:
        return _core.dtype(self.name)


ELEMENT_TYPES = [ElementType(*row) for row in _core.onnx_type_numbers().items()]


def element_type(given: DTypeLike | int) -> ElementType:
    """From a dtype, from ONNX's number, or from a name such as "tensor(float)"."""
    is_onnx = isinstance(given, int) or (isinstance(given, str) and "(" in given)
    key = given if isinstance(given, int) or is_onnx else _core.type_name(given)
    for each in ELEMENT_TYPES:
        if key in (each.name, each.number, each.tensor_type):
            return each
    raise lacking(f"the type {given}")
