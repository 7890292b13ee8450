// A tile of float32 sums in registers, and the head of the epilogue, which they take before they are stored.
#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// Sums for `rows` rows of `vectors` vectors. Only `last_lanes` of each row's last vector exist in memory.
template <int rows, int vectors>
struct Accumulators {
  Floats at[rows][vectors];
  int64_t last_lanes;

  template <class Body>
  HWY_INLINE void for_each(const Body& body) {
    WEFT_UNROLL for (int row = 0; row < rows; ++row) {
      WEFT_UNROLL for (int vector = 0; vector < vectors; ++vector) body(at[row][vector], row, vector);
    }
  }

  // Calls body(sum, where its row starts in memory, vector) for the first `count` rows.
  template <class T, class Body>
  HWY_INLINE void for_each_in(T* memory, int64_t stride, int64_t count, const Body& body) {
    WEFT_UNROLL for (int row = 0; row < rows; ++row, memory += stride) {
      if (row >= count) break;
      memory = opaque(memory);
      WEFT_UNROLL for (int vector = 0; vector < vectors; ++vector) body(at[row][vector], memory, vector);
    }
  }

  HWY_INLINE void clear() {
    for_each([](Floats& sum, int, int) HWY_ATTR { sum = splat(0); });
  }

  template <class T>
  HWY_INLINE Floats read(const T* row, int vector) const {
    return vector + 1 < vectors ? load(row + vector * lanes) : load(row + vector * lanes, last_lanes);
  }

  // A residual was written some steps ago, and a tile's pieces of it are too short for the processor to foresee.
  static HWY_INLINE void prefetch_residual(const EpilogueHead* head, int64_t first_row, int64_t column = 0) {
    if (head == nullptr || head->residual == nullptr) return;
    const float* from = opaque(head->residual + first_row * head->residual_stride + column);
    WEFT_UNROLL for (int row = 0; row < rows; ++row, from = opaque(from + head->residual_stride)) {
      WEFT_UNROLL for (int64_t at = 0; at < vectors * lanes; at += per_cache_line<float>) __builtin_prefetch(from + at);
    }
  }

  // `column` is that of the block's first lane, and `row` its first row. Only `count` rows exist in memory.
  template <bool columns_share_terms = false, bool takes_bfloat16 = false>
  HWY_INLINE void apply(const EpilogueHead& head, int64_t row, int64_t column, int64_t count = rows) {
    const auto term = [&](const float* terms, int v)
                          HWY_ATTR { return columns_share_terms ? splat(*terms) : read(terms + column, v); };
    if (const float* scale = head.scale) {
      for_each([&](Floats& sum, int, int v) HWY_ATTR { sum = sum * term(scale, v); });
    }
    if (const float* bias = head.bias) {
      for_each([&](Floats& sum, int, int v) HWY_ATTR { sum = sum + term(bias, v); });
    }
    const auto add_residual = [&](const auto* residual) HWY_ATTR {
      for_each_in(residual + row * head.residual_stride + column, head.residual_stride, count,
                  [&](Floats& sum, const auto* from, int v) HWY_ATTR { sum = sum + read(from, v); });
    };
    if (head.residual != nullptr) add_residual(head.residual);
    if (takes_bfloat16 && head.bfloat16_residual != nullptr) add_residual(head.bfloat16_residual);
    if (head.clamps) {
      for_each([low = splat(head.low)](Floats& sum, int, int) HWY_ATTR { sum = at_least(sum, low); });
      if (head.high != infinity)
        for_each([high = splat(head.high)](Floats& sum, int, int) HWY_ATTR { sum = at_most(sum, high); });
    }
  }

  HWY_INLINE void write(float* to, int64_t stride, int64_t count = rows) {
    for_each_in(to, stride, count, [&](Floats& sum, float* row, int vector) HWY_ATTR {
      float* place = row + vector * lanes;
      vector + 1 < vectors ? store(sum, place) : store(sum, place, last_lanes);
    });
  }

  // For a gemm's block along K, whose sums started from 0. The head is null for all but the last.
  HWY_INLINE void finish_block(const EpilogueHead* head, bool accumulates, float* c, int64_t ldc, int64_t first_row) {
    c += first_row * ldc;
    if (accumulates)
      for_each_in(c, ldc, rows, [&](Floats& sum, float* row, int v) HWY_ATTR { sum = sum + read(row, v); });
    if (head != nullptr) apply(*head, first_row, 0);
    write(c, ldc);
  }

  // Applies and writes, for a head that may read and store bfloat16. `result` is at row 0 and column 0.
  HWY_INLINE void finish(const EpilogueHead& head, void* result, int64_t stride, int64_t row, int64_t column,
                         int64_t count = rows) {
    apply<false, HWY_TARGET == HWY_AVX3>(head, row, column, count);
#if HWY_TARGET == HWY_AVX3
    if (head.stores_bfloat16) return write(static_cast<uint16_t*>(result) + row * stride + column, stride, count);
#endif
    write(static_cast<float*>(result) + row * stride + column, stride, count);
  }

#if HWY_TARGET == HWY_AVX3
  HWY_INLINE void write(uint16_t* to, int64_t stride, int64_t count) {
    const hn::ScalableTag<uint16_t> pairs;
    const hn::Half<decltype(pairs)> single;
    for_each_in(to, stride, count, [&](Floats& sum, uint16_t* row, int vector) HWY_ATTR {
      if (vector % 2 != 0) return;
      uint16_t* place = row + vector * lanes;
      if (vector + 1 == vectors)
        return hn::BlendedStore(narrow_natively(sum), hn::FirstN(single, last_lanes), single, place);
      const auto both = hn::BitCast(pairs, narrow_both_natively(sum, (&sum)[vectors > 1 ? 1 : 0]));
      if (vector + 2 < vectors) return hn::StoreU(both, pairs, place);
      hn::BlendedStore(both, hn::FirstN(pairs, lanes + last_lanes), pairs, place);
    });
  }
#endif
};

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
