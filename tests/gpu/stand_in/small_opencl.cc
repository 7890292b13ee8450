// The real OpenCL, whose devices it describes as a small GPU of Intel's: with no float64, 32 KiB of local memory, and
// blocks of 64 MiB at most. It is linked to the real library, where all other functions are then found.
#include <dlfcn.h>

#include <cstring>

#include "backends/gpu/opencl/api.h"

namespace opencl = weft::gpu::opencl;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" opencl::Status clGetDeviceInfo(opencl::Handle device, uint32_t what, size_t size, void* into,
                                          size_t* needed) {
  const auto real = reinterpret_cast<decltype(&clGetDeviceInfo)>(dlsym(RTLD_NEXT, "clGetDeviceInfo"));
  const opencl::Status status = real(device, what, size, into, needed);
  if (status != 0 || into == nullptr) return status;
  if (what == opencl::device_extensions) std::memset(into, 0, size);
  if (what == opencl::device_vendor_id) *static_cast<uint32_t*>(into) = 0x8086;
  if (what == opencl::device_local_memory) *static_cast<uint64_t*>(into) = 32 << 10;
  if (what == opencl::device_largest_allocation) *static_cast<uint64_t*>(into) = 64 << 20;
  return status;
}
