"""A series of inputs for each kind of model, each of another size."""

import numpy as np

from bench.job import Array, Arrays

DETECTORS = ("fasterrcnn", "maskrcnn", "keypointrcnn", "ssdlite")
COUNT = 20
BLANK = 7  # This image has nothing in it.


def image(number: int) -> Array:
    """Coloured rectangles on noise. Some images are wider than high, and some higher than wide."""
    random = np.random.default_rng(number)
    height, width = random.integers(200, 640, 2)
    if number == BLANK:
        return np.full((3, height, width), 0.5, np.float32)
    pixels = random.uniform(0.3, 0.7, (3, height, width))
    for _ in range(12):
        (top, bottom), (left, right) = (np.sort(random.integers(0, size, 2)) for size in (height, width))
        pixels[:, top:bottom, left:right] += random.uniform(-0.5, 0.5, (3, 1, 1))
    return pixels.clip(0, 1).astype(np.float32)


def padded_tokens(number: int) -> Arrays:
    """A batch of sentences, each padded with the token 0, which the model masks."""
    random = np.random.default_rng(number)
    batch, length = random.integers(1, 9), random.integers(10, 200)
    is_text = np.arange(length) < random.integers(1, length + 1, (batch, 1))
    return {"tokens": (random.integers(1, 1000, (batch, length)) * is_text).astype(np.int32)}


def phonemes(number: int) -> Array:
    random = np.random.default_rng(number)
    return random.integers(14, 70, (1, random.integers(20, 60)))


def inputs_of(model: str, number: int) -> Arrays:
    if model in DETECTORS:
        return {"image": image(number)}
    if model == "piper":  # Without noise, so that the results can be compared.
        ids = phonemes(number)
        return {"input": ids, "input_lengths": np.array(ids.shape[1:]), "scales": np.array([0, 1, 0], np.float32)}
    if model == "kokoro":
        style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
        return {"input_ids": phonemes(number), "style": style, "speed": np.ones(1, np.float32)}
    return padded_tokens(number)
