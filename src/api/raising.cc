#include "api/raising.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "api/builder_state.h"
#include "api/node_calls.h"
#include "api/to_document.h"
#include "api/webnn_forms.h"
#include "eval/evaluate.h"
#include "ir/primitives.h"
#include "ir/rewrite.h"
#include "ir/subgraph.h"
#include "ops/check.h"
#include "ops/number.h"

namespace weft {
namespace {

using ops::check;

// What a free size is taken to be while the model is traced. Any value but 1 would do, for 1 broadcasts.
constexpr int64_t made_up_size = 64;

// The data of a value that depends on no input and no free size.
Constant fold(ir::Value value) {
  if (const auto* literal = value.as<ir::Literal>()) return literal->data;
  const ir::Subgraph part = ir::extract({&value, 1});
  ir::Graph& copy = *part.graph;
  ir::pack_edges(copy);
  ir::lower(copy, [](const ir::Node&) { return false; });
  return eval::evaluate(copy.outputs())[0].reinterpreted({value.type(), ir::Sizes()(value.shape())});
}

// Whether a primitive of plain sizes only repeats elements, so that its data would be larger than its operands'.
bool is_broadcast(const ir::Node& node) {
  if (node.as<ir::Map>() != nullptr) return node.operands.empty();
  const auto count = [](const ir::Shape& shape) { return product(shape).example(); };
  return node.as<ir::View>() != nullptr && count(node.results[0].shape) > count(node.operands[0].shape());
}

Dimensions settled_shape(const Port& port, const FixedInputs& fixed) {
  const auto given = fixed.shapes.find(port.name);
  if (given == fixed.shapes.end()) {
    check(port.shape.has_value(), "its rank is unknown, so its shape must be fixed");
    return port.shape.value_or(Dimensions());
  }
  const auto fits = [](const Dimension& declared, int64_t size) {
    return size == declared.size.value_or(size) && size <= declared.maximum.value_or(size);
  };
  check(!port.shape || std::ranges::equal(*port.shape, given->second, fits), "it is {}, which does not allow {}", port,
        given->second);
  return given->second;
}

class Raiser {
 public:
  Model run(const ir::Source& source, const FixedInputs& fixed) {
    if (!source.variables().empty()) fail(ErrorKind::unsupported, "WebNN has no variables that last between runs");
    for (const Port& port : source.inputs()) {
      with_context([&] { return "input " + quote(port.name); }, [&] { add_input(port, fixed); });
    }
    const std::vector<ir::Value> results = source.trace(graph_);
    for (const ir::Node* node : ir::schedule(results)) visit(*node);
    check_no_guards();

    std::vector<NamedOperand> outputs;
    for (const Port& port : source.outputs()) {
      with_context([&] { return "output " + quote(port.name); },
                   [&] { outputs.push_back({port.name, output(results[outputs.size()])}); });
    }
    refuse_nodes(faults_);
    return state().model(outputs, Keep::all_inputs);
  }

 private:
  GraphBuilder::State& state() { return *Access::state(builder_); }

  static void check_binding(DataType type) {
    if (ops::stored_types.webnn.contains(type)) return;
    fail(ErrorKind::unsupported, "WebNN has no type {}", type);
  }

  void add_input(const Port& port, const FixedInputs& fixed) {
    const auto value = fixed.values.find(port.name);
    const bool is_fixed = value != fixed.values.end();
    Dimensions shape = is_fixed && !port.shape ? Dimensions() : settled_shape(port, fixed);
    Operand operand;
    if (is_fixed) {
      check(std::ranges::all_of(shape, [](const Dimension& size) { return size.size.has_value(); }),
            "it is {}, so its shape must be fixed as well as its value", port);
      const Scalar number = ops::to_scalar(value->second);
      const bool fits = is_float(port.data_type) || number.cast(port.data_type).real() == number.real();
      check(fits, "it is {}, which cannot hold {}", port, number);
      operand = builder_.constant(stored_as(port.data_type), value->second);
      if (!shape.empty()) operand = builder_.expand(operand, shape);
    } else {
      check_binding(port.data_type);
      for (Dimension& size : shape) size.name = size.name.starts_with('?') ? "" : size.name;
      operand = state().add_input(port.name, {port.data_type, shape});
    }
    ir::Shape sizes;
    for (const Dimension& size : operand.shape()) sizes.push_back(size.size ? ir::Dim(*size.size) : free_size(size));
    if (!ir::is_plain(sizes)) free_inputs_.push_back(format("{} ({})", quote(port.name), port));
    const ir::Value input = graph_.add_input({port.data_type, std::move(sizes)});
    operands_[input] = operand;
    visited_.insert(&input.node());
  }

  ir::Dim free_size(const Dimension& size) {
    if (const auto known = sizes_.find(size.name); known != sizes_.end()) return known->second;
    in_slots_.push_back(size);  // Nothing else is on the tape yet.
    return sizes_[size.name] = tape_.parameter(made_up_size);
  }

  void check_no_guards() const {
    ir::Sizes sizes;
    if (tape_.replay(std::vector(in_slots_.size(), made_up_size), sizes)) return;
    fail(ErrorKind::unsupported,
         "the model decides on a free size, which a .webnn file cannot; fix the shape of {}, as `weft convert --shape` "
         "does",
         join(free_inputs_, ", "));
  }

