// The operations of rustnn/operations.h, which take nothing but operands.
#include "capi/rustnn/boundary.h"
#include "capi/rustnn/call_builder.h"

using namespace weft;
using namespace weft::rustnn;

namespace {

#define ROW(enumerator, name, method, operator_name) operator_name,
constexpr std::string_view unary_operators[]{RUSTNN_UNARY_OPERATIONS(ROW)};
constexpr std::string_view binary_operators[]{RUSTNN_BINARY_OPERATIONS(ROW)};
constexpr std::string_view ternary_operators[]{RUSTNN_TERNARY_OPERATIONS(ROW)};
#undef ROW

CallBuilder start(RustnnGraphBuilder* builder, std::span<const std::string_view> operators, int operation) {
  required(builder, "builder");
  check_enumerator(operation, static_cast<int>(operators.size()) - 1, "operation");
  return CallBuilder(builder, operators[operation]);
}

}  // namespace

RustnnStatus rustnn_graph_builder_unary_with_options(RustnnGraphBuilder* builder, RustnnUnaryOperation operation,
                                                     const RustnnOperand* input, const RustnnOperatorOptions* options,
                                                     RustnnOperand** output) {
  return guarded([&] {
    CallBuilder call = start(builder, unary_operators, operation);
    if (operation == RustnnUnaryOperation_Unsqueeze) call.option("axes", std::vector<OptionValue>());
    call.operand(input).label(options).finish(output);
  });
}

RustnnStatus rustnn_graph_builder_binary_with_options(RustnnGraphBuilder* builder, RustnnBinaryOperation operation,
                                                      const RustnnOperand* lhs, const RustnnOperand* rhs,
                                                      const RustnnOperatorOptions* options, RustnnOperand** output) {
  return guarded([&] {
    start(builder, binary_operators, operation).operand(lhs, "lhs").operand(rhs, "rhs").label(options).finish(output);
  });
}

RustnnStatus rustnn_graph_builder_ternary(RustnnGraphBuilder* builder, RustnnTernaryOperation operation,
                                          const RustnnOperand* first, const RustnnOperand* second,
                                          const RustnnOperand* third, RustnnOperand** output) {
  return guarded([&] {
    CallBuilder call = start(builder, ternary_operators, operation);
    call.operand(first, "first").operand(second, "second").operand(third, "third").finish(output);
  });
}

RustnnStatus rustnn_graph_builder_unary(RustnnGraphBuilder* builder, RustnnUnaryOperation operation,
                                        const RustnnOperand* input, RustnnOperand** output) {
  return rustnn_graph_builder_unary_with_options(builder, operation, input, nullptr, output);
}

RustnnStatus rustnn_graph_builder_binary(RustnnGraphBuilder* builder, RustnnBinaryOperation operation,
                                         const RustnnOperand* lhs, const RustnnOperand* rhs, RustnnOperand** output) {
  return rustnn_graph_builder_binary_with_options(builder, operation, lhs, rhs, nullptr, output);
}

#define ROW(enumerator, name, ...)                                                                  \
  RustnnStatus rustnn_graph_builder_##name(RustnnGraphBuilder* builder, const RustnnOperand* input, \
                                           RustnnOperand** output) {                                \
    return rustnn_graph_builder_unary(builder, RustnnUnaryOperation_##enumerator, input, output);   \
  }
RUSTNN_UNARY_OPERATIONS(ROW)
#undef ROW

#define ROW(enumerator, name, ...)                                                                                 \
  RustnnStatus rustnn_graph_builder_##name##_with_options(RustnnGraphBuilder* builder, const RustnnOperand* input, \
                                                          const RustnnOperatorOptions* options,                    \
                                                          RustnnOperand** output) {                                \
    return rustnn_graph_builder_unary_with_options(builder, RustnnUnaryOperation_##enumerator, input, options,     \
                                                   output);                                                        \
  }
RUSTNN_LABELLED_UNARY_OPERATIONS(ROW)
#undef ROW

#define ROW(enumerator, name, ...)                                                                     \
  RustnnStatus rustnn_graph_builder_##name(RustnnGraphBuilder* builder, const RustnnOperand* lhs,      \
                                           const RustnnOperand* rhs, RustnnOperand** output) {         \
    return rustnn_graph_builder_binary(builder, RustnnBinaryOperation_##enumerator, lhs, rhs, output); \
  }
RUSTNN_BINARY_OPERATIONS(ROW)
#undef ROW

#define ROW(enumerator, name, ...)                                                                                  \
  RustnnStatus rustnn_graph_builder_##name##_with_options(                                                          \
      RustnnGraphBuilder* builder, const RustnnOperand* lhs, const RustnnOperand* rhs,                              \
      const RustnnOperatorOptions* options, RustnnOperand** output) {                                               \
    return rustnn_graph_builder_binary_with_options(builder, RustnnBinaryOperation_##enumerator, lhs, rhs, options, \
                                                    output);                                                        \
  }
RUSTNN_LABELLED_BINARY_OPERATIONS(ROW)
#undef ROW

#define ROW(enumerator, name, ...)                                                                                   \
  RustnnStatus rustnn_graph_builder_##name(RustnnGraphBuilder* builder, const RustnnOperand* first,                  \
                                           const RustnnOperand* second, const RustnnOperand* third,                  \
                                           RustnnOperand** output) {                                                 \
    return rustnn_graph_builder_ternary(builder, RustnnTernaryOperation_##enumerator, first, second, third, output); \
  }
RUSTNN_TERNARY_OPERATIONS(ROW)
#undef ROW
