#!/bin/bash
# Checks weft where the usual build does not reach: test_platform.sh CHECK BUILD [GTEST_OPTION...]
#
#   kernels  compiles the CPU kernels for aarch64, and against a current Highway
#   systems  compiles src/base for Windows and macOS
#   windows  runs its tests under Wine
#   arm      cross-compiles for aarch64, and runs the C++ and C tests under QEMU
#   no-avx   runs those of the usual build under QEMU, on a processor of 2008
#   clang    builds each file alone, with Clang 22 against a current Highway, and runs them
set -euo pipefail
shopt -s extglob
check=$1 usual=$(realpath -m "$2")
shift 2
gtest_options=("$@")
work=$usual/platforms
highway=$work/libhwy-1.4.0
for_aarch64=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
  -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++)
programs=(weft_tests onnxruntime_stand_in weft_test rustnn_test rustnn_wrapper_test)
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

# zig_cxx TARGET [OPTION...]
zig_cxx() {
  # /usr/include has this system's own headers too, so only the libraries' folders are lent.
  mkdir -p "$work/headers" && ln -sfn /usr/include/fmt "$work/headers/fmt"
  .venv/bin/python -m ziglang c++ -target "$1" -std=c++20 -Wall -Wextra -Werror -I. -Isrc -Iinclude -isystem "$work/headers" "${@:2}"
}

# unit_of NAME FILE... gives the path of one unit that includes the files.
unit_of() {
  mkdir -p "$work" && printf '#include "%s"\n' "${@:2}" >"$work/$1.cc"
  echo "$work/$1.cc"
}

# compile_base TARGET SYSTEMS, where the second is a pattern such as 'posix|macos'.
compile_base() {
  zig_cxx "$1" -DFMT_HEADER_ONLY= -c -o "$work/$1.o" "$(unit_of "$1" src/base/{,os/@($2)/}!(*_test).cc)"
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
systems)
  compile_base x86_64-windows-gnu windows
  compile_base aarch64-macos 'posix|macos'
  ;;
windows)
  compile_base x86_64-windows-gnu windows
  google=/usr/src/googletest
  zig_cxx x86_64-windows-gnu -o "$work/base_tests.exe" -Itests "$work/x86_64-windows-gnu.o" \
    -isystem$google/google{test,mock}{,/include} "$(unit_of base_tests src/base/{,os/windows/}*_test.cc)" \
    "$(unit_of google src/{gtest-all,gmock-all,gmock_main}.cc)"
  WINEPREFIX=$work/wine WINEDEBUG=-all LC_ALL=C.UTF-8 wine "$work/base_tests.exe" --gtest_brief=1 "${gtest_options[@]}"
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
