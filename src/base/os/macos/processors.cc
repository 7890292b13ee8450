#include "base/os/processors.h"

#include <sys/sysctl.h>

#include <algorithm>

namespace weft::os {
namespace {

// Of 32 bits or of 64, whose low bytes come first.
int64_t setting(const char* name, int64_t otherwise) {
  int64_t value = 0;
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 && value > 0 ? value : otherwise;
}

}  // namespace

// Level 0 has the performance cores. A loop that the efficiency cores shared would wait for them.
int allowed_processors() { return static_cast<int>(setting("hw.perflevel0.logicalcpu", setting("hw.logicalcpu", 1))); }

CacheSizes cache_sizes() {
  const CacheSizes usual;
  const int64_t share_of_l2 = setting("hw.perflevel0.l2cachesize", 0) / setting("hw.perflevel0.cpusperl2", 1);
  return {setting("hw.perflevel0.l1dcachesize", usual.l1_bytes), std::max(share_of_l2, usual.l2_bytes)};
}

// All of Apple's have the dot product.
CpuFeatures arm_features() {
  return feature::neon | feature::neon_dot | (setting("hw.optional.arm.FEAT_I8MM", 0) != 0 ? feature::neon_i8mm : 0) |
         (setting("hw.optional.arm.FEAT_BF16", 0) != 0 ? feature::neon_bf16 : 0);
}

bool acquire_amx() { return false; }

}  // namespace weft::os
