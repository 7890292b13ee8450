#include "backends/cpu/compile/weight_packing.h"

#include <ranges>

#include "backends/cpu/compile/contract_loops.h"
#include "backends/cpu/gemm/packing.h"
#include "base/arithmetic.h"
#include "base/format.h"
#include "base/vectors.h"

namespace weft::cpu {

Place without_repeats(Place weights, const Order& loops) {
  for (const int loop : loops) {
    if (same(weights.axes[loop].stride, 0)) weights.axes[loop] = {};
  }
  return weights;
}

ir::Dim step_by_matrices(Contraction& sums, const Place& distinct, ir::Dim elements) {
  Place& panels = sums.places[rhs_tensor];
  panels.offset = 0;
  for (const int loop : std::views::reverse(sums.outer)) {
    panels.axes[loop].stride = distinct.axes[loop].is_single() ? 0 : elements;
    elements = elements * distinct.axes[loop].size;
  }
  return elements;
}

bool pack_weights(PlanBuilder& builder, Contraction& sums) {
  const Place weights = without_repeats(sums.places[rhs_tensor], joined(sums.outer, sums.rows));
  if (!builder.is_constant(weights)) return false;

  const Kernels& kernels = builder.kernels();
  const auto nest = [&](const Order& loops) { return Binder{kernels}.nest({&weights, 1}, loops); };
  const Nest depth = nest(sums.reduced);
  const Loop columns = nest({sums.column})[0];
  const int64_t width = panel_width(kernels, columns.size);
  const int64_t floats = step_by_matrices(sums, weights, iterations(depth) * round_up(columns.size, width)).example();

  const auto pack = [&](const std::byte* first, std::byte* result) {
    pack_panels(kernels, first, nest(sums.outer), depth, columns, reinterpret_cast<float*>(result));
  };
  const std::string recipe = format("panels of {} over {} {} {}", width, sums.outer, sums.reduced, sums.column);
  sums.places[rhs_tensor].storage = builder.derive(weights, recipe, floats * sizeof(float), pack);
  return true;
}

std::optional<Step> pack_for_winograd(PlanBuilder& builder, Contraction sums, const WinogradPlan& plan) {
  const Place filters = without_repeats(sums.places[rhs_tensor], joined(sums.outer, sums.rows));
  if (!builder.is_constant(filters)) return std::nullopt;

  const Kernels& kernels = builder.kernels();
  const auto nest = [&](const Order& loops) { return Binder{kernels}.nest({&filters, 1}, loops); };
  const FilterLayout layout{nest(sums.reduced), nest({sums.column})[0]};
  const int64_t floats = step_by_matrices(sums, filters, winograd_floats(kernels, plan.shape, layout)).example();

  const auto pack = [&](const std::byte* first, std::byte* result) {
    return pack_winograd(kernels, plan.shape, first, layout, reinterpret_cast<float*>(result));
  };
  const std::string recipe =
      format("{} points for {} over {} {}", plan.shape.points(), kernels.name, sums.reduced, sums.column);
  const std::optional<int> storage = builder.try_derive(filters, recipe, floats * sizeof(float), pack);
  if (!storage) return std::nullopt;
  sums.places[rhs_tensor].storage = *storage;
  return winograd_step(sums, plan, filters, layout);
}

}  // namespace weft::cpu
