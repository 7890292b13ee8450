#include "backends/cpu/compile/plan_contract.h"

#include <algorithm>
#include <ranges>

#include "backends/cpu/compile/contract_loops.h"
#include "backends/cpu/compile/plan_winograd.h"
#include "backends/cpu/compile/weight_packing.h"
#include "backends/cpu/gemm/gemm.h"
#include "backends/cpu/steps/depthwise.h"
#include "backends/cpu/steps/window.h"
#include "base/vectors.h"
#include "ir/loop_roles.h"

namespace weft::cpu {
namespace {

using ir::Value;
using plan::with_innermost;

Order plane_of(const PlanarShape& shape) { return {shape.height.window.image_loop, shape.width.window.image_loop}; }

class ContractPlanner {
 public:
  ContractPlanner(Placement& places, Value value, const FinishedContract& finished, const Choices& choices)
      : places_(places),
        builder_(places.builder()),
        value_(value),
        contract_(finished.contract),
        choices_(choices),
        precision_(choices.precision_of(value.node())),
        image_(places, value.operand(FinishedContract::a), contract_.lhs, contract_.loops),
        loops_(contract_, image_) {
    sums_.column = loops_.column();
    sums_.reduced = joined(loops_.taps, loops_.depth);
    sums_.clamp = finished.clamp;
  }

  Place plan(const Coding& coding) && {
    place_result(loops_.columns);
    image_.give(sums_, sums_.reduced, std::nullopt);
    const auto start_of = [&](FinishedContract::Operand operand) {
      const Value panels = value_.operand(operand);
      if (!panels) return Place();
      const Place place = places_.of(panels, plan::row_major(panels.rank()));
      return Place{place.storage, place.type, place.offset};
    };
    weights() = start_of(FinishedContract::b);
    const Place scales = start_of(FinishedContract::code_scales);
    builder_.add(coded_product_step(sums_, coding, scales, start_of(FinishedContract::code_zeros), splitting()));
    return sums_.places[result_tensor];
  }

  Place plan() && {
    weights() = view_of(places_.of(value_.operand(FinishedContract::b)), contract_.rhs, loops_.sizes);
    // Channels-last suits a convolution only if a group has enough output channels to fill vectors.
    const int64_t few = loops_.groups.empty() ? std::max<int64_t>(few_columns, builder_.kernels().lanes / 2) : 16;
    const bool is_narrow = is_below(loops_.sizes[sums_.column], few + 1) && slides_alone();
    const bool is_worth_a_copy = loops_.groups.empty() && !is_below(loops_.size_of(loops_.taps), 9);
    if (const std::optional<PlanarShape> shape =
            is_narrow ? image_.give_planes(sums_, zero_, is_worth_a_copy) : std::nullopt) {
      planar(*shape);
    } else if (loops_.is_depthwise) {
      depthwise();
    } else {
      product();
    }
    return sums_.places[result_tensor];
  }

 private:
  Place& weights() { return sums_.places[rhs_tensor]; }
  bool slides() const { return !image_.windows().empty(); }
  // Whether the weights are the same at every position of the windows.
  bool slides_alone() const {
    return std::ranges::none_of(image_.windows(),
                                [&](const ir::Window& window) { return mentions(contract_.rhs, window.image_loop); });
  }

  Splitting splitting() const {
    if (precision_ == Precision::strict || !choices_.allows("split_floats")) return Splitting::none;
    return precision_ == Precision::bf16 ? Splitting::rounded : Splitting::exact;
  }

  bool is_3x3(int64_t stride) const {
    const std::vector<ir::Window>& windows = image_.windows();
    const auto is_dense_3x3 = [&](const ir::Window& window) {
      return window.stride == stride && window.dilation == 1 && same(loops_.sizes[window.filter_loop], 3);
    };
    return windows.size() == 2 && std::ranges::all_of(windows, is_dense_3x3) && slides_alone() &&
           loops_.taps == Order{windows[0].filter_loop, windows[1].filter_loop};
  }

  // Allocates the result with the `inner` loops innermost, and finds the terms of its finish.
  void place_result(const Order& inner) {
    const Order order = with_innermost(places_.wished_order(value_), inner);
    assign_rows(sums_, contract_, order);
    sums_.places[result_tensor] = builder_.allocate(value_.tensor_type(), order);
    for (const auto& [tensor, operand] : {std::pair{sum_scale, FinishedContract::scale},
                                          {sum_shift, FinishedContract::shift},
                                          {sum_addend, FinishedContract::residual}}) {
      const Value term = value_.operand(operand);
      if (!term) continue;
      const Place place = view_of(places_.of(term), ir::identity_map(value_.rank()), loops_.sizes);
      const int along = tensor == sum_addend && !inner.empty() ? inner.back() : sums_.column;
      sums_.places[tensor] = builder_.contiguous(place, {along});
    }
  }

  void planar(PlanarShape shape) {
    place_result(plane_of(shape));
    sums_.outer = without(joined(sums_.rows, sums_.outer), plane_of(shape));
    shape.depth = loops_.depth;
    weights() = builder_.contiguous(
        weights(), joined(loops_.depth, {shape.height.window.filter_loop, shape.width.window.filter_loop}));
    builder_.add(planar_step(sums_, shape, ScalarOp::mul));
  }

