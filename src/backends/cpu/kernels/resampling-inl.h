// Changing the size of an image: by interpolation, by repeating its elements, and by overlap-add.
#pragma once

#include "backends/cpu/kernels/copy-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// Some vectors of one run of the result.
template <int vectors, class T>
HWY_INLINE void weigh_vectors(const T* source, int64_t stride, const int64_t* indices, const float* weights,
                              int64_t taps, float* result) {
  const auto term = [&](int64_t tap, int v) HWY_ATTR {
    const T* from = source + indices[tap] * stride + v * lanes;
    if constexpr (std::is_same_v<T, float>) {
      return load(from) * splat(weights[tap]);
    } else {
      return hn::ConvertTo(floats, load_widened(from)) * splat(weights[tap]);
    }
  };
  Floats sums[vectors];
  WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = term(0, v);
  for (int64_t tap = 1; tap < taps; ++tap) {
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = sums[v] + term(tap, v);
  }
  WEFT_UNROLL for (int v = 0; v < vectors; ++v) store(sums[v], result + v * lanes);
}

template <class T>
HWY_INLINE void interpolate_taps(const Interpolation& work, int64_t taps) {
  const auto* source = static_cast<const T*>(work.source);
  const int64_t stride = work.source_stride;
  const int64_t length = work.run_length;
  const auto for_each_run = [&](const auto& body) HWY_ATTR {
    const Interpolation own = work;  // Which no store can change.
    for (int64_t i = 0; i < own.count; ++i)
      body(own.indices + i * taps, own.weights + i * taps, own.result + i * own.result_stride);
  };
  if (length < lanes) {
    const int64_t source_step = work.source_line_stride;
    const int64_t result_step = work.result_line_stride;
    // The lines share the loads of each tap.
    const auto weigh_lines = [&](auto how_many, int64_t first, int64_t at) HWY_ATTR {
      for_each_run([&](const int64_t* indices, const float* weights, float* result) HWY_ATTR {
        const auto term = [&](int64_t tap, int64_t line) HWY_ATTR {
          return static_cast<float>((source + line * source_step + at)[indices[tap] * stride]) * weights[tap];
        };
        constexpr int lines = decltype(how_many)::value;
        float sums[lines];
        WEFT_UNROLL for (int line = 0; line < lines; ++line) sums[line] = term(0, first + line);
        for (int64_t tap = 1; tap < taps; ++tap) {
          WEFT_UNROLL for (int line = 0; line < lines; ++line) sums[line] += term(tap, first + line);
        }
        WEFT_UNROLL for (int line = 0; line < lines; ++line) result[(first + line) * result_step + at] = sums[line];
      });
    };
    for (int64_t at = 0; at < length; ++at) {
      int64_t line = 0;
      for (; line + 4 <= work.lines; line += 4) weigh_lines(std::integral_constant<int, 4>(), line, at);
      for (; line < work.lines; ++line) weigh_lines(std::integral_constant<int, 1>(), line, at);
    }
    return;
  }
  for_each_run([&](const int64_t* indices, const float* weights, float* result) HWY_ATTR {
    int64_t at = 0;
    for (; at + 4 * lanes <= length; at += 4 * lanes)
      weigh_vectors<4>(source + at, stride, indices, weights, taps, result + at);
    if (at + 2 * lanes <= length) {
      weigh_vectors<2>(source + at, stride, indices, weights, taps, result + at);
      at += 2 * lanes;
    }
    for (; at < length; at += lanes) {
      const int64_t start = std::min(at, length - lanes);  // The last vector overlaps the one before.
      weigh_vectors<1>(source + start, stride, indices, weights, taps, result + start);
    }
  });
}

template <class T>
HWY_FLATTEN void interpolate(const Interpolation& work) {
  work.taps == 2 ? interpolate_taps<T>(work, 2) : interpolate_taps<T>(work, work.taps);
}

inline InterpolationKernel find_interpolate(DataType source) {
  return source == float32 ? interpolate<float> : (source == uint8 ? interpolate<uint8_t> : interpolate<int8_t>);
}

