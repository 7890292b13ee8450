"""TensorRT-RTX's own parser and builder, on the models that the tensorrt backend hands to ONNX Runtime.

`make test-tensorrt` installs them. They need no GPU, and nothing is run on one.
"""

import subprocess
import sys

import pytest
from cli_support import output_of, refusal_of
from stand_in import StandIn

from bench.networks import cached_network

pytest.importorskip("tensorrt_rtx_libs", reason="it is for `make test-tensorrt`")
trt = pytest.importorskip("tensorrt_rtx_bindings")

UNCACHED = ["--backend=tensorrt", "--backend-option=engine_caching=false"]


class Complaints(trt.ILogger):
    def __init__(self):
        super().__init__()
        self.errors = []

    def log(self, severity, message):
        if severity in (self.Severity.ERROR, self.Severity.INTERNAL_ERROR):
            self.errors.append(message)


LOGGER = Complaints()


def fault_in(model, *, builds):
    """Why the parser, or the builder, refuses the model; or None."""
    LOGGER.errors.clear()
    builder = trt.Builder(LOGGER)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse(model):
        return f"not parsed: {LOGGER.errors[0]}"
    config = builder.create_builder_config()
    config.num_compute_capabilities = 1
    config.set_compute_capability(trt.ComputeCapability.SM89, 0)
    if builds and builder.build_serialized_network(network, config) is None:
        return f"not built: {LOGGER.errors[0]}"
    return None
