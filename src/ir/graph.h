// One trace of a network: nodes with known ranks and types, whose sizes may be dynamic.
//
// A node applies an Operation to the results of other nodes. Operations come in two tiers: the primitives of
// primitives.h, with the host ops of host_op.h beside them, and operators, each of which knows how to lower itself to
// simpler things.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/data_type.h"
#include "ir/dim.h"
#include "ir/key.h"

namespace weft::ir {

class Graph;
class Invocation;
class Oracle;
struct Node;

struct TensorType {
  DataType element = float32;
  Shape shape{};

  void add_to(Key& key) const { key.add(element, shape); }
};

// "float32[1,3]", at the example's sizes.
std::string to_string(const TensorType& type);

// One result of a node, or nothing: an optional operand that is absent.
class Value {
 public:
  Value() = default;
  explicit Value(const Node& node, int result = 0) : node_(&node), result_(result) {}

  explicit operator bool() const { return node_ != nullptr; }
  const Node& node() const { return *node_; }
  int result() const { return result_; }
  Graph& graph() const;

  const TensorType& tensor_type() const;
  DataType type() const { return tensor_type().element; }
  const Shape& shape() const { return tensor_type().shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  Dim size(int axis) const { return shape()[axis]; }

  // Whether it is the same in every run: no input, host op or dynamic size goes into it. An absent operand is.
  bool is_constant() const;
  // Whether an input's elements or a host op go into it. What depends on neither may still depend on dynamic sizes.
  bool depends_on_data() const;

  // The node's options, if it applies `Op`.
  template <class Op>
  const Op* as() const;
  Value operand(size_t index) const;

  bool operator==(const Value&) const = default;

 private:
  const Node* node_ = nullptr;
  int result_ = 0;
};

using Operands = std::span<const Value>;

// What one kind of operation means. `options` points to the struct that the definition belongs to.
struct Definition {
  std::string_view name;
  // Throws if the operands or options are invalid. Null for a host op whose results' types depend on data.
  std::vector<TensorType> (*infer)(const void* options, Operands operands);
  // Computes the same results from simpler operations. Null for a primitive or a host op.
  std::vector<Value> (*lower)(const void* options, Operands operands);
  // The options, as the printer shows them.
  std::string (*print)(const void* options);
  // Only a host op has this.
  void (*run)(const void* options, Invocation& invocation) = nullptr;
  // Adds all the options. An operation without this equals no other, and its sizes are taken to be its results'.
  void (*add_to_key)(const void* options, Key& key) = nullptr;
};

// A definition with its options. Made from any struct that has a static `definition`, or that serves several kinds of
// operation and has a method of that name.
class Operation {
 public:
  template <class Op>
    requires requires { Op::definition.name; }
  Operation(Op options) : Operation(Op::definition, std::move(options)) {}
  template <class Op>
    requires requires(Op options) { options.kind, options.definition(); }
  Operation(const Op& options) : Operation(options.definition(), options) {}

  const Definition& definition() const { return *definition_; }
  const void* options() const { return options_.get(); }

  // The options, if it was made from an `Op` of any kind: as<ops::Pool2d>() finds maxPool2d and averagePool2d alike.
  template <class Op>
  const Op* as() const {
    return type_ == &type_tag<Op> ? static_cast<const Op*>(options_.get()) : nullptr;
  }

  void add_to(Key& key) const;

 private:
  template <class Op>
  static inline char type_tag = 0;  // Only its address matters.

  template <class Op>
  Operation(const Definition& definition, Op options)
      : definition_(&definition), type_(&type_tag<Op>), options_(std::make_shared<const Op>(std::move(options))) {}

  const Definition* definition_;
  const char* type_;
  std::shared_ptr<const void> options_;
};

// What goes into a node's results. Each includes those before it.
enum class Dependence : uint8_t { constants, sizes, data };

// What a change in the last bit of a node's result could do further on, from the least to the worst.
enum class Sensitivity : uint8_t {
  none,
  output,       // With no contraction between, it is quantised, or reaches an output that the caller may floor.
  behind_sums,  // It reaches a discontinuity, such as a floor or a comparison, through a contraction.
  direct,       // It reaches one with no contraction between, or is one.
};

struct Node {
  Graph* graph;
  int id;  // Unique in its graph, and below Graph::node_count().
  Operation operation;
  std::vector<Value> operands;
  std::vector<TensorType> results;
  std::string_view label;  // The user's name for the node that this one came from.
  // As with the label, the nodes that replace this one inherit it.
  Sensitivity sensitivity = Sensitivity::none;
  // Graph::add sets it, and each rewrite brings it up to date, since a guard can make a dynamic size static.
  Dependence dependence = Dependence::data;
  // If its result is a float32 that stands for a narrow float of the model's, that type. A backend may round it so,
  // unless that overflows. The node that replaces this one inherits it, but not those that lead up to that.
  DataType declared_type = float32;

