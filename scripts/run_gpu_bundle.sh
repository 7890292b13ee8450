#!/bin/sh
# The `run` of a GPU bundle. Usage: run [ARGUMENTS of bench.gpu]
# It needs NVRTC, and the Python packages torch, torchvision, onnx and scipy. Each part has a share of eight minutes,
# the most valuable comes first, and one that fails does not stop the rest.
set -u
cd "$(dirname "$0")" || exit
export WEFT_SHARED="$PWD" LD_LIBRARY_PATH="$PWD${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" PYTHONUNBUFFERED=1
status=0

part() {
  echo "## $1"
  limit=$2
  shift 2
  start=$(date +%s)
  timeout "$limit" "$@" || { status=$? && echo "FAILED with status $status"; }
  echo "It took $(($(date +%s) - start)) of $limit s"
}

part "The suites on cuda" 150 env WEFT_TRIALS=0.34 ./test_on_device.sh ./weft_tests cuda
part "The benchmark" 210 python3 -m bench.gpu libbench_gpu.so "$@"
part "The scheduler's weights" 80 sh -c './tilings 96 >tilings.csv && python3 -m bench.gpu.fit tilings.csv'
part "A part of the suites on opencl" 40 env WEFT_TRIALS=0.05 ./test_on_device.sh ./weft_tests opencl 'Random*:Gpu*'
exit $status
