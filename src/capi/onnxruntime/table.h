// The library's one entry point, and the table of functions behind it.
#pragma once

#include <cstdint>

#include "capi/onnxruntime/boundary.h"
#include "weft/export.h"

namespace weft::ort {

using Slot = void (*)();

struct ApiBase {
  const Slot* (*get_api)(uint32_t version);
  const char* (*get_version)();
};

// Those that do anything. The other slots say that they are not implemented.
Functions all_functions();

}  // namespace weft::ort

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime's names.
extern "C" {
WEFT_API const weft::ort::ApiBase* OrtGetApiBase() noexcept;
WEFT_API weft::ort::Status* OrtSessionOptionsAppendExecutionProvider_CPU(void* options, int uses_arena) noexcept;
// By this weft's `onnxruntime` backend knows to look further.
WEFT_API void weft_replaces_onnxruntime() noexcept;
}
// NOLINTEND(readability-identifier-naming)
