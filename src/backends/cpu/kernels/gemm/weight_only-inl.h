// Weights that stay compressed in memory. Decoding a token is bound by reading them, so one row widens them in
// registers. Many rows share a stretch that is widened into the cache.
#pragma once

#include <cmath>
#include <cstring>

#include "backends/cpu/kernels/gemm/float-inl.h"
#include "base/narrow_float.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

HWY_INLINE Floats load_float16(const uint16_t* from) {
#if HWY_TARGET == HWY_SCALAR
  return splat(from_float16(*from));
#else
  const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
  return hn::PromoteTo(floats, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from)));
#endif
}

template <int vectors>
struct Float16Panel {
  static void widen(const CodedPanel& panel, int64_t first, int64_t count, float* rows) {
    const auto* from = static_cast<const uint16_t*>(panel.codes) + first * panel.width;
    for (int64_t at = 0; at < count * panel.width; at += lanes) store(load_float16(from + at), rows + at);
  }

  static void prepare_row(const CodedPanel&, const float* a, int64_t depth, float* prepared) {
    std::copy_n(a, depth, prepared);
  }

  static HWY_FLATTEN void row(const CodedPanel& panel, const float* a, const Tile& tile) {
    Accumulators<1, vectors> sums;
    sums.last_lanes = tile.columns - (vectors - 1) * lanes;
    sums.for_each([](Floats& sum, int, int) HWY_ATTR { sum = splat(0); });
    const auto* b = static_cast<const uint16_t*>(panel.codes);
    for (int64_t k = 0; k < panel.depth; ++k, b += panel.width) {
      sums.for_each([&](Floats& sum, int, int v) HWY_ATTR {
        if (v * lanes % 32 == 0) __builtin_prefetch(b + v * lanes + stream_lead / 2);
        sum = hn::MulAdd(splat(a[k]), load_float16(b + v * lanes), sum);
      });
    }
    sums.finish(*tile.finish, 0, 0);
    sums.write(tile.c, 0);
  }
};

template <int bits, int vectors>
struct IntegerPanel {
  static constexpr int per_word = 32 / bits;

  // A code is masked where it lies, which spares a shift and multiplies it by a power of two. Only the last must move.
  static constexpr float weight_of(int position) { return position + 1 < per_word ? 1U << bits * position : 1; }

  static HWY_INLINE Floats code_at(Ints words, int position) {
    const hn::ScalableTag<uint32_t> naturals;
    if (position + 1 < per_word)
      return hn::ConvertTo(floats, hn::And(words, hn::Set(ints, ((1 << bits) - 1) << bits * position)));
    return hn::ConvertTo(floats, hn::BitCast(ints, hn::ShiftRight<32 - bits>(hn::BitCast(naturals, words))));
  }

  static HWY_INLINE Floats zeros_at(const CodedPanel& panel, int64_t at) {
    return panel.zeros != nullptr ? load(panel.zeros + at) : splat(panel.zero);
  }

  static HWY_FLATTEN void widen(const CodedPanel& panel, int64_t first, int64_t count, float* rows) {
    const int64_t width = panel.width;
    const auto* words = static_cast<const int32_t*>(panel.codes) + first / per_word * width;
    for (int64_t k = 0; k < count; k += per_word, words += width) {
      const int64_t parameters = (first + k) / panel.block * width;
      for (int64_t column = 0; column < width; column += lanes) {
        const Ints word = hn::LoadU(ints, words + column);
        const Floats scale = load(panel.scales + parameters + column);
        const Floats zero = zeros_at(panel, parameters + column);
        WEFT_UNROLL for (int position = 0; position < per_word; ++position) {
          const Floats steps = hn::MulSub(code_at(word, position), splat(1 / weight_of(position)), zero);
          store(steps * scale, rows + (k + position) * width + column);
        }
      }
    }
  }

  // The terms, divided by their codes' weights, and then the sum of each block.
  static void prepare_row(const CodedPanel& panel, const float* a, int64_t depth, float* prepared) {
    std::fill(std::copy_n(a, depth, prepared), prepared + panel.depth, 0.0F);
    float* totals = prepared + panel.depth;
    for (float* block = prepared; block < prepared + panel.depth; block += panel.block) {
      Floats total = splat(0);
      for_each_chunk(panel.block, [&](auto chunk) HWY_ATTR { total = total + chunk.read(block); });
      *totals++ = sum_of_lanes(total);
    }
    for (int64_t k = 0; k < panel.depth; k += per_word) {
      WEFT_UNROLL for (int position = 0; position < per_word; ++position) prepared[k + position] *=
          1 / weight_of(position);
    }
  }

  // Each block adds scale * (the sum of a * code - zero * the sum of a).
  static HWY_FLATTEN void row(const CodedPanel& panel, const float* a, const Tile& tile) {
    Accumulators<1, vectors> sums;
    sums.last_lanes = tile.columns - (vectors - 1) * lanes;
    sums.for_each([](Floats& sum, int, int) HWY_ATTR { sum = splat(0); });
    const auto* words = static_cast<const int32_t*>(panel.codes);
    const float* totals = a + panel.depth;
    for (int64_t start = 0, parameters = 0; start < panel.depth; start += panel.block, parameters += panel.width) {
      Accumulators<2, vectors> parts;  // Two chains hide the latency of addition.
      parts.for_each([](Floats& sum, int, int) HWY_ATTR { sum = splat(0); });
      for (int64_t k = start; k < start + panel.block; k += per_word, words += panel.width) {
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
          if (v * lanes % 16 == 0) __builtin_prefetch(words + v * lanes + stream_lead / 4);
          const Ints word = hn::LoadU(ints, words + v * lanes);
          WEFT_UNROLL for (int position = 0; position < per_word; ++position) {
            Floats& part = parts.at[position % 2][v];
            part = hn::MulAdd(splat(a[k + position]), code_at(word, position), part);
          }
        }
      }
      const Floats total = splat(*totals++);
      sums.for_each([&](Floats& sum, int, int v) HWY_ATTR {
        const int64_t at = parameters + v * lanes;
        __builtin_prefetch(panel.scales + at + 4 * panel.width);
        sum = hn::MulAdd(hn::NegMulAdd(zeros_at(panel, at), total, parts.at[0][v] + parts.at[1][v]),
                         load(panel.scales + at), sum);
      });
    }
    sums.finish(*tile.finish, 0, 0);
    sums.write(tile.c, 0);
  }
};

template <class Panel>
inline constexpr CodedKernels coded_kernels{Panel::widen, Panel::row, Panel::prepare_row};

inline CodedKernels find_coded(int bits, int vectors) {
  return [&]<int... index>(std::integer_sequence<int, index...>) {
    if (bits == 16) return std::array{coded_kernels<Float16Panel<index + 1>>...}[vectors - 1];
    if (bits == 8) return std::array{coded_kernels<IntegerPanel<8, index + 1>>...}[vectors - 1];
    return std::array{coded_kernels<IntegerPanel<4, index + 1>>...}[vectors - 1];
  }(std::make_integer_sequence<int, panel_vectors>());
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
