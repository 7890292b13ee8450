#include "backends/cpu/kernels/requantization.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace weft::cpu {
namespace {

// As TensorFlow Lite defines it: to a shift of 31 with ties upwards, and then the rest with ties away from zero.
int64_t scaled(int64_t x, FixedScale scale) {
  const auto rounded = [](int64_t number, int places) { return (number + (int64_t{1} << places >> 1)) >> places; };
  if (!scale.rounds_twice || scale.shift <= 31) return rounded(x * scale.multiplier, scale.shift);
  const int64_t high = rounded(x * scale.multiplier, 31);
  return high < 0 ? -rounded(-high, scale.shift - 31) : rounded(high, scale.shift - 31);
}

// The sums on both sides of each step from one result to the next, and the extremes.
std::vector<int32_t> around_steps(FixedScale scale, int32_t low, int32_t high) {
  std::vector<int32_t> sums{INT32_MIN, INT32_MAX, -1, 0, 1};
  for (int32_t result = low; result <= high + 1; ++result) {
    int64_t below = INT32_MIN;
    int64_t above = INT32_MAX;
    while (above - below > 1) {
      const int64_t middle = (below + above) / 2;
      (scaled(middle, scale) < result ? below : above) = middle;
    }
    sums.insert(sums.end(), {static_cast<int32_t>(below), static_cast<int32_t>(above)});
  }
  return sums;
}

TEST(Requantization, FixedPointIsExactAtEveryStep) {
  std::mt19937 random(0);
  const auto between = [&](int32_t least, int32_t most) { return std::uniform_int_distribution(least, most)(random); };
  for (int trial = 0; trial < 600; ++trial) {
    const int32_t multiplier = trial % 7 == 0 ? 1 << between(20, 30) : between(trial % 5 == 0 ? 0 : 1 << 30, INT32_MAX);
    const FixedScale scale{multiplier, between(29, 47), trial % 3 != 0};
    const int32_t zero = trial % 2 == 0 ? 0 : between(-512, 640);
    const std::vector<int32_t> sums = around_steps(scale, -zero, 255 - zero);
    std::vector<uint8_t> expected;
    for (const int32_t sum : sums) expected.push_back(std::clamp<int64_t>(scaled(sum, scale) + zero, 0, 255));
    for (const Kernels* kernels : supported_kernels()) {
      std::vector<uint8_t> bytes(sums.size());
      kernels->requantize({.numbers = {.low = static_cast<float>(-zero),
                                       .high = static_cast<float>(255 - zero),
                                       .zero = zero,
                                       .fixed = FixedPointNumbers{scale}},
                           .source = {sums.data(), 0, 1},
                           .result = {bytes.data(), 0, 1},
                           .rows = 1,
                           .columns = std::ssize(sums)});
      ASSERT_EQ(bytes, expected) << kernels->name << ": " << multiplier << " >> " << scale.shift;
    }
  }
}

}  // namespace
}  // namespace weft::cpu
