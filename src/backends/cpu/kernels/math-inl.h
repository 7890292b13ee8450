// Elementary functions of float32 vectors, right over the whole range: tails, subnormals, infinities and NaN.
// The polynomials are minimax fits on the ranges that their comments give.
#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "backends/cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// c0 + c1 x + c2 x^2 + ...
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(c0));
  }
}

// For |x| < 2^22. Adding 1.5 * 2^23 pushes the fraction out and leaves the integer in the low bits.
struct Nearest {
  HWY_INLINE Nearest(Floats x, float factor) {
    const Floats shifted = hn::MulAdd(x, splat(factor), splat(0x1.8p23F));
    real = shifted - splat(0x1.8p23F);
    integer = hn::BitCast(ints, shifted) - hn::BitCast(ints, splat(0x1.8p23F));
  }
  Floats real;
  Ints integer;
};

// For -126 <= n <= 127.
HWY_INLINE Floats power_of_two(Ints n) { return hn::BitCast(floats, hn::ShiftLeft<23>(n + hn::Set(ints, 127))); }

// The high part has so few bits that its product with an exponent is exact.
inline constexpr float ln2_high = 0x1.62ep-1F;
inline constexpr float ln2_low = static_cast<float>(std::numbers::ln2 - ln2_high);

// (e^r - 1 - r) / r^2, for |r| <= ln(2) / 2.
inline constexpr std::array exp_terms{0.49999997F, 0.166665435F, 0.0416672006F, 0.00836658012F, 0.00138825097F};
HWY_INLINE Floats exp_remainder(Floats r) {
  return polynomial(r, exp_terms[0], exp_terms[1], exp_terms[2], exp_terms[3], exp_terms[4]);
}

// e^(r / divisor), in the same range. The divisor is a power of two, or its negative.
template <int divisor = 1>
HWY_INLINE Floats exp_near_zero(Floats r) {
  constexpr float f = 1.0F / divisor;
  constexpr float f2 = f * f;
  return polynomial(r, 1.0F, f, exp_terms[0] * f2, exp_terms[1] * f2 * f, exp_terms[2] * f2 * f2,
                    exp_terms[3] * f2 * f2 * f, exp_terms[4] * f2 * f2 * f2);
}

// e^(x + correction) = 2^exponent * (1 + fraction)
struct ExpParts {
  HWY_INLINE explicit ExpParts(Floats x, Floats correction = splat(0)) {
    const Nearest n(x, std::numbers::log2e_v<float>);
    const Floats r = hn::NegMulAdd(n.real, splat(ln2_high), x) + hn::NegMulAdd(n.real, splat(ln2_low), correction);
    fraction = hn::MulAdd(exp_remainder(r), r * r, r);
    exponent = n.integer;
    real_exponent = n.real;
  }

  // For results that are normal numbers.
  HWY_INLINE Floats normal() const {
    if (HWY_TARGET == HWY_AVX3) return times(splat(1));
    const Floats scale = power_of_two(exponent);
    return hn::MulAdd(scale, fraction, scale);
  }

  // Overflows and underflows only when the result should.
  HWY_INLINE Floats times(Floats factor) const {
    const Floats product = hn::MulAdd(factor, fraction, factor);
#if HWY_TARGET == HWY_AVX3
    return Floats{_mm512_maskz_scalef_ps(0xFFFF, product.raw, real_exponent.raw)};
#else
    const Ints half = hn::ShiftRight<1>(exponent);
    return product * power_of_two(half) * power_of_two(exponent - half);
#endif
  }

  Floats fraction;
  Ints exponent;
  Floats real_exponent;
};

HWY_INLINE Floats exp(Floats x) {
  if (HWY_LIKELY(hn::AllTrue(floats, hn::Lt(hn::Abs(x), splat(87))))) return ExpParts(x).normal();
  // Underflow is slow on x86, so lanes whose result is simply zero take no part in it.
  const Mask vanishes = hn::Lt(x, splat(-104));
  return hn::IfThenZeroElse(vanishes, ExpParts(hn::IfThenZeroElse(vanishes, at_most(x, splat(89)))).times(splat(1)));
}

