// float32 gemms on AMX, which has only bfloat16. Each factor is exactly the sum of three parts of eight bits:
//
//   a * b = (a0 + a1 + a2) * (b0 + b1 + b2) ~ a0*b0 + a0*b1 + a1*b0 + a0*b2 + a1*b1 + a2*b0
//
// The three products that are left out are together no more than float32's own rounding. With one part, the factors
// are simply rounded to bfloat16.
#pragma once

#include "backends/cpu/kernels/accumulators-inl.h"
#include "backends/cpu/kernels/gemm/amx-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// A step along K is two vectors, and has a tile for each part.
HWY_INLINE int64_t steps_of(const GemmBlock& block) { return divide_up(block.taps * block.k, 2 * lanes); }

// Writes a line of each part's tile. A word has the same lane of both vectors.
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
    hn::Store(words, ints, reinterpret_cast<int32_t*>(line + part * tile_bytes));
    first = first - a;
    second = second - b;
  }
}

template <int parts>
void split_a(const GemmBlock& block) {
  const int64_t rows = block.m;
  std::byte* tiles = block.packed_a;
  const int64_t length = block.taps * block.k;
  for (int64_t top = 0; top < rows; top += side) {
    const int64_t count = std::min(side, rows - top);
    int64_t tap = 0;
    int64_t start = 0;
    const auto next_vector = [&](int64_t term) HWY_ATTR {
      if (term < length && start >= block.k) start = 0, ++tap;
      return [a = block.a + tap * block.tap_stride + top, at = block.a_offset + std::exchange(start, start + lanes),
              exists = first(std::clamp(length - term, int64_t{0}, lanes))](int64_t row)
                 HWY_ATTR { return hn::MaskedLoad(exists, floats, static_cast<const float*>(a[row]) + at); };
    };
    for (int64_t term = 0; term < length; term += 2 * lanes, tiles += parts * tile_bytes) {
      const auto first_of = next_vector(term);
      const auto second_of = next_vector(term + lanes);
      for (int64_t row = 0; row < count; ++row) split<parts>(first_of(row), second_of(row), tiles + row * line_bytes);
    }
  }
}

// Splits B a pair of rows at a time, which the vector units can do while the matrix unit is busy.
template <int parts>
class ColumnSplitter {
 public:
  ColumnSplitter(const GemmBlock& block, int64_t turns)
      : b_(static_cast<const float*>(block.b)),
        stride_(block.ldb),
        length_(block.taps * block.k),
        columns_(block.n),
        tiles_(block.packed_b),
        pairs_(steps_of(block) * side),
        turns_(turns) {}

