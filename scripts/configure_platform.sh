#!/bin/bash
# Configures BUILD/platforms/NAME for Windows or macOS: configure_platform.sh NAME BUILD [CMAKE_OPTION...]
set -euo pipefail
declare -A targets=([windows]=x86_64-windows-gnu [macos]=aarch64-macos.13.3)
usual=$(realpath -m "$2")
scripts/prepare_cross.sh "$usual/cross"
cmake -S . -B "$usual/platforms/$1" -G Ninja --toolchain cmake/zig.cmake -DWEFT_TARGET="${targets[$1]}" \
  -DWEFT_CROSS="$usual/cross" -DWEFT_WARNINGS_AS_ERRORS=ON "${@:3}" >/dev/null
