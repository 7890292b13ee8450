#include "base/cpu_info.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include <array>
#include <fstream>
#include <string>

namespace weft {
namespace {

#ifdef __x86_64__
// EAX to EDX of CPUID's leaf 7, for the features that g++ 12 and Clang 14 do not both know by name.
std::array<unsigned, 4> extended_features(unsigned subleaf) {
  std::array<unsigned, 4> words{};
  __get_cpuid_count(7, subleaf, words.data(), &words[1], &words[2], &words[3]);
  return words;
}

// Linux lends AMX's registers only to a process that asks for them.
bool acquire_amx() {
  constexpr unsigned bfloat16_tiles_and_int8 = 1U << 22 | 1U << 24 | 1U << 25;
  constexpr int request_permission = 0x1023;
  constexpr int tile_data = 18;
  return (extended_features(0)[3] & bfloat16_tiles_and_int8) == bfloat16_tiles_and_int8 &&
         syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
}
#endif

CpuFeatures detect_features() {
#ifdef __x86_64__
  __builtin_cpu_init();
  // Every processor with these also has F16C.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) return 0;
  CpuFeatures found = feature::avx2;
  if ((extended_features(1)[0] & 1U << 4) != 0) found |= feature::avx_vnni;
  if (!__builtin_cpu_supports("avx512vl") || !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512bw"))
    return found;
  if (__builtin_cpu_supports("avx512vnni")) found |= feature::avx512_vnni;
  if (__builtin_cpu_supports("avx512bf16")) found |= feature::avx512_bf16;
  return found | feature::avx512 | (acquire_amx() ? feature::amx : 0);
#elif defined(__aarch64__) && defined(__linux__)
  return feature::neon | ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? feature::neon_dot : 0);
#elif defined(__aarch64__)
  return feature::neon | feature::neon_dot;  // All of Apple's have both.
#else
  return 0;
#endif
}

}  // namespace

CacheSizes read_cache_sizes(const std::filesystem::path& root) {
  CacheSizes sizes;
  for (const char* index : {"index0", "index1", "index2"}) {
    const std::filesystem::path cache = root / "sys/devices/system/cpu/cpu0/cache" / index;
    int level = 0;
    std::string type;
    int64_t kibibytes = 0;  // "512K"
    std::ifstream(cache / "level") >> level;
    std::ifstream(cache / "type") >> type;
    std::ifstream(cache / "size") >> kibibytes;
    if (type == "Instruction" || kibibytes < 8) continue;
    if (level == 1) sizes.l1_bytes = kibibytes << 10;
    if (level == 2) sizes.l2_bytes = kibibytes << 10;
  }
  return sizes;
}

const CpuInfo& host_cpu() {
  static const CpuInfo info{detect_features(), read_cache_sizes("/")};
  return info;
}

}  // namespace weft
