#include "backends/cpu/compile/plan_contract.h"

#include <algorithm>
#include <ranges>

#include "backends/cpu/compile/lhs.h"
#include "backends/cpu/compile/plan_epilogue.h"
#include "backends/cpu/compile/weight_packing.h"
#include "backends/cpu/gemm/gemm.h"
#include "backends/cpu/kernels/gemm/integer_winograd.h"
#include "backends/cpu/kernels/gemm/kernel.h"
#include "backends/cpu/steps/windows.h"
#include "base/error.h"
#include "base/vectors.h"
#include "ir/loop_roles.h"
#include "passes/byte_tables.h"
#include "passes/epilogues.h"
#include "passes/storage_types.h"

namespace weft::cpu {
namespace {

using ir::Value;
using plan::with_innermost;

// The last window that has 3 or 5 taps and a stride of 1, and the one before it if that is alike.
std::vector<ir::Window> dense_windows(const ContractLoops& loops, const Lhs& lhs) {
  std::vector<ir::Window> windows;
  for (const ir::Window& window : std::views::reverse(lhs.windows())) {
    const ir::Dim taps = loops.sizes[window.filter_loop];
    const bool suits =
        windows.empty() ? same(taps, 3) || same(taps, 5) : same(taps, loops.sizes[windows[0].filter_loop]);
    if (suits && window.stride == 1 && windows.size() < 2) windows.insert(windows.begin(), window);
  }
  return windows;
}

// The largest patch first.
std::vector<WinogradShape> shapes_for(ir::Dim taps, size_t windows) {
  const auto shape = [&](WinogradSide side) { return WinogradShape{windows == 2 ? side : WinogradSide{}, side}; };
  if (same(taps, 5)) return {shape({2, 5})};
  if (!same(taps, 3)) return {};
  return windows == 2 ? std::vector{shape({4, 3}), shape({2, 3})} : std::vector{shape({4, 3})};
}

// Whether a convolution gains from Winograd's method, and with what patches. Its weights are the same at every
// position, and `rows` are the result's loops that they lack.
std::optional<WinogradPlan> plan_winograd(const ContractLoops& loops, const Lhs& lhs, const Order& rows,
                                          const Kernels& kernels) {
  // Fewer channels than these would not repay the transforms. Groups gain sooner, since their direct gemms are slow.
  const int64_t fewest = loops.groups.empty() ? 16 : 8;
  const auto is_wide = [&](const Order& channels) {
    return channels.size() == 1 && !is_below(loops.sizes[channels[0]], fewest);
  };
  const std::vector<ir::Window> windows = dense_windows(loops, lhs);
  Order slices = loops.taps;
  for (const ir::Window& window : windows) std::erase(slices, window.filter_loop);
  if (windows.empty() || loops.groups.size() > 1 || !is_wide(loops.depth) || !lhs.has_axis(loops.depth[0]) ||
      !is_wide(loops.columns) || !is_below(loops.size_of(slices), WinogradPlan::max_slices + 1)) {
    return std::nullopt;
  }
  const ir::Dim matrix = loops.size_of(loops.depth) * loops.size_of(loops.columns);
  const ir::Dim taps = loops.size_of(without(loops.taps, slices));
  if (is_below(matrix * taps, (loops.groups.empty() ? 36 : 9) * kernels.lanes * kernels.lanes)) return std::nullopt;

  // Larger patches save more arithmetic but make the weights larger, so few patches are bound by reading those. Where
  // sizes are dynamic, many channels suggest a small image.
  // Processors with a matrix unit read memory slowly, and have a faster way of computing directly.
  const int64_t fewest_patches = std::ranges::any_of(kernels.gemms, &GemmKernel::is_matrix_unit) ? 32 : 12;
  const std::vector<WinogradShape> shapes = shapes_for(loops.sizes[windows[0].filter_loop], windows.size());
  for (const WinogradShape& shape : shapes) {
    ir::Dim patches = 1;
    ir::Dim terms = 1;  // That the direct method would not skip as padding.
    int64_t widest = 1;
    for (const int loop : rows) {
      const auto window = std::ranges::find(windows, loop, &ir::Window::image_loop);
      const ir::Dim size = loops.sizes[loop];
      const auto [outputs, count] = window != windows.end() ? shape.across : WinogradSide{};
      const int64_t dilation = window != windows.end() ? window->dilation : 1;
      patches = patches * (size / (outputs * dilation) * dilation + min(size % (outputs * dilation), dilation));
      ir::Dim inside = 0;
      for (int tap = -count / 2; tap <= count / 2 && size.is_static(); ++tap)
        inside = inside + max(size - std::abs(tap) * dilation, 0);
      terms = terms * inside;
      widest = std::max(widest, dilation);
    }
    // A wide dilation leaves patches half empty.
    const bool saves =
        widest == 1 || (patches.is_static() ? (4 * patches * shape.points() < 3 * terms).is_certain() : widest <= 6);
    const bool seems_small = !patches.is_static() && !is_below(matrix, 1 << 17);
    if (saves && !is_below(patches, loops.groups.empty() ? fewest_patches : 4) &&
        (&shape == &shapes.back() || !seems_small)) {
      return WinogradPlan{shape, windows, slices, loops.depth[0]};
    }
  }
  return std::nullopt;
}

// The same for bytes, which have one size of patch. Its transformed weights are eight times as large as the filters.
std::optional<WinogradPlan> plan_integer_winograd(const ContractLoops& loops, const Lhs& lhs, const Order& rows) {
  constexpr int64_t fewest_patches = 9;
  constexpr WinogradShape shape = IntegerWinograd::shape;
  const std::vector<ir::Window> windows = dense_windows(loops, lhs);
  const auto is_plain = [&](const ir::Window& window) {
    return window.dilation == 1 && same(loops.sizes[window.filter_loop], shape.across.taps);
  };
  if (windows.size() != 2 || loops.taps.size() != 2 || !std::ranges::all_of(windows, is_plain) ||
      !loops.groups.empty() || loops.depth.size() != 1 || loops.columns.size() != 1 || !lhs.has_axis(loops.depth[0]) ||
      is_below(loops.size_of(loops.depth), IntegerWinograd::least_channels) ||
      !is_below(loops.size_of(loops.depth), IntegerWinograd::most_channels + 1) ||
      is_below(loops.size_of(loops.columns), 16)) {
    return std::nullopt;
  }
  ir::Dim patches = 1;
  for (const int loop : rows) {
    const bool slides = std::ranges::count(windows, loop, &ir::Window::image_loop) > 0;
    patches = patches * divide_up(loops.sizes[loop], slides ? shape.across.outputs : 1);
  }
  if (is_below(patches, fewest_patches)) return std::nullopt;
  return WinogradPlan{.shape = shape, .windows = windows, .depth = loops.depth[0]};
}

Order plane_of(const PlanarShape& shape) { return {shape.height.window.image_loop, shape.width.window.image_loop}; }

class ContractPlanner {
 public:
  ContractPlanner(Placement& places, Value sums, Value result, const Choices& choices)
      : places_(places),
        builder_(places.builder()),
        sums_(sums),
        result_(result),
        contract_(*passes::as_gemm(sums)),
        choices_(choices),
        precision_(choices.precision_of(sums.node())),
        lhs_(places, sums.operand(0), contract_.lhs, contract_.loops),
        loops_(contract_, lhs_),
        epilogue_(places, sums, result, choices) {
    contraction_.column = loops_.column();
    contraction_.reduced = joined(loops_.taps, loops_.depth);
    gemm_.precision = choices.allows("split_floats") ? precision_ : Precision::strict;
  }

