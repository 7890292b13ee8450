#include "api/from_document.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "api/builder_state.h"
#include "formats/webnn/legacy_spellings.h"
#include "ops/check.h"
#include "ops/number.h"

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
    define(input.name, builder_.input(input.name, {input.data_type, input.shape}));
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
    Memory memory(element_size(type));
    (is_float(value.type()) ? value.cast(type) : ops::nearest(value, type)).store(memory.data());
    const Operand scalar = state().add_constant(Constant({type}, std::move(memory)));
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

  // In a new shape, a dynamic size that no input has is what the others leave.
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

}  // namespace

Model from_document(const webnn::Document& document, std::string_view origin) { return Replay().run(document, origin); }

}  // namespace weft
