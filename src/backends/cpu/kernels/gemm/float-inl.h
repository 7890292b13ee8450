// Micro-kernels that accumulate float32 by multiply-adds, from weights of float32, float16 or bfloat16.
//
// In FloatTile each sum is one chain in the order of K, so its bits do not depend on how the gemm was cut into tiles,
// blocks or threads.
#pragma once

#include "backends/cpu/kernels/accumulators-inl.h"
#include "backends/cpu/kernels/gemm/tiles-inl.h"
#include "backends/cpu/kernels/weights-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// A gemv is bound by reading B. Memory gives a core more when it is read in several places at once, so a gemv takes
// several panels, as far apart as it can.
inline constexpr int gemv_panels = 4;

// The processor's own prefetcher stops at pages.
HWY_INLINE void prefetch_ahead(const void* weights) {
  constexpr int64_t lead_bytes = 3072;
  __builtin_prefetch(static_cast<const std::byte*>(weights) + lead_bytes);
}

template <DataType type, int most_rows, int vectors>
struct FloatTile {
  static constexpr int mr = tile_rows(vectors, most_rows);
  // A step of a wide panel reads several cache lines, and the few tiles of a short block must fetch as many.
  static constexpr int prefetch_streams = vectors * lanes * sizeof(Weight<type>) > 128 ? 2 : 1;

  int64_t steps() const { return block.taps * block.k; }

  template <int rows>
  HWY_INLINE void multiply(int64_t first_row, Prefetcher prefetcher) const {
    float* c = static_cast<float*>(block.c) + first_row * block.ldc;
    Accumulators<rows, vectors> sums;
    sums.last_lanes = block.n - (vectors - 1) * lanes;
    if (block.accumulates) {
      sums.for_each_in(c, block.ldc, rows, [&](Floats& sum, float* row, int v) HWY_ATTR { sum = sums.read(row, v); });
    } else {
      sums.clear();
    }

    sums.prefetch_residual(block.head, first_row);
    const auto* b = static_cast<const Weight<type>*>(block.b);
    for (int64_t tap = 0; tap < block.taps; ++tap) {
      const float* a[rows];
      WEFT_UNROLL for (int row = 0; row < rows; ++row) a[row] =
          static_cast<const float*>(block.a[tap * block.tap_stride + first_row + row]);
      if (is_padding(block, tap, first_row, rows)) {
        b += block.k * block.ldb;
        continue;
      }
#pragma GCC unroll 2
      for (int64_t k = block.a_offset; k < block.a_offset + block.k; ++k) {
        Floats b_row[vectors];
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) b_row[v] = load_weights<type>(b + v * lanes);
        sums.for_each([&](Floats& sum, int row, int v) HWY_ATTR { sum = hn::MulAdd(splat(a[row][k]), b_row[v], sum); });
        if constexpr (rows > 1) {
          prefetcher.step<prefetch_streams>();
        } else {
          WEFT_UNROLL for (int v = 0; v < vectors; v += per_cache_line<Weight<type>> / lanes)
              prefetch_ahead(b + v * lanes);
        }
        b += block.ldb;
      }
    }
    if (block.head != nullptr) sums.apply(*block.head, first_row, 0);
    sums.write(c, block.ldc);
  }

  const GemmBlock& block;
};

template <DataType type, int most_rows>
struct FloatTiles {
  template <int vectors>
  using Tile = FloatTile<type, most_rows, vectors>;
};

// The whole panels that one row reads side by side, from `b` and `column` on.
struct Streams {
  const std::byte* b;
  int64_t bytes_apart;
  int64_t column;
  int64_t columns_apart;

  using Sums = Accumulators<1, panel_vectors>;

  HWY_INLINE void write(const GemmBlock& block, int stream, Sums sums) const {
    sums.last_lanes = lanes;
    if (block.head != nullptr) sums.apply(*block.head, 0, column + stream * columns_apart);
    sums.write(c(block, stream), 0);
  }
  HWY_INLINE float* c(const GemmBlock& block, int stream) const {
    return static_cast<float*>(block.c) + column + stream * columns_apart;
  }
};

