"""Prints what is said in a WAV file, with Whisper as optimum exports it.

optimum-cli export onnx --model openai/whisper-base whisper/
python examples/transcribe.py whisper/ speech.wav

A long recording is cut every 30 seconds, so a word that spans a cut may be lost.
"""

import argparse
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from tokenizers import Tokenizer

import weftnn

Array = npt.NDArray[Any]

RATE, FRAME, HOP = 16_000, 400, 160  # Samples in a second, in a frame, and from one frame to the next.
WINDOW = 30 * RATE
PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE


def read_wav(path: Path) -> tuple[Array, int]:
    """The mean of its channels, from -1 to 1, and its rate. The module `wave` reads no floats, and few 24-bit files."""
    data, chunks, place = path.read_bytes(), dict[bytes, bytes](), 12
    while data[:4] == b"RIFF" and data[8:12] == b"WAVE" and place + 8 <= len(data) and b"data" not in chunks:
        name, size = struct.unpack_from("<4sI", data, place)
        chunks[name] = data[place + 8 : place + 8 + size]
        place += 8 + size + size % 2
    if len(header := chunks.get(b"fmt ", b"")) < 16 or b"data" not in chunks:
        raise ValueError(f"{path} is not a WAV file")
    kind, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", header)
    if kind == EXTENSIBLE:
        kind = int.from_bytes(header[24:26], "little")
    if bits not in {PCM: (8, 16, 24, 32), FLOAT: (32, 64)}.get(kind, ()):
        raise ValueError(f"{path} has {bits}-bit samples of format {kind}; save it as PCM or as floats")
    if channels == 0 or rate < 1000:
        raise ValueError(f"{path} has {channels} channels at {rate} Hz, but speech needs one at 1000 Hz or more")
    width = bits // 8
    count = len(chunks[b"data"]) // (width * channels) * channels
    if kind == FLOAT:
        samples = np.frombuffer(chunks[b"data"], f"<f{width}", count)
    else:
        words = np.zeros((count, 4), np.uint8)  # Each sample becomes the high bytes of an int32.
        words[:, -width:] = np.frombuffer(chunks[b"data"], np.uint8, count * width).reshape(count, width)
        words[:, -1] ^= 128 if bits == 8 else 0  # Only those are unsigned.
        samples = words.view("<i4") / 2**31
    return samples.reshape(-1, channels).mean(axis=1), rate


def resample(samples: Array, rate: int) -> Array:
    """To RATE, by cutting or padding the spectrum."""
    count = -(-len(samples) * RATE // rate)
    return samples if rate == RATE else np.fft.irfft(np.fft.rfft(samples), count) * (count / len(samples))


def mel_filters(bands: int) -> Array:
    """Triangles of equal area on Slaney's scale, which is linear up to 15 mels at 1 kHz, and logarithmic above."""
    growth = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / growth, bands + 2)[:, None]
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * growth))
    low, peak, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.fft.rfftfreq(FRAME, 1 / RATE)
    triangles: Array = np.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak)).clip(0)
    return np.asarray(triangles * 2 / (high - low))


def log_mel(samples: Array, bands: int) -> Array:
    """The encoder's input for one window: [bands, 3000], floored 80 dB under its peak."""
    padded = np.pad(np.pad(samples, (0, WINDOW - len(samples))), FRAME // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME)[:WINDOW:HOP] * np.hanning(FRAME + 1)[:-1]
    levels = np.log10((mel_filters(bands) @ np.abs(np.fft.rfft(frames).T) ** 2).clip(1e-10))
    return np.asarray((levels.clip(levels.max() - 8) + 4) / 4, np.float32)


class Whisper:
    def __init__(self, folder: Path) -> None:
        self._settings = json.loads((folder / "generation_config.json").read_bytes())
        self._bands = json.loads((folder / "preprocessor_config.json").read_bytes())["feature_size"]
        self._tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8"))
        self._encoder = weftnn.load(folder / "encoder_model.onnx")
        # The stream keeps both caches: that of the text, which grows, and that of the sound, which the first run makes.
        self._decoder = weftnn.load(folder / "decoder_model_merged.onnx").stream()

    def _tokens(self, sound: Array) -> Iterator[int]:
        settings, length = self._settings, 0
        self._decoder.reset()

        def logits_after(token: int) -> Array:
            nonlocal length
            inputs = {
                "input_ids": np.array([[token]]),
                "encoder_hidden_states": sound,
                "cache_position": np.array([length]),
                "use_cache_branch": np.array([length > 0]),
            }
            length += 1
            outputs = self._decoder.run({name: inputs[name] for name in inputs if name in self._decoder.inputs})
            return outputs["logits"][0, -1, :]

        logits = logits_after(settings["decoder_start_token_id"])
        if settings.get("is_multilingual"):
            logits_after(max(settings["lang_to_id"].values(), key=lambda language: logits[language]))
            logits_after(settings["task_to_id"]["transcribe"])
        logits = logits_after(settings["no_timestamps_token_id"])
        logits[settings["begin_suppress_tokens"]] = -np.inf
        while True:
            logits[settings["suppress_tokens"]] = -np.inf
            token = int(logits[: settings["eos_token_id"] + 1].argmax())  # Those after it are markup and times.
            if token == settings["eos_token_id"] or length == settings["max_length"]:
                return
            yield token
            logits = logits_after(token)

    def transcribe(self, samples: Array) -> str:
        """Of one window."""
        sound = self._encoder.run({"input_features": log_mel(samples, self._bands)[None]})["last_hidden_state"]
        return str(self._tokenizer.decode(list(self._tokens(sound)))).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("recording", type=Path)
    arguments = parser.parse_args()
    try:
        samples, rate = read_wav(arguments.recording)
        whisper, window = Whisper(arguments.folder), WINDOW // RATE * rate
        for start in range(0, len(samples), window):
            print(whisper.transcribe(resample(samples[start : start + window], rate)), flush=True)
    except (weftnn.Error, OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
