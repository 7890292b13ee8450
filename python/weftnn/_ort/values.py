"""Tensors and devices as ONNX Runtime presents them. All are in the host's memory."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, final

import numpy as np
from numpy.typing import DTypeLike

from weftnn._ort.errors import InvalidArgument, lacking
from weftnn._ort.types import element_type as find_type
from weftnn._types import Array


def check_device(device_type: str) -> None:
    if device_type != "cpu":
        raise lacking(f'memory of the device "{device_type}"')


@final
class OrtDevice(NamedTuple):
    """The CPU."""

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> OrtDevice:
        check_device(ort_device_name)
        return OrtDevice()

    def device_id(self) -> int:
        return 0

    def device_type(self) -> int:
        return 0


def _dtype(element_type: DTypeLike | int) -> np.dtype[Any]:
    found = find_type(element_type)
    if found.name.endswith("int4"):  # ONNX Runtime packs two to a byte, and NumPy cannot.
        raise lacking(f"a buffer of {found.name}")
    return found.dtype


def array_at(address: int, element_type: DTypeLike | int, shape: Sequence[int]) -> Array:
    """The caller's memory, which it must keep."""
    dtype = _dtype(element_type)
    if min(shape, default=0) < 0 or (address == 0 and math.prod(shape) > 0):
        raise InvalidArgument(f"there is no tensor of the shape {list(shape)} at the address {address:#x}")
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.ndarray(shape, dtype, memoryview(memory))


@final
class OrtValue:
    """A tensor that shares its memory with an array."""

    __slots__ = ("_array",)

    def __init__(self, array: Array) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        check_device(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> OrtValue:
        """The same bits as another type."""
        dtype = _dtype(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise InvalidArgument(f"an array of {data.dtype} cannot hold the bits of {dtype}")
        return cls(np.asarray(data, order="C").view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        check_device(device_type)
        return cls(np.zeros(shape, _dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def __dlpack__(self, **options: Any) -> object:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def numpy(self) -> Array:
        return self._array

    def update_inplace(self, data: Array | OrtValue) -> None:
        source = np.asarray(data)
        if (source.dtype, source.size) != (self._array.dtype, self._array.size):
            given, own = (f"{array.dtype}{list(array.shape)}" for array in (source, self._array))
            raise InvalidArgument(f"{given} cannot be copied into {own}")
        self._array[...] = source.reshape(self._array.shape)

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return find_type(self._array.dtype).tensor_type

    def element_type(self) -> int:
        return find_type(self._array.dtype).number

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False
