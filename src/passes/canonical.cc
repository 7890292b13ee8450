#include "passes/canonical.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "ir/build.h"
#include "ir/primitives.h"
#include "ir/range_check.h"
#include "ir/rewrite.h"
#include "passes/decompose.h"

namespace weft::passes {
namespace {

using ir::Value;

bool is_transpose(Value value) {
  const auto* view = value.as<ir::View>();
  return view != nullptr && as_permutation(view->map, value.rank());
}

// Where an axis has size 1, index 0 and the axis's own loop are the same thing.
bool changes_nothing(const ir::IndexMap& map, const ir::Shape& shape, Value source) {
  if (!same(shape, source.shape())) return false;
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (map[axis].bare_loop() != axis && !same(shape[axis], 1)) return false;
  }
  return true;
}

Value join_movements(Value outer, const ir::Uses& uses) {
  const auto is_movement = [](Value value) { return value.as<ir::View>() || value.as<ir::Reshape>(); };
  if (!is_movement(outer) || !is_movement(outer.operand(0))) return {};
  const Value inner = outer.operand(0);
  const Value source = inner.operand(0);
  const std::optional<ir::IndexMap> inner_map = map_of_movement(inner);
  const int reshapes = (outer.as<ir::Reshape>() ? 1 : 0) + (inner.as<ir::Reshape>() ? 1 : 0);
  // A reshape of strided data may be a copy, which its readers should go on sharing.
  if (reshapes == 2) return inner_map || uses.is_single(inner) ? reshape(source, outer.shape()) : Value();
  const std::optional<ir::IndexMap> outer_map = map_of_movement(outer);
  if (!inner_map || !outer_map) return {};
  if (reshapes == 1 && outer.depends_on_data() && (is_transpose(outer) || is_transpose(inner))) return {};
  ir::IndexMap map = compose(*inner_map, *outer_map);
  return changes_nothing(map, outer.shape(), source) ? source : view(source, std::move(map), outer.shape());
}

Value delay_padding_of(Value moved, const ir::Uses& uses) {
  if (moved.as<ir::Reshape>() == nullptr && !is_transpose(moved)) return {};
  const Value padded = moved.operand(0);
  const auto* pad = padded.as<ir::View>();
  if (pad == nullptr || !pad->padding || !only_pads(padded) || !uses.is_single(padded)) return {};
  const std::optional<ir::IndexMap> movement = map_of_movement(moved);
  if (!movement) return {};
  const Value source = padded.operand(0);
  ir::Shape shape = moved.shape();
  ir::IndexMap shifts = ir::identity_map(moved.rank());
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (same(pad->map[axis].offset, 0) && same(padded.size(axis), source.size(axis))) continue;
    const std::optional<int> loop = (*movement)[axis].bare_loop();
    if (!loop || !same(moved.size(*loop), padded.size(axis))) return {};
    shape[*loop] = source.size(axis);
    shifts[*loop].offset = pad->map[axis].offset;
  }
  const Value inner = is_transpose(moved) ? view(source, *movement, shape) : reshape(source, shape);
  return view(inner, shifts, moved.shape(), pad->padding);
}

void merge_equal_values(ir::Graph& graph, bool maps_are_fused) {
  const std::vector<const ir::Node*> nodes = graph.schedule();
  const ir::ValueTable<Value> earlier = find_equal_values(nodes);
  ir::ValueTable<Value> replacements;
  bool has_any = false;
  for (const ir::Node* node : nodes) {
    const Value value(*node);
    if (node->results.size() != 1 || !earlier.at(value)) continue;
    const bool is_cheap = (value.as<ir::Map>() && !maps_are_fused) || value.as<ir::View>() || value.as<ir::Reshape>();
    const auto is_replaced = [&](Value operand) { return operand && replacements.at(operand); };
    if (value.is_constant() || (is_cheap && std::ranges::none_of(node->operands, is_replaced))) continue;
    replacements.set(value, earlier.at(value));
    has_any = true;
  }
  const ir::Rule merge{"merge", [&](Value value, const ir::Uses&) { return replacements.at(value); }};
  if (has_any) ir::rewrite(graph, std::array{merge});
}

}  // namespace

const ir::Rule canonicalize{"canonicalize", join_movements};
const ir::Rule delay_padding{"delay_padding", delay_padding_of};

std::optional<ir::IndexMap> map_of_movement(Value value) {
  if (const auto* view = value.as<ir::View>()) return view->padding ? std::nullopt : std::optional(view->map);
  if (value.as<ir::Reshape>() == nullptr) return std::nullopt;
  const ir::Shape& from = value.operand(0).shape();
  ir::IndexMap map(from.size(), ir::fixed_index(0));
  int loop = 0;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (same(from[axis], 1)) continue;
    while (loop < value.rank() && same(value.size(loop), 1)) ++loop;
    if (loop == value.rank() || !same(value.size(loop), from[axis])) return std::nullopt;
    map[axis] = ir::loop(loop++);
  }
  return map;
}

bool Moved::pads() const {
  return std::ranges::any_of(steps, [](Value step) { return step.as<ir::View>() && step.as<ir::View>()->padding; });
}

Moved trace_movement(Value value) {
  // Transposes and reshapes can alternate without end, and each reader of such a chain would walk all of it.
  constexpr size_t max_steps = 16;
  Moved moved{value};
  while ((moved.source.as<ir::View>() || moved.source.as<ir::Reshape>()) && moved.steps.size() < max_steps) {
    moved.steps.push_back(moved.source);
    moved.source = moved.source.operand(0);
  }
  std::ranges::reverse(moved.steps);
  return moved;
}

ir::ValueTable<ir::Value> find_equal_values(std::span<const ir::Node* const> nodes) {
  std::unordered_map<std::string, Value> by_key;
  ir::ValueTable<Value> earlier;
  for (const ir::Node* node : nodes) {
    if (node->results.size() != 1) continue;
    const Value value(*node);
    if (node->as<ir::RangeCheck>() != nullptr) {
      earlier.set(value, earlier.at(value.operand(0)) ? earlier.at(value.operand(0)) : value.operand(0));
      continue;
    }
    ir::Key key;
    key.add(*node, node->operands.empty() ? ir::Sensitivity::none : node->sensitivity, node->declared_type);
    for (Value operand : node->operands) {
      if (operand && earlier.at(operand)) operand = earlier.at(operand);
      key.add(operand ? operand.node().id : -1, operand.result());
    }
    const auto [first, is_new] = by_key.try_emplace(std::move(key).bytes(), value);
    if (!is_new) earlier.set(value, first->second);
  }
  return earlier;
}

void merge_common_subexpressions(ir::Graph& graph) { merge_equal_values(graph, false); }
void merge_fused_maps(ir::Graph& graph) { merge_equal_values(graph, true); }

}  // namespace weft::passes
