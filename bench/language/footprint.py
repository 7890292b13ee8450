"""A decoder's time to its first token, and its memory once its context is full, from a fresh process."""

import sys
from functools import partial
from pathlib import Path

from bench.engines import Run
from bench.footprint import Footprint, from_fresh_process, print_footprint
from bench.language.decoders import ENGINES, Engine, Network

PROMPT = 16


def measure_footprint(engine: Engine, network: Network, threads: int, context: int) -> Footprint:
    """The first token follows PROMPT others. The process then goes on to `context`."""
    return from_fresh_process(
        __name__, engine.name, network.path, network.capacity, network.head_size, threads, context
    )


def _start(engine: Engine, network: Network, threads: int, context: int) -> Run:
    # Neither time nor memory depends on which tokens these are, and a tokenizer would add to both.
    tokens = range(1000, 1000 + context)
    decoder = engine.open(network, threads)
    decoder.feed(tokens[:PROMPT])
    return lambda: [decoder.feed(part) for part in (tokens[PROMPT:-1], tokens[PROMPT:][-1:]) if part]


if __name__ == "__main__":
    name, path = sys.argv[1:3]
    capacity, head_size, threads, context = map(int, sys.argv[3:])
    [engine] = [engine for engine in ENGINES.values() if engine.name == name]
    engine.import_package()
    print_footprint(partial(_start, engine, Network(Path(path), capacity, head_size), threads, context))