// A gemv's run(). One row cuts the whole panels into `gemv_panels` runs, and takes one of each at a time: processors
// prefetch a long run much better than neighbouring panels. Other panels take turns.
inline void run_panels(const GemmBlock& block, int64_t panel_bytes, void (*run_streams)(const GemmBlock&, Streams),
                       void (*run_panel)(const GemmBlock&)) {
  const int64_t width = std::min<int64_t>(block.ldb, panel_width);
  if (block.n <= width) return run_panel(block);
  const auto* b = static_cast<const std::byte*>(block.b);
  const int64_t length = block.m == 1 && width == panel_width ? block.n / (gemv_panels * panel_width) : 0;
  for (int64_t turn = 0; turn < length; ++turn) {
    const int64_t panel = block.goes_back ? length - 1 - turn : turn;
    run_streams(block, {b + panel * panel_bytes, length * panel_bytes, panel * width, length * width});
  }
  for (int64_t panel = length * gemv_panels; panel * width < block.n; ++panel) {
    const EpilogueHead head = block.head != nullptr ? block.head->at(0, panel * width) : EpilogueHead{};
    GemmBlock one = block;
    one.n = std::min(width, block.n - panel * width);
    one.b = b + panel * panel_bytes;
    one.c = static_cast<float*>(block.c) + panel * width;
    one.head = &head;
    one.prefetch = b + (panel + 1) * panel_bytes;
    run_panel(one);
  }
}

// A word of bfloat16 holds two columns, and a shift or a mask widens either. So each two vectors of sums have the even
// and the odd columns until they are written.
template <DataType type>
HWY_FLATTEN void multiply_streams(const GemmBlock& block, Streams streams) {
  static_assert(panel_vectors % 2 == 0);
  Accumulators<gemv_panels, panel_vectors> sums;
  const auto for_each_pair = [&](const auto& visit) HWY_ATTR {
    WEFT_UNROLL for (int stream = 0; stream < gemv_panels; ++stream) {
      WEFT_UNROLL for (int v = 0; v < panel_vectors; v += 2)
          visit(sums.at[stream][v], sums.at[stream][v + 1], stream, v * lanes);
    }
  };
  sums.for_each([&](Floats& sum, int stream, int v)
                    HWY_ATTR { sum = block.accumulates ? load(streams.c(block, stream) + v * lanes) : splat(0); });
  if (type == bfloat16 && block.accumulates) {
    for_each_pair([&](Floats& even, Floats& odd, int stream, int64_t column)
                      HWY_ATTR { hn::LoadInterleaved2(floats, streams.c(block, stream) + column, even, odd); });
  }
  const auto* b = reinterpret_cast<const Weight<type>*>(streams.b);
  const int64_t apart = streams.bytes_apart / int64_t{sizeof(*b)};
  for (int64_t tap = 0; tap < block.taps; ++tap) {
    const auto* a = block.row_of_a<float>(tap, 0);
#pragma GCC unroll 2
    for (int64_t k = 0; k < block.k; ++k, b += block.ldb) {
      for_each_pair([&](Floats& first, Floats& second, int stream, int64_t column) HWY_ATTR {
        const Weight<type>* weights = b + stream * apart + column;
        if constexpr (type == bfloat16) {
          const Ints words = hn::LoadU(ints, reinterpret_cast<const int32_t*>(weights));
          first = hn::MulAdd(splat(a[k]), hn::BitCast(floats, hn::ShiftLeft<16>(words)), first);
          second = hn::MulAdd(splat(a[k]), hn::BitCast(floats, hn::And(words, hn::Set(ints, ~0xFFFF))), second);
        } else {
          first = hn::MulAdd(splat(a[k]), load_weights<type>(weights), first);
          second = hn::MulAdd(splat(a[k]), load_weights<type>(weights + lanes), second);
        }
        // With shorter vectors, asking for four streams costs too much.
        WEFT_UNROLL for (int64_t line = 0; line < (lanes == 16 ? 2 * lanes : 0); line += per_cache_line<Weight<type>>)
            prefetch_ahead(weights + line);
      });
    }
  }
  if constexpr (type == bfloat16) {
    for_each_pair([&](Floats& even, Floats& odd, int, int64_t) HWY_ATTR {
      std::array<float, 2 * lanes> in_order{};
      hn::StoreInterleaved2(even, odd, floats, in_order.data());
      even = load(in_order.data());
      odd = load(in_order.data() + lanes);
    });
  }
  WEFT_UNROLL for (int stream = 0; stream < gemv_panels; ++stream) {
    Streams::Sums row;
    WEFT_UNROLL for (int v = 0; v < panel_vectors; ++v) row.at[0][v] = sums.at[stream][v];
    streams.write(block, stream, row);
  }
}

