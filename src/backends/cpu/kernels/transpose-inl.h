// Transposing in registers. Each 128-bit block of a vector is loaded on its own, so that only the cheap shuffles
// within blocks are needed, and every store is a whole vector.
#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// Any element of this width, at any address.
template <class T>
struct [[gnu::packed, gnu::may_alias]] Raw {
  T bits;
};

template <class T>
using Source = Plane<const Raw<T>*>;
template <class T>
using Target = Plane<Raw<T>*>;

#if HWY_TARGET == HWY_SCALAR
template <class T>
HWY_INLINE bool transpose(Source<T>, Target<T>, int64_t, int64_t) {
  return false;
}
#else
template <int bytes>
HWY_INLINE auto load_blocks(const uint8_t* first, int64_t stride) {
  const hn::CappedTag<uint8_t, bytes> tag;
  if constexpr (bytes == 16) {
    return hn::LoadU(tag, first);
  } else {
    return hn::Combine(tag, load_blocks<bytes / 2>(first + bytes / 32 * stride, stride),
                       load_blocks<bytes / 2>(first, stride));
  }
}

// As many rows as a block has elements, by as many columns as a vector of `bytes` has.
template <int bytes, class T>
HWY_INLINE void transpose_tile(const Raw<T>* from, int64_t from_stride, Raw<T>* to, int64_t to_stride) {
  constexpr int side = 16 / sizeof(T);
  const hn::CappedTag<uint8_t, bytes> octets;
  const hn::Repartition<T, decltype(octets)> tag;
  hn::Vec<decltype(tag)> v[side];
  WEFT_UNROLL for (int i = 0; i < side; ++i) {
    v[i] = hn::BitCast(tag,
                       load_blocks<bytes>(reinterpret_cast<const uint8_t*>(from + i * from_stride), 16 * from_stride));
  }
  // Each perfect shuffle moves one bit of an element's row into its column.
  WEFT_UNROLL for (int span = 1; span < side; span *= 2) {
    decltype(v) before;
    WEFT_UNROLL for (int i = 0; i < side; ++i) before[i] = v[i];
    WEFT_UNROLL for (int i = 0; i < side / 2; ++i) {
      v[2 * i] = hn::InterleaveLower(tag, before[i], before[i + side / 2]);
      v[2 * i + 1] = hn::InterleaveUpper(tag, before[i], before[i + side / 2]);
    }
  }
  WEFT_UNROLL for (int i = 0; i < side; ++i) {
    hn::StoreU(hn::BitCast(octets, v[i]), octets, reinterpret_cast<uint8_t*>(to + i * to_stride));
  }
}

// From contiguous columns to contiguous rows. False if the rectangle is smaller than a tile.
template <class T, int bytes = 4 * lanes>
HWY_INLINE bool transpose(Source<T> from, Target<T> to, int64_t rows, int64_t columns) {
  constexpr int64_t height = 16 / sizeof(T);
  constexpr int64_t width = bytes / sizeof(T);
  if (rows < height || columns < width) {
    if constexpr (bytes > 16) return transpose<T, 16>(from, to, rows, columns);
    return false;
  }
  // Squares a cache line wide use each line whole before it can be evicted. The last tiles overlap the others.
  for (int64_t top = 0; top < rows; top += 4 * height) {
    for (int64_t left = 0; left < columns; left += width) {
      const int64_t column = std::min(left, columns - width);
      for (int64_t below = top; below < std::min(top + 4 * height, rows); below += height) {
        const int64_t row = std::min(below, rows - height);
        transpose_tile<bytes>(from.data + row + column * from.column_stride, from.column_stride,
                              to.data + row * to.row_stride + column, to.row_stride);
      }
    }
  }
  return true;
}
#endif

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
