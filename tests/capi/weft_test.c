// Every function of weft.h, and the examples of docs/c.md. It writes files in the current folder.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

#include "check.h"

#undef assert
#define assert CHECK

#define OK(call) CHECK(gave(call, WEFT_OK, ""))
#define REFUSED(call, message) CHECK(gave(call, WEFT_INVALID_ARGUMENT, message))
#define LIST(...) (WeftArgument[]){__VA_ARGS__}, sizeof((WeftArgument[]){__VA_ARGS__}) / sizeof(WeftArgument)
#define TENSOR(name, type, data, rank, ...) ((WeftTensor){name, type, rank, {__VA_ARGS__}, data, sizeof(data)})

// What compiled callers rely on.
_Static_assert(WEFT_OK == 0 && WEFT_INVALID_ARGUMENT == 1 && WEFT_INVALID_STATE == 2 && WEFT_INVALID_FILE == 3 &&
                   WEFT_IO == 4 && WEFT_UNSUPPORTED == 5 && WEFT_OUT_OF_MEMORY == 6 && WEFT_INTERNAL == 7,
               "statuses");
_Static_assert(WEFT_ARGUMENT_OPERAND == 0 && WEFT_ARGUMENT_TEXT == 5 && WEFT_ARGUMENT_SHAPE == 9, "kinds");
_Static_assert(sizeof(WeftDimension) == 24 && sizeof(WeftArgument) == 32 && sizeof(WeftTensor) == 160, "sizes");
_Static_assert(offsetof(WeftPort, shape) == 16 && offsetof(WeftTensor, data) == 144, "offsets");

static bool gave(WeftStatus status, WeftStatus expected, const char* message) {
  if (status == expected && strstr(weft_last_error(), message) != NULL) return true;
  printf("  status %d: %s\n", status, weft_last_error());
  return false;
}

static const WeftOperand* input(WeftBuilder* builder, const char* name, WeftDataType type, size_t rank,
                                const int64_t* sizes) {
  WeftDimension shape[4] = {0};
  for (size_t axis = 0; axis < rank; ++axis) shape[axis].size = sizes[axis];
  const WeftOperand* operand = NULL;
  OK(weft_builder_input(builder, name, type, shape, rank, &operand));
  return operand;
}

static WeftGraph* compile(WeftModel* model, const char* backend) {
  WeftContext* context = NULL;
  WeftGraph* graph = NULL;
  OK(weft_context_create(LIST(weft_text("backend", backend)), &context));
  OK(weft_graph_compile(context, model, &graph));
  weft_context_destroy(context);
  weft_model_destroy(model);
  return graph;
}

static void test_manual(void) {
  start_case("manual");
#include "c_examples.inc"
}

static void test_data_types(void) {
  start_case("data types");
  const struct {
    WeftDataType type;
    const char* name;
    size_t length;
  } types[] = {{WEFT_FLOAT32, "float32", 12},
               {WEFT_FLOAT16, "float16", 6},
               {WEFT_INT32, "int32", 12},
               {WEFT_UINT32, "uint32", 12},
               {WEFT_INT64, "int64", 24},
               {WEFT_UINT64, "uint64", 24},
               {WEFT_INT8, "int8", 3},
               {WEFT_UINT8, "uint8", 3},
               {WEFT_INT4, "int4", 2},
               {WEFT_UINT4, "uint4", 2},
               {WEFT_BOOL, "bool", 3},
               {WEFT_INT16, "int16", 6},
               {WEFT_UINT16, "uint16", 6},
               {WEFT_BFLOAT16, "bfloat16", 6},
               {WEFT_FLOAT64, "float64", 24},
               {WEFT_FLOAT8_E4M3FN, "float8_e4m3fn", 3},
               {WEFT_FLOAT8_E5M2, "float8_e5m2", 3}};
  for (WeftDataType type = 0; type < 17; ++type) {
    WeftTensor tensor = {.data_type = type, .rank = 1, .shape = {3}};
    OK(weft_tensor_measure(&tensor));
    CHECK(types[type].type == type && tensor.byte_length == types[type].length);
    CHECK(strcmp(weft_data_type_name(type), types[type].name) == 0);
  }
  CHECK(weft_data_type_name(17) == NULL && weft_data_type_name(-1) == NULL);
  REFUSED(weft_tensor_measure(&(WeftTensor){.data_type = 17}), "17 is not a WeftDataType");
  REFUSED(weft_tensor_measure(&(WeftTensor){.rank = 17}), "the rank is 17");
  REFUSED(weft_tensor_measure(&(WeftTensor){.rank = 1, .shape = {WEFT_FREE}}), "negative size");
  REFUSED(weft_tensor_measure(NULL), "tensor is null");
}

