// Tensors too large for the cache, which the CPU engine takes through its steps a few items or rows at a time.
#include <gtest/gtest.h>

#include "backends/cpu/compile/pipeline.h"
#include "backends/cpu/compile/planner.h"
#include "backends/cpu/run/depth_first.h"
#include "backends/cpu/run/micro_batches.h"
#include "differential/compare.h"
#include "ops/convolution.h"

namespace weft::differential {
namespace {

using ir::Shape;
using ir::Value;

std::vector<Value> large_batch(Maker& maker) {
  const Value x = maker.input(float32, {maker.size(4, 9), 2, 80, 72});
  const Value wide = ir::apply(ops::Conv2d{}, {x, maker.constant(float32, {20, 2, 1, 1})});
  Value y = max(wide, -5.0);
  // Some layers mix the items, or read one of them for all.
  if (maker.one_in(3)) y = y - view(y, {ir::fixed_index(1), ir::loop(1), ir::loop(2), ir::loop(3)}, y.shape());
  if (maker.one_in(3)) y = y + cast(iota(maker.graph, y.shape(), maker.of({0, 2})), float32);
  const ops::Conv2d depthwise{.padding = Shape{1, 1, 1, 1}, .strides = ops::Integers{2, 2}, .groups = 20};
  const Value small = ir::apply(depthwise, {y, maker.constant(float32, {20, 1, 3, 3})});
  const Value joined = ir::apply(ir::Concat{maker.below(2)}, {small, -small});
  return maker.one_in(2) ? std::vector{joined} : std::vector{joined, y * wide};
}

std::vector<Value> large_image(Maker& maker, int64_t width = 64) {
  constexpr int64_t channels = 48;
  const Value x = maker.input(float32, {maker.of({1, 1, 2}), 2, maker.size(120, 170), width});
  const Value wide =
      ir::apply(ops::Conv2d{.padding = Shape{1, 0, 0, 0}}, {x, maker.constant(float32, {channels, 2, 2, 1})});
  const int64_t side = maker.of({3, 3, 2});
  const ops::Conv2d depthwise{.padding = Shape{1, side - 2, 1, side - 2}, .groups = channels};
  Value y = ir::apply(depthwise, {wide, maker.constant(float32, {channels, 1, side, side})});
  // Some layers read an earlier result, or read against the flow of the rows.
  if (maker.one_in(2)) y = y * wide;
  if (maker.one_in(4)) y = y - slice(wide, 2, wide.size(2) - 1, wide.size(2), -1);
  if (maker.one_in(3)) y = y + cast(iota(maker.graph, y.shape(), 2), float32);
  const ops::Conv2d narrowing{.padding = Shape{2, 1, 0, 0},
                              .strides = ops::Integers{maker.between(1, 3), 8},
                              .dilations = ops::Integers{maker.between(1, 3), 1}};
  const Value small = ir::apply(narrowing, {y, maker.constant(float32, {20, channels, 2, 1})});
  return maker.one_in(3) ? std::vector{small, wide} : std::vector{small};
}

std::vector<Value> large_bytes(Maker& maker, int64_t batch) {
  constexpr int64_t channels = 80;
  const auto convolve = [&](const ops::Conv2d& op, Value bytes, const Shape& filter) {
    const Value weights = maker.one_in(4) ? maker.input(int8, filter) : maker.constant(int8, filter);
    return ir::apply(op, {cast(bytes, int32) - 3.0, cast(weights, int32)});
  };
  const Value x = maker.input(uint8, {batch, 2, maker.size(110, 120), 96});
  const Value wide = cast(convolve({.padding = Shape{1, 0, 0, 0}}, x, {channels, 2, 2, 1}), uint8);
  Value y = convolve({.padding = Shape{1, 1, 0, 0}, .groups = channels}, wide, {channels, 1, 3, 1});
  if (maker.one_in(2)) y = y + cast(wide, int32);
  if (maker.one_in(3)) y = y + cast(iota(maker.graph, y.shape(), 2), int32);
  const ops::Conv2d narrowing{.padding = Shape{2, 1, 0, 0}, .strides = ops::Integers{maker.between(1, 3), 24}};
  return {convolve(narrowing, cast(y, uint8), {20, channels, 2, 1})};
}

// Of a product that widens an image, and a step after it.
template <class Find>
auto runs_of(int64_t batch, int64_t height, cpu::Choices choices, const Find& find, bool of_bytes = false) {
  ir::Graph graph;
  const auto input = [&](DataType byte, const Shape& shape) {
    return of_bytes ? cast(graph.add_input({byte, shape}), int32) : graph.add_input({float32, shape});
  };
  const Value x = input(uint8, {batch, height, 128, 4});
  const Value wide = contract(x, "nhwc", input(int8, {4, 16}), "ck", "nhwk");
  const Value next = map(ir::ScalarOp::exp, of_bytes ? cast(wide, float32) : wide);
  graph.set_outputs({next});
  choices.skipped.emplace_back("fuse_epilogues");  // Or the two would be one step.
  const cpu::Kernels& kernels = *cpu::supported_kernels().front();
  cpu::prepare(graph, kernels, choices);
  ConstantCache cache;
  ConstantCache::Lease lease(cache);
  const cpu::KnownValues none;
  cpu::Constants constants(lease, none);
  return find(cpu::make_plan(graph.outputs(), kernels, choices, constants));
}

TEST(Batches, AgreeWithTheReference) { expect_like_reference(6, large_batch); }
TEST(Images, AgreeWithTheReference) {
  expect_like_reference(9, [](Maker& maker) { return large_image(maker); });
}

// Several threads cut only larger ones.
TEST(Images, GiveTheSameBitsAtAnyThreadCount) {
  const auto recipe = [](Maker& maker) { return large_image(maker, 400); };
  expect_same_at_any_thread_count(4, recipe);
  const auto is_cut = [&](int seed) {
    return arena_bytes_of(recipe, {}, 2, seed) < arena_bytes_of(recipe, {.skipped = {"depth_first_tiling"}}, 2, seed);
  };
  EXPECT_TRUE(std::ranges::any_of(std::array{0, 1, 2, 3}, is_cut));
}

// The reference is slow on integers, so most seeds compare counts of threads, each of which cuts in its own way.
TEST(Images, OfBytesAgreeHoweverTheyAreCut) {
  expect_like_reference(1, [](Maker& maker) { return large_bytes(maker, 1); });
  expect_same_at_any_thread_count(6, [](Maker& maker) { return large_bytes(maker, maker.of({1, 2, 4})); });
}

TEST(Batches, AreCutWhenTheyOutgrowTheCache) {
  const auto find = [](const cpu::Plan& plan) { return cpu::find_micro_batches(plan, {}, 1); };
  const std::vector<cpu::MicroBatchRun> runs = runs_of(6, 128, {}, find);
  ASSERT_EQ(runs.size(), 1);
  EXPECT_EQ(runs[0].turns, 6);
  EXPECT_EQ(runs_of(6, 128, {}, find, true).size(), 1);
  EXPECT_TRUE(runs_of(1, 128, {}, find).empty());
  EXPECT_TRUE(runs_of(6, 128, {.skipped = {"micro_batching"}}, find).empty());
}

TEST(Images, AreCutWhenTheyOutgrowTheCache) {
  const auto find = [](const cpu::Plan& plan) {
    std::vector<cpu::DepthFirstRun> runs;
    const auto no_arena = [](std::span<const cpu::DepthFirstRun>) { return size_t{0}; };
    cpu::find_depth_first_runs(plan, {0, static_cast<int>(plan.steps.size())}, {}, 1, no_arena, runs);
    return runs;
  };
  const std::vector<cpu::DepthFirstRun> runs = runs_of(1, 384, {}, find);
  ASSERT_EQ(runs.size(), 1);
  EXPECT_EQ(runs[0].turns(), 8);
  EXPECT_TRUE(runs[0].links.front().is_enclosed);
  EXPECT_FALSE(runs[0].links.back().is_enclosed);
  EXPECT_EQ(runs_of(1, 384, {}, find, true).size(), 1);
  EXPECT_TRUE(runs_of(1, 32, {}, find).empty());
  EXPECT_TRUE(runs_of(1, 384, {.skipped = {"depth_first_tiling"}}, find).empty());
}

Value convolved(Maker& maker, Value x, int64_t channels, int64_t side) {
  const ops::Conv2d op{.padding = Shape(4, side / 2)};
  return max(ir::apply(op, {x, maker.constant(float32, {channels, x.size(1), side, side})}), 0.0);
}

size_t untiled_bytes_of(const Recipe& recipe, int threads = 1, uint64_t seed = 0) {
  return arena_bytes_of(recipe, {.skipped = {"depth_first_tiling"}}, threads, seed);
}

TEST(Images, NeverTakeMoreMemoryForBeingCut) {
  const auto stack = [](Maker& maker) {
    std::vector layers{maker.input(float32, {maker.of({1, 1, 2}), 3, maker.size(100, 400), maker.of({200, 640})})};
    for (int64_t depth = maker.between(2, 30); depth > 0; --depth) {
      Value y = convolved(maker, layers.back(), maker.of({3, 16, 16, 16, 48}), maker.of({1, 3, 3, 7}));
      const Value earlier = layers[maker.below(std::ssize(layers))];
      if (maker.one_in(6)) y = ir::concat({y, earlier}, 1);
      if (maker.one_in(8)) y = y - slice(y, 2, y.size(2) - 1, y.size(2), -1);
      layers.push_back(y);
    }
    return std::vector{layers.back()};
  };
  for (int seed = 0; seed < 24; ++seed) {
    const int threads = 1 + seed % 3;
    EXPECT_LE(arena_bytes_of(stack, {}, threads, seed), untiled_bytes_of(stack, threads, seed)) << seed;
  }
}

// The last step makes the result channels-first, and so cannot start before the others end.
TEST(Images, OfADeepNarrowStackTakeLessMemoryForBeingCut) {
  const auto stack = [](Maker& maker) {
    Value y = maker.input(float32, {1, 3, 720, 640});
    for (int layer = 0; layer < 12; ++layer) y = convolved(maker, y, 16, 3);
    return std::vector{y};
  };
  EXPECT_LT(arena_bytes_of(stack), untiled_bytes_of(stack));
}

// Both have as many elements, channels first.
TEST(Images, OfSmallPlanesAreNotCut) {
  const auto is_cut = [](int64_t channels, int64_t side) {
    const auto recipe = [&](Maker& maker) {
      return std::vector{
          convolved(maker, convolved(maker, maker.input(float32, {1, channels, side, side}), 16, 1), 16, 3)};
    };
    return arena_bytes_of(recipe) < untiled_bytes_of(recipe);
  };
  EXPECT_FALSE(is_cut(1024, 32));
  EXPECT_TRUE(is_cut(64, 128));
}

}  // namespace
}  // namespace weft::differential
