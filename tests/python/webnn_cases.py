"""WebNN's numeric conformance cases as graph files, for the tests of the writers."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest
from onnx_support import SHARED

import weftnn

FOLDER = SHARED / "conformance/webnn"
FILES = sorted(FOLDER.glob("*.json"))
# NumPy has no 4-bit types, so such a tensor crosses a graph's edge as bytes.
HOLDERS = {"int4": "int8", "uint4": "uint8"}

for_each_file = pytest.mark.parametrize(
    "file",
    [pytest.param(file, id=file.stem) for file in FILES]
    or [pytest.param(None, marks=pytest.mark.skip(f"{FOLDER} is absent"))],
)


def array_of(tensor, dtype=None):
    dtype = np.dtype(dtype or HOLDERS.get(tensor["dataType"], tensor["dataType"]))
    number = float if dtype.kind == "f" else int
    if "fill" in tensor:
        return np.full(tensor["shape"], number(tensor["fill"]), dtype)
    return np.array([number(element) for element in tensor["data"]], dtype).reshape(tensor["shape"])


def ulp_keys(array):
    """Integers whose differences are the suite's distances."""
    if array.dtype == np.float32:
        return np.abs(array).view(np.int32) * np.where(np.signbit(array), -1, 1)
    return array.view(np.uint16).astype(np.int64) if array.dtype == np.float16 else array.astype(object)


def node_of(call, names):
    def option(key, value):
        if isinstance(value, dict):
            return names[value["operand"]]
        is_wide = key in ("minValue", "maxValue", "value") and isinstance(value, str) and value.lstrip("-").isdigit()
        return (-0.0 if value == "-0" else int(value)) if is_wide else value

    inputs, options = [], {key: option(key, value) for key, value in call["options"].items()}
    for argument in call["arguments"]:
        if "value" in argument:
            options["to" if call["name"] == "cast" else argument["name"]] = argument["value"]
        else:
            inputs += [names[name] for name in argument.get("operands") or [argument["operand"]]]
    if call["name"].startswith("gru"):
        options.setdefault("resetAfter", True)
    names.update({name: f"v{len(names) + index}" for index, name in enumerate(call["outputs"])})
    return {"op": call["name"], "inputs": inputs, "options": options, "outputs": [names[n] for n in call["outputs"]]}


@dataclass
class Case:
    """The first operand is always an input, so that something is left to compute when constants are folded."""

    source: dict
    path: Path
    inputs: dict = field(default_factory=dict)
    outputs: list = field(default_factory=list)

    def __post_init__(self):
        graph = {"format": "webnn-graph-json", "version": 2, "inputs": {}, "consts": {}, "nodes": [], "outputs": {}}
        names = {}

        def cast(name, to):
            graph["nodes"].append({"op": "cast", "inputs": [name], "options": {"to": to}, "id": name + "_cast"})
            return name + "_cast"

        for tensor in self.source["inputs"]:
            name, array = f"v{len(names)}", array_of(tensor)
            entry = {"dataType": array.dtype.name, "shape": tensor["shape"]}
            if tensor["constant"] and names:
                graph["consts"][name] = entry | {"init": {"kind": "inlineBytes", "bytes": list(array.tobytes())}}
            else:
                graph["inputs"][name], self.inputs[name] = entry, array
            names[tensor["name"]] = cast(name, tensor["dataType"]) if tensor["dataType"] in HOLDERS else name
        graph["nodes"] += [node_of(call, names) for call in self.source["operators"]]
        for tensor in self.source["expectedOutputs"]:
            name, holder = names[tensor["name"]], HOLDERS.get(tensor["dataType"])
            self.outputs.append(f"y{len(self.outputs)}")
            graph["outputs"][self.outputs[-1]] = cast(name, holder) if holder else name
        self.path.write_text(json.dumps(graph))

    @property
    def name(self):
        return self.source["name"]

    @property
    def operators(self):
        return [call["name"] for call in self.source["operators"]]

    @cached_property
    def expected(self):
        """Where the suite's own values break the specification, those of weft's reference backend."""
        if "disputed" in self.source["tags"]:
            return list(weftnn.load(self.path, backend="reference").run(self.inputs).values())
        return [array_of(tensor) for tensor in self.source["expectedOutputs"]]

    def convert(self, suffix):
        """The written file, and why there is none."""
        target = self.path.with_suffix(suffix)
        try:
            weftnn.convert(self.path, target)
        except weftnn.Error as error:
            assert "internal error" not in str(error), self.name
            return target, str(error)
        return target, ""

    def fault(self, results):
        """Why `results` are not within the case's tolerance, or None."""
        metric, limit = self.source["tolerance"]["metric"], self.source["tolerance"]["value"]
        for actual, expected, tensor in zip(results, self.expected, self.source["expectedOutputs"], strict=True):
            if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
                return f"{self.name}: gave {actual.dtype}{actual.shape}"
            found, wanted = actual.ravel(), expected.ravel()
            passes = (found == wanted) | ((found != found) & (wanted != wanted))
            if not passes.all() and metric == "ATOL":
                passes |= np.abs(found - array_of(tensor, np.float64).ravel()) <= limit
            elif not passes.all():
                passes |= (np.abs(ulp_keys(found) - ulp_keys(wanted)) <= limit) & (found == found) & (wanted == wanted)
            if "signed-zero" in self.source["tags"]:
                passes &= (wanted != 0) | (np.signbit(found) == np.signbit(wanted))
            if not passes.all():
                at = np.argmin(passes)
                return f"{self.name}: [{at}] is {found[at]}, but must be {wanted[at]} within {limit} {metric}"
        return None


def cases_in(file, folder, *, every=False):
    """Unless `every`, without the two large cases, which have 432 MB of tensors each, and the two disputed ones."""
    left_out = set() if every else {"disputed", "large"}
    cases = [case for case in json.loads(file.read_text())["cases"] if not left_out & set(case["tags"])]
    return [Case(case, folder / f"{number}.json") for number, case in enumerate(cases)]
