#include "tools/difference.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <utility>

namespace weft::tools {
namespace {

using Lhs = std::function<float(int row, int column)>;

Difference difference_of(const Lhs& given, const Lhs& expected, Tolerance tolerance = {.floats = 1e-3},
                         DataType type = float32) {
  constexpr int side = 40;
  const auto array = [&](const Lhs& image) {
    return Constant::generate({type, {1, side, side}}, [&](int64_t position) {
      return Scalar::from_real(type, image(static_cast<int>(position / side), static_cast<int>(position % side)));
    });
  };
  const Constant a = array(given);
  const Constant b = array(expected);
  return compare({a.descriptor(), a.bytes()}, {b.descriptor(), b.bytes()}, tolerance);
}

float with_hole(int row, int column) { return row > 5 && row < 35 && column > 5 && column < 35 ? 0 : 9; }

TEST(Difference, NoticesNoiseWhereThereShouldBeZeros) {
  const Difference difference = difference_of([](int i, int j) { return with_hole(i, j) + 1e-5F; }, with_hole);
  EXPECT_TRUE(difference.departs());
  EXPECT_TRUE(difference.is_local);
  EXPECT_EQ(difference.expected_element.real(), 0);
}

TEST(Difference, NoticesALeakFromLargeValues) {
  const auto padded = [](int, int column) { return column > 20 ? -1e9F : 1; };
  const Difference difference = difference_of([&](int i, int j) { return j == 20 ? 580 : padded(i, j); }, padded);
  EXPECT_EQ(difference.departures, 40);
  EXPECT_EQ(difference.given_element.real(), 580);
}

TEST(Difference, NoticesAWholeStepAmongThousands) {
  const auto counts = [](int row, int column) { return static_cast<float>(5000 + row + column); };
  EXPECT_EQ(difference_of([&](int i, int j) { return counts(i, j) - (i == j ? 1.0F : 0); }, counts).departures, 40);
}

TEST(Difference, AllowsWhatIsLeftWhereTermsCancel) {
  const auto edges = [](float rest) { return [=](int row, int) { return row == 20 ? 99.5F : rest; }; };
  EXPECT_FALSE(difference_of(edges(2.4e-6F), edges(4.8e-7F)).departs());
}

TEST(Difference, AllowsRoundingToMoveSingleElementsOffZero) {
  EXPECT_FALSE(
      difference_of([](int i, int j) { return i == 20 && j == 20 ? 1e-5F : with_hole(i, j); }, with_hole).departs());
}

TEST(Difference, AllowsAQuantizedTensorOneStepAndNoMore) {
  constexpr Tolerance quantized{.floats = 1e-3, .allows_one_step = true};
  for (const auto& [type, scale] : {std::pair{float32, 0.037F}, {int8, 1.0F}}) {
    const auto off_by = [scale = scale](int steps) {
      return [=](int row, int column) { return static_cast<float>(row - 7 + (row == column ? steps : 0)) * scale; };
    };
    EXPECT_TRUE(difference_of(off_by(1), off_by(0), quantized, type).is_one_step) << to_string(type);
    EXPECT_FALSE(difference_of(off_by(1), off_by(0), quantized, type).departs()) << to_string(type);
    EXPECT_EQ(difference_of(off_by(2), off_by(0), quantized, type).departures, 40) << to_string(type);
    EXPECT_EQ(difference_of(off_by(1), off_by(0), {.floats = 1e-3}, type).departures, 40) << to_string(type);
  }
}

TEST(Difference, AllowsNoStepToMasksIndicesOrOtherReals) {
  constexpr Tolerance quantized{.floats = 1e-3, .allows_one_step = true};
  const auto index = [](int row, int) { return static_cast<float>(row); };
  EXPECT_TRUE(difference_of([](int i, int j) { return i < j; }, [](int i, int j) { return i <= j; }, quantized, uint8)
                  .departs());
  EXPECT_TRUE(difference_of([&](int i, int j) { return index(i, j) + 1; }, index, quantized, int64).departs());
  EXPECT_TRUE(difference_of([](int i, int) { return std::sqrt(i + 1.0F); },
                            [](int i, int) { return std::sqrt(i + 0.0F); }, quantized)
                  .departs());
}

}  // namespace
}  // namespace weft::tools
