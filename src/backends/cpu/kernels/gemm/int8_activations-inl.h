// int4 or int8 weights by activations that are rounded to int8, for models that allow it. The weights lie as
// weight_only-inl.h has them, and the activations in Spans. A span's products are summed exactly, as integers, and then
// add to a result
//
//   weights' scale * (span's scale * sum(term * code) - zero * span's scale * sum(term))
//
// So a result's bits do not depend on its tile. An instruction set supplies only sum(term * code), as a `Method`, which
// ByWords makes from any dot product of bytes.
#pragma once

#include "backends/cpu/kernels/gemm/spans-inl.h"
#include "backends/cpu/kernels/gemm/weight_only-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// The codes that a dot product can take.
enum class CodeRange : uint8_t {
  unsigned_bytes,
  signed_bytes,  // An 8-bit code goes in less 128.
  nibbles,       // An 8-bit code goes in as two planes, the low one first.
};

// One span of a panel as it lies in memory. Word `word` of a column multiplies the same word of a Span.
template <CodeRange range, int bits>
struct PackedCodes {
  static constexpr bool is_expanded = false;
  static constexpr int planes = bits == 8 && range == CodeRange::nibbles ? 2 : 1;
  static constexpr int offset = bits == 8 && range == CodeRange::signed_bytes ? 128 : 0;

  HWY_INLINE Ints at(int plane, int64_t word, int v) const {
    const Ints codes = hn::LoadU(ints, first + (bits == 4 ? word / 2 : word) * width + v * lanes);
    if constexpr (bits == 8 && planes == 1) {
      return offset != 0 ? hn::Xor(codes, hn::Set(ints, static_cast<int32_t>(0x80808080))) : codes;
    } else {
      const bool is_high = (bits == 4 ? word % 2 : plane) != 0;
      return hn::And(is_high ? hn::ShiftRight<4>(codes) : codes, hn::Set(ints, 0x0F0F0F0F));
    }
  }

  const int32_t* first;
  int64_t width;
};

// The scales and the zeros of one block of a panel.
template <int vectors>
struct Factors {
  Floats scales[vectors];
  Floats zeros[vectors];  // Only if the weights have them.

  // The formula at the top of this file, for one row.
  template <bool has_zeros>
  HWY_INLINE void add(const Span& span, const Ints* products, Floats* sums) const {
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
      const Floats offset = has_zeros ? zeros[v] * splat(span.total) : splat(span.total);
      const Floats steps = hn::MulSub(hn::ConvertTo(floats, products[v]), splat(span.scale), offset);
      sums[v] = hn::MulAdd(steps, scales[v], sums[v]);
    }
  }
};

// The same span in the cache, a byte for each code.
template <int plane_count, int vectors>
struct ExpandedSpan {
  static constexpr bool is_expanded = true;
  static constexpr int planes = plane_count;

  HWY_INLINE Ints at(int plane, int64_t word, int v) const { return codes[plane][word][v]; }

  Ints codes[planes][Span::most_words][vectors];
  Factors<vectors> factors;
};

// Walks along the spans of a panel in memory, and of any that lie some bytes `further`.
template <CodeRange range, int bits, int vectors>
class PanelCursor {
 public:
  using Codes = PackedCodes<range, bits>;

  HWY_INLINE PanelCursor(const BlockScales& quantization, const void* panel, int64_t width)
      : reader_(quantization, width),
        width_(width),
        span_bytes_(Span::length(quantization.block) * bits / 8 * width),
        code_bytes_(quantization.code_bytes(width)),
        block_bytes_(quantization.block_bytes(width)),
        block_(static_cast<const std::byte*>(panel)) {}

  HWY_INLINE Codes codes(int64_t further = 0) const {
    constexpr int64_t lead_bytes = 1024;
    constexpr int64_t bytes = vectors * lanes * (Span::most_terms * bits / 8 + 2);
    const std::byte* first = block_ + within_ + further;
    WEFT_UNROLL for (int64_t line = 0; line < bytes; line += 64) __builtin_prefetch(first + lead_bytes + line);
    return {reinterpret_cast<const int32_t*>(first), width_};
  }

  template <bool has_zeros>
  HWY_INLINE Factors<vectors> factors(int64_t further = 0) const {
    Factors<vectors> read;
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
      read.scales[v] = reader_.scales(block_ + further, v * lanes);
      read.zeros[v] = has_zeros ? reader_.zeros(block_ + further, v * lanes) - splat(Codes::offset) : splat(0);
    }
    return read;
  }

  HWY_INLINE void add(bool has_zeros, const Span& span, const Ints* products, Floats* sums, int64_t further = 0) const {
    has_zeros ? factors<true>(further).template add<true>(span, products, sums)
              : factors<false>(further).template add<false>(span, products, sums);
  }

  HWY_INLINE void next() {
    within_ += span_bytes_;
    if (within_ < code_bytes_) return;
    within_ = 0;
    block_ += block_bytes_;
  }

 private:
  BlockReader reader_;
  int64_t width_;
  int64_t span_bytes_;
  int64_t code_bytes_;
  int64_t block_bytes_;
  const std::byte* block_;
  int64_t within_ = 0;
};

