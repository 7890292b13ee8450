// Which operators compute in int8 under static quantisation, and which tensors share a scale.
//
// Products do. Another operator does if its data come from such operators and its result goes to one, or to an output.
// So a residual sum between convolutions is int8, while an attention mask and a layer normalisation stay float.
#pragma once

#include <optional>
#include <unordered_map>

#include "quantize/network.h"
#include "weft/quantization.h"

namespace weft::quantize {

class Placement {
 public:
  Placement(Network& network, const NodeSet& in_float);

  bool is_integer(const ir::Node& node) const { return integers_.contains(&node); }
  // Whether it is quantised where it is made, for all its readers. Otherwise those that need it so quantise it.
  bool is_stored(ir::Value value) const;
  // Whether its only reader is a relu or a clamp, which is quantised in its place.
  bool awaits_clamp(ir::Value value) const;

  // The tensor whose range decides the scale of `value`: itself, what it was moved from, or the relu that follows.
  ir::Value owner(ir::Value value) const;
  // Those whose scales must be measured.
  std::vector<ir::Value> measured() const;
  // For an owner whose scale integer hardware prescribes.
  static std::optional<Quantization> prescribed(ir::Value owner);
  // An output's greatest elements matter most, and so do those of a softmax's input.
  bool may_clip(ir::Value owner) const { return !unclipped_.contains(owner); }

 private:
  bool has_integer_reader(ir::Value value) const;
  // The only one, if it is an integer operator.
  const ir::Node* sole_reader(ir::Value value) const;
  void choose_owners();

  const std::vector<const ir::Node*>& nodes_;
  std::unordered_set<ir::Value> outputs_;
  std::unordered_multimap<ir::Value, const ir::Node*> readers_;
  NodeSet integers_;
  std::unordered_set<ir::Value> spared_;  // What a layer that is left in float reads, and so must find unrounded.
  std::unordered_map<ir::Value, ir::Value> owners_;
  std::unordered_set<ir::Value> unclipped_;
};

// An operand that is neither absent, nor constant, nor indices.
inline bool is_activation(ir::Value value) { return !value.is_constant() && value.type() == float32; }

}  // namespace weft::quantize
