"""Other people's programs for ONNX Runtime, as they are: on it, and on weft in its place."""
