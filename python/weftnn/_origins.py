"""Where a model came from, and the bytes that would make it again in another process."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from weftnn import _core
from weftnn._settings import core_limits, expect
from weftnn._types import FilePath, Limits

Contents: TypeAlias = bytes | dict[str, bytes]
"""A model that was read from memory, or files by their relative paths, with the model's own first."""


class Origin(NamedTuple):
    source: _core.Source
    name: str  # For errors.
    contents: Callable[[], Contents]


def read(model: FilePath | bytes, limits: Limits) -> Origin:
    if isinstance(model, bytes):
        return Origin(_core.read_bytes(model, core_limits(limits)), "the model in memory", lambda: model)
    expect("the model", model, str | os.PathLike, "a path or a file's bytes")
    path = Path(model)
    source = _core.read_file(path, core_limits(limits))
    match path.suffix.lower():
        case ".onnx":
            return Origin(source, str(path), partial(source.onnx_files, path.name))
        case ".tosa":
            return Origin(source, str(path), lambda: {path.name: source.tosa_file()})
    return from_calls(source, str(path))


def from_calls(source: _core.Source, name: str) -> Origin:
    """For a record of a builder's calls, which WebNN's JSON form holds exactly, with any names."""

    def contents() -> Contents:
        with tempfile.TemporaryDirectory() as folder:
            graph = Path(folder, "model.json")
            source.save(graph, {}, {})
            return {path.name: path.read_bytes() for path in [graph, *Path(folder).glob("*.safetensors")]}

    return Origin(source, name, contents)


def read_contents(contents: Contents, limits: Limits) -> Origin:
    if isinstance(contents, bytes):
        return read(contents, limits)
    with tempfile.TemporaryDirectory() as folder:
        for name, data in contents.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        name = next(iter(contents))
        return read(Path(folder, name), limits)._replace(name=name)
