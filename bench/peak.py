"""The most arithmetic that the machine can do, which peak.cc measures."""

import subprocess
from pathlib import Path


def measure_peak(build: Path, threads: int) -> float:
    """In float32 operations a second."""
    return float(subprocess.run([build / "bench/peak", str(threads)], stdout=subprocess.PIPE, check=True).stdout)
