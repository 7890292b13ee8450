// What MLIR calls TOSA's types, operators and modes.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "base/format.h"
#include "weft/tosa/op.h"

namespace weft::tosa::text {

// In the order of DType.
inline constexpr auto element_names = std::to_array<std::string_view>(
    {"none", "i1", "i4", "i8", "i16", "i32", "i48", "f32", "f16", "bf16", "index", "f8E4M3FN", "f8E5M2"});

inline std::string_view element_name(DType type) { return element_names.at(static_cast<size_t>(type)); }

inline std::string operator_name(Op op) { return "tosa." + lower_case(to_string(op)); }

// Whether the attribute names a region, which MLIR nests in the operator instead.
inline bool names_region(std::string_view attribute) { return attribute.ends_with("_graph"); }

}  // namespace weft::tosa::text
