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

// A float16 is a whole number of 2^-24, of at most 11 significant bits. Adding a half rounds to such a number.
// There are no branches, so that a loop of these vectorises.
uint32_t misses_float16(float value) {
  const float size = std::abs(value);
  return (std::bit_cast<uint32_t>(value) % (1U << 13)) | uint32_t{size > 65504} | uint32_t{size + 0.5F - 0.5F != size};
}

// Much quicker than rounding. Scales are often near the least normal number, where a branch would be mispredicted.
uint16_t exact_float16(float value) {
  const auto bits = std::bit_cast<int32_t>(value);
  const int32_t steps = std::bit_cast<int32_t>(std::abs(value) + 0.5F) - std::bit_cast<int32_t>(0.5F);
  const int32_t normal = ((bits & INT32_MAX) >> 13) - ((127 - 15) << 10);
  return static_cast<uint16_t>((bits >> 16 & 0x8000) | std::min(steps, std::max(normal, 1024)));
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

void pack_panel(const QuantizedColumns& weights, const BlockScales& layout, int64_t left, int64_t width,
                std::byte* packed) {
  const int64_t words = layout.block * layout.bits / 32;
  const int64_t blocks = weights.blocks;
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

}  // namespace

bool fits_float16(const QuantizedColumns& weights) {
  const auto fits = [&](const std::byte* numbers) {
    constexpr int64_t run = 64;
    const int64_t count = numbers != nullptr ? weights.columns * weights.blocks : 0;
    uint32_t misses = 0;
    int64_t at = 0;
    for (; at + run <= count && misses == 0; at += run) {
      for (int64_t lane = 0; lane < run; ++lane) misses |= misses_float16(element<float>(numbers, at + lane));
    }
    for (; at < count && misses == 0; ++at) misses |= misses_float16(element<float>(numbers, at));
    return misses == 0;
  };
  return weights.type == float16 || (fits(weights.scales) && fits(weights.zeros));
}

int64_t packed_size(const QuantizedColumns& weights, const BlockScales& layout, int64_t width) {
  return divide_up(weights.columns, width) * weights.blocks * layout.block_bytes(width);
}

void pack_codes(const Frame& frame, const QuantizedColumns& weights, const BlockScales& layout, int64_t width,
                std::byte* packed) {
  const int64_t bytes = weights.blocks * layout.block_bytes(width);
  frame.share(divide_up(weights.columns, width), static_cast<double>(bytes) / 2,
              [&](int64_t begin, int64_t end, std::byte*) {
                for (int64_t panel = begin; panel < end; ++panel)
                  pack_panel(weights, layout, panel * width, width, packed + panel * bytes);
              });
}

}  // namespace weft::cpu
