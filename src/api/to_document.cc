#include "api/to_document.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/verdict.h"
#include "export/emit.h"
#include "formats/webnn/options.h"
#include "ir/tape.h"

namespace weft {
namespace {

// Gives out names that differ from each other, that the text form can spell, and that rustnn leaves as they are.
class Names {
 public:
  bool reserve(const std::string& name) { return taken_.insert(name).second; }

  std::string like(std::string stem) {
    std::ranges::replace_if(stem, [](char c) { return !webnn::is_letter(c) && !webnn::is_digit(c); }, '_');
    if (webnn::is_digit(stem[0])) stem.insert(0, "_");
    std::string name = stem;
    for (int& repeats = repeats_[stem]; !reserve(name);) name = format("{}_{}", stem, ++repeats);
    return name;
  }

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> repeats_;
};

// The builder calls a dynamic size "?<number>" if it was computed, or declared without a name.
bool has_own_name(const Dimension& size) { return !size.name.starts_with('?'); }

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
    if (name.empty()) name = names_.like(label.empty() ? format("operand_{}", operand_count_ + result) : label);
    return name;
  }

  void add_input(int index, const Port& port, Dimensions shape) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Dimension& size = shape[axis];
      if (size.size) continue;
      const auto [known, is_new] = sizes_.emplace(size.name, port.shape.value()[axis]);
      if (is_new && !has_own_name(size)) known->second.name = size_names_.like(format("{}_{}", port.name, axis));
      size = known->second;
    }
    operands_[{index, 0}] = port.name;
    document_.inputs.push_back({port.name, port.data_type, std::move(shape)});
  }

  void add_node(int index, const RecordedCall& call) {
    webnn::Node node;
    for (int result = 0; result < std::ssize(call.shapes); ++result) node.results.push_back(name_result(index, result));

    // Each dynamic size that the recipe reads gets a slot, by which its options then show it.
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
    if (!sizes_.contains(name)) fail(ErrorKind::unsupported, "it reads a free size that no input has");
    return sizes_.at(name);
  }

  // A reader takes one size that no input has for what the others leave.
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
        const std::string copy = inputs.contains(port.name) ? names_.like(port.name) : port.name;
        document_.nodes.push_back({{copy}, "identity", {operand}, {{"label", {std::string()}}}});
        operand = copy;
      }
      document_.outputs.push_back({port.name, operand});
    }
  }

  const Record& record_;
  Manner manner_;
  webnn::Document document_;
  Names names_;
  Names size_names_;
  std::map<Slot, std::string> operands_;
  std::map<std::string, Dimension> sizes_;  // Those of the inputs, by the builder's name.
  size_t operand_count_ = 0;
};

}  // namespace

webnn::Document to_document(const Record& record, Manner manner) { return Describer(record, manner).run(); }

}  // namespace weft
