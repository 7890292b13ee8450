// The paired gemm. Zen 5 has two vector adders beside its two multiply-add units, and Winograd's inner product trades a
// multiplication for additions:
//
//   a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1
//
// The sum of a0 * a1 belongs to the row and that of b0 * b1 to the column, so they only set where a sum starts. Terms
// go in fours, a pair and two plain ones, so two additions and three multiply-adds do the work of four. With one plain
// term the ceiling would be higher, but a core whose other hardware thread is busy could not issue the instructions.
//
// Every other pair has both a1 and b1 negated. Otherwise the a0 * a1 of a row after a ReLU would all add up, to far
// more than the result, and the sums would lose that many digits.
//
// Adding a to b would drown the smaller, so rows and columns are first scaled to about unit norm, by powers of two. A
// result is then accurate relative to those norms, and not to its own terms. So weights with structure never come here
// (gemm/filter_check.h), and a row that is not finite, or is little more than one term, is computed directly.
//
// The weights are the plain kernel's. The first tile of each panel scales them as it multiplies, and stages them for
// the other tiles.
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
    // Beside the products, B is scaled for each block of rows, A once for all columns, and C for each block along K.
    gemm.cost = [](const GemmKernel& self, const GemmSize& size) {
      const auto per = [](double cost, int64_t count) {
        return cost / static_cast<double>(std::max<int64_t>(count, 1));
      };
      const int64_t kc = std::min(size.taps * size.k, self.max_kc);
      return vector_cost<2>(self, size) * ((lanes == 16 ? 0.82 : 1.1) + per(5, size.m) + per(16, size.n) + per(16, kc));
    };
    gemm.run = run;
    gemm.pack_a = pack_a;
    gemm.packed_bytes = [](const GemmSize& size) { return row_floats(size.taps * size.k) * int64_t{sizeof(float)}; };
    gemm.expanded_bytes = [](const GemmSize& size) { return (size.taps * size.k + parts) * int64_t{sizeof(float)}; };
    return gemm;
  }

 private:
  // K is cut into chunks, and each of those into equal parts: the a0, the a1, and two of plain terms. So a row is
  // packed without shuffles, as a line for its Header and then a vector for each part.
  static constexpr int parts = 4;
  static constexpr int64_t chunk = parts * lanes;
  static constexpr int64_t header_floats = 16;
  static constexpr int64_t part_length(int64_t terms_left) { return std::min(divide_up(terms_left, parts), lanes); }
  static constexpr int64_t row_floats(int64_t k) { return header_floats + round_up(k, chunk); }

  enum Header : uint8_t { row_start, row_norm, is_direct };

  static HWY_INLINE float* packed_row(const GemmBlock& block, int64_t row) {
    return reinterpret_cast<float*>(block.packed_a) + row * row_floats(block.taps * block.k);
  }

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

  // Calls visit(the chunk's first term, its parts), with zeros after the row's end.
  template <class Visit>
  static HWY_INLINE void for_each_four(const float* terms, int64_t k, const Visit& visit) {
    int64_t at = 0;
    for (; at + chunk <= k; at += chunk)
      visit(at, load(terms + at), load(terms + at + lanes), load(terms + at + 2 * lanes), load(terms + at + 3 * lanes));
    if (at == k) return;
    const auto part = [&, length = part_length(k - at)](int64_t number) HWY_ATTR {
      const int64_t from = at + number * length;
      return from < k ? load(terms + from, std::min(length, k - from)) : splat(0);
    };
    visit(at, part(0), part(1), part(2), part(3));
  }

  static HWY_INLINE void pack_row(const float* terms, int64_t k, float* packed) {
    constexpr float least_terms = 4;  // Of equal size, that would give the same two norms.
    Floats squares = splat(0);
    Floats magnitudes = splat(0);
    for_each_four(terms, k, [&](int64_t, Floats a0, Floats a1, Floats a2, Floats a3) HWY_ATTR {
      squares = squares + hn::MulAdd(a0, a0, hn::MulAdd(a1, a1, hn::MulAdd(a2, a2, a3 * a3)));
      magnitudes = magnitudes + (hn::Abs(a0) + hn::Abs(a1) + (hn::Abs(a2) + hn::Abs(a3)));
    });
    const float square = sum_of_lanes(squares);
    const float magnitude = sum_of_lanes(magnitudes);
    const Floats norm = norm_of(splat(square));
    const Floats scale = inverse_of(norm);
    const Floats alternating = hn::OddEven(hn::Neg(scale), scale);
    Floats start = splat(0);
    for_each_four(terms, k, [&](int64_t at, Floats a0, Floats a1, Floats a2, Floats a3) HWY_ATTR {
      float* to = packed + header_floats + at;
      store(a0 * scale, to);
      store(a1 * alternating, to + lanes);
      store(a2 * scale, to + 2 * lanes);
      store(a3 * scale, to + 3 * lanes);
      start = hn::NegMulAdd(a0 * scale, a1 * alternating, start);
    });
    const bool is_safe =
        magnitude == 0 || (square > 0x1p-80F && square < 0x1p80F && magnitude * magnitude >= least_terms * square);
    packed[row_start] = sum_of_lanes(start);
    packed[row_norm] = hn::GetLane(norm);
    packed[is_direct] = is_safe ? 0 : 1;
  }

  static HWY_FLATTEN void pack_a(const GemmBlock& given) {
    constexpr int64_t rows_ahead = 4;
    const GemmBlock block = given;
    auto* joined = reinterpret_cast<float*>(block.packed_b);  // It is free until run().
    for (int64_t row = 0; row < block.m; ++row) {
      for (int64_t tap = 0; tap < block.taps; ++tap) {
        const auto* terms = block.row_of_a<float>(tap, row);
        const auto* later = block.row_of_a<float>(tap, std::min(row + rows_ahead, block.m - 1));
        for_each_chunk(block.k, [&](auto piece) HWY_ATTR {
          __builtin_prefetch(later + piece.start);
          if (block.taps > 1) store(piece.read(terms), joined + tap * block.k + piece.start);
        });
      }
      pack_row(block.taps > 1 ? joined : block.row_of_a<float>(0, row), block.taps * block.k, packed_row(block, row));
    }
  }

  // In assembly, so that the compiler keeps their order, and loads each operand just where it is told to. Anything else
  // would run out of registers.
  static HWY_INLINE Floats fetch(const float* vector) {
    Floats x;
    asm volatile("vmovaps %1, %0" : "=v"(x.raw) : "m"(*reinterpret_cast<const float (*)[lanes]>(vector)));
    return x;
  }
  static HWY_INLINE Floats spread(const float& element) {
    Floats x;
    asm volatile("vbroadcastss %1, %0" : "=v"(x.raw) : "m"(element));
    return x;
  }
  static HWY_INLINE Floats plus(Floats a, Floats b) {
    Floats sum;
    asm volatile("vaddps %2, %1, %0" : "=v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
  static HWY_INLINE Floats plus_product(Floats sum, Floats a, Floats b) {
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }

  // How a panel's columns are scaled. Their staged weights are packed_b[step][part][vector].
  template <int vectors>
  struct Columns {
    HWY_INLINE explicit Columns(const GemmBlock& block) {
      const Floats terms = splat(static_cast<float>(block.taps * block.k));
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
        norms[v] = norm_of(load(block.mean_squares + v * lanes) * terms);
        scales[0][v] = inverse_of(norms[v]);
        scales[1][v] = hn::Neg(scales[0][v]);
      }
    }

    Floats norms[vectors];
    Floats scales[2][vectors];  // The second is for the b1 of every other pair.
    Floats starts[vectors];     // Times the norms. The tile that stages the weights finds them.
  };

  template <int vectors, bool stages = false>
  struct Tile {
    // Pairs take so many vectors at a time. Those of b0 and b1, a0, a1 and their two sums lie beside the tile's sums.
    static constexpr int group = vectors == 4 ? 2 : vectors;
    static constexpr int mr = std::min((registers - 2 * group - 4) / vectors, max_tile_rows) - (stages ? 2 : 0);

    int64_t steps() const { return 2 * divide_up(block.taps * block.k, parts); }  // Of the prefetcher.

    template <int rows>
    HWY_INLINE void multiply(int64_t first_row, Prefetcher prefetcher) const {
      const int64_t k = block.taps * block.k;
      const int64_t ldb = block.ldb;
      const int64_t ldc = block.ldc;
      const auto* const weights = static_cast<const float*>(block.b);
      auto* staged = reinterpret_cast<float*>(block.packed_b);
      float* const c = static_cast<float*>(block.c) + first_row * ldc;
      const float* a[rows];
      WEFT_UNROLL for (int row = 0; row < rows; ++row) a[row] = packed_row(block, first_row + row);
      Accumulators<rows, vectors> sums;
      sums.last_lanes = block.n - (vectors - 1) * lanes;
      sums.for_each([&](Floats& sum, int row, int) HWY_ATTR { sum = splat(a[row][row_start]); });
      Accumulators<1, vectors> starts;
      starts.clear();

      for (int64_t at = 0; at < k; at += chunk) {
        const int64_t length = part_length(k - at);
        for (int64_t term = at; term < at + length; ++term, staged += parts * vectors * lanes) {
          const auto a_of = [&](int row, int part)
                                HWY_ATTR { return spread(a[row][header_floats + part * lanes + term]); };
          const auto b_of = [&](int part, int v) HWY_ATTR {
            float* place = staged + (part * vectors + v) * lanes;
            if (!stages) return fetch(place);
            // Past the end of K, any weights will do beside the zeros of A.
            const float* from = weights + std::min(term + part * length, k - 1) * ldb;
            const Floats scaled = load(from + v * lanes) * columns.scales[part == 1 ? term & 1 : 0][v];
            store(scaled, place);
            return scaled;
          };
          const auto add_pair = [&](int first) HWY_ATTR {
            Accumulators<2, group> b;
            b.for_each([&](Floats& weight, int part, int v) HWY_ATTR { weight = b_of(part, first + v); });
            WEFT_UNROLL for (int v = 0; v < (stages ? group : 0); ++v) starts.at[0][first + v] =
                hn::NegMulAdd(b.at[0][v], b.at[1][v], starts.at[0][first + v]);
            WEFT_UNROLL for (int row = 0; row < rows; ++row) {
              const Floats a0 = a_of(row, 0);
              const Floats a1 = a_of(row, 1);
              WEFT_UNROLL for (int v = 0; v < group; ++v) {
                Floats& sum = sums.at[row][first + v];
                sum = plus_product(sum, plus(a0, b.at[1][v]), plus(a1, b.at[0][v]));
              }
            }
            prefetcher.step();
          };
          const auto add_plain = [&](int part) HWY_ATTR {
            Floats b[vectors];
            WEFT_UNROLL for (int v = 0; v < vectors; ++v) b[v] = b_of(part, v);
            WEFT_UNROLL for (int row = 0; row < rows; ++row) {
              const Floats x = a_of(row, part);
              WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums.at[row][v] = plus_product(sums.at[row][v], x, b[v]);
            }
          };
          add_pair(0);
          add_plain(2);
          group < vectors ? add_pair(vectors - group) : prefetcher.step();
          add_plain(3);
        }
      }

      if constexpr (stages)
        starts.for_each([&](Floats& start, int, int v) HWY_ATTR { columns.starts[v] = start * columns.norms[v]; });
      sums.for_each([&](Floats& sum, int row, int v) HWY_ATTR {
        sum = hn::MulAdd(sum, columns.norms[v], columns.starts[v]) * splat(a[row][row_norm]);
      });
      if (block.accumulates)
        sums.for_each([&](Floats& sum, int row, int v) HWY_ATTR { sum = sum + sums.read(c + row * ldc, v); });
      if (block.head != nullptr) sums.apply(*block.head, first_row, 0);
      sums.write(c, ldc);
    }

    const GemmBlock& block;
    Columns<vectors>& columns;
  };

  // The rows from `top` to `end`.
  template <int vectors = panel_vectors>
  static void multiply_in_pairs(const GemmBlock& block, int64_t top, int64_t end) {
    if constexpr (vectors > 1) {
      if (block.n <= (vectors - 1) * lanes) return multiply_in_pairs<vectors - 1>(block, top, end);
    }
    using First = Tile<vectors, true>;
    Columns<vectors> columns(block);
    const First first{block, columns};
    const bool is_tall = end - top >= 2 * First::mr;
    const int64_t next = top + (is_tall ? First::mr : 1);
    const int64_t steps = first.steps() * (1 + divide_up(end - next, Tile<vectors>::mr));
    Prefetcher prefetcher{block.prefetch, std::min<int64_t>(divide_up(block.prefetch_bytes, steps), 64)};
    (is_tall ? multiply_tiles<First, First::mr> : multiply_tiles<First, 1>)(first, top, 1, prefetcher);
    prefetcher.next += first.steps() * prefetcher.bytes_per_step;
    if (next < end) multiply_rows(Tile<vectors>{block, columns}, next, end, prefetcher);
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
