// The paired gemm. Zen 5 has two vector adders beside its two multiply-add units, and Winograd's inner product trades a
// multiplication for additions:
//
//   a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1
//
// The sum of a0 * a1 belongs to the row and that of b0 * b1 to the column, so they only set where a sum starts. Terms
// go in threes, a pair and a plain one, so two additions and two multiply-adds do the work of three.
//
// Every other pair has both a1 and b1 negated. Otherwise the a0 * a1 of a row after a ReLU would all add up, to far
// more than the result, and the sums would lose that many digits.
//
// Adding a to b would drown the smaller, so rows and columns are first scaled to about unit norm, by powers of two. A
// result is then accurate relative to those norms, and not to its own terms. So weights with structure never come here
// (gemm/filter_check.h), and a row that is not finite, or is little more than one term, is computed directly.
#pragma once

#include <bit>

#include "backends/cpu/kernels/gemm/float-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

class PairedGemm {
 public:
  // `gemm` is the same instructions' float_gemm().
  static constexpr GemmKernel kernel(GemmKernel gemm) {
    gemm.kind = "f32_paired_gemm";
    gemm.precision = Precision::standard;
    gemm.pairs_terms = true;
    gemm.mr = mr;
    gemm.panels = strip_vectors;
    gemm.max_kc = 480;
    // Beside the products, B is scaled for each block of rows, A once for all columns, and C for each block along K.
    gemm.cost = [](const GemmKernel& self, const GemmSize& size) {
      const auto per = [](double cost, int64_t count) {
        return cost / static_cast<double>(std::max<int64_t>(count, 1));
      };
      return vector_cost<2>(self, size) * ((lanes == 16 ? 0.78 : 1.1) + per(5, size.m) + per(8, size.n) +
                                           per(9, std::min(size.taps * size.k, self.max_kc)));
    };
    gemm.run = run;
    gemm.pack_a = pack_a;
    gemm.packed_bytes = [](const GemmSize& size) { return row_floats(size.taps * size.k) * int64_t{sizeof(float)}; };
    gemm.expanded_bytes = [](const GemmSize& size) {
      return (size.taps * size.k + 2) * strip_vectors * int64_t{sizeof(float)};
    };
    return gemm;
  }

 private:
  // The sums, two rows of B, two elements of A and two temporaries fill the registers.
  static constexpr int strip_vectors = registers == 32 ? 3 : 2;
  static constexpr int mr = (registers - 2 * strip_vectors - 4) / strip_vectors;
  // Term k is paired with k + lanes, and k + 2 * lanes is plain, so that a row is prepared without shuffles.
  static constexpr int64_t triple = 3 * lanes;

  // A packed row is its scaled terms, and then these.
  enum Trailer : uint8_t { row_start, row_norm, is_direct };
  static constexpr int64_t row_floats(int64_t k) { return round_up(k, lanes) + 16; }

  // A power of two near the root of `squares`, or 0.
  static HWY_INLINE Floats norm_of(Floats squares) {
    const Ints halved = hn::ShiftRight<1>(hn::BitCast(ints, squares)) + hn::Set(ints, 0x20000000);
    return hn::IfThenElseZero(hn::Gt(squares, splat(0)),
                              hn::BitCast(floats, hn::And(halved, hn::Set(ints, 0x7F800000))));
  }
  // Of such a norm. It is finite even for 0.
  static HWY_INLINE Floats inverse_of(Floats norm) {
    return hn::BitCast(floats, hn::Set(ints, 0x7F000000) - hn::BitCast(ints, hn::Max(norm, splat(0x1p-64F))));
  }