static void test_contexts(void) {
  start_case("contexts");
  WeftContext* context = NULL;
  OK(weft_context_create(LIST(weft_int("threads", 3), weft_text("precision", "strict")), &context));
  CHECK(strcmp(weft_context_backend(context), "cpu") == 0 && weft_context_threads(context) == 3);
  CHECK(strcmp(weft_context_device(context), "cpu") == 0 && weft_context_device(NULL) == NULL);
  weft_context_destroy(context);
  OK(weft_context_create(LIST(weft_bool("accelerated", false), weft_text("power_preference", "high-performance"),
                              weft_text("backend.strict", "true")),
                         &context));
  CHECK(strcmp(weft_context_backend(context), "cpu") == 0);
  weft_context_destroy(context);
  REFUSED(weft_context_create(LIST(weft_text("backend.strict", "very")), &context), "strict is \"very\"");
  REFUSED(weft_context_create(LIST(weft_int("thread", 1)), &context), "no option \"thread\"");
  CHECK(context == NULL && weft_context_backend(NULL) == NULL && weft_context_threads(NULL) == 0);
  REFUSED(weft_context_create(LIST(weft_text("threads", "2")), &context), "\"threads\" must be a weft_int");
  REFUSED(weft_context_create(LIST(weft_int("threads", (INT64_C(1) << 32) + 1)), &context), "4294967297");
  REFUSED(weft_context_create(LIST(weft_int("threads", 1), weft_int("threads", 2)), &context), "twice");
  REFUSED(weft_context_create(LIST(weft_text("precision", "fast")), &context), "fast");
  REFUSED(weft_context_create(LIST(weft_text("backend", NULL)), &context), "\"backend\": the text is null");
  REFUSED(weft_context_create(NULL, 1, &context), "options is null");
  REFUSED(weft_context_create(NULL, 0, NULL), "context is null");
  CHECK(weft_context_create(LIST(weft_text("backend", "abacus")), &context) != WEFT_OK);
  CHECK(strstr(weft_last_error(), "abacus") != NULL);
}

static void test_every_kind_of_argument(const char* backend) {
  start_case(backend);
  WeftBuilder* builder = NULL;
  OK(weft_builder_create(NULL, 0, &builder));
  const WeftOperand* x = input(builder, "x", WEFT_FLOAT32, 4, (int64_t[]){1, 1, 1, 2});
  const WeftOperand* n = input(builder, "n", WEFT_UINT64, 0, NULL);
  const WeftOperand *wide, *sums, *halves[2], *joined, *clamped, *low, *unit, *gates, *state;
  OK(weft_builder_apply(builder, "resample2d",
                        LIST(weft_operand("input", x), weft_reals("scales", (double[]){1, 2}, 2)), &wide, 1));
  OK(weft_builder_apply(builder, "cumulativeSum",
                        LIST(weft_operand("input", wide), weft_int("axis", 3), weft_bool("reversed", true)), &sums, 1));
  OK(weft_builder_apply(builder, "split", LIST(weft_operand("input", sums), weft_int("splits", 2), weft_int("axis", 3)),
                        halves, 2));
  OK(weft_builder_apply(builder, "concat",
                        LIST(weft_operand("inputs", halves[1]), weft_operand("inputs", halves[0]), weft_int("axis", 0)),
                        &joined, 1));
  OK(weft_builder_apply(
      builder, "clamp",
      LIST(weft_operand("input", joined), weft_real("minValue", -INFINITY), weft_real("maxValue", 5.5)), &clamped, 1));
  OK(weft_builder_apply(builder, "clamp", LIST(weft_operand("input", n), weft_uint("maxValue", UINT64_MAX - 1)), &low,
                        1));
  float one[] = {1}, weights[] = {0.25F, 0, 2};
  OK(weft_builder_constant(builder, &TENSOR(NULL, WEFT_FLOAT32, one, 2, 1, 1), &unit));
  OK(weft_builder_constant(builder, &TENSOR(NULL, WEFT_FLOAT32, weights, 2, 3, 1), &gates));
  OK(weft_builder_apply(builder, "gruCell",
                        LIST(weft_operand("input", unit), weft_operand("weight", gates),
                             weft_operand("recurrentWeight", gates), weft_operand("hiddenState", unit),
                             weft_int("hiddenSize", 1), weft_texts("activations", (const char*[]){"relu", "relu"}, 2)),
                        &state, 1));
  WeftModel* model = NULL;
  OK(weft_builder_build(builder, LIST(weft_operand("y", clamped), weft_operand("m", low), weft_operand("h", state)),
                        &model));
  weft_builder_destroy(builder);

  WeftGraph* graph = compile(model, backend);
  float xs[] = {1, 2}, ys[4] = {0}, hs[1] = {0};
  uint64_t ns[] = {UINT64_MAX}, ms[1] = {0};
  const WeftTensor inputs[] = {TENSOR("n", WEFT_UINT64, ns, 0, 0), TENSOR("x", WEFT_FLOAT32, xs, 4, 1, 1, 1, 2)};
  const WeftTensor outputs[] = {TENSOR("m", WEFT_UINT64, ms, 0, 0), TENSOR("h", WEFT_FLOAT32, hs, 2, 1, 1),
                                TENSOR("y", WEFT_FLOAT32, ys, 4, 2, 1, 1, 2)};
  OK(weft_graph_run(graph, inputs, 2, outputs, 3, NULL));
  CHECK(ys[0] == 4 && ys[1] == 2 && ys[2] == 5.5 && ys[3] == 5);
  CHECK(ms[0] == UINT64_MAX - 1);
  CHECK(hs[0] == 1.5);  // z = 1/2 and r = 0, so h' = z h + (1 - z) 2.
  weft_graph_destroy(graph);
}

