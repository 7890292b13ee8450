"""Runs neural networks with weft: `load(path).run({"input": array})`."""

from weftnn import linalg, tosa
from weftnn._builder import GraphBuilder
from weftnn._core import VERSION, Error, Port
from weftnn._model import Model, convert, load
from weftnn._operand import Operand
from weftnn._session import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    SessionOptions,
    get_available_providers,
)

__version__ = VERSION
__all__ = [
    "Error",
    "ExecutionMode",
    "GraphBuilder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "Model",
    "Operand",
    "Port",
    "SessionOptions",
    "convert",
    "get_available_providers",
    "linalg",
    "load",
    "tosa",
]
