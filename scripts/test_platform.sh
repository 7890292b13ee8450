#!/bin/bash
# Checks weft where the usual build does not reach: test_platform.sh CHECK BUILD [GTEST_OPTION...]
#
#   kernels  compiles the CPU kernels for aarch64
#   systems  compiles src/base for Windows and macOS, and the public headers as programs on Windows do
#   windows  cross-compiles for Windows, and runs the C++ and C tests and the command under Wine
#   minimal  builds a library of only ONNX and the CPU, and tries it
#   arm      cross-compiles for aarch64, and runs the C++ and C tests under QEMU
#   no-avx   runs those of the usual build under QEMU, on a processor of 2008
#   clang    builds each file alone, with Clang 22 against a current Highway, and runs them; compiles the kernels so for aarch64
set -euo pipefail
shopt -s extglob
check=$1 usual=$(realpath -m "$2")
shift 2
gtest_options=("$@")
work=$usual/platforms
highway=$work/libhwy-1.4.0
for_aarch64=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
  -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++)
programs=(weft_tests weft_test rustnn_test rustnn_wrapper_test)
# QEMU 7.2 itself aborts when the child of a process with several threads starts one.
beyond_qemu='-Workers.AForkedProcess*'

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

# zig TOOL TARGET [OPTION...] compiles, and keeps nothing.
zig() {
  "$usual/cross/bin/$1" -target "$2" -Wall -Wextra -Werror -I. -Isrc -Iinclude -isystem "$usual/cross/include" \
    -g0 -fno-sanitize=undefined -c -o "$work/unit.o" "${@:3}"
}

# unit_of NAME FILE... gives the path of one unit that includes the files.
unit_of() {
  mkdir -p "$work" && printf '#include "%s"\n' "${@:2}" >"$work/$1"
  echo "$work/$1"
}

# compile_base TARGET SYSTEMS, where the second is a pattern such as 'posix|macos'.
compile_base() {
  zig c++ "$1" -std=c++20 "$(unit_of base.cc src/base/{,os/@($2)/}!(*_test).cc)"
}

# run_tests BUILD [EMULATOR...]
run_tests() {
  WEFT_BUILD_DIR=$usual WEFT_OTHER_BUILD=$1 WEFT_EMULATOR=${*:2} \
    .venv/bin/python -m pytest tests/python/test_c_apis.py -k 'program_passes and not sanitized'
  scripts/run_shards.sh "${@:2}" "$1/tests/weft_tests" "${gtest_options[@]}"
}

case $check in
kernels)
  compile_kernels aarch64 "${for_aarch64[@]}"
  ;;
systems)
  scripts/prepare_cross.sh "$usual/cross"
  compile_base x86_64-windows-gnu windows
  compile_base aarch64-macos 'posix|macos'
  zig c++ x86_64-windows-gnu -std=c++20 "$(unit_of public.cc windows.h include/{weft/{,tosa/},rustnn/}*.h*)"
  # As MSVC would see them. Its stdlib.h is not here, and the headers need nothing of it.
  mkdir -p "$work/msvc" && touch "$work/msvc/stdlib.h"
  zig cc x86_64-windows-msvc -std=c11 -Wpedantic -ffreestanding -nostdlib -I"$work/msvc" \
    '-D__attribute__(x)=not_in_msvc x' "$(unit_of public.c include/{weft/weft,rustnn/rustnn}.h)"
  ;;
windows)
  scripts/configure_platform.sh windows "$usual" -DWEFT_BUILD_TESTS=ON -DWEFT_GOOGLETEST_SOURCE=/usr/src/googletest
  ninja -C "$work/windows" weft_products onnxruntime_test use_weft "${programs[@]}"
  export WINEPREFIX=$work/wine WINEDEBUG=-all LC_ALL=C.UTF-8
  wineboot --init
  WEFT_BUILD_DIR=$usual WEFT_WINDOWS_BUILD=$work/windows .venv/bin/python -m pytest tests/python/test_windows.py
  scripts/run_shards.sh wine "$work/windows/bin/weft_tests.exe" "${gtest_options[@]}"
  ;;
minimal)
  configure minimal -DCMAKE_BUILD_TYPE=MinSizeRel -DWEFT_MINIMAL=ON -DWEFT_WITH_ONNX=ON -DWEFT_WITH_AVX2=ON
  ninja -C "$work/minimal" weft_shared
  WEFT_BUILD_DIR=$usual WEFT_MINIMAL_BUILD=$work/minimal .venv/bin/python -m pytest tests/python/test_minimal_build.py
  ;;
arm)
  configure aarch64 "${for_aarch64[@]}" -DWEFT_BUILD_TESTS=ON -DWEFT_GOOGLETEST_SOURCE=/usr/src/googletest
  ninja -C "$work/aarch64" "${programs[@]}"
  export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
  export GTEST_FILTER=$beyond_qemu
  run_tests "$work/aarch64" qemu-aarch64 -cpu neoverse-n1
  # Only the products of bytes and of bfloat16 differ on a processor that lacks the dot product, or has i8mm and bf16 too.
  scripts/run_shards.sh qemu-aarch64 -cpu cortex-a53 "$work/aarch64/tests/weft_tests" --gtest_filter='*Byte*'
  scripts/run_shards.sh qemu-aarch64 -cpu max,sve=off,pauth=off "$work/aarch64/tests/weft_tests" \
    --gtest_filter='*i8mm*:*bf16*:*Bfloat16*:*Byte*:*Quantized*:MixedPrecision*'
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
  compile_kernels current-aarch64 -DWEFT_highway_INCLUDE_DIR="$highway/include" "${for_aarch64[@]}"
  ;;
*)
  echo "$0: no check is called $check" >&2
  exit 2
  ;;
esac
echo "Passed: $check"
