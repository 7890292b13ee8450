#include "api/documents.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "api/builder_state.h"
#include "base/error.h"
#include "export/emit.h"
#include "formats/webnn/options.h"
#include "ir/tape.h"
#include "ops/check.h"
#include "ops/fields.h"

namespace weft {
namespace {

using ops::check;

// What the builder calls a bad argument is here a bad file.
template <class Body>
auto at_place(std::string_view place, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    ErrorParts parts(error);
    if (parts.kind == ErrorKind::invalid_argument) parts.kind = ErrorKind::invalid_file;
    parts.raise_within(ErrorContext(place));
  }
}

class Replay {
 public:
  Model run(const webnn::Document& document, std::string_view origin) {
    at_place(origin, [&] { check_limit(&Limits::nodes, document.nodes.size()); });
    for (const webnn::Input& input : document.inputs) at_place(input.place, [&] { add(input); });
    for (const webnn::ConstantEntry& entry : document.constants) at_place(entry.place, [&] { add(entry); });
    for (const webnn::Node& node : document.nodes) at_place(node.place, [&] { add(node); });
    std::vector<NamedOperand> outputs;
    outputs.reserve(document.outputs.size());
    for (const webnn::Output& output : document.outputs) {
      outputs.push_back({output.name, at_place(output.place, [&] { return find(output.operand); })});
    }
    Model model = at_place(origin, [&] { return state().model(outputs, Keep::all_inputs); });
    Access::state(model)->origin = origin;
    return model;
  }

 private:
  GraphBuilder::State& state() { return *Access::state(builder_); }

  void define(const std::string& name, const Operand& operand) {
    check(operands_.emplace(name, operand).second, "the name {} is already taken", quote(name));
  }

  Operand find(const std::string& name) const {
    const auto found = operands_.find(name);
    if (found == operands_.end()) {
      fail(ErrorKind::invalid_file, "no input, constant or earlier node is called {}", quote(name));
    }
    return found->second;
  }

  void add(const webnn::Input& input) {
    define(input.name, builder_.input(input.port.empty() ? input.name : input.port, {input.data_type, input.shape}));
    for (const Dimension& size : input.shape) dynamic_sizes_.insert(size.name);
  }

  void add(const webnn::ConstantEntry& entry) {
    define(entry.name, with_context([&] { return "constant " + quote(entry.name); },
                                    [&] {
                                      if (const auto* data = std::get_if<Constant>(&entry.contents)) {
                                        return state().add_constant(*data, entry.name);
                                      }
                                      check(bit_width(entry.descriptor.data_type) > 4, "4-bit data cannot be a scalar");
                                      return filled(entry.descriptor.data_type, entry.descriptor.shape,
                                                    std::get<Number>(entry.contents));
                                    }));
  }

  // Takes no memory for the shape. A fraction is dropped, and an integer saturates.
  Operand filled(DataType type, const Dimensions& shape, const Number& number) {
    const Scalar value = ops::to_scalar(number);
    const Scalar element = is_float(value.type()) ? value.cast(type) : ops::nearest(value, type);
    const Operand scalar = state().add_constant(Constant::scalar(element));
    return shape.empty() ? scalar : builder_.expand(scalar, shape);
  }

  void add(const webnn::Node& node) {
    check(!node.results.empty(), "{} names no result", quote(node.op));
    const auto describe = [&] { return ir::describe_call(node.op, node.results[0]); };
    if (node.op == "constant") {
      return define(node.results[0],
                    with_context(describe, [&] { return state().add_constant(to_constant(node), node.results[0]); }));
    }
    webnn::BuilderCall call = to_call(node, node.operands.empty() ? Dimensions() : find(node.operands[0]).shape());
    std::vector<NamedOperand> operands;
    operands.reserve(call.operands.size());
    for (const auto& [parameter, name] : call.operands) operands.push_back({parameter, find(name)});
    if (call.op.ends_with("uantizeLinear") && operands.size() == 2) {  // Older files may leave the zero point out.
      const DataType type = call.op == "quantizeLinear" ? uint8 : find(call.operands[0].name).data_type();
      operands.push_back({"zeroPoint", filled(type, find(call.operands[1].name).shape(), 0)});
    }
    if (call.op == "reshape") leave_computed_size(call.options);

    const std::vector<Operand> results = builder_.apply(call.op, operands, call.options, call.label);
    check(results.size() == node.results.size(), "{}: expected {} names for its results, but found {}", describe(),
          results.size(), node.results.size());
    state().name_results(node.results);
    for (size_t index = 0; index < results.size(); ++index) define(node.results[index], results[index]);
  }

