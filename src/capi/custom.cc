// weft.h's ONNX models with operators of the program's own.
#include <deque>

#include "base/error.h"
#include "base/paths.h"
#include "capi/arguments.h"
#include "capi/boundary.h"
#include "capi/handles.h"
#include "weft/onnx.h"

using namespace weft;
using namespace weft::capi;

struct WeftCustomCall {
  onnx::CustomCall& call;
  std::vector<WeftTensor> inputs{};
  // What the attributes that have been asked for point to.
  std::deque<std::vector<double>> reals{};
  std::deque<std::vector<const char*>> texts{};
};

namespace {

void run_custom(const WeftCustomOperator& custom, onnx::CustomCall& call) {
  WeftCustomCall given{call};
  for (const auto& [descriptor, bytes] : call.inputs()) {
    WeftTensor& tensor = given.inputs.emplace_back();
    if (descriptor != nullptr) describe(*descriptor, tensor);
    tensor.data = const_cast<std::byte*>(bytes.data());
  }
  if (const char* failure = custom.run(&given, custom.user)) throw Error(ErrorKind::invalid_argument, failure);
}

WeftArgument to_argument(WeftCustomCall& call, const char* name, const onnx::AttributeValue& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return weft_int(name, *integer);
  if (const auto* real = std::get_if<float>(&value)) return weft_real(name, *real);
  if (const auto* string = std::get_if<std::string>(&value)) return weft_text(name, string->c_str());
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) return weft_ints(name, list->data(), list->size());
  if (const auto* list = std::get_if<std::vector<float>>(&value))
    return weft_reals(name, call.reals.emplace_back(list->begin(), list->end()).data(), list->size());
  std::vector<const char*>& texts = call.texts.emplace_back();
  for (const std::string& each : std::get<std::vector<std::string>>(value)) texts.push_back(each.c_str());
  return weft_texts(name, texts.data(), texts.size());
}

}  // namespace

WeftStatus weft_model_load_onnx(const char* path, const WeftArgument* limits, size_t limit_count,
                                const WeftCustomOperator* operators, size_t operator_count, WeftModel** model) {
  return guarded([&] {
    auto& made = cleared(model, "model");
    onnx::LoadOptions options{.limits = to_limits(limits, limit_count)};
    for (const WeftCustomOperator& custom : array(operators, operator_count, "operators")) {
      if (custom.run == nullptr) refuse_null("an operator's function");
      options.custom_operators.push_back({text(custom.domain, "an operator's domain"),
                                          text(custom.type, "an operator's type"),
                                          [custom](onnx::CustomCall& call) { run_custom(custom, call); }});
    }
    made = new WeftModel(onnx::load(path_of(text(path, "path")), options));
  });
}

const WeftTensor* weft_custom_input(const WeftCustomCall* call, size_t index) {
  const bool is_given =
      call != nullptr && index < call->inputs.size() && call->call.inputs()[index].descriptor != nullptr;
  return is_given ? &call->inputs[index] : nullptr;
}

WeftStatus weft_custom_attribute(WeftCustomCall* call, const char* name, WeftArgument* attribute) {
  return guarded([&] {
    const auto& attributes = required(call, "call").call.attributes();
    const auto found = attributes.find(text(name, "name"));
    if (found == attributes.end()) fail(ErrorKind::invalid_argument, "the node has no attribute {}", quote(name));
    required(attribute, "attribute") = to_argument(*call, found->first.c_str(), found->second);
  });
}

WeftStatus weft_custom_output(WeftCustomCall* call, size_t index, WeftTensor* output) {
  return guarded([&] {
    const std::span<std::byte> bytes =
        required(call, "call").call.output(index, to_descriptor(required(output, "output")));
    output->data = bytes.data();
    output->byte_length = bytes.size();
  });
}
