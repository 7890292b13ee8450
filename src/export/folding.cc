#include "export/folding.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "eval/evaluate.h"
#include "export/basic.h"
#include "ir/build.h"
#include "ir/graph.h"
#include "ir/packing.h"
#include "plan/folding_limit.h"

namespace weft::exporter {
namespace {

using ir::Value;

// A result that is no larger than this is always worth folding.
constexpr int64_t small_bits = 8 << 16;
// How far to look through what was too large to fold: a broadcast, or the unpacking of 4-bit elements.
constexpr int max_depth = 4;

int64_t bits_of(Value value) { return product(value.shape()).example() * bit_width(value.type()); }

// The size of the literals that a value is computed from; nothing unless it is a constant.
std::optional<int64_t> stored_bits(Value value, int depth) {
  const ir::Node& node = value.node();
  if (node.as<ir::Literal>() != nullptr) return bits_of(value);
  if (depth == 0 || !value.is_constant() || !node.is_primitive() || node.as<Basic>() != nullptr) return {};
  int64_t total = 0;
  for (const Value operand : node.operands) {
    const std::optional<int64_t> bits = stored_bits(operand, depth - 1);
    if (!bits) return {};
    total += *bits;
  }
  return total;
}

Value fold_constant(Value value, const ir::Uses&) {
  const ir::Node& node = value.node();
  const std::optional<int64_t> stored =
      node.as<ir::Literal>() == nullptr ? stored_bits(value, max_depth) : std::nullopt;
  if (!stored || is_broadcast(node) || bits_of(value) > std::max(*stored, small_bits)) return {};
  const auto* source = node.operands.size() == 1 ? value.operand(0).as<ir::Literal>() : nullptr;
  if (source != nullptr && node.as<ir::Reshape>() != nullptr) {
    return literal(value.graph(), source->data.reinterpreted({value.type(), ir::Sizes()(value.shape())}));
  }
  const bool is_packed = bit_width(value.type()) == 4;
  if (is_packed && source != nullptr && bit_width(value.operand(0).type()) == 8) return {};
  return cast(literal(value.graph(), eval::evaluate({&value, 1})[0]), value.type());
}

}  // namespace

Constant fold(Value value) {
  if (const auto* literal = value.as<ir::Literal>()) return literal->data;
  const ir::Subgraph part = ir::extract({&value, 1});
  ir::Graph& copy = *part.graph;
  ir::pack_edges(copy);
  ir::lower(copy, [](const ir::Node&) { return false; });
  plan::check_folding(copy);
  return eval::evaluate(copy.outputs())[0].reinterpreted({value.type(), ir::Sizes()(value.shape())});
}

bool is_broadcast(const ir::Node& node) {
  if (const auto* map = node.as<ir::Map>()) {
    return node.operands.empty() && !(map->expression.contains(ir::ScalarOp::index) && map->shape.size() == 1);
  }
  return node.as<ir::View>() != nullptr && bits_of(Value(node)) > bits_of(node.operands[0]);
}

const ir::Rule fold_constants{"fold_constants", fold_constant};

// Only the last value of each chain is computed and kept.
void fold_unaccepted_constants(ir::Graph& graph) {
  const auto folds = [](Value value) {
    const ir::Node& node = value.node();
    return value.is_constant() && node.is_primitive() && node.as<ir::Literal>() == nullptr && !is_broadcast(node);
  };
  std::unordered_set<Value> last(graph.outputs().begin(), graph.outputs().end());
  for (const ir::Node* node : ir::schedule(graph.outputs(), [&](const ir::Node& part) { return folds(Value(part)); })) {
    if (!folds(Value(*node))) last.insert(node->operands.begin(), node->operands.end());
  }
  const auto fold_last = [&](Value value, const ir::Uses&) {
    if (!last.contains(value) || !folds(value)) return Value();
    const Value bytes = bit_width(value.type()) == 4 ? cast(value, int8) : value;
    return cast(literal(graph, fold(bytes)), value.type());
  };
  ir::rewrite(graph, std::array{ir::Rule{"fold_unaccepted_constants", fold_last}});
}

}  // namespace weft::exporter
