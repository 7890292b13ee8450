// Turning indices into offsets, and moving the elements that the offsets pick.
#pragma once

#include <utility>

#include "backends/cpu/kernels/copy-inl.h"
#include "backends/cpu/kernels/scalar.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

template <class Index>
void locate(const Indices& indices, const int64_t* ramp, int64_t* offsets, int64_t count) {
  const auto [data, data_stride, size, stride] = indices;
  const auto* from = static_cast<const Raw<Index>*>(data);
  const auto reach = [size = size, stride = stride](Index index) HWY_ATTR {
    if constexpr (std::is_signed_v<Index>) {
      const int64_t clamped = std::min(std::max(int64_t{index}, -size), size - 1);
      return (clamped < 0 ? clamped + size : clamped) * stride;
    } else {
      return static_cast<int64_t>(std::min<uint64_t>(index, size - 1)) * stride;
    }
  };
  // Mostly no index needs clamping, and the factors have 32 bits, which is far cheaper in vectors.
  if (ramp != nullptr && data_stride == 1 && std::in_range<uint32_t>(size) && std::in_range<uint32_t>(stride)) {
    const auto last = static_cast<uint64_t>(size - 1);
    const auto factor = static_cast<uint32_t>(stride);
    const int64_t step = *ramp;
    uint64_t signs = 0;
    int64_t start = 0;
    // NOLINTNEXTLINE(readability-redundant-parentheses): the pragma needs them.
#pragma omp simd reduction(| : signs) linear(start : step)
    for (int64_t i = 0; i < count; ++i) {
      const auto index = static_cast<uint64_t>(static_cast<int64_t>(from[i].bits));
      signs |= index | (last - index);
      offsets[i] = static_cast<int64_t>(start + uint64_t{static_cast<uint32_t>(index)} * factor);
      start += step;
    }
    if (signs >> 63 == 0) return;
  }
  if (ramp != nullptr) {
    const int64_t step = *ramp;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) offsets[i] = i * step;
  }
  if (data_stride == 1) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) offsets[i] += reach(from[i].bits);
  } else {
    for (int64_t i = 0; i < count; ++i) offsets[i] += reach(from[i * data_stride].bits);
  }
}

inline LocateKernel find_locate(DataType type) {
  if (bit_width(type) == 4) type = int8;
  return with_native_type(type, []<class T>(T) -> LocateKernel {
    if constexpr (std::is_integral_v<T>) return locate<T>;
    return nullptr;
  });
}

template <bool gathers, class T>
void pick(const Picks& picks) {
  const auto [indexed_bytes, offsets, listed_bytes, stride, count, length] = picks;
  auto* indexed = reinterpret_cast<Raw<T>*>(indexed_bytes);
  auto* listed = reinterpret_cast<Raw<T>*>(listed_bytes);
  if (gathers && length == 1 && stride == 1) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; ++i) listed[i] = indexed[offsets[i]];
    return;
  }
  if (length == 1) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      (gathers ? listed[i * stride] : indexed[offsets[i]]) = gathers ? indexed[offsets[i]] : listed[i * stride];
    }
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    Raw<T>* there = indexed + offsets[i];
    Raw<T>* here = listed + i * stride;
    if (length == 3) {  // The colours of a pixel.
      std::memcpy(gathers ? here : there, gathers ? there : here, 3 * sizeof(T));
      continue;
    }
    std::memcpy(gathers ? here : there, gathers ? there : here, length * sizeof(T));
  }
}

template <bool gathers>
PickKernel find_pick(size_t element_size) {
  if (element_size <= 2) return element_size == 1 ? pick<gathers, uint8_t> : pick<gathers, uint16_t>;
  return element_size == 4 ? pick<gathers, uint32_t> : pick<gathers, uint64_t>;
}

inline HWY_FLATTEN void fill_ramp(const void** pointers, int64_t count, const void* first, int64_t step) {
#pragma omp simd
  for (int64_t at = 0; at < count; ++at) pointers[at] = static_cast<const std::byte*>(first) + at * step;
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
