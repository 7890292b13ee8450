// Products of quantised tensors, over the whole range of their bytes.
#include <gtest/gtest.h>

#include "backends/cpu/byte_contract.h"
#include "differential/compare.h"
#include "ir/printer.h"
#include "ops/convolution.h"
#include "ops/matrix.h"
#include "rewrites/maps.h"

namespace weft::differential {
namespace {

using ir::ScalarOp;
using ir::Shape;
using ir::Value;

// `channels` is the shape of a zero point that does not vary along the sums.
Value centred(Maker& maker, Value bytes, const Shape& channels) {
  const Value wide = cast(bytes, int32);
  switch (maker.below(4)) {
    case 0:
      return wide;
    case 1:
      return wide - cast(maker.input(bytes.type(), {}), int32);
    case 2:
      return wide - cast(maker.constant(bytes.type(), channels), int32);
    default:
      return wide - Scalar::from_integer(uint8, maker.below(256)).cast(bytes.type()).cast(int32);
  }
}

Value bytes(Maker& maker, const Shape& shape) { return maker.tensor(maker.of({int8, uint8}), shape); }

Value rescaled(Maker& maker, Value sums) {
  const auto term = [&] { return maker.tensor(int64, maker.one_in(2) ? Shape() : Shape{sums.shape().back()}); };
  const Value x = maker.one_in(3) ? cast(sums, int64) - 3.0 : cast(sums, int64);
  const Value rounding = maker.one_in(2) ? term() : select(map(ScalarOp::less, {x, 0.0}), term(), -77.0);
  const Value scaled =
      map(ScalarOp::shift_right, {x * term() + rounding, maker.one_in(2) ? ir::MapOperand(term()) : 9.0});
  return cast(min(max(maker.one_in(2) ? scaled + 5.0 : scaled, -300.0), 200.0), maker.of({int8, uint8, int32}));
}

Value finish(Maker& maker, Value sums) {
  switch (maker.below(6)) {
    case 0:
      return sums;
    case 1:
      return sums + maker.tensor(int32, sums.shape());
    case 2:
      return sums + cast(iota(maker.graph, sums.shape(), maker.below(sums.rank())), int32);
    case 3:
      return cast(map(ScalarOp::round_even, cast(sums, float32) * 0x1p-9), int8);
    default:
      return rescaled(maker, sums);
  }
}

Value product(Maker& maker, const Shape& result) {
  const ir::Dim depth = maker.one_in(3) ? maker.size(0, 40) : maker.width(200);
  const Shape batch = maker.one_in(2) ? Shape{1} : Shape{result[0]};
  return ir::apply(ops::Matmul{}, {centred(maker, bytes(maker, {result[0], result[1], depth}), {result[1], 1}),
                                   centred(maker, bytes(maker, {batch[0], depth, result[2]}), {result[2]})});
}

std::vector<Value> products(Maker& maker) {
  const Shape shape{maker.size(1, 2), maker.size(0, maker.one_in(6) ? 300 : 20),
                    maker.one_in(4) ? maker.size(1, 70) : maker.width(150)};
  const Value sums = product(maker, shape);
  if (maker.one_in(6)) return {sums, finish(maker, sums)};
  return {finish(maker, maker.one_in(4) ? sums - product(maker, shape) : sums)};
}

std::vector<Value> convolution(Maker& maker) {
  const bool is_depthwise = maker.one_in(3);
  const int64_t groups = is_depthwise ? maker.width(90) : maker.of({1, 1, 1, 3});
  const int64_t depth = is_depthwise ? 1 : maker.width(40);
  const int64_t outputs = groups * (is_depthwise ? maker.of({1, 1, 1, 2}) : maker.width(70 / groups));
  const ir::Dim height = maker.size(5, 9);
  const ir::Dim width = maker.size(5, 9);
  const Value image = maker.one_in(3) ? bytes(maker, {1, groups * depth, height, width})
                                      : transpose(bytes(maker, {2, height, width, groups * depth}), {0, 3, 1, 2});
  const Value filter = bytes(maker, {outputs, depth, maker.between(1, 3), maker.between(1, 3)});
  const ops::Conv2d op{Shape{maker.below(3), maker.below(2), maker.below(2), maker.below(3)},
                       std::vector<int64_t>{maker.between(1, 2), maker.between(1, 2)},
                       std::vector<int64_t>{1, maker.between(1, 2)}, groups};
  const Shape channels = groups > 1 ? Shape() : Shape{outputs, 1, 1, 1};
  return {finish(maker, ir::apply(op, {centred(maker, image, {}), centred(maker, filter, channels),
                                       maker.one_in(2) ? maker.constant(int32, {outputs}) : Value()}))};
}

TEST(RandomGraphs, ByteProducts) { expect_like_reference(80, products, Data::extremes); }
TEST(RandomGraphs, ByteConvolutions) { expect_like_reference(80, convolution, Data::extremes); }

// Its maps are whole, as a file's reader makes them.
TEST(RandomGraphs, FixedPointScaling) {
  const auto recipe = [](Maker& maker) {
    ir::Expression formula;
    std::vector<Value> operands{maker.input(maker.of({int32, int32, int8}), {maker.size(1, 200)})};
    const auto term = [&] {
      operands.push_back(
          broadcast(maker.tensor(int64, maker.one_in(2) ? Shape() : operands[0].shape()), operands[0].shape()));
      return formula.operand(static_cast<int>(operands.size()) - 1, int64);
    };
    const int x = formula.cast(formula.operand(0, operands[0].type()), int64);
    const int product = formula.apply(ScalarOp::mul, x, term());
    const int is_negative =
        formula.apply(ScalarOp::less, x, formula.literal(Scalar::from_integer(int64, maker.below(2))));
    const int down = term();
    const int sum = formula.apply(ScalarOp::add, product, formula.apply(ScalarOp::select, is_negative, down, term()));
    formula.apply(ScalarOp::shift_right, sum, term());
    return std::vector{ir::apply(ir::Map{formula, operands[0].shape()}, operands)};
  };
  expect_like_reference(30, recipe, Data::extremes);
}

TEST(ByteContract, TakesEveryProductOfThoseGraphsBarThoseByOneNumber) {
  for (int seed = 0; seed < 100; ++seed) {
    ir::Tape tape;
    ir::Graph graph;
    Maker maker(seed, Data::extremes, graph, tape);
    graph.set_outputs((seed % 2 == 0 ? products : convolution)(maker));
    ir::lower(graph, [](const ir::Node&) { return false; });
    ir::rewrite(graph, std::array{rewrites::inline_numbers});
    ir::rewrite(graph, std::array{cpu::contract_bytes});
    for (const ir::Node* node : graph.schedule()) {
      if (node->as<ir::Contract>() == nullptr) continue;
      const auto is_number = [](Value factor) { return rewrites::uniform_value(factor).has_value(); };
      EXPECT_TRUE(std::ranges::any_of(node->operands, is_number)) << print(graph);
    }
  }
}

}  // namespace
}  // namespace weft::differential
