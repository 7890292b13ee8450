"""Verifying and running weft's .mlir files with MLIR 22's own tools."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

needs_mlir = pytest.mark.skipif(not shutil.which("mlir-runner-22"), reason="mlir-22-tools is not installed")

MANUAL = (Path(__file__).resolve().parents[2] / "docs/mlir.md").read_text()
PIPELINE = "".join(re.search(r"--pass-pipeline='(.+?)'", MANUAL, re.S)[1].split())


def tool(*command, text):
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=600, check=False)
    assert result.returncode == 0 and not result.stderr, result.stderr[:2000]
    return result.stdout


def verify(paths):
    tool("mlir-opt-22", "--split-input-file", text="\n// -----\n".join(path.read_text() for path in paths))


def caller(text, number, inputs):
    """A function that calls that of `text`, and prints the bits of each element of its results."""
    arguments, results = (re.findall(r"(tensor<\S+>) \{", part) for part in text.split("\n) -> (")[:2])
    lines = []
    for index, (declared, array) in enumerate(zip(arguments, inputs, strict=True)):
        element = re.search(r"[a-z]\w+(?=>)", declared.replace("x", " "))[0]
        given = f"tensor<{''.join(f'{size}x' for size in array.shape)}{element}>"
        data = str(array.tolist()).lower() if array.dtype == bool else f'"0x{array.tobytes().hex()}"'
        lines += [f"%c{index} = arith.constant dense<{data if array.size else ''}> : {given}"]
        lines += [f"%x{index} = tensor.cast %c{index} : {given} to {declared}"]
    passed = ", ".join(f"%x{index}" for index in range(len(arguments)))
    lines += [f"%y:{len(results)} = call @f{number}({passed}) : ({', '.join(arguments)}) -> ({', '.join(results)})"]
    for index, declared in enumerate(results):
        *sizes, element = declared[len("tensor<") : -1].split("x")
        bits, y, axes = f"i{element[1:]}", f"%y#{index}", range(len(sizes))
        for axis in axes:
            lines += [f"%a{index}_{axis} = arith.constant {axis} : index"]
            lines += [f"%n{index}_{axis} = tensor.dim {y}, %a{index}_{axis} : {declared}"]
        lines += [f"scf.for %i{axis} = %zero to %n{index}_{axis} step %one {{" for axis in axes]
        lines += [f"%e{index} = tensor.extract {y}[{', '.join(f'%i{axis}' for axis in axes)}] : {declared}"]
        lines += [f"%b{index} = arith.bitcast %e{index} : {element} to {bits}", f"vector.print %b{index} : {bits}"]
        lines += ["}"] * len(sizes)
    body = "\n".join(["%zero = arith.constant 0 : index", "%one = arith.constant 1 : index", *lines, "return"])
    return f"func.func @call{number}() {{\n{body}\n}}\n"


def run(jobs):
    """Each job is a file, its inputs, and arrays of its outputs' types and shapes. Gives the outputs of each."""
    module = (
        "func.func @main() {\n" + "".join(f"call @call{n}() : () -> ()\n" for n in range(len(jobs))) + "return\n}\n"
    )
    for number, (path, inputs, _) in enumerate(jobs):
        text = path.read_text().replace("func.func @main", f"func.func @f{number}")
        module += text + caller(text[: text.index("\n) {\n")], number, inputs)
    lowered = tool("mlir-opt-22", f"--pass-pipeline={PIPELINE}", text=module)
    library = next(Path(shutil.which("mlir-runner-22")).resolve().parents[1].glob("lib/libmlir_c_runner_utils.so*"))
    printed = tool("mlir-runner-22", "--entry-point-result=void", f"--shared-libs={library}", text=lowered).split()
    bits = np.array(printed, np.int64)
    outputs = []
    for _, _, likes in jobs:
        outputs.append([])
        for like in likes:
            outputs[-1].append(bits[: like.size].astype(f"u{like.itemsize}").view(like.dtype).reshape(like.shape))
            bits = bits[like.size :]
    assert bits.size == 0
    return outputs
