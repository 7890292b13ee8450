#include "backends/cpu/compile/placement.h"

#include <algorithm>

#include "backends/cpu/steps/copy.h"
#include "ir/loop_roles.h"
#include "ir/primitives.h"

namespace weft::cpu {
namespace {

// Whether a slice along `axis` has runs that fill vectors, and rows that one gemm can take together: either all have
// one stride, or many do.
bool suits_kernels(const Place& model, int axis) {
  constexpr double least_run = 8;
  constexpr double least_rows = 48;
  const Order order = order_of(model);
  const auto outside = std::ranges::find(order, axis);
  if (std::all_of(order.begin(), outside, [&](int other) { return model.axes[other].is_single(); })) return true;
  Place run{.axes = {}};
  for (const int inside : std::span(outside, order.end())) {
    if (!model.axes[inside].is_single()) run.axes.push_back(model.axes[inside]);
  }
  if (run.axes.empty() || plan::typical_count({.axes = {run.axes.back()}}) < least_run) return false;
  run.axes.pop_back();
  return run.axes.empty() || plan::typical_count(run) >= least_rows;
}

}  // namespace

Placement::Placement(PlanBuilder& builder, std::span<const ir::Node* const> nodes, std::span<const ir::Value> outputs)
    : builder_(builder), parts_(find_concat_parts(nodes)), outputs_(outputs.begin(), outputs.end()) {
  for (const ir::Node* node : nodes) {
    for (const ir::Value operand : node->operands) {
      if (!operand) continue;
      const auto [entry, is_first] = readers_.emplace(operand, node);
      if (!is_first && entry->second != node) entry->second = nullptr;
    }
  }
  for (const ir::Value output : outputs) readers_[output] = nullptr;
  for (const auto& [value, part] : parts_) {
    if (value.as<ir::Concat>() != nullptr) shared_.insert(part.whole);  // It may be planned after the whole.
  }
}

Place Placement::of(ir::Value value, const Order& inner) {
  if (!has_place(value)) set(value, write_padded(value, inner));
  if (inner.empty()) return places_.at(value);
  const auto [entry, is_new] = arrangements_[value].try_emplace(inner);
  if (is_new) entry->second = builder_.contiguous(places_.at(value), inner);
  return entry->second;
}

Place Placement::allocate(ir::Value value, const Order& order) {
  const std::optional<Place> part = find_in_concat(value, plan::dense(Place::positions, value.tensor_type(), order));
  return part ? *part : builder_.allocate(value.tensor_type(), order);
}

Place Placement::allocate_image(ir::Value value, const Order& order) {
  return is_read_through_windows(value) ? builder_.allocate_spaced(value.tensor_type(), order) : allocate(value, order);
}

Place Placement::allocate_whole(ir::Value concat, const Order& order) {
  if (const auto found = wholes_.find(concat); found != wholes_.end()) return found->second;
  return wholes_[concat] = allocate(concat, order);
}

std::optional<Place> Placement::find_in_concat(ir::Value value, const Place& model) {
  constexpr int most_nesting = 16;
  if (const auto found = parts_.find(value); found != parts_.end()) {
    const auto [whole, axis, start, is_large] = found->second;
    if (!suits_kernels(model, axis) || (!is_large && !wholes_.contains(whole)) || nesting_ == most_nesting)
      return std::nullopt;
    ++nesting_;
    Place part = slice_of(allocate_whole(whole, order_of(model)), axis, start, value.size(axis));
    --nesting_;
    const auto long_axes = [&](const Place& place) {
      Order order = order_of(place);
      std::erase_if(order, [&](int other) { return model.axes[other].is_single(); });
      return order;
    };
    const Order order = long_axes(model);
    if (long_axes(part) != order || (!order.empty() && !same(part.axes[order.back()].stride, 1))) return std::nullopt;
    shared_.insert({value, whole});
    return part;
  }
  const ir::Node* reader = only_reader(value);
  const std::optional<Place> reshaped =
      reader != nullptr && reader->as<ir::Reshape>() ? reshape_of(model, reader->results[0].shape) : std::nullopt;
  const std::optional<Place> part = reshaped ? find_in_concat(ir::Value(*reader), *reshaped) : std::nullopt;
  if (part) shared_.insert(value);
  return part ? reshape_of(*part, value.shape()) : std::nullopt;
}

bool Placement::is_read_through_windows(ir::Value value) const {
  const ir::Node* reader = only_reader(value);
  for (int steps = 0; steps < 4 && reader != nullptr && (reader->as<ir::View>() || reader->as<ir::Reshape>()); ++steps)
    reader = only_reader(value = ir::Value(*reader));
  const auto* contract = reader != nullptr ? reader->as<ir::Contract>() : nullptr;
  return contract != nullptr && reader->operands[0] == value &&
         std::ranges::any_of(find_windows(contract->lhs, contract->loops), [&](const ir::Window& window) {
           return !same(contract->loops.sizes[window.filter_loop], 1);
         });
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

bool Placement::leads_to_output(ir::Value value) const {
  for (int distance = 0; distance < 4 && !outputs_.contains(value); ++distance) {
    const ir::Node* reader = only_reader(value);
    if (reader == nullptr || (!reader->as<ir::Map>() && !reader->as<ir::Reshape>())) return false;
    value = ir::Value(*reader);
  }
  return outputs_.contains(value);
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
