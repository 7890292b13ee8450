"""Runs neural networks with weft: `load(path).run({"input": array})`."""

from weftnn import linalg
from weftnn._core import Error, Model, Port, convert, load

__all__ = ["Error", "Model", "Port", "convert", "linalg", "load"]
