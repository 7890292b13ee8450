"""weft under ONNX Runtime's name. docs/onnxruntime.md lists the differences."""

import pkgutil

from weftnn import *  # noqa: F403
from weftnn._ort import environment

from . import capi as capi

__version__ = version = environment.VERSION
package_name = "onnxruntime"
cuda_version = ""

# If ONNX Runtime is installed too, its tools for quantising and rewriting models stay importable. They run on weft.
__path__ = pkgutil.extend_path(__path__, __name__)  # noqa: F405
