#include "backends/cpu/weight_packing.h"

#include <ranges>

#include "backends/cpu/steps/panels.h"
#include "backends/cpu/steps/winograd.h"
#include "base/arithmetic.h"
#include "base/format.h"

namespace weft::cpu {

bool pack_weights(PlanBuilder& builder, Sums& sums, int side) {
  Place& panels = sums.places[sum_weights];
  Place weights = panels;
  for (const Order& loops : {sums.outer, sums.rows}) {
    for (const int loop : loops) {
      if (same(weights.axes[loop].stride, 0)) weights.axes[loop] = {};
    }
  }
  if (!builder.is_constant(weights)) return false;

  const Kernels& kernels = builder.kernels();
  const auto nest = [&](const Order& loops) { return Binder{kernels}.nest({&weights, 1}, loops); };
  const Nest depth = nest(sums.reduced);
  const Loop columns = nest({sums.column})[0];
  const int64_t width = panel_width(kernels, columns.size);
  const int64_t rows = side > 0 ? winograd_points(side) * depth.back().size : iterations(depth);
  int64_t floats = rows * round_up(columns.size, width);
  for (const int loop : std::views::reverse(sums.outer)) {
    panels.axes[loop].stride = weights.axes[loop].is_single() ? 0 : floats;
    floats *= weights.axes[loop].size.example();
  }

  const auto pack = [&](const std::byte* first, std::byte* result) {
    auto* packed = reinterpret_cast<float*>(result);
    if (side > 0) return pack_winograd(kernels, side, first, depth, columns, packed);
    pack_panels(kernels, first, nest(sums.outer), depth, columns, packed);
  };
  const std::string recipe =
      format("panels of {} over {} {} {}, side {}", width, sums.outer, sums.reduced, sums.column, side);
  panels.storage = builder.derive(weights, recipe, floats * sizeof(float), pack);
  panels.offset = 0;
  return true;
}

}  // namespace weft::cpu