  Place plan() && {
    if (const auto* op = sums_.as<passes::WeightOnlyContract>()) {
      weight_only(*op);
    } else {
      weights() = view_of(places_.of(sums_.operand(1)), contract_.rhs, loops_.sizes);
      weights().type == float32 ? float32_contraction() : mixed_precision();
    }
    return epilogue_.finish(contraction_);
  }

 private:
  Place& weights() { return contraction_.places[rhs_tensor]; }
  bool slides() const { return !lhs_.windows().empty(); }
  // Whether the weights are the same at every position of the windows.
  bool slides_alone() const {
    return std::ranges::none_of(lhs_.windows(),
                                [&](const ir::Window& window) { return mentions(contract_.rhs, window.image_loop); });
  }

  // Sorts the result's loops for a layout in which the `inner` ones are innermost, and gives that layout.
  Order sort_loops(const Order& inner) {
    Order order = with_innermost(places_.wished_order(result_), inner);
    assign_rows(contraction_, contract_, order);
    return order;
  }

  // A convolution's result is channels-last.
  Order sort_gemm_loops() {
    if (loops_.columns.empty()) return sort_loops({});
    return sort_loops(slides() ? joined(loops_.groups, loops_.columns) : loops_.columns);
  }

  // The lhs is contiguous along K. Padding that equals `implicit_padding` is read through the indirection table.
  void give_gemm_lhs(std::optional<Scalar> implicit_padding) {
    const bool has_channels = slides() && (loops_.is_depthwise || !loops_.depth.empty());
    lhs_.give(contraction_, has_channels ? joined(loops_.groups, loops_.depth) : loops_.depth,
              loops_.writes_padding ? std::nullopt : implicit_padding);
  }

  void use_layout(DataType a, DataType b, GemmForm form = GemmForm::panels) {
    gemm_.layout = find_gemm(builder_.kernels(), a, b, form);
    ensure(gemm_.layout != nullptr, "there is a gemm kernel for the storage types that were chosen");
  }

