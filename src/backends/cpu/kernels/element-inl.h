// Element-wise kernels. float32 is written with vectors. The other types are scalar loops: the common ones
// are vectorised by the compiler for each instruction set, and the rare ones are left to the portable table.
#pragma once

#include <array>
#include <bit>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/math-inl.h"
#include "backends/cpu/kernels/scalar.h"
#include "base/narrow_float.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

template <class T>
inline constexpr bool is_compiled_here = lanes == 1 || std::is_same_v<T, float> || std::is_same_v<T, int32_t> ||
                                         std::is_same_v<T, int64_t> || sizeof(T) == 1;

// Runs body(start, count) on pieces short enough for a uniform Stream.
template <class Body>
HWY_INLINE void for_each_piece(int64_t count, const Body& body) {
  constexpr int64_t length = Stream::uniform_length;
  int64_t start = 0;
  for (; start + length <= count; start += length) body(start, length);
  if (start < count) body(start, count - start);
}

template <class T>
HWY_INLINE const T* at(const Stream& stream, int64_t start) {
  return static_cast<const T*>(stream.data) + (start & stream.mask);
}

template <ScalarOp op, class T>
HWY_FLATTEN void scalar_loop(const Stream* arguments, void* result, int64_t count) {
  using Result = decltype(compute<op>(T{}, T{}));
  const std::array streams{arguments[0], arguments[op < ScalarOp::add ? 0 : 1]};
  for_each_piece(count, [&](int64_t start, int64_t length) HWY_ATTR {
    const T* a = at<T>(streams[0], start);
    const T* b = at<T>(streams[1], start);
    Result* to = static_cast<Result*>(result) + start;
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) to[i] = compute<op>(a[i], b[i]);
  });
}

template <class T>
HWY_FLATTEN void select_loop(const Stream* arguments, void* result, int64_t count) {
  for_each_piece(count, [&](int64_t start, int64_t length) HWY_ATTR {
    const auto* condition = at<uint8_t>(arguments[0], start);
    const T* a = at<T>(arguments[1], start);
    const T* b = at<T>(arguments[2], start);
    T* to = static_cast<T*>(result) + start;
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) {
      const T if_true = a[i];
      const T if_false = b[i];
      to[i] = condition[i] != 0 ? if_true : if_false;
    }
  });
}

template <class From, auto function>
HWY_FLATTEN void convert_loop(const Stream* arguments, void* result, int64_t count) {
  for_each_piece(count, [&](int64_t start, int64_t length) HWY_ATTR {
    const From* from = at<From>(arguments[0], start);
    auto* to = static_cast<decltype(function(From{}))*>(result) + start;
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) to[i] = function(from[i]);
  });
}

template <ScalarOp op>
HWY_INLINE Floats compute_vector(Floats a, Floats b) {
  // clang-format off
  if constexpr (op == ScalarOp::neg) return hn::Neg(a);
  if constexpr (op == ScalarOp::abs) return hn::Abs(a);
  if constexpr (op == ScalarOp::sqrt) return hn::Sqrt(a);
  if constexpr (op == ScalarOp::exp) return exp(a);
  if constexpr (op == ScalarOp::expm1) return expm1(a);
  if constexpr (op == ScalarOp::log) return log(a);
  if constexpr (op == ScalarOp::log1p) return log1p(a);
  if constexpr (op == ScalarOp::sin) return sin(a);
  if constexpr (op == ScalarOp::cos) return cos(a);
  if constexpr (op == ScalarOp::tan) return tan(a);
  if constexpr (op == ScalarOp::tanh) return tanh(a);
  if constexpr (op == ScalarOp::erf) return erf(a);
  if constexpr (op == ScalarOp::sigmoid) return sigmoid(a);
  if constexpr (op == ScalarOp::gelu) return gelu(a);
  if constexpr (op == ScalarOp::add) return a + b;
  if constexpr (op == ScalarOp::sub) return a - b;
  if constexpr (op == ScalarOp::mul) return a * b;
  if constexpr (op == ScalarOp::div) return a / b;
  if constexpr (op == ScalarOp::min) return minimum(a, b);
  if constexpr (op == ScalarOp::max) return maximum(a, b);
  // clang-format on
}

template <ScalarOp op>
HWY_FLATTEN void vector_loop(const Stream* arguments, void* result, int64_t count) {
  const Stream a = arguments[0];
  const Stream b = arguments[op < ScalarOp::add ? 0 : 1];
  for_each_chunk(count, [=](auto chunk) HWY_ATTR {
    chunk.write(compute_vector<op>(chunk.read(at<float>(a, 0), a.mask), chunk.read(at<float>(b, 0), b.mask)),
                static_cast<float*>(result));
  });
}

