#include "api/raising.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "api/builder_state.h"
#include "api/node_calls.h"
#include "api/to_document.h"
#include "api/webnn_forms.h"
#include "base/error.h"
#include "base/verdict.h"
#include "export/emit.h"
#include "export/folding.h"
#include "ir/primitives.h"
#include "ir/range_check.h"
#include "ops/signature.h"

namespace weft {
namespace {

class Raiser {
 public:
  Raiser(const ir::Source& source, const exporter::FixedInputs& fixed)
      : trace_(source, fixed, webnn_file_kind, exporter::DynamicSizes::kept) {}

  Model run() {
    ir::Graph& graph = trace_.graph();
    ir::drop_range_checks(graph);
    for (const ir::Value input : graph.inputs()) {
      const Port& port = trace_.interface().inputs[input.as<ir::Input>()->position];
      with_context([&] { return "input " + quote(port.name); }, [&] { add_input(port, input); });
    }
    for (const ir::Node* node : graph.schedule()) visit(*node);
    trace_.check_no_guards();

    std::vector<NamedOperand> outputs;
    for (const std::string& name : trace_.interface().outputs) {
      with_context([&] { return "output " + quote(name); },
                   [&] { outputs.push_back({name, output(graph.outputs()[outputs.size()])}); });
    }
    exporter::refuse_nodes(webnn_file_kind, faults_);
    return state().model(outputs, Keep::all_inputs);
  }

 private:
  GraphBuilder::State& state() { return *Access::state(builder_); }

  static void check_binding(DataType type) {
    if (ops::stored_types.webnn.contains(type)) return;
    fail(ErrorKind::unsupported, "WebNN has no type {}", type);
  }

  void add_input(const Port& port, ir::Value input) {
    check_binding(port.data_type);
    const Operand operand = state().add_input(port.name, {port.data_type, *port.shape});
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (ir::Tape::slot(input.size(axis)) == std::ssize(in_slots_)) in_slots_.push_back(operand.shape()[axis]);
    }
    operands_[input] = operand;
    visited_.insert(&input.node());
  }

  bool is_constant(const ir::Node& node) const {
    const auto known = [&](ir::Value operand) { return !operand || constants_.contains(&operand.node()); };
    const auto is_static = [](const ir::TensorType& type) { return ir::is_static(type.shape); };
    // The printer marks a dynamic size with '$'.
    const bool has_static_options =
        node.is_primitive()
            ? ir::is_static(node)
            : node.operation.definition().print(node.operation.options()).find('$') == std::string::npos;
    return has_static_options && std::ranges::all_of(node.operands, known) &&
           std::ranges::all_of(node.results, is_static);
  }

  // A constant primitive is left until something needs it, and is then folded. Broadcasts and operators are kept if
  // WebNN has them, so that weights stay as small as they are stored.
  void visit(const ir::Node& node) {
    if (!visited_.insert(&node).second) return;
    const bool folds = is_constant(node);
    if (folds) constants_.insert(&node);
    if (folds && node.is_primitive() && !exporter::is_broadcast(node)) return;
    try {
      const std::vector<Operand> results = restate(node);
      for (const ir::Value value : node.values()) operands_[value] = results[value.result()];
    } catch (const Error& error) {
      if (!is_verdict(error)) throw;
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
    } catch (const Error& error) {
      if (!is_verdict(error) || node.is_primitive() || constants_.contains(&node)) throw;
      if (std::optional<std::vector<Operand>> results = restate_lowered(node)) return std::move(*results);
      throw;  // The operator's own fault says more than those of its parts.
    }
  }

  std::optional<std::vector<Operand>> restate_lowered(const ir::Node& node) {
    std::vector<std::string> faults = std::exchange(faults_, {});
    std::unordered_set<std::string> blamed = std::exchange(blamed_, {});
    trace_.graph().set_label(node.label);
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
    const Constant data = exporter::fold(value);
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
  exporter::Trace trace_;
  std::vector<Dimension> in_slots_;
  std::unordered_map<ir::Value, Operand> operands_;
  std::unordered_set<const ir::Node*> visited_;
  std::unordered_set<const ir::Node*> constants_;
  std::vector<std::string> faults_;
  std::unordered_set<std::string> blamed_;  // One node of a file may be many here, all with its label.
};

}  // namespace

Model as_webnn(const ir::Source& source, const exporter::FixedInputs& fixed) { return Raiser(source, fixed).run(); }

}  // namespace weft
