"""Benchmarks of weft beside ONNX Runtime and OpenVINO."""
