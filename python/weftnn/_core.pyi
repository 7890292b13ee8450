from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict, final, overload, type_check_only

import numpy as np
import numpy.typing as npt

from weftnn._types import Array, FilePath, SupportsDLPack, TensorLike

VERSION: str
MAX_RANK: int

class Error(RuntimeError):
    """A model or its data was refused; the message says why."""

    kind: str

def backend_names() -> list[str]:
    """Those of this build, in order of preference."""

def set_log_callback(callback: Callable[[str], object] | None) -> None: ...

# model_files.cc

class Limits:
    def __init__(self) -> None: ...
    def set(self, name: str, value: int, /) -> None: ...

class Source:
    def save(
        self, path: FilePath, shapes: Mapping[str, Sequence[int]], values: Mapping[str, float], integer_io: bool, /
    ) -> list[str]: ...
    def onnx_files(self, name: str, /) -> dict[str, bytes]: ...
    def tosa_file(self) -> bytes: ...
    def tflite_file(self) -> bytes: ...
    def quantization(self) -> dict[str, tuple[list[float], list[int], int]]: ...
    def save_as_onnx(self, path: FilePath, /) -> None: ...
    def optional_inputs(self) -> dict[str, Port]: ...
    def metadata(self) -> tuple[str, str, str, str, str, int | None, dict[str, str]]: ...

def onnx_type_numbers() -> dict[str, int]: ...
def read_onnx(model: FilePath | bytes, limits: Limits, functions: dict[str, Callable[..., Any]], /) -> Source: ...
def read_tflite(place: FilePath | bytes, limits: Limits, signature: str, /) -> Source: ...
def file_bytes(path: FilePath, /) -> bytes: ...
def read_file(path: FilePath, limits: Limits, /) -> Source: ...
def read_bytes(data: bytes, limits: Limits, /) -> Source: ...
def quantize(
    source: Source,
    path: FilePath,
    mode: str,
    batches: list[dict[str, Any]],
    prefers_whole_batches: bool,
    block_size: int,
    worst_in_float: int,
    named_in_float: list[str],
    shapes: Mapping[str, Sequence[int]],
    values: Mapping[str, float],
    on_progress: Callable[[str, int, int], None],
    /,
) -> tuple[list[tuple[str, str, float, bool]], dict[str, float]]: ...

# compiled_model.cc

@final
class Port:
    """An input or output of a model."""

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of its elements."""

    @property
    def shape(self) -> tuple[int | str | None, ...] | None:
        """Its sizes. A dynamic dimension is its name, or None; the shape is None if even the rank is dynamic."""

    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

def check_backend(name: str, /) -> None: ...

@final
class ThreadPool:
    """Threads that several models share."""

    def __init__(self, threads: int = 0) -> None: ...
    @property
    def threads(self) -> int:
        """They count the caller."""

class ContextOptions:
    def __init__(
        self,
        backend: str,
        threads: int,
        precision: str = ...,
        device: str = ...,
        device_index: int = ...,
        accelerated: bool = ...,
        power_preference: str = ...,
        backend_options: Mapping[str, str] = ...,
    ) -> None: ...

class Context:
    def __init__(self, options: ContextOptions, thread_pool: ThreadPool | None) -> None: ...

class CompiledModel:
    @overload
    def __init__(self, context: Context, source: Source, origin: str, /) -> None: ...
    @overload
    def __init__(
        self, whole: CompiledModel, outputs: Sequence[str], optional_inputs: Sequence[str], origin: str, /
    ) -> None: ...
    @property
    def inputs(self) -> dict[str, Port]:
        """Names to ports, in the file's order."""

    @property
    def outputs(self) -> dict[str, Port]:
        """Names to ports, in the file's order."""

    @property
    def backend(self) -> str:
        """The backend that it got."""

    @property
    def device(self) -> str:
        """The name of the device that it got."""

    @property
    def threads(self) -> int:
        """How many threads a run may use."""

    @property
    def nodes_on_cpu(self) -> list[str]:
        """What a vendor's runtime has handed back to the CPU."""

    def _run(
        self,
        inputs: Mapping[str, TensorLike],
        out: Mapping[str, Array | SupportsDLPack] | None,
        is_cancelled: Callable[[], object] | None,
    ) -> dict[str, Array]: ...
    def _run_bound(
        self, inputs: dict[str, Any], out: dict[str, Array], is_cancelled: Callable[[], object] | None, is_final: bool
    ) -> dict[str, Array] | None: ...
    def start_profiling(self) -> None:
        """From now on each step of each run is timed."""

    def _stop_profiling(self) -> list[tuple[str, str, str, float, float]]: ...
    def _write_profile(self, prefix: str, /) -> str: ...
    def trim(self) -> None:
        """Frees the working memory that earlier runs have left."""

    def _prepare_at_usual_sizes(self, sizes: dict[str, int], /) -> None: ...
    def _prepare(self, shapes: Mapping[str, Sequence[int]], examples: dict[str, TensorLike], /) -> None: ...
    def _statistics(self) -> dict[str, int]: ...

