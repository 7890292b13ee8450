"""Saying where an error of _core arose."""

from weftnn._core import Error


def placed(place: object, error: Error) -> Error:
    """The same error, of the same kind, with its place in front."""
    longer = Error(f"{place}: {error}")
    longer.kind = error.kind
    return longer
