// One call of an operator, gathered from a C function's arguments in their order:
//
//   CallBuilder(builder, "softmax").operand(input).option("axis", axis).finish(output);
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "capi/rustnn/handles.h"

namespace weft::rustnn {

class CallBuilder {
 public:
  CallBuilder(RustnnGraphBuilder* builder, std::string_view operator_name);

  // The operator's next operand.
  CallBuilder& operand(const RustnnOperand* handle, std::string_view parameter = "input");
  CallBuilder& operand(Operand value);
  CallBuilder& option(const char* name, OptionValue value);
  CallBuilder& list(const char* name, const uint32_t* first, uintptr_t length, std::string_view parameter);
  CallBuilder& label(const RustnnOperatorOptions* options);

  void finish(RustnnOperand** output);
  // For an operator that gives `count` results.
  void finish(uintptr_t count, RustnnOperand** outputs, uintptr_t outputs_capacity, uintptr_t* outputs_len);

 private:
  std::vector<Operand> apply();

  RustnnGraphBuilder& builder_;
  std::string_view operator_name_;
  std::vector<NamedOperand> operands_;
  std::vector<NamedOption> options_;
  std::string label_;
};

}  // namespace weft::rustnn
