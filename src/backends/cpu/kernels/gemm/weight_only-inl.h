// float32 activations by int4 or int8 weights, which stay compressed in memory (BlockScales). Decoding a token is bound
// by reading them, so a few rows widen them in registers. More rows share a block that is widened into the cache.
//
// A lane holds a 32-bit word: the 8 or 4 codes of one column for as many steps along K, the first in the lowest bits.
#pragma once

#include <cmath>

#include "backends/cpu/kernels/gemm/double-inl.h"
#include "backends/cpu/kernels/gemm/float-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// Reads the scales and the zeros of a block, which follow its codes.
class BlockReader {
 public:
  HWY_INLINE BlockReader(const BlockScales& quantization, int64_t width)
      : scales_(quantization.code_bytes(width)),
        zeros_(quantization.has_zeros ? scales_ + quantization.scale_bytes(width) : 0),
        zero_(quantization.zero),
        is_float16_(quantization.is_float16) {}

  HWY_INLINE Floats scales(const std::byte* block, int64_t column) const { return read(block + scales_, column); }
  HWY_INLINE Floats zeros(const std::byte* block, int64_t column) const {
    return zeros_ != 0 ? read(block + zeros_, column) : splat(zero_);
  }

 private:
  HWY_INLINE Floats read(const std::byte* row, int64_t column) const {
    return is_float16_ ? load_weights<float16>(reinterpret_cast<const uint16_t*>(row) + column)
                       : load(reinterpret_cast<const float*>(row) + column);
  }

  int64_t scales_;
  int64_t zeros_;
  float zero_;
  bool is_float16_;
};

template <int bits>
struct WeightOnly {
  static constexpr int kr = 32 / bits;

  // A code is masked where it lies, which spares a shift and multiplies it by a power of two. Only the last must move.
  static constexpr float weight_of(int position) { return position + 1 < kr ? 1U << bits * position : 1; }
  static HWY_INLINE Floats code_at(Ints words, int position) {
    const hn::ScalableTag<uint32_t> naturals;
    if (position + 1 < kr)
      return hn::ConvertTo(floats, hn::And(words, hn::Set(ints, ((1 << bits) - 1) << bits * position)));
    return hn::ConvertTo(floats, hn::BitCast(ints, hn::ShiftRight<32 - bits>(hn::BitCast(naturals, words))));
  }

  static HWY_FLATTEN void widen_b(const GemmBlock& block, float* rows) {
    const BlockScales quantization = block.quantization;
    const int64_t width = block.ldb;
    const BlockReader reader(quantization, width);
    int64_t within = block.a_offset % quantization.block;
    const std::byte* start = static_cast<const std::byte*>(block.b) - within * bits / 8 * width;
    for (int64_t k = 0; k < block.k; k += kr, within += kr) {
      if (within == quantization.block) {
        within = 0;
        start += quantization.block_bytes(width);
      }
      const auto* words = reinterpret_cast<const int32_t*>(start) + within / kr * width;
      for (int64_t column = 0; column < width; column += lanes) {
        const Ints word = hn::LoadU(ints, words + column);
        const Floats scale = reader.scales(start, column);
        const Floats zero = reader.zeros(start, column);
        WEFT_UNROLL for (int position = 0; position < kr; ++position) {
          const Floats steps = hn::MulSub(code_at(word, position), splat(1 / weight_of(position)), zero);
          store(steps * scale, rows + (k + position) * width + column);
        }
      }
    }
  }

  // A packed row is its terms in whole words, each divided by its code's weight, and then the sum of each block.
  static constexpr int64_t packed_floats(int64_t k) { return 2 * round_up(k, kr); }

  static void pack_a(const GemmBlock& block) {
    const int64_t depth = round_up(block.k, kr);
    const int64_t length = block.quantization.block;
    for (int64_t row = 0; row < block.m; ++row) {
      float* packed = reinterpret_cast<float*>(block.packed_a) + row * packed_floats(block.k);
      std::fill(std::copy_n(block.row_of_a<float>(0, row), block.k, packed), packed + depth, 0.0F);
      float* totals = packed + depth;
      for (const float* terms = packed; terms < packed + depth; terms += length) {
        Floats total = splat(0);
        for_each_chunk(std::min<int64_t>(length, packed + depth - terms),
                       [&](auto chunk) HWY_ATTR { total = total + chunk.read(terms); });
        *totals++ = sum_of_lanes(total);
      }
      for (int64_t k = 0; k < depth; k += kr) {
        WEFT_UNROLL for (int position = 0; position < kr; ++position) packed[k + position] *= 1 / weight_of(position);
      }
    }
  }

