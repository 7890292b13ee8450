#include "backends/cpu/plan_sums.h"

#include <algorithm>

#include "backends/cpu/steps/panels.h"
#include "backends/cpu/steps/product.h"
#include "backends/cpu/steps/window.h"
#include "base/arithmetic.h"
#include "base/format.h"
#include "ir/loop_roles.h"

namespace weft::cpu {
namespace {

using ir::Value;
using plan::with_innermost;

bool is_below(ir::Dim size, int64_t limit) { return (size < limit).is_certain(); }

Order joined(Order first, const Order& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// The axes of an operand that are nothing but these loops, in the same order.
Order axes_of(const ir::IndexMap& map, const Order& loops) {
  Order axes;
  for (const int loop : loops) {
    const auto found = std::ranges::find(map, loop, &ir::IndexExpr::bare_loop);
    if (found != map.end()) axes.push_back(static_cast<int>(found - map.begin()));
  }
  return axes;
}

// The left operand of a contraction or the source of a reduction, which may have windows that slide over padding.
class Image {
 public:
  Image(Placement& places, Value value, const ir::IndexMap& map, const ir::Loops& loops)
      : places_(places), value_(value), map_(map), windows_(find_windows(map, loops)) {}

  const std::vector<ir::Window>& windows() const { return windows_; }
  bool is_tap(int loop) const { return std::ranges::count(windows_, loop, &ir::Window::filter_loop) > 0; }
  // As it lies now, without any padding that has not been written.
  Place unpadded() const { return places_.of(places_.has_place(value_) ? value_ : value_.operand(0)); }

  // Puts the image in `sums`, contiguous along the last of the `inner` loops. If it has to be copied, they all go
  // innermost. Padding that equals `harmless` is skipped by the kernel instead of being written.
  void give(Sums& sums, const ir::Shape& loops, const Order& inner, std::optional<Scalar> harmless) const {
    Order axes = axes_of(map_, inner);
    const bool is_written = places_.has_place(value_);
    const std::optional<Order> skipped = is_written ? Order() : skippable_axes(harmless);
    if (skipped && !axes.empty() && unpadded().axes[axes.back()].is_contiguous()) axes.clear();
    if (is_written || !skipped) {
      sums.places[sum_image] = view_of(places_.of(value_, axes), map_, loops);
      return;
    }
    const ir::View& view = *value_.as<ir::View>();
    const Place source = places_.of(value_.operand(0), axes);
    sums.places[sum_image] = view_of(view_of(source, view.map, view.shape), map_, loops);
    for (const int axis : *skipped) {
      Place coordinate = view_of(plan::positions_along({view.shape[axis]}, 0), {map_[axis]}, loops);
      coordinate.offset = view.map[axis].offset;
      sums.places.push_back(std::move(coordinate));
      sums.extents.push_back(source.axes[axis].size);
    }
  }

 private:
  std::optional<Order> skippable_axes(std::optional<Scalar> harmless) const {
    const ir::View& view = *value_.as<ir::View>();
    if (view.padding != harmless) return std::nullopt;
    Order padded;
    for (int axis = 0; axis < value_.rank(); ++axis) {
      if (same(view.map[axis].offset, 0) && same(view.shape[axis], value_.operand(0).size(axis))) continue;
      if (std::ranges::count(windows_, axis, &ir::Window::axis) == 0) return std::nullopt;
      padded.push_back(axis);
    }
    return padded.size() <= max_padded_axes ? std::optional(padded) : std::nullopt;
  }

  Placement& places_;
  Value value_;
  const ir::IndexMap& map_;
  std::vector<ir::Window> windows_;
};

// The loops that are longer than 1, by what has them.
struct Roles {
  Roles(const ir::Contract& contract, const Image& image) {
    for (int loop = 0; loop < contract.loops.count(); ++loop) {
      if (same(contract.loops.sizes[loop], 1)) continue;
      if (loop >= contract.loops.rank) {
        (image.is_tap(loop) ? taps : depth).push_back(loop);
      } else {
        (!mentions(contract.rhs, loop) ? rows : (mentions(contract.lhs, loop) ? groups : columns)).push_back(loop);
      }
    }
  }

  Order rows, columns, groups, taps, depth;
};

// Constant weights are packed once. The place that is returned steps only from matrix to matrix.
std::optional<Place> packed(PlanBuilder& builder, Place weights, const Sums& sums) {
  Place distinct = weights;
  for (const int loop : joined(sums.outer, sums.rows)) {
    if (same(weights.axes[loop].stride, 0)) distinct.axes[loop] = {};
  }
  if (!builder.is_constant(distinct)) return std::nullopt;
  const Kernels& kernels = builder.kernels();
  const auto nest = [&](const Order& loops) { return Binder{kernels}.nest({&distinct, 1}, loops); };
  const Loop columns = nest({sums.column})[0];
  const int64_t width = panel_width(kernels, columns.size);

  int64_t floats = iterations(nest(sums.reduced)) * round_up(columns.size, width);
  for (size_t number = sums.outer.size(); number-- > 0;) {
    const plan::Axis& axis = distinct.axes[sums.outer[number]];
    weights.axes[sums.outer[number]].stride = axis.is_single() ? 0 : floats;
    floats *= axis.size.example();
  }
  weights.offset = 0;
  weights.storage = builder.derive(
      distinct, format("panels of {} over {} {} {}", width, sums.outer, sums.reduced, sums.column),
      floats * sizeof(float), [&](const std::byte* first, std::byte* panels) {
        pack_panels(kernels, first, nest(sums.outer), nest(sums.reduced), columns, reinterpret_cast<float*>(panels));
      });
  return weights;
}

}  // namespace

Place plan_contract(Placement& places, Value value) {
  const auto* finished = value.as<FinishedContract>();
  const ir::Contract& contract = finished != nullptr ? finished->contract : *value.as<ir::Contract>();
  PlanBuilder& builder = places.builder();
  const Image image(places, value.operand(FinishedContract::a), contract.lhs, contract.loops);
  const Roles roles(contract, image);
  const bool slides = !image.windows().empty();
  const bool is_depthwise = slides && roles.columns.empty() && roles.depth.empty() && !roles.groups.empty() &&
                            roles.groups == infer_contraction(contract).batch;

  // One more loop, of size 1, stands in for the columns if there are none.
  ir::Shape loops = contract.loops.sizes;
  loops.emplace_back(1);
  Sums sums{.clamp = finished != nullptr ? finished->clamp : Clamp{}, .reduced = joined(roles.taps, roles.depth)};
  const Order& columns = is_depthwise ? roles.groups : roles.columns;
  sums.column = columns.empty() ? contract.loops.count() : columns.back();

  const Order channels = slides ? joined(roles.groups, roles.columns) : roles.columns;
  const Order order = with_innermost(places.wished_order(value), channels);
  for (const int loop : order) {
    if (loop != sums.column) (mentions(contract.rhs, loop) ? sums.outer : sums.rows).push_back(loop);
  }
  const Place result = builder.allocate(value.tensor_type(), order);
  const auto in_loops = [&](const Place& place) { return view_of(place, ir::identity_map(value.rank()), loops); };
  sums.places[sum_result] = result;
  for (const auto& [tensor, operand] : {std::pair{sum_scale, FinishedContract::scale},
                                        {sum_shift, FinishedContract::shift},
                                        {sum_addend, FinishedContract::addend}}) {
    if (const Value term = value.operand(operand))
      sums.places[tensor] = builder.contiguous(in_loops(places.of(term)), {sums.column});
  }

  const Scalar zero = Scalar::from_real(float32, 0);
  Place& weights = sums.places[sum_weights] =
      view_of(places.of(value.operand(FinishedContract::b)), contract.rhs, loops);
  if (is_depthwise) {
    weights = builder.contiguous(weights, {sums.column});
    image.give(sums, loops, roles.groups, zero);
    builder.add(window_step(sums, ScalarOp::mul));
    return result;
  }

  const ir::Dim depth = roles.depth.empty() ? 1 : loops[roles.depth.back()];
  std::optional<Place> panels;
  if (is_below(loops[sums.column], few_columns + 1) && !is_below(depth, 8)) {
    weights = builder.contiguous(weights, sums.reduced);
  } else if ((panels = packed(builder, weights, sums))) {
    weights = *panels;
  }
  // With few channels, writing the padding lets a whole row of the filter be one tap.
  const Order inner = slides && !roles.depth.empty() ? joined(roles.groups, roles.depth) : roles.depth;
  image.give(sums, loops, inner, is_below(depth, 16) && roles.groups.empty() ? std::nullopt : std::optional(zero));
  builder.add(product_step(sums, panels.has_value()));
  return result;
}

std::optional<Place> plan_pool(Placement& places, Value value) {
  const auto& [combiner, loops, map, gives_index] = *value.as<ir::Reduce>();
  const Image image(places, value.operand(0), map, loops);
  if (value.type() != float32 || image.windows().empty() ||
      (combiner != ir::Combiner::sum && combiner != ir::Combiner::max)) {
    return std::nullopt;
  }
  const Place seen = view_of(image.unpadded(), map, loops.sizes);
  Order order = order_of(seen);
  std::erase_if(order, [&, rank = loops.rank](int loop) { return loop >= rank; });
  // Small windows without padding are quicker to reduce where they lie than to transpose.
  const ir::Dim taps = product(std::span(loops.sizes).subspan(loops.rank));
  const bool is_worth_a_copy = !places.has_place(value.operand(0)) || !is_below(taps, 5);
  const auto channel = std::find_if(order.rbegin(), order.rend(), [&](int loop) {
    const plan::Axis& axis = seen.axes[loop];
    const bool fills_vectors =
        same(axis.stride, 1) ? !is_below(axis.size, 4) : is_worth_a_copy && !is_below(axis.size, 8);
    return fills_vectors && !axes_of(map, {loop}).empty();
  });
  if (channel == order.rend()) return std::nullopt;

  Sums sums{.rows = order, .column = *channel};
  std::erase(sums.rows, sums.column);
  for (int loop = loops.rank; loop < loops.count(); ++loop) sums.reduced.push_back(loop);
  Place result = places.builder().allocate(value.tensor_type(), with_innermost(order, {sums.column}));
  sums.places[sum_result] = result;
  image.give(sums, loops.sizes, {sums.column}, identity(combiner, float32));
  places.builder().add(window_step(sums, scalar_op(combiner)));
  return result;
}

}  // namespace weft::cpu
