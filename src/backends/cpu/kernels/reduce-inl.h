// Reductions of rows and of columns, and scans.
#pragma once

#include <numeric>

#include "backends/cpu/kernels/element-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

template <ScalarOp op, class T>
HWY_INLINE T scalar_reduce(const T* row, int64_t count) {
  T total = row[0];
  for (int64_t i = 1; i < count; ++i) total = compute<op>(total, row[i]);
  return total;
}

// Several chains hide each other's latency.
HWY_INLINE double sum_of_doubles(const double* row, int64_t count) {
  constexpr int chains = 8;
  if (count < 2 * chains) return scalar_reduce<ScalarOp::add>(row, count);
  double totals[chains];
  std::copy_n(row, chains, totals);
  int64_t done = chains;
  for (; done + chains <= count; done += chains) {
    WEFT_UNROLL for (int i = 0; i < chains; ++i) totals[i] += row[done + i];
  }
  return std::accumulate(row + done, row + count, scalar_reduce<ScalarOp::add>(totals, chains));
}

// As the check of a tensor of indices takes. Comparing and choosing is slow, so several chains hide its latency.
template <ScalarOp op>
HWY_INLINE int64_t extreme_of_longs(const int64_t* row, int64_t count) {
  const hn::ScalableTag<int64_t> longs;
  constexpr int64_t width = hn::MaxLanes(longs);
  constexpr int chains = 4;
  if (count < 2 * chains * width) return scalar_reduce<op>(row, count);
  hn::Vec<decltype(longs)> totals[chains];
  // The last elements come first, since taking one twice does no harm.
  WEFT_UNROLL for (int i = 0; i < chains; ++i) totals[i] = hn::LoadU(longs, row + count - (i + 1) * width);
  for (int64_t done = 0; done + chains * width <= count; done += chains * width) {
    WEFT_UNROLL for (int i = 0; i < chains; ++i) {
      const auto next = hn::LoadU(longs, row + done + i * width);
      totals[i] = op == ScalarOp::min ? hn::Min(totals[i], next) : hn::Max(totals[i], next);
    }
  }
  int64_t each[chains * width];
  WEFT_UNROLL for (int i = 0; i < chains; ++i) hn::StoreU(totals[i], longs, each + i * width);
  return scalar_reduce<op>(each, chains * width);
}

template <ScalarOp op>
HWY_INLINE float vector_fold(const float* row, int64_t count) {
  constexpr bool is_extreme = op == ScalarOp::min || op == ScalarOp::max;
  const Floats identity = splat(is_extreme ? row[0] : (op == ScalarOp::add ? 0 : 1));
  // Several chains hide each other's latency.
  constexpr int chains = 4;
  Floats totals[chains]{identity, identity, identity, identity};
  int64_t done = 0;
  for (; done + chains * lanes <= count; done += chains * lanes) {
    WEFT_UNROLL for (int i = 0; i < chains; ++i) totals[i] =
        compute_vector<op>(totals[i], load(row + done + i * lanes));
  }
  Floats total = compute_vector<op>(compute_vector<op>(totals[0], totals[1]), compute_vector<op>(totals[2], totals[3]));
  for_each_chunk(count - done, [&](auto chunk) HWY_ATTR {
    total = compute_vector<op>(total, chunk.keep(chunk.read(row + done), identity));
  });
  if (op == ScalarOp::add) return sum_of_lanes(total);
  if (is_extreme && hn::AllTrue(floats, hn::Eq(total, total))) {
    return hn::GetLane(op == ScalarOp::min ? hn::MinOfLanes(floats, total) : hn::MaxOfLanes(floats, total));
  }
  float each[lanes];
  store(total, each);
  return scalar_reduce<op>(each, lanes);
}

// Of float32 or int32, which both travel by their bits.
template <ScalarOp op, class T>
HWY_INLINE Floats combine_bits(Floats a, Floats b) {
  if constexpr (std::is_same_v<T, float>) return compute_vector<op>(a, b);
  const Ints x = hn::BitCast(ints, a);
  const Ints y = hn::BitCast(ints, b);
  if constexpr (op == ScalarOp::min || op == ScalarOp::max)
    return hn::BitCast(floats, op == ScalarOp::min ? hn::Min(x, y) : hn::Max(x, y));
  const hn::ScalableTag<uint32_t> words;  // Which wrap.
  return hn::BitCast(floats, op == ScalarOp::add ? hn::BitCast(words, x) + hn::BitCast(words, y)
                                                 : hn::BitCast(words, x) * hn::BitCast(words, y));
}

