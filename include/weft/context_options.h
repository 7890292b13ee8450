// The choice of a backend and a device. docs/backends.md gives the rule.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "weft/export.h"
#include "weft/precision.h"

namespace weft {

enum class DeviceType { any, cpu, gpu, npu };

// From "any", "cpu", "gpu" or "npu". Throws for any other name.
WEFT_API DeviceType parse_device_type(std::string_view name);
WEFT_API std::string_view to_string(DeviceType type);

enum class PowerPreference {
  standard,          // The backend's usual device.
  high_performance,  // A GPU, or else an NPU, or else the CPU.
  low_power,         // An NPU, or else the CPU.
};

// From "default", "high-performance" or "low-power", as in WebNN. Throws for any other name.
WEFT_API PowerPreference parse_power_preference(std::string_view name);

struct ContextOptions {
  // "cpu", "reference", "cuda", "opencl", "onnxruntime", "litert", "tensorrt", "coreml" or "cann". If it is empty, the
  // first that works on the device, which is "cpu" by default.
  std::string backend{};
  int threads = 0;  // 0: one for each processor that the process may use.
  Precision precision = Precision::standard;
  DeviceType device = DeviceType::any;
  int device_index = 0;  // Among the backend's devices of that type.
  // These two count only if the device is `any`.
  bool accelerated = true;  // If not, the CPU.
  PowerPreference power_preference = PowerPreference::standard;
  // Such as {"strict", "true"}. One that the backend lacks is an error.
  std::map<std::string, std::string> backend_options{};
};

}  // namespace weft