// A Method from a `Dot`, whose add(sums, codes, terms) adds four products to each lane. If it takes nibbles, its sums
// have a form of their own, which start(codes, terms) makes and finish<weight>(sums) turns into int32.
template <class Dot>
struct ByWords {
  static constexpr CodeRange range = Dot::range;
  static constexpr double cycles = Dot::cycles;  // For one plane of a span by a vector of columns.
  static constexpr int mr = 6;

  // What expand_panel() does to each two words.
  static HWY_INLINE void arrange(Ints&, Ints&) {}

  template <int rows, int vectors, class Codes>
  static HWY_INLINE void multiply(const Span* const (&spans)[rows], const Codes& codes, int64_t words,
                                  Ints (&products)[rows][vectors]) {
    WEFT_UNROLL for (int plane = 0; plane < Codes::planes; ++plane) {
      Ints sums[rows][vectors];
      const auto add_word = [&](int64_t word, bool is_first) HWY_ATTR {
        Ints row_of_b[vectors];
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) row_of_b[v] = codes.at(plane, word, v);
        WEFT_UNROLL for (int row = 0; row < rows; ++row) {
          const Ints terms = hn::Set(ints, spans[row]->words[word]);
          WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[row][v] =
              is_first ? start(row_of_b[v], terms) : Dot::add(sums[row][v], row_of_b[v], terms);
        }
      };
      add_word(0, true);
      if constexpr (Codes::is_expanded) {
#pragma GCC unroll 1
        for (int64_t word = 1; word < words; ++word) add_word(word, false);
      } else {
        WEFT_UNROLL for (int word = 1; word < Span::most_words / 2; ++word) add_word(word, false);
        if (HWY_LIKELY(words == Span::most_words)) {
          WEFT_UNROLL for (int word = Span::most_words / 2; word < Span::most_words; ++word) add_word(word, false);
        }
      }
      WEFT_UNROLL for (int row = 0; row < rows; ++row) {
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) finish(plane, sums[row][v], products[row][v]);
      }
    }
  }

 private:
  static HWY_INLINE Ints start(Ints codes, Ints terms) {
    if constexpr (range == CodeRange::nibbles) {
      return Dot::start(codes, terms);
    } else {
      return Dot::add(hn::Zero(ints), codes, terms);
    }
  }

  static HWY_INLINE void finish([[maybe_unused]] int plane, Ints sums, Ints& product) {
    if constexpr (range == CodeRange::nibbles) {
      product = plane == 0 ? Dot::template finish<1>(sums) : product + Dot::template finish<16>(sums);
    } else {
      product = sums;
    }
  }
};

// The packed rows of a block's A.
struct SpanRows {
  HWY_INLINE explicit SpanRows(const GemmBlock& block)
      : first(reinterpret_cast<const Span*>(block.packed_a)),
        count(Span::count(block.k, block.quantization.block)),
        words(Span::length(block.quantization.block) / 4) {}

  HWY_INLINE const Span* row(int64_t number) const { return first + number * count; }

  const Span* first;
  int64_t count;  // In each row.
  int64_t words;  // In each span.
};

// Writes the block's panel to its `packed_b`, as ExpandedSpans.
template <class Method, int bits, int vectors>
HWY_FLATTEN void expand_panel(const GemmBlock& block) {
  constexpr int planes = PackedCodes<Method::range, bits>::planes;
  const SpanRows a(block);
  const bool has_zeros = block.quantization.has_zeros;
  PanelCursor<Method::range, bits, vectors> panel(block.quantization, block.b, block.ldb);
  auto* to = reinterpret_cast<ExpandedSpan<planes, vectors>*>(block.packed_b);
  for (int64_t left = a.count; left > 0; --left, ++to, panel.next()) {
    const auto codes = panel.codes();
    for (int64_t pair = 0; pair < a.words / 2; ++pair) {
      WEFT_UNROLL for (int at = 0; at < planes * vectors; ++at) {
        const int plane = at % planes;
        const int v = at / planes;
        Ints even = codes.at(plane, 2 * pair, v);
        Ints odd = codes.at(plane, 2 * pair + 1, v);
        Method::arrange(even, odd);
        to->codes[plane][2 * pair][v] = even;
        to->codes[plane][2 * pair + 1][v] = odd;
      }
    }
    const Factors<vectors> factors = has_zeros ? panel.template factors<true>() : panel.template factors<false>();
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
      to->factors.scales[v] = factors.scales[v];
      to->factors.zeros[v] = factors.zeros[v];
    }
  }
}

