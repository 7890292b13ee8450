// Continues a list of token ids with a language model, whose key/value cache a stream keeps. It prints each likeliest
// token as it comes, until there are COUNT or the model gives END. The model must give its logits as float32.
//
//   generate MODEL COUNT END TOKEN...
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

enum { max_inputs = 3 };

static void fail(const char* subject, const char* fault) {
  fprintf(stderr, "generate: %s%s\n", subject, fault);
  exit(1);
}

static void check(WeftStatus status) {
  if (status != WEFT_OK) fail("", weft_last_error());
}

static void* allocate(size_t count, size_t size) {
  void* memory = calloc(count + 1, size);
  if (memory == NULL) fail("", "out of memory");
  return memory;
}

static int64_t parse(const char* text) {
  char* end = NULL;
  errno = 0;
  const int64_t number = strtoll(text, &end, 10);
  if (errno != 0 || end == text || *end != '\0') fail(text, " is not an integer");
  return number;
}

// The input `name`, for `count` tokens that follow `held` others. The caller frees its data.
static WeftTensor make_input(const char* name, const int64_t* tokens, int64_t count, int64_t held) {
  const int is_ids = strcmp(name, "input_ids") == 0;
  const int is_mask = strcmp(name, "attention_mask") == 0;
  if (!is_ids && !is_mask && strcmp(name, "position_ids") != 0) fail(name, " is an input that this cannot make");
  const int64_t length = is_mask ? held + count : count;
  int64_t* row = allocate((size_t)length, sizeof *row);
  for (int64_t index = 0; index < length; ++index) row[index] = is_mask ? 1 : held + index;
  if (is_ids) memcpy(row, tokens, (size_t)length * sizeof *row);
  WeftTensor tensor = {.name = name, .data_type = WEFT_INT64, .rank = 2, .shape = {1, length}, .data = row};
  check(weft_tensor_measure(&tensor));
  return tensor;
}

// Adds the tokens to the stream, and gives the likeliest one after them.
static int64_t predict(const WeftStream* stream, const int64_t* tokens, int64_t count) {
  int64_t held = 0;
  check(weft_stream_length(stream, &held));
  const size_t input_count = weft_stream_input_count(stream);
  if (input_count > max_inputs) fail("", "the model needs more than input_ids, attention_mask and position_ids");
  WeftTensor inputs[max_inputs] = {0};
  for (size_t index = 0; index < input_count; ++index) {
    inputs[index] = make_input(weft_stream_input(stream, index)->name, tokens, count, held);
  }

  const WeftGraph* graph = weft_stream_graph(stream);
  WeftTensor logits = {0};
  check(weft_graph_describe_outputs(graph, inputs, input_count, &logits, 1));
  if (logits.data_type != WEFT_FLOAT32) fail(logits.name, " is not float32");
  float* scores = allocate(logits.byte_length, 1);
  logits.data = scores;
  check(weft_graph_run(graph, inputs, input_count, &logits, 1, NULL));

  size_t best = 0;
  for (size_t token = 1; token < logits.byte_length / sizeof *scores; ++token) {
    if (scores[token] > scores[best]) best = token;
  }
  free(scores);
  for (size_t index = 0; index < input_count; ++index) free(inputs[index].data);
  return (int64_t)best;
}

int main(int argument_count, char** arguments) {
  if (argument_count < 5) {
    fprintf(stderr, "usage: generate MODEL COUNT END TOKEN...\n");
    return 2;
  }
  const int64_t limit = parse(arguments[2]);
  const int64_t end = parse(arguments[3]);
  int64_t count = argument_count - 4;
  int64_t* tokens = allocate((size_t)count, sizeof *tokens);
  for (int64_t index = 0; index < count; ++index) tokens[index] = parse(arguments[4 + index]);

  WeftContext* context = NULL;
  WeftModel* model = NULL;
  WeftGraph* graph = NULL;
  WeftStream* stream = NULL;
  const char* last_only[] = {"logits"};
  const WeftArgument options[] = {weft_text("state_type", "float16"), weft_texts("last_only", last_only, 1)};
  check(weft_model_load(arguments[1], NULL, 0, &model));
  check(weft_context_create(NULL, 0, &context));
  check(weft_graph_compile(context, model, &graph));
  check(weft_stream_create(graph, options, 2, &stream));

  for (int64_t printed = 0; printed < limit; ++printed) {
    tokens[0] = predict(stream, tokens, count);
    count = 1;
    if (tokens[0] == end) break;
    printf("%" PRId64 "\n", tokens[0]);
    fflush(stdout);
  }

  free(tokens);
  weft_stream_destroy(stream);
  weft_graph_destroy(graph);
  weft_model_destroy(model);
  weft_context_destroy(context);
  return 0;
}
