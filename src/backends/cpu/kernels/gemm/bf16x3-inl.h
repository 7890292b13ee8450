// Products of float32 on a unit that has only bfloat16. Each factor is exactly the sum of three parts of eight bits. Of
// the nine products of parts, the three least are together no more than float32's own rounding, and are left out.
// With one part, factors are simply rounded to bfloat16.
#pragma once

#include "backends/cpu/kernels/accumulators-inl.h"
#include "backends/cpu/kernels/gemm/amx-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// A step along the depth is two vectors, and has a slab for each part.
HWY_INLINE int64_t steps_of(const Tile& tile) { return divide_up(tile.taps * tile.depth, 2 * lanes); }

// Writes a line of each part's slab. A word has the same lane of both vectors.
template <int parts>
HWY_INLINE void split(Floats first, Floats second, std::byte* line) {
  // Rounding must not carry out of a NaN, or a single part would lose it.
  const auto upper_half = [](Floats x, int32_t rounding) HWY_ATTR {
    const Ints bits = hn::BitCast(ints, x) + hn::Set(ints, rounding);
    if (parts == 1) return hn::IfThenElse(hn::Eq(x, x), hn::BitCast(floats, bits), splat(infinity));
    return hn::BitCast(floats, hn::And(bits, hn::Set(ints, -0x10000)));
  };
  WEFT_UNROLL for (int part = 0; part < parts; ++part) {
    const Floats a = part == 2 ? first : upper_half(first, part == 0 ? 0x8000 : 0);
    const Floats b = part == 2 ? second : upper_half(second, part == 0 ? 0x8000 : 0);
    // NOLINTNEXTLINE(portability-simd-intrinsics): Highway has no shuffle that merges.
    const Ints words{_mm512_mask_shuffle_epi8(hn::BitCast(ints, b).raw, 0x3333333333333333, hn::BitCast(ints, a).raw,
                                              _mm512_set4_epi32(0x0F0E, 0x0B0A, 0x0706, 0x0302))};
    hn::Store(words, ints, reinterpret_cast<int32_t*>(line + part * slab_bytes));
    first = first - a;
    second = second - b;
  }
}

template <int parts>
void split_rows(const Tile& tile, int64_t rows, std::byte* slabs) {
  const int64_t length = tile.taps * tile.depth;
  for (int64_t top = 0; top < rows; top += side) {
    const int64_t count = std::min(side, rows - top);
    int64_t tap = 0;
    int64_t start = 0;
    const auto next_vector = [&](int64_t term) HWY_ATTR {
      if (term < length && start >= tile.depth) start = 0, ++tap;
      return [a = tile.a + tap * tile.tap_stride + top, at = tile.a_offset + std::exchange(start, start + lanes),
              exists = first(std::clamp(length - term, int64_t{0}, lanes))](int64_t row)
                 HWY_ATTR { return hn::MaskedLoad(exists, floats, a[row] + at); };
    };
    for (int64_t term = 0; term < length; term += 2 * lanes, slabs += parts * slab_bytes) {
      const auto first_of = next_vector(term);
      const auto second_of = next_vector(term + lanes);
      for (int64_t row = 0; row < count; ++row) split<parts>(first_of(row), second_of(row), slabs + row * line_bytes);
    }
  }
}

// Splits B a pair of rows at a time, which the vector units can do while the matrix unit is busy.
template <int parts>
class ColumnSplitter {
 public:
  ColumnSplitter(const Tile& tile, std::byte* slabs, int64_t turns)
      : b_(tile.b),
        stride_(tile.b_stride),
        length_(tile.taps * tile.depth),
        columns_(tile.columns),
        slabs_(slabs),
        pairs_(steps_of(tile) * side),
        turns_(turns) {}

  HWY_INLINE void take_turn() {
    for (owed_ += pairs_; owed_ >= turns_; owed_ -= turns_, ++pair_) {
      const int64_t row = pair_ + (pair_ & -side);
      const Mask has_first = first(row < length_ ? lanes : 0);
      const Mask has_second = first(row + lanes < length_ ? lanes : 0);
      const float* b = b_ + row * stride_;
      std::byte* to = slabs_ + (pair_ & -side) * (parts * line_bytes) + (pair_ & (side - 1)) * line_bytes;
      for (int64_t column = 0; column < columns_; column += lanes, to += pairs_ * (parts * line_bytes)) {
        __builtin_prefetch(b + 2 * lanes * stride_ + column, 0, 2);
        __builtin_prefetch(b + 3 * lanes * stride_ + column, 0, 2);
        split<parts>(hn::MaskedLoad(has_first, floats, b + column),
                     hn::MaskedLoad(has_second, floats, b + lanes * stride_ + column), to);
      }
    }
  }

 private:
  const float* b_;
  int64_t stride_;
  int64_t length_;
  int64_t columns_;
  std::byte* slabs_;
  int64_t pairs_;
  int64_t turns_;
  int64_t pair_ = 0;
  int64_t owed_ = 0;  // Pairs, times the number of turns.
};

template <int parts>
void split_columns(const Tile& tile, std::byte* slabs) {
  ColumnSplitter<parts>(tile, slabs, 1).take_turn();
}

