// Writing a network that was read from TOSA as TOSA again. A trace would have lost its regions and variables, and
// turned its fixed-point operators into arithmetic that TOSA lacks.
#pragma once

#include <cstddef>
#include <vector>

#include "formats/tosa/network.h"

namespace weft::tosa {

// The same operators, as the builder writes them: stamped 1.0.0, in an order that they can run in, with no padding.
std::vector<std::byte> rebuild(const Network& network);

}  // namespace weft::tosa
