#include "base/cpu_info.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string>
#include <thread>

#include "base/arithmetic.h"

namespace weft {
namespace {

#ifdef __x86_64__
// EAX to EDX of CPUID's leaf 7, for the features that g++ 12 and Clang 14 do not both know by name.
std::array<unsigned, 4> extended_features(unsigned subleaf) {
  std::array<unsigned, 4> words{};
  __get_cpuid_count(7, subleaf, words.data(), &words[1], &words[2], &words[3]);
  return words;
}

// Zen 5 is AMD's family 1Ah.
bool is_zen5_or_later() {
  std::array<unsigned, 4> words{};
  __get_cpuid(1, words.data(), &words[1], &words[2], &words[3]);
  return __builtin_cpu_is("amd") && (words[0] >> 8 & 0xF) + (words[0] >> 20 & 0xFF) >= 0x1A;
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
  if (is_zen5_or_later()) found |= feature::spare_adders;
  return found | feature::avx512 | (acquire_amx() ? feature::amx : 0);
#elif defined(__aarch64__) && defined(__linux__)
  return feature::neon | ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? feature::neon_dot : 0) |
         ((getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0 ? feature::neon_i8mm : 0);
#elif defined(__aarch64__)
  return feature::neon | feature::neon_dot;  // All of Apple's have both.
#else
  return 0;
#endif
}

// Version 2 has one file, "max 100000" if there is no limit. Version 1 has two, and -1.
std::optional<int> quota_in(const std::filesystem::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(divide_up(quota, period), INT32_MAX));
}

int allowed_processors() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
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

std::optional<int> processor_quota(const std::filesystem::path& root) {
  std::optional<int> least;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // A container may see its own group at the top, under none of the names in the path.
    for (std::filesystem::path group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      const std::optional<int> quota = quota_in(root / "sys/fs/cgroup" / controllers / group);
      if (quota && (!least || *quota < *least)) least = quota;
      if (group.empty()) break;
    }
  }
  return least;
}

int available_processors() {
  static const std::optional<int> quota = processor_quota("/");
  return std::min(allowed_processors(), quota.value_or(INT32_MAX));
}

}  // namespace weft
