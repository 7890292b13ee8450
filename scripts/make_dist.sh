#!/bin/bash
# Leaves every package, and their checksums, in dist. The argument is the usual build folder, whose libraries are built.
set -euo pipefail
usual=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# pack BUILD GENERATORS
pack() {
  cpack --config "$1/CPackConfig.cmake" -G "$2" -B "$work" >/dev/null
  mv "$work"/weft[-_]* dist
}

# pack_for PLATFORM GENERATOR
pack_for() {
  scripts/configure_platform.sh "$1" "$usual"
  cmake --build "$usual/platforms/$1" --target weft_installed
  pack "$usual/platforms/$1" "$2"
}

rm -rf dist && mkdir dist
pack "$usual" 'DEB;TGZ'
pack_for windows ZIP
pack_for macos TGZ
for processor in x86_64 aarch64; do WEFT_CROSS=$usual/cross scripts/build_wheel.sh dist "manylinux_2_28_$processor"; done
cd dist
sha256sum weft* | tee SHA256SUMS