static void test_builder_refusals(void) {
  start_case("builder refusals");
  WeftBuilder *builder = NULL, *other = NULL;
  REFUSED(weft_builder_create(NULL, 0, NULL), "builder is null");
  OK(weft_builder_create(NULL, 0, &builder));
  OK(weft_builder_create(NULL, 0, &other));
  const WeftOperand* y = input(builder, "x", WEFT_FLOAT32, 1, (int64_t[]){2});
  const WeftArgument x = weft_operand("input", y);
  REFUSED(weft_builder_input(NULL, "v", WEFT_INT8, NULL, 0, &y), "builder is null");
  CHECK(y == NULL && weft_operand_port(y) == NULL);
  REFUSED(weft_builder_input(builder, NULL, WEFT_INT8, NULL, 0, &y), "name is null");
  REFUSED(weft_builder_input(builder, "v", WEFT_INT8, NULL, 1, &y), "shape is null");
  REFUSED(weft_builder_input(builder, "v", WEFT_INT8, NULL, 0, NULL), "result is null");
  REFUSED(weft_builder_input(builder, "v", WEFT_INT8, &(WeftDimension){.name = "n"}, 1, &y), "WEFT_FREE");
  REFUSED(weft_builder_constant(builder, NULL, &y), "tensor is null");
  REFUSED(weft_builder_constant(builder, &(WeftTensor){.byte_length = 4}, &y), "the data is null");
  REFUSED(weft_builder_constant(builder, &(WeftTensor){.data = "abc", .byte_length = 3}, &y), "3 bytes");
  REFUSED(weft_builder_apply(builder, NULL, &x, 1, &y, 1), "name is null");
  REFUSED(weft_builder_apply(builder, "relu", NULL, 1, &y, 1), "relu: arguments is null");
  REFUSED(weft_builder_apply(builder, "relu", &x, 1, NULL, 1), "results is null");
  REFUSED(weft_builder_apply(builder, "rellu", &x, 1, &y, 1), "no operator \"rellu\"");
  REFUSED(weft_builder_apply(other, "relu", &x, 1, &y, 1), "another builder");
  REFUSED(weft_builder_apply(builder, "relu", LIST(weft_operand("input", NULL)), &y, 1),
          "the operand \"input\" is null");
  REFUSED(weft_builder_apply(builder, "elu", LIST(x, weft_real("alfa", 1), weft_text("label", "e")), &y, 1),
          "elu \"e\": there is no option \"alfa\"");
  REFUSED(weft_builder_apply(builder, "elu", LIST(x, weft_text("alpha", "1")), &y, 1), "alpha takes numbers");
  REFUSED(weft_builder_apply(builder, "elu", LIST(x, weft_int(NULL, 1)), &y, 1), "name is null");
  REFUSED(weft_builder_apply(builder, "elu", LIST(x, {.name = "alpha", .kind = 99}), &y, 1), "\"alpha\": 99 is not");
  REFUSED(weft_builder_apply(builder, "tile", LIST(x, weft_ints("repetitions", NULL, 1)), &y, 1), "the list is null");
  REFUSED(weft_builder_apply(builder, "split", LIST(x, weft_int("splits", 2)), &y, 1),
          "result_count is 1, but must be 2");

  WeftModel* model = NULL;
  OK(weft_builder_apply(builder, "relu", &x, 1, &y, 1));
  REFUSED(weft_builder_build(builder, LIST(weft_int("y", 1)), &model), "\"y\" must be a weft_operand");
  REFUSED(weft_builder_build(builder, NULL, 0, &model), "no outputs");
  OK(weft_builder_build(builder, LIST(weft_operand("y", y)), &model));
  CHECK(gave(weft_builder_apply(builder, "relu", &x, 1, &y, 1), WEFT_INVALID_STATE, "has built"));
  weft_model_destroy(model);
  weft_builder_destroy(builder);
  weft_builder_destroy(other);
}

