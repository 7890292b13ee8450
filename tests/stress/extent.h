// How far the stress tests go.
#pragma once

#include <cstdlib>

namespace weft::stress {

// `make stress` asks for the full extent, and `make test` does not.
inline int extent(int quick, int full) { return std::getenv("WEFT_FULL_STRESS") != nullptr ? full : quick; }

}  // namespace weft::stress
