// Softmax, normalisation and rope on contiguous rows. Each phase is done for all the rows before the next, so that
// short rows hide each other's latency.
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

// A NaN that this misses still reaches the sum of the exponentials.
HWY_INLINE float highest_in(const float* row, int64_t length) {
  Floats highest = splat(-infinity);
  Floats other = highest;
  for_each_chunk(length, [&](auto chunk) HWY_ATTR {
    const Floats next = hn::Max(other, chunk.keep(chunk.read(row), other));
    other = highest;
    highest = next;
  });
  return hn::GetLane(hn::MaxOfLanes(floats, hn::Max(highest, other)));
}

// output = e^(input - highest). Gives their sum.
HWY_INLINE float exponentiate(const float* input, float highest, float* output, int64_t length) {
  return static_cast<float>(sum_row(length, [&](auto chunk) HWY_ATTR {
    const Floats e = exp_of_negative(chunk.keep(chunk.read(input) - splat(highest), splat(0)));
    chunk.write(e, output);
    return e;
  }));
}

HWY_INLINE void scale_row(float* row, float factor, int64_t length) {
  for_each_chunk(length, [&](auto chunk) HWY_ATTR { chunk.write(chunk.read(row) * splat(factor), row); });
}

inline HWY_FLATTEN void softmax(const Rows& rows) {
  float numbers[Rows::max_count];
  for_each_row(
      rows, [&](const float* input, float*, int64_t row) HWY_ATTR { numbers[row] = highest_in(input, rows.length); });
  for_each_row(rows, [&](const float* input, float* output, int64_t row)
                         HWY_ATTR { numbers[row] = exponentiate(input, numbers[row], output, rows.length); });
  for_each_row(rows, [&](const float*, float* output, int64_t row)
                         HWY_ATTR { scale_row(output, 1 / numbers[row], rows.length); });
}

// As in ops::excess_over, the terms of the highest elements are counted and not summed.
inline HWY_FLATTEN void log_softmax(const Rows& rows) {
  float highest[Rows::max_count];
  float excess[Rows::max_count];
  for_each_row(
      rows, [&](const float* input, float*, int64_t row) HWY_ATTR { highest[row] = highest_in(input, rows.length); });
  for_each_row(rows, [&](const float* input, float* output, int64_t row) HWY_ATTR {
    const Floats top = splat(highest[row]);
    const int64_t ahead = rows.count * rows.input_stride * int64_t{sizeof(float)};
    Ints ties = hn::Zero(ints);  // Negated, since a true lane is -1.
    const double others = sum_row(rows.length, [&](auto chunk) HWY_ATTR {
      const Floats x = chunk.keep(chunk.read(input), splat(-infinity));
      const Mask is_top = hn::Eq(x, top);
      ties = ties + hn::BitCast(ints, hn::VecFromMask(floats, is_top));
      // The other two passes only wait for memory.
      __builtin_prefetch(reinterpret_cast<const std::byte*>(input + chunk.start) + ahead, 0, 2);
      __builtin_prefetch(output + chunk.start, 0, 2);
      return hn::IfThenZeroElse(is_top, exp_of_negative(x - top));
    });
    excess[row] = static_cast<float>(others + (-1 - sum_of_lanes(hn::ConvertTo(floats, ties))));
  });
  for_each_chunk(rows.count, [&](auto chunk) HWY_ATTR { chunk.write(log1p(chunk.read(excess)), excess); });
  for_each_row(rows, [&](const float* input, float* output, int64_t row) HWY_ATTR {
    const Floats top = splat(highest[row]);
    const Floats above = splat(excess[row]);
    for_each_chunk(rows.length, [&](auto chunk) HWY_ATTR { chunk.write(chunk.read(input) - top - above, output); });
  });
}

