// Running sums, products and extremes. Floats are accumulated in double.
#pragma once

#include "backends/cpu/kernels/element-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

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
    for (int64_t row = 0; row < rows; ++row, from += source.row_stride, to += target.row_stride) {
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
