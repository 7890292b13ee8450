// Writing any model in WebNN's operators. A .webnn file is a builder's record, so this emits into a builder.
#include <algorithm>
#include <unordered_map>

#include "api/builder_state.h"
#include "api/documents.h"
#include "export/basic.h"
#include "export/emit.h"
#include "export/folding.h"
#include "formats/webnn/options.h"
#include "formats/webnn/target.h"
#include "ir/build.h"
#include "ir/range_check.h"
#include "ops/catalog.h"
#include "ops/conversion.h"
#include "ops/indexing.h"
#include "ops/slicing.h"

namespace weft {
namespace {

using ir::Value;
using webnn::carried_as;

[[noreturn]] void refuse_dynamic_size() {
  fail(ErrorKind::unsupported, "WebNN has no way to compute this from dynamic dimensions; fix the inputs' shapes");
}

void check_type(DataType type) {
  if (!ops::stored_types.webnn.contains(type)) fail(ErrorKind::unsupported, "WebNN has no type {}", type);
}

// What the builder calls invalid, such as an empty tensor, is valid in the model. It is WebNN that lacks it.
auto as_unsupported(const auto& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_argument) throw;
    fail(ErrorKind::unsupported, "{}", error.what());
  }
}

// The emitter that `emit_all` asks for.
class WebnnEmitter {
 public:
  explicit WebnnEmitter(const exporter::Interface& interface) : interface_(interface) {}

  void set_label(std::string_view label) { label_ = label; }

  void input(Value value, const std::string& name) {
    check_type(value.type());
    const Port& port = interface_.inputs[value.as<ir::Input>()->position];
    const Operand& input = operands_[value] =
        as_unsupported([&] { return state().add_input(name, {port.data_type, *port.shape}); });
    for (int axis = 0; axis < value.rank(); ++axis) {
      if (const std::optional<int> slot = ir::Tape::slot(value.size(axis)))
        input_sizes_.emplace(*slot, input.shape()[axis]);
    }
  }

  void output(Value value, const std::string& name) {
    check_type(value.type());
    const Operand result = as_unsupported([&] { return operand(value); });
    outputs_.push_back({name, state().is_computed(result) ? result : builder_.identity(result)});
  }

  void define(Value first, const std::vector<Operand>& results) {
    for (const Value value : first.node().values()) operands_[value] = results[value.result()];
  }

  void stand_in(Value value) {
    Dimensions shape;
    for (const ir::Dim size : value.shape()) shape.push_back(same(size, 0) ? 1 : dimension(size));
    const DataType type =
        ops::stored_types.webnn.contains(carried_as(value.type())) ? carried_as(value.type()) : float32;
    operands_[value] = state().add_input(format("refused {}.{}", value.node().id, value.result()), {type, shape});
  }

  std::vector<Operand> write(const ir::Node& node) {
    return as_unsupported([&]() -> std::vector<Operand> {
      const Value result(node);
      if (const auto* basic = node.as<exporter::Basic>())
        return {std::visit([&](const auto& kind) { return write(kind, result); }, basic->kind)};
      if (node.as<ops::Reshape>() != nullptr) return {write(exporter::Reshape(), result)};
      if (!webnn::target.accepts(node)) fail(ErrorKind::unsupported, "WebNN has no {}", node.name());
      return apply(node.operation, operands_of(result));
    });
  }

  webnn::Document finish() { return to_document(state().record_for(outputs_, Keep::all_inputs), Manner::plain); }

 private:
  Operand write(const exporter::Pointwise& pointwise, Value result) {
    const Value last = result.node().operands.back();
    if (pointwise.op == ir::ScalarOp::cast) return cast(last, result.type());
    const ops::Definition* definition = webnn::operator_for(pointwise.op, last.type());
    if (definition == nullptr)
      fail(ErrorKind::unsupported, "WebNN has no {} of {}", info(pointwise.op).name, last.type());
    return apply_to(definition->with_defaults(definition->kind), result);
  }

  Operand write(exporter::Reshape, Value result) { return reshape(result.operand(0), result.shape()); }
  Operand write(exporter::Expand, Value result) { return apply_to(ops::Expand{result.shape()}, result); }
  Operand write(const exporter::Transpose& op, Value result) { return apply_to(ops::Transpose{op.order}, result); }
  Operand write(const exporter::Reverse& op, Value result) { return apply_to(ops::Reverse{op.axes}, result); }
  Operand write(exporter::Concat op, Value result) { return apply_to(ops::Concat{op.axis}, result); }
  Operand write(exporter::GatherRows, Value result) { return apply_to(ops::Gather{}, result); }
  static Operand write(exporter::OfDynamicSizes auto, Value) { refuse_dynamic_size(); }

