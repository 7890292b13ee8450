// Which of the devices that OpenCL's drivers list weft can use, and in what order.
#pragma once

#include <string>
#include <vector>

#include "backends/gpu/opencl/api.h"
#include "weft/context_options.h"

namespace weft::gpu::opencl {

struct ListedDevice {
  DeviceType type = DeviceType::gpu;
  std::string name{};
  std::string version{};  // "OpenCL 3.0 and the driver's own words".
  bool is_discrete = false;
  Handle handle = nullptr;
};

// Those of that type and of OpenCL 1.2 or later. GPUs come first, and among them the discrete ones.
std::vector<ListedDevice> usable_devices(std::vector<ListedDevice> listed, DeviceType wanted);

}  // namespace weft::gpu::opencl
