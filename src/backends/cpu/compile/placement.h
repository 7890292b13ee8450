// The Place of each value that has been planned, and what is known about how it will be read.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "backends/cpu/compile/concat_parts.h"
#include "backends/cpu/compile/plan_builder.h"

namespace weft::cpu {

class Placement {
 public:
  Placement(PlanBuilder& builder, std::span<const ir::Node* const> nodes, std::span<const ir::Value> outputs);

  PlanBuilder& builder() const { return builder_; }

  void set(ir::Value value, Place place) { places_.emplace(value, std::move(place)); }
  // A view with padding has no place until one is asked for, since a window can read through it.
  bool has_place(ir::Value value) const { return places_.contains(value); }
  // With `inner` as its innermost axes, and no gaps along them.
  Place of(ir::Value value, const Order& inner = {});

  // For a step that can write at any strides, so long as the innermost axis is contiguous. It may be in a concat.
  Place allocate(ir::Value value, const Order& order);
  // The same for a contraction's result, whose pixels may also be spaced for windows that will slide over them.
  Place allocate_image(ir::Value value, const Order& order);
  // Of a concat: where some of its parts may already lie.
  Place allocate_whole(ir::Value concat, const Order& order);
  // Whether a concat's elements are also those of another value.
  bool is_shared(ir::Value concat) const { return shared_.contains(concat); }

  // Null if there are several, or if the value is an output.
  const ir::Node* only_reader(ir::Value value) const { return readers_.at(value); }
  // Whether only maps and reshapes lie between the value and an output.
  bool leads_to_output(ir::Value value) const;
  // The layout that leaves the value row-major after the transposes that follow it.
  Order wished_order(ir::Value value) const;

 private:
  Place write_padded(ir::Value view, const Order& inner);
  // `model` is dense in the order that is wanted.
  std::optional<Place> find_in_concat(ir::Value value, const Place& model);
  bool is_read_through_windows(ir::Value value) const;

  PlanBuilder& builder_;
  std::unordered_map<ir::Value, Place> places_;
  std::unordered_map<ir::Value, std::map<Order, Place>> arrangements_;  // So that no copy is made twice.
  std::unordered_map<ir::Value, const ir::Node*> readers_;
  std::unordered_map<ir::Value, ConcatPart> parts_;
  std::unordered_map<ir::Value, Place> wholes_;
  std::unordered_set<ir::Value> shared_;
  std::unordered_set<ir::Value> outputs_;
  int nesting_ = 0;  // Of concats within concats, while a part is being placed.
};

}  // namespace weft::cpu
