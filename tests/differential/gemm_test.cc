// Every gemm kernel that this processor has, forced in turn, and every kind of epilogue after every kind of step.
#include <gmock/gmock.h>

#include "backends/cpu/backend.h"
#include "differential/compare.h"
#include "differential/layers.h"
#include "harness/gemm_layer.h"
#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "weft/weft.hpp"

namespace weft::differential {
namespace {

using ir::ScalarOp;
using ir::Shape;
using ir::Value;

// All of these are exact on small integers. `y` is float32, and its channels lie along `axis`.
Value exact_epilogue(Maker& maker, Value y, int axis) {
  Shape channels(y.rank(), 1);
  channels[axis] = y.size(axis);
  Shape first_axis(y.rank(), 1);
  first_axis[0] = y.size(0);
  if (maker.one_in(3)) y = y * maker.tensor(float32, channels);
  if (maker.one_in(2))
    y = maker.one_in(3) ? y - maker.constant(float32, channels) : y + maker.tensor(float32, channels);
  if (maker.one_in(3)) y = y + maker.tensor(float32, y.shape());
  if (maker.one_in(3)) y = min(max(y, -20.0), 30.0);
  switch (maker.below(9)) {
    case 0:
      return y * min(max(y + 3.0, 0.0), 6.0) * 0.25;  // The sums are saved, as in hard-swish.
    case 1:
      return map(ScalarOp::abs, y * 0.5) - maker.tensor(float32, channels);
    case 2:
      return select(map(ScalarOp::less, {y, maker.of({0.0, 1.0})}), y * maker.tensor(float32, channels),
                    y);  // Leaky, or no chain.
    case 3:
      return y * maker.input(float32, first_axis);
    case 4:
      return cast(y, maker.of({float16, bfloat16}));
    case 5:
      return cast(map(ScalarOp::round_even, y * 0.125) + 3.0, maker.of({int8, uint8}));
    default:
      return y;
  }
}

// Rounding to int8 changes no integer where each span of a row has a term of 127.
harness::MakeTensor exact_inputs(Maker& maker, const cpu::GemmKernel& kernel) {
  return [&](DataType type, const Shape& shape) {
    const Value x = maker.input(type, shape);
    if (!kernel.quantizes_a) return x;
    const Value position = map(ScalarOp::bit_and, {cast(iota(maker.graph, shape, 1), int32), 15.0});
    return select(map(ScalarOp::equal, {position, 0.0}), 127.0, x);
  };
}

// The paired kernel takes no weights whose sums would be exact. The norms of its rows and columns multiply to 6,000 at
// most.
double tolerance_of(const cpu::GemmKernel& kernel) { return kernel.pairs_terms ? 1e-3 : 0; }

// The second gemv takes the panels in the other order.
TEST(RandomGraphs, GemvsOfOneMatrix) {
  expect_like_reference(4, [](Maker& maker) {
    const Value weights = maker.constant(float32, {20, maker.between(512, 1100)});
    const auto step = [&] { return contract(maker.input(float32, {1, 20}), "mk", weights, "kn", "mn"); };
    return std::vector{step(), step(), step()};
  });
}

class ForcedGemmKernel : public testing::TestWithParam<const cpu::Kernels*> {};

TEST_P(ForcedGemmKernel, RunsItsLayerAsTheReferenceDoes) {
  const cpu::GemmKernel& kernel = *GetParam()->forced_gemm;
  const Recipe recipe = [&](Maker& maker) {
    // Now and then K or M takes several blocks, or N several calls of a gemv.
    const int large = maker.below(6);
    const int64_t m = large == 0 ? maker.between(257, 300) : maker.of({int64_t{1}, maker.between(1, 40)});
    const int64_t n = 15 + maker.width(large == 1 ? 300 : 70);
    const bool is_deep = large == 2 && kernel.form != cpu::GemmForm::depthwise;
    const int64_t k = is_deep ? maker.of({544, 1100, 4200})
                              : maker.of({int64_t{32}, (kernel.pairs_terms ? 31 : 15) + maker.width(50)});
    const Value y = harness::gemm_layer(kernel, is_deep ? m % 8 + 1 : m, n, k, exact_inputs(maker, kernel),
                                        std::bind_front(&Maker::constant, &maker));
    return std::vector{kernel.pairs_terms || maker.one_in(4) ? y
                                                             : exact_epilogue(maker, cast(y, float32), y.rank() - 1)};
  };
  const Engine engine{kernel.precision == Precision::bf16 ? Precision::bf16 : Precision::standard, {}, GetParam()};
  constexpr int seeds = 16;
  for (int seed = 0; seed < seeds; ++seed)
    EXPECT_THAT(plan_of(recipe, engine, seed), testing::HasSubstr(kernel.name())) << seed;
  expect_like_reference(seeds, recipe, Data::integers,
                        {.absolute = tolerance_of(kernel), .precision = engine.precision, .kernels = GetParam()});
}

// Few columns, taps of odd and even lengths, and tiles that lie wholly in the padding.
TEST_P(ForcedGemmKernel, TakesNarrowConvolutions) {
  const Recipe recipe = [](Maker& maker) {
    const int64_t channels = maker.of({3, 16, 17});
    const Value x = channels_last_input(maker, {1, channels, maker.size(1, 9), 21});
    const ops::Conv2d op{Shape(4, 9), {}, ops::Integers{9, 9}};
    return std::vector{ir::apply(op, {x, maker.constant(float32, {maker.of({5, 8, 12, 16, 23, 40}), channels, 3, 3})})};
  };
  expect_like_reference(8, recipe, Data::integers, {.precision = Precision::standard, .kernels = GetParam()});
}

// It takes over the weights that it can read, as the float32 kernels do compressed ones, and leaves the others.
TEST_P(ForcedGemmKernel, DoesNoHarmToTheLayersOfOtherKernels) {
  for (const cpu::GemmKernel* other : GetParam()->gemms) {
    if (other->lanes != GetParam()->lanes) continue;
    const Recipe recipe = [&](Maker& maker) {
      return std::vector{harness::gemm_layer(*other, 2, 150, 20, exact_inputs(maker, *other),
                                             std::bind_front(&Maker::constant, &maker))};
    };
    expect_like_reference(1, recipe, Data::integers,
                          {.absolute = tolerance_of(*other), .precision = Precision::standard, .kernels = GetParam()});
  }
}

TEST(RandomGraphs, InfinitiesReachTheResultThroughCompressedWeights) {
  expect_like_reference(12,
                        [](Maker& maker) {
                          const auto input = [&](DataType type, const Shape& shape) {
                            const Value is_infinite = map(ScalarOp::equal, {iota(maker.graph, shape, 1), 5.0});
                            return select(is_infinite, INFINITY, maker.input(type, shape));
                          };
                          cpu::GemmKernel layout;
                          layout.b = maker.of({uint4, uint8});
                          return std::vector{harness::gemm_layer(layout, maker.between(1, 5), 40, 64, input,
                                                                 std::bind_front(&Maker::constant, &maker))};
                        },
                        Data::integers, {.precision = Precision::standard});
}

// 14 MB of them: the first have memory of their own, and the rest fill more than one slab.
TEST(RandomGraphs, PackedWeightsThatShareHugePages) {
  const auto recipe = [](Maker& maker) {
    const Value x = maker.input(float32, {1, 500});
    const Value weights = maker.constant(float32, {500, 520});
    std::vector<Value> results(14);
    for (int at = 0; at < 14; ++at) results[at] = contract(x, "mk", slice(weights, 1, at, 500), "kn", "mn");
    return results;
  };
  expect_like_reference(1, recipe, Data::integers, {.kernels = cpu::supported_kernels().front()});
}

std::vector<const cpu::Kernels*> forced_tables() {
  std::vector<const cpu::Kernels*> tables;
  for (const cpu::Kernels& table : cpu::forced_gemm_kernels()) tables.push_back(&table);
  return tables;
}

INSTANTIATE_TEST_SUITE_P(, ForcedGemmKernel, testing::ValuesIn(forced_tables()),
                         [](const auto& each) { return each.param->forced_gemm->name(); });

TEST(GemmKernelOption, TakesAKernelsNameAndListsThemForAnyOther) {
  EXPECT_NO_THROW(Context({.backend = "cpu", .backend_options = {{"gemm_kernel", "int8_gemm_portable"}}}));
  EXPECT_THAT(
      [] { Context({.backend = "cpu", .backend_options = {{"gemm_kernel", "fastest"}}}); },
      testing::ThrowsMessage<Error>(testing::ContainsRegex("no gemm kernel \"fastest\" here.*f32_gemm_portable")));
}

// The terms have more digits than float32 does.
TEST(Float64, Products) {
  const auto recipe = [](Maker& maker) {
    const bool convolves = maker.one_in(2);
    const Value x = convolves ? image(maker, 20, 9) : maker.tensor(float32, maker.shape(1 + maker.below(4), 900));
    const Value y = (convolves ? convolve : multiply)(maker, cast(x, float64) * (0x1p26 + 1));
    return std::vector{maker.one_in(2) ? y : y * 2.0 + maker.tensor(float64, y.shape())};
  };
  expect_like_reference(80, recipe);
  expect_same_at_any_thread_count(4, [](Maker& maker) {
    return std::vector{contract(maker.input(float64, {maker.size(100, 300), 90}), "mk",
                                maker.tensor(float64, {90, maker.width(100)}), "kn", "mn")};
  });
}

TEST(RandomGraphs, EpiloguesOfConvolutions) {
  expect_like_reference(90, [](Maker& maker) {
    const int64_t channels = maker.of({1, 3, 20, 40});
    const int64_t groups = maker.of({int64_t{1}, int64_t{1}, channels, channels % 2 == 0 ? int64_t{2} : 1});
    const int64_t outputs = groups == channels && groups > 1 ? groups : groups * maker.width(40);
    const int64_t side = maker.of({1, 3, 3, 2});
    const Value x = maker.tensor(float32, {maker.size(1, 2), channels, maker.size(3, 9), maker.of({5, 14, 30})});
    const ops::Conv2d op{.padding = Shape{side / 2, side / 2, side / 2, 0}, .groups = groups};
    return std::vector{exact_epilogue(
        maker, ir::apply(op, {x, maker.constant(float32, {outputs, channels / groups, side, side})}), 1)};
  });
}

// Fused or not, a function of the maps has the same kernel, and does not flush subnormals: sigmoid(-90) is 8e-40.
TEST(RandomGraphs, ActivationsInAnEpilogue) {
  for (const char* name : {"sigmoid", "tanh", "gelu", "exp", "hardSwish", "softplus"}) {
    const auto recipe = [&](Maker& maker) {
      const Value y = contract(maker.input(float32, {maker.size(1, 30), 4}), "mk",
                               maker.constant(float32, {4, maker.width(70)}), "kn", "mn");
      const Value shifted = y + maker.of({0.0, -90.0});
      const Value activated =
          maker.one_in(4) ? max(min(shifted * 0.25 + 0.5, 1.0), 0.0) : ir::apply(ops::elementwise(name), {shifted});
      return std::vector{maker.one_in(2) ? activated : activated * shifted};
    };
    expect_like_reference(
        8, recipe, Data::integers,
        {.ulps = 160, .absolute = name == std::string("gelu") ? 1e-6 : 0, .precision = Precision::standard});
  }
}

}  // namespace
}  // namespace weft::differential
