#include "formats/onnx/custom.h"

#include <algorithm>

#include "base/limits.h"
#include "formats/onnx/importers/shared.h"
#include "formats/onnx/tracer.h"
#include "ir/host_op.h"
#include "ops/check.h"

namespace weft::onnx {
namespace {

struct Custom {
  static const ir::Definition definition;
  std::shared_ptr<const CustomOperator> function;
  std::map<std::string, AttributeValue> attributes{};
  size_t output_count = 0;

  void run(ir::Invocation& invocation) const;
};

class Invoked final : public CustomCall {
 public:
  void run(const Custom& op, ir::Invocation& invocation) {
    op_ = &op;
    results_ = &invocation.results();
    results_->resize(op.output_count);
    is_given_.assign(op.output_count, false);
    inputs_.clear();
    for (const TensorView input : invocation.operands())
      inputs_.push_back(input.descriptor != nullptr ? Input{input.descriptor, input.elements<std::byte>()} : Input());
    op.function->run(*this);
    const size_t missing = std::ranges::find(is_given_, false) - is_given_.begin();
    ops::check(missing == op.output_count, "the function of {} gave no output {}", op.function->type, missing);
  }

  const std::map<std::string, AttributeValue>& attributes() const override { return op_->attributes; }
  std::span<const Input> inputs() const override { return inputs_; }
  size_t output_count() const override { return op_->output_count; }

  std::span<std::byte> output(size_t position, const OperandDescriptor& descriptor) override {
    ops::check(position < output_count(), "the function gave output {}, but the node has {}", position, output_count());
    ops::check(any_type.contains(descriptor.data_type) && std::ssize(descriptor.shape) <= max_rank,
               "output {} is not of a valid type and of rank {} or less", position, max_rank);
    (*results_)[position].resize(descriptor);
    is_given_[position] = true;
    return (*results_)[position].elements<std::byte>();
  }

 private:
  const Custom* op_ = nullptr;
  std::vector<HostTensor>* results_ = nullptr;
  std::vector<Input> inputs_;
  std::vector<bool> is_given_;
};

void Custom::run(ir::Invocation& invocation) const { invocation.workspace().as<Invoked>().run(*this, invocation); }

constinit const ir::Definition Custom::definition = ir::define_host_op<Custom>("custom operator");

AttributeValue copy_of(const Attribute& attribute) {
  const auto copy = [&]<class T>(const T& value) -> AttributeValue {
    if constexpr (std::is_same_v<T, std::string_view>) {
      return std::string(value);
    } else if constexpr (std::is_same_v<T, Strings>) {
      return std::vector<std::string>(value.begin(), value.end());
    } else if constexpr (std::is_constructible_v<AttributeValue, T>) {
      return value;
    } else {
      fail(ErrorKind::unsupported, "the attribute {} is no number or string, nor a list of those",
           quote(attribute.name));
    }
  };
  return std::visit(copy, attribute.value);
}

}  // namespace

std::vector<Value> import_custom(Call& call) {
  Custom op{call.node().custom, {}, call.node().outputs.size()};
  for (const Attribute& attribute : call.node().attributes) {
    call.ignore(attribute.name);
    op.attributes.emplace(attribute.name, copy_of(attribute));
  }
  std::vector<Value> operands(call.input_count());
  for (int position = 0; Value& operand : operands) operand = call.optional_input(position++);
  if (call.tracer().is_support_check()) stop_check();  // The function is not to see made-up data.
  return call.graph().add(std::move(op), std::move(operands)).values();
}

}  // namespace weft::onnx
