// Giving a gemm its weights in panels. Constants are packed once for all traces, and other weights by a step.
#pragma once

#include "backends/cpu/compile/plan_builder.h"
#include "backends/cpu/gemm/gemm.h"
#include "backends/cpu/gemm/winograd.h"

namespace weft::cpu {

// Packs the rhs of `gemm`, unless it is float32 that is no constant: the gemm copies that as it goes.
void pack_weights(PlanBuilder& builder, Gemm& gemm);

// Packs the weights of `sums`, a WeightOnlyContract, and says in `gemm` how they lie.
void pack_weight_only(PlanBuilder& builder, ir::Value sums, Gemm& gemm);

// Packs the rhs for Winograd's method, and gives its step. Nothing if it is no constant, or does not suit the method.
std::optional<Step> pack_for_winograd(PlanBuilder& builder, Contraction contraction, const WinogradPlan& plan);
// The same for bytes, where it is nothing only if the filters are not constants.
std::optional<Step> pack_for_integer_winograd(PlanBuilder& builder, Gemm gemm, const WinogradPlan& plan);

}  // namespace weft::cpu
