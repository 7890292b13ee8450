"""Another name for ONNX Runtime's extension module."""

from .onnxruntime_pybind11_state import *  # noqa: F403
