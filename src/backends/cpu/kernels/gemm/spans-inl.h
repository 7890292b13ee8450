// Rounding rows of float32 to int8, for int8_activations-inl.h. A row is cut into spans of 32 terms, or of 16 where the
// weights' blocks ask for that, and the largest magnitude in each span becomes 127.
#pragma once

#include <array>
#include <bit>

#include "backends/cpu/kernels/gemm/kernel.h"
#include "backends/cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

struct Span {
  static constexpr int most_terms = 32;
  static constexpr int most_words = most_terms / 4;

  static constexpr int64_t length(int64_t block) { return block % most_terms == 0 ? most_terms : most_terms / 2; }
  static constexpr int64_t count(int64_t k, int64_t block) {
    return length(block) == most_terms ? divide_up(k, most_terms) : divide_up(k, most_terms / 2);
  }

  std::array<int32_t, most_words> words;  // Four terms in each. For int4, the even of eight terms, and then the odd.
  float scale;                            // Not finite if any term was not.
  float total;                            // scale * sum(term), times the zero point if all weights have the same.
};

// Writes a span's terms times `inverse` as bytes, and gives their sum.
template <int bits>
HWY_INLINE int round_terms(const float* terms, Floats inverse, uint8_t* bytes) {
  [[maybe_unused]] static constexpr std::array<uint8_t, 16> order{0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15};
  constexpr int vectors = Span::most_terms / lanes;
  Ints rounded[vectors];
  Ints sum = hn::Zero(ints);
  WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
    // Adding 1.5 * 2^23 rounds to the nearest integer, and leaves that in the low bits.
    const Floats shift = splat(0x1.8p23F);
    rounded[v] = hn::BitCast(ints, load(terms + v * lanes) * inverse + shift) - hn::BitCast(ints, shift);
    sum = sum + rounded[v];
  }
#if HWY_TARGET == HWY_AVX2
  // NOLINTBEGIN(portability-simd-intrinsics): Highway 1.0.3 narrows only one vector at a time.
  const hn::ScalableTag<uint8_t> narrow;
  const __m256i mixed = _mm256_packs_epi16(_mm256_packs_epi32(rounded[0].raw, rounded[1].raw),
                                           _mm256_packs_epi32(rounded[2].raw, rounded[3].raw));
  const hn::Vec256<uint8_t> all{_mm256_permutevar8x32_epi32(mixed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
  // NOLINTEND(portability-simd-intrinsics)
  hn::StoreU(bits == 4 ? hn::TableLookupBytes(all, hn::LoadDup128(narrow, order.data())) : all, narrow, bytes);
#elif HWY_TARGET == HWY_SCALAR
  for (int at = 0; at < vectors; ++at)
    bytes[at] = static_cast<uint8_t>(rounded[bits == 4 ? at / 16 * 16 + order[at % 16] : at].raw);
#else
  const hn::Rebind<int8_t, decltype(ints)> narrow;
  WEFT_UNROLL for (int v = 0; v < vectors; ++v)
      hn::StoreU(hn::DemoteTo(narrow, rounded[v]), narrow, reinterpret_cast<int8_t*>(bytes) + v * lanes);
  const hn::Full128<uint8_t> sixteen;
  WEFT_UNROLL for (int at = 0; at < (bits == 4 ? Span::most_terms : 0); at += 16) hn::StoreU(
      hn::TableLookupBytes(hn::LoadU(sixteen, bytes + at), hn::LoadU(sixteen, order.data())), sixteen, bytes + at);
#endif
  return hn::GetLane(hn::SumOfLanes(ints, sum));
}

// As integers, the magnitudes of infinities and NaNs are the largest.
HWY_INLINE float largest_magnitude(const float* terms) {
  Ints most = hn::BitCast(ints, hn::Abs(load(terms)));
  WEFT_UNROLL for (int64_t at = lanes; at < Span::most_terms; at += lanes) most =
      hn::Max(most, hn::BitCast(ints, hn::Abs(load(terms + at))));
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(ints, most)));
}

// Of whole spans. Each step has a loop of its own, so that the processor overlaps many of their long latencies.
template <int bits>
HWY_INLINE void quantize_spans(const float* terms, int64_t count, float zero, Span* spans) {
  constexpr float least_invertible = 1e-36F;
  for (int64_t at = 0; at < count; ++at) spans[at].scale = largest_magnitude(terms + at * Span::most_terms);
  for (Span& span : std::span(spans, count)) {
    span.total = 127 / std::max(span.scale, least_invertible);
    span.scale = std::max(span.scale, least_invertible) / 127;
  }
  for (Span& span : std::span(spans, count)) {
    const int sum = round_terms<bits>(terms, splat(span.total), reinterpret_cast<uint8_t*>(span.words.data()));
    span.total = span.scale * (zero * static_cast<float>(sum));
    terms += Span::most_terms;
  }
}

// `code_offset` is what the kernel takes from each code.
template <int bits, int code_offset>
HWY_FLATTEN void quantize_rows(const GemmBlock& block) {
  const int64_t k = block.k;
  const int64_t length = Span::length(block.quantization.block);
  const int64_t whole = length == Span::most_terms ? k / Span::most_terms : 0;
  const float zero = block.quantization.has_zeros ? 1 : block.quantization.zero - code_offset;
  auto* spans = reinterpret_cast<Span*>(block.packed_a);
  for (int64_t row = 0; row < block.m; ++row) {
    const auto* terms = block.row_of_a<float>(0, row);
    quantize_spans<bits>(terms, whole, zero, spans);
    spans += whole;
    for (int64_t start = whole * length; start < k; start += length) {
      std::array<float, Span::most_terms> padded{};
      std::copy_n(terms + start, std::min(length, k - start), padded.data());
      quantize_spans<bits>(padded.data(), 1, zero, spans++);
    }
  }
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
