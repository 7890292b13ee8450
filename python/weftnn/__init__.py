"""Runs neural networks with weft: `load(path).run({"input": array})`."""

from weftnn import _core, linalg, tosa
from weftnn._builder import GraphBuilder
from weftnn._core import Error, Port
from weftnn._model import Model, Stream, convert, load
from weftnn._operand import Operand
from weftnn._session import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)

__version__ = _core.VERSION
__all__ = [
    "Error",
    "ExecutionMode",
    "GraphBuilder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "Model",
    "Operand",
    "Port",
    "RunOptions",
    "SessionOptions",
    "Stream",
    "convert",
    "get_available_providers",
    "get_device",
    "linalg",
    "load",
    "set_default_logger_severity",
    "tosa",
]
