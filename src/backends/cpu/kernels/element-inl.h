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

// int16 is mostly stored, and computed with as int32 or float32.
template <class Narrow, class Wide>
inline constexpr bool is_int16_and_word =
    std::is_same_v<Narrow, int16_t> && sizeof(Wide) == 4 && is_compiled_here<Wide>;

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

// result = formula(read), where read(i) is a vector of argument i. A cheap formula takes several `vectors` at a time,
// or finding them would cost as much as it does.
template <size_t arity, int vectors, class Formula>
HWY_INLINE void map_streams(const Stream* arguments, void* result, int64_t count, const Formula& formula) {
  static_assert(vectors * lanes <= Stream::uniform_length);
  std::array<Stream, arity> streams;
  std::copy_n(arguments, arity, streams.begin());
  auto* to = static_cast<float*>(result);
  int64_t done = 0;
  for (; vectors > 1 && lanes > 1 && done + vectors * lanes <= count; done += vectors * lanes) {
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
      store(formula([&](int i) HWY_ATTR { return load(at<float>(streams[i], done) + v * lanes); }),
            to + done + v * lanes);
    }
  }
  for_each_chunk(count - done, [&](auto chunk) HWY_ATTR {
    chunk.start += done;
    chunk.write(formula([&](int i) HWY_ATTR { return chunk.read(at<float>(streams[i], 0), streams[i].mask); }), to);
  });
}

template <ScalarOp op>
HWY_FLATTEN void vector_loop(const Stream* arguments, void* result, int64_t count) {
  constexpr int arity = op < ScalarOp::add ? 1 : 2;
  map_streams<arity, arity == 2 ? 4 : 1>(
      arguments, result, count, [](const auto& read) HWY_ATTR { return compute_vector<op>(read(0), read(arity - 1)); });
}

#if HWY_TARGET == HWY_AVX2
// Four vectors share the packing, which saturates.
template <class Byte>
HWY_FLATTEN void to_byte_loop(const Stream* arguments, void* result, int64_t count) {
  const Stream from = arguments[0];
  auto* to = static_cast<Byte*>(result);
  int64_t done = 0;
  // NOLINTBEGIN(portability-simd-intrinsics): Highway 1.0.3 packs one vector at a time.
  for (; done + 4 * lanes <= count; done += 4 * lanes) {
    const auto truncated = [&](int v) HWY_ATTR {
      const Floats x = load(at<float>(from, done) + v * lanes);
      return _mm256_cvttps_epi32(hn::IfThenElseZero(hn::Eq(x, x), hn::Min(x, splat(255))).raw);
    };
    const __m256i low = _mm256_packs_epi32(truncated(0), truncated(1));
    const __m256i high = _mm256_packs_epi32(truncated(2), truncated(3));
    const __m256i bytes = std::is_signed_v<Byte> ? _mm256_packs_epi16(low, high) : _mm256_packus_epi16(low, high);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + done),
                        _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }
  // NOLINTEND(portability-simd-intrinsics)
  for (; done < count; ++done) to[done] = convert<Byte>(*at<float>(from, done));
}

// AVX2 converts no vectors to int64, but most numbers fit int32.
inline HWY_FLATTEN void to_int64_loop(const Stream* arguments, void* result, int64_t count) {
  for_each_piece(count, [&](int64_t start, int64_t length) HWY_ATTR {
    const float* from = at<float>(arguments[0], start);
    int64_t* to = static_cast<int64_t*>(result) + start;
    int32_t fitting = 0;
#pragma omp simd reduction(+ : fitting)
    for (int64_t i = 0; i < length; ++i) fitting += std::abs(from[i]) < 0x1p31F ? 1 : 0;
    if (fitting < length) return void(std::transform(from, from + length, to, convert<int64_t, float>));
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) to[i] = static_cast<int32_t>(from[i]);
  });
}
#endif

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
  if (type == float64) {
    const auto loop = [](auto known) -> ElementKernel { return scalar_loop<known(), double>; };
    if (auto kernel = with_op<add, sub, mul, div>(op, loop)) return kernel;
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
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_SSE4
  if (from == float16) return float16_loop<hwy::float16_t, float>;
  if (from == float32 && to == float16) return float16_loop<float, hwy::float16_t>;
#endif
  if (from == float16) return convert_loop<uint16_t, from_float16>;
#if HWY_TARGET == HWY_AVX2
  if (from == float32 && to == uint8) return to_byte_loop<uint8_t>;
  if (from == float32 && to == int8) return to_byte_loop<int8_t>;
  if (from == float32 && to == int64) return to_int64_loop;
#endif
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
      if constexpr ((is_compiled_here<From> && is_compiled_here<To>) || is_int16_and_word<From, To> ||
                    is_int16_and_word<To, From>) {
        return convert_loop<From, convert<To, From>>;
      } else {
        return portable_kernels.cast(from, to);
      }
    });
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
