// ONNX Runtime's execution providers, with their devices, their options and their cache of compiled engines.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backends/onnxruntime/api.h"
#include "backends/vendor/backend.h"
#include "base/function_ref.h"
#include "formats/onnx/writer.h"
#include "weft/context_options.h"
#include "weft/support_limits.h"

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

// Compiled engines on disk. An entry is what ONNX Runtime calls a context model: one whose nodes hold the engines.
struct EngineCache {
  std::filesystem::path folder;
  std::string compiler;  // All but the model that an engine depends on.
  bool fails_on_miss = false;

  // A session from the model's entry, through `load`. If there is none, or it is damaged or refused, a session from
  // `build`, which must write the context model to the path that it is given.
  vendor::Owned open(const onnx::Encoded& model, FunctionRef<vendor::Owned(std::string_view)> load,
                     FunctionRef<vendor::Owned(const std::filesystem::path&)> build) const;
};

struct Provider {
  std::string device = "cpu";
  // Adds it to a session's options. Empty for the CPU's, which every session has.
  std::function<void(Handle session_options)> append{};
  Settings configuration{};  // Of each session.
  bool takes_dynamic_shapes = true;
  bool needs_probe = false;  // Whether the device may yet be absent.
  std::optional<EngineCache> engines{};
  void (*restrict_limits)(SupportLimits&) = nullptr;
  bool (*takes)(const ir::Node&) = nullptr;  // An operator that it declines is lowered first.
};

// Each throws if the library has no provider for the device that `options` ask for.
Provider provider_for_device(const Api& api, const ContextOptions& options);
Provider coreml_provider(const Api& api, const ContextOptions& options);
Provider cann_provider(const Api& api, const ContextOptions& options);
Provider tensorrt_provider(const Api& api, const ContextOptions& options);

}  // namespace weft::onnxruntime