// Reshapes x[batch <= 4, 1, 2] to y[batch, 2].
static WeftModel* make_flatten(void) {
  WeftBuilder* builder = NULL;
  WeftModel* model = NULL;
  const WeftOperand *x, *y;
  const WeftDimension batch = {WEFT_FREE, "batch", 4};
  OK(weft_builder_create(NULL, 0, &builder));
  OK(weft_builder_input(builder, "x", WEFT_INT8, (WeftDimension[]){batch, {.size = 1}, {.size = 2}}, 3, &x));
  OK(weft_builder_apply(
      builder, "reshape",
      LIST(weft_operand("input", x), weft_shape("newShape", (WeftDimension[]){batch, {.size = 2}}, 2)), &y, 1));
  const WeftPort* port = weft_operand_port(y);
  CHECK(port->data_type == WEFT_INT8 && port->rank == 2 && port->shape[1].size == 2 && port->shape[1].name == NULL);
  OK(weft_builder_build(builder, LIST(weft_operand("y", y)), &model));
  weft_builder_destroy(builder);
  return model;
}

static void check_flatten(WeftModel* model) {
  const WeftPort* port = weft_model_output(model, 0);
  if (!CHECK(weft_model_output_count(model) == 1 && strcmp(port->name, "y") == 0 && port->rank == 2)) return;
  const WeftDimension batch = weft_model_input(model, 0)->shape[0];
  CHECK(batch.size == WEFT_FREE && strcmp(batch.name, "batch") == 0 && batch.maximum == 4);
  CHECK(weft_model_input(model, 1) == NULL && weft_model_output(model, 1) == NULL);

  WeftGraph* graph = compile(model, "cpu");
  int8_t xs[] = {1, 2, 3, 4, 5, 6}, ys[6] = {0};
  WeftTensor x = {.name = "x", .data_type = WEFT_INT8, .rank = 3, .shape = {5, 1, 2}}, y = {.data = ys};
  REFUSED(weft_graph_describe_outputs(graph, &x, 1, &y, 1), "4 at most");
  REFUSED(weft_graph_prepare(graph, &x, 1), "4 at most");
  REFUSED(weft_graph_prepare(graph, NULL, 0), "needs a shape or an example");
  REFUSED(weft_graph_prepare(graph, &(WeftTensor){0}, 1), "name is null");
  x.shape[0] = 3;
  OK(weft_graph_prepare(graph, &x, 1));
  REFUSED(weft_graph_describe_outputs(graph, &x, 1, &y, 0), "output_count is 0, but must be 1");
  REFUSED(weft_graph_describe_outputs(graph, NULL, 0, &y, 1), "missing input \"x\"");
  OK(weft_graph_describe_outputs(graph, &x, 1, &y, 1));
  CHECK(strcmp(y.name, "y") == 0 && y.rank == 2 && y.shape[0] == 3 && y.byte_length == 6 && y.data == ys);
  x.byte_length = 6;
  REFUSED(weft_graph_run(graph, &x, 1, &y, 1, NULL), "input \"x\": the data is null");
  x.data = ys;
  REFUSED(weft_graph_run(graph, &x, 1, &y, 1, NULL), "the same memory");
  x.data = xs;
  y.byte_length = 5;
  REFUSED(weft_graph_run(graph, &x, 1, &y, 1, NULL), "output \"y\": the data has 5 bytes");
  y.byte_length = 6;
  REFUSED(weft_graph_run(graph, &(WeftTensor){0}, 1, &y, 1, NULL), "a tensor's name is null");
  OK(weft_graph_run(graph, &x, 1, &y, 1, NULL));
  CHECK(memcmp(xs, ys, 6) == 0);
  OK(weft_graph_prepare(graph, &x, 1));
  weft_graph_destroy(graph);
}

