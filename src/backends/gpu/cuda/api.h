// The calls that weft makes to NVIDIA's driver and run-time compiler. A test compares them with NVIDIA's headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::gpu::cuda {

using Result = int;  // 0 is success.
using Handle = void*;
using DevicePointer = uint64_t;

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define WEFT_CUDA_DRIVER_FUNCTIONS(F)                                                                       \
  F(cuInit, (unsigned))                                                                                     \
  F(cuDriverGetVersion, (int*))                                                                             \
  F(cuGetErrorString, (Result, const char**))                                                               \
  F(cuDeviceGetCount, (int*))                                                                               \
  F(cuDeviceGet, (int*, int))                                                                               \
  F(cuDeviceGetName, (char*, int, int))                                                                     \
  F(cuDeviceGetAttribute, (int*, int, int))                                                                 \
  F(cuDevicePrimaryCtxRetain, (Handle*, int))                                                               \
  F(cuCtxPushCurrent_v2, (Handle))                                                                          \
  F(cuCtxPopCurrent_v2, (Handle*))                                                                          \
  F(cuModuleLoadData, (Handle*, const void*))                                                               \
  F(cuModuleGetFunction, (Handle*, Handle, const char*))                                                    \
  F(cuModuleUnload, (Handle))                                                                               \
  F(cuMemAlloc_v2, (DevicePointer*, size_t))                                                                \
  F(cuMemFree_v2, (DevicePointer))                                                                          \
  F(cuMemsetD8Async, (DevicePointer, unsigned char, size_t, Handle))                                        \
  F(cuMemcpyHtoDAsync_v2, (DevicePointer, const void*, size_t, Handle))                                     \
  F(cuMemcpyDtoHAsync_v2, (void*, DevicePointer, size_t, Handle))                                           \
  F(cuMemcpyDtoDAsync_v2, (DevicePointer, DevicePointer, size_t, Handle))                                   \
  F(cuStreamCreate, (Handle*, unsigned))                                                                    \
  F(cuStreamDestroy_v2, (Handle))                                                                           \
  F(cuStreamBeginCapture_v2, (Handle, int))                                                                 \
  F(cuStreamEndCapture, (Handle, Handle*))                                                                  \
  F(cuStreamSynchronize, (Handle))                                                                          \
  F(cuLaunchKernel,                                                                                         \
    (Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, void**)) \
  F(cuGraphInstantiateWithFlags, (Handle*, Handle, unsigned long long))                                     \
  F(cuGraphLaunch, (Handle, Handle))                                                                        \
  F(cuGraphExecDestroy, (Handle))                                                                           \
  F(cuGraphDestroy, (Handle))

#define WEFT_NVRTC_FUNCTIONS(F)                                                                           \
  F(nvrtcVersion, (int*, int*))                                                                           \
  F(nvrtcCreateProgram, (Handle*, const char*, const char*, int, const char* const*, const char* const*)) \
  F(nvrtcCompileProgram, (Handle, int, const char* const*))                                               \
  F(nvrtcGetProgramLogSize, (Handle, size_t*))                                                            \
  F(nvrtcGetProgramLog, (Handle, char*))                                                                  \
  F(nvrtcGetCUBINSize, (Handle, size_t*))                                                                 \
  F(nvrtcGetCUBIN, (Handle, char*))                                                                       \
  F(nvrtcDestroyProgram, (Handle*))

#define WEFT_DECLARE(name, parameters) Result(*name) parameters = nullptr;
struct DriverApi {
  WEFT_CUDA_DRIVER_FUNCTIONS(WEFT_DECLARE)
};
struct CompilerApi {
  WEFT_NVRTC_FUNCTIONS(WEFT_DECLARE)
};
#undef WEFT_DECLARE
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

inline constexpr Result out_of_memory = 2;
inline constexpr int attribute_units = 16;
inline constexpr int attribute_major_version = 75;
inline constexpr int attribute_minor_version = 76;
inline constexpr int capture_on_this_thread = 1;
inline constexpr unsigned non_blocking_stream = 1;
inline constexpr uintptr_t this_threads_stream = 2;

// Each loads its library when first called, and throws if it cannot.
const DriverApi& driver();
const CompilerApi& nvrtc();

// Throws unless `result`, from the driver, is success. `action` follows "cannot".
void check(Result result, const char* action);

}  // namespace weft::gpu::cuda
