"""Times a run of the two-node graph from Python, by each way of calling weft and ONNX Runtime, on one thread."""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

import weftnn
from bench.engines import ONNX_RUNTIME, WEFT, Run
from bench.job import Job
from bench.networks import cached_network
from bench.race import repeats_to_fill, time_burst
from bench.report import duration, positive, print_conditions, print_table

BURST_SECONDS = 0.02


def rivals(job: Job) -> dict[str, tuple[Run, Run]]:
    """weft's call and ONNX Runtime's, for each way, once they are seen to agree."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    peer = onnxruntime.InferenceSession(job.model, options, providers=["CPUExecutionProvider"])
    session = weftnn.InferenceSession(job.model, weftnn.SessionOptions(intra_op_num_threads=1))
    model = weftnn.load(job.model, threads=1)
    inputs, names = job.inputs, list(job.outputs)
    ours, theirs = job.with_own_outputs(), job.with_own_outputs()
    in_place = WEFT.prepare(ours, 1), ONNX_RUNTIME.prepare(theirs, 1)
    for run in in_place:
        run()
    for results in (
        model.run(inputs).values(),
        session.run(names, inputs),
        ours.outputs.values(),
        theirs.outputs.values(),
    ):
        np.testing.assert_array_equal(list(results), peer.run(names, inputs))
    # Each lambda holds its job, of whose arrays ONNX Runtime has only the addresses.
    return {
        "Model.run": (lambda: model.run(inputs), lambda: peer.run(names, inputs)),
        "InferenceSession.run": (lambda: session.run(names, inputs), lambda: peer.run(names, inputs)),
        "Into the caller's arrays": (lambda: (in_place[0](), ours), lambda: (in_place[1](), theirs)),
    }


def race(pair: tuple[Run, Run], rounds: int) -> list[str]:
    repeats = [repeats_to_fill(run, BURST_SECONDS) for run in pair]
    seconds = [list(map(time_burst, pair, repeats)) for _ in range(rounds)]
    speed = statistics.median(theirs / ours for ours, theirs in seconds)
    return [f"{speed:.2f}", *(duration(statistics.median(column)) for column in zip(*seconds, strict=True))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=positive, default=30, metavar="N", help="default: 30")
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        ways = rivals(Job.load(cached_network("two_nodes", Path(folder))[0]))
    print_conditions([ONNX_RUNTIME], rounds)
    rows = [[way, *race(pair, rounds)] for way, pair in ways.items()]
    print_table("Two nodes, from Python", ["Call", "Speed", WEFT.name, ONNX_RUNTIME.name], rows)


if __name__ == "__main__":
    main()