// Vectors of 16 bytes, within which interleaving is one instruction. The last overlaps the one before.
template <class T>
HWY_INLINE bool double_rows([[maybe_unused]] const Repetition& work) {
#if HWY_TARGET != HWY_SCALAR
  const auto [source, result, rows, columns, down, across, row_stride, copy_stride] = work;
  const hn::Full128<T> tag;
  constexpr int64_t width = hn::MaxLanes(tag);
  if (across == 2 && source.column_stride == 1 && columns >= width) {
    const auto double_row = [last = columns - width, tag](const T* from, T* to) HWY_ATTR {
      const auto double_vector = [&](int64_t at) HWY_ATTR {
        const auto v = hn::LoadU(tag, from + at);
        hn::StoreU(hn::InterleaveLower(tag, v, v), tag, to + 2 * at);
        hn::StoreU(hn::InterleaveUpper(tag, v, v), tag, to + 2 * at + width);
      };
#pragma GCC unroll 2
      for (int64_t at = 0; at < last; at += width) double_vector(at);
      double_vector(last);
    };
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t copy = 0; copy < down; ++copy)
        double_row(static_cast<const T*>(source.data) + row * source.row_stride,
                   static_cast<T*>(result) + row * row_stride + copy * copy_stride);
    }
    return true;
  }
#endif
  return false;
}

template <class T>
void repeat_plane(const Repetition& work) {
  if (double_rows<T>(work)) return;
  const auto [source, result, rows, columns, down, across, row_stride, copy_stride] = work;
  if (across == 1) {
    for (int64_t copy = 0; copy < down; ++copy)
      copy_plane<T>(source, {static_cast<T*>(result) + copy * copy_stride, row_stride, 1}, rows, columns);
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    const T* from = static_cast<const T*>(source.data) + row * source.row_stride;
    T* to = static_cast<T*>(result) + row * row_stride;
    copy_plane<T>({from, source.column_stride, 0}, {to, across, 1}, columns, across);
    if (down > 1) copy_plane<T>({to, 0, 1}, {to + copy_stride, copy_stride, 1}, down - 1, columns * across);
  }
}

inline RepeatKernel find_repeat(size_t element_size) {
  if (element_size <= 2) return element_size == 1 ? repeat_plane<uint8_t> : repeat_plane<uint16_t>;
  return element_size == 4 ? repeat_plane<uint32_t> : repeat_plane<uint64_t>;
}

// The layers are innermost, so that no sum is read back soon after a store that covers only part of it.
inline HWY_FLATTEN void overlap_add(const Overlaps& given) {
  const Overlaps work = given;  // Which no store can change.
  const auto for_each_run = [&](const Overlaps::Piece& piece, const auto& add) HWY_ATTR {
    for (int64_t row = 0; row < piece.rows; ++row) {
      const float* from = work.terms.data + piece.terms + row * work.terms.row_stride;
      float* to = work.sums.data + piece.sums + row * work.sums.row_stride;
      for (int64_t layer = 0; layer < work.layers; ++layer)
        add(from + layer * work.terms_layer_stride, to + layer * work.sums_layer_stride);
    }
  };
  const auto add_vector = [](auto tag, const float* from, float* to)
                              HWY_ATTR { hn::StoreU(hn::LoadU(tag, to) + hn::LoadU(tag, from), tag, to); };
  // The last vector overlaps the one before, so it is summed first and stored last.
  const auto add_runs = [&](const Overlaps::Piece& piece, auto tag) HWY_ATTR {
    const auto width = static_cast<int64_t>(hn::MaxLanes(tag));
    const int64_t last = piece.columns - width;
    for_each_run(piece, [&](const float* from, float* to) HWY_ATTR {
      const auto tail = hn::LoadU(tag, to + last) + hn::LoadU(tag, from + last);
#pragma GCC unroll 2
      for (int64_t at = 0; at < last; at += width) add_vector(tag, from + at, to + at);
      hn::StoreU(tail, tag, to + last);
    });
  };
  const bool is_contiguous = work.terms.column_stride == 1 && work.sums.column_stride == 1;
  for (const Overlaps::Piece piece : work.pieces) {
    if (is_contiguous && piece.columns >= lanes) {
      add_runs(piece, floats);
    } else if (is_contiguous && piece.columns >= 4) {
      add_runs(piece, hn::CappedTag<float, 4>());
    } else {
      for_each_run(piece, [&](const float* from, float* to) HWY_ATTR {
#pragma GCC unroll 4
        for (int64_t at = 0; at < piece.columns; ++at)
          to[at * work.sums.column_stride] += from[at * work.terms.column_stride];
      });
    }
  }
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
