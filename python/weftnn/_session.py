"""ONNX Runtime's interface over a Model, for a script that changes its import to `import weftnn as ort`."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple, TypeAlias, final

import numpy as np

from weftnn import _core
from weftnn._listing import working
from weftnn._model import load
from weftnn._settings import expect
from weftnn._types import Array, FilePath, TensorLike

Provider: TypeAlias = str | tuple[str, Mapping[str, Any]]

CPU = "CPUExecutionProvider"
BACKENDS = {
    "NvTensorRTRTXExecutionProvider": "tensorrt",
    "TensorrtExecutionProvider": "tensorrt",
    "CUDAExecutionProvider": "cuda",
    "CANNExecutionProvider": "cann",
    "CoreMLExecutionProvider": "coreml",
    CPU: "cpu",
}
ONNX_TYPE_NAMES = {
    "float32": "float",
    "float64": "double",
    "float8_e4m3fn": "float8e4m3fn",
    "float8_e5m2": "float8e5m2",
}


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass(slots=True, kw_only=True)
class SessionOptions:
    """`intra_op_num_threads` is `load`'s `threads`. The others tune what weft does not have, and have no effect."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Has no effect."""


@dataclass(slots=True, kw_only=True)
class RunOptions:
    """Setting `terminate`, from any thread, cancels the runs that were given this. The others have no effect."""

    terminate: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0


class NodeArg(NamedTuple):
    """An input or output, with a type such as "tensor(float)"."""

    name: str
    type: str
    shape: list[int | str | None]


class ModelMetadata(NamedTuple):
    """What an ONNX file says of itself. Exporters put labels and sample rates in `custom_metadata_map`."""

    custom_metadata_map: dict[str, str]
    description: str
    domain: str
    graph_description: str
    graph_name: str
    producer_name: str
    version: int


def _describe(ports: Mapping[str, _core.Port]) -> list[NodeArg]:
    return [
        NodeArg(name, f"tensor({ONNX_TYPE_NAMES.get(port.dtype.name, port.dtype.name)})", list(port.shape or ()))
        for name, port in ports.items()
    ]


def _fault(provider: str, device_index: int = 0) -> str | None:
    """Why the provider cannot be used here."""
    if provider not in BACKENDS:
        return f"{provider}: weft has no such backend"
    try:
        _core.Context(backend=BACKENDS[provider], threads=1, device_index=device_index)
    except _core.Error as error:
        return f"{provider}: {error}"
    return None


def _choose(providers: Sequence[Provider], provider_options: Sequence[Mapping[str, Any]]) -> tuple[str, int]:
    """The first provider that works, and its device's index."""
    faults: list[str] = []
    for position, provider in enumerate(providers):
        apart = provider_options[position] if position < len(provider_options) else {}
        name, options = (provider, apart) if isinstance(provider, str) else provider
        device_index = int(options.get("device_id", 0))
        if fault := _fault(name, device_index):
            faults.append(fault)
            continue
        if faults:
            warnings.warn(f"using {name}; {'; '.join(faults)}", RuntimeWarning, stacklevel=3)
        if unused := sorted(options.keys() - {"device_id"}):
            warnings.warn(f"{name}: weft does not use {', '.join(unused)}", RuntimeWarning, stacklevel=3)
        return name, device_index
    raise _core.Error(f"none of the providers works; {'; '.join(faults)}")


def get_available_providers() -> list[str]:
    """ONNX Runtime's names for those of weft's backends that work here."""
    found = working(set(BACKENDS.values()) - {"cpu"}) | {"cpu"}
    return [provider for provider, backend in BACKENDS.items() if backend in found]


def get_device() -> str:
    """Is "GPU" if the CUDA provider works here, and else "CPU"."""
    return "GPU" if "cuda" in working(["cuda"]) else "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Has no effect, since weft keeps no log."""


@final
class InferenceSession:
    """A model behind ONNX Runtime's interface. It runs on the first of `providers` that works, by default the CPU."""

    def __init__(
        self,
        path_or_bytes: FilePath | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        expect("sess_options", sess_options, SessionOptions | None, "a weftnn.SessionOptions")
        providers = [providers] if isinstance(providers, str) else providers
        self._provider, device_index = _choose(providers or [CPU], provider_options or [])
        threads = sess_options.intra_op_num_threads if sess_options else 0
        self._model = load(path_or_bytes, BACKENDS[self._provider], threads, device_index=device_index)
        self._dtypes = {name: port.dtype for name, port in self._model.inputs.items()}

    def get_inputs(self) -> list[NodeArg]:
        return _describe(self._model.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return _describe(self._model.outputs)

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(**self._model._origin.source.onnx_metadata())

    def get_providers(self) -> list[str]:
        """The one that it runs on."""
        return [self._provider]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, TensorLike],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        """The outputs that are named, or else all. An input that is a list takes the type that the model expects."""
        if not hasattr(input_feed, "items"):
            raise _core.Error(f"input_feed is {type(input_feed).__name__}, but must be a dict of names to arrays")
        for name, value in input_feed.items():
            if isinstance(value, list) and name in self._dtypes:
                input_feed = {**input_feed, name: self._from_list(name, value)}
        is_cancelled = None
        if run_options is not None:
            expect("run_options", run_options, RunOptions, "a weftnn.RunOptions")
            is_cancelled = partial(getattr, run_options, "terminate")
        outputs = self._model._run(input_feed, None, is_cancelled)
        if not output_names:
            return list(outputs.values())
        if isinstance(output_names, str):
            raise _core.Error(f"output_names is {output_names!r}, but must be a list of names")
        try:
            return [outputs[name] for name in output_names]
        except KeyError:
            raise _core.Error(f"output_names is {output_names!r}, but the model has {list(outputs)}") from None

    def _from_list(self, name: str, value: list[Any]) -> Array:
        try:
            return np.asarray(value, self._dtypes[name])
        except (ValueError, TypeError, OverflowError) as error:
            raise _core.Error(f'input "{name}" is not an array of {self._dtypes[name]}: {error}') from None
