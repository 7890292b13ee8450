#include "backends/cpu/compile/lhs.h"

#include <algorithm>
#include <ranges>

#include "ir/loop_roles.h"
#include "passes/convolutions.h"

namespace weft::cpu {

bool Lhs::is_tap(int loop) const { return std::ranges::count(windows_, loop, &ir::Window::filter_loop) > 0; }

Order Lhs::axes_of(const Order& loops) const {
  Order axes;
  for (const int loop : loops) {
    const auto found = std::ranges::find(map_, loop, &ir::IndexExpr::bare_loop);
    if (found != map_.end()) axes.push_back(static_cast<int>(found - map_.begin()));
  }
  return axes;
}

std::optional<Order> Lhs::skippable_axes(std::optional<Scalar> implicit_padding) const {
  Order padded;
  if (!is_padded()) return padded;
  const ir::View& view = *value_.as<ir::View>();
  if (view.padding != implicit_padding) return std::nullopt;
  for (int axis = 0; axis < value_.rank(); ++axis) {
    if (same(view.map[axis].offset, 0) && same(view.shape[axis], value_.operand(0).size(axis))) continue;
    if (std::ranges::count(windows_, axis, &ir::Window::axis) == 0) return std::nullopt;
    padded.push_back(axis);
  }
  return padded.size() <= max_padded_axes ? std::optional(padded) : std::nullopt;
}

Place Lhs::seen_from_loops(const Place& source) const {
  const auto* view = value_.as<ir::View>();
  return view_of(is_padded() ? view_of(source, view->map, view->shape) : source, map_, loops_);
}

void Lhs::give(Contraction& contraction, const Order& inner, std::optional<Scalar> implicit_padding) const {
  Order axes = axes_of(inner);
  const std::optional<Order> skipped = skippable_axes(implicit_padding);
  if (!skipped) {
    contraction.places[lhs_tensor] = view_of(places_.of(value_, axes), map_, loops_);
    return;
  }
  if (!axes.empty() && source().axes[axes.back()].is_contiguous()) axes.clear();
  const Place arranged = places_.of(is_padded() ? value_.operand(0) : value_, axes);
  contraction.places[lhs_tensor] = seen_from_loops(arranged);
  for (const int axis : *skipped) {
    Place coordinate = view_of(plan::positions_along({value_.size(axis)}, 0), {map_[axis]}, loops_);
    coordinate.offset = value_.as<ir::View>()->map[axis].offset;
    contraction.places.push_back(std::move(coordinate));
    contraction.extents.push_back(arranged.axes[axis].size);
  }
}

std::optional<PlanarShape> Lhs::give_planes(Contraction& contraction, Scalar padding, bool may_copy) const {
  const auto is_modest = [&](const ir::Window& window) {
    return window.stride <= 4 && window.dilation <= 32 && is_below(loops_[window.filter_loop], 256);
  };
  if (windows_.size() != 2 || !std::ranges::all_of(windows_, is_modest) || !skippable_axes(padding))
    return std::nullopt;
  const bool has_rows = same(source().axes[windows_[1].axis].stride, 1);
  if ((!has_rows && !may_copy) || is_below(loops_[windows_[1].image_loop], 12)) return std::nullopt;
  // Short rows leave vectors part empty, and each small plane has its overheads. So if windows overlap, many channels
  // of them repay being transposed, and of somewhat longer rows too while the image stays in the cache.
  constexpr int64_t cached_elements = 256 << 10;
  const int64_t lanes = places_.builder().kernels().lanes;
  const auto is_many_channels = [&](int loop) {
    return loop > 0 && has_axis(loop) && loops_[loop].is_static() && !is_below(loops_[loop], 2 * lanes);
  };
  const int64_t long_row = is_below(product(source().shape()), cached_elements) ? 3 * lanes : 3 * lanes / 2;
  const bool overlaps = !is_below(loops_[windows_[1].filter_loop], windows_[1].stride + 1);
  if (overlaps && is_below(loops_[windows_[1].image_loop], long_row) &&
      std::ranges::any_of(std::views::iota(0, windows_[0].image_loop), is_many_channels))
    return std::nullopt;
  const Place planes =
      has_rows ? source() : places_.of(is_padded() ? value_.operand(0) : value_, {windows_[0].axis, windows_[1].axis});
  if (!same(planes.axes[windows_[1].axis].stride, 1)) return std::nullopt;
  contraction.places[lhs_tensor] = seen_from_loops(planes);
  const auto along = [&](const ir::Window& window) {
    const plan::Axis& axis = planes.axes[window.axis];
    return PlanarAxis{window, is_padded() ? value_.as<ir::View>()->map[window.axis].offset : 0, axis.size, axis.stride};
  };
  return PlanarShape{along(windows_[0]), along(windows_[1])};
}

ContractLoops::ContractLoops(const ir::Contract& contract, const Lhs& lhs) : sizes(contract.loops.sizes) {
  for (int loop = 0; loop < contract.loops.count(); ++loop) {
    if (same(sizes[loop], 1)) continue;
    if (loop >= contract.loops.rank) {
      (lhs.is_tap(loop) ? taps : depth).push_back(loop);
    } else if (mentions(contract.rhs, loop)) {
      (mentions(contract.lhs, loop) ? groups : columns).push_back(loop);
    }
  }
  sizes.emplace_back(1);
  has_lane_per_group = !lhs.windows().empty() && columns.empty() && !groups.empty() &&
                       groups == infer_contraction(contract).batch &&
                       (depth.empty() || (is_below(size_of(depth), 9) && !is_below(size_of(groups), 8)));
  is_depthwise = passes::is_depthwise(contract);
  writes_padding = groups.empty() && is_below(innermost_depth(), 16) &&
                   (lhs.windows().empty() || lhs.windows().back().dilation == 1 || is_below(innermost_depth(), 4));
}

void assign_rows(Contraction& contraction, const ir::Contract& contract, const Order& order) {
  for (const int loop : without(order, {contraction.column}))
    (mentions(contract.rhs, loop) ? contraction.outer : contraction.rows).push_back(loop);
}

Order without(Order loops, const Order& unwanted) {
  std::erase_if(loops, [&](int loop) { return std::ranges::count(unwanted, loop) > 0; });
  return loops;
}

}  // namespace weft::cpu
