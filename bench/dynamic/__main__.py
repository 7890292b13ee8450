"""Times detectors, recurrent networks and speech beside ONNX Runtime, on inputs whose sizes neither has seen."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from huggingface_hub import hf_hub_download
from onnx import ModelProto

from bench.dynamic import free_memory, growth
from bench.dynamic.agreement import check_outputs, unmatched_detections
from bench.dynamic.inputs import COUNT, DETECTORS, inputs_of
from bench.dynamic.sessions import ENGINES, ONNX_RUNTIME, WEFT, Engine, Session, measure_footprint
from bench.job import Array, Arrays
from bench.race import wait_until_idle
from bench.report import duration, option_parser, print_conditions, print_table, thread_count

PUBLISHED = {
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}
MODELS = (*DETECTORS, "keras_lstm", *PUBLISHED)
PARTS = ("first", "sizes", "growth", "callers")


def path_of(model: str, options: argparse.Namespace) -> Path:
    if model in PUBLISHED:
        return Path(hf_hub_download(*PUBLISHED[model]))
    path: Path = options.cache / f"{model}{f'_{options.min_size}' if model.endswith('rcnn') else ''}.onnx"
    if not path.exists():
        options.cache.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".part")
        exporter = [sys.executable, "-m", "bench.dynamic.detectors", model, str(draft), str(options.min_size)]
        keras = [options.keras_python, "-m", "bench.dynamic.keras_lstm", str(draft)]
        subprocess.run(exporter if model in DETECTORS else keras, check=True, stdout=sys.stderr)
        draft.rename(path)
    return path


def timed(session: Session, inputs: Arrays) -> tuple[float, list[Array]]:
    wait_until_idle()
    start = time.perf_counter()
    outputs = session(inputs)
    return time.perf_counter() - start, outputs


class Agreement:
    def __init__(self, model: str) -> None:
        self._model = model
        self._error = 0.0
        self._detections: list[int] = []
        self._unmatched = 0

    def add(self, actual: list[Array], expected: list[Array]) -> None:
        if self._model in DETECTORS:
            self._detections.append(len(expected[0]))
            self._unmatched += unmatched_detections(actual, expected)
        elif self._model != "kokoro":  # No two runtimes give its samples. tests/python compares its spectra.
            self._error = max(self._error, check_outputs(self._model, actual, expected))

    def __str__(self) -> str:
        if not self._detections:
            return "" if self._model == "kokoro" else f"{self._error:.0e}"
        total = sum(self._detections)
        return f"{total - self._unmatched} of {total}; {self._detections.count(0)} with none"


def first_row(model: str, path: Path, threads: int, rounds: int, memory: str) -> list[str]:
    seconds: dict[Engine, list[float]] = {engine: [] for engine in ENGINES}
    enough_bytes = 3 * path.stat().st_size + (200 << 20)
    for turn in range(rounds):
        for engine in ENGINES[:: 1 if turn % 2 == 0 else -1]:
            with free_memory.STATES[memory](enough_bytes):
                seconds[engine].append(measure_footprint(engine, model, path, threads).first_result_seconds)
    ours, theirs = (statistics.median(seconds[engine]) for engine in ENGINES)
    return [model, duration(ours), duration(theirs), f"{theirs / ours:.2f}"]


def series_row(model: str, path: Path, threads: int, rounds: int) -> list[str]:
    """Each round loads the model anew, so every size is met for the first time."""
    seconds: dict[Engine, list[list[float]]] = {engine: [[] for _ in range(COUNT)] for engine in ENGINES}
    agreement = Agreement(model)
    for turn in range(rounds):
        order = ENGINES[:: 1 if turn % 2 == 0 else -1]
        sessions = {engine: engine.load(path, threads) for engine in order}
        for number in range(COUNT):
            outputs = {}
            for engine, session in sessions.items():
                taken, outputs[engine] = timed(session, inputs_of(model, number))
                seconds[engine][number].append(taken)
            if turn == 0:
                agreement.add(outputs[WEFT], outputs[ONNX_RUNTIME])
    later = [[statistics.median(each) for each in seconds[engine][1:]] for engine in ENGINES]
    ours, theirs = map(statistics.mean, later)
    least = min(b / a for a, b in zip(*later, strict=True))
    return [model, duration(ours), duration(theirs), f"{theirs / ours:.2f}", f"{least:.2f}", str(agreement)]


def growth_rows(rounds: int) -> Iterator[list[str]]:
    def costs(make: Callable[[int], tuple[ModelProto, Arrays]], count: int) -> list[float]:
        model, inputs = make(count)
        firsts, runs = [], []
        with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
            Path(file.name).write_bytes(model.SerializeToString())
            for _ in range(rounds):
                start = time.perf_counter()
                session = WEFT.load(Path(file.name), 1)
                session(inputs)
                firsts.append(time.perf_counter() - start)
                runs += [timed(session, inputs)[0] for _ in range(3)]
                del session
        return [statistics.median(firsts), statistics.median(runs)]

    for kind, (make, count) in growth.KINDS.items():
        pairs = zip(costs(make, count), costs(make, 10 * count), strict=True)
        yield [kind, f"{count:,}", *(text for a, b in pairs for text in (duration(a), f"{b / a:.1f}"))]


def replies_per_second(session: Session, callers: int, seconds: float = 2) -> float:
    inputs = inputs_of("piper", 0)

    def call() -> float:
        start, replies = time.perf_counter(), 0
        while (taken := time.perf_counter() - start) < seconds:
            session(inputs)
            replies += 1
        return replies / taken

    with ThreadPoolExecutor(callers) as pool:
        return sum(each.result() for each in [pool.submit(call) for _ in range(callers)])


def callers_row(engine: Engine, path: Path, rounds: int) -> list[str]:
    rate = partial(replies_per_second, engine.load(path, 1))
    rate(2)
    one, two = map(statistics.median, zip(*((rate(1), rate(2)) for _ in range(rounds)), strict=True))
    return [engine.name, f"{one:.1f}", f"{two:.1f}", f"{two / one:.2f}"]


def main() -> None:
    parser = option_parser(__doc__, rounds=3)
    parser.add_argument("--cache", type=Path, required=True, help="where exported models are kept")
    parser.add_argument("--keras-python", help="an interpreter that has requirements/keras.txt")
    parser.add_argument("--min-size", type=int, default=320, help="to which R-CNNs resize an image; default: 320")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS, help="default: all")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument(
        "--memory", choices=free_memory.STATES, default="backed", help="before a first result; default: backed"
    )
    options = parser.parse_args()
    chosen = options.parts
    paths = {model: path_of(model, options) for model in options.models if {"first", "sizes"} & set(chosen)}
    print_conditions(ENGINES, options.rounds)
    names = [engine.name for engine in ENGINES]
    for threads in options.threads if "first" in chosen else []:
        rows = [first_row(model, path, threads, options.rounds, options.memory) for model, path in paths.items()]
        title = f"The first result, with loading, on {thread_count(threads)} and {options.memory} memory"
        print_table(title, ["Model", *names, "Speed"], rows)
    for threads in options.threads if "sizes" in chosen else []:
        print_table(
            f"Each of {COUNT - 1} new sizes, on {thread_count(threads)}",
            ["Model", *names, "Speed", "Least", "Agreement"],
            [series_row(model, path, threads, options.rounds) for model, path in paths.items()],
        )
    if "growth" in chosen:
        header = ["Of what", "How many", "First result", "Ten times as many", "Run", "Ten times as many"]
        print_table("How time grows", header, growth_rows(options.rounds))
    if "callers" in chosen:
        rows = [callers_row(engine, path_of("piper", options), options.rounds) for engine in ENGINES]
        print_table("Replies a second from one Piper model", ["Engine", "One caller", "Two", "Gain"], rows)


if __name__ == "__main__":
    main()
