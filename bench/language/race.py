"""Times decoders in turn on the same tokens, and checks that they predict the same."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from bench.agreement import DisagreementError
from bench.job import Array
from bench.language.decoders import Decoder, Engine, Network
from bench.race import Entry, Result, interleave, time_burst

BURST = 8  # Tokens that are timed in a round. One more comes before them.
WARM_UP = 32  # Tokens of a prompt that is not timed, since a first run may compile, or fault the weights in.


def log_softmax(logits: Array) -> Array:
    shifted = logits.astype(np.float32) - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def checked_distance(subject: str, actual: Array, expected: Array, tolerance: float) -> float:
    """The share of probability that lies on other tokens (the total variation), as a mean over rows of logits."""
    distance = float(np.abs(np.exp(log_softmax(actual)) - np.exp(log_softmax(expected))).sum(axis=-1).mean() / 2)
    if not distance <= tolerance:  # So that NaN fails too.
        raise DisagreementError(f"{subject} puts {distance:.2g} of its probability elsewhere; the limit is {tolerance}")
    return distance


class Race:
    """Every engine at every thread count, on one network. All must agree with the last engine."""

    def __init__(
        self, network: Network, tokens: Sequence[int], engines: Sequence[Engine], thread_counts: Sequence[int]
    ) -> None:
        self._tokens, self._tolerance = tokens, network.tolerance
        self._decoders: dict[Entry, Decoder] = {
            (engine, threads): engine.open(network, threads) for engine in engines for threads in sorted(thread_counts)
        }

    def _hold(self, length: int) -> None:
        """Each engine computes what it lacks once, on the most threads."""
        filled: dict[str, Decoder] = {}
        for (engine, _), decoder in reversed(self._decoders.items()):
            decoder.truncate(length)
            if decoder.length < length and engine.name in filled:
                decoder.catch_up(filled[engine.name], self._tokens[:length])
            elif decoder.length < length:
                decoder.feed(self._tokens[decoder.length : length])
            filled[engine.name] = decoder

    def _check(self, length: int, count: int) -> dict[Entry, float]:
        """On the `count` tokens that follow `length`, which all must hold."""
        logits = {}
        for entry, decoder in self._decoders.items():
            decoder.truncate(length)
            logits[entry] = np.stack([decoder.feed([token]).copy() for token in self._tokens[length : length + count]])
        *_, expected = logits.values()
        return {
            (engine, threads): checked_distance(
                f"{engine.name} (threads={threads}) at {length}", rows, expected, self._tolerance
            )
            for (engine, threads), rows in logits.items()
        }

    def _measure(self, timer: Callable[[Decoder], float], rounds: int) -> dict[Entry, list[float]]:
        return interleave({entry: partial(timer, decoder) for entry, decoder in self._decoders.items()}, rounds)

    def prompt(self, length: int, rounds: int) -> Result:
        """Seconds for each token of a prompt. What follows it is checked, and so the cache that it left."""

        def timer(decoder: Decoder) -> float:
            decoder.truncate(0)
            start = time.perf_counter()
            decoder.feed(self._tokens[:length])
            return (time.perf_counter() - start) / length

        for decoder in self._decoders.values():
            decoder.truncate(0)
            decoder.feed(self._tokens[: min(length, WARM_UP)])
        return Result(self._measure(timer, rounds), self._check(length, BURST))

    def generation(self, context: int, rounds: int) -> Result:
        """Seconds for each of the last tokens of a context. Later ones would make llama.cpp round its length up."""
        start = context - BURST - 1

        def timer(decoder: Decoder) -> float:
            decoder.truncate(start)
            return time_burst(lambda: decoder.feed([self._tokens[decoder.length]]), BURST)

        self._hold(start)
        errors = self._check(start, BURST + 1)
        return Result(self._measure(timer, rounds), errors)
