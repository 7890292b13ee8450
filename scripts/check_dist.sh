#!/bin/bash
# Tries the wheels in dist as users would: on the oldest and the newest Python of conda-forge, and on aarch64 under QEMU.
set -euo pipefail
checkout=$PWD
python=$checkout/.venv/bin/python
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH VIRTUAL_ENV
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1 PIP_ROOT_USER_ACTION=ignore

(cd dist && sha256sum --check --quiet SHA256SUMS)
for wheel in dist/*.whl; do
  # It names the oldest platform that would do.
  glibc=$("$python" -m auditwheel show "$wheel" | grep -oP '"manylinux_2_\K[0-9]+' | head -1)
  [ "$glibc" -le 28 ] || { echo "$wheel needs glibc 2.$glibc" >&2 && exit 1; }
done

cd "$work"
"$python" "$checkout/tests/install/write_trial.py" "$checkout"
new_python() { micromamba create --quiet --yes --prefix "$work/$1" --channel conda-forge "${@:2}"; }

new_python oldest python=3.10 pip
new_python newest python pip
for name in oldest newest; do
  "$name/bin/python" -m pip install --only-binary :all: numpy
  "$name/bin/python" -m pip install --no-index --find-links "$checkout/dist" --only-binary :all: weftnn
  PATH=$work/$name/bin:/usr/bin:/bin python trial.py
  echo "$("$name/bin/python" --version): the package and its command work"
done

new_python arm --platform linux-aarch64 --no-pyc 'python=3.12'
"$python" -m pip install --no-warn-conflicts --target arm-packages --only-binary :all: --python-version 3.12 \
  --platform manylinux_2_28_aarch64 numpy "$checkout"/dist/*abi3*aarch64.whl
export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
PYTHONPATH=arm-packages qemu-aarch64 -cpu neoverse-n1 arm/bin/python -c \
  'import runpy; assert (runpy.run_path("readme.py")["outputs"]["y"] == 1).all()'
qemu-aarch64 -cpu neoverse-n1 arm-packages/weftnn/bin/weft run model.onnx --inputs inputs.npz
echo "aarch64: the package and its command work"
