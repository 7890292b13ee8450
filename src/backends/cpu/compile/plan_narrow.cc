#include "backends/cpu/compile/plan_narrow.h"

#include <algorithm>
#include <ranges>

#include "backends/cpu/compile/contract_loops.h"
#include "backends/cpu/compile/narrow_contract.h"
#include "backends/cpu/compile/weight_packing.h"
#include "backends/cpu/gemm/narrow_product.h"
#include "backends/cpu/steps/merged_scales.h"
#include "base/format.h"
#include "base/vectors.h"

namespace weft::cpu {
namespace {

// The depth is as many of the innermost reduced loops as the image has in one run, which no edge crosses.
NarrowPacking packing_for(const Contraction& sums, bool is_depthwise, const Kernels& kernels) {
  NarrowPacking packing{
      sums.reduced, {}, sums.column, is_depthwise, static_cast<int64_t>(element_size(sums.places[lhs_tensor].type))};
  if (kernels.matrix_unit != nullptr && !is_depthwise)
    packing.length_multiple = MatrixUnit::line_bytes / packing.element_size;
  for (ir::Dim run = 1; !is_depthwise && !packing.taps.empty(); packing.taps.pop_back()) {
    const int loop = packing.taps.back();
    const plan::Axis& axis = sums.places[lhs_tensor].axes[loop];
    const auto varies = [&](const Place& coordinate) { return !same(coordinate.axes[loop].stride, 0); };
    if (!same(axis.stride, run) || std::ranges::any_of(sums.places | std::views::drop(first_coordinate), varies)) break;
    packing.depth.insert(packing.depth.begin(), loop);
    run = run * axis.size;
  }
  return packing;
}

// Constants are packed once, and other weights by a step before each product.
void pack(PlanBuilder& builder, Contraction& sums, const NarrowPacking& packing) {
  Place& panels = sums.places[rhs_tensor];
  const Place weights = without_repeats(panels, joined(sums.outer, sums.rows));
  const auto count = [&](const Order& loops, int64_t multiple) {
    ir::Dim total = 1;
    for (const int loop : loops) total = total * weights.axes[loop].size;
    return divide_up(total, multiple) * multiple;
  };
  const NarrowKernels& kernels = builder.kernels().narrow();
  const ir::Dim terms = count(packing.taps, 1) * count(packing.depth, packing.group());
  const ir::Dim length = divide_up(terms, packing.length_multiple) * packing.length_multiple;
  const ir::Dim elements = step_by_matrices(sums, weights, length * count({sums.column}, kernels.lanes));

  if (builder.is_constant(weights)) {
    const std::string recipe =
        format("narrow panels of {}x{}x{}x{} over {} {} {} {}", kernels.panel_vectors, kernels.lanes, packing.group(),
               packing.length_multiple, sums.outer, packing.taps, packing.depth, sums.column);
    panels.storage = builder.derive(weights, recipe, elements.example() * packing.element_size,
                                    [&](const std::byte* first, std::byte* result) {
                                      pack_narrow({builder.kernels()}, weights, sums.outer, packing, first, result);
                                    });
  } else {
    const Place result = builder.allocate({weights.type, {elements}}, {0});
    builder.add(narrow_packing_step(result, weights, sums.outer, packing));
    panels.storage = result.storage;
  }
}

}  // namespace

Place plan_narrow_contract(Placement& places, ir::Value sums, ir::Value finished, const Choices& choices) {
  PlanBuilder& builder = places.builder();
  const ir::Contract& contract = sums.as<NarrowContract>()->contract;
  const Lhs image(places, sums.operand(0), contract.lhs, contract.loops);
  const ContractLoops loops(contract, image);
  const Order channels = image.windows().empty() ? Order() : loops.groups;

  NarrowProduct product{{.column = loops.is_depthwise ? loops.groups.back() : loops.column(),
                         .reduced = joined(loops.taps, loops.depth)}};
  const Order order = plan::with_innermost(places.wished_order(finished), joined(channels, loops.columns));
  assign_rows(product.sums, contract, order);
  Place result = product.sums.places[result_tensor] = builder.allocate(finished.tensor_type(), order);

  const std::optional<Scalar> padding = image.padding();
  if (padding && padding->type() == uint8) product.padding = static_cast<uint8_t>(padding->integer());
  image.give(product.sums, joined(channels, loops.depth), loops.writes_padding() ? std::nullopt : padding);
  product.packing = packing_for(product.sums, loops.is_depthwise, builder.kernels());
  product.sums.places[rhs_tensor] = view_of(places.of(sums.operand(1)), contract.rhs, loops.sizes);
  pack(builder, product.sums, product.packing);

  const Place nowhere = view_of(Place{.type = sums.type()}, {}, sums.shape());
  Formula finish = identity_formula(nowhere);
  if (const auto* map = finished.as<ir::Map>()) {
    std::vector<Place> operands;
    for (const ir::Value operand : finished.node().operands) {
      if (operand == sums) product.sums_operand = static_cast<int>(operands.size());
      operands.push_back(operand == sums ? nowhere : places.of(operand));
    }
    finish = make_formula(map->expression, std::move(operands), sums.shape());
  }
  product.passage = plan_passage(finish, product.sums_operand, product.sums.column);
  if (product.passage && choices.precision_of(sums.node()) != Precision::strict && choices.allows("merge_scales")) {
    product.passage = merge_scales(*product.passage);
  }
  builder.add(narrow_product_step(product, finish, builder.kernels()));
  return result;
}

}  // namespace weft::cpu
