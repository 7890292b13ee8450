// Turning indices into offsets, and moving the elements that the offsets pick.
#pragma once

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
  if (ramp != nullptr && *ramp == 0 && data_stride == 1) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) offsets[i] = reach(from[i].bits);
    return;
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
    std::memcpy(gathers ? here : there, gathers ? there : here, length * sizeof(T));
  }
}

template <bool gathers>
PickKernel find_pick(size_t element_size) {
  if (element_size <= 2) return element_size == 1 ? pick<gathers, uint8_t> : pick<gathers, uint16_t>;
  return element_size == 4 ? pick<gathers, uint32_t> : pick<gathers, uint64_t>;
}

inline void interpolate(const Interpolation& work) {
  const auto [source, source_stride, below, above, weights, result, result_stride, count, length] = work;
  if (length == 1) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      result[i * result_stride] =
          source[below[i] * source_stride] * (1 - weights[i]) + source[above[i] * source_stride] * weights[i];
    }
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    const float* a = source + below[i] * source_stride;
    const float* b = source + above[i] * source_stride;
    float* to = result + i * result_stride;
    const Floats weight = splat(weights[i]);
    const Floats rest = splat(1) - weight;
    for_each_chunk(length,
                   [&](auto chunk) HWY_ATTR { chunk.write(chunk.read(a) * rest + chunk.read(b) * weight, to); });
  }
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
