#include "backends/cpu/gemm/code_packing.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace weft::cpu {
namespace {

template <class T>
T element(const std::byte* first, int64_t index) {
  T value{};
  std::memcpy(&value, first + index * int64_t{sizeof(T)}, sizeof(T));
  return value;
}

// A float16 is a whole number of 2^-24, of at most 11 significant bits.
bool is_float16(float value) {
  const float steps = std::abs(value) * 0x1p24F;
  return std::abs(value) <= 65504 && std::bit_cast<uint32_t>(value) % (1U << 13) == 0 &&
         (steps >= 1024 || steps == static_cast<float>(static_cast<int32_t>(steps)));
}

// Much quicker than rounding.
uint16_t exact_float16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const float steps = std::abs(value) * 0x1p24F;
  const uint32_t magnitude =
      steps < 1024 ? static_cast<uint32_t>(steps) : ((bits & INT32_MAX) >> 13) - ((127 - 15) << 10);
  return static_cast<uint16_t>((bits >> 16 & 0x8000) | magnitude);
}

// Joins `count` elements that lie `stride` apart.
template <class From, class Convert = std::identity>
void gather(const std::byte* from, int64_t first, int64_t stride, int64_t count, std::byte* to, Convert convert = {}) {
#pragma GCC unroll 4
  for (int64_t at = 0; at < count; ++at) {
    const auto value = convert(element<From>(from, first + at * stride));
    std::memcpy(to + at * int64_t{sizeof(value)}, &value, sizeof(value));
  }
}

}  // namespace

bool fits_float16(const QuantizedColumns& weights) {
  const auto fits = [&](const std::byte* numbers) {
    for (int64_t at = 0; numbers != nullptr && at < weights.columns * weights.blocks; ++at) {
      if (!is_float16(element<float>(numbers, at))) return false;
    }
    return true;
  };
  return weights.type == float16 || (fits(weights.scales) && fits(weights.zeros));
}

int64_t packed_size(const QuantizedColumns& weights, const BlockScales& layout, int64_t width) {
  return divide_up(weights.columns, width) * weights.blocks * layout.block_bytes(width);
}

void pack_codes(const QuantizedColumns& weights, const BlockScales& layout, int64_t width, std::byte* packed) {
  const int64_t words = layout.block * layout.bits / 32;
  const int64_t blocks = weights.blocks;
  for (int64_t left = 0; left < weights.columns; left += width) {
    const int64_t count = std::min(width, weights.columns - left);
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t first = left * blocks + block;
      // The processor cannot foresee these strides, so each block asks for its share of the next panel.
      const std::byte* next = weights.codes + ((left + width) * blocks + block * width) * words * 4;
      for (int64_t line = 0; line < layout.code_bytes(width); line += 64) __builtin_prefetch(next + line);
      for (int64_t word = 0; word < words; ++word, packed += width * 4)
        gather<uint32_t>(weights.codes, first * words + word, blocks * words, count, packed);
      for (const std::byte* numbers : {weights.scales, weights.zeros}) {
        if (numbers == nullptr) continue;
        if (weights.type == float16) {
          gather<uint16_t>(numbers, first, blocks, count, packed);
        } else if (layout.is_float16) {
          gather<float>(numbers, first, blocks, count, packed, [](float value) { return exact_float16(value); });
        } else {
          gather<uint32_t>(numbers, first, blocks, count, packed);
        }
        packed += layout.scale_bytes(width);
      }
    }
  }
}

}  // namespace weft::cpu
