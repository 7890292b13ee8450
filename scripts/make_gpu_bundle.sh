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
cp bench/*.py "$bundle/bench"
cp bench/gpu/*.py "$bundle/bench/gpu"
cp scripts/test_on_device.sh "$bundle"
if [ -d "$cases" ]; then
  cp -R "$cases" "$bundle/conformance"
  chmod -R u+w "$bundle/conformance"
else
  echo "The conformance suite will be skipped: there is no $cases" >&2
fi

cat >"$bundle/run" <<'SCRIPT'
#!/bin/sh
# Usage: run [cuda | opencl]. The benchmark needs the Python packages torch, torchvision and onnx.
set -eu
cd "$(dirname "$0")"
WEFT_SHARED=$PWD ./test_on_device.sh ./weft_tests "${1:-cuda}"
python3 -m bench.gpu libbench_gpu.so --backend "${1:-cuda}"
SCRIPT
chmod +x "$bundle/run"
du -sh "$bundle"
