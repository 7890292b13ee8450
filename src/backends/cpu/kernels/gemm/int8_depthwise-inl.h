// Depthwise convolution of bytes by int16. Two taps are interleaved as int16, so that one product of halves takes both,
// and a few pixels share the weights.
#pragma once

#include "backends/cpu/kernels/gemm/dot_product-inl.h"
#include "backends/cpu/kernels/gemm/halves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

HWY_INLINE Ints add_dot_halves(Ints sums, Ints a, Ints b) { return sums + dot_halves(a, b); }

// A vector of `bytes` from `parts` places, at(0), at(1) and so on.
template <int bytes, int parts>
HWY_INLINE auto load_parts(const auto& at, int first = 0) {
  const hn::CappedTag<uint8_t, bytes> tag;
  if constexpr (parts == 1) {
    return hn::LoadU(tag, at(first));
  } else {
    return Combine(tag, load_parts<bytes / 2, parts / 2>(at, first + parts / 2),
                   load_parts<bytes / 2, parts / 2>(at, first));
  }
}

// Two vectors of columns, or fewer unless it `is_whole`. Or else `joined` short rows, which fill them and lie end to
// end in C. It gives the number of rows that it has done.
template <auto dot, bool is_whole, int joined = 1>
HWY_NOINLINE HWY_FLATTEN int64_t depthwise_strip(const GemmBlock& given, int64_t column) {
  constexpr int height = registers / 4 / (joined > 2 ? 2 : 1);
  const GemmBlock block = given;  // Stores could otherwise change it, for all that the compiler knows.
  const int64_t count = is_whole ? vector_halves : block.n - column;
  const auto multiply = [&]<int rows>(int64_t top) HWY_ATTR {
    WordAccumulators<rows, 2> tile;
    tile.for_each_row([](Ints* sums, int) HWY_ATTR { sums[0] = sums[1] = hn::Zero(ints); });
    const auto add_taps = [&]<bool has_second>(int64_t tap) HWY_ATTR {
      const auto pair = [&](const auto& load_tap) HWY_ATTR {
        return interleave_halves(load_tap(tap), has_second ? load_tap(tap + 1) : hn::Zero(ints));
      };
      const auto weights = pair([&](int64_t each) HWY_ATTR {
        const auto* row =
            reinterpret_cast<const uint8_t*>(static_cast<const int16_t*>(block.b) + each * block.ldb + column);
        if constexpr (joined > 1)
          return hn::BitCast(ints, load_parts<vector_bytes, joined>([&](int) { return row; }));
        else
          return load_bytes(row, 2 * count);
      });
      tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
        const auto terms = pair([&](int64_t each) HWY_ATTR {
          const auto at = [&](int part) { return block.row_of_a<uint8_t>(each, top + row * joined + part) + column; };
          if constexpr (joined > 1)
            return hn::BitCast(ints, hn::PromoteTo(hn::ScalableTag<int16_t>(), load_parts<vector_halves, joined>(at)));
          else
            return load_halves(at(0), count);
        });
        WEFT_UNROLL for (int v = 0; v < 2; ++v) sums[v] = dot(sums[v], terms[v], weights[v]);
      });
    };
    int64_t tap = 0;
    for (; tap + 2 <= block.taps; tap += 2) add_taps.template operator()<true>(tap);
    if (tap < block.taps) add_taps.template operator()<false>(tap);

    tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
      int32_t* c = static_cast<int32_t*>(block.c) + (top + row * joined) * block.ldc + column;
#if HWY_TARGET == HWY_AVX3
      // NOLINTBEGIN(portability-simd-intrinsics): Highway 1.0.3 has no permutation of two vectors.
      const __m512i first = _mm512_set_epi64(11, 10, 3, 2, 9, 8, 1, 0);
      const __m512i second = _mm512_set_epi64(15, 14, 7, 6, 13, 12, 5, 4);
      hn::StoreU(Ints{_mm512_permutex2var_epi64(sums[0].raw, first, sums[1].raw)}, ints, c);
      hn::StoreU(Ints{_mm512_permutex2var_epi64(sums[0].raw, second, sums[1].raw)}, ints, c + lanes);
      // NOLINTEND(portability-simd-intrinsics)
