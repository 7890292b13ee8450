// Which convolutions gain from Winograd's method, and with what patches.
#pragma once

#include <optional>

#include "backends/cpu/compile/lhs.h"
#include "backends/cpu/gemm/winograd.h"

namespace weft::cpu {

// Of a convolution whose weights are the same at every position. `rows` are the result's loops that they lack.
std::optional<WinogradPlan> plan_winograd(const ContractLoops& loops, const Lhs& lhs, const Order& rows,
                                          const Kernels& kernels);

}  // namespace weft::cpu