  void float32_contraction() {
    // Channels-last suits a convolution only if a group has enough output channels to fill vectors.
    const int64_t few = std::max<int64_t>(few_columns, builder_.kernels().lanes / 2);
    const bool has_few_channels = is_below(loops_.sizes[contraction_.column], few + 1) && slides_alone();
    const bool is_worth_a_copy = loops_.groups.empty() && !is_below(loops_.size_of(loops_.taps), 9);
    if (const std::optional<PlanarShape> shape =
            has_few_channels ? lhs_.give_planes(contraction_, zero_, is_worth_a_copy) : std::nullopt) {
      return planar(*shape);
    }
    loops_.has_lane_per_group ? depthwise() : float32_gemm();
  }

  void planar(PlanarShape shape) {
    const Order order = sort_loops(plane_of(shape));
    contraction_.outer = without(joined(contraction_.rows, contraction_.outer), plane_of(shape));
    contraction_.rows = plane_of(shape);
    epilogue_.attach(contraction_, loops_.sizes, order,
                     {.lane = shape.width.window.image_loop, .why_no_tail = "a planar step takes only the head"});
    shape.depth = loops_.depth;
    weights() = builder_.contiguous(
        weights(), joined(loops_.depth, {shape.height.window.filter_loop, shape.width.window.filter_loop}));
    builder_.add(planar_step(contraction_, shape, ScalarOp::mul));
  }

  void depthwise() {
    contraction_.column = loops_.groups.back();
    epilogue_.attach(contraction_, loops_.sizes, sort_loops(loops_.groups), {.lane = contraction_.column});
    weights() = builder_.contiguous(weights(), {contraction_.column});
    lhs_.give(contraction_, loops_.groups, zero_);
    builder_.add(window_step(contraction_, ScalarOp::mul));
  }

  void float32_gemm() {
    const Order order = sort_gemm_loops();
    std::optional<WinogradPlan> winograd = choices_.allows("winograd") && slides_alone()
                                               ? plan_winograd(loops_, lhs_, contraction_.rows, builder_.kernels())
                                               : std::nullopt;
    if (winograd && precision_ == Precision::strict) {
      ir::decline(sums_, "winograd", "its rounding must be the model's own");
      winograd.reset();
    }
    epilogue_.attach(contraction_, loops_.sizes, order, {contraction_.column, true, !winograd});
    give_gemm_lhs(zero_);
    const auto follows_the_last = [&](int group) {
      return same(contraction_.places[lhs_tensor].axes[group].stride, loops_.innermost_depth());
    };
    if (winograd && std::ranges::all_of(loops_.groups, follows_the_last)) {
      if (std::optional<Step> step = pack_for_winograd(builder_, contraction_, *winograd))
        return builder_.add(*std::move(step));
      ir::decline(sums_, "winograd", "the filters are not constants, or seem designed and not trained");
    }

    use_layout(float32, float32);
    const auto is_dilated = [](const ir::Window& window) { return window.dilation > 1; };
    gemm_.may_pair = precision_ != Precision::strict && choices_.allows("pair_terms") &&
                     std::ranges::none_of(lhs_.windows(), is_dilated);
    // A filter over one channel has its run of terms along the last tap.
    const bool runs_along_tap = loops_.depth.empty() && !loops_.taps.empty() && loops_.writes_padding &&
                                same(contraction_.places[lhs_tensor].axes[loops_.taps.back()].stride, 1);
    const ir::Dim run = runs_along_tap ? loops_.sizes[loops_.taps.back()] : loops_.innermost_depth();
    if (is_below(loops_.sizes[contraction_.column], few_columns + 1) && !is_below(run, 8)) {
      weights() = builder_.contiguous(weights(), contraction_.reduced);  // For dot products.
    } else {
      pack_weights(builder_, gemm_);
    }
    builder_.add(gemm_step(gemm_));
  }

  // int8, bfloat16, float64, or float32 by narrower floats.
  void mixed_precision() {
    const DataType a = sums_.operand(0).type();
    ensure(bit_width(weights().type) >= 8, "4-bit weights come in pairs, as a WeightOnlyContract has them");
    use_layout(a, weights().type, loops_.is_depthwise ? GemmForm::depthwise : GemmForm::panels);
    if (loops_.is_depthwise) contraction_.column = loops_.groups.back();
    const Order order = loops_.is_depthwise ? sort_loops(loops_.groups) : sort_gemm_loops();
    epilogue_.attach(contraction_, loops_.sizes, order, {contraction_.column, a == float32, true});
    // Bytes are padded with their zero point.
    if (const std::optional<Scalar> padding = lhs_.padding(); padding && a == uint8)
      gemm_.padding = static_cast<uint8_t>(padding->integer());
    give_gemm_lhs(a == uint8 ? lhs_.padding() : zero_.cast(a));
    if (gemm_.layout->winograd != nullptr && choices_.allows("winograd") && slides_alone()) {
      const std::optional<WinogradPlan> plan = plan_integer_winograd(loops_, lhs_, contraction_.rows);
      if (std::optional<Step> step = plan ? pack_for_integer_winograd(builder_, gemm_, *plan) : std::nullopt)
        return builder_.add(*std::move(step));
    }
    if (gemm_.layout->kr > 1 || a == float64) gemm_.run = contiguous_run();
    pack_weights(builder_, gemm_);
    builder_.add(gemm_step(gemm_));
  }

