// Whole vectors of bytes, which lie four to a lane of Ints: rounding floats to them, and looking them up in a table.
#pragma once

#include <array>
#include <cstring>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

inline constexpr int64_t vector_bytes = 4 * lanes;

// NOLINTBEGIN(portability-simd-intrinsics): Highway 1.0.3 narrows only one vector at a time, and has no long tables.

// clamp(round(x), low, high) + zero for the lanes of four vectors, in order. The results must be from 0 to 255.
class ByteRounder {
 public:
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR
  HWY_INLINE ByteRounder(float low, float high, int32_t zero)
      : high_(splat(high)),
        zeros_(hn::BitCast(ints, hn::Set(hn::ScalableTag<int16_t>(), static_cast<int16_t>(zero)))),
        lows_(hn::BitCast(ints,
                          hn::Set(hn::ScalableTag<uint8_t>(), static_cast<uint8_t>(static_cast<int32_t>(low) + zero)))),
        highs_(hn::Set(hn::ScalableTag<uint8_t>(), static_cast<uint8_t>(static_cast<int32_t>(high) + zero))) {}

  // What is too low to convert becomes the lowest int32, and every later step saturates.
  HWY_INLINE Ints operator()(const Floats (&x)[4]) const {
#if HWY_TARGET == HWY_AVX3
    return packed([&](int at) HWY_ATTR { return _mm512_cvtps_epi32(hn::Min(x[at], high_).raw); });
#elif HWY_TARGET == HWY_AVX2
    return packed([&](int at) HWY_ATTR { return _mm256_cvtps_epi32(hn::Min(x[at], high_).raw); });
#else
    return packed([&](int at) HWY_ATTR { return _mm_cvtps_epi32(hn::Min(x[at], high_).raw); });
#endif
  }

  HWY_INLINE Ints operator()(const Ints (&x)[4]) const {
    const Ints words = packed([&](int at) HWY_ATTR { return x[at].raw; });
    return hn::BitCast(ints, hn::Min(hn::BitCast(hn::ScalableTag<uint8_t>(), words), highs_));
  }

 private:
  HWY_INLINE Ints packed(const auto& whole) const {
#if HWY_TARGET == HWY_AVX3
    const auto halves = [&](int at) HWY_ATTR {
      return _mm512_adds_epi16(_mm512_packs_epi32(whole(at), whole(at + 1)), zeros_.raw);
    };
    const __m512i blocks = _mm512_max_epu8(_mm512_packus_epi16(halves(0), halves(2)), lows_.raw);
    return Ints{
        _mm512_permutexvar_epi32(_mm512_set_epi32(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4, 0), blocks)};
#elif HWY_TARGET == HWY_AVX2
    const auto halves = [&](int at) HWY_ATTR {
      return _mm256_adds_epi16(_mm256_packs_epi32(whole(at), whole(at + 1)), zeros_.raw);
    };
    const __m256i blocks = _mm256_max_epu8(_mm256_packus_epi16(halves(0), halves(2)), lows_.raw);
    return Ints{_mm256_permutevar8x32_epi32(blocks, _mm256_set_epi32(7, 3, 6, 2, 5, 1, 4, 0))};
#else
    const auto halves = [&](int at)
                            HWY_ATTR { return _mm_adds_epi16(_mm_packs_epi32(whole(at), whole(at + 1)), zeros_.raw); };
    return Ints{_mm_max_epu8(_mm_packus_epi16(halves(0), halves(2)), lows_.raw)};
#endif
  }

  Floats high_;
  Ints zeros_;
  Ints lows_;
  hn::Vec<hn::ScalableTag<uint8_t>> highs_;
#else
  HWY_INLINE ByteRounder(float low, float high, int32_t zero)
      : low_(splat(low)), high_(splat(high)), zero_(hn::Set(ints, zero)) {}

  HWY_INLINE Ints operator()(const Floats (&x)[4]) const {
    // Adding 1.5 * 2^23 leaves a rounded integer in the low bits.
    const auto byte = [&](int at) HWY_ATTR {
      return hn::BitCast(ints, hn::Min(hn::Max(x[at], low_), high_) + splat(0x1.8p23F)) + zero_;
    };
#if HWY_TARGET == HWY_SCALAR
    uint32_t word = 0;
    for (int at = 0; at < 4; ++at) word |= (byte(at).raw & 0xFFU) << 8 * at;
    return hn::Set(ints, static_cast<int32_t>(word));
#else
    const hn::ScalableTag<uint16_t> pairs;
    const hn::ScalableTag<uint8_t> bytes;
    const auto halves = [&](int at) HWY_ATTR {
      return hn::BitCast(bytes, hn::ConcatEven(pairs, hn::BitCast(pairs, byte(at + 1)), hn::BitCast(pairs, byte(at))));
    };
    return hn::BitCast(ints, hn::ConcatEven(bytes, halves(2), halves(0)));
#endif
  }

  HWY_INLINE Ints operator()(const Ints (&x)[4]) const {
    Floats reals[4];
    WEFT_UNROLL for (int at = 0; at < 4; ++at) reals[at] = hn::ConvertTo(floats, x[at]);
    return (*this)(reals);
  }

 private:
  Floats low_;
  Floats high_;
  Ints zero_;
#endif
};

