// Assembling a Plan: its storages, its steps, and the copies that give a step the layout that it needs.
#pragma once

#include <map>

#include "backends/cpu/compile/constants.h"
#include "backends/cpu/compile/pipeline.h"
#include "backends/cpu/run/plan.h"

namespace weft::cpu {

class PlanBuilder {
 public:
  PlanBuilder(const Kernels& kernels, Constants& constants) : plan_{&kernels}, constants_(constants) {}

  const Kernels& kernels() const { return *plan_.kernels; }
  Frame frame() const { return constants_.frame(); }
  // For the steps that are added from now on.
  void set_node(std::string_view label, Precision precision) {
    label_ = label;
    flushes_subnormals_ = precision != Precision::strict;
  }
  void add(Step step);

  Place input(int position, const ir::TensorType& type);
  Place allocate(const ir::TensorType& type, const Order& order);
  // With a cache line between rows that would otherwise compete for a few sets of the cache, as pixels of 512 channels
  // do.
  Place allocate_spaced(const ir::TensorType& type, const Order& order);
  // Of a value that depends on no input or dynamic size.
  Place constant(ir::Value value);
  Place uniform(Scalar number, const ir::Shape& shape);

  // A dense copy, which no other step reads.
  Place copy(const Place& place, const Order& order);
  // The same elements, with `inner` as their innermost axes and no gaps along them. Copies only if it must.
  Place contiguous(const Place& place, const Order& inner);

  // Whether derive() may be used: the elements are constants, and their strides are static.
  bool is_constant(const Place& place) const;
  // A new constant storage, which `fill` makes from the first element of `place`. It is made once for all traces, so
  // `recipe` must tell it from all else that is made from that place.
  int derive(const Place& place, std::string_view recipe, size_t bytes,
             FunctionRef<void(const std::byte* first, std::byte* result)> fill);
  // The same, where `fill` may decline. That too is remembered.
  std::optional<int> try_derive(const Place& place, std::string_view recipe, size_t bytes,
                                FunctionRef<bool(const std::byte* first, std::byte* result)> fill);
  // The same from the dense elements of several constant values. It is a row of bytes, as long as `make` has made it.
  Place derive(ir::Operands values, const std::string& recipe, Constants::Derive make);

  // Of a storage that derive() has made.
  const Constant& data(int storage) const { return plan_.storages[storage].data.value(); }

  Plan finish(std::span<const Place> outputs, const Choices& choices) &&;

 private:
  int add_storage(Storage storage);
  void give_output(int position, const Place& place);
  void settle_constant(int storage, ir::Value value, bool needs_alignment);

  Plan plan_;
  Constants& constants_;
  std::string_view label_;
  bool flushes_subnormals_ = false;
  std::map<int, ir::Value> values_;  // Of the storages that constant() made.
};

}  // namespace weft::cpu
