"""The stand-ins for ONNX Runtime, tests/vendors/stand_in.c, and for the CUDA driver, tests/gpu/stand_in."""

import os
from pathlib import Path

import onnxruntime
import pytest

(REAL_LIBRARY,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.*")


def cuda_stand_in(build_dir, **settings):
    """The variables that make a process load it."""
    path = build_dir / "tests/libcuda_stand_in.so"
    if not path.exists():
        pytest.skip("the stand-in for CUDA was not built; it needs Boost.Context")
    variables = {f"WEFT_STAND_IN_{name.upper()}": str(value) for name, value in settings.items()}
    return variables | {"WEFT_CUDA_LIBRARY": str(path), "WEFT_NVRTC_LIBRARY": str(path)}


class StandIn:
    """While it lasts, the programs that a test starts load the stand-in."""

    def __init__(self, build_dir, folder, monkeypatch):
        self.folder, self._monkeypatch = folder / "recorded", monkeypatch
        self.path = build_dir / "tests/libonnxruntime_stand_in.so"
        self.folder.mkdir()
        monkeypatch.setenv("WEFT_ONNXRUNTIME_LIBRARY", str(self.path))
        monkeypatch.setenv("WEFT_TENSORRT_PLUGIN", str(folder / "plugin.so"))
        monkeypatch.setenv("WEFT_CACHE_DIR", str(folder / "cache"))
        self.set(library=REAL_LIBRARY, folder=self.folder, takes_all=1)

    def set(self, **settings):
        for name, value in settings.items():
            variable = f"STAND_IN_{name.upper()}"
            if value is not None:
                self._monkeypatch.setenv(variable, str(value))
            elif variable in os.environ:
                self._monkeypatch.delenv(variable)

    def take_calls(self):
        path = self.folder / "calls.txt"
        calls = path.read_text().splitlines()
        path.unlink()
        return calls

    def models(self):
        return sorted(self.folder.glob("*.onnx"), key=lambda path: int(path.stem))
