// The transforms of Winograd's method, with a channel in each lane.
//
// They evaluate polynomials at 0, at pairs of opposite points, and at infinity. Those of six points use 5/8 and 3/2,
// which cost no more than the usual 1 and 2 and lose fewer digits.
#pragma once

#include <type_traits>
#include <utility>

#include "backends/cpu/kernels/accumulators-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

template <size_t count>
struct Line {
  HWY_INLINE Floats operator[](size_t index) const { return at[index]; }
  Floats at[count];
};

template <int outputs, int taps>
struct Transforms;

template <>
struct Transforms<1, 1> {
  static HWY_INLINE Line<1> filter(const Line<1>& g) { return g; }
  static constexpr auto input = filter;
  static constexpr auto output = filter;
};

template <>
struct Transforms<2, 3> {
  static HWY_INLINE Line<4> filter(const Line<3>& g) {
    const Floats half = splat(0.5F);
    return {hn::Neg(g[0]), (g[0] + g[2] + g[1]) * half, (g[0] + g[2] - g[1]) * half, g[2]};
  }
  static HWY_INLINE Line<4> input(const Line<4>& d) { return {d[2] - d[0], d[2] + d[1], d[2] - d[1], d[3] - d[1]}; }
  static HWY_INLINE Line<2> output(const Line<4>& m) { return {m[0] + m[1] + m[2], m[1] - m[2] + m[3]}; }
};

template <int outputs, int taps>
  requires(outputs + taps == 7)
struct Transforms<outputs, taps> {
  static constexpr float a = 0.625F;
  static constexpr float b = 1.5F;

  // x * factor + y
  static HWY_INLINE Floats fma(Floats x, float factor, Floats y) { return hn::MulAdd(x, splat(factor), y); }