// The weights are normalised at every tile, and not once at the end, so the sums overflow only if the result does.
inline HWY_FLATTEN void online_softmax(const SoftmaxTile& tile) {
  const int64_t columns = tile.columns;
  float bases[SoftmaxTile::max_rows];
  float earlier[SoftmaxTile::max_rows];  // The total of the tiles before, relative to the new maximum.
  for (int64_t row = 0; row < tile.rows; ++row) bases[row] = highest_in(tile.scores + row * columns, columns);
  for_each_chunk(tile.rows, [&](auto chunk) HWY_ATTR {
    const Floats before = chunk.read(tile.highest);
    const Floats highest = maximum(before, chunk.read(bases));
    // While all scores are -infinity, all weights are 0.
    const Floats base = hn::IfThenZeroElse(hn::Eq(highest, splat(-infinity)), highest);
    chunk.write(highest, tile.highest);
    chunk.write(base, bases);
    chunk.write(chunk.read(tile.totals) * exp_of_negative(before - base), earlier);
  });
  for (int64_t row = 0; row < tile.rows; ++row) {
    float* scores = tile.scores + row * columns;
    tile.totals[row] = earlier[row] + exponentiate(scores, bases[row], scores, columns);
  }
  for (int64_t row = 0; row < tile.rows; ++row) {
    float* weights = tile.scores + row * columns;
    const bool has_weights = tile.totals[row] > 0;
    const float share = 1 / tile.totals[row];
    has_weights ? scale_row(weights, share, columns) : void(std::fill_n(weights, columns, 0));
    scale_row(tile.sums + row * tile.sum_length, has_weights ? earlier[row] * share : 0, tile.sum_length);
  }
}

inline HWY_FLATTEN Deviations deviations_of(const float* row, int64_t length, float pivot, double share) {
  Deviations totals;
  for (int64_t start = 0; start < length; start += summed_stretch) {
    Floats sums[2]{splat(0), splat(0)};
    Floats squares[2]{splat(0), splat(0)};
    const auto add = [&](int chain, Floats deviation) HWY_ATTR {
      sums[chain] = sums[chain] + deviation;
      squares[chain] = hn::MulAdd(deviation, deviation, squares[chain]);
    };
    const int64_t end = std::min(start + summed_stretch, length);
    int64_t at = start;
    for (; at + 2 * lanes <= end; at += 2 * lanes) {
      add(0, load(row + at) - splat(pivot));
      add(1, load(row + at + lanes) - splat(pivot));
    }
    for_each_chunk(end - at,
                   [&](auto chunk) HWY_ATTR { add(0, chunk.keep(chunk.read(row + at) - splat(pivot), splat(0))); });
    totals.mean += sum_of_lanes(sums[0] + sums[1]);
    totals.mean_square += sum_of_lanes(squares[0] + squares[1]);
  }
  return {totals.mean * share, totals.mean_square * share};
}

// The mean is a pivot and a remainder, so that a mean far larger than the spread costs no digits.
template <bool centres>
HWY_FLATTEN void normalize(const Rows& rows, const float* scale, const float* bias, double epsilon) {
  const int64_t length = rows.length;
  const double share = 1 / static_cast<double>(length);
  float pivots[Rows::max_count];
  float remainders[Rows::max_count];
  float factors[Rows::max_count];
  for_each_row(rows, [&](const float* input, float*, int64_t row) HWY_ATTR {
    pivots[row] = 0;
    Deviations deviations = deviations_of(input, length, 0, share);
    for (int pass = 1; centres && pass < Deviations::max_passes && !deviations.are_centred(); ++pass) {
      pivots[row] = static_cast<float>(pivots[row] + deviations.mean);
      deviations = deviations_of(input, length, pivots[row], share);
    }
    remainders[row] = static_cast<float>(deviations.mean);
    factors[row] =
        static_cast<float>(1 / std::sqrt((centres ? deviations.variance() : deviations.mean_square) + epsilon));
  });
  for_each_row(rows, [&](const float* input, float* output, int64_t row) HWY_ATTR {
    const Floats pivot = splat(pivots[row]);
    const Floats remainder = splat(remainders[row]);
    const Floats factor = splat(factors[row]);
    for_each_chunk(length, [&](auto chunk) HWY_ATTR {
      Floats y = (centres ? chunk.read(input) - pivot - remainder : chunk.read(input)) * factor;
      if (scale != nullptr) y = y * chunk.read(scale);
      if (bias != nullptr) y = y + chunk.read(bias);
      chunk.write(y, output);
    });
  });
}

