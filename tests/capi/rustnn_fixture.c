#include "rustnn_fixture.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { max_rank = 4, max_elements = 16, max_handles = 8 };

typedef union Elements {
  float f32[max_elements];
  int32_t i32[max_elements];
  int64_t i64[max_elements];
  int8_t i8[max_elements];
  uint8_t u8[max_elements];
} Elements;

typedef struct Array {
  RustnnDataType type;
  uintptr_t rank;
  uint64_t shape[max_rank];
  uintptr_t byte_length;
  Elements elements;
} Array;

RustnnContext* context;
RustnnGraphBuilder* builder;

static const char* const names[max_handles] = {"a", "b", "c", "d", "e", "f", "g", "h"};
static RustnnOperand* operands[max_handles];
static RustnnNamedTensor inputs[max_handles];
static uintptr_t input_count;
static RustnnTensor* tensors[2 * max_handles];
static uintptr_t tensor_count;

static Array parse(const char* text) {
  Array array = {0};
  char* rest = strchr(text, '[');
  while (*rest != ']' && rest[1] != ']') array.shape[array.rank++] = strtoull(rest + 1, &rest, 10);
  rest = strchr(rest, ']') + 1;
  for (int index = 0; *rest != '\0'; ++index) {
    const double value = strtod(rest, &rest);
#define STORE(field, c_type, enumerator)                \
  if (strncmp(text, #field, sizeof(#field) - 1) == 0) { \
    array.type = RustnnDataType_##enumerator;           \
    array.elements.field[index] = (c_type)value;        \
    array.byte_length += sizeof(c_type);                \
  }
    STORE(f32, float, Float32)
    STORE(i32, int32_t, Int32)
    STORE(i64, int64_t, Int64)
    STORE(i8, int8_t, Int8)
    STORE(u8, uint8_t, Uint8)
  }
  return array;
}

static RustnnTensor* empty_tensor(const Array* array) {
  RustnnTensorDescriptor* descriptor = NULL;
  OK(rustnn_tensor_descriptor_create(array->type, array->shape, array->rank, true, true, &descriptor));
  OK(rustnn_context_create_tensor(context, descriptor, &tensors[tensor_count]));
  rustnn_tensor_descriptor_destroy(descriptor);
  return tensors[tensor_count++];
}

void begin(const char* name) {
  start_case(name);
  OK(rustnn_graph_builder_create(context, &builder));
}

RustnnTensor* tensor(const char* text) {
  const Array array = parse(text);
  RustnnTensor* result = empty_tensor(&array);
  OK(rustnn_context_write_tensor(context, result, &array.elements, array.byte_length));
  return result;
}

const RustnnOperand* input(const char* text) {
  const Array array = parse(text);
  RustnnOperandDescriptor* descriptor = NULL;
  OK(rustnn_operand_descriptor_create(array.type, array.shape, array.rank, &descriptor));
  OK(rustnn_graph_builder_input(builder, names[input_count], descriptor, &operands[input_count]));
  rustnn_operand_descriptor_destroy(descriptor);
  inputs[input_count] = (RustnnNamedTensor){names[input_count], tensor(text)};
  return operands[input_count++];
}

void expect_tensor(const RustnnTensor* actual, const char* text) {
  const Array expected = parse(text);
  Elements elements = {0};
  OK(rustnn_context_read_tensor(context, actual, &elements, expected.byte_length));
  if (expected.type != RustnnDataType_Float32) {
    CHECK(memcmp(elements.u8, expected.elements.u8, expected.byte_length) == 0);
    return;
  }
  for (size_t index = 0; index < expected.byte_length / sizeof(float); ++index) {
    const float value = elements.f32[index];
    if (!CHECK(fabsf(value - expected.elements.f32[index]) < 1e-5F)) printf("  %zu is %.7g: %s\n", index, value, text);
  }
}

static void expect_descriptor(const RustnnOperand* operand, const Array* expected) {
  Array actual = {0};
  OK(rustnn_graph_builder_operand_data_type(builder, operand, &actual.type));
  OK(rustnn_graph_builder_operand_shape(builder, operand, actual.shape, max_rank, &actual.rank));
  CHECK(actual.type == expected->type && actual.rank == expected->rank);
  CHECK(memcmp(actual.shape, expected->shape, sizeof actual.shape) == 0);
}

void expect_all(uintptr_t count, RustnnOperand* const* results, const char* const* arrays) {
  RustnnNamedOperand named[max_handles] = {0};
  RustnnNamedTensor outputs[max_handles] = {0};
  for (uintptr_t index = 0; index < count; ++index) {
    const Array expected = parse(arrays[index]);
    expect_descriptor(results[index], &expected);
    named[index] = (RustnnNamedOperand){names[index], results[index]};  // Outputs may have the names of inputs.
    outputs[index] = (RustnnNamedTensor){names[index], empty_tensor(&expected)};
  }
  RustnnGraph* graph = NULL;
  OK(rustnn_graph_builder_build(&builder, named, count, &graph));
  OK(rustnn_context_dispatch(context, graph, inputs, input_count, outputs, count));
  for (uintptr_t index = 0; index < count; ++index) {
    expect_tensor(outputs[index].tensor, arrays[index]);
    rustnn_operand_destroy(results[index]);
  }
  rustnn_graph_destroy(graph);
  end();
}

void expect(RustnnOperand* result, const char* array) { expect_all(1, &result, &array); }

void end(void) {
  rustnn_graph_builder_destroy(builder);
  builder = NULL;
  while (input_count > 0) rustnn_operand_destroy(operands[--input_count]);
  while (tensor_count > 0) rustnn_tensor_destroy(tensors[--tensor_count]);
}

bool error_has(const char* text) {
  const bool found = strstr(rustnn_last_error_message(), text) != NULL;
  if (!found) printf("  the error is: %s\n", rustnn_last_error_message());
  return found;
}
