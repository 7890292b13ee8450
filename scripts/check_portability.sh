#!/bin/sh
# Compiles the CPU kernels for aarch64, and against a current release of Highway. Argument: a folder to work in.
set -eu

work=$1
highway_release=1.4.0

# compile_kernels COMPILER NAME HIGHWAY_HEADERS
compile_kernels() {
  # Only the dependencies' own folders go on the include path: the rest of /usr/include is this machine's C library.
  mkdir -p "$work/$2"
  ln -sfn "$(realpath "$3")" "$work/$2/hwy"
  ln -sfn /usr/include/fmt "$work/$2/fmt"
  for source in src/backends/cpu/kernels/*.cc; do
    case $source in *_test.cc | *_bench.cc) ;; *) basename "$source" .cc ;; esac
  done | xargs -P "$(nproc)" -I {} ccache "$1" -std=c++20 -O2 -DNDEBUG -Wall -Wextra -Werror \
    -Wno-restrict -Wno-array-bounds -Wno-stringop-overflow -Iinclude -Isrc -isystem "$work/$2" \
    -c src/backends/cpu/kernels/{}.cc -o "$work/$2/{}.o"
}

compile_kernels aarch64-linux-gnu-g++ aarch64 /usr/include/hwy
echo "The kernels compile for aarch64."

if ! command -v micromamba >/dev/null; then
  echo "SKIPPED: compiling against Highway $highway_release needs micromamba, to get it from conda-forge." >&2
  exit 0
fi
release="$(realpath "$work")/libhwy-$highway_release"
[ -d "$release/include/hwy" ] ||
  micromamba create --quiet --yes --no-deps --prefix "$release" --channel conda-forge "libhwy=$highway_release"
compile_kernels g++ current "$release/include/hwy"
compile_kernels aarch64-linux-gnu-g++ current-aarch64 "$release/include/hwy"
echo "The kernels compile against Highway $highway_release, for this machine and for aarch64."