  bool is_constant(const ir::Node& node) const {
    const auto known = [&](ir::Value operand) { return !operand || constants_.contains(&operand.node()); };
    const auto is_plain = [](const ir::TensorType& type) { return ir::is_plain(type.shape); };
    // The printer marks a free size with '$'.
    const bool has_plain_options =
        node.is_primitive()
            ? ir::is_plain(node)
            : node.operation.definition().print(node.operation.options()).find('$') == std::string::npos;
    return has_plain_options && std::ranges::all_of(node.operands, known) &&
           std::ranges::all_of(node.results, is_plain);
  }

  // A constant primitive is left until something needs it, and is then folded. Broadcasts and operators are kept if
  // WebNN has them, so that weights stay as small as they are stored.
  void visit(const ir::Node& node) {
    if (!visited_.insert(&node).second) return;
    const bool folds = is_constant(node);
    if (folds) constants_.insert(&node);
    if (folds && node.is_primitive() && !is_broadcast(node)) return;
    try {
      const std::vector<Operand> results = restate(node);
      for (const ir::Value value : node.values()) operands_[value] = results[value.result()];
    } catch (const Error& error) {
      if (folds) return;
      std::string fault = error.what();
      if (blamed_.insert(node.label.empty() ? fault : std::string(node.label)).second)
        faults_.push_back(std::move(fault));
      for (const ir::Value value : node.values()) operands_[value] = stand_in(value);
    }
  }

  std::vector<Operand> restate(const ir::Node& node) {
    NodeCalls calls(builder_, in_slots_, std::string(node.label));
    std::vector<Operand> operands(node.operands.size());
    const auto describe = [&] { return ir::describe_call(node.name(), node.label); };
    try {
      with_context(describe, [&] {
        std::ranges::transform(node.operands, operands.begin(), [&](ir::Value value) { return operand(value); });
      });
      return calls.restate(node, operands);
    } catch (const Error&) {
      if (node.is_primitive() || constants_.contains(&node)) throw;
      if (std::optional<std::vector<Operand>> results = restate_lowered(node)) return std::move(*results);
      throw;  // The operator's own fault says more than those of its parts.
    }
  }

  std::optional<std::vector<Operand>> restate_lowered(const ir::Node& node) {
    std::vector<std::string> faults = std::exchange(faults_, {});
    std::unordered_set<std::string> blamed = std::exchange(blamed_, {});
    graph_.set_label(node.label);
    const ir::Value nearer = nearer_to_webnn(node);
    const std::vector<ir::Value> values =
        nearer ? std::vector{nearer} : node.operation.definition().lower(node.operation.options(), node.operands);
    const auto is_old = [&](const ir::Node& part) { return visited_.contains(&part); };
    for (const ir::Node* part : ir::schedule(values, is_old)) visit(*part);
    blamed_ = std::move(blamed);
    if (!std::exchange(faults_, std::move(faults)).empty()) return std::nullopt;
    std::vector<Operand> results(values.size());
    std::ranges::transform(values, results.begin(), [&](ir::Value value) { return operand(value); });
    return results;
  }

  Operand operand(ir::Value value) {
    if (!value) return {};
    if (const auto known = operands_.find(value); known != operands_.end()) return known->second;
    const Constant data = fold(value);
    return operands_[value] = state().add_constant(
               data.reinterpreted({stored_as(value.type()), data.descriptor().shape}), std::string(value.node().label));
  }

  // In place of a result that was refused, so that the nodes after it are checked too.
  Operand stand_in(ir::Value value) {
    const NodeCalls calls(builder_, in_slots_, "");
    Dimensions shape;
    for (const ir::Dim size : value.shape()) shape.push_back(same(size, 0) ? 1 : calls.dimension(size));
    const DataType type = ops::stored_types.webnn.contains(stored_as(value.type())) ? stored_as(value.type()) : float32;
    return state().add_input(format("refused {}.{}", value.node().id, value.result()), {type, shape});
  }

  Operand output(ir::Value value) {
    check_binding(value.type());
    const Operand result = operand(value);
    return state().is_computed(result) ? result : builder_.identity(result);
  }

  GraphBuilder builder_ = make_recorder();
  ir::Tape tape_{ir::Tape::Mode::provisional};
  ir::Graph graph_;
  std::map<std::string, ir::Dim> sizes_;
  std::vector<Dimension> in_slots_;
  std::vector<std::string> free_inputs_;
  std::unordered_map<ir::Value, Operand> operands_;
  std::unordered_set<const ir::Node*> visited_;
  std::unordered_set<const ir::Node*> constants_;
  std::vector<std::string> faults_;
  std::unordered_set<std::string> blamed_;  // One node of a file may be many here, all with its label.
};

}  // namespace

Model as_webnn(const Model& model, const FixedInputs& fixed) {
  const auto check_known = [&](const auto& entry) {
    check(std::ranges::count(model.inputs(), entry.first, &Port::name) > 0, "the model has no input {}",
          quote(entry.first));
  };
  std::ranges::for_each(fixed.shapes, check_known);
  std::ranges::for_each(fixed.values, check_known);
  return Raiser().run(*Access::state(model)->source, fixed);
}

}  // namespace weft