  // As many of the innermost reduced loops as the lhs has in one run, which no edge of the image crosses.
  Order contiguous_run() const {
    Order run;
    ir::Dim length = 1;
    for (const int loop : std::views::reverse(contraction_.reduced)) {
      const plan::Axis& axis = contraction_.places[lhs_tensor].axes[loop];
      const auto varies = [&](const Place& coordinate) { return !same(coordinate.axes[loop].stride, 0); };
      if (!same(axis.stride, length) ||
          std::ranges::any_of(contraction_.places | std::views::drop(first_coordinate), varies))
        break;
      run.insert(run.begin(), loop);
      length = length * axis.size;
    }
    return run;
  }

  void weight_only(const passes::WeightOnlyContract& op) {
    use_layout(float32, op.bits == 4 ? uint4 : uint8);
    epilogue_.attach(contraction_, loops_.sizes, sort_loops(loops_.columns), {contraction_.column, true, true});
    lhs_.give(contraction_, contraction_.reduced, std::nullopt);
    pack_weight_only(builder_, sums_, gemm_);
    builder_.add(gemm_step(gemm_));
  }

  Placement& places_;
  PlanBuilder& builder_;
  Value sums_;
  Value result_;
  const ir::Contract& contract_;
  const Choices& choices_;
  Precision precision_;
  Lhs lhs_;
  ContractLoops loops_;
  EpiloguePlanner epilogue_;
  Scalar zero_ = Scalar::from_real(float32, 0);
  Gemm gemm_;
  Contraction& contraction_ = gemm_.contraction;
};

}  // namespace

Place plan_contract(Placement& places, Value sums, Value result, const Choices& choices) {
  return ContractPlanner(places, sums, result, choices).plan();
}

std::optional<Place> plan_pool(Placement& places, Value value) {
  const ir::Reduce& reduce = *value.as<ir::Reduce>();
  const ir::Loops& loops = reduce.loops;
  const Lhs lhs(places, value.operand(0), reduce.map, loops);
  const ScalarOp op = scalar_op(reduce.combiner);
  const bool is_float32 = value.type() == float32;
  const bool pools_bytes = passes::byte_types.contains(value.type()) && op == ScalarOp::max;
  if ((!is_float32 && !pools_bytes) || lhs.windows().empty() || (op != ScalarOp::add && op != ScalarOp::max))
    return std::nullopt;

  const Place seen = view_of(lhs.source(), reduce.map, loops.sizes);
  Contraction contraction{.column = loops.count(),
                          .reduced = without(plan::row_major(loops.count()), plan::row_major(loops.rank))};
  const Order order = without(order_of(seen), contraction.reduced);
  const auto allocate = [&](const Order& inner) {
    contraction.places[result_tensor] = places.allocate(value, with_innermost(order, inner));
    return without(order, inner);
  };
  const Scalar padding = identity(reduce.combiner, value.type());
  if (const std::optional<PlanarShape> shape =
          is_float32 && contraction.reduced.size() == 2 ? lhs.give_planes(contraction, padding, false) : std::nullopt) {
    contraction.outer = allocate(plane_of(*shape));
    places.builder().add(planar_step(contraction, *shape, op));
    return contraction.places[result_tensor];
  }

  // Small windows without padding are quicker to reduce where they lie than to transpose.
  const bool is_worth_a_copy = lhs.is_padded() || !is_below(product(std::span(loops.sizes).subspan(loops.rank)), 5);
  const auto outwards = std::views::reverse(order);
  const auto channel = std::ranges::find_if(outwards, [&](int loop) {
    const plan::Axis& axis = seen.axes[loop];
    return lhs.has_axis(loop) &&
           (same(axis.stride, 1) ? !is_below(axis.size, 4) : is_worth_a_copy && !is_below(axis.size, 8));
  });
  if (channel == outwards.end()) return std::nullopt;
  contraction.column = *channel;
  contraction.rows = allocate({contraction.column});
  lhs.give(contraction, {contraction.column}, padding);
  places.builder().add(window_step(contraction, op));
  return contraction.places[result_tensor];
}

}  // namespace weft::cpu