static void count_narrowed(const char* name, WeftDataType in_model, WeftDataType in_file, void* user) {
  int* count = user;
  CHECK(strcmp(name, *count == 0 ? "x" : "y") == 0 && in_model == WEFT_INT64 && in_file == WEFT_INT32);
  ++*count;
}

static void test_type_changes(void) {
  start_case("type changes");
  const char text[] = "webnn_graph \"g\" v2 { inputs { x: i64[2]; } nodes { y = identity(x); } outputs { y; } }";
  WeftModel* model = NULL;
  OK(weft_model_load_bytes(text, strlen(text), NULL, 0, &model));
  int count = 0;
  OK(weft_model_type_changes(model, "model.onnx", count_narrowed, &count));
  CHECK(count == 0);
  OK(weft_model_type_changes(model, "model.TOSA", count_narrowed, &count));
  CHECK(count == 2);
  REFUSED(weft_model_type_changes(NULL, "model.tosa", count_narrowed, &count), "model is null");
  REFUSED(weft_model_type_changes(model, NULL, count_narrowed, &count), "path is null");
  REFUSED(weft_model_type_changes(model, "model.tosa", NULL, NULL), "visit is null");
  weft_model_destroy(model);
}

static void test_file(const char* path) {
  start_case(path);
  WeftModel* model = make_flatten();
  OK(weft_model_save(model, path));
  CHECK(gave(weft_model_save(model, "absent/model.webnn"), WEFT_IO, "absent/model"));
  REFUSED(weft_model_save(model, NULL), "path is null");
  check_flatten(model);
  OK(weft_model_load(path, NULL, 0, &model));
  check_flatten(model);

  char contents[4096];
  FILE* file = fopen(path, "rb");
  if (!CHECK(file != NULL)) return;
  const size_t length = fread(contents, 1, sizeof contents, file);
  fclose(file);
  CHECK(gave(weft_model_load_bytes(contents, length / 2, NULL, 0, &model), WEFT_INVALID_FILE, ""));
  OK(weft_model_load_bytes(contents, length, NULL, 0, &model));
  memset(contents, 0, sizeof contents);
  check_flatten(model);
}

static void count_node(const char* name, void* count) { *(size_t*)count += strlen(name) + 1; }

static void test_limits_and_stops(void) {
  start_case("limits and stops");
  WeftBuilder* builder = NULL;
  const WeftOperand* x;
  REFUSED(weft_builder_create(LIST(weft_uint("ranks", 1)), &builder), "there is no limit \"ranks\"; there are rank, ");
  REFUSED(weft_builder_create(LIST(weft_uint("rank", 9)), &builder), "is 9, but can be 8 at most");
  REFUSED(weft_builder_create(LIST(weft_int("nodes", -1)), &builder), "a weft_int from 0 up");
  REFUSED(weft_builder_create(LIST(weft_int("nodes", 1), weft_int("nodes", 2)), &builder), "is given twice");
  REFUSED(weft_builder_create(NULL, 1, &builder), "limits is null");
  OK(weft_builder_create(LIST(weft_int("nodes", 1)), &builder));
  OK(weft_builder_input(builder, "x", WEFT_INT8, NULL, 0, &x));
  CHECK(gave(weft_builder_input(builder, "y", WEFT_INT8, NULL, 0, &x), WEFT_OVER_LIMIT, "the limit \"nodes\" is 1"));
  weft_builder_destroy(builder);

  WeftGraph* graph = compile(make_flatten(), "cpu");
  int8_t xs[] = {1, 2}, ys[2] = {0};
  const WeftTensor in = TENSOR("x", WEFT_INT8, xs, 3, 1, 1, 2), out = TENSOR("y", WEFT_INT8, ys, 2, 1, 2);
  WeftStop* stop = NULL;
  REFUSED(weft_stop_create(NULL), "stop is null");
  OK(weft_stop_create(&stop));
  OK(weft_graph_run(graph, &in, 1, &out, 1, stop));
  weft_stop_request(stop);
  CHECK(gave(weft_graph_run(graph, &in, 1, &out, 1, stop), WEFT_CANCELLED, "the run was cancelled"));
  OK(weft_graph_run(graph, &in, 1, &out, 1, NULL));
  weft_stop_destroy(stop);
  weft_stop_request(NULL);
  weft_stop_destroy(NULL);

  size_t count = 0;
  OK(weft_graph_nodes_on_cpu(graph, count_node, &count));
  CHECK(count == 0);
  REFUSED(weft_graph_nodes_on_cpu(graph, NULL, NULL), "visit is null");
  weft_graph_destroy(graph);
}

