// weft's own engine for processors.
#pragma once

#include <memory>

#include "backends/backend.h"
#include "backends/cpu/kernels/kernels.h"
#include "base/workers.h"
#include "weft/precision.h"

namespace weft::cpu {

// `kernels` must be one of supported_kernels() or forced_gemm_kernels().
// `skipped` names rewrites.
std::unique_ptr<Backend> make_backend(std::shared_ptr<Workers> pool, Precision precision,
                                      const Kernels& kernels = *supported_kernels().front(),
                                      std::vector<std::string> skipped = {});

}  // namespace weft::cpu
