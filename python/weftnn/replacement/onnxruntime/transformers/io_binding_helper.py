"""Types by the names that a session reports, such as "tensor(float)"."""

import importlib
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from weftnn import InferenceSession
from weftnn._ort.errors import InvalidArgument
from weftnn._ort.types import element_type


def _types(session: InferenceSession) -> dict[str, str]:
    return {port.name: port.type for port in [*session.get_inputs(), *session.get_outputs()]}


def _type_of(session: InferenceSession, name: str) -> str:
    if name not in (types := _types(session)):
        raise InvalidArgument(f'the model has no input or output "{name}"')
    return types[name]


class TypeHelper:
    get_input_type = get_output_type = staticmethod(_type_of)

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> type[np.generic]:
        scalar: type[np.generic] = element_type(ort_type).dtype.type
        return scalar

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return getattr(importlib.import_module("torch"), element_type(ort_type).name)

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return element_type(ort_type).number

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: DTypeLike) -> Any:
        return TypeHelper.ort_type_to_torch_type(element_type(numpy_type).tensor_type)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: object) -> type[np.generic]:
        return TypeHelper.ort_type_to_numpy_type(element_type(str(torch_type).removeprefix("torch.")).tensor_type)

    @staticmethod
    def get_io_numpy_type_map(ort_session: InferenceSession) -> dict[str, type[np.generic]]:
        return {name: TypeHelper.ort_type_to_numpy_type(each) for name, each in _types(ort_session).items()}

    @staticmethod
    def get_io_torch_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return {name: TypeHelper.ort_type_to_torch_type(each) for name, each in _types(ort_session).items()}

    @staticmethod
    def get_io_onnx_type_map(ort_session: InferenceSession) -> dict[str, int]:
        return {name: TypeHelper.ort_type_to_onnx_type(each) for name, each in _types(ort_session).items()}