// For x <= 0, and zero below -87.7. It is most of a softmax's time, so it spares what ExpParts spends on the general
// case: the sum that rounds the exponent also biases it, and at -88 that leaves the bits of 0.
HWY_INLINE Floats exp_of_negative(Floats x) {
  const Floats bounded = at_least(x, splat(-88));
  const Floats shifted = hn::MulAdd(bounded, splat(std::numbers::log2e_v<float>), splat(0x1.8p23F + 127));
  const Floats n = shifted - splat(0x1.8p23F + 127);
  const Floats r = hn::NegMulAdd(n, splat(ln2_low), hn::NegMulAdd(n, splat(ln2_high), bounded));
  const Floats scale = hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(ints, shifted)));
  return scale * exp_near_zero(r);
}

// For -20 <= x <= 20. The exponent is biased as in exp_of_negative. Without `splits_ln2` a large result may be
// a further unit off.
template <bool splits_ln2 = true>
HWY_INLINE Floats expm1_of_moderate(Floats x) {
  const Floats shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(0x1.8p23F + 127));
  const Floats n = shifted - splat(0x1.8p23F + 127);
  const Floats r = splits_ln2 ? hn::NegMulAdd(n, splat(ln2_low), hn::NegMulAdd(n, splat(ln2_high), x))
                              : hn::NegMulAdd(n, splat(std::numbers::ln2_v<float>), x);
  const Floats scale = hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(ints, shifted)));
  return hn::MulAdd(scale, hn::MulAdd(exp_remainder(r), r * r, r), scale - splat(1));
}

HWY_INLINE Floats expm1(Floats x) {
  const Floats moderate = hn::CopySign(expm1_of_moderate(at_most(at_least(x, splat(-20)), splat(20))), x);
  const Mask is_large = hn::Gt(x, splat(20));
  return hn::AllFalse(floats, is_large) ? moderate : hn::IfThenElse(is_large, exp(x), moderate);
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats t = expm1_of_moderate<false>(at_most(hn::Abs(x + x), splat(20)));
  return hn::CopySignToAbs(t / (t + splat(2)), x);
}

// 1 / (1 + e^-x), with both sides of the fraction divided by 2^32. The power of two is then a normal number until the
// result has long been 0, and at -111 it is infinity.
HWY_INLINE Floats sigmoid(Floats x) {
  const Floats bounded = at_most(at_least(x, splat(-111)), splat(40));
  const Floats shifted = hn::NegMulAdd(bounded, splat(std::numbers::log2e_v<float>), splat(0x1.8p23F + 127 - 32));
  const Floats n = shifted - splat(0x1.8p23F + 127 - 32);
  const Floats r = hn::NegMulAdd(n, splat(ln2_low), hn::NegMulSub(n, splat(ln2_high), bounded));
  const Floats scale = hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(ints, shifted)));
  const Floats e = exp_near_zero(r);
  return splat(0x1p-32F) / hn::MulAdd(scale, e, splat(0x1p-32F));
}

HWY_INLINE Floats silu(Floats x) { return x * sigmoid(x); }

HWY_INLINE Floats log(Floats x) {
  // x = 2^n * (1 + f), with 1 + f between the roots of 1/2 and 2.
  const Mask is_subnormal = hn::Lt(x, splat(0x1p-126F));
  const Ints bits = hn::BitCast(ints, hn::Abs(hn::IfThenElse(is_subnormal, x * splat(0x1p23F), x)));
  const Ints exponent = hn::ShiftRight<23>(bits - hn::BitCast(ints, splat(std::numbers::sqrt2_v<float> / 2)));
  const Floats f = hn::BitCast(floats, bits - hn::ShiftLeft<23>(exponent)) - splat(1);
  const Floats n = hn::ConvertTo(floats, exponent) - hn::IfThenElseZero(is_subnormal, splat(23));
  const Floats series = polynomial(f, -0.5F, 0.333333313F, -0.250008196F, 0.200012267F, -0.166233569F, 0.142017588F,
                                   -0.131601825F, 0.12761575F, -0.0763449296F);
  const Floats result = hn::MulAdd(n, splat(ln2_high), hn::MulAdd(series, f * f, n * splat(ln2_low)) + f);
  const Floats of_positive = hn::IfThenElse(hn::Lt(x, splat(infinity)), result, x);
  const Floats of_rest =
      hn::IfThenElse(hn::Eq(x, splat(0)), splat(-infinity), splat(std::numeric_limits<float>::quiet_NaN()));
  return hn::IfThenElse(hn::Gt(x, splat(0)), of_positive, of_rest);
}

