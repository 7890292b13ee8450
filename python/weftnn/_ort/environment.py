"""What a program sets for all its sessions. Most of it concerns things that weft does not have."""

from typing import NoReturn

from weftnn import _core
from weftnn._ort.errors import Fail, lacking

VERSION = "1.32.0"
"""The release of ONNX Runtime whose results the tests compare with."""

_shared_threads: list[_core.ThreadPool] = []


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    """Makes the pool for the sessions whose options turn `use_per_session_threads` off."""
    _shared_threads[:] = [_core.ThreadPool(max(intra_op_num_threads, 0))]


def shared_threads() -> _core.ThreadPool:
    if not _shared_threads:
        raise Fail("use_per_session_threads is off, but set_global_thread_pool_sizes has not been called")
    return _shared_threads[0]


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"weft {_core.VERSION}, in place of ONNX Runtime"


def set_seed(seed: int) -> NoReturn:
    raise lacking("set_seed, in place of a random node's attribute seed,")


def set_default_logger_severity(severity: int) -> None:
    """Has no effect."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Has no effect."""


def enable_telemetry_events() -> None:
    """Has no effect, since weft has no telemetry."""


def disable_telemetry_events() -> None:
    """Has no effect, since weft has no telemetry."""


def preload_dlls(cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None) -> None:
    """Has no effect, since a backend finds its own libraries."""
