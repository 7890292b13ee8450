// Packing a product's weights. Constants are packed once for all traces.
#pragma once

#include "backends/cpu/compile/plan_builder.h"
#include "backends/cpu/gemm/winograd.h"
#include "backends/cpu/steps/contraction.h"

namespace weft::cpu {

// `weights` with one position along each of `loops` that they do not vary along.
Place without_repeats(Place weights, const Order& loops);
// Makes the weights of `sums` step only from one packed matrix of `elements` to the next, and gives the elements of
// all. `distinct` is without_repeats().
ir::Dim step_by_matrices(Contraction& sums, const Place& distinct, ir::Dim elements);

// Packs float32 weights for a plain product. False if they are not constants.
bool pack_weights(PlanBuilder& builder, Contraction& sums);
// Packs them for Winograd's method, and gives its step. Nothing if they are not constants, or do not suit it.
std::optional<Step> pack_for_winograd(PlanBuilder& builder, Contraction sums, const WinogradPlan& plan);

}  // namespace weft::cpu
