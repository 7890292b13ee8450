// ScalarOp::scale and scale_twice on vectors of int32. The even and the odd lanes each make a vector of 64-bit
// products.
#pragma once

#include <cstring>

#include "backends/cpu/kernels/element-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// What a Scaler may take for granted.
enum class Scaling {
  any,
  long_shift,           // Each shift is 32 or more, so only a product's high half matters, and nothing saturates.
  unsigned_long_shift,  // And a negative product may be rounded as a positive one is.
};

template <Scaling scaling>
class Scaler {
 public:
  Scaler() = default;

#if HWY_TARGET == HWY_SCALAR
  HWY_INLINE Scaler(Ints multipliers, Ints shifts, bool rounds_twice)
      : multiplier_(multipliers.raw),
        shift_(std::clamp(shifts.raw, 1, 62)),
        nudge_(rounds_twice && shift_ > 31 ? 1 << 30 : 0) {}

  HWY_INLINE Ints operator()(Ints x) const {
    const int64_t product = x.raw * multiplier_;
    const int64_t rounded = (product + (int64_t{1} << (shift_ - 1)) + (product < 0 ? -nudge_ : nudge_)) >> shift_;
    return hn::Set(ints, static_cast<int32_t>(std::clamp<int64_t>(rounded, INT32_MIN, INT32_MAX)));
  }

 private:
  int64_t multiplier_ = 0;
  int64_t shift_ = 1;
  int64_t nudge_ = 0;
#else
  HWY_INLINE Scaler(Ints multipliers, Ints shifts, bool rounds_twice) {
    shifts = hn::Min(hn::Max(shifts, hn::Set(ints, 1)), hn::Set(ints, 62));
    const Ints nudges =
        hn::IfThenElseZero(hn::Gt(shifts, hn::Set(ints, 31)), hn::Set(ints, rounds_twice ? 1 << 30 : 0));
    rest_ = shifts - hn::Set(ints, 32);
    WEFT_UNROLL for (int odd = 0; odd < 2; ++odd) {
      const auto widened = [&](Ints x) HWY_ATTR {
        return hn::And(hn::BitCast(longs, lanes_of(x, odd)), hn::Set(longs, UINT32_MAX));
      };
      multipliers_[odd] = lanes_of(multipliers, odd);
      shifts_[odd] = widened(shifts);
      const Longs half = hn::Set(longs, 1) << (shifts_[odd] - hn::Set(longs, 1));
      up_[odd] = half + widened(nudges);
      down_[odd] = half - widened(nudges);
    }
  }

  HWY_INLINE Ints operator()(Ints x) const {
    Longs parts[2];
    WEFT_UNROLL for (int odd = 0; odd < 2; ++odd) {
      const Longs product = hn::MulEven(lanes_of(x, odd), multipliers_[odd]);
      parts[odd] =
          product +
          (scaling == Scaling::unsigned_long_shift ? up_[odd] : hn::IfNegativeThenElse(product, down_[odd], up_[odd]));
      if constexpr (scaling == Scaling::any)
        parts[odd] = hn::Min(hn::Max(parts[odd] >> shifts_[odd], hn::Set(longs, INT32_MIN)), hn::Set(longs, INT32_MAX));
    }
    if constexpr (scaling == Scaling::any)
      return hn::OddEven(hn::BitCast(ints, hn::ShiftLeft<32>(parts[1])), hn::BitCast(ints, parts[0]));
    return hn::OddEven(hn::BitCast(ints, parts[1]), lanes_of(hn::BitCast(ints, parts[0]), 1)) >> rest_;
  }

 private:
  static constexpr hn::ScalableTag<int64_t> longs{};
  using Longs = hn::Vec<hn::ScalableTag<int64_t> >;

  // With the even lanes, or else the odd ones, in the even places.
  HWY_INLINE static Ints lanes_of(Ints x, int odd) { return odd != 0 ? hn::Shuffle2301(x) : x; }

  Ints multipliers_[2];
  Longs up_[2];
  Longs down_[2];
  Longs shifts_[2];
  Ints rest_;
#endif
};

#if HWY_TARGET == HWY_AVX3
// The same in two multiply-adds of float32, which round down, and so never cross a whole number:
//
//   floor(x * scale + half) = floor(x * coarse + (x * fine + half))
//
// `coarse` is the scale cut to a multiple of 2^-23, so its product is one too. The bracket is below 2, where floats
// have all such multiples, so rounding it cannot move the sum past one. That is exact for results within 768, and
// larger ones are only clamped.
template <bool is_signed>
class FloatScaler {
 public:
  static HWY_INLINE auto suits(Ints multipliers, Ints shifts) {
    const auto is_normal = hn::Gt(multipliers, hn::Set(ints, (1 << 30) - 1));
    return hn::And(is_normal, hn::And(hn::Gt(shifts, hn::Set(ints, 31)), hn::Lt(shifts, hn::Set(ints, 44))));
  }