template <DataType type>
void run_gemv(const GemmBlock& block) {
  run_panels(block, block.panel_stride * int64_t{sizeof(Weight<type>)}, multiply_streams<type>,
             run_tiles<FloatTiles<type, type == float32 ? max_tile_rows : 3>::template Tile>);
}

template <DataType type>
void widen_floats(const GemmBlock& block, float* rows) {
  const auto* from = static_cast<const Weight<type>*>(block.b);
  for (int64_t at = 0; at < block.taps * block.k * block.ldb; at += lanes)
    store(load_weights<type>(from + at), rows + at);
}

// Dot products, for when B has too few columns to fill a vector, or is used too little to be worth packing.
template <int columns>
struct DotTile {
  static constexpr int mr = 3;

  int64_t steps() const { return 0; }

  template <int rows>
  HWY_INLINE void multiply(int64_t first_row, Prefetcher) const {
    Accumulators<rows, columns> sums;
    sums.clear();
    for (int64_t tap = 0; tap < block.taps; ++tap) {
      const float* a[rows];
      WEFT_UNROLL for (int row = 0; row < rows; ++row) a[row] = block.row_of_a<float>(tap, first_row + row);
      const float* b = static_cast<const float*>(block.b) + tap * block.k;
      for_each_chunk(block.k, [&](auto chunk) HWY_ATTR {
        sums.for_each([&](Floats& sum, int row, int column)
                          HWY_ATTR { sum = hn::MulAdd(chunk.read(a[row]), chunk.read(b + column * block.ldb), sum); });
      });
    }
    constexpr int vectors = (columns + lanes - 1) / lanes;
    Accumulators<rows, vectors> results;
    results.last_lanes = columns - (vectors - 1) * lanes;
    results.for_each([&](Floats& total, int row, [[maybe_unused]] int v) HWY_ATTR {
      const Floats* all = sums.at[row];
#if HWY_TARGET == HWY_SCALAR
      total = all[v];
#else
      total = totals_of(all[0], all[1 % columns], all[2 % columns], all[3 % columns]);
#endif
    });
    if (block.head != nullptr) results.apply(*block.head, first_row, 0);
    results.write(static_cast<float*>(block.c) + first_row * block.ldc, block.ldc);
  }

  const GemmBlock& block;
};

inline void run_dots(const GemmBlock& block) {
  constexpr std::array by_columns{for_each_tile<DotTile<1>>, for_each_tile<DotTile<2>>, for_each_tile<DotTile<3>>,
                                  for_each_tile<DotTile<4>>};
  by_columns[block.n - 1](block);
}

constexpr GemmKernel float_gemm(std::string_view instructions, CpuFeatures features) {
  return {.kind = "f32_gemm",
          .instructions = instructions,
          .features = features,
          .mr = FloatTile<float32, max_tile_rows, panel_vectors>::mr,
          .nr = panel_width,
          .lanes = lanes,
          .cost = vector_cost<2>,
          .run = run_tiles<FloatTiles<float32, max_tile_rows>::Tile>};
}

// Widening a vector of weights in registers takes about a cycle for each row, so beyond three rows it is cheaper to
// widen them once, into the cache.
inline double gemv_cost(const GemmKernel& kernel, const GemmSize& size) {
  return vector_cost<1>(kernel, size) * kernel.kr / (size.m == 1 ? 4 : 1);
}

// `gemm` is the same instructions' float_gemm(), as for the next.
template <DataType type>
constexpr GemmKernel float_gemv(GemmKernel gemm) {
  gemm.kind = type == float32 ? "f32_gemv" : (type == float16 ? "f16_gemv" : "bf16_gemv");
  gemm.b = type;
  gemm.mr = 1;
  gemm.panels = gemv_panels;
  gemm.cost = gemv_cost;
  gemm.run = run_gemv<type>;
  if constexpr (type != float32) gemm.widen_b = widen_floats<type>;
  return gemm;
}

constexpr GemmKernel float_dots(GemmKernel gemm) {
  gemm.kind = "f32_dots";
  gemm.form = GemmForm::dots;
  gemm.mr = DotTile<1>::mr;
  gemm.nr = 4;
  // It spares a transposed copy of B, which only a few rows or columns would not repay.
  gemm.cost = [](const GemmKernel& kernel, const GemmSize& size) {
    return size.k >= 8 && (size.n <= kernel.nr || size.m <= 2) ? 0 : size.multiply_adds() + 1;
  };
  gemm.run = run_dots;
  return gemm;
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
