// The calls that weft makes to OpenCL 1.2. A test compares them with Khronos's headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::gpu::opencl {

using Status = int32_t;  // 0 is success.
using Handle = void*;

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define WEFT_OPENCL_FUNCTIONS(F)                                                                                      \
  F(Status, clGetPlatformIDs, (uint32_t, Handle*, uint32_t*))                                                         \
  F(Status, clGetDeviceIDs, (Handle, uint64_t, uint32_t, Handle*, uint32_t*))                                         \
  F(Status, clGetDeviceInfo, (Handle, uint32_t, size_t, void*, size_t*))                                              \
  F(Handle, clCreateContext, (const intptr_t*, uint32_t, const Handle*, void*, void*, Status*))                       \
  F(Handle, clCreateCommandQueue, (Handle, Handle, uint64_t, Status*))                                                \
  F(Handle, clCreateProgramWithSource, (Handle, uint32_t, const char**, const size_t*, Status*))                      \
  F(Handle, clCreateProgramWithBinary,                                                                                \
    (Handle, uint32_t, const Handle*, const size_t*, const unsigned char**, Status*, Status*))                        \
  F(Status, clBuildProgram, (Handle, uint32_t, const Handle*, const char*, void*, void*))                             \
  F(Status, clGetProgramBuildInfo, (Handle, Handle, uint32_t, size_t, void*, size_t*))                                \
  F(Status, clGetProgramInfo, (Handle, uint32_t, size_t, void*, size_t*))                                             \
  F(Status, clReleaseProgram, (Handle))                                                                               \
  F(Handle, clCreateKernel, (Handle, const char*, Status*))                                                           \
  F(Status, clGetKernelWorkGroupInfo, (Handle, Handle, uint32_t, size_t, void*, size_t*))                             \
  F(Status, clSetKernelArg, (Handle, uint32_t, size_t, const void*))                                                  \
  F(Status, clReleaseKernel, (Handle))                                                                                \
  F(Handle, clCreateBuffer, (Handle, uint64_t, size_t, void*, Status*))                                               \
  F(Status, clReleaseMemObject, (Handle))                                                                             \
  F(Status, clEnqueueFillBuffer,                                                                                      \
    (Handle, Handle, const void*, size_t, size_t, size_t, uint32_t, const Handle*, Handle*))                          \
  F(Status, clEnqueueWriteBuffer,                                                                                     \
    (Handle, Handle, uint32_t, size_t, size_t, const void*, uint32_t, const Handle*, Handle*))                        \
  F(Status, clEnqueueReadBuffer, (Handle, Handle, uint32_t, size_t, size_t, void*, uint32_t, const Handle*, Handle*)) \
  F(Status, clEnqueueCopyBuffer, (Handle, Handle, Handle, size_t, size_t, size_t, uint32_t, const Handle*, Handle*))  \
  F(Status, clEnqueueNDRangeKernel,                                                                                   \
    (Handle, Handle, uint32_t, const size_t*, const size_t*, const size_t*, uint32_t, const Handle*, Handle*))        \
  F(Status, clFinish, (Handle))

#define WEFT_DECLARE(Result, name, parameters) Result(*name) parameters = nullptr;
struct Api {
  WEFT_OPENCL_FUNCTIONS(WEFT_DECLARE)
};
#undef WEFT_DECLARE
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

inline constexpr Status allocation_failure = -4;
inline constexpr Status out_of_resources = -5;
inline constexpr Status out_of_host_memory = -6;
inline constexpr Status invalid_buffer_size = -61;

inline constexpr uint64_t type_cpu = 2;
inline constexpr uint64_t type_gpu = 4;
inline constexpr uint64_t type_accelerator = 8;
inline constexpr uint64_t read_and_write = 1;
inline constexpr uint64_t rounds_division_correctly = 1 << 7;

inline constexpr uint32_t device_vendor_id = 0x1001;
inline constexpr uint32_t device_units = 0x1002;
inline constexpr uint32_t device_max_group_size = 0x1004;
inline constexpr uint32_t device_largest_allocation = 0x1010;
inline constexpr uint32_t device_argument_bytes = 0x1017;
inline constexpr uint32_t device_float_config = 0x101b;
inline constexpr uint32_t device_local_memory = 0x1023;
inline constexpr uint32_t device_name = 0x102b;
inline constexpr uint32_t driver_version = 0x102d;
inline constexpr uint32_t device_version = 0x102f;
inline constexpr uint32_t device_extensions = 0x1030;
inline constexpr uint32_t device_shares_host_memory = 0x1035;
inline constexpr uint32_t kernel_group_size = 0x11b0;
inline constexpr uint32_t program_binary_sizes = 0x1165;
inline constexpr uint32_t program_binaries = 0x1166;
inline constexpr uint32_t program_build_log = 0x1183;

// Loads the library when first called, and throws if it cannot.
const Api& api();

// Throws unless `status` is success. `action` follows "cannot".
void check(Status status, const char* action);

}  // namespace weft::gpu::opencl
