// Floats of 16 and 8 bits, as bit patterns. Narrowing rounds once, ties to even, and keeps subnormals and signed zeros.
#pragma once

#include <bit>
#include <cstdint>

namespace weft {

uint16_t to_float16(double value);
uint16_t to_bfloat16(double value);
uint8_t to_float8_e4m3fn(double value);
uint8_t to_float8_e5m2(double value);

float from_float16(uint16_t bits);
inline float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }
float from_float8_e4m3fn(uint8_t bits);
inline float from_float8_e5m2(uint8_t bits) { return from_float16(bits << 8); }

}  // namespace weft