// A table of 256 bytes.
class ByteLookup {
 public:
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR
  // A shuffle reads 16 entries, and gives 0 for a negative index. So x - 16 * i finds something in each part i up to
  // the one that holds x. Each part is stored as its xor with the one before, and the xor of all those is the entry.
  HWY_INLINE void load_from(const uint8_t* table) {
    const hn::Full128<uint8_t> part;
    WEFT_UNROLL for (int at = 0; at < 256; at += 16) {
      const auto before = at % 128 != 0 ? hn::LoadU(part, table + at - 16) : hn::Zero(part);
      hn::Store(hn::Xor(hn::LoadU(part, table + at), before), part, parts_ + at);
    }
  }

  HWY_INLINE Ints operator()(Ints words) const {
    const hn::ScalableTag<uint8_t> bytes;
    const auto x = hn::BitCast(bytes, words);
    auto index = hn::And(x, hn::Set(bytes, 127));
    auto low = hn::Zero(bytes);
    auto high = hn::Zero(bytes);
    WEFT_UNROLL for (int at = 0; at < 128; at += 16) {
      low = hn::Xor(low, hn::TableLookupBytesOr0(hn::LoadDup128(bytes, parts_ + at), index));
      high = hn::Xor(high, hn::TableLookupBytesOr0(hn::LoadDup128(bytes, parts_ + 128 + at), index));
      index = index - hn::Set(bytes, 16);
      // Or the compiler makes a constant for each part, and runs out of registers.
      asm("" : "+v"(index.raw), "+v"(low.raw), "+v"(high.raw));
    }
    const hn::ScalableTag<int8_t> signs;
    return hn::BitCast(
        ints, hn::IfNegativeThenElse(hn::BitCast(signs, x), hn::BitCast(signs, high), hn::BitCast(signs, low)));
  }

 private:
  alignas(16) uint8_t parts_[256];
#else
  HWY_INLINE void load_from(const uint8_t* table) { table_ = table; }

  HWY_INLINE Ints operator()(Ints words) const {
#if HWY_TARGET == HWY_SCALAR
    uint32_t found = 0;
    for (int shift = 0; shift < 32; shift += 8) found |= uint32_t{table_[words.raw >> shift & 0xFF]} << shift;
    return hn::Set(ints, static_cast<int32_t>(found));
#else
    const uint8x16_t x = vreinterpretq_u8_s32(words.raw);
    uint8x16_t found = vdupq_n_u8(0);
    WEFT_UNROLL for (int at = 0; at < 256; at += 64) {
      found = vqtbx4q_u8(found, vld1q_u8_x4(table_ + at), vsubq_u8(x, vdupq_n_u8(static_cast<uint8_t>(at))));
    }
    return Ints(vreinterpretq_s32_u8(found));
#endif
  }

 private:
  const uint8_t* table_ = nullptr;
#endif
};

// NOLINTEND(portability-simd-intrinsics)

// `count` bytes, up to a whole vector. The others load as zero.
HWY_INLINE Ints load_bytes(const uint8_t* from, int64_t count = vector_bytes) {
#if HWY_TARGET == HWY_AVX3
  const hn::ScalableTag<uint8_t> bytes;
  return hn::BitCast(ints, hn::MaskedLoad(hn::FirstN(bytes, count), bytes, from));
#elif HWY_TARGET == HWY_AVX2
  if (count == vector_bytes) return hn::BitCast(ints, hn::LoadU(hn::ScalableTag<uint8_t>(), from));
  // It has masks only for whole words.
  const int64_t whole = count >> 2;
  const int64_t rest = count & 3;
  const Ints words = hn::MaskedLoad(hn::FirstN(ints, whole), ints, reinterpret_cast<const int32_t*>(from));
  if (rest == 0) return words;
  from += 4 * whole;
  const int32_t last = from[0] | (rest > 1 ? from[1] << 8 : 0) | (rest > 2 ? from[2] << 16 : 0);
  return hn::IfThenElse(hn::Eq(hn::Iota(ints, 0), hn::Set(ints, static_cast<int32_t>(whole))), hn::Set(ints, last),
                        words);
#else
  Ints words = hn::Zero(ints);
  count == vector_bytes ? std::memcpy(&words.raw, from, vector_bytes) : std::memcpy(&words.raw, from, count);
  return words;
#endif
}

HWY_INLINE void store_bytes(Ints words, uint8_t* to, int64_t count = vector_bytes) {
  if (lanes > 1 && count == vector_bytes) return hn::StoreU(words, ints, reinterpret_cast<int32_t*>(to));
  std::memcpy(to, &words.raw, count);
}

// The arguments are the bytes and their table.
inline HWY_FLATTEN void look_up(const Stream* arguments, void* result, int64_t count) {
  ByteLookup table;
  table.load_from(static_cast<const uint8_t*>(arguments[1].data));
  const auto* from = static_cast<const uint8_t*>(arguments[0].data);
  const int64_t mask = arguments[0].mask;
  auto* to = static_cast<uint8_t*>(result);
  int64_t start = 0;
  for (; start + vector_bytes <= count; start += vector_bytes)
    store_bytes(table(load_bytes(from + (start & mask))), to + start);
  if (start < count) store_bytes(table(load_bytes(from + (start & mask), count - start)), to + start, count - start);
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