// Only where the hardware converts: Highway's emulation truncates, and loses infinity and NaN.
template <class From, class To>
void float16_loop(const Stream* arguments, void* result, int64_t count) {
  const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
  const auto convert_vector = [&](const From* from, To* to) HWY_ATTR {
    if constexpr (std::is_same_v<From, float>) {
      hn::StoreU(hn::DemoteTo(halves, load(from)), halves, to);
    } else {
      store(hn::PromoteTo(floats, hn::LoadU(halves, from)), to);
    }
  };
  for_each_chunk(count, [&](auto chunk) HWY_ATTR {
    const From* from = at<From>(arguments[0], chunk.start);
    To* to = static_cast<To*>(result) + chunk.start;
    if (chunk.count == lanes) return convert_vector(from, to);
    From padded[lanes]{};
    To converted[lanes];
    std::copy_n(from, chunk.count, padded);
    convert_vector(padded, converted);
    std::copy_n(converted, chunk.count, to);
  });
}

template <class T>
ElementKernel find_scalar_loop(ScalarOp op) {
  using enum ScalarOp;
  const auto loop = [](auto known) -> ElementKernel { return scalar_loop<known(), T>; };
  if (op == select) return select_loop<T>;
  if (auto kernel = with_op<sign, equal, not_equal, less, less_equal>(op, loop)) return kernel;
  if constexpr (!std::is_same_v<T, float>) {
    if (auto kernel = with_op<neg, abs, add, sub, mul, div, min, max>(op, loop)) return kernel;
  }
  if constexpr (std::is_same_v<T, double>) {
    if (auto kernel = with_op<sqrt, exp, expm1, log, log1p, sin, cos, tan, tanh, erf, sigmoid, gelu>(op, loop))
      return kernel;
  }
  if constexpr (std::is_floating_point_v<T>) {
    return with_op<ceil, floor, round_even, rem, pow>(op, loop);
  } else {
    return with_op<bit_not, bit_and, bit_or, bit_xor, shift_left, shift_right, rem, pow>(op, loop);
  }
}

inline ElementKernel find_element(ScalarOp op, DataType type) {
  using enum ScalarOp;
  if (type == float32) {
    const auto loop = [](auto known) -> ElementKernel { return vector_loop<known()>; };
    if (auto kernel = with_op<neg, abs, add, sub, mul, div, min, max>(op, loop)) return kernel;
    if (auto kernel = with_op<sqrt, exp, expm1, log, log1p, sin, cos, tan, tanh, erf, sigmoid, gelu>(op, loop))
      return kernel;
  }
  return with_native_type(type, [&]<class T>(T) -> ElementKernel {
    if constexpr (is_compiled_here<T>) {
      return find_scalar_loop<T>(op);
    } else {
      return portable_kernels.element(op, type);
    }
  });
}

// Ties go to even. A NaN stays one, whatever its payload.
inline uint16_t round_to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = bits + 0x7FFF + (bits >> 16 & 1);
  return static_cast<uint16_t>(((bits & 0x7FFFFFFF) > 0x7F800000 ? bits | 0x400000 : rounded) >> 16);
}

template <auto round>
ElementKernel narrowing_loop(DataType from) {
  return from == float32 ? convert_loop<float, round> : convert_loop<double, round>;
}

inline ElementKernel find_cast(DataType from, DataType to) {
#if HWY_TARGET != HWY_SCALAR
  if (from == float16) return float16_loop<hwy::float16_t, float>;
  if (from == float32 && to == float16) return float16_loop<float, hwy::float16_t>;
#endif
  if (from == float16) return convert_loop<uint16_t, from_float16>;
  if (from == bfloat16) return convert_loop<uint16_t, from_bfloat16>;
  if (from == float8_e4m3fn) return convert_loop<uint8_t, from_float8_e4m3fn>;
  if (from == float8_e5m2) return convert_loop<uint8_t, from_float8_e5m2>;
  if (to == float16) return narrowing_loop<to_float16>(from);
  if (to == bfloat16)
    return from == float32 ? convert_loop<float, round_to_bfloat16> : convert_loop<double, to_bfloat16>;
  if (to == float8_e4m3fn) return narrowing_loop<to_float8_e4m3fn>(from);
  if (to == float8_e5m2) return narrowing_loop<to_float8_e5m2>(from);
  return with_native_type(from, [&]<class From>(From) {
    return with_native_type(to, [&]<class To>(To) -> ElementKernel {
      if constexpr (is_compiled_here<From> && is_compiled_here<To>) {
        return convert_loop<From, convert<To, From>>;
      } else {
        return portable_kernels.cast(from, to);
      }
    });
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
