// Vectors of float32 for the instruction set that the including file chose, and the loop over a row.
//
// Each "-inl.h" file is compiled once for each instruction set, into that set's namespace. It includes everything else
// before HWY_BEFORE_NAMESPACE, so that no shared inline function is compiled with instructions that a processor lacks.
#pragma once

// Highway's assertions call its library, which is not linked.
#define HWY_IS_DEBUG_BUILD 0
#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <limits>

// Loops over registers must be unrolled, or their arrays stay in memory.
#define WEFT_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> floats;
inline constexpr hn::ScalableTag<int32_t> ints;
inline constexpr hn::ScalableTag<double> doubles;
using Floats = hn::Vec<decltype(floats)>;
using Ints = hn::Vec<decltype(ints)>;
using Mask = hn::Mask<decltype(floats)>;

inline constexpr int64_t lanes = hn::MaxLanes(floats);
inline constexpr int registers = lanes == 16 || HWY_ARCH_ARM_A64 ? 32 : 16;
inline constexpr float infinity = std::numeric_limits<float>::infinity();
template <class T>
inline constexpr int per_cache_line = 64 / sizeof(T);

HWY_INLINE Floats splat(float value) { return hn::Set(floats, value); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(floats, from); }
HWY_INLINE void store(Floats value, float* to) { hn::StoreU(value, floats, to); }
HWY_INLINE Mask first(int64_t count) { return hn::FirstN(floats, count); }

