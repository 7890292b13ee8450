"""Times networks on weft and on PyTorch, in float32 without TF32, with all tensors on the GPU."""

import argparse
import copy
import ctypes
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench.agreement import checked_error
from bench.gpu.networks import NETWORKS
from bench.race import repeats_to_fill, time_burst
from bench.report import duration, positive, print_table

BURST_SECONDS = 0.02


def record(model: Any, inputs: tuple[Any, ...]) -> tuple[Callable[[], object], Any]:
    """A function that replays the model as one CUDA graph and waits for it, and the tensor that it fills."""
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):  # cuDNN tries its algorithms.
            model(*inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = model(*inputs)
    stream = torch.cuda.current_stream()

    def run(_kept_alive: object = (model, inputs)) -> None:
        graph.replay()
        stream.synchronize()

    run()
    return run, output


def measure(library: ctypes.CDLL, backend: str, name: str, batch: int, rounds: int, folder: Path) -> list[str]:
    torch.manual_seed(0)
    model, inputs = NETWORKS[name](batch)
    run, expected = record(model, inputs)
    peers = [run]
    if inputs[0].dim() == 4:
        layout = torch.channels_last
        peers.append(record(copy.deepcopy(model).to(memory_format=layout), (inputs[0].to(memory_format=layout),))[0])

    path = folder / f"{name}_{batch}.onnx"
    torch.onnx.export(model, inputs, path, opset_version=17, dynamo=False)
    arrays = [tensor.cpu().numpy() for tensor in inputs]
    pointers = (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
    loaded = ctypes.c_void_p(library.bench_load(backend.encode(), bytes(path), pointers))
    if not loaded:
        raise SystemExit(f"weft could not run {name}")
    actual = np.empty(expected.shape, np.float32)
    library.bench_read(loaded, ctypes.c_void_p(actual.ctypes.data), ctypes.c_size_t(actual.nbytes))
    error = checked_error(name, actual, expected.cpu().numpy())

    runs: list[Callable[[], object]] = [partial(library.bench_run, loaded), *peers]
    repeats = [repeats_to_fill(run, BURST_SECONDS) for run in runs]
    times = [list(map(time_burst, runs, repeats)) for _ in range(rounds)]
    library.bench_free(loaded)
    own, *others = zip(*times, strict=True)
    peer = min(others, key=statistics.median)
    speed = statistics.median(theirs / ours for ours, theirs in zip(own, peer, strict=True))
    return [name, str(batch), f"{speed:.2f}", *(duration(statistics.median(t)) for t in (own, peer)), f"{error:.0e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libbench_gpu.so")
    parser.add_argument("--backend", default="cuda", help="default: cuda")
    parser.add_argument("--models", nargs="+", choices=NETWORKS, default=list(NETWORKS), help="default: all")
    parser.add_argument("--batches", nargs="+", type=positive, default=[1, 32], metavar="N", help="default: 1 32")
    parser.add_argument("--rounds", type=positive, default=30, metavar="N", help="default: 30")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the ONNX files, which are otherwise removed")
    options = parser.parse_args()
    library = ctypes.CDLL(str(options.library.resolve()))
    library.bench_load.restype = ctypes.c_void_p
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False

    print(f"- {torch.cuda.get_device_name()}; PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
    print(f"- Medians of {options.rounds} rounds. Speed is PyTorch's time, in its faster layout, over weft's")
    with tempfile.TemporaryDirectory() as temporary, torch.no_grad():
        rows = [
            measure(library, options.backend, name, batch, options.rounds, options.keep or Path(temporary))
            for name in options.models
            for batch in options.batches
        ]
    print_table("Networks", ["Network", "Batch", "Speed", "weft", "PyTorch", "weft's error"], rows)


if __name__ == "__main__":
    main()
