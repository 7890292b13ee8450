// Writing a model that was read from ONNX. Its own bytes hold what no one trace does: every branch, loops, and sizes
// that depend on data.
#pragma once

#include "formats/onnx/writer.h"

namespace weft::onnx {

struct Original;

// Changes only the inputs that are fixed, and where external tensors lie.
Encoded copy(const Original& original, std::span<const exporter::SettledInput> inputs, const EncodingOptions& options);

}  // namespace weft::onnx
