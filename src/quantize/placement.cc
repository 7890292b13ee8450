#include "quantize/placement.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "ir/primitives.h"
#include "ops/matrix.h"
#include "ops/quantized.h"
#include "ops/slicing.h"
#include "quantize/rounding.h"

namespace weft::quantize {
namespace {

using ir::Node;
using ir::Value;

bool is_one_of(const Node& node, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, node.name()) > 0;
}

bool is_clamp(const Node& node) { return is_one_of(node, {"relu", "clamp"}); }

// Each element of the result is 0 or one of the first operand's.
bool only_selects(const Node& node) {
  if (const auto* view = node.as<ir::View>()) return !view->padding || view->padding->real() == 0;
  if (const auto* pad = node.as<ops::Pad>()) return pad->mode != PaddingMode::constant || pad->value.real() == 0;
  return is_one_of(node, {"expand", "gather", "identity", "maxPool2d", "reduceMax", "reduceMin", "reshape", "reverse",
                          "slice", "split", "squeeze", "tile", "transpose", "unsqueeze"});
}

bool keeps_scale(const Node& node) { return only_selects(node) || is_one_of(node, {"resample2d", "resize_image"}); }

// Runtimes have integer matrix products that give floats, but no such convolutions.
bool can_give_floats(Value sums) { return sums.as<ops::Gemm>() != nullptr || sums.as<ops::Matmul>() != nullptr; }

// A constant as large as 10,000 is a mask, whose steps would swallow what it is added to.
bool is_moderate(Value operand) {
  if (!operand || !operand.is_constant() || operand.type() != float32) return true;
  const std::vector<float> all = floats_of(operand);
  return !all.empty() && std::ranges::all_of(all, [](float x) { return std::abs(x) < 1e4F; });
}

bool can_follow(const Node& node) {
  const bool is_known =
      keeps_scale(node) || is_clamp(node) ||
      is_one_of(node, {"add", "averagePool2d", "concat", "elu", "gelu", "hardSigmoid", "hardSwish", "leakyRelu", "max",
                       "min", "mul", "prelu", "reduceMean", "reduceSum", "sigmoid", "softmax", "sub", "tanh"});
  return is_known && Value(node).type() == float32 && std::ranges::any_of(node.operands, is_activation) &&
         std::ranges::all_of(node.operands, is_moderate);
}

}  // namespace

Placement::Placement(Network& network, const NodeSet& in_float)
    : nodes_(network.nodes()), outputs_(network.outputs().begin(), network.outputs().end()) {
  const auto is_anchor = [&](const Node* node) { return is_product(*node) && !in_float.contains(node); };
  // What reaches a product without meeting other data, as an image does through its normalisation, and a mask does not.
  std::unordered_set<Value> leading;
  for (const Node* node : nodes_ | std::views::reverse) {
    const bool leads = is_anchor(node) || (leading.contains(Value(*node)) && can_follow(*node) &&
                                           std::ranges::count_if(node->operands, is_activation) == 1);
    for (const Value operand : node->operands | std::views::filter(is_activation)) {
      readers_.emplace(operand, node);
      if (leads) leading.insert(operand);
    }
  }
  const auto is_ready = [&](Value x) {
    return !is_activation(x) || is_integer(x.node()) || (x.as<ir::Input>() != nullptr && leading.contains(x));
  };
  for (const Node* node : nodes_) {
    if (in_float.contains(node)) continue;
    if (is_anchor(node) || (std::ranges::all_of(node->operands, is_ready) && can_follow(*node))) integers_.insert(node);
  }
  const auto is_wanted = [&](Value result) { return outputs_.contains(result) || has_integer_reader(result); };
  for (const Node* node : nodes_ | std::views::reverse) {
    const bool ends_layer =
        is_clamp(*node) && is_anchor(&node->operands[0].node()) && !can_give_floats(node->operands[0]);
    if (!is_anchor(node) && !ends_layer && std::ranges::none_of(node->values(), is_wanted)) integers_.erase(node);
    const bool passes_on = !is_integer(*node) && spared_.contains(Value(*node)) && can_follow(*node);
    if (passes_on || in_float.contains(node)) spared_.insert(node->operands.begin(), node->operands.end());
  }
  choose_owners();
}

bool Placement::has_integer_reader(Value value) const {
  const auto [first, last] = readers_.equal_range(value);
  return std::any_of(first, last, [&](const auto& entry) { return is_integer(*entry.second); });
}

const Node* Placement::sole_reader(Value value) const {
  const bool is_sole = readers_.count(value) == 1 && !outputs_.contains(value) && has_integer_reader(value);
  return is_sole ? readers_.find(value)->second : nullptr;
}

bool Placement::awaits_clamp(Value value) const {
  const Node* reader = sole_reader(value);
  return is_integer(value.node()) && reader != nullptr && is_clamp(*reader) && !keeps_scale(value.node());
}

bool Placement::is_stored(Value value) const {
  if (!is_integer(value.node()) || awaits_clamp(value) || spared_.contains(value)) return false;
  return !can_give_floats(value) || outputs_.contains(value) || has_integer_reader(value);
}

void Placement::choose_owners() {
  for (const Node* node : nodes_) {
    if (!is_integer(*node)) continue;
    for (const Value result : node->values()) {
      if (keeps_scale(*node)) {
        owners_[result] = owner(node->operands[0]);
        continue;
      }
      const Node* reader = prescribed(result) ? nullptr : sole_reader(result);
      while (reader != nullptr && only_selects(*reader) && reader->results.size() == 1)
        reader = sole_reader(Value(*reader));
      if (reader != nullptr && is_clamp(*reader) && !is_clamp(*node)) owners_[result] = Value(*reader);
    }
    if (node->name() == "softmax") unclipped_.insert(owner(node->operands[0]));
  }
  for (const Value output : outputs_) unclipped_.insert(owner(output));
}

Value Placement::owner(Value value) const {
  const auto found = owners_.find(value);
  return found != owners_.end() ? found->second : value;
}

std::vector<Value> Placement::measured() const {
  std::vector<Value> all;
  std::unordered_set<Value> seen;
  const auto add = [&](Value value) {
    if (const Value its = owner(value); !prescribed(its) && seen.insert(its).second) all.push_back(its);
  };
  for (const Node* node : nodes_) {
    if (!is_integer(*node)) continue;
    for (const Value operand : node->operands | std::views::filter(is_activation)) add(operand);
    for (const Value result : node->values()) {
      if (is_stored(result)) add(result);
    }
  }
  return all;
}

std::optional<Quantization> Placement::prescribed(Value owner) {
  if (is_one_of(owner.node(), {"sigmoid", "softmax"})) return ops::per_tensor(0x1p-8F, -128);
  return owner.node().name() == "tanh" ? std::optional(ops::per_tensor(0x1p-7F, 0)) : std::nullopt;
}

}  // namespace weft::quantize
