"""Other people's programs give on weft what they give on ONNX Runtime. `make test-clients` installs them."""

import os

import pytest
from onnx_support import SHARED

from bench.clients.runs import CLIENTS, check_same, run

CHOSEN = os.environ.get("WEFT_CLIENTS", "").split()


@pytest.mark.parametrize("name", CLIENTS)
def test_a_client_runs_unmodified(build_dir, name):
    if name not in CHOSEN and "all" not in CHOSEN:
        pytest.skip("make test-clients runs it")
    if name in ("sherpa_vad", "sherpa_denoiser") and not (SHARED / "models").is_dir():
        pytest.skip("needs ../shared/models")
    expected, _ = run(name, build_dir / "clients", on_weft=False, threads=2)
    actual, _ = run(name, build_dir / "clients", on_weft=True, threads=2)
    check_same(name, actual, expected)
