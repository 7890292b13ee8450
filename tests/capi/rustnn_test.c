// The functions of rustnn.h other than its operations. With the argument "manual", runs only docs/rustnn.md's example;
// with "trtx", one graph on TensorRT with its options off; and with a backend's number, everything with that hint.
#include <pthread.h>
#include <string.h>

#include "rustnn_fixture.h"

#undef assert
#define assert CHECK

static const uint64_t pair[] = {2};

static void test_manual(void) {
  start_case("manual");
#include "rustnn_c_examples.inc"
}

static void* fail_on_another_thread(void* unused) {
  CHECK(strcmp(rustnn_last_error_message(), "") == 0);
  NULL_POINTER(rustnn_context_create(NULL, NULL));
  CHECK(error_has("output must not be null"));
  return unused;
}

static void test_last_error(const RustnnContextOptions* options) {
  start_case("last error");
  CHECK(strcmp(rustnn_last_error_message(), "") == 0);
  NULL_POINTER(rustnn_graph_builder_relu(NULL, NULL, NULL));
  const char* message = rustnn_last_error_message();
  OK(rustnn_context_create(options, &context));
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, fail_on_another_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
  CHECK(rustnn_last_error_message() == message && strcmp(message, "builder must not be null") == 0);
}

static RustnnStatus create_with(RustnnContextOptions options) {
  RustnnContext* made = NULL;
  const RustnnStatus status = rustnn_context_create(&options, &made);
  CHECK((made != NULL) == (status == RustnnStatus_Success));
  rustnn_context_destroy(made);
  return status;
}

static RustnnStatus create_on(RustnnBackend backend, RustnnDeviceType type, uintptr_t index) {
  return create_with((RustnnContextOptions){.has_device_hint = true, .device_hint = {backend, type, index}});
}

static void test_context_options(void) {
  start_case("context options");
  const RustnnContextOptions defaults = rustnn_context_options_default();
  const RustnnTrtxOptions trtx = defaults.rustnn_options.trtx;
  CHECK(defaults.power_preference == RustnnPowerPreference_Default && defaults.accelerated);
  CHECK(defaults.backend_hint == RustnnBackend_Automatic && !defaults.has_device_hint && !defaults.has_rustnn_options);
  CHECK(defaults.device_hint.backend == RustnnBackend_Automatic);
  CHECK(defaults.device_hint.device_type == RustnnDeviceType_Cpu && defaults.device_hint.device_index == 0);
  CHECK(!trtx.engine_caching && trtx.runtime_cache && !trtx.fail_on_cache_miss && trtx.cuda_graphs);
  OK(create_with(defaults));
  OK(create_with((RustnnContextOptions){.power_preference = RustnnPowerPreference_LowPower}));
  FAILS(InvalidArgument, create_with((RustnnContextOptions){.power_preference = 3}));
  FAILS(InvalidArgument, create_with((RustnnContextOptions){.backend_hint = -1}));
  FAILS(Error, create_with((RustnnContextOptions){.backend_hint = RustnnBackend_Trtx, .accelerated = false}));
  CHECK(error_has("backend \"tensorrt\": it runs only on gpu, but the device asked for is cpu"));
  FAILS(Error,
        create_with((RustnnContextOptions){RustnnPowerPreference_LowPower, true, .backend_hint = RustnnBackend_Trtx}));
  CHECK(error_has("the device asked for is npu or cpu"));
  FAILS(Error, create_on(RustnnBackend_Cann, RustnnDeviceType_Gpu, 0));
  CHECK(error_has("backend \"cann\": it runs only on npu, but the device asked for is gpu"));
  FAILS(Error, create_on(RustnnBackend_Onnx, RustnnDeviceType_Cpu, UINTPTR_MAX));
  CHECK(error_has("backend \"onnxruntime\": there is no cpu"));
  FAILS(InvalidArgument, create_on(RustnnBackend_Automatic, RustnnDeviceType_Cpu, 0));
  FAILS(InvalidArgument, create_on(RustnnBackend_Trtx, RustnnDeviceType_Cpu, 0));
  FAILS(InvalidArgument, create_on(RustnnBackend_Trtx, RustnnDeviceType_Gpu, UINT64_C(1) << 32));
  FAILS(InvalidArgument, create_on(RustnnBackend_Litert, RustnnDeviceType_Cpu, 1));
  FAILS(InvalidArgument, create_on(RustnnBackend_Onnx, 3, 0));
  FAILS(InvalidArgument, create_on(6, RustnnDeviceType_Cpu, 0));
}

