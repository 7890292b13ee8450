#include "ir/rewrite.h"

#include <algorithm>

#include "base/error.h"
#include "base/function_ref.h"
#include "ir/tape.h"
#include "ir/verifier.h"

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
    graph.sensitivity_ = Sensitivity::none;
    if (verifies_every_pass()) verify(graph);
  }

 private:
  static bool run_pass(Graph& graph, Replace replace) {
    const std::vector<const Node*> nodes = graph.schedule();
    Uses uses(nodes, graph.outputs());
    ValueTable<Value> replaced;
    bool has_replaced = false;
    const auto rewire = [&](std::vector<Value>& values) {
      bool has_changed = false;
      for (Value& value : values) {
        const Value replacement = value ? replaced.at(value) : Value();
        if (replacement) value = replacement;
        has_changed = has_changed || replacement;
      }
      return has_changed;
    };
    for (const Node* node : nodes) {
      Node& visited = graph.nodes_[node->id];
      // Asking again would cost a constant its key in every pass.
      const bool stays_constant = !rewire(visited.operands) && Value(visited).is_constant() &&
                                  std::ranges::all_of(visited.operands, &Value::is_constant);
      if (!stays_constant) visited.dependence = Graph::dependence_of(visited);
      graph.label_ = node->label;
      Tape::blame(node->label);
      graph.sensitivity_ = node->sensitivity;
      const int first_new = graph.node_count();
      const std::vector<Value> replacements = replace(*node, uses);
      for (int result = 0; result < std::ssize(replacements); ++result) {
        const Value before(*node, result);
        const Value after = replacements[result];
        if (after.type() != before.type() || !equal(after.shape(), before.shape()).holds()) {
          fail(ErrorKind::internal, "internal error: {} {} gives {}, but was replaced by {}", node->name(),
               quote(node->label), before.tensor_type(), after.tensor_type());
        }
        replaced.set(before, after);
        has_replaced = true;
        if (node->declared_type != float32 && (after.node().id >= first_new || uses.is_single(after)))
          graph.set_declared_type(after.node(), node->declared_type);
        // An old value gains the readers of `before`, and loses `before` itself.
        const int gained = uses.counts_.at(before) - (after.node().id < first_new ? 1 : 0);
        uses.counts_.set(after, uses.counts_.at(after) + gained);
      }
    }
    rewire(graph.outputs_);
    return has_replaced;
  }
};

Uses::Uses(std::span<const Node* const> nodes, Operands outputs) {
  ValueTable<const Node*> last_readers;
  for (const Node* node : nodes) {
    for (const Value operand : node->operands) {
      if (!operand || last_readers.at(operand) == node) continue;
      last_readers.set(operand, node);
      counts_.set(operand, counts_.at(operand) + 1);
    }
  }
  for (const Value output : outputs) counts_.set(output, counts_.at(output) + 1);
}

void rewrite(Graph& graph, std::span<const Rule> rules) {
  Rewriter::run(graph, [&](const Node& node, const Uses& uses) -> std::vector<Value> {
    for (const Rule& rule : rules) {
      if (const Value replacement = rule.apply(Value(node), uses)) return {replacement};
    }
    return {};
  });
}

void expand(Graph& graph, const std::function<std::vector<Value>(const Node&)>& replace) {
  Rewriter::run(graph, [&](const Node& node, const Uses&) { return replace(node); });
}

void lower(Graph& graph, const std::function<bool(const Node&)>& accepts) {
  expand(graph, [&](const Node& node) -> std::vector<Value> {
    if (node.is_primitive() || accepts(node)) return {};
    std::vector<Value> results =
        with_context([&] { return ErrorContext(node.name(), node.label); },
                     [&] { return node.operation.definition().lower(node.operation.options(), node.operands); });
    ensure(results.size() == node.results.size(), "an operator lowers to as many results as it has");
    return results;
  });
}

}  // namespace weft::ir
