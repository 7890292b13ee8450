#include "passes/slices.h"

#include <algorithm>

#include "ir/build.h"

namespace weft::passes {
namespace {

using ir::Value;

// Nothing if the loop runs through a window, or is one of the weights', whose packing all traces share.
Value slice_along_loop(Value operand, const ir::IndexMap& map, int loop, ir::Dim position) {
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (std::ranges::count(map[axis].terms, loop, &ir::Term::loop) == 0) continue;
    if (!map[axis].bare_loop() || !operand.depends_on_data()) return {};
    operand = slice(operand, axis, position, 1);
  }
  return operand;
}

// slice(value, axis, position, 1), from slices of the operands.
Value computed_at(Value value, int axis, ir::Dim position) {
  if (const auto* whole = value.as<ir::Contract>()) {
    ir::Contract part = *whole;
    part.loops.sizes[axis] = 1;
    const Value lhs = slice_along_loop(value.operand(0), part.lhs, axis, position);
    const Value rhs = slice_along_loop(value.operand(1), part.rhs, axis, position);
    return lhs && rhs ? ir::apply(std::move(part), {lhs, rhs}) : Value();
  }
  const auto* whole = value.as<ir::Map>();
  if (whole == nullptr || whole->expression.contains(ir::ScalarOp::index)) return {};
  ir::Map part = *whole;
  part.shape[axis] = 1;
  std::vector<Value> operands = value.node().operands;
  for (Value& operand : operands) operand = slice(operand, axis, position, 1);
  return ir::apply(std::move(part), std::move(operands));
}

// Whether a contraction would be spared: it is the value, or is behind a few maps that each have one reader.
bool leads_to_contraction(Value value, const ir::Uses& uses, int depth = 4) {
  if (!uses.is_single(value) || !value.depends_on_data()) return false;
  if (value.as<ir::Contract>() != nullptr) return true;
  return value.as<ir::Map>() != nullptr && depth > 0 && std::ranges::any_of(value.node().operands, [&](Value operand) {
           return leads_to_contraction(operand, uses, depth - 1);
         });
}

// A view of constants at one position along the axis that joins them.
Value from_one_part(const ir::View& view, Value joined) {
  const int axis = joined.as<ir::Concat>()->axis;
  ir::IndexMap map = view.map;
  const auto is_single = [&](const ir::Term& term) { return same(view.shape[term.loop], 1); };
  if (!map[axis].offset.is_static() || !std::ranges::all_of(map[axis].terms, is_single)) return {};
  for (const Value part : joined.node().operands) {
    if (map[axis].offset >= 0 && map[axis].offset < part.size(axis)) return ir::view(part, std::move(map), view.shape);
    map[axis].offset = map[axis].offset - part.size(axis);
  }
  return {};
}

Value hoist(Value value, const ir::Uses& uses) {
  const auto* view = value.as<ir::View>();
  if (view == nullptr || view->padding) return {};
  if (value.is_constant() && value.operand(0).as<ir::Concat>() != nullptr)
    return from_one_part(*view, value.operand(0));
  if (!leads_to_contraction(value.operand(0), uses)) return {};
  const Value source = value.operand(0);
  for (int axis = 0; axis < source.rank(); ++axis) {
    const auto is_single = [&](const ir::Term& term) { return same(view->shape[term.loop], 1); };
    if (same(source.size(axis), 1) || !std::ranges::all_of(view->map[axis].terms, is_single)) continue;
    // An empty view may point past its source's end.
    const ir::Dim position = view->map[axis].offset;
    if (!(position >= 0 && position < source.size(axis))) continue;
    const Value part = computed_at(source, axis, position);
    if (!part) continue;
    ir::IndexMap map = view->map;
    map[axis].offset = 0;
    return ir::view(part, std::move(map), view->shape);
  }
  return {};
}

}  // namespace

const ir::Rule hoist_slices{"hoist_slices", hoist};

}  // namespace weft::passes