// Three elements of each type, as a constant and as a tensor.
static void test_data_type(RustnnDataType type, uintptr_t length) {
  begin("data types");
  const uint64_t shape[] = {3};
  const char data[32] = "\x21\x03 any other bytes will do";
  RustnnOperandDescriptor* descriptor = NULL;
  RustnnOperand* constant = NULL;
  RustnnDataType reported = -1;
  EACH_NULL_THEN_OK(2, rustnn_operand_descriptor_create(type, P(0, shape), 1, P(1, &descriptor)));
  FAILS(Error, rustnn_graph_builder_constant(builder, descriptor, data, length + 1, &constant));
  if (type > RustnnDataType_Uint4) {  // WebNN has no such operands.
    FAILS(Error, rustnn_graph_builder_constant(builder, descriptor, data, length, &constant));
  } else {
    EACH_NULL_THEN_OK(
        4, rustnn_graph_builder_constant(P(0, builder), P(1, descriptor), P(2, data), length, P(3, &constant)));
    EACH_NULL_THEN_OK(3, rustnn_graph_builder_operand_data_type(P(0, builder), P(1, constant), P(2, &reported)));
    CHECK(reported == type);
  }

  RustnnTensorDescriptor* usage = NULL;
  RustnnTensor* made = NULL;
  char read[32] = "stale";
  EACH_NULL_THEN_OK(2, rustnn_tensor_descriptor_create(type, P(0, shape), 1, true, true, P(1, &usage)));
  EACH_NULL_THEN_OK(3, rustnn_context_create_tensor(P(0, context), P(1, usage), P(2, &made)));
  EACH_NULL_THEN_OK(3, rustnn_context_read_tensor(P(0, context), P(1, made), P(2, read), length));
  CHECK(memcmp(read, (char[32]){0}, length) == 0);
  FAILS(Error, rustnn_context_write_tensor(context, made, data, length - 1));
  FAILS(Error, rustnn_context_read_tensor(context, made, read, length + 1));
  EACH_NULL_THEN_OK(3, rustnn_context_write_tensor(P(0, context), P(1, made), P(2, data), length));
  OK(rustnn_context_read_tensor(context, made, read, length));
  CHECK(memcmp(read, data, length) == 0);
  rustnn_tensor_destroy(made);
  rustnn_tensor_descriptor_destroy(usage);
  rustnn_operand_destroy(constant);
  rustnn_operand_descriptor_destroy(descriptor);
  end();
}

static void test_tensor_usage(bool readable) {
  start_case("tensor usage");
  RustnnTensorDescriptor* descriptor = NULL;
  RustnnTensor* scalar = NULL;
  float value = 0;
  OK(rustnn_tensor_descriptor_create(RustnnDataType_Float32, NULL, 0, readable, !readable, &descriptor));
  OK(rustnn_context_create_tensor(context, descriptor, &scalar));
  CHECK(rustnn_context_read_tensor(context, scalar, &value, 4) ==
        (readable ? RustnnStatus_Success : RustnnStatus_Error));
  CHECK(rustnn_context_write_tensor(context, scalar, &value, 4) ==
        (readable ? RustnnStatus_Error : RustnnStatus_Success));
  CHECK(error_has(readable ? "not writable" : "not readable"));
  rustnn_tensor_destroy(scalar);
  rustnn_tensor_descriptor_destroy(descriptor);
}

static void test_size_is_refused(uint64_t size) {
  begin("sizes");
  RustnnOperandDescriptor* descriptor = NULL;
  RustnnOperand* x = NULL;
  OK(rustnn_operand_descriptor_create(RustnnDataType_Float32, &size, 1, &descriptor));
  FAILS(Error, rustnn_graph_builder_input(builder, "x", descriptor, &x));
  rustnn_operand_descriptor_destroy(descriptor);
  end();
}

