// Exact gemms of bytes where no instruction multiplies uint8 by int8. A is packed into a form that some instruction
// takes, once for all panels, and B into the same form in the first-level cache, a piece of a panel at a time.
//
// What a form sums for a row and a column is their product, plus a term of the row's own and one of the column's own.
// Packing A gives the first, and a row of zeros gives the second. Sums wrap, so subtracting them is exact.
#pragma once

#include "backends/cpu/kernels/gemm/dot_product-inl.h"
#include "backends/cpu/kernels/gemm/halves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// Each word becomes two: its even bytes as int16, and its odd ones. Winograd's inner product then needs half the
// multiplications: a0*b0 + a1*b1 = (a0 + b1)(a1 + b0) - a0*a1 - b0*b1.
struct AsHalves {
  static constexpr int parts = 2;
  using Word = std::array<Ints, parts>;

  static HWY_INLINE Word pack(Ints words) {
    const Ints low_bytes = hn::Set(ints, 0x00FF00FF);
    return {hn::And(words, low_bytes), hn::And(hn::ShiftRight<8>(words), low_bytes)};
  }
  static HWY_INLINE Ints own_term(const Word& a) { return dot_halves(a[0], a[1]); }
  static HWY_INLINE Word factor(Ints words) {
    return {signed_high_bytes(hn::ShiftLeft<8>(words)), signed_high_bytes(words)};
  }
  static HWY_INLINE Ints add(Ints sums, const Word& a, const Word& b) {
    return sums + dot_halves(add_halves(a[0], b[1]), add_halves(a[1], b[0]));
  }
};

// Over so many steps along K.
HWY_INLINE Prefetcher spread_prefetch(const GemmBlock& block, int64_t steps) {
  if (steps == 0 || block.prefetch_bytes == 0) return {static_cast<const std::byte*>(block.b), 0};
  return {block.prefetch, std::min<int64_t>(divide_up(block.prefetch_bytes, steps), 64)};
}

// Adds the products of `words` words to a tile. a(row, part, word) is a part of a word of A. `b` has each word's parts,
// and each part's vectors side by side.
template <class Form, int rows, int vectors>
HWY_INLINE void add_words(WordAccumulators<rows, vectors>& tile, const auto& a, const int32_t* b, int64_t part_stride,
                          int64_t words, Prefetcher prefetcher) {
  for (int64_t word = 0; word < words; ++word, b += Form::parts * part_stride) {
    prefetcher.step();
    typename Form::Word b_row[vectors];
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
      WEFT_UNROLL for (int part = 0; part < Form::parts; ++part) b_row[v][part] =
          hn::LoadU(ints, b + part * part_stride + v * lanes);
    }
    tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
      typename Form::Word term;
      WEFT_UNROLL for (int part = 0; part < Form::parts; ++part) term[part] = hn::Set(ints, a(row, part, word));
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = Form::add(sums[v], term, b_row[v]);
    });
  }
}

// A is packed as [tile][part][word][row], and each tile ends with its rows' own terms. The rows after the last
// whole tile are tiles of one.
template <class Form>
struct EmulatedInt8 {
  using Word = Form::Word;
  static constexpr int mr = 4;

  // Each tap is whole words, and the last is stored in whole vectors.
  static constexpr int64_t part_words(int64_t taps, int64_t k) {
    const int64_t tap_words = divide_up(k, word_bytes);
    return taps > 0 ? (taps - 1) * tap_words + round_up(tap_words, lanes) : 0;
  }
  static constexpr int64_t row_words(int64_t taps, int64_t k) { return part_words(taps, k) * Form::parts + 1; }

  // Stores each part of a vector of words, and gives the own terms of the first `count`.
  static HWY_INLINE Ints put(Ints words, int64_t count, int32_t* to, int64_t part_stride) {
    const Word word = Form::pack(words);
    WEFT_UNROLL for (int part = 0; part < Form::parts; ++part) hn::StoreU(word[part], ints, to + part * part_stride);
    return count >= lanes ? Form::own_term(word) : hn::IfThenElseZero(hn::FirstN(ints, count), Form::own_term(word));
  }