static void test_streams(void) {
  start_case("streams");
  WeftBuilder* builder = NULL;
  const WeftOperand *x = NULL, *past = NULL, *present = NULL, *y = NULL;
  OK(weft_builder_create(NULL, 0, &builder));
  OK(weft_builder_input(builder, "x", WEFT_FLOAT32, (WeftDimension[]){{WEFT_FREE, "batch", 0}, {.size = 1}}, 2, &x));
  OK(weft_builder_input(builder, "past", WEFT_FLOAT32,
                        (WeftDimension[]){{WEFT_FREE, "batch", 0}, {WEFT_FREE, "length", 0}}, 2, &past));
  OK(weft_builder_apply(builder, "concat",
                        LIST(weft_operand("inputs", past), weft_operand("inputs", x), weft_int("axis", 1)), &present,
                        1));
  OK(weft_builder_apply(builder, "reduceSum",
                        LIST(weft_operand("input", present), weft_ints("axes", (int64_t[]){1}, 1)), &y, 1));
  WeftModel* model = NULL;
  OK(weft_builder_build(builder, LIST(weft_operand("y", y), weft_operand("present", present)), &model));
  weft_builder_destroy(builder);
  WeftGraph* graph = compile(model, "cpu");

  WeftStream *stream = NULL, *refused = NULL;
  REFUSED(weft_stream_create(NULL, NULL, 0, &stream), "graph is null");
  REFUSED(weft_stream_create(graph, LIST(weft_text("type", "float16")), &stream), "a stream has no option \"type\"");
  REFUSED(weft_stream_create(graph, LIST(weft_text("state_type", "half")), &stream), "\"half\", which is no type");
  const char* last_only[] = {"y"};
  REFUSED(weft_stream_create(graph, LIST(weft_text("last_only", "y")), &stream), "must be a list of text");
  REFUSED(weft_stream_create(graph, LIST(weft_texts("last_only", last_only, 1)), &stream), "last_only needs an axis 1");
  OK(weft_stream_create(graph, LIST(weft_text("state_type", "float16")), &stream));
  weft_graph_destroy(graph);
  REFUSED(weft_stream_create(weft_stream_graph(stream), NULL, 0, &refused), "is a stream already");
  CHECK(weft_stream_input_count(stream) == 1 && strcmp(weft_stream_input(stream, 0)->name, "x") == 0);
  CHECK(weft_stream_output_count(stream) == 1 && strcmp(weft_stream_output(stream, 0)->name, "y") == 0);
  CHECK(weft_stream_input(stream, 1) == NULL && weft_stream_output(NULL, 0) == NULL && weft_stream_graph(NULL) == NULL);

  float xs[] = {1, 10}, ys[2] = {0};
  const WeftTensor in[] = {TENSOR("x", WEFT_FLOAT32, xs, 2, 2, 1), TENSOR("past", WEFT_FLOAT32, xs, 2, 2, 1)};
  const WeftTensor out = TENSOR("y", WEFT_FLOAT32, ys, 1, 2);
  REFUSED(weft_graph_run(weft_stream_graph(stream), in, 2, &out, 1, NULL), "input \"past\" is carried by the stream");
  for (int count = 0; count < 3; ++count) OK(weft_graph_run(weft_stream_graph(stream), in, 1, &out, 1, NULL));
  CHECK(ys[0] == 3 && ys[1] == 30);
  OK(weft_stream_truncate(stream, 2));
  OK(weft_stream_reorder(stream, (int64_t[]){1, 0}, 2));
  OK(weft_graph_run(weft_stream_graph(stream), in, 1, &out, 1, NULL));
  CHECK(ys[0] == 21 && ys[1] == 12);

  WeftTensor state = {.name = "past"};
  OK(weft_stream_get_state(stream, &state));
  CHECK(state.data_type == WEFT_FLOAT32 && state.rank == 2 && state.shape[1] == 3 && state.byte_length == 24);
  REFUSED(weft_stream_get_state(stream, &TENSOR("past", WEFT_FLOAT32, ys, 2, 2, 1)), "is float32[2,3], not");
  int64_t length = 0;
  OK(weft_stream_length(stream, &length));
  CHECK(length == 3);
  OK(weft_stream_reset(stream));
  OK(weft_stream_length(stream, &length));
  CHECK(length == 0);
  REFUSED(weft_stream_reset(NULL), "stream is null");
  weft_stream_destroy(stream);
  weft_stream_destroy(NULL);
}

