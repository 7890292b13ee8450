// Loading the B of a product, which may be float32, float16 or bfloat16, as a vector of float32.
#pragma once

#include "backends/cpu/kernels/vector-inl.h"
#include "base/data_type.h"
#include "base/narrow_float.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

template <DataType type>
using Weight = std::conditional_t<type == float32, float, uint16_t>;

template <DataType type>
HWY_INLINE Floats load_weights(const Weight<type>* from) {
  if constexpr (type == float32) {
    return load(from);
  } else if constexpr (type == bfloat16 && HWY_TARGET == HWY_AVX2) {
    // One shuffle moves each into the high half of its lane, where widening and shifting would be two instructions.
    const hn::Repartition<Weight<type>, decltype(floats)> halves;
    const auto places = hn::Iota(ints, 0) * hn::Set(ints, 0x02020000) + hn::Set(ints, 0x01008080);
    return hn::BitCast(floats, hn::TableLookupBytesOr0(hn::LoadDup128(halves, from), hn::BitCast(halves, places)));
  } else if constexpr (type == bfloat16) {
    const hn::Rebind<uint16_t, decltype(floats)> halves;
    return hn::BitCast(floats, hn::ShiftLeft<16>(hn::PromoteTo(hn::ScalableTag<uint32_t>(), hn::LoadU(halves, from))));
  } else {
#if HWY_TARGET == HWY_SCALAR
    return splat(from_float16(*from));  // Highway's emulation loses infinity and NaN.
#elif HWY_TARGET == HWY_SSE4
    // The exponent's bias goes from 15 to 127, and its greatest value from 31 to 255. A subnormal is given the least
    // exponent, 2^-14, whose leading one is then subtracted.
    const Ints bits = load_widened(from);
    const Ints shifted = hn::ShiftLeft<13>(hn::And(bits, hn::Set(ints, 0x7FFF)));
    const Ints bias = hn::Set(ints, 112 << 23);
    const Ints normal = shifted + bias + hn::IfThenElseZero(hn::Gt(shifted, hn::Set(ints, (31 << 23) - 1)), bias);
    const Floats subnormal = hn::BitCast(floats, shifted + hn::Set(ints, 113 << 23)) - splat(0x1p-14F);
    const Ints magnitude =
        hn::IfThenElse(hn::Lt(shifted, hn::Set(ints, 1 << 23)), hn::BitCast(ints, subnormal), normal);
    return hn::BitCast(floats, hn::Or(magnitude, hn::ShiftLeft<31>(hn::ShiftRight<15>(bits))));
#else
    const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
    return hn::PromoteTo(floats, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from)));
#endif
  }
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
