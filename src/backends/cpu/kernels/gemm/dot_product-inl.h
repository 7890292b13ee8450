// Products of bytes, summed exactly in int32, and of bfloat16. Each lane takes a word of terms at a time.
#pragma once

#include <array>
#include <cstring>
#include <utility>

#include "backends/cpu/kernels/gemm/int8_emulation-inl.h"
#include "backends/cpu/kernels/instruction_sets.h"
#include "base/arithmetic.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3

// The compiler is not told of these two, or it might use them in kernels that run without.
HWY_INLINE Ints add_quads(Ints sums, Ints a, Ints b) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
  return sums;
}

HWY_INLINE Ints add_bfloat16_pairs(Ints sums, Ints a, Ints b) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
  return sums;
}

#endif

// `a` is from 0 to 255, and `b` from -128 to 127.
HWY_INLINE Ints add_product(Ints sums, Ints a, Ints b) {
#if HWY_TARGET == HWY_AVX3
  return add_quads(sums, a, b);
#elif HWY_TARGET == HWY_AVX2
  return sums + Ints{_mm256_madd_epi16(a.raw, b.raw)};  // NOLINT(portability-simd-intrinsics): Highway 1.0.3 lacks it.
#else
  return sums + a * b;
#endif
}

inline constexpr int narrow_panel_vectors = registers / 8;

// For instructions that take the rows as they are.
template <auto add_word, int vectors>
struct DirectTiles {
  static constexpr int most_rows = 6;

  template <int rows>
  HWY_FLATTEN void multiply(int64_t first_row) const {
    Ints sums[rows][vectors];
    const auto for_each_row = [](const auto& body)
                                  HWY_ATTR { WEFT_UNROLL for (int row = 0; row < rows; ++row) body(row); };
    for_each_row([&](int row) HWY_ATTR { WEFT_UNROLL for (Ints& sum : sums[row]) sum = hn::Zero(ints); });

    const int8_t* b = panel.b;
    const int8_t* prefetch = panel.prefetch + first_row * panel.prefetch_share;
    const int64_t words = std::max(panel.taps * divide_up(panel.depth, NarrowPanel::word), int64_t{1});
    const int64_t prefetch_step = std::min(divide_up(rows * panel.prefetch_share, words), int64_t{64});
    const auto add_terms = [&](const auto& quad_of) HWY_ATTR {
      Ints b_row[vectors];
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) b_row[v] = load_quads(b + v * lanes * NarrowPanel::word);
      b += vectors * lanes * NarrowPanel::word;
      __builtin_prefetch(prefetch, 0, 2);
      prefetch += prefetch_step;
      for_each_row([&](int row) HWY_ATTR {
        const Ints a_quad = hn::Set(ints, static_cast<int32_t>(quad_of(row)));
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[row][v] = add_word(sums[row][v], a_quad, b_row[v]);
      });
    };
    const int64_t whole = panel.depth / NarrowPanel::word * NarrowPanel::word;
    for (int64_t tap = 0; tap < panel.taps; ++tap) {
      const uint8_t* a[rows];
      for_each_row(
          [&](int row) { a[row] = static_cast<const uint8_t*>(panel.a[tap * panel.tap_stride + first_row + row]); });
      const auto word_at = [&](int row, int64_t k) {
        uint32_t word = 0;
        std::memcpy(&word, a[row] + k, sizeof(word));
        return word;
      };
      for (int64_t k = 0; k < whole; k += NarrowPanel::word) add_terms([&](int row) { return word_at(row, k); });
      if (whole == panel.depth) continue;
      if (whole > 0) {
        const int64_t start = panel.depth - NarrowPanel::word;
        add_terms([&](int row) { return word_at(row, start) >> 8 * (whole - start); });
        continue;
      }
      const int64_t last = panel.depth - 1;
      const int32_t mask = (1 << 8 * panel.depth) - 1;
      add_terms([&](int row) { return (a[row][0] | a[row][last > 0 ? 1 : 0] << 8 | a[row][last] << 16) & mask; });
    }

    const int64_t columns = panel.columns;
    int32_t* c = panel.c + first_row * columns;
    for_each_row([&](int row) HWY_ATTR {
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) hn::StoreU(sums[row][v], ints, c + row * columns + v * lanes);
    });
  }

  const NarrowPanel& panel;
};

