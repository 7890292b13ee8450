"""Benchmarks of weft beside ONNX Runtime and OpenVINO."""

import os

# Both peers send telemetry as soon as they are imported, unless these are set by then.
os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1")
