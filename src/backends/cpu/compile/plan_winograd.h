// Whether a convolution gains from Winograd's method, and with what patches. Its weights are the same at every
// position, and `rows` are the result's loops that they lack.
#pragma once

#include "backends/cpu/compile/lhs.h"
#include "backends/cpu/gemm/winograd.h"
#include "backends/cpu/kernels/gemm/integer_winograd.h"

namespace weft::cpu {

std::optional<WinogradPlan> plan_winograd(const ContractLoops& loops, const Lhs& lhs, const Order& rows,
                                          const Kernels& kernels);

// For bytes, which have one size of patch. Its transformed weights are eight times as large as the filters.
std::optional<WinogradPlan> plan_integer_winograd(const ContractLoops& loops, const Lhs& lhs, const Order& rows,
                                                  const IntegerWinograd& method);

}  // namespace weft::cpu
