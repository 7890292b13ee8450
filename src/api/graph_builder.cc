// The methods of GraphBuilder that belong to no one operator.
#include "weft/graph_builder.h"

#include "api/builder_state.h"
#include "api/documents.h"
#include "api/model_files.h"
#include "formats/webnn/file.h"
#include "ops/catalog.h"
#include "ops/check.h"
#include "ops/fields.h"

namespace weft {
namespace {

const Operand::State& present(const std::shared_ptr<Operand::State>& state) {
  ops::check(state != nullptr, "the Operand is empty");
  return *state;
}

template <class Body>
auto in_call(const GraphBuilder::State& builder, std::string_view method, std::string_view label, const Body& body) {
  return with_context([&] { return ir::describe_call(method, label); },
                      [&] {
                        builder.check_open();
                        return body();
                      });
}

std::vector<Operand> in_order(const ops::Signature& signature, const std::vector<NamedOperand>& named) {
  const std::span<const ops::Parameter> parameters = signature.operands();
  std::vector<Operand> operands(parameters.size());
  std::vector<bool> given(parameters.size());
  for (const auto& [name, operand] : named) {
    const size_t position = signature.position(name);
    if (position == parameters.size()) {
      std::vector<std::string_view> names;
      for (const ops::Parameter& parameter : parameters) names.push_back(parameter.name);
      fail(ErrorKind::invalid_argument, "there is no operand {}; it has {}", quote(name), join(names, ", "));
    }
    ops::check(!given[position] || parameters[position].presence == ops::Presence::repeated, "{} is given twice", name);
    (given[position] ? operands.emplace_back() : operands[position]) = operand;
    given[position] = true;
  }
  return operands;
}

}  // namespace

DataType Operand::data_type() const { return present(state_).data_type; }
const Dimensions& Operand::shape() const { return present(state_).shape; }

GraphBuilder::GraphBuilder(const Context& context, const Limits& limits)
    : state_(std::make_shared<State>(context, limits)) {}

Operand GraphBuilder::input(const std::string& name, const InputDescriptor& descriptor) {
  return in_call(*state_, "input", name, [&] { return state_->add_input(name, descriptor); });
}

Operand GraphBuilder::constant(const OperandDescriptor& descriptor, std::span<const std::byte> bytes) {
  return in_call(*state_, "constant", "", [&] {
    check_webnn_limits(descriptor.data_type, Dimensions(descriptor.shape));
    return state_->add_constant(Constant::copy_of(descriptor, bytes));
  });
}

Operand GraphBuilder::constant(DataType data_type, Number value) {
  return in_call(*state_, "constant", "", [&] {
    check_webnn_limits(data_type, {});
    return state_->add_constant(Constant::scalar(ops::nearest(ops::to_scalar(value), data_type)));
  });
}

Operand GraphBuilder::constant(const Tensor& tensor) {
  return in_call(*state_, "constant", "", [&] { return state_->add_constant(tensor); });
}

Graph GraphBuilder::build(const std::vector<NamedOperand>& outputs) {
  return in_call(*state_, "build", "", [&] {
    Graph graph = state_->context().compile(state_->model(outputs));
    state_->close();
    return graph;
  });
}

Model GraphBuilder::build_model(const std::vector<NamedOperand>& outputs) {
  return in_call(*state_, "build_model", "", [&] {
    Model model = state_->model(outputs);
    state_->close();
    return model;
  });
}

std::string GraphBuilder::webnn_text(const std::vector<NamedOperand>& outputs) const {
  if constexpr (!WEFT_WITH_WEBNN) refuse_absent_part("webnn_text", "the WebNN format");
  return in_call(*state_, "webnn_text", "", [&] {
    return webnn::write_text(to_document(state_->record_for(outputs, Keep::all_calls), Manner::rustnn));
  });
}

std::vector<Operand> GraphBuilder::apply(std::string_view name, const std::vector<NamedOperand>& operands,
                                         const std::vector<NamedOption>& options, const std::string& label) {
  const ops::Definition* definition = ops::find_operator(name);
  ops::check(definition != nullptr, "there is no operator {}; names are WebNN's, such as \"maxPool2d\"", quote(name));
  const auto ordered = in_call(*state_, name, label, [&] { return in_order(*definition->signature, operands); });
  return state_->add(*definition, recipe_for(*definition, options), ordered, label);
}

}  // namespace weft
