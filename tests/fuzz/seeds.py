"""Writes the fuzzer's first inputs, a folder for each target: `seeds.py FOLDER`.

The models are those of the Python tests, as ONNX and in each format that weft can convert them to. PYTHONPATH
must have tests/python.
"""

import contextlib
import copy
import io
import json
import random
import re
import sys
import tempfile
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import test_onnx_contrib
import test_onnx_control_flow
import test_onnx_operators
import test_tosa_text
import tflite_cases
from onnx import ModelProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx_support import SHARED, save
from PIL import Image
from test_onnx_suite import as_array, is_numeric
from webnn_support import graph, write_safetensors

import weftnn
from weftnn import tosa

ROOT = Path(__file__).resolve().parents[2]
MAX_BYTES = 8192
CASES_OF_AN_OPERATOR = 5
ARRAYS = [
    np.arange(6).reshape(2, 3).astype(dtype) for dtype in ("?", "u1", "i1", ">i2", "<u4", "i8", "f2", "f4", ">f8")
]


def own_models():
    for module in test_onnx_operators, test_onnx_contrib, test_onnx_control_flow:
        for cases in vars(module).values():
            values = (getattr(case, "values", None) for case in cases) if isinstance(cases, list) else ()
            yield from (each[0] for each in values if isinstance(each, tuple) and isinstance(each[0], ModelProto))


def node_test_models():
    """Every input but the first is a constant, whose elements the fuzzer can then change."""
    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in collect_testcases() if is_numeric(case) and len(case.model.graph.node) == 1]
    random.Random(0).shuffle(cases)
    counts = Counter()
    for case in cases:
        model = copy.deepcopy(case.model)
        counts[name := model.graph.node[0].op_type] += 1
        if counts[name] <= CASES_OF_AN_OPERATOR:
            for port, value in zip(model.graph.input[1:], case.data_sets[0][0][1:], strict=True):
                model.graph.initializer.append(numpy_helper.from_array(as_array(value), port.name))
            del model.graph.input[1:]
            yield model


def without_declared_sizes(model):
    """So that a changed size is not refused for disagreeing with the output's."""
    model = copy.deepcopy(model)
    for output in model.graph.output:
        if output.type.HasField("tensor_type"):
            output.type.tensor_type.ClearField("shape")
    return model


def graphs(scratch):
    for model in [*own_models(), *node_test_models()]:
        yield "onnx", without_declared_sizes(model).SerializeToString()
        source = save(scratch / "model.onnx", model)
        for form in "webnn", "json", "tosa", "tosa.mlir", "tflite":
            with contextlib.suppress(weftnn.Error), tempfile.TemporaryDirectory() as folder:
                weftnn.convert(source, path := Path(folder, f"net.{form}"), shapes=fixed_shapes(model, form))
                yield form.replace(".mlir", "_text"), self_contained(path)


def fixed_shapes(model, form):
    shapes = (
        {port.name: port.type.tensor_type.shape.dim for port in model.graph.input}
        if form not in ("webnn", "json")
        else {}
    )
    return {name: [dimension.dim_value or 7 for dimension in shape] for name, shape in shapes.items()}


def self_contained(path):
    """With a scalar for each constant that went to a file of weights."""
    if path.suffix in (".tosa", ".mlir", ".tflite"):
        return path.read_bytes()
    if path.suffix == ".webnn":
        return re.sub(r'@weights\(".*?"\)', "@scalar(1)", path.read_text()).encode()
    document = json.loads(path.read_text())
    for constant in document.get("consts", {}).values():
        if constant["init"]["kind"] == "weights":
            constant["init"] = {"kind": "scalar", "value": 1}
    return json.dumps(document).encode()


def tosa_with_regions():
    """No other format has these operators."""
    builder = tosa.Builder()
    builder.input("go", bool, [])
    builder.variable("total", np.float32([10]))
    builder.add("VARIABLE_READ", ["total"], [("old", "fp32", [1])])
    builder.add("COND_IF", ["go", "old"], [("new", "fp32", [1])], then_graph="double", else_graph="double")
    builder.add("WHILE_LOOP", ["new"], [("last", "fp32", [1])], cond_graph="small", body_graph="double")
    builder.add("VARIABLE_WRITE", ["last"], [("total", "fp32", [1])])
    builder.output("last")
    builder.region("double")
    builder.add("ADD", [builder.input("a", "fp32", [1])] * 2, [("b", "fp32", [1])])
    builder.output("b")
    builder.region("small")
    operands = [builder.constant("limit", np.float32([100])), builder.input("a", "fp32", [1])]
    builder.add("GREATER", operands, [("b", "bool", [1])])
    builder.output("b")
    return builder.build()


