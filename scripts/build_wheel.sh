#!/bin/bash
# Makes the sdist, and from it wheels that are checked to need only what every manylinux system has.
#
#   build_wheel.sh FOLDER [PLATFORM]
#
# Without a platform, there is one wheel, for this system's Python and C library. With one, such as
# manylinux_2_28_aarch64, zig builds a wheel for each supported Python from the folder that WEFT_CROSS names.
set -euo pipefail
out=$(realpath -m "$1") platform=${2:-}
tools=$PWD/.venv/bin
export PATH=$tools:$PATH # auditwheel runs patchelf.
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1 PIP_ROOT_USER_ACTION=ignore
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$tools/python" -m build --quiet --no-isolation --sdist --outdir "$work" .
mkdir -p "$out" "$work/source"
tar -xf "$work"/weftnn-*.tar.gz -C "$work/source" --strip-components=1
mv "$work"/weftnn-*.tar.gz "$out"

# build PYTHON. All share one build folder, so that the library is compiled once.
build() {
  # With these ccache knows the sources wherever they are unpacked, and the compiler by CMake's name for it.
  CCACHE_BASEDIR=$work CXX=${CXX:-c++} CMAKE_CXX_COMPILER_LAUNCHER=ccache "$1" -m pip wheel --no-deps \
    --no-build-isolation --config-settings=build-dir=build --wheel-dir "$work/wheels" "$work/source"
}

if [ -z "$platform" ]; then
  build "$tools/python"
else
  [[ $platform =~ ^manylinux_([0-9]+)_([0-9]+)_(.+)$ ]]
  glibc=${BASH_REMATCH[1]}.${BASH_REMATCH[2]} processor=${BASH_REMATCH[3]}
  export CMAKE_ARGS="--toolchain=$work/source/cmake/zig.cmake -DWEFT_TARGET=$processor-linux-gnu.$glibc -DWEFT_CROSS=$WEFT_CROSS"
  # The last serves all later versions, by the stable ABI. Python's headers are the same for both processors.
  for version in 3.10 3.11 3.12; do
    python=$WEFT_CROSS/python$version/bin/python
    [ -x "$python" ] || micromamba create --quiet --yes --prefix "${python%/bin/*}" --channel conda-forge "python=$version" pip
    "$python" -m pip install --requirement requirements/wheel-build.txt
    _PYTHON_HOST_PLATFORM=linux-$processor SETUPTOOLS_EXT_SUFFIX=.cpython-${version/./}-$processor-linux-gnu.so build "$python"
  done
fi
# This gives each the tag of the oldest platform that would do. It cannot be told that of another processor.
"$tools/python" -m auditwheel repair --wheel-dir "$work/checked" "$work"/wheels/*.whl
[ -z "$platform" ] || "$tools/python" -m wheel tags --remove --platform-tag "$platform" "$work"/checked/*.whl
mv "$work"/checked/*.whl "$out"
