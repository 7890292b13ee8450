// Random graphs that are large enough, and of the types, to reach the tiled kernels in every form. They run on
// WEFT_TEST_BACKEND.
#include <gtest/gtest.h>

#include "differential/compare.h"
#include "harness/backends.h"
#include "ops/attention.h"
#include "ops/convolution.h"
#include "ops/matrix.h"

namespace weft::differential {
namespace {

using ir::Value;

class GpuKernels : public testing::Test {
 protected:
  void SetUp() override {
    if (harness::chosen_backend().empty()) GTEST_SKIP() << "skipped: WEFT_TEST_BACKEND names no device";
  }
};

// Mostly whole vectors, which are copied asynchronously.
int64_t side_of(Maker& maker, int64_t most) {
  return maker.one_in(3) ? maker.between(1, most) : 8 * maker.between(1, most / 8);
}

// Sums of up to 256 are exact in bfloat16 too.
Value finished(Maker& maker, Value sums, DataType type) {
  if (maker.one_in(2)) sums = max(sums + cast(maker.constant(type, {sums.shape().back()}), float32), -5.0);
  return maker.one_in(2) ? sums : cast(map(ir::ScalarOp::rem, {sums, 128.0}), type);
}

TEST_F(GpuKernels, MultiplyInEveryTilingTypeAndLayout) {
  expect_like_reference(240, [](Maker& maker) {
    const DataType type = maker.of({float32, float16, float16, bfloat16});
    const auto factor = [&](ir::Dim rows, ir::Dim columns, bool is_constant) {
      const bool is_transposed = maker.one_in(2);
      const ir::Shape shape = is_transposed ? ir::Shape{columns, rows} : ir::Shape{rows, columns};
      const Value stored = is_constant ? maker.constant(type, shape) : maker.input(type, shape);
      return cast(is_transposed ? transpose(stored, {1, 0}) : stored, float32);
    };
    const int64_t depth = side_of(maker, maker.one_in(3) ? 1200 : 160);
    const Value left = factor(maker.one_in(2) ? maker.size(1, 150) : side_of(maker, 150), depth, false);
    const Value right = factor(depth, side_of(maker, depth > 160 ? 40 : 150), maker.one_in(2));
    return std::vector{finished(maker, ir::apply(ops::Matmul{}, {left, right}), type)};
  });
}

TEST_F(GpuKernels, ConvolveChannelsLastImages) {
  expect_like_reference(120, [](Maker& maker) {
    const DataType type = maker.of({float32, float16});
    const int64_t channels = maker.of({3, 8, 20, 64, 128});
    const int64_t taps = maker.of({1, 3});
    const int64_t stride = maker.between(1, 2);
    const ops::Conv2d convolution{
        .padding = ir::Shape(4, taps / 2), .strides = {{stride, stride}}, .input_layout = InputLayout::nhwc};
    const Value image = maker.input(type, {maker.size(1, 2), maker.size(3, 9), maker.between(3, 9), channels});
    const Value filter = maker.constant(type, {side_of(maker, 40), channels, taps, taps});
    return std::vector{finished(maker, ir::apply(convolution, {cast(image, float32), cast(filter, float32)}), type)};
  });
}

// With its weights rounded, a result errs by about one rounding of the largest value, beside its own.
TEST_F(GpuKernels, AttendInFloat16) {
  const auto recipe = [](Maker& maker) {
    const int64_t shared = maker.between(1, 2);
    const ir::Dim queries = maker.one_in(2) ? 1 : maker.size(2, 90);
    const ir::Dim keys = maker.one_in(2) ? maker.size(1, 300) : side_of(maker, 300);
    const int64_t features = maker.of({8, 20, 32, 64, 80, 128, 256});
    const auto heads = [&](int64_t count, ir::Dim tokens) {
      return cast(maker.tensor(float16, {count, tokens, features}), float32);
    };
    const Value query = heads(shared * maker.of({1, 3}), queries);
    ops::Scores scores(query, heads(shared, keys));
    scores.apply(ir::ScalarOp::mul, 0.125);
    if (maker.one_in(2)) scores.apply(ir::ScalarOp::add, cast(maker.input(float16, {keys}), float32));
    if (maker.one_in(3)) scores.limit_keys({}, iota(maker.graph, {queries}, 0) + 70.0);
    return std::vector{cast(scores.attend(heads(shared, keys)), float16)};
  };
  expect_like_reference(60, recipe, Data::reals, {.absolute = 4e-3, .precision = Precision::standard});
}

}  // namespace
}  // namespace weft::differential
