"""The inputs and the outputs of runs, bound beforehand."""

from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import DTypeLike

from weftnn._ort.errors import InvalidArgument
from weftnn._ort.values import OrtValue, array_at, check_device
from weftnn._types import Array


@final
class IOBinding:
    """A run reads and writes the memory that is bound, so a past that is bound to its present stays in place."""

    def __init__(self, session: object) -> None:
        self._inputs: dict[str, Array] = {}
        self._outputs: dict[str, Array | None] = {}  # None for one that each run allocates.
        self._results: dict[str, Array] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = np.asarray(arr_on_cpu, order="C")

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue.numpy()

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        check_device(device_type)
        self._inputs[name] = array_at(buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = self._results[name] = ortvalue.numpy()

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        check_device(device_type)
        if buffer_ptr is None:
            self._outputs[name] = None
            self._results.pop(name, None)
        elif element_type is None or shape is None:
            raise InvalidArgument(f'output "{name}" has a buffer_ptr, and so needs an element_type and a shape')
        else:
            self._outputs[name] = self._results[name] = array_at(buffer_ptr, element_type, shape)

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were bound."""
        if missing := [name for name in self._outputs if name not in self._results]:
            raise InvalidArgument(f'output "{missing[0]}" has no value until the binding has been run')
        return [OrtValue(self._results[name]) for name in self._outputs]

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [value.numpy().copy() for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Has no effect."""

    def synchronize_outputs(self) -> None:
        """Has no effect, since a run has finished when it returns."""
