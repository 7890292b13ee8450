"""Times a language model's tokens beside ONNX Runtime, and what weft spends on the shapes' changing with each.

For the latter, each step runs twice into the same arrays. The second run finds its shapes bound already, so the
difference is their whole cost: the tape, the choice of kernels, the arena, and any new trace.
"""

import argparse
import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import onnxruntime

import weftnn
from examples.generate import generate

Arrays = Mapping[str, Any]
PROMPT = [1, 2, 3, 4]


class Decoding:
    def __init__(self, path: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.peer = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self.model = weftnn.load(path, threads=threads)
        self.seconds: dict[str, list[float]] = defaultdict(list)

    def measure(self, name: str, run: Callable[[], Any]) -> Any:
        start = time.perf_counter()
        outputs = run()
        self.seconds[name].append(time.perf_counter() - start)
        return outputs

    def total(self, name: str) -> float:
        """Without the prompt's run."""
        return sum(self.seconds[name][1:])

    def beside_the_peer(self, inputs: Arrays) -> Any:
        self.measure("peer", lambda: self.peer.run(None, inputs))
        return self.measure("weft", lambda: self.model.run(inputs))

    def twice(self, inputs: Arrays) -> Any:
        # The peer tells the outputs' shapes, and runs again so that both of weft's runs find the same caches.
        out = dict(zip(self.model.outputs, map(np.copy, self.peer.run(None, inputs)), strict=True))
        self.measure("new", lambda: self.model.run(inputs, out=out))
        self.peer.run(None, inputs)
        return self.measure("bound", lambda: self.model.run(inputs, out=out))

    def generate(self, step: Callable[[Arrays], Any], tokens: int) -> None:
        stand_in = cast(weftnn.Model, SimpleNamespace(inputs=self.model.inputs, run=step))
        list(itertools.islice(generate(stand_in, PROMPT), 1 + tokens))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="as examples/export_language_model.py writes it")
    parser.add_argument("--tokens", type=int, default=200)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    decoding, tokens = Decoding(arguments.model, arguments.threads), arguments.tokens
    decoding.generate(decoding.twice, tokens)  # First, while these shapes are still new to the model.
    decoding.generate(decoding.beside_the_peer, tokens)
    weft, peer, new, bound = map(decoding.total, ("weft", "peer", "new", "bound"))
    print(f"weft takes {weft / tokens * 1e3:.1f} ms for each of {tokens} tokens")
    print(f"ONNX Runtime takes {peer / weft:.2f} times as long")
    print(f"The changing shapes cost {1 - bound / new:.1%} of weft's time")


if __name__ == "__main__":
    main()
