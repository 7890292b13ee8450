// Softmax and normalisation of one contiguous row.
#pragma once

#include <cmath>
#include <utility>

#include "backends/cpu/kernels/element-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// The sum of term(chunk) over a row. Stretches are summed in float32 and their totals in double, so the error does not
// grow with the length.
template <class Term>
HWY_INLINE double sum_row(int64_t count, const Term& term) {
  constexpr int64_t stretch = 64 * lanes;
  double total = 0;
  for (int64_t start = 0; start < count; start += stretch) {
    // Two chains take turns, to hide the latency of addition.
    Floats sum = splat(0);
    Floats other = splat(0);
    for_each_chunk(std::min(stretch, count - start), [&](auto chunk) HWY_ATTR {
      chunk.start += start;
      other = std::exchange(sum, other + chunk.keep(term(chunk), splat(0)));
    });
    total += sum_of_lanes(sum + other);
  }
  return total;
}

inline HWY_FLATTEN void softmax(const float* input, float* output, int64_t count) {
  float highest = 0;
  vector_fold<ScalarOp::max>(input, count, &highest);
  const double total = sum_row(count, [&](auto chunk) HWY_ATTR {
    const Floats e = exp_of_negative(chunk.keep(chunk.read(input) - splat(highest), splat(0)));
    chunk.write(e, output);
    return e;
  });
  const Floats scale = splat(static_cast<float>(1 / total));
  for_each_chunk(count, [&](auto chunk) HWY_ATTR { chunk.write(chunk.read(output) * scale, output); });
}

inline HWY_FLATTEN void normalize(const float* input, const float* scale, const float* bias, double epsilon,
                                  float* output, int64_t count) {
  // The mean is a float32 and a remainder, so that a mean far larger than the spread costs no digits.
  const auto n = static_cast<double>(count);
  const Floats mean =
      splat(static_cast<float>(sum_row(count, [&](auto chunk) HWY_ATTR { return chunk.read(input); }) / n));
  const auto centred = [&](auto chunk) HWY_ATTR { return chunk.read(input) - mean; };
  const Floats remainder = splat(static_cast<float>(sum_row(count, centred) / n));
  const double variance = sum_row(count,
                                  [&](auto chunk) HWY_ATTR {
                                    const Floats deviation = centred(chunk) - remainder;
                                    return deviation * deviation;
                                  }) /
                          n;
  const Floats factor = splat(static_cast<float>(1 / std::sqrt(variance + epsilon)));
  for_each_chunk(count, [&](auto chunk) HWY_ATTR {
    Floats y = (centred(chunk) - remainder) * factor;
    if (scale != nullptr) y = y * chunk.read(scale);
    if (bias != nullptr) y = y + chunk.read(bias);
    chunk.write(y, output);
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
