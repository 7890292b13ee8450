// The paired gemm. Zen 5 has two vector adders beside its two multiply-add units, and Winograd's inner product trades a
// multiplication for additions:
//
//   a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1
//                     = (a0 - b1) * (b0 - a1) + a0 * a1 + b0 * b1
//
// The sum of a0 * a1 belongs to the row and that of b0 * b1 to the column, so they only set where a sum starts. Terms
// go in sixes: a pair in each form, each followed by a plain one. So all four units are busy, and do the work of six.
// With only the first form, the a0 * a1 of a row after a ReLU would all add up, to far more than the result, and the
// sums would lose that many digits.
//
// Adding a to b would drown the smaller, so both are scaled to about `paired_magnitude` by powers of two: the columns
// when they were packed, and the rows here. A result is then accurate relative to the norms of its row and column, and
// not to its own terms. So weights with structure never come here (gemm/filter_check.h), and a row that is not finite,
// or is little more than one term, is computed directly.
#pragma once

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
    gemm.mr = Tile<panel_vectors>::mr;
    gemm.max_kc = 512;
    // Beside the products, each block of rows finds the columns' starts, A is scaled once for all columns, and C for
    // each block along K.
    gemm.cost = [](const GemmKernel& self, const GemmSize& size) {
      const auto per = [](double cost, int64_t count) {
        return cost / static_cast<double>(std::max<int64_t>(count, 1));
      };
      const int64_t kc = std::min(size.taps * size.k, self.max_kc);
      return vector_cost<2>(self, size) *
             ((lanes == 16 ? 0.75 : 1.1) + per(2, size.m) + per(size.taps > 1 ? 18 : 12, size.n) + per(8, kc));
    };
    gemm.run = run;
    gemm.pack_a = pack_a;
    gemm.packed_bytes = [](const GemmSize& size) { return row_floats(size.taps * size.k) * int64_t{sizeof(float)}; };
    return gemm;
  }

 private:
  static constexpr int64_t six = 6;

  // A packed row is a cache line for its Header, and then its scaled terms.
  enum Header : uint8_t { row_start, row_scale, is_direct };
  static constexpr int64_t header_floats = 16;
  static constexpr int64_t row_floats(int64_t k) { return header_floats + round_up(k, header_floats); }

  static HWY_INLINE float* packed_row(const GemmBlock& block, int64_t row) {
    return reinterpret_cast<float*>(block.packed_a) + row * row_floats(block.taps * block.k);
  }

  // A power of two near the root of `squares`, or 0.
  static HWY_INLINE Floats root_of(Floats squares) {
    const Ints halved = hn::ShiftRight<1>(hn::BitCast(ints, squares)) + hn::Set(ints, 0x20000000);
    return hn::IfThenElseZero(hn::Gt(squares, splat(0)),
                              hn::BitCast(floats, hn::And(halved, hn::Set(ints, 0x7F800000))));
  }
  // Of a power of two. It is finite even for 0.
  static HWY_INLINE Floats inverse_of(Floats power) {
    return hn::BitCast(floats, hn::Set(ints, 0x7F000000) - hn::BitCast(ints, hn::Max(power, splat(0x1p-64F))));
  }

  // The sign with which each term times the next goes into a row's start.
  static constexpr std::array<float, 3 * lanes> signs = [] {
    std::array<float, 3 * lanes> table{};
    for (size_t term = 0; term < table.size(); term += 3) table[term] = term % six == 0 ? -1 : 1;
    return table;
  }();

  // Rows are packed four at a time, so that one tree of additions totals the lanes of all.
  struct FourRows {
    const float* terms[4];
    float* packed[4];
  };

  static HWY_INLINE void write_headers(const FourRows& rows, int64_t k, float (&factors)[lanes]) {
    enum Sum : uint8_t { squares, magnitudes, starts };
    Accumulators<3, 4> sums;
    sums.clear();
    const int64_t paired = k - k % six;
    int64_t phase = 0;
    for_each_chunk(k, [&](auto chunk) HWY_ATTR {
      const Floats sign = load(&signs[phase]);
      const Mask has_next = first(std::clamp(paired - 1 - chunk.start, int64_t{0}, lanes));
      phase = phase == 2 * lanes ? 0 : phase + lanes;
      WEFT_UNROLL for (int row = 0; row < 4; ++row) {
        const Floats x = chunk.read(rows.terms[row]);
        sums.at[squares][row] = hn::MulAdd(x, x, sums.at[squares][row]);
        sums.at[magnitudes][row] = sums.at[magnitudes][row] + hn::Abs(x);
        sums.at[starts][row] = hn::MulAdd(x * sign, hn::MaskedLoad(has_next, floats, rows.terms[row] + chunk.start + 1),
                                          sums.at[starts][row]);
      }
    });
    const auto total = [&](Sum sum) HWY_ATTR {
      return totals_of(sums.at[sum][0], sums.at[sum][1], sums.at[sum][2], sums.at[sum][3]);
    };
    const Floats square = total(squares);
    const Floats magnitude = total(magnitudes);
    const Floats scale = root_of(square * splat(1 / (static_cast<float>(k) * paired_magnitude * paired_magnitude)));
    const Floats factor = inverse_of(scale);
    constexpr float least_terms = 4;  // Of equal size, that would give the same two norms.
    const Mask is_in_range = hn::And(hn::Gt(square, splat(0x1p-80F)), hn::Lt(square, splat(0x1p80F)));
    const Mask is_spread = hn::Ge(magnitude * magnitude, splat(least_terms) * square);
    const Mask is_safe = hn::Or(hn::Eq(magnitude, splat(0)), hn::And(is_in_range, is_spread));
    float headers[3][lanes];
    store(total(starts) * factor * factor, headers[row_start]);
    store(scale, headers[row_scale]);
    store(hn::IfThenZeroElse(is_safe, splat(1)), headers[is_direct]);
    store(factor, factors);
    WEFT_UNROLL for (int row = 0; row < 4; ++row) {
      WEFT_UNROLL for (int field = 0; field < 3; ++field) rows.packed[row][field] = headers[field][row];
    }
  }

  static HWY_FLATTEN void pack_a(const GemmBlock& given) {
    const GemmBlock block = given;
    const int64_t k = block.taps * block.k;
    for (int64_t top = 0; top < block.m; top += 4) {
      FourRows rows;
      const float* later[4];
      WEFT_UNROLL for (int row = 0; row < 4; ++row) {
        const int64_t number = std::min(top + row, block.m - 1);
        rows.packed[row] = packed_row(block, number);
        rows.terms[row] = block.taps > 1 ? join_taps(block, number) : block.row_of_a<float>(0, number);
        later[row] = block.row_of_a<float>(0, std::min(top + row + 4, block.m - 1));
      }
      float factors[lanes];
      write_headers(rows, k, factors);
      for_each_chunk(k, [&](auto chunk) HWY_ATTR {
        Floats scaled[4];  // All are read before any is written, since the last row may be there twice.
        WEFT_UNROLL for (int row = 0; row < 4; ++row) scaled[row] = chunk.read(rows.terms[row]) * splat(factors[row]);
        WEFT_UNROLL for (int row = 0; row < 4; ++row) {
          store(scaled[row], rows.packed[row] + header_floats + chunk.start);
          __builtin_prefetch(later[row] + chunk.start);
        }
      });
    }
  }

  // Copies the taps to where the row is packed.
  static HWY_INLINE const float* join_taps(const GemmBlock& block, int64_t row) {
    float* joined = packed_row(block, row) + header_floats;
    for (int64_t tap = 0; tap < block.taps; ++tap) {
      const auto* terms = block.row_of_a<float>(tap, row);
      const auto* later = block.row_of_a<float>(tap, std::min(row + 4, block.m - 1));
      for_each_chunk(block.k, [&](auto chunk) HWY_ATTR {
        __builtin_prefetch(later + chunk.start);
        chunk.write(chunk.read(terms), joined + tap * block.k);
      });
    }
    return joined;
  }

  // In assembly, so that the compiler keeps their order, and loads each operand just where it is told to. Anything else
  // would run out of registers.
  static HWY_INLINE Floats fetch(const float* vector) {
    Floats x;
    asm volatile("vmovups %1, %0" : "=v"(x.raw) : "m"(*reinterpret_cast<const float (*)[lanes]>(vector)));
    return x;
  }
  static HWY_INLINE Floats spread(const float& element) {
    Floats x;
    asm volatile("vbroadcastss %1, %0" : "=v"(x.raw) : "m"(element));
    return x;
  }
  template <bool subtracts>
  static HWY_INLINE Floats combine(Floats a, Floats b) {
    Floats result;
    if constexpr (subtracts) {  // NOLINT(bugprone-branch-clone): the instructions differ.
      asm volatile("vsubps %2, %1, %0" : "=v"(result.raw) : "v"(a.raw), "v"(b.raw));
    } else {
      asm volatile("vaddps %2, %1, %0" : "=v"(result.raw) : "v"(a.raw), "v"(b.raw));
    }
    return result;
  }
  static HWY_INLINE Floats plus_product(Floats sum, Floats a, Floats b) {
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }

  // The first tile of a panel also finds the columns' starts, which take the registers of a row.
  template <int vectors, bool is_first = false>
  struct Tile {
    // Beside the sums lie b0 and b1, a0 and a1, and the two factors.
    static constexpr int mr = std::min((registers - 2 * vectors - 4) / vectors, max_tile_rows) - (is_first ? 1 : 0);

    int64_t steps() const { return block.taps * block.k / six * 4; }  // Of the prefetcher.

    template <int rows>
    HWY_INLINE void multiply(int64_t first_row, Prefetcher prefetcher) const {
      const int64_t k = block.taps * block.k;
      const int64_t ldb = block.ldb;
      const auto* b = static_cast<const float*>(block.b);
      const float* a[rows];
      WEFT_UNROLL for (int row = 0; row < rows; ++row) a[row] = packed_row(block, first_row + row);
      Accumulators<rows, vectors> sums;
      sums.last_lanes = block.n - (vectors - 1) * lanes;
      sums.for_each([&](Floats& sum, int row, int) HWY_ATTR { sum = splat(a[row][row_start]); });
      sums.prefetch_residual(block.head, first_row);
      Accumulators<1, vectors> starts;
      starts.clear();

      int64_t at = 0;
      const auto a_of = [&](int row, int term) HWY_ATTR { return spread(a[row][header_floats + at + term]); };
      const auto fetch_row = [&](Floats(&weights)[vectors]) HWY_ATTR {
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) weights[v] = fetch(b + v * lanes);
        b = opaque(b + ldb);
      };
      const auto add_pair = [&]<bool subtracts>(std::bool_constant<subtracts>, int term) HWY_ATTR {
        Floats b0[vectors];
        Floats b1[vectors];
        fetch_row(b0);
        fetch_row(b1);
        WEFT_UNROLL for (int v = 0; v < (is_first ? vectors : 0); ++v) {
          Floats& start = starts.at[0][v];
          start = subtracts ? hn::MulAdd(b0[v], b1[v], start) : hn::NegMulAdd(b0[v], b1[v], start);
        }
        WEFT_UNROLL for (int row = 0; row < rows; ++row) {
          const Floats a0 = a_of(row, term);
          const Floats a1 = a_of(row, term + 1);
          WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
            Floats& sum = sums.at[row][v];
            sum = plus_product(sum, combine<subtracts>(a0, b1[v]), combine<subtracts>(b0[v], a1));
          }
        }
        prefetcher.step();
      };
      const auto add_plain = [&](int term) HWY_ATTR {
        Floats weights[vectors];
        fetch_row(weights);
        WEFT_UNROLL for (int row = 0; row < rows; ++row) {
          const Floats x = a_of(row, term);
          WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums.at[row][v] = plus_product(sums.at[row][v], x, weights[v]);
        }
        prefetcher.step();
      };
      for (; at + six <= k; at += six) {
        add_pair(std::false_type(), 0);
        add_plain(2);
        add_pair(std::true_type(), 3);
        add_plain(5);
      }
      for (; at < k; ++at) add_plain(0);

      if constexpr (is_first) column_starts = starts;
      sums.for_each([&](Floats& sum, int row, int v)
                        HWY_ATTR { sum = (sum + column_starts.at[0][v]) * splat(a[row][row_scale]); });
      sums.finish_block(block.head, block.accumulates, static_cast<float*>(block.c), block.ldc, first_row);
    }

    const GemmBlock& block;
    Accumulators<1, vectors>& column_starts;
  };

  // The rows from `top` to `end`.
  template <int vectors = panel_vectors>
  static void multiply_in_pairs(const GemmBlock& block, int64_t top, int64_t end) {
    if constexpr (vectors > 1) {
      if (block.n <= (vectors - 1) * lanes) return multiply_in_pairs<vectors - 1>(block, top, end);
    }
    using First = Tile<vectors, true>;
    Accumulators<1, vectors> column_starts;
    const First first{block, column_starts};
    const bool is_tall = end - top >= 2 * First::mr;
    const int64_t next = top + (is_tall ? First::mr : 1);
    const int64_t steps = std::max<int64_t>(first.steps(), 1) * (1 + divide_up(end - next, Tile<vectors>::mr));
    Prefetcher prefetcher{block.prefetch, std::min<int64_t>(divide_up(block.prefetch_bytes, steps), 64)};
    (is_tall ? multiply_tiles<First, First::mr> : multiply_tiles<First, 1>)(first, top, 1, prefetcher);
    prefetcher.next += first.steps() * prefetcher.bytes_per_step;
    if (next < end) multiply_rows(Tile<vectors>{block, column_starts}, next, end, prefetcher);
  }

  static void multiply_directly(const GemmBlock& block, int64_t top, int64_t end) {
    const EpilogueHead head = block.head != nullptr ? block.head->at(top, 0) : EpilogueHead{};
    GemmBlock part = block;
    part.m = end - top;
    part.a += top;
    part.c = static_cast<float*>(block.c) + top * block.ldc;
    part.head = &head;
    run_tiles<FloatTiles<float32, max_tile_rows>::Tile>(part);
  }

  static void run(const GemmBlock& block) {
    for (int64_t top = 0, end = 0; top < block.m; top = end) {
      const float kind = packed_row(block, top)[is_direct];
      while (end < block.m && packed_row(block, end)[is_direct] == kind) ++end;
      kind != 0 ? multiply_directly(block, top, end) : multiply_in_pairs(block, top, end);
    }
  }
};

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
