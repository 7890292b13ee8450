// Attention in its usual spellings, which the CPU engine runs a block of rows at a time.
#include <gtest/gtest.h>

#include "differential/compare.h"
#include "ops/matrix.h"
#include "ops/normalization.h"

namespace weft::differential {
namespace {

using ir::ScalarOp;
using ir::Shape;
using ir::Value;

std::vector<Value> attention(Maker& maker) {
  const bool is_long = maker.one_in(8);
  const ir::Dim batch = is_long ? 1 : maker.size(0, 2);
  const int64_t heads = maker.between(1, is_long ? 2 : 3);
  const ir::Dim queries = is_long ? maker.size(257, 300) : (maker.one_in(3) ? 1 : maker.size(1, 30));
  const ir::Dim keys = maker.size(maker.one_in(8) ? 0 : 2, 70);
  const int64_t depth = 1 + maker.width(is_long ? 8 : 40);
  const auto split = [&](ir::Dim tokens, const std::vector<int>& order) {
    return transpose(maker.input(float32, {batch, tokens, heads, depth}), order);
  };

  Value scores = ir::apply(ops::Matmul{}, {split(queries, {0, 2, 1, 3}), split(keys, {0, 2, 3, 1})});
  scores = maker.one_in(2) ? scores * 0.125 : scores / 5.0;
  if (maker.one_in(2)) scores = scores + maker.input(float32, {batch, 1, maker.one_in(2) ? queries : 1, keys});
  if (maker.one_in(3)) {
    const Shape plane{queries, keys};
    scores = select(map(ScalarOp::less, {iota(maker.graph, plane, 0), iota(maker.graph, plane, 1)}), -1e9, scores);
  }
  Value weights = ir::apply(ops::Softmax{3}, {scores});
  if (maker.one_in(3)) weights = select(map(ScalarOp::not_equal, {weights, weights}), 0.0, weights);
  const Value mixed = transpose(ir::apply(ops::Matmul{}, {weights, split(keys, {0, 2, 1, 3})}), {0, 2, 1, 3});
  return maker.one_in(6) ? std::vector{mixed, weights} : std::vector{mixed};
}

TEST(RandomGraphs, Attention) { expect_like_reference(80, attention, Data::reals, {.absolute = 2e-5}); }

// Enough blocks of rows that keys and values are copied once for all of them.
TEST(Attention, OfManyBlocks) {
  const auto recipe = [](Maker& maker) {
    const ir::Dim keys = maker.of({16, 80, 96, 101});
    const int64_t depth = maker.of({16, 20, 32});
    const auto heads = [&](ir::Dim tokens, const std::vector<int>& order) {
      return transpose(maker.input(float32, {tokens, 2, depth}), order);
    };
    const Value scores = ir::apply(ops::Matmul{}, {heads(maker.size(520, 600), {1, 0, 2}), heads(keys, {1, 2, 0})});
    return std::vector{
        ir::apply(ops::Matmul{}, {ir::apply(ops::Softmax{2}, {scores * 0.125}), heads(keys, {1, 0, 2})})};
  };
  expect_like_reference(6, recipe, Data::reals, {.absolute = 2e-5});
}

// Heads that share their keys or values are more rows of one product.
std::vector<Value> grouped_attention(Maker& maker) {
  const bool is_long = maker.one_in(6);
  const ir::Dim batch = is_long ? 1 : maker.size(1, 2);
  const int64_t heads = is_long ? 4 : 12;
  const ir::Dim queries =
      is_long ? maker.size(maker.of({70, 257, 520}), 600) : (maker.one_in(2) ? 1 : maker.size(1, 30));
  const ir::Dim keys = maker.size(maker.one_in(8) ? 0 : 2, 40);
  const int64_t depth = maker.of({5, 16, 20});
  const auto times_shared = [&](Value x, ir::Dim columns) {
    const int64_t groups = is_long ? maker.of({1, 2, 4}) : maker.of({1, 2, 3, 4, 12});
    const Value rows = reshape(x, {batch, groups, heads / groups * queries, x.size(3)});
    const Value shared = maker.input(float32, {batch, groups, x.size(3), columns});
    return reshape(ir::apply(ops::Matmul{}, {rows, shared}), {batch, heads, queries, columns});
  };

  Value scores = times_shared(maker.input(float32, {batch, heads, queries, depth}), keys) * 0.125;
  if (maker.one_in(2)) scores = scores + maker.input(float32, {batch, maker.one_in(2) ? heads : 1, queries, keys});
  return {transpose(times_shared(ir::apply(ops::Softmax{3}, {scores}), depth), {0, 2, 1, 3})};
}

TEST(RandomGraphs, GroupedAttention) { expect_like_reference(80, grouped_attention, Data::reals, {.absolute = 2e-5}); }

TEST(Attention, IsOneStepWhenHeadsShareKeys) { EXPECT_GE(count_reaching("attention", 30, grouped_attention), 25); }

TEST(Attention, IsOneStepUnlessItsWeightsAreAnOutput) {
  EXPECT_GE(count_reaching("attention", 30, attention), 15);
  EXPECT_EQ(count_reaching("attention", 5, attention, Precision::standard, {"chain_attention"}), 0);
}

TEST(Attention, GivesTheSameBitsAtAnyThreadCount) {
  expect_same_at_any_thread_count(20, attention);
  expect_same_at_any_thread_count(10, grouped_attention);
}

}  // namespace
}  // namespace weft::differential