// A few rows at a time, so that memory is read in order.
inline HWY_FLATTEN void column_moments(const ColumnMoments& given) {
  const ColumnMoments block = given;
  std::fill_n(block.sums, block.columns, 0);
  std::fill_n(block.squares, block.columns, 0);
  const auto add = [&]<int rows>(std::integral_constant<int, rows>, const float* first) HWY_ATTR {
    for_each_chunk(block.columns, [&](auto chunk) HWY_ATTR {
      const Floats pivot = chunk.read(block.pivots);
      Floats sum = chunk.read(first) - pivot;
      Floats squares = sum * sum;
      WEFT_UNROLL for (int row = 1; row < rows; ++row) {
        const Floats deviation = chunk.read(first + row * block.stride) - pivot;
        sum = sum + deviation;
        squares = hn::MulAdd(deviation, deviation, squares);
      }
      chunk.write(chunk.read(block.sums) + sum, block.sums);
      chunk.write(chunk.read(block.squares) + squares, block.squares);
    });
  };
  int64_t row = 0;
  for (; row + 4 <= block.rows; row += 4) add(std::integral_constant<int, 4>(), block.input + row * block.stride);
  for (; row < block.rows; ++row) add(std::integral_constant<int, 1>(), block.input + row * block.stride);
}

// The first and the second features of some pairs.
struct FeaturePairs {
  Floats x;
  Floats y;
};

template <bool interleaved, bool is_tail>
HWY_INLINE FeaturePairs read_pairs(Chunk<is_tail> chunk, const float* row, int64_t pairs) {
  if (!interleaved) return {chunk.read(row), chunk.read(row + pairs)};
  float tail[2 * lanes]{};
  if (is_tail) std::copy_n(row + 2 * chunk.start, 2 * chunk.count, tail);
  FeaturePairs features;
  hn::LoadInterleaved2(floats, is_tail ? tail : row + 2 * chunk.start, features.x, features.y);
  return features;
}

template <bool interleaved, bool is_tail>
HWY_INLINE void write_pairs(Chunk<is_tail> chunk, Floats x, Floats y, float* row, int64_t pairs) {
  if (!interleaved) {
    chunk.write(x, row);
    return chunk.write(y, row + pairs);
  }
  float tail[2 * lanes];
  hn::StoreInterleaved2(x, y, floats, is_tail ? tail : row + 2 * chunk.start);
  if (is_tail) std::copy_n(tail, 2 * chunk.count, row + 2 * chunk.start);
}

// Not as a plain loop, in which g++ 12 fuses the products into the sums whatever it is told.
template <bool interleaved>
HWY_FLATTEN void turn_pairs(const Rows& rows, const Rotation& rotation) {
  const int64_t pairs = rotation.pairs;
  for_each_row(rows, [&](const float* input, float* output, int64_t row) HWY_ATTR {
    for_each_chunk(pairs, [&](auto chunk) HWY_ATTR {
      const auto entries = [&](const float* table) HWY_ATTR {
        if (rotation.per_feature) return read_pairs<interleaved>(chunk, table, pairs);
        return FeaturePairs{chunk.read(table), chunk.read(table)};
      };
      const FeaturePairs in = read_pairs<interleaved>(chunk, input, pairs);
      const FeaturePairs cosine = entries(rotation.cosines + row * rotation.cosine_stride);
      const FeaturePairs sine = entries(rotation.sines + row * rotation.sine_stride);
      write_pairs<interleaved>(chunk, in.x * cosine.x - in.y * sine.x, in.y * cosine.y + in.x * sine.y, output, pairs);
    });
    std::copy(input + 2 * pairs, input + rows.length, output + 2 * pairs);
  });
}

inline void rope(const Rows& rows, const Rotation& rotation) {
  rotation.interleaved ? turn_pairs<true>(rows, rotation) : turn_pairs<false>(rows, rotation);
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