  HWY_INLINE void take_turn() {
    for (owed_ += pairs_; owed_ >= turns_; owed_ -= turns_, ++pair_) {
      const int64_t row = pair_ + (pair_ & -side);
      const Mask has_first = first(row < length_ ? lanes : 0);
      const Mask has_second = first(row + lanes < length_ ? lanes : 0);
      const float* b = b_ + row * stride_;
      std::byte* to = tiles_ + (pair_ & -side) * (parts * line_bytes) + (pair_ & (side - 1)) * line_bytes;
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
  std::byte* tiles_;
  int64_t pairs_;
  int64_t turns_;
  int64_t pair_ = 0;
  int64_t owed_ = 0;  // Pairs, times the number of turns.
};

template <int parts>
void split_b(const GemmBlock& block) {
  ColumnSplitter<parts>(block, 1).take_turn();
}

// An infinity has no parts, so the sums that are not finite are computed again by multiply-adds.
HWY_NOINLINE inline void mend(const GemmBlock& block, int64_t row, int64_t column, float* sums) {
  Floats direct = splat(0);
  const float* b = static_cast<const float*>(block.b) + column;
  for (int64_t tap = 0; tap < block.taps; ++tap) {
    const float* a = block.row_of_a<float>(tap, row);
    for (int64_t k = 0; k < block.k; ++k, b += block.ldb) direct = hn::MulAdd(splat(a[k]), load(b), direct);
  }
  store(hn::IfThenElse(hn::IsFinite(load(sums)), load(sums), direct), sums);
}

template <int rows, int vectors>
HWY_INLINE void store_rows(const GemmBlock& block, int64_t top, int64_t left, float* square) {
  Accumulators<rows, vectors> sums;
  sums.last_lanes = std::min(lanes, block.n - left - (vectors - 1) * lanes);
  const auto read = [&](Floats& sum, int row, int v) HWY_ATTR { sum = sums.read(square + row * 2 * side, v); };
  sums.for_each(read);
  Floats total = splat(0);
  sums.for_each([&](Floats& sum, int, int) HWY_ATTR { total = total + sum; });
  if (HWY_UNLIKELY(!hn::AllTrue(floats, hn::IsFinite(total)))) {
    for (int at = 0; at < rows * vectors; ++at) {
      mend(block, top + at / vectors, left + at % vectors * lanes, square + (at / vectors * 2 + at % vectors) * side);
    }
    sums.for_each(read);
  }
  float* c = static_cast<float*>(block.c) + top * block.ldc + left;
  if (block.accumulates) {
    sums.for_each([&](Floats& sum, int row, int v) HWY_ATTR { sum = sum + sums.read(c + row * block.ldc, v); });
  }
  if (block.head != nullptr) sums.apply(*block.head, top, left);
  sums.write(c, block.ldc);
}

// The processor cannot foresee these lines, and the sums take long enough for them to arrive.
HWY_INLINE void fetch_results(const GemmBlock& block, int64_t row, int64_t left) {
  for (const int64_t column : {left, left + side}) {
    __builtin_prefetch(static_cast<float*>(block.c) + row * block.ldc + column, 1);
    if (block.head == nullptr || block.head->residual == nullptr) continue;
    __builtin_prefetch(block.head->residual + row * block.head->residual_stride + column);
  }
}

template <int down, int across>
HWY_INLINE void store_square(Square<down, across>, const GemmBlock& block, int64_t top, int64_t left, int64_t rows) {
  alignas(64) float square[4 * side * side];
  Square<down, across>::store(square, 2 * side);
  int64_t row = 0;
  for (; row + 8 <= rows; row += 8) store_rows<8, across>(block, top + row, left, square + row * 2 * side);
  for (; row < rows; ++row) store_rows<1, across>(block, top + row, left, square + row * 2 * side);
}

template <int parts>
HWY_FLATTEN void run_split(const GemmBlock& block) {
  const int64_t rows = block.m;
  const int64_t steps = steps_of(block);
  const int64_t apart = steps * parts * tile_bytes;
  const int64_t fetches = divide_up(2 * side, steps);
  const int64_t squares = divide_up(rows, 2 * side) * divide_up(block.n, 2 * side);
  ColumnSplitter<parts> splitter(block.next != nullptr ? *block.next : GemmBlock{}, squares * steps * parts);
  for (int64_t top = 0; top < rows; top += 2 * side) {
    const int64_t height = std::min(2 * side, rows - top);
    for (int64_t left = 0; left < block.n; left += 2 * side) {
      with_square(height, block.n - left, [&](auto square) HWY_ATTR {
        const std::byte* a = block.packed_a + top / side * apart;
        const std::byte* b = block.packed_b + left / side * apart;
        const auto with_rows = [&](int part) HWY_ATTR {
          square.load_rows(a + part * tile_bytes, apart);
          square.multiply();
        };
        const auto with_columns = [&](int part) HWY_ATTR {
          square.load_columns(b + part * tile_bytes, apart);
          square.multiply();
          splitter.take_turn();
        };
        square.clear();
        for (int64_t step = 0; step < steps; ++step, a += parts * tile_bytes, b += parts * tile_bytes) {
          for (int64_t row = step * fetches; row < std::min((step + 1) * fetches, height); ++row) {
            fetch_results(block, top + row, left);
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
        store_square(square, block, top, left, height);
      });
    }
  }
}

// In cycles, as measured on Emerald Rapids.
template <int parts>
double split_cost(const GemmKernel&, const GemmSize& size) {
  if (size.taps * size.k == 0 || (size.taps > 1 && size.k % lanes != 0)) return GemmKernel::unable;
  const auto padded = [](int64_t count, int64_t multiple) { return static_cast<double>(round_up(count, multiple)); };
  const double rows = padded(size.m, 1);
  const double columns = padded(size.n, side);
  const double terms = padded(size.taps * size.k, 2 * lanes);
  const double products = padded(size.m, side) * columns * terms / (parts > 1 ? 74 : 250);
  const double splitting = parts * (0.3 * rows + 0.19 * columns) * terms;
  // The unit slows down more than the vectors do when the core's other thread is busy.
  constexpr double margin = 1.25;
  return margin * (products + splitting + 0.45 * rows * columns + 600);
}

template <int parts>
constexpr GemmKernel split_gemm() {
  return {.kind = parts > 1 ? "f32_bf16x3_gemm" : "f32_bf16_gemm",
          .instructions = "amx",
          .features = feature::amx,
          .precision = parts > 1 ? Precision::standard : Precision::bf16,
          .mr = 2 * side,
          .nr = panel_width,
          .lanes = lanes,
          .max_kc = 512,  // The parts of a block of A and of two panels then stay in the second-level cache.
          .cost = split_cost<parts>,
          .run = run_split<parts>,
          .pack_a = split_a<parts>,
          .pack_b = split_b<parts>,
          .packed_bytes =
              [](const GemmSize& size) { return divide_up(size.taps * size.k, 2 * lanes) * line_bytes * parts; },
          .enter = claim_unit,
          .leave = release_unit};
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
