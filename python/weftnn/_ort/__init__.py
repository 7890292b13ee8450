"""The parts of ONNX Runtime's interface that surround a session."""