  std::string_view name() const { return operation.definition().name; }
  bool is_primitive() const { return operation.definition().lower == nullptr; }
  bool is_host_op() const { return operation.definition().run != nullptr; }
  template <class Op>
  const Op* as() const {
    return operation.as<Op>();
  }
  std::vector<Value> values() const;
  // The operation and the results' types: all but which its operands are.
  void add_to(Key& key) const { key.add(operation, results); }
};

// What a backend says about compiling a graph, for `weft inspect --ir` and `--plan`.
struct Report {
  struct Declined {
    std::string fusion;
    std::string node;  // As describe_call() gives it.
    std::string reason;

    bool operator==(const Declined&) const = default;
  };

  std::string ir;  // After the backend's passes.
  std::vector<Declined> declined;
};

// Owns its nodes. Those that no output depends on are simply never visited.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  // Infers the results' types. An error names the operation and the current label, and leaves the graph as it was.
  const Node& add(Operation operation, std::vector<Value> operands);
  Value add_input(TensorType type);
  // The old input's readers are left for a rewrite to serve.
  void replace_input(int position, TensorType type);
  void set_outputs(std::vector<Value> outputs) { outputs_ = std::move(outputs); }

  // Labels the nodes that are added from now on.
  void set_label(std::string_view label);
  std::string_view label() const { return label_; }
  void set_sensitivity(const Node& node, Sensitivity sensitivity) { nodes_[node.id].sensitivity = sensitivity; }
  void set_declared_type(const Node& node, DataType type) { nodes_[node.id].declared_type = type; }

  // While a source is traced, there may be one. Otherwise `oracle` throws.
  void set_oracle(Oracle* oracle) { oracle_ = oracle; }
  bool has_oracle() const { return oracle_ != nullptr; }
  Oracle& oracle() const;

  // Null unless someone is inspecting the compilation.
  void set_report(Report* report) { report_ = report; }
  Report* report() const { return report_; }

  const std::vector<Value>& inputs() const { return inputs_; }
  const std::vector<Value>& outputs() const { return outputs_; }
  const Node& node(int id) const { return nodes_[id]; }
  int node_count() const { return static_cast<int>(nodes_.size()); }
  // Whether or not an output depends on it. That is quicker to say than a pass is to make.
  bool has_node(bool (*test)(const Node&)) const { return std::ranges::any_of(nodes_, test); }

  // The nodes that the outputs depend on, each after its operands.
  std::vector<const Node*> schedule() const;

 private:
  friend class Rewriter;  // Alone may change a node's operands, and only for equal ones.

  static Dependence dependence_of(const Node& node);
  void check_size(const TensorType& type);

  std::deque<Node> nodes_;
  std::unordered_set<std::string> checked_shapes_;  // Their keys. A model has thousands of nodes, and few shapes.
  std::deque<std::string> labels_;
  std::string_view label_;
  Sensitivity sensitivity_ = Sensitivity::none;  // Of the nodes that are added.
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
  Oracle* oracle_ = nullptr;
  Report* report_ = nullptr;
};

// Whether a node's options and its results' shapes are the same at all dynamic sizes.
bool is_static(const Node& node);

// Whether it is a constant that another trace, with another tape, could compute too.
bool is_portable(Value value);

// How messages name a call: `relu`, or with a label, `relu "stem"`.
std::string describe_call(std::string_view name, std::string_view label);

// For a fusion that found its pattern at `value` and cannot take it: notes why in the graph's report, and gives
// nothing. `return decline(value, "raise_attention", "the scores have another reader");`
Value decline(Value value, std::string_view fusion, std::string_view reason);

// The nodes that `roots` depend on, each after its operands. The operands of a leaf are not looked at.
std::vector<const Node*> schedule(std::span<const Value> roots, const std::function<bool(const Node&)>& is_leaf = {});

// Adds a node to the graph of its first operand, and gives its first result.
Value apply(Operation operation, std::vector<Value> operands);

inline Graph& Value::graph() const { return *node_->graph; }
inline const TensorType& Value::tensor_type() const { return node_->results[result_]; }
inline bool Value::is_constant() const { return node_ == nullptr || node_->dependence == Dependence::constants; }
inline bool Value::depends_on_data() const { return node_ != nullptr && node_->dependence == Dependence::data; }
inline Value Value::operand(size_t index) const {
  return index < node_->operands.size() ? node_->operands[index] : Value();
}
template <class Op>
const Op* Value::as() const {
  return node_->as<Op>();
}

// Copies what `roots` depend on into `graph`, and gives the roots' copies. `leaf` gives what stands there for a result
// of a leaf, and is asked once for each that is read.
std::vector<Value> copy_into(Graph& graph, Operands roots, const std::function<bool(const Node&)>& is_leaf = {},
                             const std::function<Value(Value)>& leaf = {});

struct Subgraph {
  std::unique_ptr<Graph> graph;
  std::vector<Value> inputs;  // What each of its inputs is in the original.
};

// Copies a part of a graph, so that it can be compiled by itself. The copy's outputs are `roots`, and its inputs are
// those results of leaves that it reads. It shares the original's tape.
Subgraph extract(Operands roots, const std::function<bool(const Node&)>& is_leaf = {});

}  // namespace weft::ir

template <>
struct std::hash<weft::ir::Value> {
  size_t operator()(weft::ir::Value value) const noexcept {
    return value ? std::hash<const void*>()(&value.node()) + value.result() : 0;
  }
};
