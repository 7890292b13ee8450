"""Where ONNX Runtime defines its sessions, values and bindings."""

from weftnn import *  # noqa: F403
