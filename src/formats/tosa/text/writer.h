// A .tosa file as the text of MLIR's TOSA dialect.
#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace weft::tosa::text {

// The file must be valid. Operators are in the generic form, since the custom one changes between versions of MLIR.
std::string write(std::span<const std::byte> file);

}  // namespace weft::tosa::text
