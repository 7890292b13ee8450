"""ONNX Runtime's exceptions. Each is also a weftnn.Error."""

# ruff: noqa: N818
from weftnn._core import Error


class Fail(Error):
    """The model passed a limit, or the run was cancelled."""


class InvalidArgument(Error, ValueError):
    """An input, an option or a node is wrong. For a missing input, ONNX Runtime raises a ValueError."""


class InvalidProtobuf(Error):
    """The file is damaged."""


class NoSuchFile(Error):
    """A file cannot be read or written."""


class NotImplemented(Error):
    """The model or the program needs something that weft lacks."""

    kind = "unsupported"


# Programs name these in `except` clauses. weft raises one of those above in their place.
InvalidGraph = InvalidArgument
DeviceReset = EngineError = EPFail = ModelLoadCanceled = ModelLoaded = ModelRequiresCompilation = Fail
NoModel = NotFound = RuntimeException = Fail

_BY_KIND: dict[str, type[Error]] = {
    "invalid_argument": InvalidArgument,
    "invalid_file": InvalidProtobuf,
    "io": NoSuchFile,
    "unsupported": NotImplemented,
}


def translated(error: Error) -> Error:
    """The same error, as the class that ONNX Runtime has for its kind."""
    same = _BY_KIND.get(error.kind, Fail)(*error.args)
    same.kind = error.kind
    return same


def lacking(what: str) -> Error:
    return NotImplemented(f"{what} is not implemented in weft's replacement for ONNX Runtime")