  FloatScaler() = default;
  HWY_INLINE FloatScaler(Ints multipliers, Ints shifts, bool rounds_twice) {
    const Floats unit = hn::BitCast(floats, hn::ShiftLeft<23>(hn::Set(ints, 127) - shifts));
    const Ints high = hn::And(multipliers, hn::Set(ints, -1) << (shifts - hn::Set(ints, 23)));
    coarse_ = hn::ConvertTo(floats, high) * unit;
    fine_ = hn::ConvertTo(floats, multipliers - high) * unit;
    const Floats nudge = unit * splat(rounds_twice ? 0x1p30F : 0);
    up_ = splat(0.5F) + nudge;
    down_ = splat(0.5F) - nudge;
  }

  // NOLINTBEGIN(portability-simd-intrinsics): Highway cannot choose the direction of rounding.
  HWY_INLINE Ints operator()(Ints x) const {
    constexpr int downwards = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
    const Floats real = hn::ConvertTo(floats, x);
    const Floats half = is_signed ? hn::IfNegativeThenElse(real, down_, up_) : up_;
    const __m512 bracket = _mm512_fmadd_round_ps(real.raw, fine_.raw, half.raw, downwards);
    return Ints{_mm512_cvt_roundps_epi32(_mm512_fmadd_round_ps(real.raw, coarse_.raw, bracket, downwards), downwards)};
  }
  // NOLINTEND(portability-simd-intrinsics)

 private:
  Floats coarse_;
  Floats fine_;
  Floats up_;
  Floats down_;
};
#endif

// The three streams hold int32.
template <bool rounds_twice>
HWY_FLATTEN void scale_loop(const Stream* arguments, void* result, int64_t count) {
  const auto as_ints = [](Floats bits) HWY_ATTR { return hn::BitCast(ints, bits); };
  if (arguments[1].mask == 0 && arguments[2].mask == 0) {
    const auto first = [&](int number) HWY_ATTR { return hn::Set(ints, *at<int32_t>(arguments[number], 0)); };
    const Scaler<Scaling::any> scaler(first(1), first(2), rounds_twice);
    return map_streams<1, 1>(arguments, result, count,
                             [&](const auto& read) HWY_ATTR { return hn::BitCast(floats, scaler(as_ints(read(0)))); });
  }
  map_streams<3, 1>(arguments, result, count, [&](const auto& read) HWY_ATTR {
    return hn::BitCast(floats,
                       Scaler<Scaling::any>(as_ints(read(1)), as_ints(read(2)), rounds_twice)(as_ints(read(0))));
  });
}

inline ElementKernel find_scale(bool rounds_twice) { return rounds_twice ? scale_loop<true> : scale_loop<false>; }

template <bool rounds_twice, class To>
HWY_FLATTEN void rescale_loop(const Stream* arguments, void* result, int64_t count) {
  const auto number = [&](int position) HWY_ATTR { return hn::Set(ints, *at<int32_t>(arguments[position], 0)); };
  const Stream from = arguments[0];
  const Ints low = number(3);
  const Ints high = number(4);
  const auto run = [&](const auto& scaler) HWY_ATTR {
    for_each_chunk(count, [&](auto chunk) HWY_ATTR {
      const Ints x = hn::BitCast(ints, chunk.read(at<float>(from, 0), from.mask));
      const hn::Rebind<To, decltype(ints)> narrow;
      To each[lanes];
      hn::StoreU(hn::DemoteTo(narrow, hn::Min(hn::Max(scaler(x), low), high)), narrow, each);
      std::memcpy(static_cast<To*>(result) + chunk.start, each, chunk.count * sizeof(To));
    });
  };
  *at<int32_t>(arguments[2], 0) >= 32 ? run(Scaler<Scaling::long_shift>(number(1), number(2), rounds_twice))
                                      : run(Scaler<Scaling::any>(number(1), number(2), rounds_twice));
}

inline ElementKernel find_rescale(bool rounds_twice, DataType to) {
  if (to == uint8) return rounds_twice ? rescale_loop<true, uint8_t> : rescale_loop<false, uint8_t>;
  if (to == int16) return rounds_twice ? rescale_loop<true, int16_t> : rescale_loop<false, int16_t>;
  return nullptr;
}

inline HWY_FLATTEN void multiply_int16(const Stream* arguments, void* result, int64_t count) {
  const std::array streams{arguments[0], arguments[1]};
  for_each_piece(count, [&](int64_t start, int64_t length) HWY_ATTR {
    const auto* a = at<int16_t>(streams[0], start);
    const auto* b = at<int32_t>(streams[1], start);
    int32_t* to = static_cast<int32_t*>(result) + start;
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) to[i] = compute<ScalarOp::mul>(int32_t{a[i]}, b[i]);
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
