// The kernels that round activations to int8, each forced in turn, and the float32 kernels on the same weights.
#include <gmock/gmock.h>

#include "backends/cpu/kernels/gemm/kernel.h"
#include "differential/compare.h"
#include "ir/build.h"
#include "ops/block_codes.h"
#include "ops/matrix.h"

namespace weft::differential {
namespace {

using ir::Shape;
using ir::Value;

Value numbers(Maker& maker, DataType type, const std::vector<int64_t>& shape, FunctionRef<double(int64_t)> number) {
  return literal(maker.graph, Constant::generate({type, {shape.begin(), shape.end()}},
                                                 [&](int64_t at) { return Scalar::from_real(float64, number(at)); }));
}

// Codes of the whole range, or all the largest. Scales of 2^-30 are no float16.
Value quantized_weights(Maker& maker, int bits, int64_t n, int64_t k, bool allows_int8) {
  const int64_t block = maker.of({16, 32, 32, 48, 64, 128, 256});
  const int64_t blocks = divide_up(k, block);
  const int least = maker.one_in(4) ? 255 : 0;
  const Value codes =
      numbers(maker, uint8, {n, blocks * block * bits / 8}, [&](int64_t) { return maker.between(least, 255); });
  const DataType type = maker.of({float16, float32, float32});
  const double unit = maker.of({1.0, 0x1p-24, type == float32 ? 0x1p-30 : 0x1p-14});
  const Value scales = numbers(maker, type, {n, blocks}, [&](int64_t) { return unit * maker.of({-2, -1, 0, 1, 2}); });
  const Value zeros = maker.one_in(2) ? Value()
                                      : numbers(maker, maker.of({uint8, uint8, type}), {n, blocks},
                                                [&](int64_t) { return maker.below(1 << bits); });
  return transpose(ir::apply(ops::DequantizeBlocks{bits, k, allows_int8}, {codes, scales, zeros}), {1, 0});
}

// Whole numbers that reach 127 in each span, so that rounding changes none. Sometimes all do.
Value exact_activations(Maker& maker, const Shape& shape) {
  const int64_t k = shape.back().example();
  const bool is_extreme = maker.one_in(3);
  const double sign = maker.of({-1, 1});
  const Value kept = numbers(maker, float32, {k}, [&](int64_t at) { return is_extreme || at % 16 == 0 ? 0 : 40; });
  return maker.input(float32, shape) * kept + numbers(maker, float32, {k}, [&](int64_t at) {
           return is_extreme || at % 16 == 0 ? 127 * sign : static_cast<double>(maker.between(-7, 7));
         });
}

// With K below 256 every sum is a whole number of units below 2^24.
Recipe exact_layer(int bits, bool allows_int8) {
  return [=](Maker& maker) {
    const int64_t k = maker.of({int64_t{224}, maker.between(16, 255)});
    const Value weights = quantized_weights(maker, bits, 15 + maker.width(maker.one_in(3) ? 600 : 80), k, allows_int8);
    const Shape shape = maker.one_in(3) ? Shape{1, 1, k} : Shape{maker.of({1, 2}), maker.size(1, 37), k};
    return std::vector{ir::apply(ops::Matmul{}, {exact_activations(maker, shape), weights})};
  };
}

class Int8Activations : public testing::TestWithParam<const cpu::Kernels*> {
 protected:
  static const cpu::GemmKernel& kernel() { return *GetParam()->forced_gemm; }
  static Engine engine(Precision precision = Precision::standard) { return {precision, {}, GetParam()}; }
};

TEST_P(Int8Activations, SumsCodesOfTheWholeRangeExactly) {
  const Recipe recipe = exact_layer(bit_width(kernel().b), true);
  constexpr int seeds = 24;
  for (int seed = 0; seed < seeds; ++seed)
    EXPECT_THAT(plan_of(recipe, engine(), seed), testing::HasSubstr(kernel().name())) << seed;
  expect_like_reference(seeds, recipe, Data::integers, {.precision = Precision::standard, .kernels = GetParam()});
}

TEST_P(Int8Activations, RunsOnlyWhereTheModelAndThePrecisionAllowIt) {
  const int bits = bit_width(kernel().b);
  EXPECT_THAT(plan_of(exact_layer(bits, false), engine()), testing::Not(testing::HasSubstr("a8_gem")));
  EXPECT_THAT(plan_of(exact_layer(bits, true), engine(Precision::strict)), testing::Not(testing::HasSubstr("a8_gem")));
}

// The second row has one such term, and the others must not notice.
TEST_P(Int8Activations, KeepsWhatIsNotFinite) {
  const auto recipe = [](Maker& maker) {
    const int64_t k = 70;
    const int64_t at = k + maker.below(k);
    const double odd = maker.of({INFINITY, -INFINITY, NAN});
    const Value x = exact_activations(maker, {3, k}) +
                    numbers(maker, float32, {3, k}, [&](int64_t each) { return each == at ? odd : 0; });
    const Value y = ir::apply(ops::Matmul{}, {x, quantized_weights(maker, bit_width(kernel().b), 20, k, true)});
    return std::vector{y * 0.0 + y};  // An infinity becomes NaN.
  };
  EXPECT_THAT(plan_of(recipe, engine()), testing::HasSubstr(kernel().name()));
  expect_like_reference(8, recipe, Data::integers, {.precision = Precision::standard, .kernels = GetParam()});
}

std::vector<const cpu::Kernels*> quantizing_tables() {
  std::vector<const cpu::Kernels*> tables;
  for (const cpu::Kernels& table : cpu::forced_gemm_kernels()) {
    if (table.forced_gemm->quantizes_a) tables.push_back(&table);
  }
  return tables;
}

INSTANTIATE_TEST_SUITE_P(, Int8Activations, testing::ValuesIn(quantizing_tables()),
                         [](const auto& each) { return each.param->forced_gemm->name(); });

TEST(RandomGraphs, BlockQuantizedWeightsByFloat32) {
  for (const int bits : {4, 8})
    expect_like_reference(20, exact_layer(bits, false), Data::integers, {.precision = Precision::standard});
}

// bfloat16 holds a code less its zero point, a power of two times that, and whole numbers up to 256.
TEST(RandomGraphs, BlockQuantizedWeightsAsBfloat16) {
  for (const int bits : {4, 8})
    expect_like_reference(8, exact_layer(bits, false), Data::integers, {.precision = Precision::bf16});
}

TEST(Int8ActivationPlans, FewRowsTakeTheGemvAndManyTheGemm) {
  const auto is_vector_kernel = [](const cpu::GemmKernel* kernel) {
    return kernel->quantizes_a && kernel->lanes == Engine().kernels->lanes && kernel->lanes > 1;
  };
  if (std::ranges::none_of(Engine().kernels->gemms, is_vector_kernel))
    GTEST_SKIP() << "skipped: this processor has no such kernel";
  for (const int bits : {4, 8}) {
    for (const int64_t rows : {1, 100}) {
      const auto recipe = [&](Maker& maker) {
        return std::vector{ir::apply(
            ops::Matmul{}, {maker.input(float32, {rows, 256}), quantized_weights(maker, bits, 256, 256, true)})};
      };
      EXPECT_THAT(plan_of(recipe), testing::HasSubstr(rows == 1 ? "a8_gemv" : "a8_gemm"));
    }
  }
}

TEST(RandomGraphs, Int8ActivationsAtAnyThreadCount) {
  expect_same_at_any_thread_count(12, [](Maker& maker) {
    const int64_t k = maker.between(200, 700);
    const Value weights = quantized_weights(maker, maker.of({4, 8}), maker.of({20, 100, 500}), k, true);
    return std::vector{ir::apply(ops::Matmul{}, {maker.input(float32, {maker.of({1, 3, 70, 270}), k}), weights})};
  });
}

}  // namespace
}  // namespace weft::differential
