#include "base/os/processors.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "base/os/windows/win32.h"

namespace weft::os {

int allowed_processors() {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  // A mask covers one group of 64, and says nothing of the others unless it has been narrowed.
  const bool is_narrowed = GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed != all;
  return std::max<int>(1, is_narrowed ? std::popcount(allowed) : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

CacheSizes cache_sizes() {
  DWORD bytes = 0;
  GetLogicalProcessorInformation(nullptr, &bytes);
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(bytes / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
  if (!GetLogicalProcessorInformation(parts.data(), &bytes)) parts.clear();
  CacheSizes sizes;
  for (const SYSTEM_LOGICAL_PROCESSOR_INFORMATION& part : parts) {
    const bool is_of_first = part.Relationship == RelationCache && (part.ProcessorMask & 1) != 0;
    if (!is_of_first || part.Cache.Type == CacheInstruction || part.Cache.Size < (8U << 10)) continue;
    if (part.Cache.Level == 1) sizes.l1_bytes = part.Cache.Size;
    if (part.Cache.Level == 2) sizes.l2_bytes = part.Cache.Size;
  }
  return sizes;
}

CpuFeatures arm_features() {
  constexpr DWORD dot_product = 43;  // PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE, which old headers lack.
  return feature::neon | (IsProcessorFeaturePresent(dot_product) ? feature::neon_dot : 0);
}

// Windows lends the registers when they are first used.
bool acquire_amx() { return true; }

}  // namespace weft::os
