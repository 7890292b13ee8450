#include <array>

#include "base/error.h"
#include "weft/context_options.h"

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

}  // namespace weft
