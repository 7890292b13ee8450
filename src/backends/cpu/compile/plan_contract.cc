#include "backends/cpu/compile/plan_contract.h"

#include <algorithm>
#include <ranges>

#include "backends/cpu/compile/lhs.h"
#include "backends/cpu/compile/plan_epilogue.h"
#include "backends/cpu/compile/plan_winograd.h"
#include "backends/cpu/compile/weight_packing.h"
#include "backends/cpu/gemm/gemm.h"
#include "backends/cpu/kernels/gemm/kernel.h"
#include "backends/cpu/steps/windows.h"
#include "base/error.h"
#include "base/vectors.h"
#include "ir/loop_roles.h"
#include "passes/convolutions.h"
#include "passes/epilogues.h"
#include "passes/storage_types.h"

namespace weft::cpu {
namespace {

using ir::Value;
using plan::with_innermost;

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
      if (sums_.as<passes::RotatingContract>() != nullptr) {
        depthwise(true);
      } else {
        weights().type == float32 ? float32_contraction() : mixed_precision();
      }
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
    // Channels-last suits a convolution only if a group has enough output channels to fill vectors, and a last layer
    // only if its arithmetic outweighs transposing the result.
    const int64_t few = std::max<int64_t>(few_columns, builder_.kernels().lanes / 2);
    const bool is_light = is_below(loops_.size_of(contraction_.reduced), 65) && places_.leads_to_output(result_);
    const bool suits_planes = (is_below(loops_.sizes[contraction_.column], few + 1) || is_light) && slides_alone() &&
                              sums_.operand(0).type() == float32;
    // Dot products along many channels need no copy.
    const bool is_worth_a_copy = loops_.groups.empty() && !is_below(loops_.size_of(loops_.taps), 9) &&
                                 is_below(loops_.sizes[contraction_.column], few + 1) &&
                                 (is_below(loops_.innermost_depth(), 4 * builder_.kernels().lanes) ||
                                  !is_below(loops_.sizes[contraction_.column], few_columns + 1));
    if (const std::optional<PlanarShape> shape =
            suits_planes ? lhs_.give_planes(contraction_, zero_, is_worth_a_copy) : std::nullopt) {
      return planar(*shape);
    }
    ensure(loops_.has_lane_per_group || sums_.operand(0).type() == float32, "only a depthwise step widens its image");
    loops_.has_lane_per_group ? depthwise(false) : float32_gemm();
  }

  void planar(PlanarShape shape) {
    const Order order = sort_loops(shape.plane());
    contraction_.outer = without(joined(contraction_.rows, contraction_.outer), shape.plane());
    contraction_.rows = shape.plane();
    epilogue_.attach(contraction_, loops_.sizes, order, {.lane = shape.width.window.image_loop});
    shape.depth = loops_.depth;
    weights() = builder_.contiguous(
        weights(), joined(loops_.depth, {shape.height.window.filter_loop, shape.width.window.filter_loop}));
    builder_.add(planar_step(contraction_, shape, ScalarOp::mul));
  }

  void depthwise(bool rotates) {
    contraction_.column = loops_.groups.back();
    epilogue_.attach(contraction_, loops_.sizes, sort_loops(loops_.groups), {contraction_.column, true, true, true});
    weights() = builder_.contiguous(weights(), {contraction_.column});
    lhs_.give(contraction_, loops_.groups, zero_.cast(sums_.operand(0).type()));
    builder_.add(window_step(contraction_, ScalarOp::mul, rotates));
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
    // A filter over one channel has its run of terms along the last tap.
    const bool runs_along_tap = loops_.depth.empty() && !loops_.taps.empty() && loops_.writes_padding &&
                                same(contraction_.places[lhs_tensor].axes[loops_.taps.back()].stride, 1);
    const ir::Dim run = runs_along_tap ? loops_.sizes[loops_.taps.back()] : loops_.innermost_depth();
    if (is_below(loops_.sizes[contraction_.column], few_columns + 1) &&
        !is_below(loops_.size_of(contraction_.reduced), 12 * loops_.sizes[contraction_.column].example()) &&
        !is_below(run, 8)) {
      weights() = builder_.contiguous(weights(), contraction_.reduced);  // For dot products.
    } else {
      const auto is_dilated = [](const ir::Window& window) { return window.dilation > 1; };
      gemm_.may_pair = precision_ != Precision::strict && choices_.allows("pair_terms") &&
                       std::ranges::none_of(lhs_.windows(), is_dilated);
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
    epilogue_.attach(contraction_, loops_.sizes, order,
                     {contraction_.column, gemm_.layout->has_head(), true, gemm_.layout->has_bfloat16_head});
    // Bytes are padded with their zero point.
    if (const std::optional<Scalar> padding = lhs_.padding(); padding && a == uint8)
      gemm_.padding = static_cast<uint8_t>(padding->integer());
    give_gemm_lhs(a == uint8 ? lhs_.padding() : zero_.cast(a));
    if (gemm_.layout->winograd != nullptr && choices_.allows("winograd") && slides_alone()) {
      const std::optional<WinogradPlan> plan =
          plan_integer_winograd(loops_, lhs_, contraction_.rows, *gemm_.layout->winograd);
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

}  // namespace weft::cpu
