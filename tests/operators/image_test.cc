// Matrix products, convolution, pooling and resampling.
#include <cstdint>

#include "operators/fixture.h"

namespace weft {
namespace {

TEST_P(Operators, Matmul) {
  for (const DataType type : types_of("matmul")) {
    expect(builder.matmul(given(type, {2, 3}, counting(6)), weights(type, {3, 2}, counting(6))), type, {2, 2},
           {22, 28, 49, 64});
    const Operand rows = given(type, {2, 1, 1, 1, 1, 1, 1, 2}, {1, 2, 3, 4});
    expect(builder.matmul(rows, weights(type, {3, 2, 1}, {1, 0, 0, 1, 1, 1})), type, {2, 1, 1, 1, 1, 3, 1, 1},
           {1, 2, 3, 3, 4, 7});
  }
}

TEST_P(Operators, Gemm) {
  for (const DataType type : types_of("gemm")) {
    const Operand a = given(type, {2, 2}, {1, 2, 3, 4});
    const Operand b = weights(type, {2, 2}, {1, 10, 0, 1});
    expect(builder.gemm(a, b), type, {2, 2}, {1, 12, 3, 34});
    expect(builder.gemm(a, b, {.a_transpose = true}), type, {2, 2}, {1, 13, 2, 24});
    expect(builder.gemm(a, b, {.c = weights(type, {}, {1}), .b_transpose = true}), type, {2, 2}, {22, 3, 44, 5});
    expect(builder.gemm(a, b, {.c = weights(type, {2, 1}, {2, 4}), .alpha = 2, .beta = -0.5}), type, {2, 2},
           {1, 23, 4, 66});
  }
}

TEST_P(Operators, Conv2dSlidesItsWindow) {
  for (const DataType type : types_of("conv2d")) {
    const Operand x = given(type, {1, 1, 3, 3}, counting(9));
    // Each element, and ten times its neighbour down and to the right.
    const Operand filter = weights(type, {1, 1, 2, 2}, {1, 0, 0, 10});
    expect(builder.conv2d(x, filter), type, {1, 1, 2, 2}, {51, 62, 84, 95});
    expect(builder.conv2d(x, filter, {.dilations = {2, 1}}), type, {1, 1, 1, 2}, {81, 92});
    expect(builder.conv2d(x, filter, {.padding = {1, 0, 0, 1}, .strides = {2, 1}, .bias = weights(type, {1}, {100})}),
           type, {1, 1, 2, 3}, {120, 130, 100, 184, 195, 106});
  }
}

// In every layout, output channel o is filter[o][0] * x[0] + filter[o][1] * x[1] with filter = {{1, 2}, {3, 4}}, and
// the filter's second column is zero.
TEST_P(Operators, Conv2dLayouts) {
  using enum Conv2dFilterLayout;
  const Operand planar = given(float32, {1, 2, 1, 3}, {1, 2, 9, 10, 20, 9});
  const Operand interleaved = given(float32, {1, 1, 3, 2}, {1, 10, 2, 20, 9, 9});
  const std::pair<Conv2dFilterLayout, Operand> filters[]{
      {oihw, weights(float32, {2, 2, 1, 2}, {1, 0, 2, 0, 3, 0, 4, 0})},
      {hwio, weights(float32, {1, 2, 2, 2}, {1, 3, 2, 4, 0, 0, 0, 0})},
      {ohwi, weights(float32, {2, 1, 2, 2}, {1, 2, 0, 0, 3, 4, 0, 0})},
      {ihwo, weights(float32, {2, 1, 2, 2}, {1, 3, 0, 0, 2, 4, 0, 0})}};
  for (const auto& [layout, filter] : filters) {
    expect(builder.conv2d(planar, filter, {.filter_layout = layout}), float32, {1, 2, 1, 2}, {21, 42, 43, 86});
    expect(builder.conv2d(interleaved, filter, {.input_layout = InputLayout::nhwc, .filter_layout = layout}), float32,
           {1, 1, 2, 2}, {21, 43, 42, 86});
  }
}

TEST_P(Operators, ConvolutionInGroups) {
  const Operand x = given(float32, {1, 4, 1, 1}, {1, 10, 100, 1000});
  expect(builder.conv2d(x, weights(float32, {2, 2, 1, 1}, counting(4)), {.groups = 2}), float32, {1, 2, 1, 1},
         {21, 4300});
  expect(builder.conv2d(x, weights(float32, {8, 1, 1, 1}, counting(8)), {.groups = 4}), float32, {1, 8, 1, 1},
         {1, 2, 30, 40, 500, 600, 7000, 8000});
  expect(builder.conv_transpose2d(x, weights(float32, {4, 2, 1, 1}, counting(8)), {.groups = 2}), float32, {1, 4, 1, 1},
         {31, 42, 7500, 8600});
}

TEST_P(Operators, ConvTranspose2dStampsItsFilter) {
  for (const DataType type : types_of("convTranspose2d")) {
    const Operand x = given(type, {1, 1, 1, 2}, {1, 10});
    const Operand filter = weights(type, {1, 1, 1, 3}, {1, 2, 3});
    const auto expect_row = [&](const ConvTranspose2dOptions& options, const Numbers& row,
                                Place place = Place::current()) {
      expect(builder.conv_transpose2d(x, filter, options), type, {1, 1, 1, std::ssize(row)}, row, place);
    };
    expect_row({}, {1, 12, 23, 30});
    expect_row({.strides = {1, 2}}, {1, 2, 13, 20, 30});
    expect_row({.strides = {1, 4}}, {1, 2, 3, 0, 10, 20, 30});
    expect_row({.dilations = {1, 2}}, {1, 10, 2, 20, 3, 30});
    expect_row({.strides = {1, 2}, .dilations = {1, 2}}, {1, 0, 12, 0, 23, 0, 30});
    expect_row({.padding = {0, 0, 1, 2}, .strides = {1, 2}}, {2, 13});
    expect_row({.strides = {1, 2}, .output_padding = {0, 1}, .bias = weights(type, {1}, {5})}, {6, 7, 18, 25, 35, 5});
    expect_row({.padding = {0, 0, 0, 1}, .strides = {1, 2}, .output_sizes = {1, 5}}, {1, 2, 13, 20, 30});
  }
}

// Input channel i adds filter[i][o] times itself to the first row of output channel o, with filter = {{1, 2}, {3, 4}}.
TEST_P(Operators, ConvTranspose2dLayouts) {
  using enum ConvTranspose2dFilterLayout;
  const std::pair<ConvTranspose2dFilterLayout, Operand> filters[]{
      {iohw, weights(float32, {2, 2, 2, 1}, {1, 0, 2, 0, 3, 0, 4, 0})},
      {hwoi, weights(float32, {2, 1, 2, 2}, {1, 3, 2, 4, 0, 0, 0, 0})},
      {ohwi, weights(float32, {2, 2, 1, 2}, {1, 3, 0, 0, 2, 4, 0, 0})}};
  for (const auto& [layout, filter] : filters) {
    expect(builder.conv_transpose2d(given(float32, {1, 2, 1, 1}, {1, 10}), filter, {.filter_layout = layout}), float32,
           {1, 2, 2, 1}, {31, 0, 42, 0});
    expect(builder.conv_transpose2d(given(float32, {1, 1, 1, 2}, {1, 10}), filter,
                                    {.input_layout = InputLayout::nhwc, .filter_layout = layout}),
           float32, {1, 2, 1, 2}, {31, 42, 0, 0});
  }
}

TEST_P(Operators, MaxPool2d) {
  for (const DataType type : types_of("maxPool2d")) {
    const Operand x = given(type, {1, 1, 3, 3}, counting(9));
    expect(builder.max_pool2d(x), type, {1, 1, 1, 1}, {9});
    expect(builder.max_pool2d(x, {.layout = InputLayout::nhwc}), type, {1, 1, 1, 3}, {7, 8, 9});
    expect(builder.max_pool2d(x, {.window_dimensions = {2, 2}, .dilations = {1, 2}}), type, {1, 1, 2, 1}, {6, 9});
    expect(builder.max_pool2d(x, {.window_dimensions = {2, 2}, .strides = {2, 2}}), type, {1, 1, 1, 1}, {5});
    expect(builder.max_pool2d(x, {.window_dimensions = {2, 2}, .strides = {2, 2}, .output_sizes = {2, 2}}), type,
           {1, 1, 2, 2}, {5, 6, 8, 9});
  }
}

TEST_P(Operators, PaddingNeverCountsInAPool) {
  // The first window holds only padding.
  const Pool2dOptions padded{.window_dimensions = {1, 2}, .padding = {0, 0, 2, 1}};
  for (const DataType type : types_of("averagePool2d")) {
    const Operand x = given(type, {1, 1, 1, 2}, {-3, -4});
    expect(builder.max_pool2d(x, padded), type, {1, 1, 1, 4}, {-infinity, -3, -3, -4});
    expect(builder.average_pool2d(x, padded), type, {1, 1, 1, 4}, {0, -3, -3.5, -4});
    expect(builder.l2_pool2d(x, padded), type, {1, 1, 1, 4}, {0, 3, 5, 4});
    const Pool2dOptions overhanging{
        .window_dimensions = {2, 2}, .strides = {2, 2}, .output_shape_rounding = RoundingType::ceil};
    expect(builder.average_pool2d(given(type, {1, 1, 3, 3}, counting(9)), overhanging), type, {1, 1, 2, 2},
           {3, 4.5, 7.5, 9});
  }
  expect(builder.max_pool2d(given(int8, {1, 1, 1, 2}, {-3, -4}), padded), int8, {1, 1, 1, 4}, {-128, -3, -3, -4});
  expect(builder.max_pool2d(given(float32, {1, 1, 1, 2}, {not_a_number, 1}), padded), float32, {1, 1, 1, 4},
         {-infinity, not_a_number, not_a_number, 1});
}

TEST_P(Operators, StepsThatAreNeverTakenMayBeHuge) {
  constexpr int64_t huge = UINT32_MAX;
  const Operand x = given(float32, {1, 1, 2, 2}, counting(4));
  const Operand two = weights(float32, {1, 1, 1, 1}, {2});
  expect(builder.conv2d(x, two, {.strides = {huge, huge}}), float32, {1, 1, 1, 1}, {2});
  expect(builder.conv2d(x, two, {.dilations = {huge, huge}}), float32, {1, 1, 2, 2}, {2, 4, 6, 8});
  expect(builder.conv_transpose2d(two, x, {.strides = {huge, huge}}), float32, {1, 1, 2, 2}, {2, 4, 6, 8});
  expect(builder.conv_transpose2d(x, two, {.dilations = {huge, huge}}), float32, {1, 1, 2, 2}, {2, 4, 6, 8});
  expect(builder.max_pool2d(x, {.window_dimensions = {1, 2}, .strides = {huge, huge}}), float32, {1, 1, 1, 1}, {2});
  expect(builder.slice(x, {0, 0, 1, 0}, {1, 1, 1, 2}, {.strides = Sizes(4, huge)}), float32, {1, 1, 1, 1}, {3});
}

TEST_P(Operators, Resample2d) {
  constexpr InterpolationMode linear = InterpolationMode::linear;
  for (const DataType type : types_of("resample2d")) {
    const Operand x = given(type, {1, 1, 2, 2}, {0, 4, 8, 12});
    expect(builder.resample2d(x, {.scales = {1, 2}}), type, {1, 1, 2, 4}, {0, 0, 4, 4, 8, 8, 12, 12});
    expect(builder.resample2d(x, {.mode = linear, .sizes = {1, 4}}), type, {1, 1, 1, 4}, {4, 5, 7, 8});
    // Ties go down.
    expect(builder.resample2d(x, {.sizes = {3, 1}, .axes = {3, 0}}), type, {1, 1, 2, 3}, {0, 0, 4, 8, 8, 12});
    // The size is rounded down to 2, and that decides where to sample.
    expect(builder.resample2d(x, {.mode = linear, .scales = {1.25, 1.25}}), type, {1, 1, 2, 2}, {0, 4, 8, 12});
  }
  // 0.5 and 1.5 round to even.
  expect(builder.resample2d(given(uint8, {1, 1, 1, 2}, {0, 2}), {.mode = linear, .scales = {1, 2}}), uint8,
         {1, 1, 1, 4}, {0, 0, 2, 2});
}

}  // namespace
}  // namespace weft
