// The Place of each value that has been planned, and what is known about how it will be read.
#pragma once

#include <map>
#include <unordered_map>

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

  // Null if there are several, or if the value is an output.
  const ir::Node* only_reader(ir::Value value) const { return readers_.at(value); }
  // The layout that leaves the value row-major after the transposes that follow it.
  Order wished_order(ir::Value value) const;

 private:
  Place write_padded(ir::Value view, const Order& inner);

  PlanBuilder& builder_;
  std::unordered_map<ir::Value, Place> places_;
  std::unordered_map<ir::Value, std::map<Order, Place>> arrangements_;  // So that no copy is made twice.
  std::unordered_map<ir::Value, const ir::Node*> readers_;
};

}  // namespace weft::cpu