  static HWY_INLINE Line<6> filter(const Line<taps>& g) {
    const auto at = [&](float point, float other) HWY_ATTR {
      Floats value = g[taps - 1];
      WEFT_UNROLL for (int tap = taps - 2; tap >= 0; --tap) value = fma(value, point, g[tap]);
      return value * splat(1 / (2 * point * point * (point * point - other * other)));
    };
    return {g[0] * splat(1 / (a * a * b * b)), at(a, b), at(-a, b), at(b, a), at(-b, a), g[taps - 1]};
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

  static HWY_INLINE Line<outputs> output(const Line<6>& m) {
    const Floats even_a = m[1] + m[2];
    const Floats odd_a = m[1] - m[2];
    const Floats even_b = m[3] + m[4];
    const Floats odd_b = m[3] - m[4];
    if constexpr (outputs == 2) {
      return {m[0] + even_a + even_b, fma(odd_a, a, fma(odd_b, b, m[5]))};
    } else {
      return {m[0] + even_a + even_b, fma(odd_a, a, odd_b * splat(b)), fma(even_a, a * a, even_b * splat(b * b)),
              fma(odd_a, a * a * a, fma(odd_b, b * b * b, m[5]))};
    }
  }
};

template <WinogradSide side>
using TransformsOf = Transforms<side.outputs, side.taps>;

// Transforms the columns of a rectangle and then its rows. It reads down each column in turn, and writes along each
// row.
template <size_t from_rows, size_t to_rows, size_t from_columns, size_t to_columns, class Read, class Write>
HWY_INLINE void transform_plane(Line<to_rows> (*down)(const Line<from_rows>&),
                                Line<to_columns> (*across)(const Line<from_columns>&), const Read& read,
                                const Write& write) {
  Line<from_columns> rows[to_rows];
  WEFT_UNROLL for (size_t column = 0; column < from_columns; ++column) {
    Line<from_rows> line;
    WEFT_UNROLL for (size_t row = 0; row < from_rows; ++row) line.at[row] = read(row, column);
    const Line<to_rows> result = down(line);
    WEFT_UNROLL for (size_t row = 0; row < to_rows; ++row) rows[row].at[column] = result[row];
  }
  WEFT_UNROLL for (size_t row = 0; row < to_rows; ++row) {
    const Line<to_columns> result = across(rows[row]);
    WEFT_UNROLL for (size_t column = 0; column < to_columns; ++column) write(row, column, result[column]);
  }
}

template <WinogradSide down, WinogradSide across>
HWY_FLATTEN void transform_filter(const float* taps, int64_t count, float* points, int64_t point_stride) {
  for (int64_t at = 0; at < count; at += lanes) {
    transform_plane(
        TransformsOf<down>::filter, TransformsOf<across>::filter,
        [&](int64_t row, int64_t column) HWY_ATTR { return load(taps + (row * across.taps + column) * count + at); },
        [&](int64_t row, int64_t column, Floats x)
            HWY_ATTR { store(x, points + (row * across.points() + column) * point_stride + at); });
  }
}

// The transforms mix all the pixels of a patch, so each output errs by some millionths of the whole patch, whatever its
// own window holds. Two neighbouring outputs have most of their windows in common, which is their core:
//
//   pixels   0 1 2 3 4 5
//   windows  a a a
//              b b b       a and b share pixels 1 and 2,
//                c c c
//                  d d d   and c and d share 3 and 4.
//
// If each core has a fair share of the patch's energy, so has each window. One that is all zeros, or lies beside a huge
// value, fails that test. The rim must have its share too, or a lone spike in a patch's only core would pass.
constexpr int cores_of(WinogradSide side) { return (side.outputs + 1) / 2; }
constexpr int core_length(WinogradSide side) { return std::max(side.taps - 1, 1); }

// Or -1, for a pixel that is in none.
constexpr int core_at(WinogradSide side, int64_t pixel) {
  if (side.taps == 1) return 0;
  return pixel > 0 && pixel + 1 < side.points() ? static_cast<int>(pixel - 1) / core_length(side) : -1;
}

inline bool is_all_zeros(const PatchInput& patch, int pixels) {
  Floats largest = splat(0);
  for (const PatchInput::Slice& slice : patch.slices) {
    for (const float* pixel : std::span(slice.pixels, pixels))
      for_each_chunk(patch.channels,
                     [&](auto chunk) HWY_ATTR { largest = hn::Max(largest, hn::Abs(chunk.read(pixel))); });
  }
  return sum_of_lanes(largest) == 0;
}

// Of a patch's mean square to a core's. Errors then stay below about 5e-5 of what a window could give.
inline constexpr float max_energy_ratio = 128;

template <WinogradSide down, WinogradSide across>
HWY_FLATTEN bool transform_input(const PatchInput& given, int64_t point_stride) {
  const PatchInput patch = given;
  constexpr int cores = cores_of(down) * cores_of(across);
  Line<cores + 1> energies;  // The last is the rim's: that of the pixels in no core.
  WEFT_UNROLL for (Floats& energy : energies.at) energy = splat(0);
  for (const PatchInput::Slice slice : patch.slices) {
    for (int64_t at = 0; at < patch.channels; at += lanes) {
      const int64_t count = std::min(lanes, patch.channels - at);
      Line<cores + 1> squares;
      WEFT_UNROLL for (Floats& square : squares.at) square = splat(0);
      const auto read = [&](int64_t row, int64_t column) HWY_ATTR {
        const Floats x = load(slice.pixels[row * across.points() + column] + at, count);
        if (column + 1 >= across.taps)
          __builtin_prefetch(slice.pixels[row * across.points() + column] + at + patch.next_patch, 0, 2);
        const int i = core_at(down, row);
        const int j = core_at(across, column);
        Floats& square = squares.at[i < 0 || j < 0 ? cores : i * cores_of(across) + j];
        square = hn::MulAdd(x, x, square);
        return x;
      };
      float* to = slice.points + at;
      transform_plane(TransformsOf<down>::input, TransformsOf<across>::input, read,
                      [&](int64_t, int64_t, Floats x)
                          HWY_ATTR { store(x, std::exchange(to, opaque(to + point_stride))); });
      const Floats gain = load(slice.channel_gains + at);
      WEFT_UNROLL for (int part = 0; part <= cores; ++part) {
        energies.at[part] = hn::MulAdd(squares[part], gain, energies[part]);
      }
    }
  }

  float total = sum_of_lanes(energies[cores]);
  float least = patch.has_rim ? total : infinity;
  WEFT_UNROLL for (int core = 0; core < cores; ++core) {
    const float energy = sum_of_lanes(energies[core]);
    total += energy;
    if (core / cores_of(across) * 2 < patch.rows && core % cores_of(across) * 2 < patch.columns)
      least = std::min(least, energy);
  }
  // The squares of values below 1e-19 vanish.
  if (total == 0) return is_all_zeros(patch, down.points() * across.points());
  constexpr float pixels_per_core = float{down.points() * across.points()} / (core_length(down) * core_length(across));
  return total < infinity && total <= least * (pixels_per_core * max_energy_ratio);
}

template <WinogradSide down, WinogradSide across>
HWY_FLATTEN void transform_output(const float* points, int64_t point_stride, const Patch& given) {
  const Patch patch = given;
  for (int64_t at = 0; at < patch.channels; at += lanes) {
    Floats results[down.outputs][across.outputs];
    const float* from = nullptr;
    transform_plane(
        TransformsOf<down>::output, TransformsOf<across>::output,
        [&](int64_t row, int64_t column) HWY_ATTR {
          from = opaque(row == 0 ? points + at + column * point_stride : from + across.points() * point_stride);
          return load(from);
        },
        [&](int64_t row, int64_t column, Floats x) HWY_ATTR { results[row][column] = x; });
    const auto store_pixels = [&]<int pixels>(std::integral_constant<int, pixels>, int64_t row,
                                              int64_t column) HWY_ATTR {
      Accumulators<pixels, 1> sums;
      sums.last_lanes = std::min(lanes, patch.channels - at);
      sums.for_each([&](Floats& sum, int pixel, int) HWY_ATTR { sum = results[row][column + pixel]; });
      EpilogueHead moved = patch.head;
      if (moved.residual != nullptr) moved.residual += row * patch.residual_row_stride;
      sums.apply(moved, column, at);
      const int64_t stride = patch.output.column_stride;
      float* first = patch.output.data + row * patch.output.row_stride + column * stride + at;
      sums.write(first, stride);
      // The next patch is most likely beside this one.
      sums.prefetch_residual(&moved, column + across.outputs, at);
      WEFT_UNROLL for (int pixel = 0; pixel < pixels; ++pixel)
          __builtin_prefetch(first + (pixel + across.outputs) * stride, 0, 2);
    };
    for (int64_t row = 0; row < std::min<int64_t>(patch.rows, down.outputs); ++row) {
      if (patch.columns == across.outputs) {
        store_pixels(std::integral_constant<int, across.outputs>(), row, 0);
        continue;
      }
      for (int64_t column = 0; column < patch.columns; ++column)
        store_pixels(std::integral_constant<int, 1>(), row, column);
    }
  }
}

template <WinogradSide down, WinogradSide across>
inline constexpr Winograd transforms{transform_filter<down, across>, transform_input<down, across>,
                                     transform_output<down, across>};

inline Winograd find_winograd(WinogradShape shape) {
  constexpr WinogradSide none{};
  constexpr WinogradSide small{2, 3};
  constexpr WinogradSide large{4, 3};
  constexpr WinogradSide five{2, 5};
  const bool is_flat = shape.down == none;
  if (shape.across == small) return is_flat ? transforms<none, small> : transforms<small, small>;
  if (shape.across == five) return is_flat ? transforms<none, five> : transforms<five, five>;
  return is_flat ? transforms<none, large> : transforms<large, large>;
}

inline void total_panel(const float* panel, int64_t rows, const PanelTotals& totals) {
  const auto add_to = [](float* sums, Floats x) HWY_ATTR { store(load(sums) + x, sums); };
  for (int64_t at = 0; at < totals.width; at += lanes) {
    Floats positives = load(totals.positives + at);
    Floats negatives = load(totals.negatives + at);
    Floats magnitudes = load(totals.magnitudes + at);
    Floats squares = load(totals.squares + at);
    for (int64_t row = 0; row < rows; ++row) {
      const Floats weights = load(panel + row * totals.width + at);
      const Floats is_positive = hn::IfThenElseZero(hn::Gt(weights, splat(0)), splat(1));
      const Floats is_negative = hn::IfThenElseZero(hn::Lt(weights, splat(0)), splat(1));
      positives = positives + is_positive;
      negatives = negatives + is_negative;
      magnitudes = magnitudes + hn::Abs(weights);
      squares = hn::MulAdd(weights, weights, squares);
      add_to(totals.row_magnitudes + row * lanes, hn::Abs(weights));
      add_to(totals.row_nonzeros + row * lanes, is_positive + is_negative);
    }
    store(positives, totals.positives + at);
    store(negatives, totals.negatives + at);
    store(magnitudes, totals.magnitudes + at);
    store(squares, totals.squares + at);
  }
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
