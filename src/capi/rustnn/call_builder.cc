#include "capi/rustnn/call_builder.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "capi/rustnn/boundary.h"
#include "ops/catalog.h"

namespace weft::rustnn {

CallBuilder::CallBuilder(RustnnGraphBuilder* builder, std::string_view operator_name)
    : builder_(required(builder, "builder")), operator_name_(operator_name) {}

CallBuilder& CallBuilder::operand(const RustnnOperand* handle, std::string_view parameter) {
  return operand(required(handle, parameter).operand);
}

CallBuilder& CallBuilder::operand(Operand value) {
  const std::span parameters = ops::find_operator(operator_name_)->signature->operands();
  const size_t position = std::min(operands_.size(), parameters.size() - 1);  // concat repeats its only one.
  operands_.push_back({std::string(parameters[position].name), std::move(value)});
  return *this;
}

CallBuilder& CallBuilder::option(const char* name, OptionValue value) {
  options_.push_back({name, std::move(value)});
  return *this;
}

CallBuilder& CallBuilder::list(const char* name, const uint32_t* first, uintptr_t length, std::string_view parameter) {
  const std::span entries = array(first, length, parameter);
  return option(name, std::vector<OptionValue>(entries.begin(), entries.end()));
}

CallBuilder& CallBuilder::label(const RustnnOperatorOptions* options) {
  if (options != nullptr && options->label != nullptr) label_ = utf8_text(options->label, "label");
  return *this;
}

void CallBuilder::finish(RustnnOperand** output) {
  auto& result = cleared(output);
  result = builder_.make_handle(apply().front()).release();
}

void CallBuilder::finish(uintptr_t count, RustnnOperand** outputs, uintptr_t outputs_capacity, uintptr_t* outputs_len) {
  if (outputs_capacity < count) {
    throw Refusal(RustnnStatus_InvalidArgument,
                  format("outputs_capacity is {}, but {} gives {} operands", outputs_capacity, operator_name_, count));
  }
  std::fill_n(&required(outputs, "outputs"), outputs_capacity, nullptr);
  required(outputs_len, "outputs_len") = 0;
  std::vector<std::unique_ptr<RustnnOperand>> handles;
  for (const Operand& result : apply()) handles.push_back(builder_.make_handle(result));
  for (auto& handle : handles) outputs[(*outputs_len)++] = handle.release();
}

std::vector<Operand> CallBuilder::apply() {
  return builder_.builder.apply(operator_name_, operands_, options_, label_);
}

}  // namespace weft::rustnn
