"""Each engine at its best in float32, with inputs and outputs bound beforehand.

An engine's package is imported only when it is used, so that a process can measure one engine's memory.
"""

import importlib
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bench.job import Job

# Computes a job's outputs from its inputs. The job must outlive it: the peers hold only its arrays' addresses.
Run = Callable[[], object]


@dataclass(frozen=True)
class Rival:
    name: str
    package: str

    def import_package(self) -> None:
        importlib.import_module(self.package)


@dataclass(frozen=True)
class Engine(Rival):
    prepare: Callable[[Job, int], Run]  # For a number of threads.


def prepare_weft(job: Job, threads: int, **options: Any) -> Run:
    import weftnn

    return partial(weftnn.load(job.model, threads=threads, **options).run, job.inputs, out=job.outputs)


def prepare_onnxruntime(job: Job, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(job.model, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    for bind, arrays in ((binding.bind_input, job.inputs), (binding.bind_output, job.outputs)):
        for name, array in arrays.items():
            bind(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    return partial(session.run_with_iobinding, binding)


def prepare_openvino(job: Job, threads: int, precision: str = "f32") -> Run:
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": getattr(
            openvino.Type, precision
        ),  # Its default is bfloat16 where the processor has that.
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,  # Or else it takes no more threads than there are cores.
    }
    compiled = openvino.Core().compile_model(job.model, "CPU", settings)
    for key in ("INFERENCE_PRECISION_HINT", "INFERENCE_NUM_THREADS"):
        if compiled.get_property(key) != settings[key]:
            raise RuntimeError(f"OpenVINO set {key} to {compiled.get_property(key)}, not to {settings[key]}")
    request = compiled.create_infer_request()
    for name, array in (job.inputs | job.outputs).items():
        request.set_tensor(name, openvino.Tensor(array, shared_memory=True))
    return partial(request.infer, share_outputs=True)


def write_tflite(job: Job, command: Path) -> None:
    """LiteRT reads no ONNX, so it is given what the weft command makes of the network."""
    shapes = [f"--shape={name}={'x'.join(map(str, array.shape))}" for name, array in job.inputs.items()]
    subprocess.run([command, "convert", job.model, job.model.with_suffix(".tflite"), *shapes], check=True)


def prepare_litert(job: Job, threads: int) -> Run:
    from ai_edge_litert.compiled_model import CompiledModel
    from ai_edge_litert.hardware_accelerator import HardwareAccelerator
    from ai_edge_litert.options import CpuOptions, Options
    from ai_edge_litert.tensor_buffer import TensorBuffer

    options = Options(hardware_accelerators=HardwareAccelerator.CPU, cpu_options=CpuOptions(num_threads=threads))
    model = CompiledModel.from_file(str(job.model.with_suffix(".tflite")), options=options)
    names = model.get_signature_by_index(0)
    inputs = model.create_input_buffers(0)  # A buffer over an array has one axis, which only an output may.
    for buffer, name in zip(inputs, names["inputs"], strict=True):
        buffer.write(job.inputs[name])
    outputs = [TensorBuffer.create_from_host_memory(job.outputs[name]) for name in names["outputs"]]
    return partial(model.run_by_index, 0, inputs, outputs)


WEFT = Engine("weft", "weftnn", prepare_weft)
ONNX_RUNTIME = Engine("ONNX Runtime", "onnxruntime", prepare_onnxruntime)
OPENVINO = Engine("OpenVINO", "openvino", prepare_openvino)
LITERT = Engine("LiteRT", "ai_edge_litert.compiled_model", prepare_litert)
ENGINES = [WEFT, ONNX_RUNTIME, OPENVINO, LITERT]
