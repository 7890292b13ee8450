#include "backends/gpu/opencl/api.h"

#include "base/error.h"
#include "base/shared_library.h"

#define WEFT_FIND(Result, name, parameters) library.find(#name, functions.name);

namespace weft::gpu::opencl {

const Api& api() {
  static const Api loaded = [] {
    const SharedLibrary library(
        {"OpenCL",
         {"WEFT_OPENCL_LIBRARY"},
         {{"libOpenCL.so"}, {"libOpenCL.so.1", "OpenCL.dll", "/System/Library/Frameworks/OpenCL.framework/OpenCL"}},
         {},
         "install the GPU's OpenCL driver and a loader, such as ocl-icd-libopencl1"});
    Api functions;
    WEFT_OPENCL_FUNCTIONS(WEFT_FIND)
    return functions;
  }();
  return loaded;
}

void check(Status status, const char* action) {
  if (status == 0) return;
  const bool is_full = (status <= allocation_failure && status >= out_of_host_memory) || status == invalid_buffer_size;
  fail(is_full ? ErrorKind::out_of_memory : ErrorKind::unsupported, "OpenCL cannot {}: {}error {}", action,
       is_full ? "out of memory, " : "", status);
}

}  // namespace weft::gpu::opencl