def tosa_with_fixed_point():
    builder = tosa.Builder()
    values = np.int32([1 << 30]), np.int8([31]), np.int32([0]), np.int8([1])
    operands = [
        builder.input("x", "int32", [1, 2, 2, 1]),
        *(builder.constant(f"c{n}", v) for n, v in enumerate(values)),
    ]
    builder.add("RESCALE", operands, [("q", "int8", [1, 2, 2, 1])], scale32=True, rounding_mode="single_round")
    builder.add("TABLE", ["q", builder.constant("table", np.ones(256, np.int8))], [("t", "int8", [1, 2, 2, 1])])
    sizes = [builder.shape(*each) for each in [("scale", [2, 1, 2, 1]), ("offset", [0, 0]), ("border", [0, 0])]]
    builder.add("RESIZE", ["t", *sizes], [("y", "int32", [1, 3, 3, 1])], mode="bilinear")
    builder.output("y")
    return builder.build()


def tosa_with_transforms():
    builder = tosa.Builder()
    builder.add("RFFT2D", [builder.input("x", "fp32", [1, 2, 2])], [(name, "fp32", [1, 2, 2]) for name in "ab"])
    builder.add("FFT2D", ["a", "b"], [(name, "fp32", [1, 2, 2]) for name in "cd"])
    builder.output("c")
    return builder.build()


def arrays(scratch):
    files = []
    for array in [*ARRAYS, np.asfortranarray(ARRAYS[5]), np.float32(1), np.zeros((0, 2))]:
        np.save(file := io.BytesIO(), array)
        files.append(file.getvalue())
    yield from (("npy", file) for file in files)
    for method in zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED:
        for wide in False, True:
            with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
                for name, contents in zip("ab", files, strict=False):
                    with archive.open(f"{name}.npy", "w", force_zip64=wide) as entry:
                        entry.write(contents)
            yield "npz", file.getvalue()
    for name, array in zip(["BOOL", "U8", "I8", "BF16", "U32", "I64", "F16", "F32", "F64"], ARRAYS, strict=True):
        write_safetensors(path := scratch / "weights", {"a": (name, array), "b": ("F32", ARRAYS[7])})
        yield "safetensors", path.read_bytes()


def pictures():
    exif = Image.Exif()
    exif[0x112] = 6  # The orientation.
    for mode, kind in ("RGB", "PNG"), ("P", "PNG"), ("L", "JPEG"), ("RGB", "JPEG"):
        Image.linear_gradient("L").resize((9, 7)).convert(mode).save(file := io.BytesIO(), kind, exif=exif)
        yield "picture", file.getvalue()


def manifests():
    for short, name, length in ("f32", "float32", 24), ("i4", "int4", 3), ("i64", "int64", 48):
        text = graph('y = cast(w, to="float32");', f'w: {short}[2, 3] @weights("a_b");')
        entry = {"dataType": name, "shape": [2, 3], "byteOffset": 1, "byteLength": length}
        yield "manifest", f"{text}\0{json.dumps({'endianness': 'little', 'tensors': {'a.b': entry}})}".encode()


def affine_maps():
    for image in (
        "n, o * 2 + k * 3, c",
        "n, (o + k) floordiv 2 - 1, c mod 4",
        "-n, k ceildiv 3 + 2 * o, 0",
        "n, o, k, c",
    ):
        maps = [f"affine_map<(n, o, f, k, c) -> ({results})>" for results in (image, "k, c, f", "n, o, f")]
        yield "affine", "\n".join([*maps, *["parallel"] * 3, "reduction", "#linalg.iterator_type<reduction>"]).encode()


def seeds(scratch):
    yield from graphs(scratch)
    yield from (("tosa", make()) for make in (tosa_with_regions, tosa_with_fixed_point, tosa_with_transforms))
    yield from (("tosa_text", text.encode()) for text in (test_tosa_text.BATCHED, test_tosa_text.LOOP))
    yield from (("tflite", file) for file in tflite_cases.all_cases().values())
    yield from arrays(scratch)
    yield from pictures()
    yield from manifests()
    yield from affine_maps()
    for form, text in re.findall(r"```(webnn|json)\n(.*?)```", (ROOT / "docs/formats.md").read_text(), re.DOTALL):
        yield form, text.encode()
    for form in "webnn", "json", "tosa":
        yield from ((form, path.read_bytes()) for path in sorted(SHARED.glob(f"samples/**/*.{form}")))
    for target in "weft_calls", "rustnn_calls", "onnxruntime_calls":
        yield from ((target, random.Random(seed).randbytes(200)) for seed in range(50))


def main(folder):
    with tempfile.TemporaryDirectory() as scratch:
        for number, (target, contents) in enumerate(seeds(Path(scratch))):
            if len(contents) <= MAX_BYTES:
                (folder / target).mkdir(parents=True, exist_ok=True)
                (folder / target / f"seed-{number}").write_bytes(contents)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
