// The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3), with a channel in each lane.
//
// Both evaluate polynomials at 0, at pairs of opposite points, and at infinity. The larger uses 5/8 and 3/2, which
// cost no more than the usual 1 and 2 and lose fewer digits.
#pragma once

#include <type_traits>

#include "backends/cpu/kernels/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

template <size_t count>
struct Line {
  HWY_INLINE Floats operator[](size_t index) const { return at[index]; }
  Floats at[count];
};

template <int side>
struct Transforms;

template <>
struct Transforms<2> {
  static HWY_INLINE Line<4> filter(const Line<3>& g) {
    const Floats half = splat(0.5F);
    return {hn::Neg(g[0]), (g[0] + g[2] + g[1]) * half, (g[0] + g[2] - g[1]) * half, g[2]};
  }
  static HWY_INLINE Line<4> input(const Line<4>& d) { return {d[2] - d[0], d[2] + d[1], d[2] - d[1], d[3] - d[1]}; }
  static HWY_INLINE Line<2> output(const Line<4>& m) { return {m[0] + m[1] + m[2], m[1] - m[2] + m[3]}; }
};

template <>
struct Transforms<4> {
  static constexpr float a = 0.625F;
  static constexpr float b = 1.5F;

  // x * factor + y
  static HWY_INLINE Floats fma(Floats x, float factor, Floats y) { return hn::MulAdd(x, splat(factor), y); }

  static HWY_INLINE Line<6> filter(const Line<3>& g) {
    const auto at = [&](float point, float other) HWY_ATTR {
      return fma(fma(g[2], point, g[1]), point, g[0]) *
             splat(1 / (2 * point * point * (point * point - other * other)));
    };
    return {g[0] * splat(1 / (a * a * b * b)), at(a, b), at(-a, b), at(b, a), at(-b, a), g[2]};
  }

  static HWY_INLINE Line<6> input(const Line<6>& d) {
    const auto end = [&](int i)
                         HWY_ATTR { return fma(d[i], a * a * b * b, fma(d[i + 2], -(a * a + b * b), d[i + 4])); };
    const Floats even_a = fma(d[2], -b * b, d[4]);
    const Floats odd_a = fma(d[1], -b * b, d[3]);
    const Floats even_b = fma(d[2], -a * a, d[4]);
    const Floats odd_b = fma(d[1], -a * a, d[3]);
    return {end(0), fma(odd_a, a, even_a), fma(odd_a, -a, even_a), fma(odd_b, b, even_b), fma(odd_b, -b, even_b),
            end(1)};
  }

  static HWY_INLINE Line<4> output(const Line<6>& m) {
    const Floats even_a = m[1] + m[2];
    const Floats odd_a = m[1] - m[2];
    const Floats even_b = m[3] + m[4];
    const Floats odd_b = m[3] - m[4];
    return {m[0] + even_a + even_b, fma(odd_a, a, odd_b * splat(b)), fma(even_a, a * a, even_b * splat(b * b)),
            fma(odd_a, a * a * a, fma(odd_b, b * b * b, m[5]))};
  }
};

// Applies `transform` down the columns of a square and then along its rows. Elements are given by row and column.
template <size_t from, size_t to, class Read, class Write>
HWY_INLINE void transform_square(Line<to> (*transform)(const Line<from>&), const Read& read, const Write& write) {
  Line<from> rows[to];
  WEFT_UNROLL for (size_t column = 0; column < from; ++column) {
    Line<from> line;
    WEFT_UNROLL for (size_t row = 0; row < from; ++row) line.at[row] = read(row, column);
    const Line<to> result = transform(line);
    WEFT_UNROLL for (size_t row = 0; row < to; ++row) rows[row].at[column] = result[row];
  }
  WEFT_UNROLL for (size_t row = 0; row < to; ++row) {
    const Line<to> result = transform(rows[row]);
    WEFT_UNROLL for (size_t column = 0; column < to; ++column) write(row, column, result[column]);
  }
}

template <int side>
HWY_FLATTEN void transform_filter(const float* taps, float* points, int64_t count) {
  for (int64_t at = 0; at < count; at += lanes) {
    transform_square(
        Transforms<side>::filter,
        [&](int64_t row, int64_t column) HWY_ATTR { return load(taps + (row * 3 + column) * count + at); },
        [&](int64_t row, int64_t column, Floats x)
            HWY_ATTR { store(x, points + (row * (side + 2) + column) * count + at); });
  }
}

template <int side>
HWY_FLATTEN void transform_input(const float* const* pixels, int64_t channels, float* points, int64_t point_stride) {
  for (int64_t at = 0; at < channels; at += lanes) {
    const int64_t count = std::min(lanes, channels - at);
    transform_square(
        Transforms<side>::input,
        [&](int64_t row, int64_t column) HWY_ATTR { return load(pixels[row * (side + 2) + column] + at, count); },
        [&](int64_t row, int64_t column, Floats x)
            HWY_ATTR { store(x, points + (row * (side + 2) + column) * point_stride + at); });
  }
}

template <int side>
HWY_FLATTEN void transform_output(const float* points, int64_t point_stride, const Patch& given) {
  const Patch patch = given;
  for (int64_t at = 0; at < patch.channels; at += lanes) {
    Floats results[side][side];
    transform_square(
        Transforms<side>::output,
        [&](int64_t row, int64_t column)
            HWY_ATTR { return load(points + (row * (side + 2) + column) * point_stride + at); },
        [&](int64_t row, int64_t column, Floats x) HWY_ATTR { results[row][column] = x; });
    const auto finish = [&]<int pixels>(std::integral_constant<int, pixels>, int64_t row, int64_t column) HWY_ATTR {
      Sums<pixels, 1> sums;
      sums.last_lanes = std::min(lanes, patch.channels - at);
      sums.for_each([&](Floats& sum, int pixel, int) HWY_ATTR { sum = results[row][column + pixel]; });
      Finish moved = patch.finish;
      if (moved.addend != nullptr) moved.addend += row * patch.addend_row_stride;
      sums.finish(moved, column, at);
      sums.write(patch.output.data + row * patch.output.row_stride + column * patch.output.column_stride + at,
                 patch.output.column_stride);
    };
    for (int64_t row = 0; row < patch.rows; ++row) {
      if (patch.columns == side) {
        finish(std::integral_constant<int, side>(), row, 0);
        continue;
      }
      for (int64_t column = 0; column < patch.columns; ++column) finish(std::integral_constant<int, 1>(), row, column);
    }
  }
}

inline Winograd find_winograd(int side) {
  if (side == 2) return {transform_filter<2>, transform_input<2>, transform_output<2>};
  return {transform_filter<4>, transform_input<4>, transform_output<4>};
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
