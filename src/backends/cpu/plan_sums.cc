#include "backends/cpu/plan_sums.h"

#include <algorithm>
#include <ranges>

#include "backends/cpu/image.h"
#include "backends/cpu/steps/product.h"
#include "backends/cpu/steps/window.h"
#include "backends/cpu/steps/winograd.h"
#include "backends/cpu/weight_packing.h"

namespace weft::cpu {
namespace {

using ir::Value;
using plan::with_innermost;

Order joined(Order first, const Order& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Order without(Order loops, const Order& unwanted) {
  std::erase_if(loops, [&](int loop) { return std::ranges::count(unwanted, loop) > 0; });
  return loops;
}

Order plane_of(const PlanarShape& shape) { return {shape.height.window.image_loop, shape.width.window.image_loop}; }

class ContractPlanner {
 public:
  ContractPlanner(Placement& places, Value value, const FinishedContract& finished, Precision precision)
      : places_(places),
        builder_(places.builder()),
        value_(value),
        contract_(finished.contract),
        precision_(precision),
        image_(places, value.operand(FinishedContract::a), contract_.lhs, contract_.loops),
        loops_(contract_.loops.sizes) {
    for (int loop = 0; loop < contract_.loops.count(); ++loop) {
      if (same(loops_[loop], 1)) continue;
      if (loop >= contract_.loops.rank) {
        (image_.is_tap(loop) ? taps_ : depth_).push_back(loop);
      } else if (mentions(contract_.rhs, loop)) {
        (mentions(contract_.lhs, loop) ? groups_ : columns_).push_back(loop);
      }
    }
    // One more loop, of size 1, stands in for the columns if there are none.
    loops_.emplace_back(1);
    sums_.column = columns_.empty() ? contract_.loops.count() : columns_.back();
    sums_.reduced = joined(taps_, depth_);
    sums_.clamp = finished.clamp;
    weights() = view_of(places.of(value.operand(FinishedContract::b)), contract_.rhs, loops_);
  }

  Place plan() && {
    // Channels-last suits a convolution only if a group has enough output channels to fill vectors.
    const bool is_narrow = is_below(loops_[sums_.column], (groups_.empty() ? few_columns : 16) + 1) && slides_alone();
    if (const std::optional<PlanarShape> shape = is_narrow ? image_.give_planes(sums_, zero_) : std::nullopt) {
      planar(*shape);
    } else if (slides() && columns_.empty() && depth_.empty() && !groups_.empty() &&
               groups_ == infer_contraction(contract_).batch) {
      depthwise();
    } else {
      product();
    }
    return sums_.places[sum_result];
  }

 private:
  Place& weights() { return sums_.places[sum_weights]; }
  bool slides() const { return !image_.windows().empty(); }
  // Whether the weights are the same at every position of the windows.
  bool slides_alone() const {
    return std::ranges::none_of(image_.windows(),
                                [&](const ir::Window& window) { return mentions(contract_.rhs, window.image_loop); });
  }

  // Allocates the result with the `inner` loops innermost, and finds the terms of its finish.
  void place_result(const Order& inner) {
    const Order order = with_innermost(places_.wished_order(value_), inner);
    for (const int loop : without(order, {sums_.column}))
      (mentions(contract_.rhs, loop) ? sums_.outer : sums_.rows).push_back(loop);
    sums_.places[sum_result] = builder_.allocate(value_.tensor_type(), order);
    for (const auto& [tensor, operand] : {std::pair{sum_scale, FinishedContract::scale},
                                          {sum_shift, FinishedContract::shift},
                                          {sum_addend, FinishedContract::addend}}) {
      const Value term = value_.operand(operand);
      if (!term) continue;
      const Place place = view_of(places_.of(term), ir::identity_map(value_.rank()), loops_);
      const int along = tensor == sum_addend && !inner.empty() ? inner.back() : sums_.column;
      sums_.places[tensor] = builder_.contiguous(place, {along});
    }
  }

  void planar(PlanarShape shape) {
    place_result(plane_of(shape));
    sums_.outer = without(joined(sums_.rows, sums_.outer), plane_of(shape));
    shape.depth = depth_;
    weights() = builder_.contiguous(weights(),
                                    joined(depth_, {shape.height.window.filter_loop, shape.width.window.filter_loop}));
    builder_.add(planar_step(sums_, shape, ScalarOp::mul));
  }

  void depthwise() {
    sums_.column = groups_.back();
    place_result(groups_);
    weights() = builder_.contiguous(weights(), {sums_.column});
    image_.give(sums_, groups_, zero_);
    builder_.add(window_step(sums_, ScalarOp::mul));
  }

  void product() {
    const Order channels = slides() ? joined(groups_, columns_) : columns_;
    place_result(columns_.empty() ? Order() : channels);
    const ir::Dim depth = depth_.empty() ? 1 : loops_[depth_.back()];
    // With few channels, writing the padding lets a whole row of the filter be one tap.
    const bool writes_padding = is_below(depth, 16) && groups_.empty();
    image_.give(sums_, slides() && !depth_.empty() ? joined(groups_, depth_) : depth_,
                writes_padding ? std::nullopt : std::optional(zero_));

    const std::optional<WinogradLoops> plane = winograd_loops();
    const int side = plane ? winograd_side(*plane) : 0;
    if (is_below(loops_[sums_.column], few_columns + 1) && !is_below(depth, 8)) {
      weights() = builder_.contiguous(weights(), sums_.reduced);
      builder_.add(product_step(sums_, false));
    } else if (pack_weights(builder_, sums_, side)) {
      builder_.add(plane && side > 0 ? winograd_step(sums_, *plane, side) : product_step(sums_, true));
    } else {
      builder_.add(product_step(sums_, false));
    }
  }

  // For a dense 3x3 convolution with unit strides and enough channels to repay the transforms.
  std::optional<WinogradLoops> winograd_loops() const {
    const std::vector<ir::Window>& windows = image_.windows();
    const auto is_wide = [&](const Order& channels) {
      return channels.size() == 1 && !is_below(loops_[channels[0]], 32);
    };
    const auto is_plain = [&](const ir::Window& window) {
      return window.stride == 1 && window.dilation == 1 && same(loops_[window.filter_loop], 3);
    };
    if (precision_ == Precision::strict || windows.size() != 2 || !std::ranges::all_of(windows, is_plain) ||
        !slides_alone() || !groups_.empty() || !is_wide(depth_) || !image_.has_axis(depth_[0]) || !is_wide(columns_) ||
        taps_ != Order{windows[0].filter_loop, windows[1].filter_loop}) {
      return std::nullopt;
    }
    return WinogradLoops{windows[0].image_loop, windows[1].image_loop, taps_[0], taps_[1], depth_[0]};
  }

  // Larger patches save more arithmetic but make the weights larger, so few patches are bound by reading those.
  // Gives 0 if even the smaller would be. Where sizes are free, many channels suggest a small image.
  int winograd_side(const WinogradLoops& plane) const {
    for (const int side : {4, 2}) {
      ir::Dim patches = 1;
      for (const int loop : sums_.rows)
        patches = patches * divide_up(loops_[loop], loop == plane.height || loop == plane.width ? side : 1);
      const bool seems_small = !patches.is_plain() && !is_below(loops_[plane.depth] * loops_[sums_.column], 1 << 17);
      if (!is_below(patches, 12) && (side == 2 || !seems_small)) return side;
    }
    return 0;
  }

  Placement& places_;
  PlanBuilder& builder_;
  Value value_;
  const ir::Contract& contract_;
  Precision precision_;
  Image image_;
  ir::Shape loops_;
  Scalar zero_ = Scalar::from_real(float32, 0);
  Sums sums_;
  // The loops that are longer than 1.
  Order columns_;  // Of the result and the weights.
  Order groups_;   // Of the result and both operands.
  Order taps_;     // Reduced, in a window.
  Order depth_;    // Reduced otherwise.
};

}  // namespace

Place plan_contract(Placement& places, Value value, Precision precision) {
  const auto* given = value.as<FinishedContract>();
  const FinishedContract finished = given != nullptr ? *given : FinishedContract{*value.as<ir::Contract>()};
  return ContractPlanner(places, value, finished, precision).plan();
}

std::optional<Place> plan_pool(Placement& places, Value value) {
  const ir::Reduce& reduce = *value.as<ir::Reduce>();
  const ir::Loops& loops = reduce.loops;
  const Image image(places, value.operand(0), reduce.map, loops);
  const ScalarOp op = scalar_op(reduce.combiner);
  if (value.type() != float32 || image.windows().empty() || (op != ScalarOp::add && op != ScalarOp::max))
    return std::nullopt;

  const Place seen = view_of(image.source(), reduce.map, loops.sizes);
  Sums sums{.column = loops.count(), .reduced = without(plan::row_major(loops.count()), plan::row_major(loops.rank))};
  const Order order = without(order_of(seen), sums.reduced);
  const auto allocate = [&](const Order& inner) {
    sums.places[sum_result] = places.builder().allocate(value.tensor_type(), with_innermost(order, inner));
    return without(order, inner);
  };
  const Scalar padding = identity(reduce.combiner, float32);
  if (const std::optional<PlanarShape> shape =
          sums.reduced.size() == 2 ? image.give_planes(sums, padding) : std::nullopt) {
    sums.outer = allocate(plane_of(*shape));
    places.builder().add(planar_step(sums, *shape, op));
    return sums.places[sum_result];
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
  return sums.places[sum_result];
}

}  // namespace weft::cpu
