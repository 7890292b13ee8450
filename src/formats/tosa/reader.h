// TOSA graphs.
#pragma once

#include <cstddef>
#include <span>

namespace weft::tosa {

// Whether the bytes carry the format's identifier.
bool is_graph(std::span<const std::byte> bytes);

}  // namespace weft::tosa
