// Exact gemms of bytes where no instruction multiplies uint8 by int8. A is packed into a form that some instruction
// takes, once for all panels, and B into the same form in the first-level cache, a piece of a panel at a time.
//
// What a form sums for a row and a column is their product, plus a term of the row's own and one of the column's own.
// A packed row ends with the first, and a row of zeros gives the second. Sums wrap, so subtracting them is exact.
#pragma once

#include "backends/cpu/kernels/gemm/dot_product-inl.h"
#include "backends/cpu/kernels/gemm/halves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// Each word becomes two: its even bytes as int16, and its odd ones. Winograd's inner product then needs half the
// multiplications: a0*b0 + a1*b1 = (a0 + b1)(a1 + b0) - a0*a1 - b0*b1.
struct AsHalves {
  static constexpr int parts = 2;
  static constexpr int mr = 4;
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

// Rows of A in some form. Each has the first part of all its words, and then the next part.
struct FormedRows {
  const int32_t* first;
  int64_t row_stride;
  int64_t part_stride;
};

// Adds the products of `words` words to a tile. `b` has each word's parts, and each part's vectors side by side.
template <class Form, int rows, int vectors>
HWY_INLINE void add_words(WordAccumulators<rows, vectors>& tile, const FormedRows& a, const int32_t* b,
                          int64_t part_stride, int64_t words, Prefetcher prefetcher) {
  for (int64_t word = 0; word < words; ++word, b += Form::parts * part_stride) {
    prefetcher.step();
    typename Form::Word b_row[vectors];
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
      WEFT_UNROLL for (int part = 0; part < Form::parts; ++part) b_row[v][part] =
          hn::LoadU(ints, b + part * part_stride + v * lanes);
    }
    tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
      typename Form::Word term;
      WEFT_UNROLL for (int part = 0; part < Form::parts; ++part) term[part] =
          hn::Set(ints, a.first[row * a.row_stride + part * a.part_stride + word]);
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = Form::add(sums[v], term, b_row[v]);
    });
  }
}

template <class Form>
struct EmulatedInt8 {
  using Word = Form::Word;

  // Each tap is whole words, and the last is stored in whole vectors.
  static constexpr int64_t part_words(int64_t taps, int64_t k) {
    const int64_t tap_words = divide_up(k, word_bytes);
    return taps > 0 ? (taps - 1) * tap_words + round_up(tap_words, lanes) : 0;
  }
  static constexpr int64_t row_words(int64_t taps, int64_t k) { return part_words(taps, k) * Form::parts + 1; }

  static HWY_FLATTEN void pack_a(const GemmBlock& given) {
    const GemmBlock block = given;
    const int64_t part_stride = part_words(block.taps, block.k);
    const int64_t whole = block.k / vector_bytes * vector_bytes;
    auto* packed = reinterpret_cast<int32_t*>(block.packed_a);
    for (int64_t row = 0; row < block.m; ++row, packed += Form::parts * part_stride + 1) {
      Ints own = hn::Zero(ints);
      const auto put = [&](Ints bytes, int32_t* to) HWY_ATTR {
        const Word word = Form::pack(bytes);
        WEFT_UNROLL for (int part = 0; part < Form::parts; ++part)
            hn::StoreU(word[part], ints, to + part * part_stride);
        own = own + Form::own_term(word);
      };
      for (int64_t tap = 0; tap < block.taps; ++tap) {
        const auto* from = block.row_of_a<uint8_t>(tap, row);
        int32_t* to = packed + tap * divide_up(block.k, word_bytes);
        for (int64_t at = 0; at < whole; at += vector_bytes, to += lanes) put(load_bytes(from + at), to);
        if (whole < block.k) put(load_bytes(from + whole, block.k - whole), to);
      }
      packed[Form::parts * part_stride] = hn::GetLane(hn::SumOfLanes(ints, own));
    }
  }

  // For the words of a block from `start` on.
  template <int vectors>
  struct Tile {
    static constexpr int mr = Form::mr;
    static constexpr int64_t width = vectors * lanes;
    static constexpr int64_t max_words = 4096 / (Form::parts * panel_width);

    HWY_INLINE Tile(const GemmBlock& given, int64_t first_word, int64_t count)
        : block(given), start(first_word), words(count), part_stride(part_words(block.taps, block.k)) {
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
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) columns_own[v] = sums[v];
    }

    int64_t steps() const { return words; }

    template <int rows>
    HWY_INLINE void multiply(int64_t first_row, Prefetcher prefetcher) const {
      const int64_t length = Form::parts * part_stride + 1;
      const int32_t* a = reinterpret_cast<const int32_t*>(block.packed_a) + first_row * length;
      WordAccumulators<rows, vectors> tile;
      if (start == 0) {
        tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
          const Ints own = hn::Set(ints, a[(row + 1) * length - 1]);
          WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = hn::Neg(columns_own[v]) - own;
        });
      } else {
        tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
          const int32_t* c = static_cast<const int32_t*>(block.c) + (first_row + row) * block.ldc;
          WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = hn::LoadU(ints, c + v * lanes) - columns_own[v];
        });
      }
      add_words<Form>(tile, {a + start, length, part_stride}, b, width, words, prefetcher);
      if (start == 0 || block.n == width) return tile.write(block, first_row);
      // The next row's sums must outlast this one's spill.
      int32_t spilled[rows * width];
      tile.write({.c = spilled, .ldc = width}, 0);
      for (int row = 0; row < rows; ++row)
        std::copy_n(spilled + row * width, block.n, static_cast<int32_t*>(block.c) + (first_row + row) * block.ldc);
    }

    const GemmBlock& block;
    int64_t start;
    int64_t words;
    int64_t part_stride;
    Ints columns_own[vectors];
    alignas(64) int32_t b[max_words * Form::parts * width];
  };

  template <int vectors = panel_vectors>
  static void run(const GemmBlock& block) {
    if constexpr (vectors > 1) {
      if (block.n <= (vectors - 1) * lanes) return run<vectors - 1>(block);
    }
    const int64_t words = block.taps * divide_up(block.k, word_bytes);
    const int64_t pieces = std::max(divide_up(words, Tile<vectors>::max_words), int64_t{1});
    const int64_t step = divide_up(words, pieces);
    GemmBlock piece = block;
    piece.prefetch_bytes = divide_up(block.prefetch_bytes, pieces);
    for (int64_t done = 0; done < pieces; ++done, piece.prefetch += piece.prefetch_bytes)
      cover_with_tiles(piece, Tile<vectors>(piece, done * step, std::min(step, words - done * step)));
  }
};

template <class Form>
constexpr GemmKernel emulated_int8_gemm(std::string_view instructions, CpuFeatures features) {
  using Kernel = EmulatedInt8<Form>;
  GemmKernel kernel = int8_layout(instructions, features);
  kernel.mr = Form::mr;
  kernel.cost = vector_cost<2 / Form::parts>;
  kernel.run = Kernel::template run<>;
  kernel.pack_a = Kernel::pack_a;
  kernel.packed_bytes = [](const GemmSize& size) { return Kernel::row_words(size.taps, size.k) * word_bytes; };
  return kernel;
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
