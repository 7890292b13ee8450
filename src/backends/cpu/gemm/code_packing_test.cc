#include "backends/cpu/gemm/code_packing.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/narrow_float.h"

namespace weft::cpu {
namespace {

constexpr uint32_t word = 0x76543210;

QuantizedColumns one_block(const float& scale) {
  return {1, 1, reinterpret_cast<const std::byte*>(&word), reinterpret_cast<const std::byte*>(&scale)};
}

TEST(CodePacking, KeepsEveryFiniteFloat16AsItIsAndNoNeighbour) {
  const BlockScales layout{.block = 8, .bits = 4, .is_float16 = true};
  for (int bits = 0; bits < 1 << 16; ++bits) {
    const float scale = from_float16(static_cast<uint16_t>(bits));
    ASSERT_EQ(fits_float16(one_block(scale)), std::isfinite(scale)) << bits;
    if (!std::isfinite(scale)) continue;
    const float step = from_float16(static_cast<uint16_t>(bits ^ 1)) - scale;
    ASSERT_FALSE(fits_float16(one_block(scale + step / 2))) << bits;
    std::array<uint16_t, 4> packed{};
    pack_codes(Frame{}, one_block(scale), layout, 1, reinterpret_cast<std::byte*>(packed.data()));
    ASSERT_EQ(packed[2], bits);
  }
}

TEST(CodePacking, Int4InBlocksOf32TakesFourAndAHalfBits) {
  EXPECT_EQ(packed_size({.columns = 64, .blocks = 3}, {.block = 32, .bits = 4, .is_float16 = true}, 16),
            64 * 96 * 9 / 16);
}

}  // namespace
}  // namespace weft::cpu
