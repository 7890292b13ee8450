"""Published TensorFlow Lite models, beside LiteRT."""
