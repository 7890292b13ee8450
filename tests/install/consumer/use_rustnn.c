// Doubles a pair of numbers through rustnn's C API. The handles go with the process.
#include <rustnn.h>
#include <stdio.h>

int main(void) {
  const uint64_t shape[] = {2};
  float values[] = {1, -2};
  RustnnContext* context = NULL;
  RustnnOperandDescriptor* pair = NULL;
  RustnnGraphBuilder* builder = NULL;
  RustnnOperand* x = NULL;
  RustnnOperand* y = NULL;
  RustnnGraph* graph = NULL;
  RustnnTensorDescriptor* usage = NULL;
  RustnnTensor* input = NULL;
  RustnnTensor* output = NULL;

  const bool fails =
      rustnn_context_create(NULL, &context) ||
      rustnn_operand_descriptor_create(RustnnDataType_Float32, shape, 1, &pair) ||
      rustnn_graph_builder_create(context, &builder) || rustnn_graph_builder_input(builder, "x", pair, &x) ||
      rustnn_graph_builder_add(builder, x, x, &y) ||
      rustnn_graph_builder_build(&builder, &(RustnnNamedOperand){"y", y}, 1, &graph) ||
      rustnn_tensor_descriptor_create(RustnnDataType_Float32, shape, 1, true, true, &usage) ||
      rustnn_context_create_tensor(context, usage, &input) || rustnn_context_create_tensor(context, usage, &output) ||
      rustnn_context_write_tensor(context, input, values, sizeof values) ||
      rustnn_context_dispatch(context, graph, &(RustnnNamedTensor){"x", input}, 1, &(RustnnNamedTensor){"y", output},
                              1) ||
      rustnn_context_read_tensor(context, output, values, sizeof values);
  printf("%g %g\n", values[0], values[1]);
  return fails;
}