static void test_inputs(void) {
  begin("inputs");
  RustnnOperandDescriptor* descriptor = NULL;
  RustnnOperand* x = NULL;
  FAILS(InvalidArgument, rustnn_operand_descriptor_create(12, pair, 1, &descriptor));
  FAILS(InvalidArgument, rustnn_tensor_descriptor_create(-1, pair, 1, true, true, &(RustnnTensorDescriptor*){NULL}));
  OK(rustnn_operand_descriptor_create(RustnnDataType_Float32, (uint64_t[]){4, 5}, 2, &descriptor));
  const char* const malformed[] = {"\xc3", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80"};
  for (int index = 0; index < 4; ++index)
    FAILS(InvalidUtf8, rustnn_graph_builder_input(builder, malformed[index], NULL, &x));
  FAILS(Error, rustnn_graph_builder_input(builder, "", descriptor, &x));
  EACH_NULL_THEN_OK(4, rustnn_graph_builder_input(P(0, builder), P(1, "größe"), P(2, descriptor), P(3, &x)));
  FAILS(Error, rustnn_graph_builder_input(builder, "größe", descriptor, &(RustnnOperand*){NULL}));

  uint64_t shape[2] = {0};
  uintptr_t rank = 0;
  OK(rustnn_graph_builder_operand_shape(builder, x, NULL, 0, &rank));
  CHECK(rank == 2);
  rank = 0;
  FAILS(InvalidArgument, rustnn_graph_builder_operand_shape(builder, x, shape, 1, &rank));
  CHECK(rank == 2 && shape[0] == 0);
  EACH_NULL_THEN_OK(4, rustnn_graph_builder_operand_shape(P(0, builder), P(1, x), P(2, shape), 2, P(3, &rank)));
  CHECK(shape[0] == 4 && shape[1] == 5);
  OK(rustnn_graph_builder_operand_shape(builder, input("f32[] 1"), NULL, 2, &rank));
  CHECK(rank == 0);
  end();
  rustnn_operand_destroy(x);
  rustnn_operand_descriptor_destroy(descriptor);
}

static void test_refused_operations(void) {
  begin("refused operations");
  const RustnnOperand *x = input("f32[2] -1 2"), *longer = input("f32[3] 1 2 3");
  RustnnOperand* y = NULL;
  FAILS(InvalidArgument, rustnn_graph_builder_unary(builder, 52, x, &y));
  FAILS(InvalidArgument, rustnn_graph_builder_binary(builder, 24, x, x, &y));
  FAILS(InvalidArgument, rustnn_graph_builder_ternary(builder, -1, x, x, x, &y));
  FAILS(Error, rustnn_graph_builder_add_with_options(builder, x, longer, &(RustnnOperatorOptions){"skip"}, &y));
  CHECK(error_has("add \"skip\": b (float32[3]) does not broadcast with a (float32[2])"));

  RustnnGraphBuilder* other = NULL;
  EACH_NULL_THEN_OK(2, rustnn_graph_builder_create(P(0, context), P(1, &other)));
  FAILS(Error, rustnn_graph_builder_relu(other, x, &y));
  FAILS(Error, rustnn_graph_builder_operand_shape(other, x, NULL, 0, &(uintptr_t){0}));
  FAILS(Error, rustnn_graph_builder_operand_data_type(other, x, &(RustnnDataType){0}));
  CHECK(error_has("another builder"));
  rustnn_graph_builder_destroy(other);

  OK(rustnn_graph_builder_relu(builder, x, &y));
  expect(y, "f32[2] 0 2");
}

// Builds relu(x), where each output is 'y' for that, 'x' for the input or '0' for null.
static RustnnStatus build_as(const char* outputs, const char* first_name, const char* second_name) {
  begin("build");
  const RustnnOperand* x = input("f32[2] -1 2");
  RustnnOperand* y = NULL;
  OK(rustnn_graph_builder_relu(builder, x, &y));
  RustnnNamedOperand named[] = {{first_name, NULL}, {second_name, NULL}};
  for (size_t index = 0; index < strlen(outputs); ++index) {
    if (outputs[index] != '0') named[index].operand = outputs[index] == 'x' ? x : y;
  }
  RustnnGraph* graph = NULL;
  NULL_POINTER(rustnn_graph_builder_build(NULL, named, 1, &graph));
  NULL_POINTER(rustnn_graph_builder_build(&builder, named, 1, NULL));
  CHECK(builder != NULL);
  const RustnnStatus status = rustnn_graph_builder_build(&builder, first_name ? named : NULL, strlen(outputs), &graph);
  CHECK(builder == NULL && (graph != NULL) == (status == RustnnStatus_Success));
  rustnn_graph_destroy(graph);
  NULL_POINTER(rustnn_graph_builder_build(&builder, named, 1, &graph));
  rustnn_operand_destroy(y);
  end();
  return status;
}

static void test_build(void) {
  OK(build_as("y", "y", NULL));
  NULL_POINTER(build_as("y", NULL, NULL));
  NULL_POINTER(build_as("yy", "y", NULL));
  NULL_POINTER(build_as("0", "y", NULL));
  FAILS(InvalidUtf8, build_as("y", "\xff", NULL));
  FAILS(InvalidArgument, build_as("yy", "y", "y"));
  FAILS(Error, build_as("yy", "y", "z"));
  FAILS(Error, build_as("", NULL, NULL));
  FAILS(Error, build_as("x", "y", NULL));
  FAILS(Error, build_as("y", "", NULL));
}

static void test_dispatch(void) {
  begin("dispatch");
  const RustnnOperand* x = input("f32[2] 0 0");
  input("f32[1] 0");  // "b", on which no output depends.
  RustnnOperand* y = NULL;
  RustnnGraph* graph = NULL;
  OK(rustnn_graph_builder_negate(builder, x, &y));
  OK(rustnn_graph_builder_build(&builder, &(RustnnNamedOperand){"y", y}, 1, &graph));
  const RustnnTensor *given = tensor("f32[2] 1 -2"), *single = tensor("f32[1] 0"), *result = tensor("f32[2] 0 0");
  const RustnnNamedTensor a = {"a", given}, b = {"b", single}, out = {"y", result};
  EACH_NULL_THEN_OK(4, rustnn_context_dispatch(P(0, context), P(1, graph), P(2, &a), 1, P(3, &out), 1));
  expect_tensor(result, "f32[2] -1 2");
#define DISPATCH(count, ...) rustnn_context_dispatch(context, graph, (RustnnNamedTensor[]){__VA_ARGS__}, count, &out, 1)
  OK(DISPATCH(2, b, {"a", tensor("f32[2] 3 4")}));
  expect_tensor(result, "f32[2] -3 -4");
  NULL_POINTER(DISPATCH(1, {NULL, given}));
  NULL_POINTER(DISPATCH(1, {"a", NULL}));
  FAILS(InvalidUtf8, DISPATCH(1, {"\xff", given}));
  FAILS(InvalidArgument, DISPATCH(2, a, a));
  FAILS(InvalidArgument, rustnn_context_dispatch(context, graph, &a, 1, (RustnnNamedTensor[]){out, out}, 2));
  FAILS(Error, DISPATCH(1, b));
  FAILS(Error, DISPATCH(2, a, {"c", single}));
  FAILS(Error, DISPATCH(2, a, {"b", tensor("i32[1] 0")}));
  FAILS(Error, DISPATCH(1, {"a", single}));
  FAILS(Error, DISPATCH(1, {"a", result}));

  RustnnContext* other = NULL;
  EACH_NULL_THEN_OK(1, rustnn_context_create(NULL, P(0, &other)));
  FAILS(Error, rustnn_context_dispatch(other, graph, &a, 1, &out, 1));
  FAILS(Error, rustnn_context_read_tensor(other, single, &(float){0}, 4));
  CHECK(error_has("another context"));
  rustnn_context_destroy(other);
  rustnn_graph_destroy(graph);
  rustnn_operand_destroy(y);
  end();
}

static void test_uncompiled(void) {
  start_case("uncompiled");
  EACH_NULL_THEN_OK(1, rustnn_graph_builder_create_uncompiled(P(0, &builder)));
  RustnnOperandDescriptor* descriptor = NULL;
  RustnnOperand *c = NULL, *sum = NULL, *y = NULL;
  OK(rustnn_operand_descriptor_create(RustnnDataType_Float32, pair, 1, &descriptor));
  const RustnnOperand* x = input("f32[2] 0 0");
  OK(rustnn_graph_builder_constant(builder, descriptor, (float[]){1, 2}, 8, &c));
  OK(rustnn_graph_builder_add(builder, x, c, &sum));
  OK(rustnn_graph_builder_relu(builder, sum, &y));
  const RustnnNamedOperand outputs[] = {{"y", y}, {"y", sum}};
  char* text = NULL;
  FAILS(InvalidArgument, rustnn_graph_builder_webnn_text(builder, outputs, 2, &text));
  FAILS(Error, rustnn_graph_builder_webnn_text(builder, NULL, 0, &text));
  FAILS(Error, rustnn_graph_builder_webnn_text(builder, &(RustnnNamedOperand){"y", c}, 1, &text));
  EACH_NULL_THEN_OK(3, rustnn_graph_builder_webnn_text(P(0, builder), P(1, outputs), 1, P(2, &text)));
  CHECK(text && strcmp(text,
                       "webnn_graph \"graph\" v2 {\n"
                       "  inputs {\n    a: f32[2];\n  }\n\n"
                       "  consts {\n    operand_1: f32[2] @bytes([0, 0, 128, 63, 0, 0, 0, 64]);\n  }\n\n"
                       "  nodes {\n"
                       "    [operand_2] = add(a, operand_1, label=\"\");\n"
                       "    [y] = relu(operand_2, label=\"\");\n"
                       "  }\n\n"
                       "  outputs { y; }\n"
                       "}\n") == 0);
  rustnn_string_destroy(text);
  FAILS(Panic, rustnn_graph_builder_build(&builder, outputs, 1, &(RustnnGraph*){NULL}));
  CHECK(builder == NULL && error_has("uncompiled"));
  rustnn_operand_destroy(c);
  rustnn_operand_destroy(sum);
  rustnn_operand_destroy(y);
  rustnn_operand_descriptor_destroy(descriptor);
  end();
}

// LeakSanitizer checks that the destroy functions free what they are given.
static void test_destruction(void) {
  begin("destruction");
  input("f32[] 1");
  rustnn_context_destroy(context);  // Before its builder and its tensor.
  end();
  rustnn_context_destroy(NULL);
  rustnn_graph_destroy(NULL);
  rustnn_graph_builder_destroy(NULL);
  rustnn_operand_destroy(NULL);
  rustnn_operand_descriptor_destroy(NULL);
  rustnn_string_destroy(NULL);
  rustnn_tensor_destroy(NULL);
  rustnn_tensor_descriptor_destroy(NULL);
}

static void test_trtx_options(void) {
  const RustnnContextOptions options = {
      .accelerated = true, .backend_hint = RustnnBackend_Trtx, .has_rustnn_options = true};
  OK(rustnn_context_create(&options, &context));
  begin("trtx options");
  RustnnOperand* result = NULL;
  OK(rustnn_graph_builder_relu(builder, input("f32[2] -1 1"), &result));
  expect(result, "f32[2] 0 1");
  rustnn_context_destroy(context);
}

int main(int count, char** arguments) {
  if (count == 2 && strcmp(arguments[1], "manual") == 0) {
    test_manual();
    return finish_checks();
  }
  if (count == 2 && strcmp(arguments[1], "trtx") == 0) {
    test_trtx_options();
    return finish_checks();
  }
  RustnnContextOptions hinted = rustnn_context_options_default();
  if (count == 2) {
    hinted.backend_hint = strtol(arguments[1], NULL, 10);
    rustnn_init_logger();
  }
  test_abi();
  test_last_error(count == 2 ? &hinted : NULL);
  test_context_options();
  const uintptr_t lengths[] = {12, 6, 12, 12, 24, 24, 3, 3, 2, 2, 6, 3};
  for (RustnnDataType type = 0; type <= RustnnDataType_Float8e4m3; ++type) test_data_type(type, lengths[type]);
  test_tensor_usage(true);
  test_tensor_usage(false);
  test_size_is_refused(0);
  test_size_is_refused((UINT64_C(1) << 32) + 2);
  test_size_is_refused(UINT64_MAX);
  test_inputs();
  test_refused_operations();
  test_build();
  test_dispatch();
  test_uncompiled();
  test_operations();
  test_destruction();
  test_manual();
  return finish_checks();
}