template <ScalarOp op>
HWY_INLINE int32_t extreme_of_ints(const int32_t* row, int64_t count) {
  const auto* bits = reinterpret_cast<const float*>(row);
  Floats total = hn::BitCast(floats, hn::Set(ints, row[0]));
  for_each_chunk(count, [&](auto chunk) HWY_ATTR {
    total = combine_bits<op, int32_t>(total, chunk.keep(chunk.read(bits), total));
  });
  const Ints all = hn::BitCast(ints, total);
  return hn::GetLane(op == ScalarOp::min ? hn::MinOfLanes(ints, all) : hn::MaxOfLanes(ints, all));
}

#if HWY_TARGET != HWY_SCALAR
// Totalling a vector's lanes would be most of the work, so four rows share that.
inline HWY_FLATTEN void sum_short_rows(const float* first, int64_t row_stride, int64_t rows, int64_t columns,
                                       float* sums) {
  for (int64_t top = 0; top < rows; top += 4) {
    Floats totals[4];
    WEFT_UNROLL for (Floats& total : totals) total = splat(0);
    for_each_chunk(columns, [&](auto chunk) HWY_ATTR {
      WEFT_UNROLL for (int row = 0; row < 4; ++row) totals[row] =
          totals[row] + chunk.read(first + std::min(top + row, rows - 1) * row_stride);
    });
    store(totals_of(totals[0], totals[1], totals[2], totals[3]), sums + top, std::min<int64_t>(rows - top, 4));
  }
}
#endif

template <ScalarOp op, class T>
void reduce_rows(const void* elements, int64_t row_stride, int64_t rows, int64_t columns, void* results) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (std::is_same_v<T, float> && op == ScalarOp::add) {
    if (columns <= 4 * lanes)
      return sum_short_rows(static_cast<const T*>(elements), row_stride, rows, columns, static_cast<T*>(results));
  }
#endif
  for (int64_t row = 0; row < rows; ++row) {
    const T* first = static_cast<const T*>(elements) + row * row_stride;
    if constexpr (std::is_same_v<T, float>) {
      static_cast<T*>(results)[row] = vector_fold<op>(first, columns);
    } else if constexpr (std::is_same_v<T, double> && op == ScalarOp::add) {
      static_cast<T*>(results)[row] = sum_of_doubles(first, columns);
    } else if constexpr (std::is_same_v<T, int64_t> && (op == ScalarOp::min || op == ScalarOp::max)) {
      static_cast<T*>(results)[row] = extreme_of_longs<op>(first, columns);
    } else if constexpr (std::is_same_v<T, int32_t> && lanes > 1 && (op == ScalarOp::min || op == ScalarOp::max)) {
      static_cast<T*>(results)[row] = extreme_of_ints<op>(first, columns);
    } else {
      static_cast<T*>(results)[row] = scalar_reduce<op>(first, columns);
    }
  }
}

// max(abs(x)), from which dynamic quantisation takes its scale. Magnitudes are ordered as their bits are, NaN last.
inline HWY_FLATTEN void greatest_magnitude(const void* elements, int64_t row_stride, int64_t rows, int64_t columns,
                                           void* results) {
  constexpr int chains = 4;
  const auto take = [](Ints total, Floats x) HWY_ATTR { return hn::Max(total, hn::BitCast(ints, hn::Abs(x))); };
  for (int64_t row = 0; row < rows; ++row) {
    const float* first = static_cast<const float*>(elements) + row * row_stride;
    Ints totals[chains];
    WEFT_UNROLL for (Ints& total : totals) total = hn::Zero(ints);
    int64_t done = 0;
    for (; done + chains * lanes <= columns; done += chains * lanes) {
      WEFT_UNROLL for (int i = 0; i < chains; ++i) totals[i] = take(totals[i], load(first + done + i * lanes));
    }
    Ints total = hn::Max(hn::Max(totals[0], totals[1]), hn::Max(totals[2], totals[3]));
    for_each_chunk(columns - done, [&](auto chunk) HWY_ATTR { total = take(total, chunk.read(first + done)); });
    static_cast<float*>(results)[row] = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(ints, total)));
  }
}

template <ScalarOp op, class T>
HWY_FLATTEN void reduce_columns(const void* elements, int64_t row_stride, int64_t rows, int64_t columns,
                                void* results) {
  const auto* first = static_cast<const float*>(elements);
  constexpr int vectors = 4;
  int64_t done = 0;
  for (; lanes > 1 && done + vectors * lanes <= columns; done += vectors * lanes) {
    Floats totals[vectors];
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) totals[v] = load(first + done + v * lanes);
    for (int64_t row = 1; row < rows; ++row) {
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) totals[v] =
          combine_bits<op, T>(totals[v], load(first + row * row_stride + done + v * lanes));
    }
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) store(totals[v], static_cast<float*>(results) + done + v * lanes);
  }
  for_each_chunk(columns - done, [&](auto chunk) HWY_ATTR {
    chunk.start += done;
    Floats total = chunk.read(first);
    for (int64_t row = 1; row < rows; ++row) total = combine_bits<op, T>(total, chunk.read(first + row * row_stride));
    chunk.write(total, static_cast<float*>(results));
  });
}

