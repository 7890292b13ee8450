// Puts a plan's constants on the device, where all the traces of a model share them.
#pragma once

#include "backends/gpu/kernel_cache.h"
#include "backends/gpu/plan.h"
#include "base/constant_cache.h"

namespace weft::gpu {

// Runs the set-up, and gives the address of each constant storage that the steps read. Data that only the set-up reads,
// such as weights before they are packed, does not stay.
std::vector<Address> place_constants(const Plan& plan, KernelCache& kernels, ConstantCache::Lease& cache);

}  // namespace weft::gpu
