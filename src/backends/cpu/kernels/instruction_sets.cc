#include "backends/cpu/kernels/instruction_sets.h"

#include <vector>

namespace weft::cpu {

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
