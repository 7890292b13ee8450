#!/bin/sh
# Makes the sdist, and from it a wheel that is checked to need only what every manylinux system has.
# Arguments: a Python with the packages of requirements/wheel.txt, and the folder for both.
set -eu

PATH=$(realpath "$(dirname "$1")"):$PATH # auditwheel runs patchelf.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# With these ccache knows the sources wherever they are unpacked, and the compiler by CMake's name for it.
TMPDIR=$work CCACHE_BASEDIR=$work CXX=${CXX:-c++} CMAKE_CXX_COMPILER_LAUNCHER=ccache \
  "$1" -m build --quiet --config-setting=build-dir=build --outdir "$work/dist" .
mkdir -p "$2"
rm -f "$2"/weftnn-*
"$1" -m auditwheel repair --wheel-dir "$2" "$work"/dist/*.whl
mv "$work"/dist/*.tar.gz "$2"
ls "$2"/weftnn-*