// An infinity has no parts, so the sums that are not finite are taken again, plainly.
HWY_NOINLINE inline void mend(const Tile& tile, int64_t row, int64_t column, float* sums) {
  Floats plain = splat(0);
  const float* b = tile.b + column;
  for (int64_t tap = 0; tap < tile.taps; ++tap) {
    const float* a = tile.a[tap * tile.tap_stride + row] + tile.a_offset;
    for (int64_t k = 0; k < tile.depth; ++k, b += tile.b_stride) plain = hn::MulAdd(splat(a[k]), load(b), plain);
  }
  store(hn::IfThenElse(hn::IsFinite(load(sums)), load(sums), plain), sums);
}

template <int rows, int vectors>
HWY_INLINE void finish_rows(const Tile& tile, int64_t top, int64_t left, float* square) {
  Accumulators<rows, vectors> sums;
  sums.last_lanes = std::min(lanes, tile.columns - left - (vectors - 1) * lanes);
  const auto read = [&](Floats& sum, int row, int v) HWY_ATTR { sum = sums.read(square + row * 2 * side, v); };
  sums.for_each(read);
  Floats total = splat(0);
  sums.for_each([&](Floats& sum, int, int) HWY_ATTR { total = total + sum; });
  if (HWY_UNLIKELY(!hn::AllTrue(floats, hn::IsFinite(total)))) {
    for (int at = 0; at < rows * vectors; ++at) {
      mend(tile, top + at / vectors, left + at % vectors * lanes, square + (at / vectors * 2 + at % vectors) * side);
    }
    sums.for_each(read);
  }
  float* c = tile.c + top * tile.c_stride + left;
  if (tile.resumes) {
    sums.for_each([&](Floats& sum, int row, int v) HWY_ATTR { sum = sum + sums.read(c + row * tile.c_stride, v); });
  }
  if (tile.finish != nullptr) sums.finish(*tile.finish, top, left);
  sums.write(c, tile.c_stride);
}

// The processor cannot foresee these lines, and the sums take long enough for them to arrive.
HWY_INLINE void fetch_results(const Tile& tile, int64_t row, int64_t left) {
  for (const int64_t column : {left, left + side}) {
    __builtin_prefetch(tile.c + row * tile.c_stride + column, 1);
    if (tile.finish == nullptr || tile.finish->residual == nullptr) continue;
    __builtin_prefetch(tile.finish->residual + row * tile.finish->residual_stride + column);
  }
}

template <int down, int across>
HWY_INLINE void finish_square(Square<down, across>, const Tile& tile, int64_t top, int64_t left, int64_t rows) {
  alignas(64) float square[4 * side * side];
  Square<down, across>::store(square, 2 * side);
  int64_t row = 0;
  for (; row + 8 <= rows; row += 8) finish_rows<8, across>(tile, top + row, left, square + row * 2 * side);
  for (; row < rows; ++row) finish_rows<1, across>(tile, top + row, left, square + row * 2 * side);
}

template <int parts>
HWY_FLATTEN void multiply_split(const Tile& tile, int64_t rows, SplitKernels::Slabs slabs, const Tile& next,
                                std::byte* next_slabs) {
  const int64_t steps = steps_of(tile);
  const int64_t apart = steps * parts * slab_bytes;
  const int64_t fetches = divide_up(2 * side, steps);
  const int64_t squares = divide_up(rows, 2 * side) * divide_up(tile.columns, 2 * side);
  ColumnSplitter<parts> splitter(next, next_slabs, squares * steps * parts);
  for (int64_t top = 0; top < rows; top += 2 * side) {
    const int64_t height = std::min(2 * side, rows - top);
    for (int64_t left = 0; left < tile.columns; left += 2 * side) {
      with_square(height, tile.columns - left, [&](auto square) HWY_ATTR {
        const std::byte* a = slabs.rows + top / side * apart;
        const std::byte* b = slabs.columns + left / side * apart;
        const auto with_rows = [&](int part) HWY_ATTR {
          square.load_rows(a + part * slab_bytes, apart);
          square.multiply();
        };
        const auto with_columns = [&](int part) HWY_ATTR {
          square.load_columns(b + part * slab_bytes, apart);
          square.multiply();
          splitter.take_turn();
        };
        square.clear();
        for (int64_t step = 0; step < steps; ++step, a += parts * slab_bytes, b += parts * slab_bytes) {
          for (int64_t row = step * fetches; row < std::min((step + 1) * fetches, height); ++row) {
            fetch_results(tile, top + row, left);
          }
          square.load_rows(a, apart);
          with_columns(parts - 1);
          // In this order each product keeps one of its factors from the one before.
          if constexpr (parts > 1) {
            with_columns(1);
            with_rows(1);
            with_columns(0);
            with_rows(2);
            with_rows(0);
          }
        }
        finish_square(square, tile, top, left, height);
      });
    }
  }
}

template <int parts>
constexpr SplitKernels split_kernels() {
  return {parts, split_rows<parts>, split_columns<parts>, multiply_split<parts>};
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
