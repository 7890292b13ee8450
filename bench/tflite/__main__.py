"""Checks .tflite models against LiteRT, and times them beside LiteRT with XNNPACK."""

import statistics
from functools import partial
from pathlib import Path

import numpy as np

import weftnn
from bench.engines import LITERT, WEFT, Run
from bench.job import aligned_copies
from bench.race import Entry, Result, interleave, repeats_to_fill, time_burst
from bench.report import duration, option_parser, print_conditions, print_table, thread_count
from bench.tflite.peer import XNNPACK, LiteRt
from bench.tflite.published import checked_errors, for_litert, inputs_for, mediapipe_models, portrait

BURST = 0.02


def measure(path: Path, threads: int, rounds: int) -> Result:
    """LiteRT is timed on inputs that it holds already, and is not asked for its outputs."""
    peer, model = LiteRt(for_litert(path), XNNPACK, threads), weftnn.load(path, threads=threads)
    arrays = inputs_for(peer, np.random.default_rng(0))
    peer.run(arrays)
    inputs = aligned_copies(dict(zip(model.inputs, arrays, strict=True)))
    runs: dict[Entry, Run] = {
        (WEFT, threads): partial(model.run, inputs, out=aligned_copies(model.run(inputs))),
        (LITERT, threads): peer.interpreter.invoke,
    }
    timers = {entry: partial(time_burst, run, repeats_to_fill(run, BURST)) for entry, run in runs.items()}
    return Result(interleave(timers, rounds), {})


def main() -> None:
    parser = option_parser(__doc__, rounds=15)
    parser.add_argument("files", nargs="*", type=Path, help="default: the shared models, and MediaPipe's")
    parser.add_argument("--cache", type=Path, default=Path("build/mediapipe"), help="where MediaPipe's wheel is kept")
    options = parser.parse_args()
    files = options.files or [
        *sorted(Path("../shared/models/tflite").glob("*.tflite")),
        *mediapipe_models(options.cache),
    ]
    print_conditions([LITERT], options.rounds)
    errors = {path: checked_errors(path, portrait(options.cache)) for path in files}
    for threads in options.threads:
        rows, speeds = [], []
        for path, (share, steps) in errors.items():
            result = measure(path, threads, options.rounds)
            speeds.append(result.weft_speed(threads))
            times = (duration(result.median((engine, threads))) for engine in (WEFT, LITERT))
            rows.append([path.stem, *times, f"{speeds[-1]:.2f}", f"{share:.0e}" if share else str(steps)])
        rows.append(["Geometric mean", "", "", f"{statistics.geometric_mean(speeds):.2f}", ""])
        print_table(thread_count(threads), ["Model", WEFT.name, LITERT.name, "Speed", "Error"], rows)


if __name__ == "__main__":
    main()
