// The backends that run on ONNX Runtime. They differ only in their provider.
#pragma once

#include <memory>

#include "backends/backend.h"
#include "backends/onnxruntime/provider.h"

namespace weft::onnxruntime {

using ChooseProvider = Provider (*)(const Api&, const ContextOptions&);

std::unique_ptr<Backend> make_backend(const ContextOptions& options, ChooseProvider choose);

}  // namespace weft::onnxruntime
