import os
from collections.abc import Mapping, Sequence
from typing import Any, final

import numpy as np
import numpy.typing as npt

class Error(RuntimeError): ...

@final
class Port:
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def shape(self) -> tuple[int | str | None, ...] | None: ...

@final
class Model:
    @property
    def inputs(self) -> dict[str, Port]: ...
    @property
    def outputs(self) -> dict[str, Port]: ...
    @property
    def backend(self) -> str: ...
    @property
    def device(self) -> str: ...
    @property
    def nodes_on_cpu(self) -> list[str]: ...
    def run(
        self, inputs: Mapping[str, npt.ArrayLike], *, out: Mapping[str, npt.NDArray[Any]] | None = None
    ) -> dict[str, npt.NDArray[Any]]: ...
    def _statistics(self) -> dict[str, int]: ...

def load(
    path: str | os.PathLike[str],
    backend: str | None = None,
    threads: int = 0,
    *,
    precision: str = "standard",
    device: str = "any",
    device_index: int = 0,
    accelerated: bool = True,
    power_preference: str = "default",
    backend_options: Mapping[str, bool | str | os.PathLike[str]] | None = None,
) -> Model: ...
def convert(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    values: Mapping[str, float] | None = None,
) -> None: ...
def _infer_convolution(indexing_maps: Sequence[str], iterator_types: Sequence[str]) -> tuple[list[int], ...] | None: ...
def _infer_contraction(
    indexing_maps: Sequence[str], iterator_types: Sequence[str] | None
) -> tuple[list[int], ...] | None: ...
