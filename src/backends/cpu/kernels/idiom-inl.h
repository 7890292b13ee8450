// Several scalar operations in one pass. Each rounds as it would alone, so fusing them changes no bit.
#pragma once

#include "backends/cpu/kernels/bytes-inl.h"
#include "backends/cpu/kernels/element-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

template <ScalarOp first, ScalarOp second>
HWY_FLATTEN void pair_loop(const Stream* arguments, void* result, int64_t count) {
  map_streams<3, 4>(arguments, result, count, [](const auto& read) HWY_ATTR {
    return compute_vector<second>(compute_vector<first>(read(0), read(1)), read(2));
  });
}

template <FloatIdiom idiom>
HWY_FLATTEN void idiom_loop(const Stream* arguments, void* result, int64_t count) {
  map_streams<max_element_arguments, 4>(arguments, result, count, [](const auto& read) HWY_ATTR {
    const Floats a = read(0);
    const Floats b = read(1);
    // clang-format off
    if constexpr (idiom == FloatIdiom::standardize) return (a - b) * read(2) + read(3);
    if constexpr (idiom == FloatIdiom::ramp) return minimum(maximum(a * b + read(2), read(3)), read(4));
    if constexpr (idiom == FloatIdiom::leaky) return hn::IfThenElse(hn::Lt(a, b), a * read(2), a);
    if constexpr (idiom == FloatIdiom::softsign) return a / (hn::Abs(a) + b);
    // clang-format on
  });
}

inline HWY_FLATTEN void magnitude_is_loop(const Stream* arguments, void* result, int64_t count) {
  const std::array streams{arguments[0], arguments[1]};
  for_each_piece(count, [&](int64_t start, int64_t length) HWY_ATTR {
    const float* a = at<float>(streams[0], start);
    const float* b = at<float>(streams[1], start);
    uint8_t* to = static_cast<uint8_t*>(result) + start;
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) to[i] = std::abs(a[i]) == b[i] ? 1 : 0;
  });
}

inline HWY_FLATTEN void if_extreme_loop(const Stream* arguments, void* result, int64_t count) {
  const std::array streams{arguments[0], arguments[1], arguments[2], arguments[3]};
  for_each_piece(count, [&](int64_t start, int64_t length) HWY_ATTR {
    const float* a = at<float>(streams[0], start);
    const float* b = at<float>(streams[1], start);
    const auto* c = at<int32_t>(streams[2], start);
    const auto* d = at<int32_t>(streams[3], start);
    int32_t* to = static_cast<int32_t*>(result) + start;
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) {
      const int32_t if_true = c[i];
      const int32_t if_false = d[i];
      const float extreme = b[i];
      to[i] = a[i] == extreme || std::isnan(a[i]) ? if_true : if_false;
    }
  });
}

inline ElementKernel find_idiom(FloatIdiom idiom) {
  using enum FloatIdiom;
  constexpr std::array<ElementKernel, 6> kernels{idiom_loop<standardize>, idiom_loop<ramp>,  idiom_loop<leaky>,
                                                 idiom_loop<softsign>,    magnitude_is_loop, if_extreme_loop};
  return kernels[static_cast<size_t>(idiom)];
}

inline ElementKernel find_pair(ScalarOp first, ScalarOp second) {
  using enum ScalarOp;
  return with_op<add, sub, mul, min, max>(first, [&](auto one) {
    return with_op<add, mul, min, max>(
        second, [](auto two) -> ElementKernel { return pair_loop<decltype(one)::value, decltype(two)::value>; });
  });
}

inline HWY_FLATTEN void silu_loop(const Stream* arguments, void* result, int64_t count) {
  const Stream x = arguments[0];
  for_each_chunk(count, [=](auto chunk) HWY_ATTR {
    chunk.write(silu(chunk.read(at<float>(x, 0), x.mask)), static_cast<float*>(result));
  });
}

template <class Byte>
HWY_FLATTEN void quantize_loop(const Stream* arguments, void* result, int64_t count) {
  constexpr int32_t lowest = std::numeric_limits<Byte>::min();
  const ByteRounder to_bytes(lowest, lowest + 255, -lowest);
  const Ints flip = hn::Set(ints, lowest < 0 ? static_cast<int32_t>(0x80808080) : 0);
  const std::array streams{arguments[0], arguments[1], arguments[2]};
  const auto quantize = [&](int64_t start, int64_t length) HWY_ATTR {
    Floats steps[4];
    WEFT_UNROLL for (int v = 0; v < 4; ++v) {
      const auto read = [&](int number) HWY_ATTR {
        return v * lanes < length
                   ? load(at<float>(streams[number], start) + v * lanes, std::min(lanes, length - v * lanes))
                   : splat(1);
      };
      const Floats x = hn::Round(read(0) / read(1)) + read(2);
      steps[v] = hn::IfThenElseZero(hn::Eq(x, x), hn::Trunc(x));
    }
    store_bytes(hn::Xor(to_bytes(steps), flip), static_cast<uint8_t*>(result) + start, length);
  };
  int64_t done = 0;
  for (; done + vector_bytes <= count; done += vector_bytes) quantize(done, vector_bytes);
  if (done < count) quantize(done, count - done);
}

template <class Byte>
HWY_FLATTEN void dequantize_loop(const Stream* arguments, void* result, int64_t count) {
  const std::array streams{arguments[0], arguments[1], arguments[2]};
  const auto dequantize = [&](int64_t start, int64_t offset, int64_t length) HWY_ATTR {
    const Floats x = hn::ConvertTo(floats, load_widened(at<Byte>(streams[0], start) + offset, length));
    const auto read = [&](int number) HWY_ATTR { return load(at<float>(streams[number], start) + offset, length); };
    store((x - read(1)) * read(2), static_cast<float*>(result) + start + offset, length);
  };
  int64_t done = 0;
  for (; done + vector_bytes <= count; done += vector_bytes) {
    WEFT_UNROLL for (int v = 0; v < 4; ++v) dequantize(done, v * lanes, lanes);
  }
  for (; done < count; done += lanes) dequantize(done, 0, std::min(lanes, count - done));
}

// One lane gains nothing.
inline ElementKernel find_quantize(DataType type) {
  if (lanes == 1) return nullptr;
  return type == int8 ? quantize_loop<int8_t> : (type == uint8 ? quantize_loop<uint8_t> : nullptr);
}

inline ElementKernel find_dequantize(DataType type) {
  return type == int8 ? dequantize_loop<int8_t> : (type == uint8 ? dequantize_loop<uint8_t> : nullptr);
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
