"""ncnn, which also uses Winograd's method, as a peer for networks of one image."""

import importlib.util
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench.engines import Engine, Run
from bench.job import Job


def prepare_ncnn(job: Job, threads: int) -> Run:
    import ncnn

    ((image,), (result,)) = job.inputs.values(), job.outputs.values()
    network = ncnn.Net()
    network.opt.num_threads = threads
    for option in ("use_fp16_packed", "use_fp16_storage", "use_fp16_arithmetic", "use_bf16_storage"):
        setattr(network.opt, option, False)
    package = importlib.util.find_spec("pnnx")  # Importing it would need PyTorch, which its converter does not.
    if package is None or package.origin is None:
        raise ModuleNotFoundError("pnnx, which converts a network for ncnn, is not installed")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "net.onnx").symlink_to(job.model.resolve())
        converter = Path(package.origin).with_name("pnnx")
        subprocess.run([converter, "net.onnx", "fp16=0"], cwd=folder, check=True, capture_output=True)
        network.load_param(f"{folder}/net.ncnn.param")
        network.load_model(f"{folder}/net.ncnn.bin")
    pixels = ncnn.Mat(image[0])

    def run() -> None:
        with network.create_extractor() as extractor:
            extractor.input("in0", pixels)
            result[0] = np.asarray(extractor.extract("out0")[1])

    return run


NCNN = Engine("ncnn", "ncnn", prepare_ncnn)