static void test_null_models_and_graphs(void) {
  start_case("null models and graphs");
  WeftModel* model = NULL;
  CHECK(gave(weft_model_load("absent.onnx", NULL, 0, &model), WEFT_IO, "absent.onnx"));
  REFUSED(weft_model_load(NULL, NULL, 0, &model), "path is null");
  REFUSED(weft_model_load_bytes(NULL, 1, NULL, 0, &model), "data is null");
  REFUSED(weft_model_save(NULL, "model.webnn"), "model is null");
  REFUSED(weft_graph_compile(NULL, NULL, &(WeftGraph*){NULL}), "context is null");
  REFUSED(weft_graph_describe_outputs(NULL, NULL, 0, NULL, 0), "graph is null");
  REFUSED(weft_graph_prepare(NULL, NULL, 0), "graph is null");
  REFUSED(weft_graph_run(NULL, NULL, 0, NULL, 0, NULL), "graph is null");
  CHECK(weft_model_input_count(NULL) == 0 && weft_model_output_count(NULL) == 0 && weft_model_input(NULL, 0) == NULL);
  weft_builder_destroy(NULL);
  weft_context_destroy(NULL);
  weft_graph_destroy(NULL);
  weft_model_destroy(NULL);
}

static bool is_only(WeftLoopList list, int64_t value) { return list.count == 1 && list.values[0] == value; }

static void test_linalg(void) {
  start_case("linalg");
  const char* maps[] = {"(n, w, f, t, c, g) -> (n, w * 6 + t * 7, c, g)", "(n, w, f, t, c, g) -> (f, t, c, g)",
                        "(n, w, f, t, c, g) -> (n, w, f, g)", NULL};
  const char* types[] = {"parallel", "parallel", "parallel", "reduction", "reduction", "parallel"};
  bool found = false;
  WeftConvolutionDimensions lists;
  OK(weft_linalg_infer_convolution_dimensions(maps, 3, types, 6, &lists, &found));
  CHECK(found && is_only(lists.batch, 0) && is_only(lists.output_image, 1) && is_only(lists.output_channel, 2));
  CHECK(is_only(lists.filter_loop, 3) && is_only(lists.input_channel, 4) && is_only(lists.depth, 5));
  CHECK(is_only(lists.strides, 6) && is_only(lists.dilations, 7));
  OK(weft_linalg_infer_convolution_dimensions(maps, 2, types, 6, &lists, &found));
  CHECK(!found && lists.batch.count == 0);
  REFUSED(weft_linalg_infer_convolution_dimensions(maps, 4, types, 6, &lists, &found), "indexing_maps[3] is null");

  WeftContractionDimensions sums;
  OK(weft_linalg_infer_contraction_dimensions(maps, 3, types, 6, &sums, &found));
  CHECK(found && is_only(sums.batch, 5) && is_only(sums.m, 0) && is_only(sums.n, 2) && is_only(sums.k, 4));
  REFUSED(weft_linalg_infer_contraction_dimensions(maps, 3, types, 5, &sums, &found), "the operation has 5");
  REFUSED(weft_linalg_infer_contraction_dimensions(maps, 3, types, 6, &sums, NULL), "found is null");
}

// y = x * factor, by the node's attribute.
static const char* scale(WeftCustomCall* call, void* calls) {
  ++*(int*)calls;
  const WeftTensor* x = weft_custom_input(call, 0);
  WeftArgument factor;
  CHECK(weft_custom_input(call, 1) == NULL);
  REFUSED(weft_custom_attribute(call, "offset", &factor), "no attribute \"offset\"");
  OK(weft_custom_attribute(call, "factor", &factor));
  if (x->shape[0] > 3) return "too many";
  WeftTensor y = *x;
  REFUSED(weft_custom_output(call, 1, &y), "the node has 1");
  OK(weft_custom_output(call, 0, &y));
  for (int64_t i = 0; i < x->shape[0]; ++i) ((float*)y.data)[i] = ((const float*)x->data)[i] * (float)factor.value.real;
  return NULL;
}

static void find_labels(const char* key, const char* value, void* found) {
  *(int*)found += strcmp(key, "properties.labels") == 0 && strcmp(value, "cat dog") == 0;
}
static void count_step(const WeftStepTime* step, void* count) { *(int*)count += step->seconds > 0; }
static void count_line(const char* line, void* count) { *(int*)count += strstr(line, "tracing again") != NULL; }
static void run_backwards(int32_t count, void (*work)(int32_t, const void*), const void* job, void* user) {
  (void)user;
  while (count > 0) work(--count, job);
}

static void find_scale(const char* name, const WeftQuantization* quantization, void* scale) {
  CHECK(strcmp(name, "input") == 0 && quantization->count == 1 && quantization->zero_points[0] == -3);
  *(float*)scale = quantization->scales[0];
}

