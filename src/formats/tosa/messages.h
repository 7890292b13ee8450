// How a file is refused, and how messages name its parts.
#pragma once

#include <string>

#include "base/error.h"
#include "base/format.h"
#include "weft/tosa/op.h"

namespace weft::tosa {

template <class... Args>
void require(bool holds, Pattern<Args...> otherwise, const Args&... arguments) {
  if (!holds) fail(ErrorKind::invalid_file, otherwise, arguments...);
}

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
