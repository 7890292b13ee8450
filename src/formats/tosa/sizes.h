// Working out the sizes that a file leaves unknown. TOSA 1.0 has none, but converters write -1 for a batch.
#pragma once

#include <cstdint>
#include <vector>

#include "formats/tosa/network.h"

namespace weft::tosa {

inline constexpr int32_t unknown_size = -1;

// Whether the first size of any input is unknown.
bool has_free_batch(const File& file);

// Gives the batch to the inputs, and to every other tensor the sizes that its operator implies. A -1 in the shape of a
// RESHAPE or the size of a SLICE is spelled out. Stops at the first problem.
void settle_sizes(Network& network, int64_t batch, std::vector<Problem>& problems);

}  // namespace weft::tosa
