// What the processors can do, and how large their caches are. Kernels and block sizes are chosen from these.
#pragma once

#include <cstdint>

namespace weft {

// A set of the bits below. Each is set only if the operating system supports it too.
using CpuFeatures = uint32_t;

namespace feature {
inline constexpr CpuFeatures sse4 = 1U << 0;  // SSSE3, SSE4.1 and SSE4.2.
inline constexpr CpuFeatures avx2 = 1U << 1;  // With FMA, F16C and BMI2.
inline constexpr CpuFeatures avx_vnni = 1U << 2;
inline constexpr CpuFeatures avx512 = 1U << 3;  // F, VL, DQ and BW.
inline constexpr CpuFeatures avx512_vnni = 1U << 4;
inline constexpr CpuFeatures avx512_bf16 = 1U << 5;
inline constexpr CpuFeatures amx = 1U << 6;  // With int8 and bfloat16.
inline constexpr CpuFeatures neon = 1U << 7;
inline constexpr CpuFeatures neon_dot = 1U << 8;
inline constexpr CpuFeatures neon_i8mm = 1U << 9;
inline constexpr CpuFeatures neon_bf16 = 1U << 10;
// No instruction, but a trait: beside the multiply-add units, two adders of 512 bits run at full speed, as on Zen 5.
inline constexpr CpuFeatures spare_adders = 1U << 11;
}  // namespace feature

// Of one core's data caches. The defaults stand where the system does not say.
struct CacheSizes {
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;
};

struct CpuInfo {
  CpuFeatures features = 0;
  CacheSizes caches{};

  bool has(CpuFeatures wanted) const { return (features & wanted) == wanted; }
};

const CpuInfo& host_cpu();

}  // namespace weft
