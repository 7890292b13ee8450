#!/bin/sh
# Packs the suites and the GPU benchmark of a build folder into its gpu-bundle/, to be run on another machine.
set -eu

build=$1
bundle=$build/gpu-bundle
cases=${WEFT_SHARED:-../shared}/conformance/webnn

rm -rf "$bundle"
mkdir -p "$bundle/bench/gpu" "$bundle/conformance"
strip -o "$bundle/weft_tests" "$build/tests/weft_tests"
strip -o "$bundle/libbench_gpu.so" "$build/bench/libbench_gpu.so"
strip -o "$bundle/tilings" "$build/bench/tilings"
cp -L "$(ldd "$bundle/weft_tests" | awk '/libminizip/ { print $3 }')" "$bundle"
cp bench/*.py "$bundle/bench"
cp bench/gpu/*.py "$bundle/bench/gpu"
cp scripts/test_on_device.sh "$bundle"
if [ -d "$cases" ]; then
  cp -R "$cases" "$bundle/conformance"
  chmod -R u+w "$bundle/conformance"
else
  echo "The conformance suite will be skipped: there is no $cases" >&2
fi

cp scripts/run_gpu_bundle.sh "$bundle/run"
du -sh "$bundle"
