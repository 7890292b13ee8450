#include "base/cpu_info.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <initializer_list>

#include "base/os/processors.h"

namespace weft {
namespace {

#ifdef __x86_64__
// __builtin_cpu_supports would need g++'s own runtime, which other toolchains lack.
struct Cpuid {
  explicit Cpuid(unsigned leaf, unsigned subleaf = 0) { __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx); }

  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
};

bool has_bits(unsigned word, std::initializer_list<int> bits) {
  unsigned mask = 0;
  for (const int bit : bits) mask |= 1U << bit;
  return (word & mask) == mask;
}

// The kinds of register that the system saves when it switches threads.
unsigned saved_registers() {
  unsigned low = 0;
  asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

// Zen 5 is AMD's family 1Ah.
bool is_zen5_or_later() {
  const unsigned version = Cpuid(1).eax;
  return Cpuid(0).ebx == signature_AMD_ebx && (version >> 8 & 0xF) + (version >> 20 & 0xFF) >= 0x1A;
}

CpuFeatures detect_features() {
  const Cpuid basic(1);
  const Cpuid extended(7);
  const Cpuid latest(7, 1);
  if (!has_bits(basic.ecx, {9, 19, 20})) return 0;
  // FMA, XGETBV, AVX and F16C; BMI, AVX2 and BMI2; XMM and YMM.
  if (!has_bits(basic.ecx, {12, 27, 28, 29}) || !has_bits(extended.ebx, {3, 5, 8}) ||
      !has_bits(saved_registers(), {1, 2}))
    return feature::sse4;
  CpuFeatures found = feature::sse4 | feature::avx2;
  if (has_bits(latest.eax, {4})) found |= feature::avx_vnni;
  // F, DQ, BW and VL; masks and ZMM.
  if (!has_bits(extended.ebx, {16, 17, 30, 31}) || !has_bits(saved_registers(), {5, 6, 7})) return found;
  found |= feature::avx512;
  if (has_bits(extended.ecx, {11})) found |= feature::avx512_vnni;
  if (has_bits(latest.eax, {5})) found |= feature::avx512_bf16;
  if (is_zen5_or_later()) found |= feature::spare_adders;
  // bfloat16, tiles and int8; the tiles' configuration and data.
  if (has_bits(extended.edx, {22, 24, 25}) && has_bits(saved_registers(), {17, 18}) && os::acquire_amx())
    found |= feature::amx;
  return found;
}
#elif defined(__aarch64__)
CpuFeatures detect_features() { return os::arm_features(); }
#else
CpuFeatures detect_features() { return 0; }
#endif

}  // namespace

const CpuInfo& host_cpu() {
  static const CpuInfo info{detect_features(), os::cache_sizes()};
  return info;
}

}  // namespace weft
