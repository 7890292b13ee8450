"""Of ONNX Runtime's tools for transformers, weft has what inference needs. The rest are its own, if it is installed."""

import pkgutil
import sys

__path__ = pkgutil.extend_path(__path__, __name__)
sys.path += __path__[1:]  # Those import each other by bare names.
