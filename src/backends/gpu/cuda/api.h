// The calls that weft makes to NVIDIA's driver and run-time compiler. A test compares them with NVIDIA's headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace weft::gpu::cuda {

using Result = int;  // 0 is success.
using Handle = void*;
using DevicePointer = uint64_t;

struct KernelNode {
  Handle function = nullptr;
  std::array<unsigned, 3> groups{1, 1, 1};
  std::array<unsigned, 3> threads{1, 1, 1};
  unsigned shared_bytes = 0;
  void** arguments = nullptr;
  std::array<void*, 3> unused{};
};

struct Edge {
  uint8_t from_port = 0;
  uint8_t to_port = 0;
  uint8_t type = 0;
  std::array<uint8_t, 5> unused{};
};

// The later kernel may start once the earlier one says so, and itself waits for that one's results.
inline constexpr Edge programmatic_edge{.from_port = 1, .type = 1};

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define WEFT_CUDA_DRIVER_FUNCTIONS(F)                                                     \
  F(cuInit, (unsigned))                                                                   \
  F(cuDriverGetVersion, (int*))                                                           \
  F(cuGetErrorString, (Result, const char**))                                             \
  F(cuDeviceGetCount, (int*))                                                             \
  F(cuDeviceGet, (int*, int))                                                             \
  F(cuDeviceGetName, (char*, int, int))                                                   \
  F(cuDeviceGetAttribute, (int*, int, int))                                               \
  F(cuDevicePrimaryCtxRetain, (Handle*, int))                                             \
  F(cuCtxPushCurrent_v2, (Handle))                                                        \
  F(cuCtxPopCurrent_v2, (Handle*))                                                        \
  F(cuModuleLoadData, (Handle*, const void*))                                             \
  F(cuModuleGetFunction, (Handle*, Handle, const char*))                                  \
  F(cuModuleUnload, (Handle))                                                             \
  F(cuFuncGetAttribute, (int*, int, Handle))                                              \
  F(cuFuncSetAttribute, (Handle, int, int))                                               \
  F(cuMemAlloc_v2, (DevicePointer*, size_t))                                              \
  F(cuMemFree_v2, (DevicePointer))                                                        \
  F(cuMemHostAlloc, (void**, size_t, unsigned))                                           \
  F(cuMemHostGetDevicePointer_v2, (DevicePointer*, void*, unsigned))                      \
  F(cuPointerGetAttribute, (void*, int, DevicePointer))                                   \
  F(cuMemFreeHost, (void*))                                                               \
  F(cuMemsetD8Async, (DevicePointer, unsigned char, size_t, Handle))                      \
  F(cuMemcpyHtoDAsync_v2, (DevicePointer, const void*, size_t, Handle))                   \
  F(cuMemcpyDtoHAsync_v2, (void*, DevicePointer, size_t, Handle))                         \
  F(cuMemcpyDtoDAsync_v2, (DevicePointer, DevicePointer, size_t, Handle))                 \
  F(cuStreamSynchronize, (Handle))                                                        \
  F(cuGraphCreate, (Handle*, unsigned))                                                   \
  F(cuGraphAddKernelNode_v2, (Handle*, Handle, const Handle*, size_t, const KernelNode*)) \
  F(cuGraphInstantiateWithFlags, (Handle*, Handle, unsigned long long))                   \
  F(cuGraphExecKernelNodeSetParams_v2, (Handle, Handle, const KernelNode*))               \
  F(cuGraphLaunch, (Handle, Handle))                                                      \
  F(cuGraphExecDestroy, (Handle))                                                         \
  F(cuGraphDestroy, (Handle))

// These are null in a driver before CUDA 12.3.
#define WEFT_CUDA_NEWER_FUNCTIONS(F) \
  F(cuGraphAddDependencies_v2, (Handle, const Handle*, const Handle*, const Edge*, size_t))

#define WEFT_NVRTC_FUNCTIONS(F)                                                                           \
  F(nvrtcVersion, (int*, int*))                                                                           \
  F(nvrtcGetNumSupportedArchs, (int*))                                                                    \
  F(nvrtcGetSupportedArchs, (int*))                                                                       \
  F(nvrtcCreateProgram, (Handle*, const char*, const char*, int, const char* const*, const char* const*)) \
  F(nvrtcCompileProgram, (Handle, int, const char* const*))                                               \
  F(nvrtcGetProgramLogSize, (Handle, size_t*))                                                            \
  F(nvrtcGetProgramLog, (Handle, char*))                                                                  \
  F(nvrtcGetCUBINSize, (Handle, size_t*))                                                                 \
  F(nvrtcGetCUBIN, (Handle, char*))                                                                       \
  F(nvrtcGetPTXSize, (Handle, size_t*))                                                                   \
  F(nvrtcGetPTX, (Handle, char*))                                                                         \
  F(nvrtcDestroyProgram, (Handle*))

#define WEFT_DECLARE(name, parameters) Result(*name) parameters = nullptr;
struct DriverApi {
  WEFT_CUDA_DRIVER_FUNCTIONS(WEFT_DECLARE)
  WEFT_CUDA_NEWER_FUNCTIONS(WEFT_DECLARE)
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
inline constexpr int attribute_unit_shared_bytes = 81;
inline constexpr int attribute_group_shared_bytes = 97;
inline constexpr int function_static_shared_bytes = 1;
inline constexpr int function_dynamic_shared_bytes = 8;
inline constexpr int pointer_device = 9;
inline constexpr unsigned mapped_to_device = 2;
inline constexpr uintptr_t this_threads_stream = 2;

// Each loads its library when first called, and throws if it cannot.
const DriverApi& driver();
const CompilerApi& nvrtc();

// Throws unless `result`, from the driver, is success. `action` follows "cannot".
void check(Result result, const char* action);

}  // namespace weft::gpu::cuda