// The logarithm of the rounded sum, corrected to first order by what the rounding lost.
HWY_INLINE Floats log1p(Floats x) {
  const Floats sum = splat(1) + x;
  const Mask is_ordinary = hn::And(hn::Gt(sum, splat(0)), hn::Lt(sum, splat(0x1p24F)));
  return hn::CopySign(log(sum) + hn::IfThenElseZero(is_ordinary, (x - (sum - splat(1))) / sum), x);
}

HWY_INLINE Floats erf(Floats x) {
  const Floats a = at_most(hn::Abs(x), splat(4));
  // erf(a) / a - 1 up to 0.875, and the logarithm of 1 - erf(a) from there to 4.
  const Floats near =
      polynomial(a * a, 0.128379151F, -0.376125574F, 0.112825245F, -0.0267939549F, 0.00503587211F, -0.000622242282F);
  const Floats far = polynomial(a, -0.000144211808F, -1.12788939F, -0.636820674F, -0.104250193F, 0.0223810282F,
                                -0.0030819953F, 0.000199901304F);
  return hn::CopySign(
      hn::IfThenElse(hn::Gt(a, splat(0.875F)), splat(1) - ExpParts(far).normal(), hn::MulAdd(near, a, a)), x);
}

// max(x, 0) - |x| Q(|x|), where Q is the normal distribution's upper tail: 1 + erf would cancel for negative x.
HWY_INLINE Floats gelu(Floats x) {
  // Beyond these bounds the second term is lost in rounding, or underflows.
  const Mask is_settled = hn::Or(hn::Gt(x, splat(6)), hn::Lt(x, splat(-14.5F)));
  const Floats a = hn::IfThenZeroElse(is_settled, hn::Abs(x));
  // Q(a) = e^(-a^2 / 2) t P(t), for a up to 14.5.
  const Floats t = splat(1) / hn::MulAdd(a, splat(0.25F), splat(1));
  const Floats series = polynomial(t, 0.0997928381F, 0.098593235F, 0.103218146F, 0.0349406749F, 0.197136253F,
                                   -0.199215978F, 0.290471047F, -0.150111139F, 0.0251748934F);
  // a^2 = r - 2 n ln(2), where the square is never rounded. The power of two is 2^32 too large, and so a normal number.
  const Floats shifted = hn::MulAdd(a * a, splat(-0.5F * std::numbers::log2e_v<float>), splat(0x1.8p23F + 127 + 32));
  const Floats n = shifted - splat(0x1.8p23F + 127 + 32);
#if HWY_NATIVE_FMA
  const Floats high = hn::MulAdd(a, a, n * splat(2 * ln2_high));
#else
  // The square of a's first 12 bits is exact, and what it lacks is small.
  const Floats head = hn::BitCast(floats, hn::And(hn::BitCast(ints, a), hn::Set(ints, ~0xFFF)));
  const Floats high = (head * head + n * splat(2 * ln2_high)) + (a - head) * (a + head);
#endif
  const Floats e = exp_near_zero<-2>(hn::MulAdd(n, splat(2 * ln2_low), high));
  const Floats scale = hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(ints, shifted)));
  return hn::NegMulAdd(e * (series * (t * a)) * scale, splat(0x1p-32F), at_least(x, splat(0)));
}

// For each biased exponent of a float32: the bits of 2 / pi that decide its product with such a number, modulo 4. The
// first 29 have an exact product in double, and with 53 more no float32 is too near a multiple of pi / 2.
struct TurnsPerRadian {
  std::array<double, 256> high;
  std::array<double, 256> low;
};
inline constexpr auto turns_per_radian = [] {
  constexpr std::array<uint64_t, 3> words{0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041};
  TurnsPerRadian table{};
  for (int exponent = 0; exponent < 256; ++exponent) {
    const int first = std::max(exponent - 152, 0);
    double weight = 0.5;
    for (int bit = 0; bit < first + 82; ++bit, weight /= 2) {
      if (bit >= first && (words[bit / 64] >> (63 - bit % 64) & 1) != 0)
        (bit < first + 29 ? table.high : table.low)[exponent] += weight;
    }
  }
  return table;
}();

// x less a whole number of quarter turns, of which only the last two bits count.
struct Reduced {
  Floats rest;
  Ints turns;
  Floats lost;  // In rounding `rest`.
};

