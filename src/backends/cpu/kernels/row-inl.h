// Softmax and normalisation of contiguous rows. Each phase is done for all the rows before the next, so that short rows
// hide each other's latency.
#pragma once

#include <cmath>

#include "backends/cpu/kernels/element-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// Stretches this long are summed in float32 and their totals in double, so the error does not grow with the length.
inline constexpr int64_t summed_stretch = 64 * lanes;

template <class Term>
HWY_INLINE double sum_row(int64_t count, const Term& term) {
  double total = 0;
  for (int64_t start = 0; start < count; start += summed_stretch) {
    // Two chains take turns, to hide the latency of addition.
    Floats sum = splat(0);
    Floats other = splat(0);
    for_each_chunk(std::min(summed_stretch, count - start), [&](auto chunk) HWY_ATTR {
      chunk.start += start;
      const Floats next = other + chunk.keep(term(chunk), splat(0));
      other = sum;
      sum = next;
    });
    total += sum_of_lanes(sum + other);
  }
  return total;
}

// Calls body(input, output, row).
template <class Body>
HWY_INLINE void for_each_row(const Rows& rows, const Body& body) {
  for (int64_t row = 0; row < rows.count; ++row) {
    body(rows.input + row * rows.input_stride, rows.output + row * rows.output_stride, row);
  }
}

inline HWY_FLATTEN void softmax(const Rows& rows) {
  const int64_t length = rows.length;
  float numbers[Rows::max_count];
  // A NaN that the maximum misses still reaches the sum.
  for_each_row(rows, [&](const float* input, float*, int64_t row) HWY_ATTR {
    Floats highest = splat(-infinity);
    Floats other = highest;
    for_each_chunk(length, [&](auto chunk) HWY_ATTR {
      const Floats next = hn::Max(other, chunk.keep(chunk.read(input), other));
      other = highest;
      highest = next;
    });
    numbers[row] = hn::GetLane(hn::MaxOfLanes(floats, hn::Max(highest, other)));
  });
  for_each_row(rows, [&](const float* input, float* output, int64_t row) HWY_ATTR {
    const Floats highest = splat(numbers[row]);
    numbers[row] = static_cast<float>(sum_row(length, [&](auto chunk) HWY_ATTR {
      const Floats e = exp_of_negative(chunk.keep(chunk.read(input) - highest, splat(0)));
      chunk.write(e, output);
      return e;
    }));
  });
  for_each_row(rows, [&](const float*, float* output, int64_t row) HWY_ATTR {
    const Floats scale = splat(1 / numbers[row]);
    for_each_chunk(length, [&](auto chunk) HWY_ATTR { chunk.write(chunk.read(output) * scale, output); });
  });
}

// The mean is a float32 and a remainder, so that a mean far larger than the spread costs no digits.
inline HWY_FLATTEN void normalize(const Rows& rows, const float* scale, const float* bias, double epsilon) {
  const int64_t length = rows.length;
  const double share = 1 / static_cast<double>(length);
  float means[Rows::max_count];
  float remainders[Rows::max_count];
  float factors[Rows::max_count];
  for_each_row(rows, [&](const float* input, float*, int64_t row) HWY_ATTR {
    means[row] = static_cast<float>(share * sum_row(length, [&](auto chunk) HWY_ATTR { return chunk.read(input); }));
  });
  for_each_row(rows, [&](const float* input, float*, int64_t row) HWY_ATTR {
    const Floats mean = splat(means[row]);
    remainders[row] = static_cast<float>(
        sum_row(length, [&](auto chunk) HWY_ATTR { return chunk.read(input) - mean; }) / static_cast<double>(length));
  });
  for_each_row(rows, [&](const float* input, float*, int64_t row) HWY_ATTR {
    const Floats mean = splat(means[row]);
    const Floats remainder = splat(remainders[row]);
    const double squares = sum_row(length, [&](auto chunk) HWY_ATTR {
      const Floats deviation = chunk.read(input) - mean - remainder;
      return deviation * deviation;
    });
    factors[row] = static_cast<float>(1 / std::sqrt(share * squares + epsilon));
  });
  for_each_row(rows, [&](const float* input, float* output, int64_t row) HWY_ATTR {
    const Floats mean = splat(means[row]);
    const Floats remainder = splat(remainders[row]);
    const Floats factor = splat(factors[row]);
    for_each_chunk(length, [&](auto chunk) HWY_ATTR {
      Floats y = (chunk.read(input) - mean - remainder) * factor;
      if (scale != nullptr) y = y * chunk.read(scale);
      if (bias != nullptr) y = y + chunk.read(bias);
      chunk.write(y, output);
    });
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
