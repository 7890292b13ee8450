"""Each engine as a program calls it when it cannot know the outputs' sizes. Run by itself, it times a first result."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.dynamic.inputs import inputs_of
from bench.engines import Rival, Run
from bench.footprint import Footprint, from_fresh_process, print_footprint
from bench.job import Array, Arrays

Session = Callable[[Arrays], list[Array]]


@dataclass(frozen=True)
class Engine(Rival):
    load: Callable[[Path, int], Session]  # For a number of threads.


def load_weft(path: Path, threads: int) -> Session:
    import weftnn

    model = weftnn.load(path, threads=threads)
    return lambda inputs: list(model.run(inputs).values())


def load_onnxruntime(path: Path, threads: int) -> Session:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda inputs: list(session.run(None, inputs))


WEFT = Engine("weft", "weftnn", load_weft)
ONNX_RUNTIME = Engine("ONNX Runtime", "onnxruntime", load_onnxruntime)
ENGINES = (WEFT, ONNX_RUNTIME)


def measure_footprint(engine: Engine, model: str, path: Path, threads: int) -> Footprint:
    return from_fresh_process(__name__, engine.package, model, path, threads)


def _main(package: str, model: str, path: str, threads: str) -> None:
    [engine] = [engine for engine in ENGINES if engine.package == package]
    engine.import_package()
    inputs = inputs_of(model, 0)

    def start() -> Run:
        session = engine.load(Path(path), int(threads))
        session(inputs)
        return lambda: session(inputs)

    print_footprint(start)


if __name__ == "__main__":
    _main(*sys.argv[1:])
