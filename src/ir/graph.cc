#include "ir/graph.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/budget.h"
#include "base/error.h"
#include "base/limits.h"
#include "ir/host_op.h"
#include "ir/primitives.h"
#include "ir/tape.h"

namespace weft::ir {
namespace {

// `meet` says whether it is given a node for the first time.
template <class Meet>
std::vector<const Node*> post_order(Operands roots, const std::function<bool(const Node&)>& is_leaf, const Meet& meet) {
  std::vector<const Node*> order;
  std::vector<std::pair<const Node*, size_t>> path;  // With the next operand of each. Graphs are too deep to recurse.
  const auto enter = [&](Value value) {
    if (!value || !meet(value.node())) return;
    const Node& node = value.node();
    path.emplace_back(&node, is_leaf && is_leaf(node) ? node.operands.size() : 0);
  };
  for (const Value root : roots) {
    enter(root);
    while (!path.empty()) {
      const auto [node, next] = path.back();
      if (next < node->operands.size()) {
        ++path.back().second;
        enter(node->operands[next]);
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

}  // namespace

std::string to_string(const TensorType& type) { return format("{}{}", type.element, type.shape); }

std::string describe_call(std::string_view name, std::string_view label) {
  return to_string(ErrorContext(name, label));
}

void Operation::add_to(Key& key) const {
  key.add(reinterpret_cast<uintptr_t>(definition_));
  if (definition_->add_to_key == nullptr) return key.make_unique();
  definition_->add_to_key(options(), key);
}

bool is_static(const Node& node) {
  Key key;
  key.add(node);
  return key.is_static() && !node.is_host_op();
}

bool is_portable(Value value) {
  return value.is_constant() && std::ranges::all_of(schedule({&value, 1}), [](const Node* node) {
           Key key;
           key.add(*node);
           return key.is_portable();
         });
}

Dependence Graph::dependence_of(const Node& node) {
  if (node.as<Input>() != nullptr || node.is_host_op() || std::ranges::any_of(node.operands, &Value::depends_on_data))
    return Dependence::data;
  return std::ranges::all_of(node.operands, &Value::is_constant) && is_static(node) ? Dependence::constants
                                                                                    : Dependence::sizes;
}

Value decline(Value value, std::string_view fusion, std::string_view reason) {
  if (Report* report = value.graph().report()) {
    const Report::Declined entry{std::string(fusion), describe_call(value.node().name(), value.node().label),
                                 std::string(reason)};
    // A rule sees a node again in each round.
    if (std::ranges::count(report->declined, entry) == 0) report->declined.push_back(entry);
  }
  return {};
}

std::vector<Value> Node::values() const {
  std::vector<Value> all;
  all.reserve(results.size());
  for (int result = 0; result < std::ssize(results); ++result) all.emplace_back(*this, result);
  return all;
}

// With dynamic sizes these become guards, so no backend ever meets a size that is negative or overflows.
void Graph::check_size(const TensorType& type) {
  Key key;
  key.add(type.shape);
  if (checked_shapes_.contains(key.bytes())) return;
  Dim count = 1;
  for (const Dim size : type.shape) {
    if (!(size >= 0).holds()) fail(ErrorKind::invalid_argument, "the result, {}, has a negative size", type);
    const Dim factor = max(size, 1);
    if (!(count <= max_elements / factor).holds()) {
      fail(ErrorKind::invalid_argument, "the result, {}, has more than {} elements", type, max_elements);
    }
    count = count * factor;
  }
  checked_shapes_.insert(std::move(key).bytes());
}

const Node& Graph::add(Operation operation, std::vector<Value> operands) {
  const Definition& definition = operation.definition();
  const auto where = [&] { return ErrorContext(definition.name, label_); };
  std::vector<TensorType> results = with_context(where, [&] {
    // What rewrites add to a finished trace is in proportion to it, and is the backend's affair.
    if (outputs_.empty()) check_limit(&Limits::nodes, nodes_.size() + 1);
    std::vector<TensorType> types = definition.infer != nullptr ? definition.infer(operation.options(), operands)
                                                                : oracle().discover(node_count(), operation, operands);
    for (const TensorType& type : types) check_size(type);
    return types;
  });
  Node node{this, node_count(), std::move(operation), std::move(operands), std::move(results), label_, sensitivity_};
  node.dependence = dependence_of(node);
  return nodes_.emplace_back(std::move(node));
}

Value Graph::add_input(TensorType type) {
  inputs_.emplace_back(add(Input{static_cast<int>(inputs_.size()), std::move(type)}, {}));
  return inputs_.back();
}

void Graph::replace_input(int position, TensorType type) {
  inputs_[position] = Value(add(Input{position, std::move(type)}, {}));
}

Oracle& Graph::oracle() const {
  if (oracle_ == nullptr)
    fail(ErrorKind::unsupported, "a size or a branch depends on data, and is known only in a run");
  return *oracle_;
}

void Graph::set_label(std::string_view label) {
  if (label != label_) label_ = labels_.emplace_back(label);
  Tape::blame(label);
}

std::vector<const Node*> Graph::schedule() const {
  std::vector<bool> seen(node_count());
  return post_order(outputs_, {}, [&](const Node& node) {
    ensure(node.graph == this, "a node belongs to its graph");
    const bool is_new = !seen[node.id];
    seen[node.id] = true;
    return is_new;
  });
}

// It may cover a few nodes of a large graph, and must cost no more than those.
std::vector<const Node*> schedule(std::span<const Value> roots, const std::function<bool(const Node&)>& is_leaf) {
  std::unordered_set<const Node*> seen;
  return post_order(roots, is_leaf, [&](const Node& node) { return seen.insert(&node).second; });
}

Value apply(Operation operation, std::vector<Value> operands) {
  ensure(!operands.empty() && operands[0], "an operation has a first operand");
  Graph& graph = operands[0].graph();
  return Value(graph.add(std::move(operation), std::move(operands)));
}

std::vector<Value> copy_into(Graph& graph, Operands roots, const std::function<bool(const Node&)>& is_leaf,
                             const std::function<Value(Value)>& leaf) {
  std::unordered_map<Value, Value> copies{{Value(), Value()}};
  const auto copies_of = [&](Operands values) {
    std::vector<Value> results;
    results.reserve(values.size());
    for (const Value value : values) {
      const auto [entry, is_new] = copies.try_emplace(value);
      if (is_new) entry->second = leaf(value);
      results.push_back(entry->second);
    }
    return results;
  };
  for (const Node* node : schedule(roots, is_leaf)) {
    if (is_leaf && is_leaf(*node)) continue;
    graph.set_label(node->label);
    const Node& copy = graph.add(node->operation, copies_of(node->operands));
    graph.set_sensitivity(copy, node->sensitivity);
    graph.set_declared_type(copy, node->declared_type);
    for (int result = 0; result < std::ssize(node->results); ++result)
      copies[Value(*node, result)] = Value(copy, result);
  }
  graph.set_label("");
  return copies_of(roots);
}

Subgraph extract(Operands roots, const std::function<bool(const Node&)>& is_leaf) {
  Subgraph part{std::make_unique<Graph>(), {}};
  part.graph->set_outputs(copy_into(*part.graph, roots, is_leaf, [&](Value value) {
    part.inputs.push_back(value);
    return part.graph->add_input(value.tensor_type());
  }));
  return part;
}

}  // namespace weft::ir
