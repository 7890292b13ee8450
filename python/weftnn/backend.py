"""weft as an ONNX backend, for `onnx.backend.test` and other tools of that interface. It needs the package onnx."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend import base

import weftnn

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


def _as_array(value: Any) -> Any:
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


class BackendRep(base.BackendRep):
    """A compiled model."""

    def __init__(self, model: weftnn.Model, outputs: Sequence[str]) -> None:
        self.model = model
        self._outputs = list(outputs)
        self._results = base.namedtupledict("Outputs", self._outputs)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs by name or in the model's order. The outputs can be indexed in either way too."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(self.model.inputs):
                raise weftnn.Error(f"the model has {len(self.model.inputs)} inputs, but is given {len(values)}")
            inputs = dict(zip(self.model.inputs, values, strict=True))
        outputs = self.model.run({name: _as_array(value) for name, value in inputs.items()})
        return self._results(*(outputs[name] for name in self._outputs))


class Backend(base.Backend):
    """The keyword arguments `backend`, `threads`, `precision` and `limits` are passed on to `weftnn.load`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise weftnn.Error(f'the device is "{device}", but must be "CPU"; choose another with backend="..."')
        options = {name: kwargs[name] for name in ("backend", "threads", "precision", "limits") if name in kwargs}
        return BackendRep(weftnn.load(model, **options), [port.name for port in model.graph.output])

    @classmethod
    def run_model(cls, model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """`inputs` has an array for each input that the node names. `opset_version` is by default the newest."""
        arrays = dict(zip(filter(None, node.input), map(_as_array, inputs), strict=True))
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        model = helper.make_model(helper.make_graph([node], "node", ports, results), opset_imports=[opset])
        return cls.run_model(onnx.shape_inference.infer_shapes(model), arrays, device, **kwargs)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
