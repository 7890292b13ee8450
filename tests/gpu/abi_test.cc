// weft declares the drivers' functions itself. This compares them with their makers' headers, where those are found.
#include "harness/abi.h"

#include <gtest/gtest.h>

#include "backends/gpu/cuda/api.h"
#include "backends/gpu/opencl/api.h"

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
#include <cuda.h>
#include <nvrtc.h>
#endif
#if __has_include(<CL/cl.h>)
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#endif

namespace weft::gpu {
namespace {

using harness::abi_of;

TEST(GpuAbi, CudaIsAsItsHeadersSay) {
#ifdef CUDA_VERSION
#define WEFT_COMPARE(name, parameters) EXPECT_EQ(abi_of<decltype(api.name)>(), abi_of<decltype(&::name)>()) << #name;
  {
    const cuda::DriverApi api;
    WEFT_CUDA_DRIVER_FUNCTIONS(WEFT_COMPARE)
    WEFT_CUDA_NEWER_FUNCTIONS(WEFT_COMPARE)
  }
  const cuda::CompilerApi api;
  WEFT_NVRTC_FUNCTIONS(WEFT_COMPARE)
#undef WEFT_COMPARE
  EXPECT_EQ(cuda::out_of_memory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuda::attribute_units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_EQ(cuda::attribute_major_version, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_EQ(cuda::attribute_minor_version, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_EQ(cuda::attribute_unit_shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  EXPECT_EQ(cuda::attribute_group_shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  EXPECT_EQ(cuda::function_static_shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  EXPECT_EQ(cuda::function_dynamic_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_EQ(cuda::pointer_device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  EXPECT_EQ(cuda::mapped_to_device, CU_MEMHOSTALLOC_DEVICEMAP);
  EXPECT_EQ(cuda::programmatic_edge.from_port, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC);
  EXPECT_EQ(cuda::programmatic_edge.type, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);
  EXPECT_EQ(sizeof(cuda::Edge), sizeof(CUgraphEdgeData));
  EXPECT_EQ(offsetof(cuda::Edge, type), offsetof(CUgraphEdgeData, type));
  EXPECT_EQ(sizeof(cuda::KernelNode), sizeof(CUDA_KERNEL_NODE_PARAMS_v2));
  EXPECT_EQ(offsetof(cuda::KernelNode, threads), offsetof(CUDA_KERNEL_NODE_PARAMS_v2, blockDimX));
  EXPECT_EQ(offsetof(cuda::KernelNode, shared_bytes), offsetof(CUDA_KERNEL_NODE_PARAMS_v2, sharedMemBytes));
  EXPECT_EQ(offsetof(cuda::KernelNode, arguments), offsetof(CUDA_KERNEL_NODE_PARAMS_v2, kernelParams));
  EXPECT_EQ(cuda::this_threads_stream, reinterpret_cast<uintptr_t>(CU_STREAM_PER_THREAD));
#else
  GTEST_SKIP() << "skipped: cuda.h and nvrtc.h were not found when the build was configured";
#endif
}

TEST(GpuAbi, OpenClIsAsItsHeadersSay) {
#ifdef CL_VERSION_1_2
  using namespace opencl;
#define WEFT_COMPARE(Result, name, parameters) \
  EXPECT_EQ(abi_of<decltype(Api::name)>(), abi_of<decltype(&::name)>()) << #name;
  WEFT_OPENCL_FUNCTIONS(WEFT_COMPARE)
#undef WEFT_COMPARE
  const std::vector<std::pair<int64_t, int64_t>> constants{
      {allocation_failure, CL_MEM_OBJECT_ALLOCATION_FAILURE},
      {out_of_resources, CL_OUT_OF_RESOURCES},
      {out_of_host_memory, CL_OUT_OF_HOST_MEMORY},
      {invalid_buffer_size, CL_INVALID_BUFFER_SIZE},
      {type_cpu, CL_DEVICE_TYPE_CPU},
      {type_gpu, CL_DEVICE_TYPE_GPU},
      {type_accelerator, CL_DEVICE_TYPE_ACCELERATOR},
      {read_and_write, CL_MEM_READ_WRITE},
      {rounds_division_correctly, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT},
      {device_vendor_id, CL_DEVICE_VENDOR_ID},
      {device_largest_allocation, CL_DEVICE_MAX_MEM_ALLOC_SIZE},
      {device_shares_host_memory, CL_DEVICE_HOST_UNIFIED_MEMORY},
      {kernel_group_size, CL_KERNEL_WORK_GROUP_SIZE},
      {device_units, CL_DEVICE_MAX_COMPUTE_UNITS},
      {device_max_group_size, CL_DEVICE_MAX_WORK_GROUP_SIZE},
      {device_argument_bytes, CL_DEVICE_MAX_PARAMETER_SIZE},
      {device_float_config, CL_DEVICE_SINGLE_FP_CONFIG},
      {device_local_memory, CL_DEVICE_LOCAL_MEM_SIZE},
      {device_name, CL_DEVICE_NAME},
      {driver_version, CL_DRIVER_VERSION},
      {device_version, CL_DEVICE_VERSION},
      {device_extensions, CL_DEVICE_EXTENSIONS},
      {program_binary_sizes, CL_PROGRAM_BINARY_SIZES},
      {program_binaries, CL_PROGRAM_BINARIES},
      {program_build_log, CL_PROGRAM_BUILD_LOG},
  };
  for (const auto& [ours, theirs] : constants) EXPECT_EQ(ours, theirs);
#else
  GTEST_SKIP() << "skipped: there is no CL/cl.h";
#endif
}

}  // namespace
}  // namespace weft::gpu
