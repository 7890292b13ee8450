#!/bin/sh
# Usage: test_gpu.sh BUILD PYTHON DEVICE
# Runs all suites on opencl, on cuda, on the stand-in for its driver, or under oclgrind. After cuda or the stand-in, it
# compiles every kernel for sm_75, sm_90 or sm_120, as suits the GPU that it was written for.
set -eu

build=$(realpath "$1")
tests=$build/tests/weft_tests
suites="$(dirname "$0")/test_on_device.sh"
export WEFT_BUILD_DIR="$build" WEFT_CACHE_DIR="$build/cache/$3"

run_all() {
  "$suites" "$tests" "$2"
  (
    export WEFT_TEST_BACKEND="$2"
    "$1" -m pytest tests/python/test_gpu.py tests/python/test_gpu_precision.py tests/python/test_streams.py
    "$1" -m pytest tests/python/test_onnx_models.py -k "$2"
  )
}

# Oclgrind crashes if two threads use it at once. So it is kept to one processor, and from the tests of GpuBackend.
interpret() {
  taskset -c "$(cut -d ' ' -f 39 /proc/self/stat)" \
    oclgrind --data-races --check-api --num-threads 1 "$suites" "$tests" opencl "$1"
}

case $3 in
  opencl)
    run_all "$2" opencl
    exit
    ;;
  oclgrind)
    # Its complaints do not fail a program. Its optimiser turns some integer operators into llvm.abs, which it cannot run.
    # One case of add needs more memory than it has.
    log=$build/oclgrind.log
    {
      interpret '-GpuBackend.*:NumericConformance*/add_*:RandomScalars.*:NumericConformance*/abs_*' &&
        OCLGRIND_BUILD_OPTIONS=-cl-opt-disable interpret 'RandomScalars.*:NumericConformance*/abs_*'
    } 2>&1 | tee "$log"
    [ "$(grep -c "All passed" "$log")" = 2 ] && ! grep -q -E "Kernel:|Oclgrind - " "$log"
    exit
    ;;
  cuda) run_all "$2" cuda ;;
  stand-in)
    (
      export WEFT_CUDA_LIBRARY="$build/tests/libcuda_stand_in.so" WEFT_NVRTC_LIBRARY="$build/tests/libcuda_stand_in.so"
      run_all "$2" cuda
      WEFT_STAND_IN_ARCHITECTURE=75 WEFT_TRIALS=0.3 "$suites" "$tests" cuda
    )
    ;;
  *)
    echo "The device is $3, but must be opencl, oclgrind, cuda or stand-in" >&2
    exit 2
    ;;
esac
WEFT_TEST_KERNELS="$WEFT_CACHE_DIR/kernels" "$tests" --gtest_filter='Nvrtc.*'
