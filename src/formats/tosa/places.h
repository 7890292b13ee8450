// How messages name a part of a file.
#pragma once

#include <string>

#include "base/format.h"
#include "weft/tosa/op.h"

namespace weft::tosa {

// "ADD", or "number 99".
inline std::string describe(Op op) { return op.name() ? std::string(*op.name()) : format("number {}", op.get()); }

inline std::string describe_place(std::string_view region, std::string_view block) {
  return format("region {}, block {}", quote(region), quote(block));
}

// `index` is the operator's position in the block, from 0.
inline std::string describe_place(std::string_view region, std::string_view block, size_t index, Op op) {
  return format("{}, operator {}{}", describe_place(region, block), index,
                op.name() ? format(" ({})", *op.name()) : "");
}

}  // namespace weft::tosa
