"""Writes into the current folder what an installed package is tried on. Argument: the checkout."""

import doctest
import shutil
import sys
from pathlib import Path

import onnx
import onnx.parser

checkout = Path(sys.argv[1])
graph = "g (float[1,3,224,224] input) => (float[1,3,224,224] y) { y = Exp(input) }"
onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}'), "model.onnx")
Path("readme.py").write_text((checkout / "README.md").read_text().split("```python")[1].split("```")[0])
examples = doctest.DocTestParser().get_examples((checkout / "docs/python.md").read_text())
Path("manual.py").write_text("".join(example.source for example in examples))
shutil.copy(checkout / "tests/install/trial.py", ".")
