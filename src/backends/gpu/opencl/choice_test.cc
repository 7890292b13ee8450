#include "backends/gpu/opencl/choice.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace weft::gpu::opencl {
namespace {

std::vector<std::string> names_for(DeviceType wanted) {
  using enum DeviceType;
  std::vector<std::string> names;
  for (const ListedDevice& device : usable_devices({{cpu, "processor", "OpenCL 3.0 PoCL"},
                                                    {npu, "Intel(R) FPGA Emulation Device", "OpenCL 1.2"},
                                                    {gpu, "integrated", "OpenCL 3.0 NEO"},
                                                    {gpu, "old", "OpenCL 1.1 Mesa 22.3", true},
                                                    {gpu, "discrete", "OpenCL 1.2 CUDA", true}},
                                                   wanted)) {
    names.push_back(device.name);
  }
  return names;
}

TEST(OpenClChoice, PrefersADiscreteGpuAndLeavesOutOldOnes) {
  EXPECT_THAT(names_for(DeviceType::gpu), testing::ElementsAre("discrete", "integrated"));
  EXPECT_THAT(names_for(DeviceType::any), testing::ElementsAre("discrete", "integrated", "processor"));
}

TEST(OpenClChoice, TakesNoFpgaEmulatorForAnNpu) { EXPECT_THAT(names_for(DeviceType::npu), testing::IsEmpty()); }

}  // namespace
}  // namespace weft::gpu::opencl
