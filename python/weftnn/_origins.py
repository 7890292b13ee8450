"""Where a model came from, and the bytes that would make it again in another process."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from weftnn import _core

Contents: TypeAlias = bytes | dict[str, bytes]
"""A model that was read from memory, or files by their relative paths, with the model's own first."""


class Origin(NamedTuple):
    source: _core.Source
    name: str  # For errors.
    contents: Callable[[], Contents]


def read_bytes(data: bytes) -> Origin:
    return Origin(_core.read_bytes(data), "the model in memory", lambda: data)


def read_file(path: Path) -> Origin:
    source = _core.read_file(path)
    if path.suffix.lower() in (".webnn", ".json"):
        return from_calls(source, str(path))
    # A mapping costs nothing until it is read, and outlasts the file's removal or replacement.
    return Origin(source, str(path), partial(_as_loaded, path.absolute(), _core.MappedFile(path), path.stat()))


def from_calls(source: _core.Source, name: str) -> Origin:
    """For a record of a builder's calls, which WebNN's JSON form holds exactly, with any names."""

    def contents() -> Contents:
        with tempfile.TemporaryDirectory() as folder:
            graph = Path(folder, "model.json")
            source.save(graph, {}, {})
            return {path.name: path.read_bytes() for path in [graph, *Path(folder).glob("*.safetensors")]}

    return Origin(source, name, contents)


def read_contents(contents: Contents) -> Origin:
    if isinstance(contents, bytes):
        return read_bytes(contents)
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, name) for name in contents}
        for name, path in paths.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents[name])
        files = {name: _core.MappedFile(path) for name, path in paths.items()}
        name = next(iter(paths))
        return Origin(_core.read_file(paths[name]), name, partial(_read_all, files))


def _read_all(files: dict[str, _core.MappedFile]) -> Contents:
    return {name: file.read() for name, file in files.items()}


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_ino, status.st_mtime_ns


def _as_loaded(path: Path, file: _core.MappedFile, loaded: os.stat_result) -> Contents:
    others = sorted(_core.external_files(file, path)) if path.suffix.lower() == ".onnx" else []
    if others and not (path.exists() and _version(path.stat()) == _version(loaded)):
        raise _core.Error(f"{path} has changed since it was loaded, so the weights beside it cannot be pickled")
    return _read_all({path.name: file} | {str(other): _core.MappedFile(path.parent / other) for other in others})
