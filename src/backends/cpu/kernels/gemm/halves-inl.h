// Arithmetic on int16, which lie two to a lane of Ints. Every processor multiplies those exactly, while AVX2's product
// of bytes saturates.
#pragma once

#include "backends/cpu/kernels/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

inline constexpr int64_t vector_halves = 2 * lanes;

#if HWY_TARGET == HWY_SCALAR

HWY_INLINE int32_t low_half(Ints x) { return static_cast<int16_t>(x.raw); }
HWY_INLINE int32_t high_half(Ints x) { return x.raw >> 16; }
HWY_INLINE Ints from_halves(int32_t low, int32_t high) { return hn::Set(ints, (low & 0xFFFF) | high << 16); }

HWY_INLINE Ints add_halves(Ints a, Ints b) {
  return from_halves(low_half(a) + low_half(b), high_half(a) + high_half(b));
}
HWY_INLINE Ints dot_halves(Ints a, Ints b) {
  return hn::Set(ints, low_half(a) * low_half(b)) + hn::Set(ints, high_half(a) * high_half(b));
}
HWY_INLINE Ints signed_high_bytes(Ints x) { return from_halves(low_half(x) >> 8, high_half(x) >> 8); }
template <class Byte>
HWY_INLINE Ints widen_to_halves(Ints bytes) {
  return from_halves(static_cast<Byte>(bytes.raw), static_cast<Byte>(bytes.raw >> 8));
}
HWY_INLINE std::array<Ints, 2> interleave_halves(Ints a, Ints b) {
  return {from_halves(low_half(a), low_half(b)), from_halves(high_half(a), high_half(b))};
}

#else

inline constexpr hn::ScalableTag<int16_t> halves;

HWY_INLINE Ints add_halves(Ints a, Ints b) {
  return hn::BitCast(ints, hn::BitCast(halves, a) + hn::BitCast(halves, b));
}

// In each lane, the sum of its two products.
HWY_INLINE Ints dot_halves(Ints a, Ints b) {
  const auto x = hn::BitCast(halves, a);
  const auto y = hn::BitCast(halves, b);
#if HWY_ARCH_X86
  Ints unused;
  return hn::ReorderWidenMulAccumulate(ints, x, y, hn::Zero(ints), unused);
#else
  // NOLINTNEXTLINE(portability-simd-intrinsics): Highway's would first clear two registers.
  return Ints(vpaddq_s32(vmull_s16(vget_low_s16(x.raw), vget_low_s16(y.raw)), vmull_high_s16(x.raw, y.raw)));
#endif
}

HWY_INLINE Ints signed_high_bytes(Ints x) { return hn::BitCast(ints, hn::ShiftRight<8>(hn::BitCast(halves, x))); }

// The first half of a vector of bytes.
template <class Byte>
HWY_INLINE Ints widen_to_halves(Ints bytes) {
  return hn::BitCast(ints, hn::PromoteTo(halves, hn::LowerHalf(hn::BitCast(hn::ScalableTag<Byte>(), bytes))));
}

// Lanes with an element of each. Of every eight elements, the first vector has four and the second the next four.
HWY_INLINE std::array<Ints, 2> interleave_halves(Ints a, Ints b) {
  const auto x = hn::BitCast(halves, a);
  const auto y = hn::BitCast(halves, b);
  return {hn::BitCast(ints, hn::InterleaveLower(halves, x, y)), hn::BitCast(ints, hn::InterleaveUpper(halves, x, y))};
}

#endif

// `count` bytes, a half for each.
template <class Byte>
HWY_INLINE Ints load_halves(const Byte* from, int64_t count = vector_halves) {
#if HWY_TARGET != HWY_SCALAR
  if (count == vector_halves)
    return hn::BitCast(ints, hn::PromoteTo(halves, hn::LoadU(hn::Rebind<Byte, decltype(halves)>(), from)));
#endif
#if HWY_TARGET == HWY_AVX3
  const hn::Full256<Byte> bytes;
  return hn::BitCast(ints, hn::PromoteTo(halves, hn::MaskedLoad(hn::FirstN(bytes, count), bytes, from)));
#else
  return widen_to_halves<Byte>(load_bytes(reinterpret_cast<const uint8_t*>(from), count));
#endif
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
