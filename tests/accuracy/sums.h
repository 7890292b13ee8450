// The bounds that sums_test.cc holds the operators to, in ULP of float32. docs/operators.md prints this table.
#pragma once

#include <array>
#include <string_view>

namespace weft::accuracy {

struct SumBound {
  std::string_view operators;
  std::string_view unit;  // Whose ULP is meant.
  double bound;
};

inline constexpr SumBound sum_bound{
    "`reduceSum`, `reduceMean`, `reduceL1`, `reduceL2`, `reduceSumSquare`, `averagePool2d` of a plane",
    "the result for the inputs' magnitudes", 36};
inline constexpr SumBound running_sum_bound{"`cumulativeSum`", "the result for the inputs' magnitudes", 1};
inline constexpr SumBound softmax_bound{"`softmax`", "result × (1 + largest input − input), or 2⁻¹⁰⁰ if that is more",
                                        7};
inline constexpr SumBound log_sum_exp_bound{"`reduceLogSumExp`", "the result, or 1 if that is more", 1};
inline constexpr SumBound normalization_bound{"`layerNormalization`, `instanceNormalization`",
                                              "the result, or 1 + abs(mean) / deviation if that is more", 3};
inline constexpr SumBound batch_normalization_bound{"`batchNormalization`", "the result", 2};

inline constexpr std::array sum_bounds{sum_bound,         running_sum_bound,   softmax_bound,
                                       log_sum_exp_bound, normalization_bound, batch_normalization_bound};

}  // namespace weft::accuracy
