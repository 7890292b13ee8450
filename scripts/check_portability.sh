#!/bin/sh
# Compiles the CPU kernels for aarch64, and against a current release of Highway. Argument: a folder to work in.
set -eu

work=$(realpath -m "$1")
highway_release=1.4.0
for_aarch64="-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++"

# compile_kernels NAME [CMAKE_OPTION...]
compile_kernels() {
  build=$work/$1
  shift
  cmake -S . -B "$build" -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DWEFT_BUILD_CLI=OFF \
    -DWEFT_WARNINGS_AS_ERRORS=ON "$@" >/dev/null
  objects=$(ninja -C "$build" -t targets all | grep -o '^src/.*/backends/cpu/kernels/[^:]*\.o')
  cmake --build "$build" --target $objects
}

compile_kernels aarch64 $for_aarch64
echo "The kernels compile for aarch64."

if ! command -v micromamba >/dev/null; then
  echo "SKIPPED: compiling against Highway $highway_release needs micromamba, to get it from conda-forge." >&2
  exit 0
fi
release=$work/libhwy-$highway_release
[ -d "$release/include/hwy" ] ||
  micromamba create --quiet --yes --no-deps --prefix "$release" --channel conda-forge "libhwy=$highway_release"
compile_kernels current -DWEFT_highway_INCLUDE_DIR="$release/include"
compile_kernels current-aarch64 -DWEFT_highway_INCLUDE_DIR="$release/include" $for_aarch64
echo "The kernels compile against Highway $highway_release, for this machine and for aarch64."
