"""Whether two engines found the same objects."""

import numpy as np

from bench.agreement import DisagreementError, checked_error
from bench.job import Array

TOLERANCE = 1e-3


def check_outputs(subject: str, actual: list[Array], expected: list[Array]) -> float:
    if [each.shape for each in actual] != [each.shape for each in expected]:
        raise DisagreementError(f"{subject} has the shapes {[each.shape for each in actual]}")
    pairs = [(a, b) for a, b in zip(actual, expected, strict=True) if b.size > 0]
    return max((checked_error(subject, a, b, TOLERANCE) for a, b in pairs), default=0)


def unmatched_detections(actual: list[Array], expected: list[Array]) -> int:
    """How many of the longer list have no twin in the other, in any order: scores that nearly tie may swap.

    Each output has a row for each detection, and the first has the boxes.
    """
    counts = len(actual[0]), len(expected[0])
    if min(counts) == 0:
        return max(counts) + ([each.shape[1:] for each in actual] != [each.shape[1:] for each in expected])
    is_twin = np.ones(counts, bool)
    for ours, theirs in zip(actual, expected, strict=True):
        allowed = TOLERANCE * np.abs(theirs).max()
        for row, column in zip(*np.nonzero(is_twin), strict=True):
            is_twin[row, column] = np.abs(ours[row] - theirs[column]).max() <= allowed
    return max(counts) - int(min(is_twin.any(0).sum(), is_twin.any(1).sum()))
