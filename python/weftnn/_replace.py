"""Making `import onnxruntime` give weft."""

import importlib
import sys
from pathlib import Path

from weftnn._core import Error

FOLDER = Path(__file__).with_name("replacement")
"""Holds a package of ONNX Runtime's name, which shadows nothing until this is on the search path."""


def replace_onnxruntime() -> None:
    """From now on `import onnxruntime` gives weft, here and in the children that multiprocessing starts."""
    loaded = sys.modules.get("onnxruntime")
    if loaded is not None and not Path(loaded.__file__ or "").resolve().is_relative_to(FOLDER.resolve()):
        raise Error("onnxruntime has already been imported; call replace_onnxruntime() before anything imports it")
    if loaded is None:
        sys.path.insert(0, str(FOLDER))
        importlib.import_module("onnxruntime")