  static HWY_FLATTEN void pack_a(const GemmBlock& given) {
    constexpr float least_terms = 4;  // Of equal size, that would give the same two norms.
    const GemmBlock block = given;
    const int64_t k = block.taps * block.k;
    for (int64_t row = 0; row < block.m; ++row) {
      float* packed = reinterpret_cast<float*>(block.packed_a) + row * row_floats(k);
      Floats squares[2]{splat(0), splat(0)};
      Floats magnitudes = splat(0);
      for (int64_t tap = 0; tap < block.taps; ++tap) {
        const auto* terms = block.row_of_a<float>(tap, row);
        for_each_chunk(block.k, [&](auto chunk) HWY_ATTR {
          const Floats x = chunk.read(terms);
          store(x, packed + tap * block.k + chunk.start);
          squares[0] = std::exchange(squares[1], hn::MulAdd(x, x, squares[0]));
          magnitudes = magnitudes + hn::Abs(x);
        });
      }
      const float square = sum_of_lanes(squares[0] + squares[1]);
      const float magnitude = sum_of_lanes(magnitudes);
      const Floats norm = norm_of(splat(square));
      const Floats scale = inverse_of(norm);
      const Floats alternating = hn::OddEven(hn::Neg(scale), scale);
      const auto scaled = [&](int64_t at, int64_t count, Floats factor) HWY_ATTR {
        const Floats x = load(packed + at, count) * factor;
        store(x, packed + at);
        return x;
      };
      Floats start = splat(0);
      int64_t at = 0;
      for (; at + triple <= k; at += triple) {
        start = hn::NegMulAdd(scaled(at, lanes, scale), scaled(at + lanes, lanes, alternating), start);
        scaled(at + 2 * lanes, lanes, scale);
      }
      for (; at < k; at += lanes) scaled(at, std::min(lanes, k - at), scale);
      const bool is_safe =
          magnitude == 0 || (square > 0x1p-80F && square < 0x1p80F && magnitude * magnitude >= least_terms * square);
      float* trailer = packed + round_up(k, lanes);
      trailer[row_start] = sum_of_lanes(start);
      trailer[row_norm] = hn::GetLane(norm);
      trailer[is_direct] = is_safe ? 0 : 1;
    }
  }

