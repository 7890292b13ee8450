// An operator's attributes, from and to MLIR's text.
#pragma once

#include <deque>
#include <string>

#include "formats/tosa/text/syntax.h"
#include "weft/tosa/attributes.h"

namespace weft::tosa::text {

// `operand` is the type of the first input, which CLAMP's bounds have. `strings` keeps what the result points to.
// The names of regions are left to the caller.
OpAttributes parse_attributes(const Syntax& syntax, const Operation& stated, Op op, DType operand,
                              std::deque<std::string>& strings);
// `axis = 1 : i32, nan_mode = #tosa.nan_mode<IGNORE>`
std::string print_attributes(const OpAttributes& attributes, DType operand);

std::string print_string(std::string_view contents);
// The element at `index` of data as a FlatBuffer holds them.
std::string print_element(DType type, std::span<const std::byte> data, int64_t index);

}  // namespace weft::tosa::text