  // The words of a tile's rows, as they are.
  static HWY_INLINE void interleave_tile(const GemmBlock& block, int64_t top, int32_t* packed) {
    const int64_t tap_stride = mr * divide_up(block.k, word_bytes);
    const int64_t whole = block.k / vector_bytes * vector_bytes;
    for (int64_t tap = 0; tap < block.taps; ++tap) {
      const uint8_t* from[mr];
      WEFT_UNROLL for (int row = 0; row < mr; ++row) from[row] = block.row_of_a<uint8_t>(tap, top + row);
      const auto interleave = [&](int64_t at, int64_t count) HWY_ATTR {
        hn::StoreInterleaved4(load_bytes(from[0] + at, count), load_bytes(from[1] + at, count),
                              load_bytes(from[2] + at, count), load_bytes(from[3] + at, count), ints,
                              packed + tap * tap_stride + at);
      };
      for (int64_t at = 0; at < whole; at += vector_bytes) interleave(at, vector_bytes);
      if (whole < block.k) interleave(whole, block.k - whole);
    }
  }

  static HWY_INLINE void pack_tile(const GemmBlock& block, int64_t top, int32_t* packed) {
    interleave_tile(block, top, packed);
    const int64_t part_stride = mr * part_words(block.taps, block.k);
    constexpr int64_t step = std::max<int64_t>(mr, lanes);
    Ints own[step / lanes];
    WEFT_UNROLL for (Ints& sum : own) sum = hn::Zero(ints);
    const int64_t count = mr * block.taps * divide_up(block.k, word_bytes);
    for (int64_t at = 0; at < count; at += step) {
      WEFT_UNROLL for (int v = 0; v < step / lanes; ++v) own[v] =
          own[v] + put(hn::LoadU(ints, packed + at + v * lanes), count - at, packed + at + v * lanes, part_stride);
    }
    int32_t* terms = packed + Form::parts * part_stride;
#if HWY_TARGET == HWY_AVX2
    const hn::Half<decltype(ints)> rows;
    hn::StoreU(hn::LowerHalf(own[0]) + hn::UpperHalf(rows, own[0]), rows, terms);
#else
    WEFT_UNROLL for (int v = 0; v < mr / lanes; ++v) hn::StoreU(own[v], ints, terms + v * lanes);
#endif
  }

  static HWY_INLINE void pack_row(const GemmBlock& block, int64_t row, int32_t* packed) {
    const int64_t part_stride = part_words(block.taps, block.k);
    Ints own = hn::Zero(ints);
    for (int64_t tap = 0; tap < block.taps; ++tap) {
      int32_t* to = packed + tap * divide_up(block.k, word_bytes);
      for (int64_t at = 0; at < block.k; at += vector_bytes, to += lanes) {
        const int64_t count = std::min(vector_bytes, block.k - at);
        own = own + put(load_bytes(block.row_of_a<uint8_t>(tap, row) + at, count), divide_up(count, word_bytes), to,
                        part_stride);
      }
    }
    packed[Form::parts * part_stride] = hn::GetLane(hn::SumOfLanes(ints, own));
  }

  static HWY_NOINLINE HWY_FLATTEN void pack_a(const GemmBlock& given) {
    const GemmBlock block = given;
    auto* packed = reinterpret_cast<int32_t*>(block.packed_a);
    const int64_t length = row_words(block.taps, block.k);
    int64_t row = 0;
    for (; row + mr <= block.m; row += mr) pack_tile(block, row, packed + row * length);
    for (; row < block.m; ++row) pack_row(block, row, packed + row * length);
  }

  // Some words of a panel, in their form.
  template <int vectors>
  struct Piece {
    static constexpr int64_t width = vectors * lanes;
    static constexpr int64_t max_words = 2048 / (Form::parts * panel_width);

