// The devices that ONNX Runtime lists, and the options that are passed to a provider.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backends/onnxruntime/api.h"
#include "weft/context_options.h"

namespace weft::onnxruntime {

inline constexpr std::string_view tensorrt_name = "NvTensorRTRTXExecutionProvider";

using Settings = std::vector<std::pair<const char*, std::string>>;

// Settings as the C API takes them, valid while they are.
struct SettingLists {
  explicit SettingLists(const Settings& settings);

  std::vector<const char*> keys;
  std::vector<const char*> values;
};

// A piece of hardware together with a provider that can use it.
struct ListedDevice {
  Handle handle;
  std::string provider;
  uint32_t product;  // As its bus numbers it.
};

std::vector<ListedDevice> list_devices(const Api& api, DeviceType type);
void append_device(const Api& api, Handle session_options, const ListedDevice& device, const Settings& settings);

// "gpu 0 (CUDAExecutionProvider)"
std::string describe_device(DeviceType type, int index, std::string_view provider);

}  // namespace weft::onnxruntime
