#include "backends/gpu/cuda/api.h"

#include "base/error.h"
#include "base/shared_library.h"

#define WEFT_FIND(name, parameters) library.find(#name, api.name);

namespace weft::gpu::cuda {

const DriverApi& driver() {
  static const DriverApi loaded = [] {
    const SharedLibrary library({"NVIDIA's driver", {"WEFT_CUDA_LIBRARY"}, {"libcuda.so.1"}, {}, "install it"});
    DriverApi api;
    WEFT_CUDA_DRIVER_FUNCTIONS(WEFT_FIND)
    return api;
  }();
  return loaded;
}

const CompilerApi& nvrtc() {
  static const CompilerApi loaded = [] {
    const SharedLibrary library({"NVRTC",
                                 {"WEFT_NVRTC_LIBRARY"},
                                 {"libnvrtc.so.13", "libnvrtc.so.12", "/usr/local/cuda/lib64/libnvrtc.so"},
                                 {"nvidia/cu13/lib/libnvrtc.so.13", "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"},
                                 "install the CUDA toolkit or the Python package nvidia-cuda-nvrtc"});
    CompilerApi api;
    WEFT_NVRTC_FUNCTIONS(WEFT_FIND)
    return api;
  }();
  return loaded;
}

void check(Result result, const char* action) {
  if (result == 0) return;
  const char* reason = nullptr;
  driver().cuGetErrorString(result, &reason);
  fail(result == out_of_memory ? ErrorKind::out_of_memory : ErrorKind::unsupported, "CUDA cannot {}: {} (error {})",
       action, reason != nullptr ? reason : "no reason given", result);
}

}  // namespace weft::gpu::cuda
