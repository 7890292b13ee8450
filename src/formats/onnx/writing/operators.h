// The operators that ONNX has as they are. Any other is lowered.
#pragma once

#include "formats/onnx/writing/emitter.h"

namespace weft::onnx {

// The types that ONNX allows an operator and that runtimes commonly implement.
inline constexpr TypeSet real_types{float16, float32, float64};
inline constexpr TypeSet signed_arithmetic_types = real_types | TypeSet{int32, int64};
inline constexpr TypeSet arithmetic_types = signed_arithmetic_types | TypeSet{uint64};

bool has_operator(const ir::Node& node);
Tensor write_operator(Emitter& out, const ir::Node& node);

}  // namespace weft::onnx
