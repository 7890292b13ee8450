"""Runs .tosa files on Arm's reference model. It has a Python of its own, since it pins another NumPy.

Each file's inputs are in the .npz of its stem, in order. The bytes of its outputs replace them, unless it is invalid.
"""

import sys
from pathlib import Path

import numpy as np
from tosa_tools import tosa_reference_model as reference

for path in map(Path, sys.argv[1:]):
    arrays = path.with_suffix(".npz")
    outputs, status = reference.run(path.read_bytes(), list(np.load(arrays).values()), tosa_level="NONE")
    arrays.unlink()
    if status == reference.GraphStatus.TOSA_VALID:
        np.savez(arrays, *outputs)
