"""The work that each engine is given."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Arrays = dict[str, Array]

PAGE = 4096


@dataclass(frozen=True)
class Job:
    """An ONNX file, its inputs, and the arrays that its outputs go into."""

    model: Path
    inputs: Arrays
    outputs: Arrays
    exact_outputs: Arrays | None = None  # Where ONNX Runtime's are too rough to judge another engine by.
    tolerance: float | None = None  # Instead of the usual one for the outputs' type.
    is_rough: bool = False  # Narrow types put every engine far from the exact outputs. weft may be twice as far.

    @staticmethod
    def load(model: Path) -> "Job":
        inputs, outputs = (np.load(model.with_suffix(suffix)) for suffix in (".npz", ".outputs.npz"))
        with inputs, outputs:
            return Job(model, aligned_copies(inputs), aligned_copies(outputs))

    def save_arrays(self) -> None:
        np.savez(self.model.with_suffix(".npz"), allow_pickle=False, **self.inputs)
        np.savez_compressed(self.model.with_suffix(".outputs.npz"), allow_pickle=False, **self.outputs)

    def with_own_outputs(self) -> "Job":
        """They start as ones: zeros would pass for the result of many a comparison without being written."""
        outputs = {name: np.ones_like(array) for name, array in self.outputs.items()}
        return replace(self, outputs=aligned_copies(outputs))


def aligned_copies(arrays: Arrays) -> Arrays:
    """NumPy aligns to only 16 bytes, so by chance one engine's stores would straddle cache lines, or hold up its loads
    by lying just ahead of them within a page."""
    copies = {}
    for name, array in arrays.items():
        room = np.empty(array.nbytes + PAGE, np.uint8)
        copies[name] = np.ndarray(array.shape, array.dtype, room, offset=-room.ctypes.data % PAGE)
        copies[name][...] = array
    return copies
