"""Where a model came from, and the bytes that would make it again in another process."""

import os
import re
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from weftnn import _core
from weftnn._settings import core_limits, expect
from weftnn._types import CustomOperators, FilePath, Limits

Contents: TypeAlias = bytes | dict[str, bytes]
"""A model that was read from memory, or files by their relative paths, with the model's own first."""

_IN_MEMORY = "the model in memory"


class Origin(NamedTuple):
    source: _core.Source
    name: str  # For errors.
    contents: Callable[[], Contents]
    custom_operators: CustomOperators | None = None  # The source calls them, but does not keep them alive.
    signature: str | None = None


def read(
    model: FilePath | bytes,
    limits: Limits,
    custom_operators: CustomOperators | None = None,
    signature: str | None = None,
) -> Origin:
    if signature is not None:
        return _read_tflite(model, limits, signature)
    if custom_operators:
        return _read_onnx(model, limits, custom_operators)
    if isinstance(model, bytes):
        return Origin(_core.read_bytes(model, core_limits(limits)), _IN_MEMORY, lambda: model)
    path = _path_of(model)
    if path.suffix.lower() == ".onnx":
        return _read_onnx(path, limits, {})
    if path.suffix.lower() == ".tflite":
        return _read_tflite(path, limits, None)
    source = _core.read_file(path, core_limits(limits))
    if path.suffix.lower() in (".tosa", ".mlir"):
        return Origin(source, str(path), lambda: {path.name: source.tosa_file()})
    return from_calls(source, str(path))


def read_any(model: FilePath | bytes) -> Origin:
    """A file whose name says nothing of its format is taken for ONNX."""
    is_named = isinstance(model, bytes) or _path_of(model).suffix.lower() in (
        ".tflite",
        ".tosa",
        ".mlir",
        ".mlirbc",
        ".webnn",
        ".json",
    )
    return read(model, {}) if is_named else _read_onnx(model, {}, {})


def _path_of(model: FilePath) -> Path:
    expect("the model", model, str | os.PathLike, "a path or a file's bytes")
    return Path(model)


def _read_onnx(model: FilePath | bytes, limits: Limits, custom_operators: CustomOperators) -> Origin:
    expect("custom_operators", custom_operators, Mapping, "a dict")
    functions = dict(custom_operators)
    for name, function in functions.items():
        expect("a custom operator's name", name, str, "a string")
        expect(f'the custom operator "{name}"', function, Callable, "a function")
    if isinstance(model, bytes):
        return Origin(_core.read_onnx(model, core_limits(limits), functions), _IN_MEMORY, lambda: model, functions)
    path = _path_of(model)
    source = _core.read_onnx(path, core_limits(limits), functions)
    name = path.name if path.suffix.lower() == ".onnx" else f"{path.name}.onnx"
    return Origin(source, str(path), partial(source.onnx_files, name), functions)


def _read_tflite(model: FilePath | bytes, limits: Limits, signature: str | None) -> Origin:
    expect("signature", signature, str | None, "a string")
    place = model if isinstance(model, bytes) else _path_of(model)
    source = _core.read_tflite(place, core_limits(limits), signature or "")
    return Origin(
        source, _IN_MEMORY if isinstance(place, bytes) else str(place), source.tflite_file, signature=signature
    )


def from_calls(source: _core.Source, name: str) -> Origin:
    """For a record of a builder's calls, which WebNN's JSON form holds exactly, with any names."""

    def contents() -> Contents:
        with tempfile.TemporaryDirectory() as folder:
            graph = Path(folder, "model.json")
            source.save(graph, {}, {}, False)
            return {path.name: path.read_bytes() for path in [graph, *Path(folder).glob("*.safetensors")]}

    return Origin(source, name, contents)


def _with_visible_data(files: dict[str, bytes]) -> dict[str, bytes]:
    """Hidden files are refused as weights, but a pickle of 0.1 may hold one. It is renamed, in the model too."""
    (name, model), *sides = files.items()
    dot = re.compile(rb"(?<![^/])\.(?!\.?(/|$))")  # That begins a part of a path, other than "." and "..".
    if not any(dot.search(os.fsencode(side)) for side, _ in sides):
        return files
    renamed = bytearray(model)
    # An entry of a tensor's external_data: its key, and its value's length as a varint. No length changes.
    for entry in re.finditer(rb"\n\x08location\x12([\x80-\xff]?[\x00-\x7f])", model):
        length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(entry[1]))
        location = slice(entry.end(), entry.end() + length)
        renamed[location] = dot.sub(b"%", model[location])
    return {name: bytes(renamed)} | {os.fsdecode(dot.sub(b"%", os.fsencode(side))): data for side, data in sides}


def read_contents(
    contents: Contents, limits: Limits, custom_operators: CustomOperators | None, signature: str | None
) -> Origin:
    if isinstance(contents, bytes):
        return read(contents, limits, custom_operators, signature)
    with tempfile.TemporaryDirectory() as folder:
        for name, data in _with_visible_data(contents).items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        name = next(iter(contents))
        return read(Path(folder, name), limits, custom_operators)._replace(name=name)