  // In reshape's newShape, a dynamic size that no input has is inferred from the others, as -1 is in ONNX.
  void leave_computed_size(std::vector<NamedOption>& options) const {
    for (NamedOption& option : options) {
      auto* sizes = std::get_if<std::vector<OptionValue>>(&option.value.value);
      if (sizes == nullptr) continue;
      for (OptionValue& entry : *sizes) {
        const auto* size = std::get_if<Dimension>(&entry.value);
        if (size != nullptr && !dynamic_sizes_.contains(size->name)) entry = Dimension();
      }
    }
  }

  GraphBuilder builder_ = make_recorder();
  std::unordered_map<std::string, Operand> operands_;
  std::unordered_set<std::string> dynamic_sizes_;
};

class Describer {
 public:
  Describer(const Record& record, Manner manner) : record_(record), manner_(manner) {}

  webnn::Document run() {
    reserve_names();
    for (const auto& [index, call] : record_.calls) {
      if (const auto* port = std::get_if<Port>(&call.what)) add_input(index, *port, call.shapes[0]);
    }
    std::vector<std::string> faults;
    for (const auto& [index, call] : record_.calls) {
      try {
        if (const auto* constant = std::get_if<RecordedConstant>(&call.what)) {
          document_.constants.push_back({name_result(index, 0), constant->data.descriptor(), constant->data});
        }
        if (std::holds_alternative<Recipe>(call.what)) add_node(index, call);
      } catch (const Error& error) {
        if (!is_verdict(error)) throw;
        faults.emplace_back(error.what());
      }
      operand_count_ += call.shapes.size();
    }
    exporter::refuse_nodes(webnn_file_kind, faults);
    add_outputs();
    if (manner_ == Manner::rustnn) {
      std::ranges::sort(document_.inputs, {}, &webnn::Input::name);
      std::ranges::sort(document_.constants, {}, &webnn::ConstantEntry::name);
      std::ranges::sort(document_.outputs, {}, &webnn::Output::name);
    }
    return std::move(document_);
  }

 private:
  void reserve_names() {
    for (const auto& [index, call] : record_.calls) {
      if (!std::holds_alternative<Port>(call.what)) continue;
      names_.reserve(call.label);
      for (const Dimension& size : call.shapes[0]) size_names_.reserve(size.name);
    }
    std::set<Slot> bound;
    for (const auto& [port, slot] : record_.outputs) {
      if (bound.insert(slot).second && names_.reserve(port.name)) operands_[slot] = port.name;
    }
    for (const auto& [port, slot] : record_.outputs) names_.reserve(port.name);
  }

  const std::string& name_result(int call, int result) {
    const std::string& label = record_.calls.at(call).label;
    std::string& name = operands_[{call, result}];
    if (name.empty())
      name = names_.take(webnn::spellable(label.empty() ? format("operand_{}", operand_count_ + result) : label));
    return name;
  }

