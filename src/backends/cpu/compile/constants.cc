#include "backends/cpu/compile/constants.h"

#include "ir/primitives.h"

namespace weft::cpu {

std::vector<const ir::Node*> schedule_unknown(std::span<const ir::Value> roots, const KnownValues& known) {
  return ir::schedule(roots, [&](const ir::Node& node) { return known.contains(ir::Value(node)); });
}

Constant as_bytes(Memory memory) {
  const auto size = static_cast<int64_t>(memory.size());
  return {{uint8, {size}}, std::move(memory)};
}

const Constant* Constants::find(ir::Value value) const {
  if (const auto* literal = value.as<ir::Literal>()) return &literal->data;
  const auto found = known_.find(value);
  return found != known_.end() ? &found->second : nullptr;
}

// The nodes that compute the value, down to the identities of the constants that they start from.
std::string Constants::key(ir::Value value) const {
  ir::Key key;
  std::unordered_map<const ir::Node*, size_t> numbers;
  const std::vector<const ir::Node*> nodes = schedule_unknown(std::array{value}, known_);
  key.add(nodes.size());
  for (const ir::Node* node : nodes) {
    numbers.emplace(node, numbers.size() + 1);
    const Constant* constant = find(ir::Value(*node));
    key.add(constant != nullptr);
    if (constant != nullptr) {
      key.add(constant->id());
      continue;
    }
    key.add(*node, node->operands.size());
    for (const ir::Value operand : node->operands) key.add(operand ? numbers.at(&operand.node()) : 0, operand.result());
  }
  return std::move(key).bytes();
}

const Constant& Constants::data(ir::Value value) {
  if (const Constant* constant = find(value)) return *constant;
  return computed_.emplace(value, cache_.get(key(value), [&] { return compute_(value, known_); })).first->second;
}

const Constant& Constants::derived(ir::Value value, const std::string& recipe, Derive derive) {
  return derived({&value, 1}, recipe, [&](std::span<const Constant> data) { return derive(data[0].bytes().data()); });
}

const Constant& Constants::derived(ir::Operands values, const std::string& recipe, DeriveFromAll derive) {
  std::string keys;
  for (const ir::Value value : values) keys += key(value);
  return cache_.get(keys + recipe, [&] {
    std::vector<Constant> sources;
    for (const ir::Value value : values) {
      const Constant* found = find(value);
      sources.push_back(found != nullptr ? *found : compute_(value, known_));
    }
    Memory result = derive(sources);
    for (const Constant& source : sources) source.evict();
    return as_bytes(std::move(result));
  });
}

}  // namespace weft::cpu
