"""Times a language model's tokens beside ONNX Runtime, and what weft spends on the shapes' changing with each.

Each step runs twice. The second run finds its shapes bound already, so the difference is their whole cost:
the tape, the choice of kernels, the arena, and any new trace.
"""

import argparse
import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, cast

import onnxruntime

import weftnn
from examples.generate import generate


class Timed:
    """Stands for a model, and times each of its runs after the prompt's."""

    def __init__(self, path: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.peer = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self.model = weftnn.load(path, threads=threads)
        self.inputs = self.model.inputs
        self.seconds: dict[str, list[float]] = defaultdict(list)

    def measure(self, name: str, run: Callable[[], Any]) -> Any:
        start = time.perf_counter()
        outputs = run()
        self.seconds[name].append(time.perf_counter() - start)
        return outputs

    def run(self, inputs: Mapping[str, Any]) -> Any:
        self.measure("peer", lambda: self.peer.run(None, inputs))
        first = self.measure("new", lambda: self.model.run(inputs))
        self.measure("peer again", lambda: self.peer.run(None, inputs))  # So that both of weft's runs find cold caches.
        self.measure("bound", lambda: self.model.run(inputs))
        return first

    def total(self, name: str) -> float:
        return sum(self.seconds[name][1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="as examples/export_language_model.py writes it")
    parser.add_argument("--tokens", type=int, default=200)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    timed = Timed(arguments.model, arguments.threads)
    count = len(list(itertools.islice(generate(cast(weftnn.Model, timed), [1, 2, 3, 4]), 1 + arguments.tokens))) - 1
    new, bound, peer = map(timed.total, ("new", "bound", "peer"))
    print(f"weft takes {new / count * 1e3:.1f} ms for each of {count} tokens")
    print(f"ONNX Runtime takes {peer / new:.2f} times as long")
    print(f"The changing shapes cost {1 - bound / new:.1%} of weft's time")


if __name__ == "__main__":
    main()
