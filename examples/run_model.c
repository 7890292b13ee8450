// Loads a model through the C API, lists its inputs and outputs, and runs it once on zeros. Dynamic dimensions are 1.
//
//   run_model MODEL
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/weft.h>

static void check(WeftStatus status) {
  if (status == WEFT_OK) return;
  fprintf(stderr, "run_model: %s\n", weft_last_error());
  exit(1);
}

static void* zeros(size_t count, size_t size) {
  void* memory = calloc(count + 1, size);
  if (memory != NULL) return memory;
  perror("run_model");
  exit(1);
}

static void print(const char* role, const WeftTensor* tensor) {
  printf("%s %s: %s[", role, tensor->name, weft_data_type_name(tensor->data_type));
  for (int32_t axis = 0; axis < tensor->rank; ++axis) printf(axis == 0 ? "%" PRId64 : ",%" PRId64, tensor->shape[axis]);
  printf("]");
  if (tensor->data_type == WEFT_FLOAT32 && tensor->byte_length > 0) printf(", starting with %g", *(float*)tensor->data);
  printf("\n");
}

static WeftTensor make_input(const WeftPort* port) {
  WeftTensor tensor = {.name = port->name, .data_type = port->data_type, .rank = port->rank};
  for (int32_t axis = 0; axis < port->rank; ++axis) {
    tensor.shape[axis] = port->shape[axis].size == WEFT_FREE ? 1 : port->shape[axis].size;
  }
  check(weft_tensor_measure(&tensor));
  tensor.data = zeros(tensor.byte_length, 1);
  return tensor;
}

int main(int count, char** arguments) {
  if (count != 2) {
    fprintf(stderr, "usage: run_model MODEL\n");
    return 2;
  }
  WeftContext* context = NULL;
  WeftModel* model = NULL;
  WeftGraph* graph = NULL;
  check(weft_model_load(arguments[1], NULL, 0, &model));
  check(weft_context_create(NULL, 0, &context));
  check(weft_graph_compile(context, model, &graph));

  const size_t input_count = weft_model_input_count(model);
  const size_t output_count = weft_model_output_count(model);
  WeftTensor* inputs = zeros(input_count + output_count, sizeof(WeftTensor));
  WeftTensor* outputs = inputs + input_count;
  for (size_t index = 0; index < input_count; ++index) inputs[index] = make_input(weft_model_input(model, index));
  check(weft_graph_describe_outputs(graph, inputs, input_count, outputs, output_count));
  for (size_t index = 0; index < output_count; ++index) outputs[index].data = zeros(outputs[index].byte_length, 1);
  check(weft_graph_run(graph, inputs, input_count, outputs, output_count, NULL));

  for (size_t index = 0; index < input_count + output_count; ++index) {
    print(index < input_count ? "input" : "output", &inputs[index]);
    free(inputs[index].data);
  }
  free(inputs);
  weft_graph_destroy(graph);
  weft_model_destroy(model);
  weft_context_destroy(context);
  return 0;
}