    HWY_INLINE Piece(const GemmBlock& block, int64_t first_word, int64_t count) : start(first_word), words(count) {
      const Word zeros = Form::pack(hn::Zero(ints));
      Ints sums[vectors];
      WEFT_UNROLL for (Ints& sum : sums) sum = hn::Zero(ints);
      const int64_t ldb = block.ldb;
      const int32_t* from = static_cast<const int32_t*>(block.b) + start * ldb;
      for (int64_t word = 0; word < count; ++word, from += ldb) {
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
          const Word weights = Form::factor(hn::LoadU(ints, from + v * lanes));
          sums[v] = Form::add(sums[v], zeros, weights);
          WEFT_UNROLL for (int part = 0; part < Form::parts; ++part)
              hn::Store(weights[part], ints, &b[(word * Form::parts + part) * width + v * lanes]);
        }
      }
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) less_own[v] = hn::Neg(sums[v]);
    }

    int64_t start;
    int64_t words;
    Ints less_own[vectors];  // Minus the columns' own terms.
    alignas(64) int32_t b[max_words * Form::parts * width];
  };

  // The tiles from row `top` to `end`. Those of a later piece start from what `c` has.
  template <int rows, int vectors>
  static HWY_NOINLINE HWY_FLATTEN void multiply(const GemmBlock& block, const Piece<vectors>& piece, int64_t top,
                                                int64_t end, Plane<int32_t*> c, Prefetcher prefetcher) {
    const int64_t part_stride = rows * part_words(block.taps, block.k);
    const int64_t tile_stride = Form::parts * part_stride + rows;
    const int64_t start = piece.start;
    const int64_t words = piece.words;
    const int32_t* a = reinterpret_cast<const int32_t*>(block.packed_a) + top / rows * tile_stride;
    for (c.data += top * c.row_stride; top < end; top += rows, a += tile_stride, c.data += rows * c.row_stride) {
      WordAccumulators<rows, vectors> tile;
      if (start == 0) {
        tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
          const Ints own = hn::Set(ints, a[Form::parts * part_stride + row]);
          WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = piece.less_own[v] - own;
        });
      } else {
        tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
          WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] =
              piece.less_own[v] + hn::LoadU(ints, c.data + row * c.row_stride + v * lanes);
        });
      }
      const int32_t* first = a + rows * start;
      const auto term = [&](int row, int part, int64_t word) { return first[part * part_stride + word * rows + row]; };
      add_words<Form>(tile, term, piece.b, piece.width, words, prefetcher);
      prefetcher.next += words * prefetcher.bytes_per_step;
      tile.write({.c = c.data, .ldc = c.row_stride}, 0);
    }
  }

  template <int vectors = panel_vectors>
  static void run(const GemmBlock& block) {
    if constexpr (vectors > 1) {
      if (block.n <= (vectors - 1) * lanes) return run<vectors - 1>(block);
    }
    constexpr int64_t width = Piece<vectors>::width;
    const int64_t words = block.taps * divide_up(block.k, word_bytes);
    const int64_t pieces = std::max(divide_up(words, Piece<vectors>::max_words), int64_t{1});
    const int64_t step = divide_up(words, pieces);
    const int64_t whole = block.m / mr * mr;
    Prefetcher prefetcher = spread_prefetch(block, whole / mr * words);
    // Between pieces, a row's spill would overwrite the next row's sums. C has room for whole panels.
    const Plane<int32_t*> c{static_cast<int32_t*>(block.c), pieces > 1 ? std::max(block.ldc, width) : block.ldc, 1};
    for (int64_t done = 0; done < pieces; ++done) {
      const Piece<vectors> piece(block, done * step, std::min(step, words - done * step));
      multiply<mr>(block, piece, 0, whole, c, prefetcher);
      prefetcher.next += whole / mr * piece.words * prefetcher.bytes_per_step;
      if (whole < block.m) multiply<1>(block, piece, whole, block.m, c, {prefetcher.next, 0});
    }
    for (int64_t row = 1; c.row_stride != block.ldc && row < block.m; ++row)
      std::memmove(c.data + row * block.ldc, c.data + row * c.row_stride, block.n * sizeof(int32_t));
  }
};

template <class Form>
constexpr GemmKernel emulated_int8_gemm(std::string_view instructions, CpuFeatures features) {
  using Kernel = EmulatedInt8<Form>;
  GemmKernel kernel = int8_layout(instructions, features);
  kernel.mr = Kernel::mr;
  kernel.cost = vector_cost<2 / Form::parts>;
  kernel.run = Kernel::template run<>;
  kernel.pack_a = Kernel::pack_a;
  kernel.packed_bytes = [](const GemmSize& size) { return Kernel::row_words(size.taps, size.k) * word_bytes; };
  return kernel;
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
