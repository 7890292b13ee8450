"""Running a client on either runtime, and comparing what it gives."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.job import Array, Arrays

ROOT = Path(__file__).resolve().parents[2]


class Client(NamedTuple):
    title: str
    environment: str = "clients"  # Below .venv.
    tolerance: float = 1e-4  # Of floats, as a share of the largest.


CLIENTS = {
    "piper": Client("piper-tts", tolerance=2e-3),
    "kokoro": Client("kokoro-onnx", tolerance=0.1),
    "rapidocr": Client("rapidocr"),
    "faster_whisper": Client("faster-whisper's VAD"),
    "magika": Client("magika"),
    "fastembed": Client("fastembed"),
    "sherpa_vad": Client("sherpa-onnx-vad"),
    "sherpa_denoiser": Client("sherpa-onnx-offline-denoiser"),
    "sherpa_tts": Client("sherpa-onnx-offline-tts", tolerance=2e-3),
    "sentence_transformers": Client("sentence-transformers", "optimum"),
    "optimum_whisper": Client("optimum, Whisper tiny", "optimum"),
    "optimum_t5": Client("optimum, T5 small with a binding", "optimum"),
    "genai": Client("onnxruntime-genai, SmolLM2", "chat"),
    "genai_int4": Client("The same in int4", "chat", tolerance=0.05),
}


def interpreter(name: str) -> Path:
    return ROOT / ".venv" / CLIENTS[name].environment / "bin/python"


def run(name: str, folder: Path, *, on_weft: bool, threads: int, repeats: int = 0) -> tuple[Arrays, float]:
    """Its results, and the median seconds of the repeats that follow its first use."""
    folder.mkdir(parents=True, exist_ok=True)
    if name == "optimum_whisper" and not (folder / "speech.wav").exists():
        run("faster_whisper", folder, on_weft=False, threads=threads)  # Only that environment can speak.
    launcher = ["-m", "weftnn.launch"] if on_weft else []
    silence = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": str(threads)}
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "results.npz")
        arguments = [Path(__file__).with_name("programs.py"), name, folder, threads, repeats, path]
        command = [str(interpreter(name)), *launcher, *map(str, arguments)]
        child = subprocess.run(command, env=os.environ | silence, capture_output=True, text=True, check=False)
        if child.returncode != 0:
            raise RuntimeError(f"{name} failed on {'weft' if on_weft else 'ONNX Runtime'}:\n{child.stderr[-4000:]}")
        results = dict(np.load(path))
    if any("pybind11_state" in each or "libonnxruntime.so.1." in each for each in results.pop("libraries")) == on_weft:
        raise RuntimeError(f"{name} has not run on the runtime that it was given")
    return results, float(results.pop("seconds"))


def _envelope(sound: Array) -> Array:
    """The loudness of each 50 ms."""
    return np.asarray(np.sqrt(np.mean(np.square(sound[: len(sound) // 1200 * 1200].reshape(-1, 1200)), axis=1)))


def check_same(name: str, actual: Arrays, expected: Arrays) -> None:
    np.testing.assert_equal(list(actual), list(expected))
    for key, wanted in expected.items():
        if wanted.size == 0:
            raise ValueError(f"{name} gives no {key} on ONNX Runtime")
        if wanted.dtype.kind != "f":
            np.testing.assert_array_equal(actual[key], wanted, strict=True, err_msg=key)
            continue
        # Kokoro's vocoder reads the phase of bins that are all but empty, so no two runtimes give the same samples.
        ours, theirs = (_envelope(each) if name == "kokoro" else each for each in (actual[key], wanted))
        np.testing.assert_allclose(
            ours, theirs, 0, CLIENTS[name].tolerance * np.abs(theirs).max(), strict=True, err_msg=key
        )