inline ReduceKernel find_reduce_columns(ScalarOp op, DataType type) {
  return with_combiner(op, [type](auto known) -> ReduceKernel {
    constexpr ScalarOp combiner = decltype(known)::value;
    return type == int32 ? reduce_columns<combiner, int32_t> : reduce_columns<combiner, float>;
  });
}

inline ReduceKernel find_reduce(ScalarOp op, DataType type) {
  if (type == float64 && op == ScalarOp::add) return reduce_rows<ScalarOp::add, double>;
  return with_native_type(type, [&]<class T>(T) -> ReduceKernel {
    if constexpr (is_compiled_here<T>) {
      return with_combiner(op, [](auto known) -> ReduceKernel { return reduce_rows<decltype(known)::value, T>; });
    } else {
      return portable_kernels.reduce(op, type);
    }
  });
}

// Without the shuffles between halves of a vector that the compiler would use, and with one visit to each total.
HWY_INLINE void add_two_rows(const float* from, int64_t from_stride, float* to, int64_t to_stride, double* totals,
                             int64_t columns) {
  const auto add = [&](auto wide, int64_t at) HWY_ATTR {
    const hn::Rebind<float, decltype(wide)> narrow;
    const auto first = hn::LoadU(wide, totals + at) + hn::PromoteTo(wide, hn::LoadU(narrow, from + at));
    const auto second = first + hn::PromoteTo(wide, hn::LoadU(narrow, from + from_stride + at));
    hn::StoreU(second, wide, totals + at);
    hn::StoreU(hn::DemoteTo(narrow, first), narrow, to + at);
    hn::StoreU(hn::DemoteTo(narrow, second), narrow, to + to_stride + at);
  };
  constexpr int64_t width = hn::MaxLanes(doubles);
  int64_t at = 0;
  for (; at + width <= columns; at += width) add(doubles, at);
  for (; at < columns; ++at) add(hn::CappedTag<double, 1>(), at);
}

// Running sums, products and extremes. Floats are accumulated in double.
template <ScalarOp op, class T>
void scan_columns(Plane<const void*> source, Plane<void*> target, int64_t rows, int64_t columns, const void* identity,
                  bool exclusive) {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  const auto* from = static_cast<const T*>(source.data);
  auto* to = static_cast<T*>(target.data);
  Total totals[Kernels::max_scan_lines];
  for (int64_t column = 0; column < columns; ++column) {
    totals[column] = *static_cast<const T*>(identity);
    if (exclusive) to[column * target.column_stride] = *static_cast<const T*>(identity);
  }
  if (exclusive) {  // The same totals, a row later.
    to += target.row_stride;
    --rows;
  }

  const auto advance = [&](Total& total, T element)
                           HWY_ATTR { return static_cast<T>(total = compute<op, Total>(total, element)); };
  if (source.column_stride == 1 && target.column_stride == 1) {
    int64_t row = 0;
    if constexpr (op == ScalarOp::add && std::is_same_v<T, float> && lanes > 1) {
      for (; row + 2 <= rows; row += 2, from += 2 * source.row_stride, to += 2 * target.row_stride)
        add_two_rows(from, source.row_stride, to, target.row_stride, totals, columns);
    }
    for (; row < rows; ++row, from += source.row_stride, to += target.row_stride) {
#pragma omp simd
      for (int64_t column = 0; column < columns; ++column) to[column] = advance(totals[column], from[column]);
    }
    return;
  }
  for (int64_t column = 0; column < columns; ++column, from += source.column_stride, to += target.column_stride) {
    Total total = totals[column];
    for (int64_t row = 0; row < rows; ++row)
      to[row * target.row_stride] = advance(total, from[row * source.row_stride]);
  }
}

inline ScanKernel find_scan(ScalarOp op, DataType type) {
#if HWY_TARGET == HWY_SCALAR
  return with_native_type(type, [&]<class T>(T) {
    return with_combiner(op, [](auto known) -> ScanKernel { return scan_columns<decltype(known)::value, T>; });
  });
#else
  return op == ScalarOp::add && type == float32 ? scan_columns<ScalarOp::add, float> : portable_kernels.scan(op, type);
#endif
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
