#include "backends/cpu/compile/placement.h"

#include <algorithm>

#include "backends/cpu/steps/copy.h"
#include "ir/primitives.h"

namespace weft::cpu {

Placement::Placement(PlanBuilder& builder, std::span<const ir::Node* const> nodes, std::span<const ir::Value> outputs)
    : builder_(builder) {
  for (const ir::Node* node : nodes) {
    for (const ir::Value operand : node->operands) {
      if (!operand) continue;
      const auto [entry, is_first] = readers_.emplace(operand, node);
      if (!is_first && entry->second != node) entry->second = nullptr;
    }
  }
  for (const ir::Value output : outputs) readers_[output] = nullptr;
}

Place Placement::of(ir::Value value, const Order& inner) {
  if (!has_place(value)) set(value, write_padded(value, inner));
  if (inner.empty()) return places_.at(value);
  const auto [entry, is_new] = arrangements_[value].try_emplace(inner);
  if (is_new) entry->second = builder_.contiguous(places_.at(value), inner);
  return entry->second;
}

// Fills the two ends of each axis in turn, and copies what is left.
Place Placement::write_padded(ir::Value view, const Order& inner) {
  const auto& [map, shape, padding] = *view.as<ir::View>();
  Place source = places_.at(view.operand(0));
  Place result = builder_.allocate(view.tensor_type(), plan::with_innermost(order_of(source), inner));
  const Place number = builder_.uniform(padding.value_or(Scalar()), {});
  const auto fill = [&](const Place& part) { builder_.add(copy_step(part, view_of(number, {}, part.shape()))); };
  Place rest = result;
  for (const int axis : order_of(result)) {
    const ir::Dim offset = map[axis].offset;
    if (same(offset, 0) && same(shape[axis], source.axes[axis].size)) continue;
    const ir::Dim before = same(offset, 0) ? 0 : min(max(-offset, 0), shape[axis]);
    const ir::Dim start = max(offset, 0);
    const ir::Dim count = max(min(shape[axis] - before, source.axes[axis].size - start), 0);
    fill(slice_of(rest, axis, 0, before));
    fill(slice_of(rest, axis, before + count, shape[axis] - before - count));
    rest = slice_of(rest, axis, before, count);
    source = slice_of(source, axis, start, count);
  }
  builder_.add(copy_step(rest, source));
  return result;
}

Order Placement::wished_order(ir::Value value) const {
  Order axes = plan::row_major(value.rank());  // For each axis of the value reached, that of the first.
  for (int distance = 0; distance < 8 && only_reader(value) != nullptr; ++distance) {
    value = ir::Value(*only_reader(value));
    if (value.as<ir::Map>() != nullptr) continue;
    const auto* view = value.as<ir::View>();
    const auto loops = view != nullptr ? as_permutation(view->map, value.rank()) : std::nullopt;
    if (!loops) break;
    const Order before = axes;
    for (size_t axis = 0; axis < before.size(); ++axis) axes[(*loops)[axis]] = before[axis];
  }
  return axes;
}

}  // namespace weft::cpu
