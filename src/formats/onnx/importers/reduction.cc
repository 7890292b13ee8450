// Operators that combine elements along axes.
#include "ops/reduction.h"

#include "formats/onnx/importers/common.h"
#include "ops/shaping.h"

namespace weft::onnx {
namespace {

using ops::Reduction;

Importer reduction(Reduction kind) {
  return [=](Call& call) {
    const Value x = call.input(0);
    const Shape given = call.sizes(1, kind == Reduction::sum ? 13 : 18, "axes").value_or(Shape());
    const bool none_if_empty = call.flag("noop_with_empty_axes");
    const Axes axes = given.empty() && !none_if_empty ? axis_range(0, x.rank()) : resolve_axes(given, x.rank());
    const bool needs_floats = kind == Reduction::l2 || kind == Reduction::log_sum || kind == Reduction::log_sum_exp;
    const Value terms = needs_floats && integer_types.contains(x.type()) ? cast(x, float64) : x;
    return cast(ir::apply(ops::Reduce{kind, axes, call.flag("keepdims", true)}, {terms}), x.type());
  };
}

// The last argmax is the first of the reversed axis.
Importer position_of(ops::Extreme extreme) {
  return [=](Call& call) {
    const Value x = call.input(0);
    const int axis = resolve_axis(call.integer("axis", 0), x.rank());
    const ops::ArgMinMax op{extreme, axis, call.flag("keepdims", true), int64};
    if (!call.flag("select_last_index")) return ir::apply(op, {x});
    const Value from_end = ir::apply(op, {ir::apply(ops::Reverse{Axes{axis}}, {x})});
    return ops::size_like(from_end, x.size(axis) - 1) - from_end;
  };
}

Importer cumulative(ir::Combiner combiner) {
  return [=](Call& call) {
    const Value x = call.input(0, number_types);
    call.scalar_input(1);
    const int axis = resolve_axes(call.sizes(1), x.rank())[0];
    return apply_widened(ir::Scan{combiner, axis, call.flag("exclusive"), call.flag("reverse")}, {x});
  };
}

// ln(e^a + e^b), arranged so that the exponent is never positive and infinities never cancel.
Value log_add_exp(Value a, Value b) {
  const Value gap = select(is_equal(a, b), 0.0, map(ScalarOp::abs, a - b));
  return max(a, b) + map(ScalarOp::log1p, map(ScalarOp::exp, -gap));
}

// Each round doubles how far back an element has looked.
Results log_cum_sum_exp(Call& call) {
  Value x = widened(call.input(0, float_types));
  const int axis = resolve_axis(call.integer("axis", 0), x.rank());
  const Shape none(x.rank());
  for (int64_t reach = 1; reach < x.size(axis); reach *= 2) {
    x = log_add_exp(x,
                    pad(x, splice(none, axis, 1, {reach}), splice(none, axis, 1, {-reach}), Scalar::lowest(x.type())));
  }
  return cast(x, call.input(0).type());
}

}  // namespace

Family reduction_importers() {
  return {
      {"ArgMax", position_of(ops::Extreme::max)},
      {"ArgMin", position_of(ops::Extreme::min)},
      {"CumProd", cumulative(ir::Combiner::product)},
      {"CumSum", cumulative(ir::Combiner::sum)},
      {"LogCumSumExp", log_cum_sum_exp},
      {"ReduceL1", reduction(Reduction::l1)},
      {"ReduceL2", reduction(Reduction::l2)},
      {"ReduceLogSum", reduction(Reduction::log_sum)},
      {"ReduceLogSumExp", reduction(Reduction::log_sum_exp)},
      {"ReduceMax", reduction(Reduction::max)},
      {"ReduceMean", reduction(Reduction::mean)},
      {"ReduceMin", reduction(Reduction::min)},
      {"ReduceProd", reduction(Reduction::product)},
      {"ReduceSum", reduction(Reduction::sum)},
      {"ReduceSumSquare", reduction(Reduction::sum_square)},
  };
}

}  // namespace weft::onnx
