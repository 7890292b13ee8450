// Compiled engines on disk. An entry is what ONNX Runtime calls a context model: one whose nodes hold the engines.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "backends/vendor/backend.h"
#include "base/function_ref.h"
#include "formats/onnx/writer.h"

namespace weft::onnxruntime {

struct EngineCache {
  std::filesystem::path folder;
  std::string compiler;  // All but the model that an engine depends on.
  bool fails_on_miss = false;

  // A session from the model's entry, through `load`. If there is none, or it is damaged or refused, a session from
  // `build`, which must write the context model to the path that it is given.
  vendor::Owned open(const onnx::Encoded& model, FunctionRef<vendor::Owned(std::string_view)> load,
                     FunctionRef<vendor::Owned(const std::filesystem::path&)> build) const;
};

}  // namespace weft::onnxruntime