// The file "lite" has the signatures "serving_default", whose input is quantised, and "negate".
static void test_tflite(void) {
  start_case("tflite");
  for (int negates = 0; negates < 2; ++negates) {
    WeftModel* model = NULL;
    float found = 0;
    OK(weft_model_load_tflite("lite", negates ? "negate" : NULL, NULL, 0, &model));
    OK(weft_model_quantization(model, find_scale, &found));
    CHECK(found == (negates ? 0 : 0.5F));
    weft_model_destroy(model);
  }
}

// The file "custom" has y = my.Scale(x) and z = x + bias, where bias has an initializer.
static void test_embedding(void) {
  start_case("embedding");
  CHECK(strchr(weft_version(), '.') != NULL && weft_backend_name(0) != NULL && weft_backend_name(99) == NULL);
  int calls = 0, found = 0, steps = 0, lines = 0;
  WeftModel* model = NULL;
  CHECK(gave(weft_model_load_onnx("custom", NULL, 0, NULL, 0, &model), WEFT_UNSUPPORTED, "my.Scale"));
  OK(weft_model_load_onnx("custom", NULL, 0, &(WeftCustomOperator){"my", "Scale", scale, &calls}, 1, &model));
  OK(weft_model_metadata(model, find_labels, &found));
  CHECK(weft_model_optional_input_count(model) == 1);
  CHECK(found == 1 && strcmp(weft_model_optional_input(model, 0)->name, "bias") == 0);

  WeftThreadPool* pool = NULL;
  WeftContext* context = NULL;
  WeftGraph *graph = NULL, *sum = NULL;
  OK(weft_thread_pool_create(3, run_backwards, NULL, &pool));
  OK(weft_context_create_on(pool, NULL, 0, &context));
  weft_thread_pool_destroy(pool);
  CHECK(weft_context_threads(context) == 3);
  OK(weft_graph_compile(context, model, &graph));
  const char *const outputs[] = {"z"}, *const optional[] = {"bias"};
  REFUSED(weft_graph_select(graph, LIST(weft_texts("outputs", optional, 1)), &sum), "no output \"bias\"");
  OK(weft_graph_select(graph, LIST(weft_texts("outputs", outputs, 1), weft_texts("optional_inputs", optional, 1)),
                       &sum));

  float xs[] = {1, 2}, biases[] = {10, 20}, one[] = {5}, ys[2], zs[2], many[4] = {0};
  WeftTensor in[] = {TENSOR("x", WEFT_FLOAT32, xs, 1, 2), TENSOR("bias", WEFT_FLOAT32, biases, 1, 2)};
  const WeftTensor out[] = {TENSOR("z", WEFT_FLOAT32, zs, 1, 2), TENSOR("y", WEFT_FLOAT32, ys, 1, 2)};
  OK(weft_graph_run(sum, in, 2, out, 1, NULL));
  CHECK(calls == 0 && zs[0] == 11 && zs[1] == 22);
  OK(weft_set_log_callback(count_line, &lines));
  in[1] = TENSOR("bias", WEFT_FLOAT32, one, 1, 1);
  OK(weft_graph_run(sum, in, 2, out, 1, NULL));
  OK(weft_set_log_callback(NULL, NULL));
  CHECK(lines == 1 && zs[1] == 7);

  OK(weft_graph_start_profiling(graph));
  OK(weft_graph_run(graph, in, 1, out, 2, NULL));
  OK(weft_graph_stop_profiling(graph, count_step, &steps));
  CHECK(steps >= 2 && ys[0] == 3 && ys[1] == 6 && zs[1] == 3);
  OK(weft_graph_trim(graph));
  REFUSED(weft_graph_run(graph, &TENSOR("x", WEFT_FLOAT32, many, 1, 4), 1, out, 2, NULL), "too many");
  weft_graph_destroy(sum);
  weft_graph_destroy(graph);
  weft_context_destroy(context);
  weft_model_destroy(model);
}

int main(void) {
  CHECK(strcmp(weft_last_error(), "") == 0);
  test_manual();
  test_data_types();
  test_contexts();
  test_every_kind_of_argument("cpu");
  test_every_kind_of_argument("reference");
  test_builder_refusals();
  test_file("flatten.webnn");
  test_file("flatten.json");
  test_type_changes();
  test_limits_and_stops();
  test_streams();
  test_null_models_and_graphs();
  test_linalg();
  test_tflite();
  test_embedding();
  return finish_checks();
}