  void depthwise() {
    sums_.column = loops_.groups.back();
    place_result(loops_.groups);
    weights() = builder_.contiguous(weights(), {sums_.column});
    image_.give(sums_, loops_.groups, zero_);
    const std::vector<ir::Window>& windows = image_.windows();
    const bool is_common = (is_3x3(1) || is_3x3(2)) && sums_.places[sum_addend].axes.empty();
    builder_.add(is_common ? depthwise_3x3_step(sums_, windows[0], windows[1]) : window_step(sums_, ScalarOp::mul));
  }

  void product() {
    const Order channels = slides() ? joined(loops_.groups, loops_.columns) : loops_.columns;
    place_result(loops_.columns.empty() ? Order() : channels);
    const bool writes_padding = loops_.writes_padding();
    image_.give(sums_, slides() && !loops_.depth.empty() ? joined(loops_.groups, loops_.depth) : loops_.depth,
                writes_padding ? std::nullopt : std::optional(zero_));

    const bool may_transform = precision_ != Precision::strict && choices_.allows("winograd") && slides_alone();
    const std::optional<WinogradPlan> winograd =
        may_transform ? plan_winograd(loops_, image_, sums_.rows, builder_.kernels()) : std::nullopt;
    // A filter over one channel has its run of terms along the last tap.
    const bool runs_along_tap = loops_.depth.empty() && !loops_.taps.empty() && writes_padding &&
                                same(sums_.places[lhs_tensor].axes[loops_.taps.back()].stride, 1);
    const ir::Dim run = runs_along_tap ? loops_.sizes[loops_.taps.back()] : loops_.innermost_depth();
    if (is_below(loops_.sizes[sums_.column], few_columns + 1) && !is_below(run, 8)) {
      weights() = builder_.contiguous(weights(), sums_.reduced);
      builder_.add(gemm_step(sums_, false, splitting()));
    } else if (std::optional<Step> step = winograd ? pack_for_winograd(builder_, sums_, *winograd) : std::nullopt) {
      builder_.add(*std::move(step));
    } else {
      const bool is_packed = pack_weights(builder_, sums_);
      builder_.add(gemm_step(sums_, is_packed, splitting()));
    }
  }

  Placement& places_;
  PlanBuilder& builder_;
  Value value_;
  const ir::Contract& contract_;
  const Choices& choices_;
  Precision precision_;
  Lhs image_;
  ContractLoops loops_;
  Scalar zero_ = Scalar::from_real(float32, 0);
  Contraction sums_;
};

}  // namespace

Place plan_contract(Placement& places, Value value, const Choices& choices) {
  const auto* given = value.as<FinishedContract>();
  const FinishedContract finished = given != nullptr ? *given : FinishedContract{*value.as<ir::Contract>()};
  ContractPlanner planner(places, value, finished, choices);
  return finished.coding ? std::move(planner).plan(*finished.coding) : std::move(planner).plan();
}

std::optional<Place> plan_pool(Placement& places, Value value) {
  const ir::Reduce& reduce = *value.as<ir::Reduce>();
  const ir::Loops& loops = reduce.loops;
  const Lhs image(places, value.operand(0), reduce.map, loops);
  const ScalarOp op = scalar_op(reduce.combiner);
  if (value.type() != float32 || image.windows().empty() || (op != ScalarOp::add && op != ScalarOp::max))
    return std::nullopt;

  const Place seen = view_of(image.source(), reduce.map, loops.sizes);
  Contraction sums{.column = loops.count(),
                   .reduced = without(plan::row_major(loops.count()), plan::row_major(loops.rank))};
  const Order order = without(order_of(seen), sums.reduced);
  const auto allocate = [&](const Order& inner) {
    sums.places[result_tensor] = places.builder().allocate(value.tensor_type(), with_innermost(order, inner));
    return without(order, inner);
  };
  const Scalar padding = identity(reduce.combiner, float32);
  if (const std::optional<PlanarShape> shape =
          sums.reduced.size() == 2 ? image.give_planes(sums, padding, false) : std::nullopt) {
    sums.outer = allocate(plane_of(*shape));
    places.builder().add(planar_step(sums, *shape, op));
    return sums.places[result_tensor];
  }

  // Small windows without padding are quicker to reduce where they lie than to transpose.
  const bool is_worth_a_copy = image.is_padded() || !is_below(product(std::span(loops.sizes).subspan(loops.rank)), 5);
  const auto outwards = std::views::reverse(order);
  const auto channel = std::ranges::find_if(outwards, [&](int loop) {
    const plan::Axis& axis = seen.axes[loop];
    return image.has_axis(loop) &&
           (same(axis.stride, 1) ? !is_below(axis.size, 4) : is_worth_a_copy && !is_below(axis.size, 8));
  });
  if (channel == outwards.end()) return std::nullopt;
  sums.column = *channel;
  sums.rows = allocate({sums.column});
  image.give(sums, {sums.column}, padding);
  places.builder().add(window_step(sums, op));
  return sums.places[result_tensor];
}

}  // namespace weft::cpu
