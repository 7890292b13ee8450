#!/bin/sh
# Installs the package into a new environment, as a user would, and runs a model through it and through its command.
# Argument: a folder to work in.
set -eu

work=$(realpath -m "$1")
python3 -m venv --clear "$work/venv"
CMAKE_CXX_COMPILER_LAUNCHER=ccache "$work/venv/bin/pip" install --quiet --disable-pip-version-check \
  --config-settings=build-dir="$work" --constraint requirements/bench.txt . onnx

cd "$work/venv"
bin/python - <<'PYTHON'
import subprocess
import numpy as np, onnx, onnx.parser, weftnn

text = '<ir_version: 10, opset_import: ["": 21]> negate (float[2] x) => (float[2] y) { y = Neg(x) }'
onnx.save(onnx.parser.parse_model(text), "negate.onnx")
x = np.float32([1, -2])
np.save("x.npy", x)
subprocess.run(["bin/weft", "run", "negate.onnx", "-i", "x=x.npy", "-o", "y.npz"], check=True)
np.testing.assert_array_equal(np.load("y.npz")["y"], -x)
np.testing.assert_array_equal(weftnn.load("negate.onnx").run({"x": x})["y"], -x)
PYTHON
echo "The installed package and command work."
