#!/bin/bash
# Checks weft where the usual build does not reach: test_platform.sh CHECK BUILD [GTEST_OPTION...]
#
#   kernels  compiles the CPU kernels for aarch64, and against a current Highway
#   arm      cross-compiles for aarch64, and runs the C++ and C tests under QEMU
#   no-avx   runs those of the usual build under QEMU, on a processor of 2008
#   clang    builds each file alone, with Clang 22 against a current Highway, and runs them
set -euo pipefail
check=$1 usual=$(realpath -m "$2")
shift 2
gtest_options=("$@")
work=$usual/platforms
highway=$work/libhwy-1.4.0
for_aarch64=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
  -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++)
programs=(weft_tests onnxruntime_stand_in weft_test rustnn_test rustnn_wrapper_test)
# QEMU 7.2 itself aborts when the child of a process with several threads starts one.
beyond_qemu='-ThreadPool.AForkedProcess*'

# configure NAME [CMAKE_OPTION...]
configure() {
  cmake -S . -B "$work/$1" -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DWEFT_BUILD_CLI=OFF \
    -DWEFT_WARNINGS_AS_ERRORS=ON "${@:2}" >/dev/null
}

compile_kernels() {
  configure "$@"
  ninja -C "$work/$1" -t targets all | grep -o '^src/.*/backends/cpu/kernels/[^:]*\.o' | xargs ninja -C "$work/$1"
}

fetch_highway() {
  [ -d "$highway/include/hwy" ] ||
    micromamba create --quiet --yes --no-deps --prefix "$highway" --channel conda-forge "libhwy=${highway##*-}"
}

# run_tests BUILD [EMULATOR...]
run_tests() {
  scripts/run_shards.sh "${@:2}" "$1/tests/weft_tests" "${gtest_options[@]}"
  for program in weft_test rustnn_test rustnn_wrapper_test; do (cd "$1/tests/capi" && "${@:2}" "./$program"); done
}

case $check in
kernels)
  compile_kernels aarch64 "${for_aarch64[@]}"
  if ! command -v micromamba >/dev/null; then
    echo "SKIPPED: compiling against a current Highway needs micromamba, to get it from conda-forge." >&2
    exit 0
  fi
  fetch_highway
  compile_kernels current -DWEFT_highway_INCLUDE_DIR="$highway/include"
  compile_kernels current-aarch64 -DWEFT_highway_INCLUDE_DIR="$highway/include" "${for_aarch64[@]}"
  ;;
arm)
  cmake -S /usr/src/googletest -B "$work/googletest" -G Ninja "${for_aarch64[@]}" --install-prefix "$work/prefix" >/dev/null
  ninja -C "$work/googletest" install >/dev/null
  configure aarch64 "${for_aarch64[@]}" -DWEFT_BUILD_TESTS=ON -DGTest_ROOT="$work/prefix"
  ninja -C "$work/aarch64" "${programs[@]}"
  export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
  export GTEST_FILTER=$beyond_qemu
  run_tests "$work/aarch64" qemu-aarch64 -cpu neoverse-n1
  # Only the products of bytes differ on a processor that lacks the dot product, or that has i8mm too.
  scripts/run_shards.sh qemu-aarch64 -cpu cortex-a53 "$work/aarch64/tests/weft_tests" --gtest_filter='*Byte*'
  scripts/run_shards.sh qemu-aarch64 -cpu max,sve=off,pauth=off "$work/aarch64/tests/weft_tests" --gtest_filter='*i8mm*'
  ;;
no-avx)
  ninja -C "$usual" "${programs[@]}"
  export GTEST_FILTER=$beyond_qemu
  run_tests "$usual" qemu-x86_64 -cpu Nehalem
  ;;
clang)
  fetch_highway
  configure clang -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 -DWEFT_BUILD_CLI=ON -DWEFT_BUILD_TESTS=ON \
    -DWEFT_UNITY_BUILD=OFF -DWEFT_highway_INCLUDE_DIR="$highway/include"
  ninja -C "$work/clang" "${programs[@]}"
  run_tests "$work/clang"
  ;;
*)
  echo "$0: no check is called $check" >&2
  exit 2
  ;;
esac
echo "Passed: $check"
