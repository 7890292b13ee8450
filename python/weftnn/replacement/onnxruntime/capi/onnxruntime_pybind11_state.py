"""ONNX Runtime's extension module, from which programs take the exceptions."""

from weftnn import *  # noqa: F403
from weftnn._ort.errors import *  # noqa: F403
