// The versions of ONNX's default domain that the importers know.
#pragma once

#include <cstdint>
#include <string_view>

namespace weft::onnx {

inline constexpr int oldest_opset = 7;
inline constexpr int newest_opset = 29;

// An older opset will do for an operator that did not change before the oldest.
bool is_known_version(std::string_view type, int64_t opset);

}  // namespace weft::onnx
