#include "base/os/processors.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/os/linux/system_files.h"

namespace weft::os {

int allowed_processors() {
  static const std::optional<int> quota = processor_quota("/");
  cpu_set_t allowed;
  const int count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(count, 1, quota.value_or(INT32_MAX));
}

CacheSizes cache_sizes() { return read_cache_sizes("/"); }

CpuFeatures arm_features() {
  constexpr uint64_t dot_product = 1U << 20;  // HWCAP_ASIMDDP, HWCAP2_I8MM and HWCAP2_BF16, which old headers lack.
  constexpr uint64_t i8mm = 1U << 13;
  constexpr uint64_t bf16 = 1U << 14;
  return feature::neon | ((getauxval(AT_HWCAP) & dot_product) != 0 ? feature::neon_dot : 0) |
         ((getauxval(AT_HWCAP2) & i8mm) != 0 ? feature::neon_i8mm : 0) |
         ((getauxval(AT_HWCAP2) & bf16) != 0 ? feature::neon_bf16 : 0);
}

bool acquire_amx() {
#ifdef __x86_64__
  constexpr int request_permission = 0x1023;
  constexpr int tile_data = 18;
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
  return false;
#endif
}

}  // namespace weft::os
