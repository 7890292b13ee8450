// Combining the elements of each row, or of each column, into one.
#pragma once

#include "backends/cpu/kernels/element-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

template <ScalarOp op, class T>
HWY_INLINE T plain_fold(const T* row, int64_t count) {
  T total = row[0];
  for (int64_t i = 1; i < count; ++i) total = compute<op>(total, row[i]);
  return total;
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
  return plain_fold<op>(each, lanes);
}

template <ScalarOp op, class T>
void fold_rows(const void* elements, int64_t row_stride, int64_t rows, int64_t columns, void* results) {
  for (int64_t row = 0; row < rows; ++row) {
    const T* first = static_cast<const T*>(elements) + row * row_stride;
    if constexpr (std::is_same_v<T, float>) {
      static_cast<T*>(results)[row] = vector_fold<op>(first, columns);
    } else {
      static_cast<T*>(results)[row] = plain_fold<op>(first, columns);
    }
  }
}

template <ScalarOp op>
HWY_FLATTEN void reduce_columns(const void* elements, int64_t row_stride, int64_t rows, int64_t columns,
                                void* results) {
  const auto* first = static_cast<const float*>(elements);
  for_each_chunk(columns, [&](auto chunk) HWY_ATTR {
    Floats total = chunk.read(first);
    for (int64_t row = 1; row < rows; ++row) total = compute_vector<op>(total, chunk.read(first + row * row_stride));
    chunk.write(total, static_cast<float*>(results));
  });
}

inline ReduceKernel find_reduce_columns(ScalarOp op) {
  return with_combiner(op, [](auto known) -> ReduceKernel { return reduce_columns<decltype(known)::value>; });
}

inline ReduceKernel find_reduce(ScalarOp op, DataType type) {
  return with_native_type(type, [&]<class T>(T) -> ReduceKernel {
    if constexpr (is_compiled_here<T>) {
      return with_combiner(op, [](auto known) -> ReduceKernel { return fold_rows<decltype(known)::value, T>; });
    } else {
      return portable_kernels.reduce(op, type);
    }
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