#elif HWY_TARGET == HWY_AVX2
      hn::StoreU(hn::ConcatLowerLower(ints, sums[1], sums[0]), ints, c);
      hn::StoreU(hn::ConcatUpperUpper(ints, sums[1], sums[0]), ints, c + lanes);
#else
      hn::StoreU(sums[0], ints, c);
      hn::StoreU(sums[1], ints, c + lanes);
#endif
    });
  };
  int64_t top = 0;
  for (; top + height * joined <= block.m; top += height * joined) multiply.template operator()<height>(top);
  for (; top + joined <= block.m; top += joined) multiply.template operator()<1>(top);
  return top;
}

// One vector of columns or fewer, a tap at a time, from row `top` on. The high half of each term is 0.
template <auto dot>
HWY_NOINLINE HWY_FLATTEN void narrow_depthwise_strip(const GemmBlock& given, int64_t column, int64_t top = 0) {
  constexpr int height = 6;
  const GemmBlock block = given;
  const int64_t count = block.n - column;
  const auto multiply = [&]<int rows>() HWY_ATTR {
    WordAccumulators<rows, 1> tile;
    tile.for_each_row([](Ints* sums, int) HWY_ATTR { sums[0] = hn::Zero(ints); });
    for (int64_t tap = 0; tap < block.taps; ++tap) {
      const Ints weights = load_widened(static_cast<const int16_t*>(block.b) + tap * block.ldb + column);
      tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
        sums[0] = dot(sums[0], load_widened(block.row_of_a<uint8_t>(tap, top + row) + column, count), weights);
      });
    }
    tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
      hn::StoreU(sums[0], ints, static_cast<int32_t*>(block.c) + (top + row) * block.ldc + column);
    });
  };
  for (; top + height <= block.m; top += height) multiply.template operator()<height>();
  for (; top < block.m; ++top) multiply.template operator()<1>();
}

// The last strip spills into the next row, and so comes first.
template <auto dot>
void run_depthwise(const GemmBlock& block) {
  if constexpr (lanes >= 8) {
    if (block.n == block.ldc && block.n == lanes)
      return narrow_depthwise_strip<dot>(block, 0, depthwise_strip<dot, true, 2>(block, 0));
  }
  if constexpr (lanes >= 16) {
    if (block.n == block.ldc && block.n == lanes / 2)
      return narrow_depthwise_strip<dot>(block, 0, depthwise_strip<dot, true, 4>(block, 0));
  }
  const int64_t whole = block.n / vector_halves * vector_halves;
  const int64_t rest = block.n - whole;
  // Only AVX-512 loads a part of a vector of bytes at no cost.
  const bool is_narrow = HWY_TARGET == HWY_AVX3 ? rest <= lanes : rest == lanes;
  if (rest > 0 && is_narrow) narrow_depthwise_strip<dot>(block, whole);
  if (rest > 0 && !is_narrow) depthwise_strip<dot, false>(block, whole);
  for (int64_t column = 0; column < whole; column += vector_halves) depthwise_strip<dot, true>(block, column);
}

// `dot(sums, a, b)` adds the products of halves.
template <auto dot = add_dot_halves>
constexpr GemmKernel int8_depthwise(std::string_view instructions, CpuFeatures features) {
  GemmKernel kernel = int8_layout(instructions, features);
  kernel.kind = "int8_depthwise";
  kernel.form = GemmForm::depthwise;
  kernel.b = int16;
  kernel.kr = 1;
  kernel.cost = vector_cost<2>;
  kernel.run = run_depthwise<dot>;
  return kernel;
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
