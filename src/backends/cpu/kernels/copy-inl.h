// Copying a rectangle between any strides, by byte width. Neither side need be aligned.
#pragma once

#include <cstring>

#include "backends/cpu/kernels/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

template <class T, class Copy>
HWY_INLINE void for_each_row(Source<T> from, Target<T> to, int64_t rows, const Copy& copy) {
  for (int64_t row = 0; row < rows; ++row) copy(from.data + row * from.row_stride, to.data + row * to.row_stride);
}

// Short contiguous rows, in pieces of the greatest size that fits. The last piece overlaps the one before.
template <int64_t piece, class T>
HWY_INLINE void copy_short_rows(Source<T> from, Target<T> to, int64_t rows, int64_t bytes) {
  if constexpr (piece > sizeof(T)) {
    if (bytes < piece) return copy_short_rows<piece / 2>(from, to, rows, bytes);
  }
  for_each_row(from, to, rows, [&](const Raw<T>* a, Raw<T>* b) HWY_ATTR {
    const auto move = [&](int64_t at) HWY_ATTR {
      uint8_t held [[gnu::vector_size(piece)]];
      std::memcpy(&held, reinterpret_cast<const std::byte*>(a) + at, piece);
      std::memcpy(reinterpret_cast<std::byte*>(b) + at, &held, piece);
    };
    for (int64_t at = 0; at + piece < bytes; at += piece) move(at);
    move(bytes - piece);
  });
}

// A stride that the compiler knows becomes a shuffle.
template <int64_t stride, class T>
HWY_INLINE void collect_rows(Source<T> from, Target<T> to, int64_t rows, int64_t columns) {
  for_each_row(from, to, rows, [&](const Raw<T>* a, Raw<T>* b) HWY_ATTR {
    const T first = a->bits;
#pragma omp simd
    for (int64_t i = 0; i < columns; ++i) b[i].bits = stride == 0 ? first : a[i * stride].bits;
  });
}

// From contiguous columns to one run.
template <int columns, class T>
HWY_INLINE void interleave(Source<T> from, Raw<T>* to, int64_t rows) {
#pragma omp simd
  for (int64_t row = 0; row < rows; ++row) {
    WEFT_UNROLL for (int i = 0; i < columns; ++i) to[row * columns + i].bits =
        from.data[row + i * from.column_stride].bits;
  }
}

template <class T>
HWY_INLINE void copy_rows(Source<T> from, Target<T> to, int64_t rows, int64_t columns) {
  const int64_t bytes = columns * sizeof(T);
  const int64_t stride = to.column_stride == 1 ? from.column_stride : std::numeric_limits<int64_t>::max();
  if (stride == 1 && bytes <= 1024) return copy_short_rows<std::max<int64_t>(4 * lanes, 16)>(from, to, rows, bytes);
  if (stride == 1) return for_each_row(from, to, rows, [&](auto* a, auto* b) HWY_ATTR { std::memcpy(b, a, bytes); });
  if (stride == 0) return collect_rows<0>(from, to, rows, columns);
  if (stride == 2) return collect_rows<2>(from, to, rows, columns);
  if (stride == 3) return collect_rows<3>(from, to, rows, columns);
  if (stride == -1) return collect_rows<-1>(from, to, rows, columns);
  for_each_row(from, to, rows, [&](auto* a, auto* b) HWY_ATTR {
#pragma GCC unroll 4
    for (int64_t i = 0; i < columns; ++i) b[i * to.column_stride].bits = a[i * from.column_stride].bits;
  });
}

template <class T>
void copy_plane(Plane<const void*> source, Plane<void*> target, int64_t rows, int64_t columns) {
  Source<T> from{static_cast<const Raw<T>*>(source.data), source.row_stride, source.column_stride};
  Target<T> to{static_cast<Raw<T>*>(target.data), target.row_stride, target.column_stride};
  if (rows == 0 || columns == 0) return;
  if (from.row_stride == 1 && to.column_stride == 1) {
    if (to.row_stride == 2 && columns == 2) return interleave<2>(from, to.data, rows);
    if (to.row_stride == 3 && columns == 3) return interleave<3>(from, to.data, rows);
    if (from.column_stride > 3 && transpose(from, to, rows, columns)) return;
  }
  if (columns < 4 && rows > columns &&
      (from.column_stride != 1 || to.column_stride != 1)) {  // The longer loop goes inside.
    std::swap(rows, columns);
    std::swap(from.row_stride, from.column_stride);
    std::swap(to.row_stride, to.column_stride);
  }
  copy_rows(from, to, rows, columns);
}

inline CopyKernel find_copy(size_t element_size) {
  if (element_size <= 2) return element_size == 1 ? copy_plane<uint8_t> : copy_plane<uint16_t>;
  return element_size == 4 ? copy_plane<uint32_t> : copy_plane<uint64_t>;
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
