"""Times networks on weft and on PyTorch with CUDA graphs, with all tensors on the GPU. float32 is without TF32."""

import argparse
import copy
import ctypes
import itertools
import multiprocessing
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench.agreement import TOLERANCES, checked_error
from bench.gpu.files import converted, write_files
from bench.gpu.networks import NETWORKS, Decoder, Tensors
from bench.race import repeats_to_fill, time_burst
from bench.report import duration, positive, print_table

BURST_SECONDS = 0.02
TYPES = ["float32", "float16"]


def result_of(model: Any, inputs: Tensors) -> Any:
    outputs = model(*inputs.values())
    return outputs[0] if isinstance(outputs, tuple) else outputs


def forms_of(model: Any, inputs: Tensors) -> Iterator[tuple[Any, Tensors]]:
    """The ways in which PyTorch might run a network fastest."""
    yield model, inputs
    other = copy.deepcopy(model)
    if "images" in inputs:
        layout = torch.channels_last
        yield other.to(memory_format=layout), {"images": inputs["images"].to(memory_format=layout)}
    if isinstance(other, Decoder):
        for layer in other.layers:
            layer.folds_heads = False
        yield other, inputs


def record(model: Any, inputs: Tensors) -> Callable[[], object]:
    """A function that replays the model as one CUDA graph and waits for it."""
    if not next(model.parameters()).is_cuda:
        return partial(result_of, model, inputs)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):  # cuDNN tries its algorithms.
            result_of(model, inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result_of(model, inputs)
    stream = torch.cuda.current_stream()

    def run(_kept_alive: object = (model, inputs)) -> None:
        graph.replay()
        stream.synchronize()

    return run


def errors_of(name: str, actual: Any, model: Any, inputs: Tensors) -> list[float]:
    """weft's and PyTorch's, against float64. Raises if weft's is beyond both the type's tolerance and twice theirs."""
    with torch.backends.cudnn.flags(enabled=False):
        exact = result_of(copy.deepcopy(model).double(), converted(inputs, torch.float64)).cpu().numpy()
    theirs = checked_error(name, result_of(model, inputs).cpu().numpy(), exact, tolerance=1)
    return [checked_error(name, actual, exact, max(TOLERANCES[actual.dtype.name], 2 * theirs)), theirs]


def measure(library: ctypes.CDLL, stem: Path, options: argparse.Namespace) -> list[str]:
    model, inputs = torch.load(stem.with_suffix(".pt"), weights_only=False)
    arrays = [tensor.numpy() for tensor in inputs.values()]
    pointers = (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
    loaded = ctypes.c_void_p(library.bench_load(options.backend.encode(), bytes(stem.with_suffix(".onnx")), pointers))
    if not loaded:
        raise SystemExit(f"weft could not run {stem.name}")

    model, inputs = model.to(options.peer), {name: tensor.to(options.peer) for name, tensor in inputs.items()}
    runs: list[Callable[[], object]] = [partial(library.bench_run, loaded)]
    runs += itertools.starmap(record, forms_of(model, inputs))
    repeats = [repeats_to_fill(run, BURST_SECONDS) for run in runs]
    times = [list(map(time_burst, runs, repeats)) for _ in range(options.rounds)]

    actual = np.zeros_like(result_of(model, inputs).cpu().numpy(), order="C")
    library.bench_read(loaded, ctypes.c_void_p(actual.ctypes.data), ctypes.c_size_t(actual.nbytes))
    library.bench_free(loaded)
    errors = [f"{error:.0e}" for error in errors_of(stem.name, actual, model, inputs)]
    own, *others = zip(*times, strict=True)
    peer = min(others, key=statistics.median)
    speed = statistics.median(theirs / ours for ours, theirs in zip(own, peer, strict=True))
    return [f"{speed:.2f}", *(duration(statistics.median(each)) for each in (own, peer)), *errors]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libbench_gpu.so")
    parser.add_argument("--backend", default="cuda", help="default: cuda")
    parser.add_argument(
        "--peer", choices=["cuda", "cpu"], default="cuda", help="PyTorch's device; cpu tries the script"
    )
    parser.add_argument("--models", nargs="+", choices=NETWORKS, default=list(NETWORKS), help="default: all")
    parser.add_argument("--types", nargs="+", choices=TYPES, default=TYPES, help="default: both")
    parser.add_argument("--batches", nargs="+", type=positive, default=[1, 32], metavar="N", help="default: 1 32")
    parser.add_argument("--rounds", type=positive, default=15, metavar="N", help="default: 15")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the models' files, which are else removed")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    library = ctypes.CDLL(str(options.library.resolve()))
    library.bench_load.restype = ctypes.c_void_p
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    networks = list(itertools.product(options.models, options.types))
    rows = []
    with tempfile.TemporaryDirectory() as temporary, torch.no_grad():
        folder = options.keep or Path(temporary)
        with multiprocessing.get_context("fork").Pool() as pool:  # Before CUDA starts, which a fork would break.
            pool.starmap(write_files, [(folder, *network, options.batches) for network in networks])
        device = torch.cuda.get_device_name() if options.peer == "cuda" else "The CPU"
        print(f"- {device}; PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
        print(f"- Medians of {options.rounds} rounds. Speed is PyTorch's time, in its fastest form, over weft's")
        try:
            for (name, type_name), batch in itertools.product(networks, options.batches):
                figures = measure(library, folder / f"{name}_{type_name}_{batch}", options)
                rows.append([name, type_name, str(batch), *figures])
        finally:
            heads = ["Network", "Type", "Batch", "Speed", "weft", "PyTorch", "weft's error", "PyTorch's"]
            print_table("Networks", heads, rows)


if __name__ == "__main__":
    main()