  void add_input(int index, const Port& port, Dimensions shape) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Dimension& size = shape[axis];
      if (size.size) continue;
      const auto [known, is_new] = sizes_.emplace(size.name, port.shape.value()[axis]);
      if (is_new && !exporter::has_own_name(size))
        known->second.name = size_names_.take(webnn::spellable(format("{}_{}", port.name, axis)));
      size = known->second;
    }
    operands_[{index, 0}] = port.name;
    document_.inputs.push_back({port.name, port.data_type, std::move(shape)});
  }

  void add_node(int index, const RecordedCall& call) {
    webnn::Node node;
    for (int result = 0; result < std::ssize(call.shapes); ++result) node.results.push_back(name_result(index, result));

    // Options give a dynamic size as a slot of a tape, so `slots` maps each back to its name.
    ir::Tape tape(ir::Tape::Mode::provisional);
    std::vector<std::string> slots;
    const ir::Operation operation = std::get<Recipe>(call.what)([&](const std::string& name) {
      slots.push_back(name);
      return tape.parameter(0);
    });
    const auto& definition = static_cast<const ops::Definition&>(operation.definition());
    node.op = definition.name;
    with_context(
        [&] { return ir::describe_call(node.op, call.label.empty() ? node.results[0] : call.label); },
        [&] {
          if (node.op == "reshape") return node.options.push_back({"newShape", new_shape(call.shapes[0])});
          for (const auto& [key, value] : webnn::options_of(operation, [&](int at) { return input_size(slots[at]); })) {
            node.options.push_back({node.op == "cast" ? "to" : key, webnn::to_json(value)});
          }
        });
    add_operands(node, call, *definition.signature);
    if (manner_ == Manner::rustnn) add_absent_options(node, definition.fields(operation.options()));
    if (node.op == "squeeze" && call.shapes[0].size() == shape_of(call.operands[0]).size()) {
      node.op = "identity";  // In a file, squeezing no axes means squeezing all.
      node.options.clear();
    }
    node.options.push_back({"label", {call.label}});
    std::ranges::sort(node.options, {}, &Json::Member::key);
    document_.nodes.push_back(std::move(node));
  }

  const Dimensions& shape_of(Slot slot) const { return record_.calls.at(slot.call).shapes[slot.result]; }

  Dimension input_size(const std::string& name) const {
    if (!sizes_.contains(name)) fail(ErrorKind::unsupported, "it reads a dynamic dimension that no input has");
    return sizes_.at(name);
  }

  // One size that no input has may be written, since a reader infers it from the others, as -1 is in ONNX.
  Json new_shape(const Dimensions& shape) const {
    Json::List sizes;
    bool has_computed = false;
    for (const Dimension& size : shape) {
      const bool is_left = !size.size && !sizes_.contains(size.name) && !std::exchange(has_computed, true);
      sizes.push_back(webnn::to_json(size.size || is_left ? size : input_size(size.name)));
    }
    return {std::move(sizes)};
  }

  void add_operands(webnn::Node& node, const RecordedCall& call, const ops::Signature& signature) const {
    const std::span<const ops::Parameter> parameters = signature.operands();
    for (size_t position = 0; position < std::max(call.operands.size(), parameters.size()); ++position) {
      const ops::Parameter& parameter = parameters[std::min(position, parameters.size() - 1)];
      const Slot slot = position < call.operands.size() ? call.operands[position] : Slot();
      // Every version of rustnn reads a convolution's bias as a third operand, and only the newest by its name.
      const bool is_third = slot && manner_ == Manner::plain && node.op.starts_with("conv");
      if (parameter.presence != ops::Presence::optional || is_third) {
        node.operands.push_back(operands_.at(slot));
      } else if (slot || manner_ == Manner::rustnn) {
        node.options.push_back({std::string(parameter.name), slot ? Json{operands_.at(slot)} : Json()});
        if (slot) node.operand_options.emplace_back(parameter.name);
      }
    }
  }

  static void add_absent_options(webnn::Node& node, const std::vector<ops::FieldText>& fields) {
    for (const auto& [key, use, text] : fields) {
      if (!text.empty()) continue;
      node.options.push_back(
          {std::string(key), webnn::empty_means_default(node.op, key) ? Json{Json::List()} : Json()});
    }
  }

  // An operand may be bound only once, so a second name gets a node of its own.
  void add_outputs() {
    std::set<Slot> bound;
    std::set<std::string> inputs;
    for (const webnn::Input& input : document_.inputs) inputs.insert(input.name);
    for (const auto& [port, slot] : record_.outputs) {
      std::string operand = operands_.at(slot);
      if (!bound.insert(slot).second) {
        const std::string copy = inputs.contains(port.name) ? names_.take(webnn::spellable(port.name)) : port.name;
        document_.nodes.push_back({{copy}, "identity", {operand}, {{"label", {std::string()}}}});
        operand = copy;
      }
      document_.outputs.push_back({port.name, operand});
    }
  }

  const Record& record_;
  Manner manner_;
  webnn::Document document_;
  exporter::Names names_;
  exporter::Names size_names_;
  std::map<Slot, std::string> operands_;
  std::map<std::string, Dimension> sizes_;  // Those of the inputs, by the builder's name.
  size_t operand_count_ = 0;
};

}  // namespace

Model from_document(const webnn::Document& document, std::string_view origin) { return Replay().run(document, origin); }

webnn::Document to_document(const Record& record, Manner manner) { return Describer(record, manner).run(); }

}  // namespace weft
