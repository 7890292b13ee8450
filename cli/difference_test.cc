#include "difference.h"

#include <gtest/gtest.h>

#include <functional>
#include <vector>

#include "weft/context.h"

namespace weft::cli {
namespace {

using Lhs = std::function<float(int row, int column)>;

Difference difference_of(const Lhs& given, const Lhs& expected) {
  constexpr int side = 40;
  const Context context({.threads = 1});
  const auto tensor = [&](const Lhs& image) {
    std::vector<float> pixels;
    pixels.reserve(size_t{side} * side);
    for (int position = 0; position < side * side; ++position)
      pixels.push_back(image(position / side, position % side));
    Tensor result = context.create_tensor({float32, {1, side, side}}, {.readable = true, .writable = true});
    context.write_tensor(result, std::as_bytes(std::span(pixels)));
    return result;
  };
  return compare(tensor(given), tensor(expected), {.floats = 1e-3});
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

}  // namespace
}  // namespace weft::cli
