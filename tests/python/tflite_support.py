"""Writing small .tflite files through LiteRT's own schema."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


@dataclass
class Tensor:
    number: int
    shape: list
    dtype: np.dtype


def table(kind, /, **fields):
    made = getattr(schema, kind + "T")()
    for field, value in fields.items():
        assert hasattr(made, field), field
        setattr(made, field, value)
    return made


unpacked = schema.ModelT.InitFromPackedBuf


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class Graph:
    """A subgraph. `scale` is one scale or a list of them, or that with a zero point, or those with an axis."""

    def __init__(self, parent=None):
        self.model = parent.model if parent else table("Model", version=3, operatorCodes=[], subgraphs=[])
        self.model.buffers = self.model.buffers or [table("Buffer")]
        self.number = len(self.model.subgraphs)
        self.graph = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.model.subgraphs.append(self.graph)

    def tensor(self, shape, dtype="float32", scale=None, **fields):
        name = dtype if dtype in ("resource", "string") else np.dtype(dtype).name
        made = table(
            "Tensor", type=getattr(schema.TensorType, name.upper()), name=f"t{len(self.graph.tensors)}", **fields
        )
        made.shape = [abs(size) for size in shape]
        made.shapeSignature = list(shape) if -1 in shape else None
        if scale is not None:
            scales, zero, axis = (*scale, 0)[:3] if isinstance(scale, tuple) else (scale, 0, 0)
            scales = list(np.atleast_1d(scales))
            made.quantization = table(
                "QuantizationParameters", scale=scales, zeroPoint=[zero] * len(scales), quantizedDimension=axis
            )
        self.graph.tensors.append(made)
        return Tensor(len(self.graph.tensors) - 1, list(shape), dtype)

    def input(self, shape, dtype="float32", scale=None):
        made = self.tensor(shape, dtype, scale)
        self.graph.inputs.append(made.number)
        return made

    def constant(self, data, scale=None, **fields):
        data = np.asarray(
            data,
            None
            if hasattr(data, "dtype")
            else {"i": "int32", "f": "float32", "b": "bool"}[np.asarray(data).dtype.kind],
        )
        self.model.buffers.append(table("Buffer", data=np.frombuffer(data.tobytes(), np.uint8)))
        return self.tensor(
            fields.pop("shape", data.shape), data.dtype, scale, buffer=len(self.model.buffers) - 1, **fields
        )

    def op(self, name, inputs, outputs, options=None, *, custom=None, intermediates=(), **fields):
        """An input that is no Tensor is a constant, or absent if it is None. Gives `outputs`."""
        code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        entry = table(
            "OperatorCode",
            builtinCode=code,
            deprecatedBuiltinCode=min(code, 127),
            version=2 if name == "BROADCAST_TO" else 1,
        )
        entry.customCode = None if hasattr(schema.BuiltinOperator, name) else name
        self.model.operatorCodes.append(entry)
        made = table(
            "Operator",
            opcodeIndex=len(self.model.operatorCodes) - 1,
            intermediates=[each.number for each in intermediates],
        )
        made.inputs = [-1 if x is None else (x if isinstance(x, Tensor) else self.constant(x)).number for x in inputs]
        made.outputs = [each.number for each in (outputs if isinstance(outputs, list) else [outputs])]
        if options:
            made.builtinOptionsType = getattr(schema.BuiltinOptions, options + "Options")
            made.builtinOptions = table(options + "Options", **fields)
        made.customOptions = custom and list(custom)
        self.graph.operators.append(made)
        return outputs

    def finish(self, *outputs):
        self.graph.outputs = [each.number for each in outputs]
        return packed(self.model)


def run(model, inputs):
    return list(model.run(dict(zip(model.inputs, inputs, strict=True))).values())


def assert_alike(actual, expected, steps=0, share=1e-4):
    """Floats within a share of the largest, and integers within so many steps."""
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        bound = share * np.abs(wanted).max(initial=0) if wanted.dtype.kind == "f" else steps
        np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol=0, atol=bound)


def with_signatures():
    graph = Graph()
    other = Graph(graph)
    graph.model.signatureDefs = []
    for each, key, name in ((graph, "negate", "NEG"), (other, "serving_default", "DEQUANTIZE")):
        x = each.input([3], *(() if each is graph else ("int8", (0.5, -3))))
        y = each.op(name, [x], each.tensor([3]))
        each.finish(y)
        ports = {
            side: [table("TensorMap", name=side[:-1], tensorIndex=tensor.number)]
            for side, tensor in (("inputs", x), ("outputs", y))
        }
        graph.model.signatureDefs.append(table("SignatureDef", signatureKey=key, subgraphIndex=each.number, **ports))
    return packed(graph.model)
