// The parts of a concat are computed where it wants them.
#include <gmock/gmock.h>

#include "differential/compare.h"
#include "differential/layers.h"
#include "ops/convolution.h"

namespace weft::differential {
namespace {

using ir::Value;
using testing::HasSubstr;
using testing::Not;

Value layer(Maker& maker, Value x, int64_t outputs, int64_t side = 1, int64_t groups = 1) {
  const ops::Conv2d op{.padding = ir::Shape(4, side / 2), .groups = groups};
  const Value y = ir::apply(op, {x, maker.constant(float32, {outputs, x.size(1) / groups, side, side})});
  return min(max(y, -3.0), 3.0);
}

Value features(Maker& maker) {
  return layer(maker, channels_last_input(maker, {maker.size(1, 2), 16, maker.size(1, 9), maker.size(1, 9)}), 32);
}

std::vector<Value> ended(Maker& maker, Value x) { return {transpose(layer(maker, x, 16), {0, 2, 3, 1})}; }

std::vector<Value> dense_block(Maker& maker) {
  std::vector<Value> parts{features(maker)};
  for (int count = 0; count < 3; ++count) parts.push_back(layer(maker, ir::concat(parts, 1), 16, 3));
  return ended(maker, ir::concat(parts, 1));
}

std::vector<Value> split_and_joined(Maker& maker) {
  const Value x = features(maker);
  const Value second = slice(x, 1, 16, 16);
  return ended(maker, ir::concat({slice(x, 1, 0, 16), second, layer(maker, second, 16, 3, 16), second * 2.0}, 1));
}

// Any values so far, in any order and along any axis. Some are outputs too, or are scattered into.
std::vector<Value> tangle(Maker& maker) {
  const int axis = maker.of({0, 1, 1, 1, 2, 3});
  std::vector<Value> values{maker.one_in(2) ? features(maker) : maker.tensor(float32, {2, 16, 8, 9})};
  std::vector<Value> outputs;
  const auto any = [&] { return values[maker.below(std::ssize(values))]; };
  for (int count = 0; count < 7; ++count) {
    Value next = any();
    if (maker.one_in(2) && next.size(axis).example() < 100) {
      std::vector<Value> parts{next, any()};
      if (maker.one_in(2)) parts.push_back(any());
      next = ir::concat(parts, axis);
      if (maker.one_in(3)) next = wrap(scatter(maker, next));
    } else {
      const int64_t channels = next.size(1).force();
      next = maker.one_in(2) ? wrap(combine(maker, next))
                             : layer(maker, next, channels, 1, maker.of<int64_t>({1, channels}));
    }
    values.push_back(next);
    if (maker.one_in(2) || count == 6) outputs.push_back(next);
  }
  return outputs;
}

TEST(Concats, OfADenseBlockOrASplitCopyNothing) {
  for (const auto recipe : {dense_block, split_and_joined}) {
    EXPECT_THAT(plan_of(recipe), Not(HasSubstr("copy")));
    expect_like_reference(4, recipe);
  }
}

TEST(Concats, OfAnyPartsAgreeWithTheReference) { expect_like_reference(60, tangle); }

// Pixels of so many channels get a gap between them, and so do the taps of the depthwise filter.
TEST(RandomGraphs, WindowsOverPixelsOfAPowerOfTwo) {
  expect_like_reference(4, [](Maker& maker) {
    const Value wide = layer(maker, features(maker), 256);
    return ended(maker, maker.one_in(2) ? layer(maker, wide, 256, 3, 256) : layer(maker, wide, 16, 3));
  });
}

}  // namespace
}  // namespace weft::differential
