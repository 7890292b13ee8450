"""Whether two engines computed the same thing, without which their times mean nothing."""

import numpy as np

from bench.job import Array

# Integers and booleans must be equal.
TOLERANCES = {"float64": 1e-12, "float32": 1e-4, "float16": 2e-3}


class DisagreementError(Exception):
    """An engine's outputs are too far from those expected."""


def checked_error(subject: str, actual: Array, expected: Array, tolerance: float | None = None) -> float:
    """The largest difference, as a share of the largest expected value. Raises if it is beyond the type's tolerance."""
    error = float(np.abs(actual.astype(np.float64) - expected).max() / (float(np.abs(expected).max()) or 1))
    if tolerance is None:
        tolerance = TOLERANCES.get(expected.dtype.name, 0)
    if not error <= tolerance:  # So that NaN fails too.
        raise DisagreementError(f"{subject} is off by {error:.2g} of its largest value; the limit is {tolerance}")
    return error