// For walking over rows in unrolled code. The compiler would otherwise keep a pointer for each, and run out of
// registers.
template <class T>
HWY_INLINE T* opaque(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

// The first `count` lanes, from 1 to all of them. The others load as zero.
HWY_INLINE Floats load(const float* from, int64_t count) {
  if (lanes != 16 && count == lanes) return load(from);
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::MaskedLoad(first(count), floats, from);
#else
  float buffer[lanes]{};
  std::copy_n(from, count, buffer);
  return load(buffer);
#endif
}

HWY_INLINE void store(Floats value, float* to, int64_t count) {
  if (lanes != 16 && count == lanes) return store(value, to);
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(value, first(count), floats, to);
#elif HWY_TARGET == HWY_AVX2
  // In pieces, since a masked store takes AMD's processors 20 cycles.
  const hn::Full128<float> four;
  const hn::Full64<float> two;
  if ((count & 4) != 0) hn::StoreU(hn::LowerHalf(four, value), four, to);
  if ((count & 3) == 0) return;
  const auto rest = (count & 4) != 0 ? hn::UpperHalf(four, value) : hn::LowerHalf(four, value);
  if ((count & 2) != 0) hn::StoreU(hn::LowerHalf(two, rest), two, to + (count & 4));
  if ((count & 1) != 0)
    hn::StoreU(hn::LowerHalf((count & 2) != 0 ? hn::UpperHalf(two, rest) : hn::LowerHalf(two, rest)),
               hn::Full32<float>(), to + count - 1);
#else
  float buffer[lanes];
  store(value, buffer);
  std::copy_n(buffer, count, to);
#endif
}

// `count` bytes or 16-bit words, a lane for each.
template <class Byte>
HWY_INLINE Ints load_widened(const Byte* from, int64_t count = lanes) {
  const hn::Rebind<Byte, decltype(ints)> bytes;
  if (count == lanes) return hn::PromoteTo(ints, hn::LoadU(bytes, from));
#if HWY_TARGET == HWY_AVX3
  return hn::PromoteTo(ints, hn::MaskedLoad(hn::FirstN(bytes, count), bytes, from));
#else
  Byte whole[lanes]{};
  std::copy_n(from, count, whole);
  return hn::PromoteTo(ints, hn::LoadU(bytes, whole));
#endif
}

// The first `count` of `lanes` bytes or 16-bit words.
template <class Tag>
HWY_INLINE void store_first(hn::Vec<Tag> value, Tag tag, hn::TFromD<Tag>* to, int64_t count) {
  if (lanes == 1 || count == lanes) return hn::StoreU(value, tag, to);
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(value, hn::FirstN(tag, count), tag, to);
#else
  hn::TFromD<Tag> whole[lanes];
  hn::StoreU(value, tag, whole);
  std::copy_n(whole, count, to);
#endif
}

// `count` bfloat16, by their bits.
HWY_INLINE Floats load(const uint16_t* from, int64_t count = lanes) {
  return hn::BitCast(floats, hn::ShiftLeft<16>(load_widened(from, count)));
}

#if HWY_TARGET == HWY_AVX3
// These need AVX-512 BF16, and flush subnormals. The compiler is not told of that extension, and must not hoist them.
HWY_INLINE hn::Vec256<uint16_t> narrow_natively(Floats x) {
  hn::Vec256<uint16_t> rounded;
  asm volatile("vcvtneps2bf16 %1, %0" : "=v"(rounded.raw) : "v"(x.raw));
  return rounded;
}
HWY_INLINE Ints narrow_both_natively(Floats low, Floats high) {
  Ints both;
  asm volatile("vcvtne2ps2bf16 %2, %1, %0" : "=v"(both.raw) : "v"(high.raw), "v"(low.raw));
  return both;
}
#elif HWY_TARGET == HWY_NEON
// The same with Arm's bf16.
HWY_INLINE Ints narrow_both_natively(Floats low, Floats high) {
  Ints both;
  asm volatile(".arch armv8.2-a+crypto+bf16\n bfcvtn %0.4h, %1.4s\n bfcvtn2 %0.8h, %2.4s"
               : "=&w"(both.raw)
               : "w"(low.raw), "w"(high.raw));
  return both;
}
#endif

// A piece of a row: a whole vector, or the tail.
template <bool is_tail>
struct Chunk {
  int64_t start;
  int64_t count;

  HWY_INLINE Floats read(const float* row, int64_t mask = -1) const {
    return is_tail ? load(row + (start & mask), count) : load(row + (start & mask));
  }
  HWY_INLINE void write(Floats value, float* row) const {
    is_tail ? store(value, row + start, count) : store(value, row + start);
  }
  // `value` in the lanes that exist, and `otherwise` in the rest.
  HWY_INLINE Floats keep(Floats value, Floats otherwise) const {
    return is_tail ? hn::IfThenElse(first(count), value, otherwise) : value;
  }
};

template <class Body>
HWY_INLINE void for_each_chunk(int64_t count, const Body& body) {
  int64_t start = 0;
  for (; start + lanes <= count; start += lanes) body(Chunk<false>{start, lanes});
  if (start < count) body(Chunk<true>{start, count - start});
}

// These keep a NaN in `x`. On x86 the second operand wins if either is NaN.
HWY_INLINE Floats at_least(Floats x, Floats bound) {
  return HWY_ARCH_X86 && lanes > 1 ? hn::Max(bound, x) : hn::IfThenElse(hn::Lt(x, bound), bound, x);
}
HWY_INLINE Floats at_most(Floats x, Floats bound) {
  return HWY_ARCH_X86 && lanes > 1 ? hn::Min(bound, x) : hn::IfThenElse(hn::Gt(x, bound), bound, x);
}

// NaN if either is.
HWY_INLINE Floats maximum(Floats a, Floats b) { return hn::IfThenElse(hn::Eq(a, a), at_least(b, a), a); }
HWY_INLINE Floats minimum(Floats a, Floats b) { return hn::IfThenElse(hn::Eq(a, a), at_most(b, a), a); }

HWY_INLINE float sum_of_lanes(Floats value) { return hn::GetLane(hn::SumOfLanes(floats, value)); }

#if HWY_TARGET != HWY_SCALAR
// The first four lanes are the sums of those of a, b, c and d.
HWY_INLINE Floats totals_of(Floats a, Floats b, Floats c, Floats d) {
  const auto join = [](Floats x, Floats y)
                        HWY_ATTR { return hn::InterleaveLower(floats, x, y) + hn::InterleaveUpper(floats, x, y); };
  Floats totals = join(join(a, c), join(b, d));
  WEFT_UNROLL for (int apart = 4; apart < lanes; apart *= 2) {
    const Ints others = hn::Xor(hn::Iota(ints, 0), hn::Set(ints, apart));
    totals = totals + hn::TableLookupLanes(totals, hn::IndicesFromVec(floats, others));
  }
  return totals;
}
#endif

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
