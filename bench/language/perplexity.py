"""What int8 activations and a float16 cache cost in accuracy, beside float32 arithmetic on the same weights."""

import math
from collections.abc import Sequence

import numpy as np

import weftnn
from bench.language.decoders import CHUNK, Network, inputs_for
from bench.language.race import log_softmax

SINGLES = 64  # Each context ends with tokens that come one by one, since those take other kernels.


def perplexity(network: Network, tokens: Sequence[int], *, is_exact: bool) -> float:
    """Of every token but the first. The text is cut into contexts of the network's capacity."""
    model = weftnn.load(network.path, precision="strict" if is_exact else "standard")
    stream = model.stream(state_type=None if is_exact else "float16")
    total, count = 0.0, len(tokens) - 1
    for first in range(0, count, network.capacity):
        stream.reset()
        end = min(first + network.capacity, count)
        singles = range(max(first, end - SINGLES), end)
        starts = [*range(first, singles.start, CHUNK), *singles]
        for start, stop in zip(starts, [*starts[1:], end], strict=True):
            logits = stream.run(inputs_for(stream.inputs, network, start - first, tokens[start:stop]))["logits"][0]
            total -= float(log_softmax(logits)[np.arange(stop - start), tokens[start + 1 : stop + 1]].sum())
    return math.exp(total / count)