  Operand write(const exporter::Pad& pad, Value result) {
    return apply_to(ops::Pad{pad.before, pad.after, PaddingMode::constant, pad.value.cast(carried_as(result.type()))},
                    result);
  }

  // WebNN's sizes measure the window in the input, and not the result.
  Operand write(const exporter::Slice& slice, Value result) {
    ir::Shape sizes = result.shape();
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (slice.steps[axis] != 1) sizes[axis] = (sizes[axis] - 1) * slice.steps[axis] + 1;
    }
    return apply_to(ops::Slice{slice.starts, sizes, slice.steps}, result);
  }

  Operand write(const exporter::ScatterRows& scatter, Value result) {
    if (scatter.combiner) fail(ErrorKind::unsupported, "WebNN has no scatter that combines");
    const Operand indices = reshape(result.operand(1), {result.operand(1).size(0), 1});
    return apply(ops::ScatterNd{}, {operand(result.operand(0)), indices, operand(result.operand(2))})[0];
  }

  Operand cast(Value source, DataType type) {
    check_type(carried_as(source.type()));
    check_type(type);
    // The IR holds 4-bit weights as a cast of bytes, and WebNN holds them packed.
    if (bit_width(type) == 4 && source.as<ir::Literal>() != nullptr) return constant(ir::cast(source, type), label_);
    return carried_as(source.type()) == type ? operand(source) : apply(ops::Cast{type}, {operand(source)})[0];
  }

  // A reshape can leave only one computed size to be worked out. Axes of size 1 can come and go without any.
  Operand reshape(Value source, const ir::Shape& shape) {
    Dimensions sizes;
    for (const ir::Dim size : shape) sizes.push_back(dimension(size));
    if (std::ranges::count(sizes, Dimension()) <= 1) return builder_.reshape(operand(source), sizes, {label_});
    const auto units_of = [](const ir::Shape& all) {
      ops::Axes axes = ops::axis_range(0, static_cast<int>(all.size()));
      std::erase_if(axes, [&](int axis) { return !same(all[axis], 1); });
      return axes;
    };
    const ops::Axes dropped = units_of(source.shape());
    const ops::Axes added = units_of(shape);
    if (!same(ops::reduced_shape(source.shape(), dropped, false), ops::reduced_shape(shape, added, false)))
      refuse_dynamic_size();
    const Operand bare = dropped.empty() ? operand(source) : apply(ops::Squeeze{dropped}, {operand(source)})[0];
    return added.empty() ? bare : apply(ops::Unsqueeze{added}, {bare})[0];
  }

  // On the operands of `result`.
  Operand apply_to(const ir::Operation& operation, Value result) { return apply(operation, operands_of(result))[0]; }

  std::vector<Operand> apply(const ir::Operation& operation, const std::vector<Operand>& operands) {
    const ops::Definition& definition = *ops::find_operator(operation.definition().name);
    const std::vector<NamedOption> options = webnn::options_of(operation, [&](int slot) {
      if (!input_sizes_.contains(slot)) refuse_dynamic_size();
      return input_sizes_.at(slot);
    });
    return state().add(definition, recipe_for(definition, options), operands, label_);
  }

  std::vector<Operand> operands_of(Value result) {
    std::vector<Operand> operands;
    for (const Value value : result.node().operands) operands.push_back(value ? operand(value) : Operand());
    return operands;
  }

  // A literal is written when it is first asked for.
  Operand operand(Value value) {
    if (const auto known = operands_.find(value); known != operands_.end()) return known->second;
    return operands_[value] = constant(value, std::string(value.node().label));
  }

  Operand constant(Value value, const std::string& name) {
    const Constant data = exporter::fold(value);
    return state().add_constant(data.reinterpreted({carried_as(value.type()), data.descriptor().shape}), name);
  }

  // Without a name if it is computed from the inputs' sizes.
  Dimension dimension(ir::Dim size) const {
    const std::optional<int> slot = ir::Tape::slot(ir::Tape::simplest(size));
    if (!slot) return size.example();
    return input_sizes_.contains(*slot) ? input_sizes_.at(*slot) : Dimension();
  }

  GraphBuilder::State& state() { return *Access::state(builder_); }

  const exporter::Interface& interface_;
  GraphBuilder builder_ = make_recorder();
  std::string label_;
  std::map<int, Dimension> input_sizes_;  // By slot on the tape.
  std::unordered_map<Value, Operand> operands_;
  std::vector<NamedOperand> outputs_;
};

}  // namespace

webnn::Document encode_webnn(ir::Graph& graph, const exporter::Interface& interface) {
  ir::drop_range_checks(graph);
  legalize(graph, webnn::target);
  WebnnEmitter out(interface);
  emit_all(graph, interface, webnn_file_kind, out,
           [](WebnnEmitter& to, const ir::Node& node) { return to.write(node); });
  return out.finish();
}

}  // namespace weft
