// The paired gemm, forced on each instruction set that has it: how accurate it is, and where it gives way.
#include <gmock/gmock.h>

#include "backends/cpu/kernels/gemm/kernel.h"
#include "differential/compare.h"
#include "differential/layers.h"
#include "ops/convolution.h"

namespace weft::differential {
namespace {

using ir::ScalarOp;
using ir::Value;
using testing::HasSubstr;
using testing::Not;

class PairedGemm : public testing::Test {
 protected:
  void SetUp() override {
    for (const cpu::Kernels& kernels : cpu::forced_gemm_kernels()) {
      if (kernels.forced_gemm->pairs_terms) tables_.push_back(&kernels);
    }
    if (tables_.empty()) GTEST_SKIP() << "skipped: this processor has no such kernel";
  }

  void expect_plan(const Recipe& recipe, const testing::Matcher<std::string>& matcher,
                   Precision precision = Precision::standard) {
    for (const cpu::Kernels* kernels : tables_)
      EXPECT_THAT(plan_of(recipe, {precision, {}, kernels}, 0, Data::reals), matcher);
  }

  void expect_near_reference(int seeds, const Recipe& recipe, double ulps, double absolute) {
    expect_plan(recipe, HasSubstr("paired"));
    for (const cpu::Kernels* kernels : tables_)
      expect_like_reference(seeds, recipe, Data::reals, {ulps, absolute, Precision::standard, {}, kernels});
  }