  // Each block adds scale * (sum(a * code) - zero * sum(a)).
  template <int vectors>
  struct Tile {
    static constexpr int mr = 1;

    int64_t steps() const { return 0; }

    template <int>
    HWY_INLINE void multiply(int64_t row, Prefetcher) const {
      const BlockScales& quantization = block.quantization;
      const int64_t width = block.ldb;
      const int64_t depth = round_up(block.k, kr);
      const float* a = reinterpret_cast<const float*>(block.packed_a) + row * packed_floats(block.k);
      const float* totals = a + depth;
      const BlockReader reader(quantization, width);
      const int64_t block_bytes = quantization.block_bytes(width);
      const auto* b = static_cast<const std::byte*>(block.b);
      Accumulators<1, vectors> sums;
      sums.last_lanes = block.n - (vectors - 1) * lanes;
      sums.clear();
      for (int64_t start = 0; start < depth; start += quantization.block, b += block_bytes) {
        const int64_t end = std::min(start + quantization.block, depth);
        if (HWY_UNLIKELY(!std::isfinite(*totals))) {
          add_term_by_term(sums, a + start, end - start, b);
          ++totals;
          continue;
        }
        const auto* words = reinterpret_cast<const int32_t*>(b);
        Accumulators<2, vectors> parts;  // Two chains hide the latency of addition.
        parts.clear();
        for (int64_t k = start; k < end; k += kr, words += width) {
          WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
            if (v * lanes % 16 == 0) prefetch_ahead(words + v * lanes);
            const Ints word = hn::LoadU(ints, words + v * lanes);
            WEFT_UNROLL for (int position = 0; position < kr; ++position) {
              Floats& part = parts.at[position % 2][v];
              part = hn::MulAdd(splat(a[k + position]), code_at(word, position), part);
            }
          }
        }
        const Floats total = splat(*totals++);
        sums.for_each([&](Floats& sum, int, int v) HWY_ATTR {
          sum = hn::MulAdd(hn::NegMulAdd(reader.zeros(b, v * lanes), total, parts.at[0][v] + parts.at[1][v]),
                           reader.scales(b, v * lanes), sum);
        });
      }
      if (block.head != nullptr) sums.apply(*block.head, row, 0);
      sums.write(static_cast<float*>(block.c) + row * block.ldc, 0);
    }

    // With an infinite activation, the difference above would be NaN where the model gives an infinity.
    HWY_INLINE void add_term_by_term(Accumulators<1, vectors>& sums, const float* a, int64_t count,
                                     const std::byte* b) const {
      const BlockReader reader(block.quantization, block.ldb);
      const auto* words = reinterpret_cast<const int32_t*>(b);
      for (int64_t k = 0; k < count; ++k) {
        const auto position = static_cast<int>(k % kr);
        sums.for_each([&](Floats& sum, int, int v) HWY_ATTR {
          const Floats code = code_at(hn::LoadU(ints, words + k / kr * block.ldb + v * lanes), position);
          const Floats steps = hn::MulSub(code, splat(1 / weight_of(position)), reader.zeros(b, v * lanes));
          sum = hn::MulAdd(splat(a[k] * weight_of(position)), steps * reader.scales(b, v * lanes), sum);
        });
      }
    }

    const GemmBlock& block;
  };

  // `gemm` is the same instructions' float_gemm().
  static constexpr GemmKernel gemv(GemmKernel gemm) {
    gemm.kind = bits == 4 ? "int4_gemv" : "int8_gemv";
    gemm.b = bits == 4 ? uint4 : uint8;
    gemm.mr = 1;
    gemm.kr = kr;
    gemm.cost = gemv_cost;
    gemm.run = run_tiles<Tile>;
    gemm.pack_a = pack_a;
    gemm.packed_bytes = [](const GemmSize& size) { return packed_floats(size.k) * int64_t{sizeof(float)}; };
    gemm.widen_b = widen_b;
    return gemm;
  }
};

// The kernels for a float32 or float64 A, which every instruction set has, and then `others`.
constexpr auto float_kernels_and(std::string_view instructions, CpuFeatures features, const auto&... others) {
  const GemmKernel gemm = float_gemm(instructions, features);
  return std::array{gemm,
                    float_gemv<float32>(gemm),
                    float_dots(gemm),
                    float_gemv<float16>(gemm),
                    float_gemv<bfloat16>(gemm),
                    WeightOnly<8>::gemv(gemm),
                    WeightOnly<4>::gemv(gemm),
                    double_gemm(gemm),
                    others...};
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
