// What only the system knows about the processors.
#pragma once

#include "base/cpu_info.h"

namespace weft::os {

// Those that this process may run on, or fewer if its quota of their time is smaller.
int allowed_processors();

CacheSizes cache_sizes();

// On Arm, where a program cannot ask the processor itself.
CpuFeatures arm_features();
// On a processor that has AMX, whether the system lends its registers to this process.
bool acquire_amx();

}  // namespace weft::os
