// weft.h's builders.
#include <algorithm>
#include <optional>

#include "base/error.h"
#include "capi/arguments.h"
#include "capi/boundary.h"
#include "capi/handles.h"
#include "ir/graph.h"

using namespace weft;
using namespace weft::capi;

namespace {

struct ParsedArguments {
  explicit ParsedArguments(std::span<const WeftArgument> arguments) {
    for (const WeftArgument& argument : arguments) {
      if (name_of(argument) == "label") {
        if (label) fail(ErrorKind::invalid_argument, "label is given twice");
        label = to_text(argument);
      } else if (argument.kind == WEFT_ARGUMENT_OPERAND) {
        operands.push_back(to_operand(argument));
      } else {
        options.push_back(to_option(argument));
      }
    }
  }

  std::vector<NamedOperand> operands;
  std::vector<NamedOption> options;
  std::optional<std::string> label;
};

}  // namespace

WeftStatus weft_builder_create(const WeftArgument* limits, size_t limit_count, WeftBuilder** builder) {
  return guarded([&] {
    auto& made = cleared(builder, "builder");
    // A model belongs to no context, so the cheapest will do.
    made =
        new WeftBuilder{GraphBuilder(Context({.backend = "reference", .threads = 1}), to_limits(limits, limit_count))};
  });
}

void weft_builder_destroy(WeftBuilder* builder) { delete builder; }

WeftStatus weft_builder_input(WeftBuilder* builder, const char* name, WeftDataType data_type,
                              const WeftDimension* shape, size_t rank, const WeftOperand** result) {
  return guarded([&] {
    auto& made = cleared(result, "result");
    auto& [owner, operands] = required(builder, "builder");
    Dimensions dimensions;
    for (const WeftDimension& dimension : array(shape, rank, "shape")) dimensions.push_back(to_dimension(dimension));
    made = &operands.emplace_back(owner.input(text(name, "name"), {to_data_type(data_type), dimensions}));
  });
}

WeftStatus weft_builder_constant(WeftBuilder* builder, const WeftTensor* tensor, const WeftOperand** result) {
  return guarded([&] {
    auto& made = cleared(result, "result");
    auto& [owner, operands] = required(builder, "builder");
    const OperandDescriptor descriptor = to_descriptor(required(tensor, "tensor"));
    const std::span bytes = array(static_cast<const std::byte*>(tensor->data), tensor->byte_length, "the data");
    made = &operands.emplace_back(owner.constant(descriptor, bytes));
  });
}

WeftStatus weft_builder_apply(WeftBuilder* builder, const char* name, const WeftArgument* arguments,
                              size_t argument_count, const WeftOperand** results, size_t result_count) {
  return guarded([&] {
    std::ranges::fill(array(results, result_count, "results"), nullptr);
    auto& [owner, operands] = required(builder, "builder");
    text(name, "name");
    const ParsedArguments call = with_context(
        [&] { return name; }, [&] { return ParsedArguments(array(arguments, argument_count, "arguments")); });
    const std::string label = call.label.value_or("");
    const std::vector<Operand> given = owner.apply(name, call.operands, call.options, label);
    if (given.size() != result_count) {
      fail(ErrorKind::invalid_argument, "{}: result_count is {}, but must be {}", ir::describe_call(name, label),
           result_count, given.size());
    }
    for (size_t index = 0; index < result_count; ++index) results[index] = &operands.emplace_back(given[index]);
  });
}

WeftStatus weft_builder_build(WeftBuilder* builder, const WeftArgument* outputs, size_t output_count,
                              WeftModel** model) {
  return guarded([&] {
    auto& made = cleared(model, "model");
    GraphBuilder& owner = required(builder, "builder").builder;
    std::vector<NamedOperand> named;
    for (const WeftArgument& output : array(outputs, output_count, "outputs")) named.push_back(to_operand(output));
    made = new WeftModel(owner.build_model(named));
  });
}

const WeftPort* weft_operand_port(const WeftOperand* operand) {
  return operand != nullptr ? operand->port.get() : nullptr;
}
