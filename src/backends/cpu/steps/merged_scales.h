// Shortening an epilogue that requantises. All that scales, shifts and bounds a sum between two roundings becomes one
// operation: round(x * a / b) + z is round(x * (a / b)) + z. A result that is within a rounding error of a tie may so
// fall on its other side.
#pragma once

#include "backends/cpu/steps/epilogue.h"

namespace weft::cpu {

// Leaves a tail as it is unless it ends in bytes.
void merge_scales(Epilogue::Tail& tail);

}  // namespace weft::cpu