  std::vector<const cpu::Kernels*> tables_;
};

Value product(Value a, Value b) { return contract(a, "mk", b, "kn", "mn"); }
Value is(Value x, double number) { return map(ScalarOp::equal, {x, number}); }
Value position(Value x, int axis) { return cast(iota(x.graph(), x.shape(), axis), float32); }

// Without structure, and of magnitudes up to 1.
Value varied(Value x) { return map(ScalarOp::sin, x * 100.0 + position(x, x.rank() > 2 ? 1 : 0) * 0.77); }
Value weights(Maker& maker, int64_t k, int64_t n) { return varied(maker.constant(float32, {k, n})); }

std::vector<Value> finished_product(Maker& maker) {
  const int64_t k = maker.of({48, 100, 480, 1000});
  const Value y =
      product(varied(maker.input(float32, {maker.size(1, 70), k})), weights(maker, k, 4 + maker.width(210)));
  const Value shifted = y + maker.constant(float32, {y.size(1)}) + maker.input(float32, y.shape());
  return {maker.one_in(2) ? max(shifted, 0.0) : map(ScalarOp::abs, shifted)};
}

// The norms of a row and a column multiply to 500 at most.
TEST_F(PairedGemm, ErrsByAMillionthOfTheNorms) { expect_near_reference(24, finished_product, 0, 1e-4); }

// A chain of multiply-adds errs by about 1e-5 here.
TEST_F(PairedGemm, IsAsAccurateForRowsOfOneSign) {
  const auto recipe = [](Maker& maker) {
    return std::vector{product(varied(maker.input(float32, {24, 480})) * 0.1 + 0.9, weights(maker, 480, 48))};
  };
  expect_near_reference(4, recipe, 0, 5e-5);
}

TEST_F(PairedGemm, TakesConvolutionsWithPaddingAndGroups) {
  const auto recipe = [](Maker& maker) {
    const int64_t groups = maker.of({1, 2});
    const Value x = channels_last_input(maker, {1, 20 * groups, maker.size(3, 12), 11});
    const ops::Conv2d op{ir::Shape(4, 1), ops::Integers{2, 2}, {}, groups};
    return std::vector{ir::apply(op, {varied(x), varied(maker.constant(float32, {24 * groups, 20, 3, 3}))})};
  };
  expect_near_reference(6, recipe, 0, 3e-5);
}

// Any number of terms may be left after the last six.
TEST_F(PairedGemm, TakesEveryLengthOfK) {
  for (const int64_t k : {33, 48, 49, 65, 66, 67, 68, 69, 70, 95, 127}) {
    const auto recipe = [&](Maker& maker) {
      return std::vector{product(varied(maker.input(float32, {13, k})), weights(maker, k, 40))};
    };
    expect_near_reference(1, recipe, 0, 3e-5);
  }
}

// A block along K is whole taps, and so may be longer than the kernel asks for.
TEST_F(PairedGemm, TakesDeepTaps) {
  const auto recipe = [](Maker& maker) {
    const Value x = channels_last_input(maker, {1, 300, 6, 7});
    const ops::Conv2d op{ir::Shape(4, 1), ops::Integers{2, 2}};
    return std::vector{ir::apply(op, {varied(x), varied(maker.constant(float32, {70, 300, 3, 3}))})};
  };
  expect_near_reference(1, recipe, 0, 4e-4);
}

// Each is scaled over many orders of magnitude, and the result is scaled back.
TEST_F(PairedGemm, IsAsAccurateForRowsAndColumnsOfAnyScale) {
  const auto recipe = [](Maker& maker) {
    const auto scale = [](Value x, int axis, double step) {
      return map(ScalarOp::exp, (position(x, axis) - 12.0) * step);
    };
    const Value a = varied(maker.input(float32, {24, 100}));
    const Value b = weights(maker, 100, 24);
    const Value y = product(a * scale(a, 0, 4), b * scale(b, 1, 0.75));
    return std::vector{y / scale(y, 0, 4) / scale(y, 1, 0.75)};
  };
  expect_near_reference(3, recipe, 0, 2e-5);
}

// Such rows select a row of the weights, or give zeros, infinities and NaN.
TEST_F(PairedGemm, IsExactForRowsOfOneTermOrNone) {
  const auto recipe = [](Maker& maker) {
    const Value x = maker.input(float32, {30, 100});
    const Value term = select(is(position(x, 0), 7), INFINITY, select(is(position(x, 0), 9), x * 0.0, x));
    return std::vector{
        product(select(is(position(x, 0) - position(x, 1), 0), term, 0.0), maker.constant(float32, {100, 40}))};
  };
  expect_near_reference(3, recipe, 0, 0);
}

TEST_F(PairedGemm, KeepsAnInfinityToItsOwnRow) {
  const auto recipe = [](Maker& maker) {
    const Value x = varied(maker.input(float32, {30, 600}));
    return std::vector{
        product(select(is(position(x, 0) * position(x, 1), 2500), INFINITY, x), weights(maker, 600, 40))};
  };
  expect_near_reference(2, recipe, 0, 1e-4);
}

TEST_F(PairedGemm, LeavesWeightsWithStructureAndStrictPrecisionAlone) {
  const auto with = [](Value (*alter)(Value)) -> Recipe {
    return [=](Maker& maker) {
      return std::vector{product(maker.input(float32, {64, 96}), alter(weights(maker, 96, 64)))};
    };
  };
  const Recipe trained = with([](Value w) { return w; });
  expect_plan(trained, HasSubstr("paired"));
  expect_plan(trained, Not(HasSubstr("paired")), Precision::strict);
  for (const Recipe& recipe :
       {with([](Value w) { return map(ScalarOp::abs, w); }),
        with([](Value w) { return map(ScalarOp::round_even, w * 50.0); }), with([](Value w) { return w * 1e-30; }),
        with([](Value w) { return select(map(ScalarOp::less, {position(w, 0), position(w, 1)}), 0.0, w); })})
    expect_plan(recipe, Not(HasSubstr("paired")));
}

// Those are kept for dot products, and so have been neither checked nor measured.
TEST_F(PairedGemm, LeavesWeightsOfFewColumnsAlone) {
  const auto recipe = [](Maker& maker) {
    return std::vector{product(maker.input(float32, {64, 256}), weights(maker, 256, 4))};
  };
  expect_plan(recipe, Not(HasSubstr("paired")));
  expect_like_reference(1, recipe, Data::reals, {0, 1e-4, Precision::standard});
}

// The weights' scales join the model's own in the epilogue.
TEST_F(PairedGemm, KeepsAScaleThatIsNotConstant) {
  const auto recipe = [](Maker& maker) {
    const Value y = product(varied(maker.input(float32, {20, 100})), weights(maker, 100, 90));
    return std::vector{y * varied(maker.input(float32, {90}))};
  };
  expect_plan(recipe, HasSubstr("{scale}"));
  expect_near_reference(2, recipe, 0, 3e-5);
}

// Weights that were scaled for pairing are also read by the gemv, where a dynamic size turns out to be 1.
TEST_F(PairedGemm, SharesItsWeightsWithOtherKernels) {
  const auto recipe = [](Maker& maker) {
    return std::vector{product(varied(maker.input(float32, {maker.size(1, 3), 300})), weights(maker, 300, 330))};
  };
  expect_like_reference(8, recipe, Data::reals, {0, 1e-4, Precision::standard});
}

// Scaling the weights must not make such a row's sums overflow.
TEST_F(PairedGemm, TakesTheLargestFloat) {
  const auto recipe = [](Maker& maker) {
    const Value x = maker.input(float32, {20, 100});
    return std::vector{product(select(is(position(x, 1), 3), 3.4e38, x * 0.0), weights(maker, 100, 40) * 1e-3)};
  };
  expect_near_reference(1, recipe, 1, 0);
}

TEST_F(PairedGemm, GivesTheSameBitsAtAnyThreadCount) {
  for (const cpu::Kernels* kernels : tables_) expect_same_at_any_thread_count(8, finished_product, kernels);
}

}  // namespace
}  // namespace weft::differential
