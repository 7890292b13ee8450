"""The options of sessions and of runs. docs/onnxruntime.md says which have an effect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NoReturn

from weftnn._ort.errors import InvalidArgument, lacking
from weftnn._ort.providers import Provider


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True, kw_only=True)
class _Options:
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise InvalidArgument(f'there is no entry "{key}"')
        return self._entries[key]

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """A stored pickle may have only some of the fields."""
        type(self).__init__(self)
        for name, value in state[1].items():
            setattr(self, name, value)


@dataclass(slots=True, kw_only=True)
class SessionOptions(_Options):
    """`intra_op_num_threads` is `load`'s `threads`, and `ORT_DISABLE_ALL` its `precision="strict"`."""

    intra_op_num_threads: int = 0
    use_per_session_threads: bool = True
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    _sizes: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _providers: list[Provider] = field(default_factory=list, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        if (key, value) == ("ep.context_enable", "1"):
            raise lacking(key)
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """The session reports this size, and compiles for it when it is made."""
        self._sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Has no effect."""

    def add_provider(self, name: str, options: Mapping[str, str]) -> None:
        self._providers.append((name, dict(options)))

    def has_providers(self) -> bool:
        return bool(self._providers)

    def add_initializer(self, name: str, value: object) -> NoReturn:
        raise lacking("add_initializer")

    def add_external_initializers(self, names: Sequence[str], values: Sequence[object]) -> NoReturn:
        raise lacking("add_external_initializers")

    def add_external_initializers_from_files_in_memory(self, *files: object) -> NoReturn:
        raise lacking("add_external_initializers_from_files_in_memory")

    def set_load_cancellation_flag(self, value: bool) -> NoReturn:
        raise lacking("set_load_cancellation_flag")

    def register_custom_ops_library(self, path: str) -> NoReturn:
        raise lacking("register_custom_ops_library")


@dataclass(slots=True, kw_only=True)
class RunOptions(_Options):
    """Setting `terminate`, from any thread, cancels the runs that were given this."""

    terminate: bool = False
    only_execute_path_to_fetches: bool = False

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_active_adapter(self, adapter: object) -> NoReturn:
        raise lacking("add_active_adapter")