// Payne and Hanek's reduction, for any x.
HWY_INLINE Reduced reduce_exactly(Floats x) {
  float angles[lanes];
  float lost[lanes];
  int32_t turns[lanes];
  store(x, angles);
  hn::StoreU(hn::And(hn::ShiftRight<23>(hn::BitCast(ints, x)), hn::Set(ints, 255)), ints, turns);
  const hn::Rebind<float, decltype(doubles)> narrow;
  const hn::Rebind<int32_t, decltype(doubles)> narrow_ints;
  const hn::Rebind<int64_t, decltype(doubles)> wide_ints;
  for (int64_t at = 0; at < lanes; at += hn::MaxLanes(doubles)) {
    const auto entries = hn::PromoteTo(wide_ints, hn::LoadU(narrow_ints, turns + at));
    const auto wide = hn::PromoteTo(doubles, hn::LoadU(narrow, angles + at));
    const auto most = wide * hn::GatherIndex(doubles, turns_per_radian.high.data(), entries);
    const auto more = wide * hn::GatherIndex(doubles, turns_per_radian.low.data(), entries);
    const auto nearest = hn::Round(most + more);
    const auto rest = (most - nearest + more) * hn::Set(doubles, std::numbers::pi / 2);
    const auto rounded = hn::DemoteTo(narrow, rest);
    hn::StoreU(rounded, narrow, angles + at);
    hn::StoreU(hn::DemoteTo(narrow, rest - hn::PromoteTo(doubles, rounded)), narrow, lost + at);
    hn::StoreU(hn::DemoteTo(narrow_ints, hn::IfThenElseZero(hn::Eq(nearest, nearest), nearest)), narrow_ints,
               turns + at);
  }
  return {load(angles), hn::LoadU(ints, turns), load(lost)};
}

// The sine and cosine of a reduced angle.
class QuarterTurns {
 public:
  // Three parts of pi / 2 are exact enough for moderate x, if multiplication is fused. A lane's bits do not depend on
  // its neighbours.
  HWY_INLINE explicit QuarterTurns(Floats x) {
    const Nearest n(x, 2 * std::numbers::inv_pi_v<float>);
    Floats r = x;
    for (const float part : {0x1.921fb6p+0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F})
      r = hn::NegMulAdd(n.real, splat(part), r);
    sine_ = hn::MulAdd(sine_share(r * r), r, r);
    turns_ = n.integer;
    const Mask is_moderate = hn::Lt(hn::Abs(x), splat(HWY_NATIVE_FMA ? 0x1p18F : 0.5F));
    if (HWY_UNLIKELY(!hn::AllTrue(floats, is_moderate))) {
      const auto [rest, turns, lost] = reduce_exactly(x);
      r = hn::IfThenElse(is_moderate, r, rest);
      sine_ = hn::IfThenElse(is_moderate, sine_, hn::MulAdd(sine_share(r * r), r, lost) + r);
      turns_ = hn::IfThenElse(hn::RebindMask(ints, is_moderate), turns_, turns);
    }
    cosine_ = polynomial(r * r, 1.0F, -0.5F, 0.0416666195F, -0.00138866785F, 2.43822524e-05F);
  }

  // The sine of x plus `more` quarter turns.
  HWY_INLINE Floats sine(int more) const {
    const Ints turns = turns_ + hn::Set(ints, more);
    const Mask is_odd = hn::RebindMask(floats, hn::TestBit(turns, hn::Set(ints, 1)));
    const Floats sign = hn::BitCast(floats, hn::ShiftLeft<31>(hn::ShiftRight<1>(turns)));
    return hn::Xor(hn::IfThenElse(is_odd, cosine_, sine_), sign);
  }

 private:
  // sin(r) / r - 1, from the square of an r within pi / 4.
  static HWY_INLINE Floats sine_share(Floats s) {
    return polynomial(s, -0.166666538F, 0.00833213143F, -0.000195108398F) * s;
  }

  Floats sine_;
  Floats cosine_;
  Ints turns_;
};

// Odd functions keep the sign of zero.
HWY_INLINE Floats or_zero(Floats x, Floats result) { return hn::IfThenElse(hn::Eq(x, splat(0)), x, result); }

HWY_INLINE Floats sin(Floats x) { return or_zero(x, QuarterTurns(x).sine(0)); }
HWY_INLINE Floats cos(Floats x) { return QuarterTurns(x).sine(1); }

HWY_INLINE Floats tan(Floats x) {
  const QuarterTurns angle(x);
  return or_zero(x, angle.sine(0) / angle.sine(1));
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
