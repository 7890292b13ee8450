"""Runs neural networks with weft: `load(path).run({"input": array})`."""

from weftnn import _core, linalg, tosa
from weftnn._builder import GraphBuilder
from weftnn._core import Error, Port, ThreadPool, backend_names
from weftnn._model import Metadata, Model, Quantization, StepTime, Stream, convert, load, set_log_callback
from weftnn._operand import Operand
from weftnn._ort.binding import IOBinding
from weftnn._ort.environment import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_version_string,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
    set_seed,
)
from weftnn._ort.memory import OrtAllocatorType, OrtArenaCfg, OrtMemoryInfo, OrtMemType, create_and_register_allocator
from weftnn._ort.options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from weftnn._ort.providers import get_all_providers, get_available_providers, get_device
from weftnn._ort.values import OrtDevice, OrtValue
from weftnn._quantize import LayerReport, QuantizationReport, quantize
from weftnn._replace import replace_onnxruntime
from weftnn._reports import Report, diff, inspect, profile
from weftnn._session import InferenceSession, ModelMetadata, NodeArg

__version__ = _core.VERSION
__all__ = [
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphBuilder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "LayerReport",
    "Metadata",
    "Model",
    "ModelMetadata",
    "NodeArg",
    "Operand",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "Port",
    "Quantization",
    "QuantizationReport",
    "Report",
    "RunOptions",
    "SessionOptions",
    "StepTime",
    "Stream",
    "ThreadPool",
    "backend_names",
    "convert",
    "create_and_register_allocator",
    "diff",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "inspect",
    "linalg",
    "load",
    "preload_dlls",
    "profile",
    "quantize",
    "replace_onnxruntime",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_log_callback",
    "set_seed",
    "tosa",
]
