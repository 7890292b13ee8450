"""Points the tests, and the programs that they start, at the build folder: WEFT_BUILD_DIR, or else build/."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WEFT_BUILD_DIR", ROOT / "build")).resolve()

sys.path[:0] = [str(BUILD / "python"), str(ROOT)]
os.environ["PYTHONPATH"] = os.pathsep.join(sys.path[:2])
os.environ.setdefault("WEFT", str(BUILD / "bin/weft"))
os.environ.setdefault("WEFT_VERIFY_PASSES", "1")
os.environ["VIRTUAL_ENV"] = sys.prefix  # Where weft finds the vendors' libraries.
os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", HF_HUB_DISABLE_TELEMETRY="1")


@pytest.fixture(scope="session")
def source_dir():
    return ROOT


@pytest.fixture(scope="session")
def build_dir():
    return BUILD
