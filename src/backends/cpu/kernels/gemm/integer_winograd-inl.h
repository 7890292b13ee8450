// The transforms and the gemm of integer_winograd.h.
#pragma once

#include "backends/cpu/kernels/gemm/int8_emulation-inl.h"
#include "backends/cpu/kernels/gemm/integer_winograd.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// The rows are (2, 3, -4, -3, 2, 0), (0, 2, 5, 1, -2, 0), (0, 2, 1, -5, 2, 0), (0, -1, -2, 1, 2, 0),
// (0, -2, 1, 2, -1, 0) and (0, 2, 3, -4, -3, 2).
template <class Vector>
HWY_INLINE std::array<Vector, 6> to_integer_points(const std::array<Vector, 6>& d) {
  const auto twice = [](Vector x) HWY_ATTR { return x + x; };
  const Vector odd = d[3] - d[1];
  const Vector even = d[4] - d[2];
  const Vector sum = even + odd;
  const Vector difference = even - odd;
  const Vector plus = d[2] + d[3];
  const Vector minus = d[2] - d[3];
  return {twice(d[0] - d[2] + difference) - odd,
          plus + twice(plus - sum),
          minus + twice(minus + difference),
          sum + even,
          odd - difference,
          twice(d[5] - d[3] - sum) - even};
}

// There is at least a vector of channels, and the last overlaps the one before.
inline HWY_FLATTEN void transform_bytes(const uint8_t* const* pixels, int64_t channels, int16_t* points,
                                        int64_t point_stride) {
  const hn::ScalableTag<int16_t> wide;
  const hn::Rebind<uint8_t, decltype(wide)> narrow;
  constexpr int64_t step = hn::MaxLanes(wide);
  using Line = std::array<hn::Vec<decltype(wide)>, 6>;
  for (int64_t start = 0; start < channels; start += step) {
    const int64_t channel = std::min(start, channels - step);
    Line columns[6];
    for (int row = 0; row < 6; ++row) {
      Line line;
      WEFT_UNROLL for (int x = 0; x < 6; ++x) line[x] =
          hn::PromoteTo(wide, hn::LoadU(narrow, pixels[6 * row + x] + channel));
      line = to_integer_points(line);
      WEFT_UNROLL for (int x = 0; x < 6; ++x) columns[x][row] = line[x];
    }
    for (int x = 0; x < 6; ++x) {
      const Line line = to_integer_points(columns[x]);
      WEFT_UNROLL for (int row = 0; row < 6; ++row)
          hn::StoreU(line[row], wide, points + (6 * row + x) * point_stride + channel);
    }
  }
}

// The rows are (1, 1, 1, 1, 8, 0), (0, 1, -1, 2, -4, 0), (0, 1, 1, 4, 2, 0) and (0, 1, -1, 8, -1, 1).
HWY_INLINE std::array<Ints, 4> from_integer_points(const std::array<Ints, 6>& m) {
  const Ints sum = m[1] + m[2];
  const Ints difference = m[1] - m[2];
  const Ints twice_third = m[3] + m[3];
  const Ints twice_fourth = m[4] + m[4];
  const Ints falling = m[3] - twice_fourth;
  const Ints rising = twice_third + m[4];
  return {m[0] + sum + m[3] + hn::ShiftLeft<3>(m[4]), difference + (falling + falling), sum + (rising + rising),
          difference + m[5] - m[4] + hn::ShiftLeft<3>(m[3])};
}

inline HWY_FLATTEN void transform_sums(const int32_t* points, int64_t point_stride, int64_t columns,
                                       Plane<int32_t*> sums) {
  constexpr uint32_t inverse = 0x87654321;
  static_assert(inverse * 225 == 1);
  const hn::ScalableTag<uint32_t> words;
  for (int64_t column = 0; column < columns; column += lanes) {
    std::array<Ints, 6> rows[4];
    for (int x = 0; x < 6; ++x) {
      std::array<Ints, 6> line;
      WEFT_UNROLL for (int row = 0; row < 6; ++row) line[row] =
          hn::LoadU(ints, points + (6 * row + x) * point_stride + column);
      const std::array<Ints, 4> outputs = from_integer_points(line);
      WEFT_UNROLL for (int row = 0; row < 4; ++row) rows[row][x] = outputs[row];
    }
    for (int row = 0; row < 4; ++row) {
      const std::array<Ints, 4> outputs = from_integer_points(rows[row]);
      WEFT_UNROLL for (int x = 0; x < 4; ++x) {
        const Ints four_times = hn::BitCast(ints, hn::BitCast(words, outputs[x]) * hn::Set(words, inverse));
        hn::StoreU(hn::ShiftRight<2>(four_times), ints,
                   sums.data + row * sums.row_stride + x * sums.column_stride + column);
      }
    }
  }
}

// Sums of two of these would overflow, so the inner product of AsHalves is of no use. `dot(sums, a, b)` is the
// instruction that adds the products of pairs, or null.
template <auto dot>
struct WideHalves {
  static constexpr int parts = 2;
  static constexpr int tile_rows = lanes == 16 ? 5 : 4;
  using Word = std::array<Ints, parts>;

  static HWY_INLINE Ints add(Ints sums, const Word& a, const Word& b) {
    if constexpr (std::is_null_pointer_v<decltype(dot)>) {
      return sums + (dot_halves(a[0], b[0]) + dot_halves(a[1], b[1]));
    } else {
      return dot(dot(sums, a[0], b[0]), a[1], b[1]);
    }
  }

  template <int vectors>
  struct Tile {
    static constexpr int mr = tile_rows;

    int64_t steps() const { return block.k / 4; }

    template <int rows>
    HWY_INLINE void multiply(int64_t first_row, Prefetcher prefetcher) const {
      WordAccumulators<rows, vectors> tile;
      tile.for_each_row([](Ints* sums, int)
                            HWY_ATTR { WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = hn::Zero(ints); });
      const int64_t words = block.k >> 2;
      const int32_t* a = reinterpret_cast<const int32_t*>(block.packed_a) + first_row * parts * words;
      const auto term = [&](int row, int part, int64_t word) { return a[(row * parts + part) * words + word]; };
      add_words<WideHalves>(tile, term, static_cast<const int32_t*>(block.b), block.ldb, words, prefetcher);
      tile.write(block, first_row);
    }

    const GemmBlock& block;
  };
};

template <auto dot, int64_t least_channels, int64_t least_columns, int64_t fewest_patches>
  requires(least_channels >= vector_halves)
inline constexpr IntegerWinograd integer_winograd{least_channels,  least_columns,
                                                  fewest_patches,  WideHalves<dot>::tile_rows,
                                                  transform_bytes, run_tiles<WideHalves<dot>::template Tile>,
                                                  transform_sums};

// Where int16 multiply as fast as bytes do, Winograd's method saves three quarters of that.
constexpr GemmKernel int8_gemm_in_halves(std::string_view instructions, CpuFeatures features) {
  GemmKernel kernel = emulated_int8_gemm<AsHalves>(instructions, features);
  kernel.winograd = &integer_winograd<nullptr, std::max<int64_t>(16, vector_halves), 16, 9>;
  return kernel;
}

// Where bytes multiply twice as fast, it saves half.
template <auto dot_bytes, auto dot_int16>
constexpr GemmKernel int8_gemm_or_halves(std::string_view instructions, CpuFeatures features) {
  GemmKernel kernel = int8_gemm<dot_bytes>(instructions, features);
  kernel.winograd = &integer_winograd<dot_int16, 64, 32, 40>;
  return kernel;
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
