// An execution provider of ONNX Runtime, with its device and its options.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backends/onnxruntime/api.h"
#include "backends/onnxruntime/devices.h"
#include "backends/onnxruntime/engine_cache.h"
#include "weft/context_options.h"
#include "weft/support_limits.h"

namespace weft::onnxruntime {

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