  // Copies some vectors of columns, from `first` on, in the order that a tile reads them. Where their sums start, and
  // their norms, follow.
  template <int vectors>
  static HWY_FLATTEN void stage_strip(const GemmBlock& block, int64_t first) {
    const int64_t k = block.taps * block.k;
    const int64_t ldb = block.ldb;
    const float* from[vectors];
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
      const int64_t column = first + v * lanes;
      from[v] = static_cast<const float*>(block.b) + column / ldb * block.panel_stride + column % ldb;
    }
    Accumulators<2, vectors> squares;
    squares.clear();
    for (int64_t row = 0; row < k; row += 2) {
      squares.for_each([&](Floats& sum, int next, int v) HWY_ATTR {
        const Floats x = row + next < k ? load(from[v] + (row + next) * ldb) : splat(0);
        sum = hn::MulAdd(x, x, sum);
      });
    }
    auto* to = reinterpret_cast<float*>(block.packed_b);
    Floats scales[vectors];
    Floats starts[vectors];
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
      const Floats norm = norm_of(squares.at[0][v] + squares.at[1][v]);
      store(norm, to + ((k + 1) * vectors + v) * lanes);
      scales[v] = inverse_of(norm);
      starts[v] = splat(0);
    }
    const auto scaled = [&](int64_t row, int v, int position) HWY_ATTR {
      const Floats x = load(from[v] + row * ldb) * (position == 1 && row % 2 == 1 ? hn::Neg(scales[v]) : scales[v]);
      store(x, to + (position * vectors + v) * lanes);
      return x;
    };
    int64_t row = 0;
    for (; row + triple <= k; row += 2 * lanes) {
      for (const int64_t end = row + lanes; row < end; ++row, to += vectors * triple) {
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
          starts[v] = hn::NegMulAdd(scaled(row, v, 0), scaled(row + lanes, v, 1), starts[v]);
          scaled(row + 2 * lanes, v, 2);
        }
      }
    }
    for (; row < k; ++row, to += vectors * lanes) {
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) scaled(row, v, 0);
    }
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) store(starts[v], to + v * lanes);
  }

  // In assembly, so that the compiler keeps their order, and so its registers, and loads nothing twice.
  static HWY_INLINE Floats plus(Floats a, Floats b) {
    Floats sum;
    asm volatile("vaddps %2, %1, %0" : "=v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
  static HWY_INLINE void add_product(Floats& sum, Floats a, Floats b) {
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  }

  // Its block has packed rows, and one staged strip.
  template <int vectors>
  struct Tile {
    static constexpr int mr = PairedGemm::mr;

    int64_t steps() const { return block.k / 3; }

    template <int rows>
    HWY_INLINE void multiply(int64_t first_row, Prefetcher prefetcher) const {
      const int64_t k = block.k;
      const auto* b = reinterpret_cast<const float*>(block.packed_b);
      const float* const after_b = b + k * vectors * lanes;
      const float* a[rows];
      WEFT_UNROLL for (int row = 0; row < rows; ++row) a[row] =
          reinterpret_cast<const float*>(block.packed_a) + (first_row + row) * row_floats(k);
      const int64_t trailer = round_up(k, lanes);
      Accumulators<rows, vectors> sums;
      sums.last_lanes = block.n - (vectors - 1) * lanes;
      sums.for_each([&](Floats& sum, int row, int v)
                        HWY_ATTR { sum = splat(a[row][trailer + row_start]) + load(after_b + v * lanes); });

      const auto add_plain = [&](int64_t term) HWY_ATTR {
        Floats b_row[vectors];
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) b_row[v] = load(b + v * lanes);
        sums.for_each([&](Floats& sum, int row, int v) HWY_ATTR { add_product(sum, splat(a[row][term]), b_row[v]); });
        b += vectors * lanes;
      };
      int64_t term = 0;
      for (; term + triple <= k; term += 2 * lanes) {
        for (const int64_t end = term + lanes; term < end; ++term) {
          Floats b_rows[2 * vectors];
          WEFT_UNROLL for (int v = 0; v < 2 * vectors; ++v) b_rows[v] = load(b + v * lanes);
          sums.for_each([&](Floats& sum, int row, int v) HWY_ATTR {
            const Floats first = plus(splat(a[row][term]), b_rows[vectors + v]);
            add_product(sum, first, plus(splat(a[row][term + lanes]), b_rows[v]));
          });
          b += 2 * vectors * lanes;
          add_plain(term + 2 * lanes);
          prefetcher.step();
        }
      }
      for (; term < k; ++term) add_plain(term);

      float* c = static_cast<float*>(block.c) + first_row * block.ldc;
      sums.for_each([&](Floats& sum, int row, int v) HWY_ATTR {
        const Floats earlier = block.accumulates ? sums.read(c + row * block.ldc, v) : splat(0);
        sum = hn::MulAdd(sum * splat(a[row][trailer + row_norm]), load(after_b + (vectors + v) * lanes), earlier);
      });
      if (block.head != nullptr) sums.apply(*block.head, first_row, 0);
      sums.write(c, block.ldc);
    }

    const GemmBlock& block;
  };

  // Calls multiply(part, its first row) for each run of rows that are all direct, or all not, in some of the columns.
  template <class Multiply>
  static void for_each_run(const GemmBlock& block, bool direct, int64_t column, int64_t n, const Multiply& multiply) {
    const int64_t k = block.taps * block.k;
    const auto is_wanted = [&](int64_t row) {
      return (reinterpret_cast<const float*>(block.packed_a)[row * row_floats(k) + round_up(k, lanes) + is_direct] !=
              0) == direct;
    };
    for (int64_t top = 0, end = 0; top < block.m; top = ++end) {
      while (end < block.m && is_wanted(end)) ++end;
      if (end == top) continue;
      const EpilogueHead head = block.head != nullptr ? block.head->at(top, column) : EpilogueHead{};
      GemmBlock part = block;
      part.m = end - top;
      part.n = n;
      part.c = static_cast<float*>(block.c) + top * block.ldc + column;
      part.head = &head;
      multiply(part, top);
    }
  }

  template <int vectors = strip_vectors>
  static void multiply_strip(const GemmBlock& block, int64_t column, int64_t n, int64_t number) {
    if constexpr (vectors > 1) {
      if (n <= (vectors - 1) * lanes) return multiply_strip<vectors - 1>(block, column, n, number);
    }
    stage_strip<vectors>(block, column);
    for_each_run(block, false, column, n, [&](GemmBlock& part, int64_t top) {
      part.k *= std::exchange(part.taps, 1);
      part.packed_a += top * row_floats(part.k) * int64_t{sizeof(float)};
      // Each strip fetches a panel of the next call.
      part.prefetch = static_cast<const std::byte*>(block.b) +
                      (strip_vectors + number) * block.panel_stride * int64_t{sizeof(float)};
      if (number >= strip_vectors) part.prefetch_bytes = 0;
      for_each_tile<Tile<vectors>>(part);
    });
  }

  static void run(const GemmBlock& block) {
    const int64_t vectors = divide_up(block.n, lanes);
    const int64_t strips = divide_up(vectors, int64_t{strip_vectors});
    for (int64_t strip = 0; strip < strips; ++strip) {
      const int64_t column = vectors * strip / strips * lanes;
      multiply_strip(block, column, std::min(vectors * (strip + 1) / strips * lanes, block.n) - column, strip);
    }
    for (int64_t column = 0; column < block.n; column += block.ldb) {
      for_each_run(block, true, column, std::min(block.ldb, block.n - column), [&](GemmBlock& part, int64_t top) {
        part.a += top;
        part.b = static_cast<const float*>(block.b) + column / block.ldb * block.panel_stride;
        run_tiles<FloatTiles<float32, max_tile_rows>::Tile>(part);
      });
    }
  }
};

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
