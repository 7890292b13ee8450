#include "backends/cpu/steps/byte_sums.h"

#include <algorithm>
#include <cmath>

#include "eval/evaluate.h"

namespace weft::cpu {
namespace {

double factor_of(const FixedScale& scale) { return scale.shift == 0 ? 1 : std::ldexp(scale.multiplier, -scale.shift); }
double factor_of(const FixedTerm& term) { return std::ldexp(factor_of(term.scale), term.places); }

int64_t scaled(int64_t x, const FixedScale& scale) {
  const auto number = [](int64_t value) { return Scalar::from_integer(int32, value); };
  const ir::ScalarOp op = scale.rounds_twice ? ir::ScalarOp::scale_twice : ir::ScalarOp::scale;
  if (scale.shift == 0) return x;
  return eval::compute(op, int32, number(x), number(scale.multiplier), number(scale.shift)).integer();
}

// Terms whose real sum is so near a tie that roundings decide it. `other` is without its offset, as the kernel has it.
struct NearTie {
  float source;
  float other;
  float result;
};

bool gives(const RequantizationNumbers& real, const NearTie& tie) {
  const auto is_right = [&](float sum) { return std::abs(std::clamp(sum, real.low, real.high) - tie.result) < 0.5F; };
  // Volatile, so that the compiler fuses neither.
  const volatile float first = tie.source * real.factor;
  const volatile float second = tie.other * real.other_factor;
  return is_right(first + real.term + second) &&
         is_right(std::fma(tie.other, real.other_factor, std::fma(tie.source, real.factor, real.term)));
}

}  // namespace

std::optional<RequantizationNumbers> as_real_sum(const RequantizationNumbers& exact) {
  // Within the bounds below, float32 is at most 2^-11 from the real sum, and fixed point 2^-12.
  constexpr double margin = 0x1p-10;
  constexpr size_t most_ties = 2048;
  const FixedPointNumbers& fixed = *exact.fixed;
  const int sign = fixed.subtracts ? -1 : 1;
  const double factor = factor_of(fixed.source) * factor_of(fixed.scale);
  const double other_factor = sign * factor_of(fixed.other) * factor_of(fixed.scale);
  if (fixed.scale.shift < 45 || std::abs(factor) + std::abs(other_factor) > 4) return std::nullopt;

  std::vector<NearTie> ties;
  for (int a = exact.offset; a < exact.offset + 256; ++a) {
    for (int b = fixed.other_offset; b < fixed.other_offset + 256; ++b) {
      const double sum = a * factor + b * other_factor;
      const double fraction = sum + 2048 - static_cast<int>(sum + 2048);
      if (std::abs(fraction - 0.5) > margin || sum < exact.low || sum > exact.high) continue;
      if (ties.size() == most_ties) return std::nullopt;
      const int64_t terms = scaled(a << fixed.source.places, fixed.source.scale) +
                            sign * scaled(b << fixed.other.places, fixed.other.scale);
      ties.push_back({static_cast<float>(a), static_cast<float>(b - fixed.other_offset),
                      static_cast<float>(scaled(terms, fixed.scale))});
    }
  }

  // A few ties usually fall on the wrong side, and moving the numbers by their last bits mends that.
  RequantizationNumbers real = exact;
  real.fixed.reset();
  for (const int first : {0, -1, 1}) {
    for (const int second : {0, -1, 1}) {
      real.factor = static_cast<float>(factor * (1 + first * 0x1p-23));
      real.other_factor = static_cast<float>(other_factor * (1 + second * 0x1p-23));
      for (int step = -8; step <= 8; ++step) {
        real.term = static_cast<float>(fixed.other_offset * other_factor + step * 0x1p-18);
        if (std::ranges::all_of(ties, [&](const NearTie& tie) { return gives(real, tie); })) return real;
      }
    }
  }
  return std::nullopt;
}

}  // namespace weft::cpu
