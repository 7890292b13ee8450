// What the builder says when it refuses a call, and that it accepts just what op_support_limits lists.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "base/data_type.h"
#include "base/format.h"
#include "harness/refusal.h"
#include "weft/graph_builder.h"

namespace weft {
namespace {

#define EXPECT_REFUSED(call, message) EXPECT_EQ(harness::refusal([&] { call; }), message)

class Refusals : public testing::Test {
 protected:
  Operand input(const std::vector<int64_t>& shape, DataType type = float32) {
    return builder.input(format("x{}", count_++), {type, shape});
  }

  Context context{{.backend = "reference"}};
  GraphBuilder builder{context};

 private:
  int count_ = 0;
};

TEST_F(Refusals, NameTheOperatorItsLabelTheOperandAndTheCause) {
  EXPECT_REFUSED(
      builder.conv2d(input({1, 32, 9, 9}), input({64, 8, 3, 3}), {.groups = 2, .label = "stem/conv"}),
      R"(conv2d "stem/conv": filter (float32[64,8,3,3]) has 8 input channels in each of 2 groups, but input )"
      "has 32; change groups or filterLayout so that they match");
  EXPECT_REFUSED(builder.exp(input({2}, int32), {.label = "a\n\"b\""}),
                 R"(exp "a\n\"b\"": input (int32[2]) must be float32 or float16)");
}

TEST_F(Refusals, OfOperands) {
  EXPECT_REFUSED(builder.add(input({2}), input({2}, float16)),
                 "add: b (float16[2]) must have the type of a (float32[2])");
  EXPECT_REFUSED(builder.add(input({2}), input({3})), "add: b (float32[3]) does not broadcast with a (float32[2])");
  EXPECT_REFUSED(builder.add(input({2}), Operand()), "add: the operand b is missing");
  EXPECT_REFUSED(builder.concat({}, 0), "concat: the operand inputs is missing");
  EXPECT_REFUSED(builder.concat({input({2, 3}), input({2, 4})}, 0),
                 "concat: inputs[1] (float32[2,4]) must match inputs[0] (float32[2,3]) on every axis but 0");
  EXPECT_REFUSED(builder.matmul(input({3}), input({3, 1})),
                 "matmul: a (float32[3]) has rank 1, but its rank must be from 2 to 8");
  EXPECT_REFUSED(
      builder.matmul(input({2, 3}), input({2, 3})),
      "matmul: axis 1 of a (float32[2,3]) and axis 0 of b (float32[2,3]) are multiplied, so must have one size");
  EXPECT_REFUSED(builder.layer_normalization(input({2, 3}), {.bias = input({2})}),
                 "layerNormalization: bias (float32[2]) must have the shape [3]");
  EXPECT_REFUSED(
      builder.quantize_linear(input({5}), input({2}), input({2}, int8)),
      "quantizeLinear: scale (float32[2]) does not divide input (float32[5]) into equal blocks along axis 0");
  EXPECT_REFUSED(builder.gru(input({2, 1, 3}), input({1, 12, 3}), input({1, 12, 3}), 2, 4),
                 "gru: recurrentWeight (float32[1,12,3]) must have the shape [1,12,4]");
  EXPECT_REFUSED(Operand().shape(), "the Operand is empty");
}

TEST_F(Refusals, OfOptions) {
  const Operand x = input({1, 1, 4, 4});
  EXPECT_REFUSED(builder.softmax(x, -1), "softmax: input (float32[1,1,4,4]) has no axis -1");
  EXPECT_REFUSED(builder.reduce_sum(x, {.axes = {2, 2}}), "reduceSum: axes is [2,2], which repeats axis 2");
  EXPECT_REFUSED(builder.clamp(x, {.min_value = 2, .max_value = 1}),
                 "clamp: minValue is 2, which is above maxValue, 1");
  EXPECT_REFUSED(builder.elu(x, {.alpha = INFINITY}), "elu: alpha is inf, but must be finite");
  EXPECT_REFUSED(builder.max_pool2d(x, {.padding = {1, 1}}), "maxPool2d: padding is [1,1], but must have length 4");
  EXPECT_REFUSED(builder.max_pool2d(x, {.strides = {1, 0}}),
                 "maxPool2d: strides is [1,0], but each entry must be 1 or more");
  EXPECT_REFUSED(builder.max_pool2d(x, {.window_dimensions = {2, 3}, .dilations = {1, 2}}),
                 "maxPool2d: the window spans 5, but axis 3 of input (float32[1,1,4,4]) has only 4 with its padding");
  EXPECT_REFUSED(builder.reshape(x, {5, Dimension()}),
                 "reshape: input (float32[1,1,4,4]) has 16 elements, which do not fill newShape, [5,-1]");
  EXPECT_REFUSED(builder.reshape(x, {-1}),
                 "reshape: the size -1 is negative; in reshape, Dimension() stands for what the others leave");
  EXPECT_REFUSED(builder.expand(x, {Dimension::free("n"), 1, 4, 4}),
                 R"(expand: no input or result has a dynamic dimension "n")");
  EXPECT_REFUSED(builder.slice(input({4}), {2}, {3}),
                 "slice: 3 elements from 2 go past the end of axis 0 of input (float32[4])");
  EXPECT_REFUSED(builder.pad(input({2}), {2}, {0}, {.mode = PaddingMode::reflection}),
                 "pad: axis 0 of input (float32[2]) is too short for reflection padding of 2");
  EXPECT_REFUSED(builder.split(x, 3, {.axis = 2}),
                 "split: axis 2 of input (float32[1,1,4,4]) does not divide into 3 equal parts");
}

TEST_F(Refusals, OfSizesThatAreEmptyOrTooLarge) {
  const Operand x = input({2});
  EXPECT_REFUSED(builder.input("x", {float32, {2, 0}}), R"(input "x": float32[2,0] has a size below 1)");
  EXPECT_REFUSED(builder.tile(x, {0}), "tile: the result: float32[0] has a size below 1");
  EXPECT_REFUSED(builder.tile(x, {1 << 30}), "tile: the result: float32[2147483648] has more than 2147483647 elements");
  EXPECT_REFUSED(builder.reshape(x, {1, 1, 1, 1, 1, 1, 1, 1, 2}),
                 "reshape: the result: float32[1,1,1,1,1,1,1,1,2] has more than 8 axes");
  EXPECT_REFUSED(builder.shape(input({})), "shape: the result: int64[0] has a size below 1");

  const Operand image = input({1, 1, 4, 4});
  constexpr int64_t huge = INT64_MAX;
  const std::pair<std::string, std::function<void()>> overflows[]{
      {"tile", [&] { builder.tile(x, {huge}); }},
      {"pad", [&] { builder.pad(x, {huge}, {huge}); }},
      {"slice", [&] { builder.slice(x, {huge}, {huge}); }},
      {"split", [&] { builder.split(x, {huge, huge, 4}); }},
      {"reshape", [&] { builder.reshape(x, {huge, huge, 2}); }},
      {"conv2d", [&] { builder.conv2d(image, image, {.dilations = {huge, 1}}); }},
      {"convTranspose2d", [&] { builder.conv_transpose2d(image, image, {.strides = {huge, 1}}); }},
      {"resample2d", [&] { builder.resample2d(image, {.scales = {1e38, 1}}); }},
      {"gruCell", [&] { builder.gru_cell(input({1, 1}), input({3, 1}), input({3, 1}), input({1, 1}), huge); }}};
  for (const auto& [name, call] : overflows) EXPECT_TRUE(harness::refusal(call).starts_with(name + ": ")) << name;
}

TEST_F(Refusals, OfCallsByName) {
  const std::vector<NamedOperand> x{{"input", input({1, 1, 4, 4})}};
  EXPECT_REFUSED(builder.apply("max_pool2d", x),
                 R"(there is no operator "max_pool2d"; names are WebNN's, such as "maxPool2d")");
  EXPECT_REFUSED(builder.apply("add", x), R"(add: there is no operand "input"; it has a, b)");
  EXPECT_REFUSED(builder.apply("relu", {x[0], x[0]}), "relu: input is given twice");
  EXPECT_REFUSED(builder.apply("softmax", x, {}, "head"), R"(softmax "head": axis is missing)");
  EXPECT_REFUSED(builder.apply("softmax", x, {{"axis", 1}, {"axis", 2}}), "softmax: axis is given twice");
  EXPECT_REFUSED(builder.apply("softmax", x, {{"axis", 1.5}}), "softmax: axis takes integers below 2^53, not 1.5");
  EXPECT_REFUSED(builder.apply("reduceSum", x, {{"keepdims", true}}),
                 R"(reduceSum: there is no option "keepdims"; it has axes, keepDimensions)");
  EXPECT_REFUSED(builder.apply("reduceSum", x, {{"axes", 1}}), "reduceSum: axes takes a list");
  EXPECT_REFUSED(builder.apply("maxPool2d", x, {{"layout", "NHWC"}}), "maxPool2d: layout takes one of nchw, nhwc");
}

// WebNN has the call accepted, but gives it no meaning.
TEST_F(Refusals, OfUnequalGroupsComeWhenTheGraphIsBuilt) {
  const Operand y = builder.conv_transpose2d(input({1, 1, 5, 5}), input({1, 1, 3, 3}), {.groups = 3, .label = "up"});
  EXPECT_REFUSED(builder.build({{"y", y}}),
                 R"(build: convTranspose2d "up": axis 0 of filter (float32[1,1,3,3]) does not divide into 3 groups)");
}

TEST_F(Refusals, AgreeWithTheSupportLimits) {
  const SupportLimits limits = context.op_support_limits();
  EXPECT_GE(limits.operators.size(), 95 + 3);
  for (const OperatorLimits& op : limits.operators) {
    const OperandLimits& first = op.operands[0];
    const auto complaint = [&](DataType type, int rank) {
      return harness::refusal(
          [&] { builder.apply(op.name, {{first.name, input(std::vector<int64_t>(rank, 1), type)}}); });
    };
    // The first operand is checked first, so any other complaint means that it has passed.
    for (const DataType type : limits.input.data_types) {
      const std::string operand = format("{}: {} ({}{})", op.name, first.name, type, std::vector(first.min_rank, 1));
      EXPECT_EQ(complaint(type, first.min_rank).starts_with(operand + " must be"),
                std::ranges::count(first.data_types, type) == 0)
          << operand;
    }
    for (int rank = 0; rank <= limits.input.max_rank; ++rank) {
      EXPECT_EQ(complaint(first.data_types[0], rank).find("its rank must be") != std::string::npos,
                rank < first.min_rank || rank > first.max_rank)
          << op.name << " at rank " << rank;
    }
  }
  for (const DataType type : all_data_types) {
    EXPECT_EQ(harness::refusal([&] { input({}, type); }) == "(accepted)",
              std::ranges::count(limits.input.data_types, type) == 1);
  }
}

}  // namespace
}  // namespace weft