template <class Tiles>
void multiply_narrow(const NarrowPanel& panel) {
  static constexpr auto by_height = []<int... index>(std::integer_sequence<int, index...>) {
    return std::array{&Tiles::template multiply<index + 1>...};
  }(std::make_integer_sequence<int, Tiles::most_rows>());
  const Tiles tiles{panel};
  const int64_t count = divide_up(panel.rows, Tiles::most_rows);
  const int64_t short_rows = panel.rows / count;
  for (int64_t tile = 0, row = 0; tile < count; ++tile) {
    const int64_t height = short_rows + (tile < panel.rows - short_rows * count ? 1 : 0);
    (tiles.*by_height[height - 1])(row);
    row += height;
  }
}

template <class Byte>
HWY_INLINE Ints widen(const Byte* from, int64_t count = lanes) {
  const hn::Rebind<Byte, decltype(ints)> bytes;
  if (count == lanes) return hn::PromoteTo(ints, hn::LoadU(bytes, from));
  Byte whole[lanes]{};
  std::copy_n(from, count, whole);
  return hn::PromoteTo(ints, hn::LoadU(bytes, whole));
}

template <int vectors>
HWY_FLATTEN void slide_bytes(const NarrowPanel& given) {
  const NarrowPanel panel = given;  // Stores could otherwise change it, for all that the compiler knows.
  const int64_t last_lanes = panel.columns - (vectors - 1) * lanes;
  for (int64_t row = 0; row < panel.rows; ++row) {
    Ints sums[vectors];
    WEFT_UNROLL for (Ints& sum : sums) sum = hn::Zero(ints);
    for (int64_t tap = 0; tap < panel.taps; ++tap) {
      const uint8_t* a = static_cast<const uint8_t*>(panel.a[tap * panel.tap_stride + row]) + panel.a_offset;
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
        sums[v] = add_product(sums[v], widen(a + v * lanes, v + 1 < vectors ? lanes : last_lanes),
                              widen(panel.b + (tap * vectors + v) * lanes));
      }
    }
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) hn::StoreU(sums[v], ints, panel.c + row * panel.columns + v * lanes);
  }
}

// choose(vectors) gives a kernel for a number that is a constant.
template <auto choose>
NarrowKernel for_vectors(int vectors) {
  return [&]<int... index>(std::integer_sequence<int, index...>) {
    return std::array<NarrowKernel, narrow_panel_vectors>{
        choose(std::integral_constant<int, index + 1>())...}[vectors - 1];
  }(std::make_integer_sequence<int, narrow_panel_vectors>());
}

inline constexpr auto depthwise_bytes = for_vectors<[](auto vectors) { return slide_bytes<vectors()>; }>;

template <auto add_word>
constexpr auto direct_product =
    for_vectors<[](auto vectors) { return multiply_narrow<DirectTiles<add_word, vectors()>>; }>;

template <class Form>
constexpr NarrowKernels staged_kernels{
    .lanes = lanes,
    .panel_vectors = narrow_panel_vectors,
    .bytes = for_vectors<[](auto vectors) { return multiply_narrow<StagedTiles<Form, vectors()>>; }>,
    .depthwise_bytes = depthwise_bytes,
    .stage_rows = stage_rows<Form>,
    .staged_parts = Form::parts};

inline const NarrowKernels& narrow_kernels() {
#if HWY_TARGET == HWY_AVX3
  static constexpr NarrowKernels table{lanes, narrow_panel_vectors, direct_product<add_quads>, depthwise_bytes};
  static constexpr NarrowKernels with_bfloat16{lanes, narrow_panel_vectors, table.bytes, depthwise_bytes,
                                               direct_product<add_bfloat16_pairs>};
  if (!__builtin_cpu_supports("avx512vnni")) return avx2_kernels.narrow();
  return __builtin_cpu_supports("avx512bf16") ? with_bfloat16 : table;
#else
#if HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR
  if (has_dot_product()) return staged_kernels<AsSigned>;
#endif
  return staged_kernels<AsHalves>;
#endif
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
