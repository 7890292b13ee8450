// float16 and bfloat16, as bit patterns. Narrowing rounds once, ties to even, and keeps subnormals and signed zeros.
#pragma once

#include <bit>
#include <cstdint>

namespace weft {

uint16_t to_float16(double value);
uint16_t to_bfloat16(double value);

float from_float16(uint16_t bits);
inline float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

}  // namespace weft
