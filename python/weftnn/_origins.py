"""Where a model came from, and the bytes that would make it again in another process."""

import os
import re
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeGuard

from weftnn import _core, _hub
from weftnn._external_data import external_locations
from weftnn._settings import core_limits, expect
from weftnn._types import CustomOperators, FilePath, Limits, ModelLike, ModelProto, OnnxProgram

Contents: TypeAlias = bytes | dict[str, bytes]
"""A model that was read from memory, or files by their relative paths, with the model's own first."""

_IN_MEMORY = "the model in memory"


class Origin(NamedTuple):
    source: _core.Source
    name: str  # For errors.
    contents: Callable[[], Contents]
    custom_operators: CustomOperators | None = None  # The source calls them, but does not keep them alive.
    signature: str | None = None
    path: Path | None = None

    def protect(self, target: FilePath, what: str, extension: str) -> None:
        if self.path is not None:
            _core.protect_model(self.path, target, what, extension)


def read(
    model: ModelLike,
    limits: Limits,
    custom_operators: CustomOperators | None = None,
    signature: str | None = None,
) -> Origin:
    if isinstance(model, OnnxProgram):
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model.onnx"), external_data=True)  # One message holds 2 GiB at most.
            return read(path, limits, custom_operators, signature)._replace(name="the exported model", path=None)
    if isinstance(model, ModelProto):
        model = _serialized(model)
    if isinstance(model, bytes):
        return _read_by_format(model, limits, custom_operators, signature)
    path = local_path(model)
    return _read_by_format(path, limits, custom_operators, signature)._replace(path=path.absolute())


def _read_by_format(
    model: Path | bytes, limits: Limits, custom_operators: CustomOperators | None, signature: str | None
) -> Origin:
    if signature is not None:
        return _read_tflite(model, limits, signature)
    if custom_operators:
        return _read_onnx(model, limits, custom_operators)
    if isinstance(model, bytes):
        return Origin(_core.read_bytes(model, core_limits(limits)), _IN_MEMORY, lambda: model)
    path = model
    if path.suffix.lower() == ".onnx":
        return _read_onnx(path, limits, {})
    if path.suffix.lower() == ".tflite":
        return _read_tflite(path, limits, None)
    source = _core.read_file(path, core_limits(limits))
    if path.suffix.lower() in (".tosa", ".mlir"):
        return Origin(source, str(path), lambda: {path.name: source.tosa_file()})
    return from_calls(source, str(path))


def read_any(model: ModelLike) -> Origin:
    """A file whose name says nothing of its format is taken for ONNX."""
    if not is_path(model):
        return read(model, {})
    path = local_path(model)
    is_named = path.suffix.lower() in (".tflite", ".tosa", ".mlir", ".mlirbc", ".webnn", ".json")
    return read(path, {}) if is_named else _read_onnx(path, {}, {})


def is_path(model: object) -> TypeGuard[FilePath]:
    return isinstance(model, str | os.PathLike)


def local_path(model: object) -> Path:
    if is_path(model):
        # A Path has lost the second slash.
        if address := re.fullmatch(r"hf:[/\\]+(.*)", os.fsdecode(model)):
            return _hub.fetch(_hub.PREFIX + address[1].replace(os.sep, "/"))
        if re.match(r"https?:[/\\]", os.fsdecode(model)):
            raise _core.Error(
                f"{model}: download the file first; on the Hugging Face Hub, name it hf://owner/repo/file"
            )
        return Path(model)
    advice = ""
    if model is None:
        advice = "; with dynamo=False, torch.onnx.export returns nothing, so load the file that it wrote"
    elif isinstance(model, _core.CompiledModel):
        advice = "; give what it was loaded from"
    elif isinstance(model, Mapping):
        advice = "; arrays go in the argument `inputs`"
    elif hasattr(model, "state_dict"):
        advice = "; export a PyTorch model first, as in weftnn.load(torch.onnx.export(model.eval(), (example,)))"
    raise TypeError(f"the model is {type(model).__name__}, but must be a path, a file's bytes or a ModelProto{advice}")


def _serialized(model: ModelProto) -> bytes:
    try:
        return model.SerializeToString()
    except Exception as error:  # Which one it is depends on protobuf's implementation.
        advice = "past 2 GiB, write it with onnx.save(model, path, save_as_external_data=True)"
        raise _core.Error(f"the ModelProto cannot be serialised ({error}); {advice}") from error


def _read_onnx(model: Path | bytes, limits: Limits, custom_operators: CustomOperators) -> Origin:
    expect("custom_operators", custom_operators, Mapping, "a dict")
    functions = dict(custom_operators)
    for name, function in functions.items():
        expect("a custom operator's name", name, str, "a string")
        expect(f'the custom operator "{name}"', function, Callable, "a function")
    if isinstance(model, bytes):
        return Origin(_core.read_onnx(model, core_limits(limits), functions), _IN_MEMORY, lambda: model, functions)
    source = _core.read_onnx(model, core_limits(limits), functions)
    name = model.name if model.suffix.lower() == ".onnx" else f"{model.name}.onnx"
    return Origin(source, str(model), partial(source.onnx_files, name), functions)


def _read_tflite(place: Path | bytes, limits: Limits, signature: str | None) -> Origin:
    expect("signature", signature, str | None, "a string")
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
    for location in external_locations(model):  # No length changes.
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
        return read(Path(folder, name), limits, custom_operators)._replace(name=name, path=None)