template <class Method, int planes, int vectors>
struct ExpandedTile {
  static constexpr int mr = Method::mr;

  int64_t steps() const { return SpanRows(block).count; }

  template <int rows>
  HWY_INLINE void multiply(int64_t first_row, Prefetcher prefetcher) const {
    const SpanRows a(block);
    const bool has_zeros = block.quantization.has_zeros;
    const Span* spans[rows];
    WEFT_UNROLL for (int row = 0; row < rows; ++row) spans[row] = a.row(first_row + row);
    Accumulators<rows, vectors> sums;
    sums.last_lanes = block.n - (vectors - 1) * lanes;
    sums.clear();
    // Each row of the result is in a line of its own, far from the last.
    WEFT_UNROLL for (int row = 0; row < rows; ++row)
        __builtin_prefetch(static_cast<float*>(block.c) + (first_row + row) * block.ldc, 1);
    if (block.head != nullptr && block.head->residual != nullptr) {
      WEFT_UNROLL for (int row = 0; row < rows; ++row)
          __builtin_prefetch(block.head->residual + (first_row + row) * block.head->residual_stride);
    }
    const auto* b = reinterpret_cast<const ExpandedSpan<planes, vectors>*>(block.packed_b);
    for (const auto* end = b + a.count; b != end; ++b) {
      prefetcher.step();
      Ints products[rows][vectors];
      Method::multiply(spans, *b, a.words, products);
      if (has_zeros) {
        WEFT_UNROLL for (int row = 0; row < rows; ++row)
            b->factors.template add<true>(*spans[row], products[row], sums.at[row]);
      } else {
        WEFT_UNROLL for (int row = 0; row < rows; ++row)
            b->factors.template add<false>(*spans[row], products[row], sums.at[row]);
      }
      WEFT_UNROLL for (const Span*& span : spans) span += 1;
    }
    if (block.head != nullptr) sums.apply(*block.head, first_row, 0);
    sums.write(static_cast<float*>(block.c) + first_row * block.ldc, block.ldc);
  }

  const GemmBlock& block;
};

template <class Method, int bits>
struct Int8Activations {
  using Codes = PackedCodes<Method::range, bits>;
  // A gemv's Method may take each span as two, which its split(span, parts) writes.
  static constexpr int64_t span_parts = requires { Method::split; } ? 2 : 1;

  // Many rows share a panel that is expanded into the cache.
  static constexpr GemmKernel gemm(std::string_view instructions, CpuFeatures features) {
    GemmKernel kernel = layout(bits == 4 ? "w4a8_gemm" : "w8a8_gemm", instructions, features);
    kernel.mr = Method::mr;
    kernel.cost = [](const GemmKernel&, const GemmSize& size) { return cost(size, static_cast<double>(size.m) + 1.5); };
    kernel.run = run_gemm<panel_vectors>;
    kernel.expanded_bytes = expanded_bytes;
    return kernel;
  }

  // A few rows take the codes apart in registers.
  static constexpr GemmKernel gemv(std::string_view instructions, CpuFeatures features) {
    GemmKernel kernel = layout(bits == 4 ? "w4a8_gemv" : "w8a8_gemv", instructions, features);
    kernel.panels = gemv_panels;
    if constexpr (span_parts > 1) {
      kernel.pack_a = quantize_and_split;
      kernel.packed_bytes = [](const GemmSize& size) {
        return span_parts * Span::count(size.k, size.block) * int64_t{sizeof(Span)};
      };
    }
    kernel.cost = [](const GemmKernel&, const GemmSize& size) {
      return cost(size, size.m == 1 ? 0.5 : 1.5 * static_cast<double>(size.m));  // As gemv_cost() favours one row.
    };
    kernel.run = [](const GemmBlock& block) {
      run_panels(block, block.quantization.panel_bytes(block.k, block.ldb), multiply_streams, run_tiles<RowTile>);
    };
    return kernel;
  }

  static constexpr GemmKernel layout(std::string_view kind, std::string_view instructions, CpuFeatures features) {
    return {
        .kind = kind,
        .instructions = instructions,
        .features = features,
        .b = bits == 4 ? uint4 : uint8,
        .precision = Precision::standard,
        .quantizes_a = true,
        .nr = panel_width,
        .kr = WeightOnly<bits>::kr,
        .lanes = lanes,
        .pack_a = quantize_rows<bits, Codes::offset>,
        .packed_bytes = [](const GemmSize& size) { return Span::count(size.k, size.block) * int64_t{sizeof(Span)}; }};
  }

