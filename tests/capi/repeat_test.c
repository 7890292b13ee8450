// Counts what repeating a run asks of the C library, on any thread. tests/python/test_embedding.py runs it.
//
//   repeat_test THREADS MODEL [SHAPE FILE]...   through weft.h, with a shape such as "2,3" and the bytes of each input
//   repeat_test                                 through rustnn.h
//
// It prints the allocations and the locks of the first run, and then those of all the others.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): for RTLD_NEXT.
#include <dlfcn.h>
#include <pthread.h>
#include <rustnn/rustnn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <weft/weft.h>

enum { repeats = 3, most_ports = 64 };

static atomic_long allocations;
static atomic_long locks;

// The libraries call the program's function of this name, which passes the call on.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define COUNT(counter, Result, name, parameters, arguments)     \
  Result name parameters {                                      \
    static void* _Atomic next;                                  \
    if (next == NULL) next = dlsym(RTLD_NEXT, #name);           \
    ++counter;                                                  \
    return __extension__((Result(*) parameters)next) arguments; \
  }
// NOLINTEND(bugprone-macro-parentheses)

COUNT(allocations, void*, malloc, (size_t size), (size))
COUNT(allocations, void*, calloc, (size_t count, size_t size), (count, size))
COUNT(allocations, void*, realloc, (void* block, size_t size), (block, size))
COUNT(allocations, void*, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
COUNT(allocations, int, posix_memalign, (void** block, size_t alignment, size_t size), (block, alignment, size))
COUNT(allocations, void*, mmap, (void* at, size_t size, int access, int flags, int file, off_t offset),
      (at, size, access, flags, file, offset))
COUNT(locks, int, pthread_mutex_lock, (pthread_mutex_t * mutex), (mutex))
COUNT(locks, int, pthread_mutex_trylock, (pthread_mutex_t * mutex), (mutex))
COUNT(locks, int, pthread_rwlock_rdlock, (pthread_rwlock_t * lock), (lock))
COUNT(locks, int, pthread_rwlock_wrlock, (pthread_rwlock_t * lock), (lock))

static void require(bool holds) {
  if (holds) return;
  fprintf(stderr, "repeat_test failed: %s%s\n", weft_last_error(), rustnn_last_error_message());
  exit(1);
}

static void report(void) {
  const long allocated = allocations;
  printf("%ld %ld\n", allocated, (long)locks);
  allocations = 0;
  locks = 0;
}

static WeftTensor read_input(const WeftPort* port, char* shape, const char* path) {
  WeftTensor tensor = {.name = port->name, .data_type = port->data_type};
  for (; *shape != 0; shape += *shape == ',') tensor.shape[tensor.rank++] = strtol(shape, &shape, 10);
  require(weft_tensor_measure(&tensor) == WEFT_OK);
  tensor.data = malloc(tensor.byte_length);
  FILE* file = fopen(path, "rb");
  require(file != NULL && fread(tensor.data, 1, tensor.byte_length, file) == tensor.byte_length);
  fclose(file);
  return tensor;
}

static void repeat_weft(long threads, const char* path, char** descriptions) {
  WeftContext* context = NULL;
  WeftModel* model = NULL;
  WeftGraph* graph = NULL;
  WeftStop* stop = NULL;
  require(!(weft_context_create((WeftArgument[]){weft_int("threads", threads)}, 1, &context) ||
            weft_model_load(path, NULL, 0, &model) || weft_graph_compile(context, model, &graph) ||
            weft_stop_create(&stop)));
  static WeftTensor inputs[most_ports];
  static WeftTensor outputs[most_ports];
  const size_t input_count = weft_model_input_count(model);
  const size_t output_count = weft_model_output_count(model);
  require(input_count <= most_ports && output_count <= most_ports);
  for (size_t index = 0; index < input_count; ++index) {
    inputs[index] = read_input(weft_model_input(model, index), descriptions[2 * index], descriptions[2 * index + 1]);
  }
  for (int run = 0; run <= repeats; ++run) {
    require(weft_graph_describe_outputs(graph, inputs, input_count, outputs, output_count) == WEFT_OK);
    for (size_t index = 0; index < output_count; ++index) {
      if (run == 0) outputs[index].data = malloc(outputs[index].byte_length);
    }
    require(weft_graph_run(graph, inputs, input_count, outputs, output_count, run % 2 == 0 ? NULL : stop) == WEFT_OK);
    if (run == 0 || run == repeats) report();
  }
}

static void repeat_rustnn(void) {
  const uint64_t shape[] = {2};
  float values[] = {1, -2};
  RustnnContext* context = NULL;
  RustnnOperandDescriptor* pair = NULL;
  RustnnTensorDescriptor* usage = NULL;
  RustnnGraphBuilder* builder = NULL;
  RustnnOperand* operands[3] = {NULL};
  RustnnTensor* tensors[3] = {NULL};
  RustnnGraph* graph = NULL;
  require(!(rustnn_context_create(NULL, &context) ||
            rustnn_operand_descriptor_create(RustnnDataType_Float32, shape, 1, &pair) ||
            rustnn_tensor_descriptor_create(RustnnDataType_Float32, shape, 1, true, true, &usage) ||
            rustnn_graph_builder_create(context, &builder) ||
            rustnn_graph_builder_input(builder, "x", pair, &operands[0]) ||
            rustnn_graph_builder_input(builder, "an input on which nothing depends", pair, &operands[1]) ||
            rustnn_graph_builder_relu(builder, operands[0], &operands[2]) ||
            rustnn_graph_builder_build(&builder, &(RustnnNamedOperand){"y", operands[2]}, 1, &graph)));
  for (int index = 0; index < 3; ++index) require(!rustnn_context_create_tensor(context, usage, &tensors[index]));
  const RustnnNamedTensor inputs[] = {{"x", tensors[0]}, {"an input on which nothing depends", tensors[1]}};
  for (int run = 0; run <= repeats; ++run) {
    require(!(rustnn_context_write_tensor(context, tensors[0], values, sizeof values) ||
              rustnn_context_dispatch(context, graph, inputs, 2, &(RustnnNamedTensor){"y", tensors[2]}, 1) ||
              rustnn_context_read_tensor(context, tensors[2], values, sizeof values)));
    if (run == 0 || run == repeats) report();
  }
  require(values[0] == 1 && values[1] == 0);
}

int main(int count, char** arguments) {
  if (count < 3) {
    repeat_rustnn();
  } else {
    repeat_weft(strtol(arguments[1], NULL, 10), arguments[2], arguments + 3);
  }
  return 0;
}
