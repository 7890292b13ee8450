// The choice of a backend and a device.
#pragma once

#include <string>
#include <string_view>

#include "weft/export.h"
#include "weft/precision.h"

namespace weft {

enum class DeviceType { any, cpu, gpu, npu };

// From "any", "cpu", "gpu" or "npu". Throws for any other name.
WEFT_API DeviceType parse_device_type(std::string_view name);
WEFT_API std::string_view to_string(DeviceType type);

struct ContextOptions {
  // "cpu", "reference", "cuda" or "opencl". If it is empty, the device decides: the first of "cuda" and "opencl" that
  // works for a GPU, and otherwise "cpu".
  std::string backend{};
  int threads = 0;  // 0: one for each processor that the process may use.
  Precision precision = Precision::standard;
  DeviceType device = DeviceType::any;
  int device_index = 0;  // Among the backend's devices of that type.
};

}  // namespace weft
