#include "ir/rewrite.h"

#include <unordered_set>

#include "base/error.h"
#include "base/function_ref.h"

namespace weft::ir {

class Rewriter {
 public:
  // Gives replacements for a node's leading results, or none.
  using Replace = FunctionRef<std::vector<Value>(const Node&, const Uses&)>;

  static void run(Graph& graph, Replace replace) {
    // A pass sees the nodes that the last one made, and fresh counts of uses. Chains collapse within one pass.
    constexpr int max_passes = 1000;
    for (int pass = 0; run_pass(graph, replace); ++pass) ensure(pass < max_passes, "rewriting comes to an end");
    graph.label_ = {};
  }

 private:
  static bool run_pass(Graph& graph, Replace replace) {
    Uses uses(graph);
    std::unordered_map<Value, Value> replaced;
    const auto rewire = [&](std::vector<Value>& values) {
      for (Value& value : values) {
        if (const auto found = value ? replaced.find(value) : replaced.end(); found != replaced.end()) {
          value = found->second;
        }
      }
    };
    for (const Node* node : graph.schedule()) {
      rewire(graph.nodes_[node->id].operands);
      graph.label_ = node->label;
      const int first_new = graph.node_count();
      const std::vector<Value> replacements = replace(*node, uses);
      for (int result = 0; result < std::ssize(replacements); ++result) {
        const Value before(*node, result);
        const Value after = replacements[result];
        if (after.type() != before.type() || !equal(after.shape(), before.shape()).holds()) {
          fail(ErrorKind::internal, "internal error: {} {} gives {}, but was replaced by {}", node->name(),
               quote(node->label), before.tensor_type(), after.tensor_type());
        }
        replaced[before] = after;
        // An old value gains the readers of `before`, and loses `before` itself.
        uses.counts_[after] += uses.counts_[before] - (after.node().id < first_new ? 1 : 0);
      }
    }
    rewire(graph.outputs_);
    return !replaced.empty();
  }
};

Uses::Uses(const Graph& graph) {
  for (const Node* node : graph.schedule()) {
    std::unordered_set<Value> read;
    for (const Value operand : node->operands) {
      if (operand && read.insert(operand).second) ++counts_[operand];
    }
  }
  for (const Value output : graph.outputs()) ++counts_[output];
}

bool Uses::is_single(Value value) const {
  const auto found = counts_.find(value);
  return found != counts_.end() && found->second == 1;
}

void rewrite(Graph& graph, std::span<const Rule> rules) {
  Rewriter::run(graph, [&](const Node& node, const Uses& uses) -> std::vector<Value> {
    for (const Rule& rule : rules) {
      if (const Value replacement = rule.apply(Value(node), uses)) return {replacement};
    }
    return {};
  });
}

void lower(Graph& graph, const std::function<bool(const Node&)>& accepts) {
  Rewriter::run(graph, [&](const Node& node, const Uses&) -> std::vector<Value> {
    if (node.is_primitive() || accepts(node)) return {};
    std::vector<Value> results =
        with_context([&] { return describe_call(node.name(), node.label); },
                     [&] { return node.operation.definition().lower(node.operation.options(), node.operands); });
    ensure(results.size() == node.results.size(), "an operator lowers to as many results as it has");
    return results;
  });
}

}  // namespace weft::ir
