// Copying a rectangle between any strides, by byte width. Neither side need be aligned.
#pragma once

#include <cstring>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// Transposing in registers. Each 128-bit block of a vector is loaded on its own, so that only the cheap shuffles
// within blocks are needed, and every store is a whole vector.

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
  // Columns that span more than the cache are too many streams for the processor to follow.
  const bool prefetches = columns > 2 * width && columns * from.column_stride * int64_t{sizeof(T)} > 1 << 20;
  // Squares a cache line wide use each line whole before it can be evicted. The last tiles overlap the others.
  for (int64_t top = 0; top < rows; top += 4 * height) {
    for (int64_t left = 0; left < columns; left += width) {
      const int64_t column = std::min(left, columns - width);
      for (int64_t below = top; below < std::min(top + 4 * height, rows); below += height) {
        const int64_t row = std::min(below, rows - height);
        transpose_tile<bytes>(from.data + row + column * from.column_stride, from.column_stride,
                              to.data + row * to.row_stride + column, to.row_stride);
      }
      for (int64_t i = 0; i < (prefetches ? width : 0); ++i)
        __builtin_prefetch(from.data + top + 8 * height + (column + i) * from.column_stride, 0, 2);
    }
  }
  return true;
}
#endif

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

#if HWY_TARGET == HWY_AVX3
// Every other float, as a stride of 2 reads them. Rows are often short, so masks spare them a scalar tail.
template <>
HWY_INLINE void collect_rows<2>(Source<uint32_t> from, Target<uint32_t> to, int64_t rows, int64_t columns) {
  for_each_row(from, to, rows, [&](const Raw<uint32_t>* a, Raw<uint32_t>* b) HWY_ATTR {
    for_each_chunk(columns, [&](auto chunk) HWY_ATTR {
      const float* pairs = reinterpret_cast<const float*>(a + 2 * chunk.start);
      const int64_t count = 2 * chunk.count - 1;
      const Floats high = count > lanes ? load(pairs + lanes, count - lanes) : splat(0);
      chunk.write(hn::ConcatEven(floats, high, load(pairs, std::min(count, lanes))), reinterpret_cast<float*>(b));
    });
  });
}
#endif

// Each row is one element, a few times over, and the rows are one run. A store may spill into the rows after it.
template <int64_t piece, class T>
HWY_INLINE void repeat(Source<T> from, Raw<T>* to, int64_t rows, int64_t columns) {
  if constexpr (piece > 2) {
    if (2 * columns <= piece) return repeat<piece / 2>(from, to, rows, columns);
  }
  const int64_t spilling = columns == piece ? rows : rows - 1;
#pragma GCC unroll 4
  for (int64_t row = 0; row < spilling; ++row) {
    using Copies [[gnu::vector_size(piece * sizeof(T))]] = T;
    const Copies copies = Copies{} + from.data[row * from.row_stride].bits;
    std::memcpy(static_cast<void*>(to + row * columns), &copies, sizeof(copies));
  }
  for (int64_t at = spilling * columns; at < rows * columns; ++at)
    to[at].bits = from.data[spilling * from.row_stride].bits;
}

// Each row repeats one element. The last vector overlaps the one before.
template <class T>
HWY_INLINE void fill_rows(Source<T> from, Target<T> to, int64_t rows, int64_t columns) {
  const hn::ScalableTag<T> tag;
  constexpr int64_t width = hn::MaxLanes(tag);
  if (width == 1 || columns < width) return collect_rows<0>(from, to, rows, columns);
  for_each_row(from, to, rows, [&](const Raw<T>* a, Raw<T>* b) HWY_ATTR {
    const hn::ScalableTag<uint8_t> octets;
    const auto repeated = hn::BitCast(octets, hn::Set(tag, a->bits));
    const auto write = [&](int64_t at) HWY_ATTR { hn::StoreU(repeated, octets, reinterpret_cast<uint8_t*>(b + at)); };
#pragma GCC unroll 2
    for (int64_t at = 0; at + width < columns; at += width) write(at);
    write(columns - width);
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
  if (stride == 0) return fill_rows(from, to, rows, columns);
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
  if constexpr (sizeof(T) == sizeof(float)) {
    if (from.column_stride == 0 && to.column_stride == 1 && to.row_stride == columns && columns <= 8)
      return repeat<8>(from, to.data, rows, columns);
  }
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