class CompiledStream(CompiledModel):
    def __init__(
        self, model: CompiledModel, carry: dict[str, str] | None, state_type: object, last_only: list[str]
    ) -> None: ...
    @property
    def length(self) -> int:
        """How many positions its caches hold."""

    def reset(self) -> None:
        """Forgets all state."""

    def truncate(self, length: int) -> None:
        """Keeps only the first positions of each cache."""

    def _reorder(self, indices: list[int], /) -> None: ...
    def state(self, name: str) -> Array:
        """A copy of what a carried input will be in the next run."""

    def set_state(self, name: str, value: TensorLike) -> None:
        """Copies an array into a carried input."""

# builder.cc

@type_check_only
class Parameter(TypedDict):
    name: str
    presence: Literal["required", "optional", "repeated"]
    same_as: str
    types: str
    ranks: tuple[int, int]

@type_check_only
class Field(TypedDict):
    name: str
    is_required: bool
    default: str
    entry: Literal["truth", "integer", "number", "size", "data_type", "word"]
    form: Literal["single", "list", "count_or_list"]
    words: tuple[str, ...]

class Dimension:
    def __init__(self, size: int = ..., /) -> None: ...
    @staticmethod
    def free(name: str, maximum: int = ..., /) -> Dimension: ...

class Operand:
    @property
    def type_name(self) -> str: ...
    @property
    def shape(self) -> tuple[int | str, ...]: ...

class Builder:
    def __init__(self, limits: Limits, /) -> None: ...
    def input(self, name: str, dtype: npt.DTypeLike, shape: Sequence[Dimension]) -> Operand: ...
    def constant(self, value: TensorLike) -> Operand: ...
    def scalar(self, value: float, dtype: npt.DTypeLike, /) -> Operand: ...
    def apply(
        self, name: str, operands: Sequence[tuple[str, Operand]], options: dict[str, Any], label: str, /
    ) -> list[Operand]: ...
    def source(self, outputs: Sequence[tuple[str, Operand]], /) -> Source: ...

def operators() -> list[tuple[str, list[Parameter], list[Field], Parameter, bool]]: ...
def type_name(dtype: npt.DTypeLike) -> str: ...
def dtype(dtype: npt.DTypeLike, /) -> np.dtype[Any]: ...

# linalg.cc

def infer_convolution(indexing_maps: Sequence[str], iterator_types: Sequence[str]) -> tuple[list[int], ...] | None: ...
def infer_contraction(
    indexing_maps: Sequence[str], iterator_types: Sequence[str] | None
) -> tuple[list[int], ...] | None: ...

# tosa.cc

class TosaBuilder:
    def region(self, name: str, /) -> None: ...
    def input(self, name: str, dtype: npt.DTypeLike, shape: Sequence[int], /) -> str: ...
    def output(self, name: str, /) -> None: ...
    def constant(self, name: str, value: TensorLike, /) -> str: ...
    def variable(self, name: str, value: TensorLike, /) -> str: ...
    def shape(self, name: str, values: Sequence[int], /) -> str: ...
    def add(
        self,
        op: str,
        inputs: Sequence[str],
        outputs: Sequence[tuple[str, npt.DTypeLike, Sequence[int]]],
        attributes: dict[str, Any],
        /,
    ) -> None: ...
    def build(self, target: str | None) -> bytes: ...

def tosa_parse(data: bytes, origin: str, /) -> tuple[str, tuple[Any, ...]]: ...
def tosa_decode(name: str, dtype: str, shape: Sequence[int], data: bytes, /) -> Array: ...
def tosa_validate(data: bytes, origin: str, target: str | None) -> tuple[str, ...]: ...
def tosa_least_target(data: bytes, origin: str, /) -> str: ...

# given_inputs.cc and reports.cc

class GivenInputs:
    def __init__(
        self, arrays: dict[str, Any], shapes: Mapping[str, Sequence[int]], values: Mapping[str, float], /
    ) -> None: ...

def inspect(
    source: Source,
    name: str,
    has_files: bool,
    options: ContextOptions | None,
    given: GivenInputs,
    times_nodes: bool,
    page: FilePath | None,
) -> tuple[str, str]: ...
def inspect_unsupported(path: FilePath, reason: str, /) -> tuple[str, str]: ...
def profile(
    source: Source, name: str, load_seconds: float, options: ContextOptions, given: GivenInputs, /
) -> tuple[str, str]: ...
def diff(
    first: Source,
    first_name: str,
    second: Source,
    second_name: str,
    options: ContextOptions,
    against: str,
    given: GivenInputs,
    tolerance: float | None,
) -> tuple[str, str]: ...
def protect_model(model: FilePath, target: FilePath, what: str, extension: str, /) -> None: ...
