#include "weft/context_options.h"

#include <array>

#include "base/error.h"
#include "weft/precision.h"

namespace weft {
namespace {

constexpr std::array<std::string_view, 4> names{"any", "cpu", "gpu", "npu"};

}  // namespace

DeviceType parse_device_type(std::string_view name) {
  for (size_t type = 0; type < names.size(); ++type) {
    if (names[type] == name) return static_cast<DeviceType>(type);
  }
  fail(ErrorKind::invalid_argument, R"(device is {}, but must be "any", "cpu", "gpu" or "npu")", quote(name));
}

std::string_view to_string(DeviceType type) {
  const auto number = static_cast<size_t>(type);
  return number < names.size() ? names[number] : "unknown";
}

PowerPreference parse_power_preference(std::string_view name) {
  if (name == "default") return PowerPreference::standard;
  if (name == "high-performance") return PowerPreference::high_performance;
  if (name == "low-power") return PowerPreference::low_power;
  fail(ErrorKind::invalid_argument,
       R"(power_preference is {}, but must be "default", "high-performance" or "low-power")", quote(name));
}

Precision parse_precision(std::string_view name) {
  if (name == "standard") return Precision::standard;
  if (name == "strict") return Precision::strict;
  if (name == "bf16") return Precision::bf16;
  fail(ErrorKind::invalid_argument, R"(precision is {}, but must be "standard", "strict" or "bf16")", quote(name));
}

}  // namespace weft