  static int64_t expanded_bytes(const GemmSize& size) {
    return Span::count(size.k, size.block) * int64_t{sizeof(ExpandedSpan<Codes::planes, 1>)} / lanes;
  }

  static double cost(const GemmSize& size, double rows) {
    if (size.block % (Span::most_terms / 2) != 0) return GemmKernel::unable;
    return rows * Codes::planes * Method::cycles *
           static_cast<double>(divide_up(size.n, lanes) * divide_up(size.k, Span::most_terms));
  }

 private:
  static void quantize_and_split(const GemmBlock& block) {
    quantize_rows<bits, Codes::offset>(block);
    auto* spans = reinterpret_cast<Span*>(block.packed_a);
    for (int64_t at = block.m * SpanRows(block).count - 1; at >= 0; --at)
      Method::split(spans[at], spans + span_parts * at);
  }

  template <int vectors>
  static void run_gemm(const GemmBlock& block) {
    if constexpr (vectors > 1) {
      if (block.n <= (vectors - 1) * lanes) return run_gemm<vectors - 1>(block);
    }
    expand_panel<Method, bits, vectors>(block);
    for_each_tile<ExpandedTile<Method, Codes::planes, vectors>>(block);
  }

  // One row by `count` panels, each `apart` bytes after the last.
  template <int count, int vectors>
  static HWY_INLINE void multiply_row(const GemmBlock& block, int64_t row, const void* b, int64_t width, int64_t apart,
                                      Accumulators<1, vectors> (&sums)[count]) {
    const SpanRows a(block);
    const bool has_zeros = block.quantization.has_zeros;
    PanelCursor<Method::range, bits, vectors> panel(block.quantization, b, width);
    WEFT_UNROLL for (auto& each : sums) each.clear();
    const Span* end = a.row(span_parts * (row + 1));
    for (const Span* span[]{a.row(span_parts * row)}; span[0] != end; span[0] += span_parts, panel.next()) {
      WEFT_UNROLL for (int stream = 0; stream < count; ++stream) {
        Ints products[1][vectors];
        Method::multiply(span, panel.codes(stream * apart), a.words, products);
        panel.add(has_zeros, *span[0], products[0], sums[stream].at[0], stream * apart);
      }
    }
  }

  static HWY_FLATTEN void multiply_streams(const GemmBlock& block, Streams streams) {
    Streams::Sums sums[gemv_panels];
    multiply_row(block, 0, streams.b, panel_width, streams.bytes_apart, sums);
    WEFT_UNROLL for (int stream = 0; stream < gemv_panels; ++stream) streams.write(block, stream, sums[stream]);
  }

  template <int vectors>
  struct RowTile {
    static constexpr int mr = 1;

    int64_t steps() const { return 0; }

    template <int>
    HWY_INLINE void multiply(int64_t row, Prefetcher) const {
      Accumulators<1, vectors> sums[1];
      multiply_row(block, row, block.b, block.ldb, 0, sums);
      sums[0].last_lanes = block.n - (vectors - 1) * lanes;
      if (block.head != nullptr) sums[0].apply(*block.head, row, 0);
      sums[0].write(static_cast<float*>(block.c) + row * block.ldc, 0);
    }

    const GemmBlock& block;
  };
};

// The four kernels of a dot product, after `others`.
template <class Dot, class Int8Gemv = ByWords<Dot>, size_t count>
constexpr auto with_int8_activations(const std::array<GemmKernel, count>& others, std::string_view instructions,
                                     CpuFeatures features) {
  using Int4 = Int8Activations<ByWords<Dot>, 4>;
  using Int8 = Int8Activations<ByWords<Dot>, 8>;
  std::array<GemmKernel, count + 4> kernels{};
  std::ranges::copy(
      std::array{Int4::gemv(instructions, features), Int4::gemm(instructions, features),
                 Int8Activations<Int8Gemv, 8>::gemv(instructions, features), Int8::gemm(instructions, features)},
      std::ranges::copy(others, kernels.begin()).out);
  return kernels;
}

// The Dot of an instruction that multiplies unsigned bytes by signed ones: dot(sums, codes, terms).
template <auto dot>
struct UnsignedDot {
  static constexpr CodeRange range = CodeRange::unsigned_bytes;
  static constexpr double cycles = 5.5;

  static HWY_INLINE Ints add(Ints sums, Ints codes, Ints terms) { return dot(sums, codes, terms); }
};

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
