#include "backends/gpu/opencl/choice.h"

#include <algorithm>

namespace weft::gpu::opencl {

std::vector<ListedDevice> usable_devices(std::vector<ListedDevice> listed, DeviceType wanted) {
  std::erase_if(listed, [&](const ListedDevice& device) {
    // Intel's emulator of an FPGA, which comes with its compilers, calls itself an accelerator.
    const bool is_fpga = device.type == DeviceType::npu && device.name.find("FPGA") != std::string::npos;
    const bool is_old = device.version.starts_with("OpenCL 1.0") || device.version.starts_with("OpenCL 1.1");
    return is_fpga || is_old || (wanted != DeviceType::any && wanted != device.type);
  });
  std::ranges::stable_sort(listed, {}, [](const ListedDevice& device) {
    return device.type == DeviceType::gpu ? (device.is_discrete ? 0 : 1) : (device.type == DeviceType::npu ? 2 : 3);
  });
  return listed;
}

}  // namespace weft::gpu::opencl
