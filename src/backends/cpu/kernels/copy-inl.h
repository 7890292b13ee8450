// Copying a rectangle between any strides, by byte width. Neither side need be aligned.
#pragma once

#include <cstring>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// Any element of this width, at any address.
template <class T>
struct [[gnu::packed, gnu::may_alias]] Raw {
  T bits;
};

// A stride that the compiler knows becomes a shuffle.
template <int64_t from_stride, class T>
HWY_INLINE void copy_row(const Raw<T>* from, Raw<T>* to, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) to[i].bits = from[i * from_stride].bits;
}

template <class T>
HWY_INLINE void copy_rows(Plane<const Raw<T>*> from, Plane<Raw<T>*> to, int64_t rows, int64_t columns) {
  const auto each_row = [&](const auto& copy) HWY_ATTR {
    for (int64_t row = 0; row < rows; ++row) copy(from.data + row * from.row_stride, to.data + row * to.row_stride);
  };
  const int64_t stride = to.column_stride == 1 ? from.column_stride : std::numeric_limits<int64_t>::max();
  if (stride == 1 && columns * sizeof(T) > 512) {
    each_row([&](auto* a, auto* b) HWY_ATTR { std::memcpy(b, a, columns * sizeof(T)); });
  } else if (stride == 1) {
    each_row([&](auto* a, auto* b) HWY_ATTR { copy_row<1>(a, b, columns); });
  } else if (stride == 0) {
    each_row([&](auto* a, auto* b) HWY_ATTR {
      const Raw<T> value = *a;
      copy_row<0>(&value, b, columns);
    });
  } else if (stride == 2) {
    each_row([&](auto* a, auto* b) HWY_ATTR { copy_row<2>(a, b, columns); });
  } else if (stride == -1) {
    each_row([&](auto* a, auto* b) HWY_ATTR { copy_row<-1>(a, b, columns); });
  } else {
    each_row([&](auto* a, auto* b) HWY_ATTR {
      for (int64_t i = 0; i < columns; ++i) b[i * to.column_stride].bits = a[i * from.column_stride].bits;
    });
  }
}

#if HWY_TARGET != HWY_SCALAR
// Four rows of `to` from `columns` columns of `from`, a multiple of four, each of which is contiguous.
HWY_INLINE void transpose_four_rows(Plane<const Raw<uint32_t>*> from, Plane<Raw<uint32_t>*> to, int64_t columns) {
  const hn::Full128<uint8_t> bytes;
  const hn::Full128<uint32_t> words;
  for (int64_t column = 0; column < columns; column += 4) {
    hn::Vec<decltype(words)> v[4];
    WEFT_UNROLL for (int i = 0; i < 4; ++i) {
      const auto* source = reinterpret_cast<const uint8_t*>(from.data + (column + i) * from.column_stride);
      v[i] = hn::BitCast(words, hn::LoadU(bytes, source));
    }
    // Two perfect shuffles transpose a 4 x 4 block.
    WEFT_UNROLL for (int round = 0; round < 2; ++round) {
      const decltype(v) before{v[0], v[1], v[2], v[3]};
      WEFT_UNROLL for (int i = 0; i < 2; ++i) {
        v[2 * i] = hn::InterleaveLower(words, before[i], before[i + 2]);
        v[2 * i + 1] = hn::InterleaveUpper(words, before[i], before[i + 2]);
      }
    }
    WEFT_UNROLL for (int i = 0; i < 4; ++i) {
      hn::StoreU(hn::BitCast(bytes, v[i]), bytes, reinterpret_cast<uint8_t*>(to.data + i * to.row_stride + column));
    }
  }
}
#endif

template <class Pointer>
HWY_INLINE Plane<Pointer> from_corner(Plane<Pointer> plane, int64_t row, int64_t column) {
  return {plane.data + row * plane.row_stride + column * plane.column_stride, plane.row_stride, plane.column_stride};
}

template <class T>
void copy_plane(Plane<const void*> source, Plane<void*> target, int64_t rows, int64_t columns) {
  Plane<const Raw<T>*> from{static_cast<const Raw<T>*>(source.data), source.row_stride, source.column_stride};
  Plane<Raw<T>*> to{static_cast<Raw<T>*>(target.data), target.row_stride, target.column_stride};
#if HWY_TARGET != HWY_SCALAR
  if constexpr (sizeof(T) == 4) {
    if (from.row_stride == 1 && from.column_stride > 2 && to.column_stride == 1 && rows >= 4 && columns >= 4) {
      // Strips a cache line wide use each line whole before it can be evicted. The last blocks overlap the others.
      constexpr int64_t strip = 16;
      for (int64_t done = 0, width = 0; done < columns; done += width) {
        width = std::clamp((columns - done) / 4 * 4, int64_t{4}, strip);
        const int64_t column = std::min(done, columns - width);
        for (int64_t below = 0; below < rows; below += 4) {
          const int64_t row = std::min(below, rows - 4);
          transpose_four_rows(from_corner(from, row, column), from_corner(to, row, column), width);
        }
      }
      return;
    }
  }
#endif
  if (columns < 4 && rows > columns) {  // The longer loop goes inside.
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
