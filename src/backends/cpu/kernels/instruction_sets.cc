#include "backends/cpu/kernels/instruction_sets.h"

#include <array>
#include <vector>

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace weft::cpu {
namespace {

#ifdef __x86_64__
// Linux lends AMX's registers only to a process that asks for them.
bool acquire_amx() {
  constexpr unsigned bfloat16_tiles_and_bytes = 1U << 22 | 1U << 24 | 1U << 25;
  constexpr int request_permission = 0x1023;
  constexpr int tile_data = 18;
  std::array<unsigned, 4> words{};
  return __get_cpuid_count(7, 0, words.data(), &words[1], &words[2], &words[3]) != 0 &&
         (words[3] & bfloat16_tiles_and_bytes) == bfloat16_tiles_and_bytes &&
         syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
}

const Kernels& amx_kernels() {
  static const Kernels table = [] {
    Kernels extended = avx512_kernels;
    extended.name = "amx";
    extended.matrix_unit = &amx_unit;
    return extended;
  }();
  return table;
}
#endif

}  // namespace

#ifdef __aarch64__
bool has_dot_product() {
#ifdef __linux__
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return true;  // All of Apple's have it.
#endif
}
#endif

// Highway's own dispatch would have to be linked, and takes milliseconds to start.
std::span<const Kernels* const> supported_kernels() {
  static const std::vector<const Kernels*> supported = [] {
    std::vector<const Kernels*> tables;
#ifdef __x86_64__
    __builtin_cpu_init();
    // Every processor with these also has F16C.
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
    const bool avx512 = avx2 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                        __builtin_cpu_supports("avx512bw");
    if (avx512 && acquire_amx()) tables.push_back(&amx_kernels());
    if (avx512) tables.push_back(&avx512_kernels);
    if (avx2) tables.push_back(&avx2_kernels);
#elif defined(__aarch64__)
    tables.push_back(&neon_kernels);
#endif
    tables.push_back(&portable_kernels);
    return tables;
  }();
  return supported;
}

}  // namespace weft::cpu
