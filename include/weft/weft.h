// weft's C API. docs/c.md shows it at work.
//
// A function that can fail returns a status, and sets the handles that it would have given to null. What is passed in
// is needed only during the call. Destroying null does nothing, and handles may be destroyed in any order.
#pragma once

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "weft/export.h"

#ifdef __cplusplus
extern "C" {
#endif

// The enums are integers of a fixed width, and later releases may add values.
typedef int32_t WeftStatus;
enum {
  WEFT_OK,
  WEFT_INVALID_ARGUMENT,
  WEFT_INVALID_STATE,  // The builder has built its model.
  WEFT_INVALID_FILE,
  WEFT_IO,           // A file could not be opened, read or written.
  WEFT_UNSUPPORTED,  // Valid, but beyond this build, backend or machine.
  WEFT_OUT_OF_MEMORY,
  WEFT_INTERNAL,    // A fault in weft itself.
  WEFT_OVER_LIMIT,  // The model asks for more than its limits allow.
  WEFT_CANCELLED,
};

// Why this thread's latest failed call failed, or "". Valid until its next failure.
WEFT_API const char* weft_last_error(void);

// Of the library that is loaded, such as "0.2.0".
WEFT_API const char* weft_version(void);
// Those of this build in order of preference, and null past the last. Creating a context shows whether one works here.
WEFT_API const char* weft_backend_name(size_t index);
// From now on each line of the log goes to `log`, from any thread. It must not call weft. Null restores the default.
WEFT_API WeftStatus weft_set_log_callback(void (*log)(const char* line, void* user), void* user);

typedef int32_t WeftDataType;
enum {
  WEFT_FLOAT32,
  WEFT_FLOAT16,
  WEFT_INT32,
  WEFT_UINT32,
  WEFT_INT64,
  WEFT_UINT64,
  WEFT_INT8,
  WEFT_UINT8,
  WEFT_INT4,  // Two to a byte, low half first.
  WEFT_UINT4,
  // Found in loaded models; the builder refuses them.
  WEFT_BOOL,
  WEFT_INT16,
  WEFT_UINT16,
  WEFT_BFLOAT16,
  WEFT_FLOAT64,
  WEFT_FLOAT8_E4M3FN,
  WEFT_FLOAT8_E5M2,
};

// "float32" and so on, or null for a number that is no type.
WEFT_API const char* weft_data_type_name(WeftDataType type);

typedef struct WeftContext WeftContext;  // A backend and its threads.
typedef struct WeftBuilder WeftBuilder;
typedef struct WeftOperand WeftOperand;        // Belongs to its builder.
typedef struct WeftModel WeftModel;            // A network, not yet compiled.
typedef struct WeftGraph WeftGraph;            // A compiled network.
typedef struct WeftStream WeftStream;          // A graph with state of its own.
typedef struct WeftStop WeftStop;              // Cancels the runs that are given it.
typedef struct WeftThreadPool WeftThreadPool;  // Threads that several contexts share.
typedef struct WeftCustomCall WeftCustomCall;  // One run of a custom node. It lasts only for that.

enum { WEFT_FREE = -1, WEFT_UNKNOWN_RANK = -1, WEFT_SHAPE_CAPACITY = 16 };

typedef struct WeftDimension {
  int64_t size;      // Or WEFT_FREE.
  const char* name;  // Of a dynamic dimension, or null. Sizes of one name must be equal.
  int64_t maximum;   // Of a dynamic dimension, or 0 for none.
} WeftDimension;

// Describes an input, an output or an operand. Only weft makes one, and it may gain fields at its end.
typedef struct WeftPort {
  const char* name;  // "" for an operand.
  WeftDataType data_type;
  int32_t rank;  // Or WEFT_UNKNOWN_RANK.
  const WeftDimension* shape;
} WeftPort;

// Dense, row-major data in the caller's memory.
typedef struct WeftTensor {
  const char* name;
  WeftDataType data_type;
  int32_t rank;
  int64_t shape[WEFT_SHAPE_CAPACITY];
  void* data;  // Aligned for its elements. Only an output's is written.
  size_t byte_length;
} WeftTensor;

// Sets `byte_length` from the type and the shape.
WEFT_API WeftStatus weft_tensor_measure(WeftTensor* tensor);

// Arguments: operands and options go by name in one list, so that new ones need no new function.

typedef int32_t WeftArgumentKind;
enum {
  WEFT_ARGUMENT_OPERAND,
  WEFT_ARGUMENT_BOOL,
  WEFT_ARGUMENT_INT,
  WEFT_ARGUMENT_UINT,
  WEFT_ARGUMENT_REAL,
  WEFT_ARGUMENT_TEXT,
  WEFT_ARGUMENT_INTS,
  WEFT_ARGUMENT_REALS,
  WEFT_ARGUMENT_TEXTS,
  WEFT_ARGUMENT_SHAPE,
};

typedef struct WeftArgument {
  const char* name;
  WeftArgumentKind kind;
  size_t count;  // Of a list's entries.
  union {
    int64_t integer;  // A bool too.
    uint64_t natural;
    double real;
    const void* pointer;  // To the operand, the text or a list's first entry.
  } value;
} WeftArgument;

// These make one of each kind. They copy nothing.
WEFT_API WeftArgument weft_operand(const char* name, const WeftOperand* operand);
WEFT_API WeftArgument weft_bool(const char* name, bool value);
WEFT_API WeftArgument weft_int(const char* name, int64_t value);
WEFT_API WeftArgument weft_uint(const char* name, uint64_t value);
WEFT_API WeftArgument weft_real(const char* name, double value);
WEFT_API WeftArgument weft_text(const char* name, const char* value);
WEFT_API WeftArgument weft_ints(const char* name, const int64_t* values, size_t count);
WEFT_API WeftArgument weft_reals(const char* name, const double* values, size_t count);
WEFT_API WeftArgument weft_texts(const char* name, const char* const* values, size_t count);
WEFT_API WeftArgument weft_shape(const char* name, const WeftDimension* values, size_t count);

// A model's limits are given when it is built or loaded, each as a weft_uint or a weft_int: "rank", "nesting", "nodes",
// "tensor_bytes", "folded_bytes" and "loop_steps". docs/security.md has their defaults.

// Building a model, on one thread at a time

WEFT_API WeftStatus weft_builder_create(const WeftArgument* limits, size_t limit_count, WeftBuilder** builder);
// Its operands go with it.
WEFT_API void weft_builder_destroy(WeftBuilder* builder);
WEFT_API WeftStatus weft_builder_input(WeftBuilder* builder, const char* name, WeftDataType data_type,
                                       const WeftDimension* shape, size_t rank, const WeftOperand** result);
// Copies the data, and ignores the name.
WEFT_API WeftStatus weft_builder_constant(WeftBuilder* builder, const WeftTensor* tensor, const WeftOperand** result);
// Any operator, with its operands and options under their WebNN names. `result_count` is as many as it gives.
WEFT_API WeftStatus weft_builder_apply(WeftBuilder* builder, const char* name, const WeftArgument* arguments,
                                       size_t argument_count, const WeftOperand** results, size_t result_count);
// Each output is a weft_operand. The model's inputs are those that they depend on.
WEFT_API WeftStatus weft_builder_build(WeftBuilder* builder, const WeftArgument* outputs, size_t output_count,
                                       WeftModel** model);
// Lasts as long as the builder. Null for a null operand.
WEFT_API const WeftPort* weft_operand_port(const WeftOperand* operand);

// Models

// An .onnx, .tflite, .tosa, .mlir, .webnn or .json file. The model keeps a private copy, so its files may then change.
WEFT_API WeftStatus weft_model_load(const char* path, const WeftArgument* limits, size_t limit_count,
                                    WeftModel** model);
// From the contents of a file that refers to no other.
WEFT_API WeftStatus weft_model_load_bytes(const void* data, size_t byte_length, const WeftArgument* limits,
                                          size_t limit_count, WeftModel** model);
// A TensorFlow Lite file by one of its signatures. Null means "serving_default", or else the first.
WEFT_API WeftStatus weft_model_load_tflite(const char* path, const char* signature, const WeftArgument* limits,
                                           size_t limit_count, WeftModel** model);
// In the format that the extension names. docs/formats.md lists them, and the files that weights may go to.
WEFT_API WeftStatus weft_model_save(const WeftModel* model, const char* path);
// Calls `visit` for each input, and then each output, that saving to `path` gives another type.
WEFT_API WeftStatus weft_model_type_changes(const WeftModel* model, const char* path,
                                            void (*visit)(const char* name, WeftDataType in_model, WeftDataType in_file,
                                                          void* user),
                                            void* user);
WEFT_API void weft_model_destroy(WeftModel* model);
// A port lasts as long as its model, and is null past the last. A null model has none.
WEFT_API size_t weft_model_input_count(const WeftModel* model);
WEFT_API size_t weft_model_output_count(const WeftModel* model);
WEFT_API const WeftPort* weft_model_input(const WeftModel* model, size_t index);
WEFT_API const WeftPort* weft_model_output(const WeftModel* model, size_t index);
// The inputs of an ONNX model that have initializers. Each is that constant, unless weft_graph_select makes it an
// input.
WEFT_API size_t weft_model_optional_input_count(const WeftModel* model);
WEFT_API const WeftPort* weft_model_optional_input(const WeftModel* model, size_t index);
// Calls `visit` with what an ONNX file says of itself: "producer", "domain", "description", "graph_name",
// "graph_description", any "version", and "properties.KEY" for each of its own keys.
WEFT_API WeftStatus weft_model_metadata(const WeftModel* model,
                                        void (*visit)(const char* key, const char* value, void* user), void* user);

// real = (integer - zero_point) * scale, with one pair for the whole tensor or one for each position along `axis`.
typedef struct WeftQuantization {
  size_t count;
  const float* scales;
  const int64_t* zero_points;
  int32_t axis;
} WeftQuantization;

// Calls `visit` for each input and output whose integers stand for real numbers, as a .tflite file may say.
WEFT_API WeftStatus weft_model_quantization(const WeftModel* model,
                                            void (*visit)(const char* name, const WeftQuantization* quantization,
                                                          void* user),
                                            void* user);

// An ONNX operator of the program's own. Its outputs must follow from its inputs alone, and threads may run it at once.
// `run` gives null, or a message that fails the run. `user` must last as long as the model and its graphs.
typedef struct WeftCustomOperator {
  const char* domain;
  const char* type;
  const char* (*run)(WeftCustomCall* call, void* user);
  void* user;
} WeftCustomOperator;

// An ONNX file under any name.
WEFT_API WeftStatus weft_model_load_onnx(const char* path, const WeftArgument* limits, size_t limit_count,
                                         const WeftCustomOperator* operators, size_t operator_count, WeftModel** model);
// Null if the node leaves it out.
WEFT_API const WeftTensor* weft_custom_input(const WeftCustomCall* call, size_t index);
// As an int, a real or text, or a list of those. It fails if the node has no such attribute.
WEFT_API WeftStatus weft_custom_attribute(WeftCustomCall* call, const char* name, WeftArgument* attribute);
// Reads the type and the shape of `output`, and sets its data, which are then to be filled. Every output needs this.
WEFT_API WeftStatus weft_custom_output(WeftCustomCall* call, size_t index, WeftTensor* output);

// Running

// Calls work(0, job) to work(count - 1, job), on any threads and in any order, and returns when all have.
typedef void (*WeftHostThreads)(int32_t count, void (*work)(int32_t index, const void* job), const void* job,
                                void* user);
// `threads` counts the caller, and 0 is one for each processor. Unless `host` is null, weft starts none, and uses the
// program's.
WEFT_API WeftStatus weft_thread_pool_create(int32_t threads, WeftHostThreads host, void* user, WeftThreadPool** pool);
WEFT_API void weft_thread_pool_destroy(WeftThreadPool* pool);

// The options are "backend", "device", "power_preference" and "precision" (text), "threads" and "device_index" (int),
// and "accelerated" (bool). A backend's own are text, under names such as "backend.strict".
WEFT_API WeftStatus weft_context_create(const WeftArgument* options, size_t option_count, WeftContext** context);
// The same, on threads that it shares.
WEFT_API WeftStatus weft_context_create_on(const WeftThreadPool* pool, const WeftArgument* options, size_t option_count,
                                           WeftContext** context);
WEFT_API void weft_context_destroy(WeftContext* context);
// Null, or 0, for a null context.
WEFT_API const char* weft_context_backend(const WeftContext* context);
WEFT_API const char* weft_context_device(const WeftContext* context);
WEFT_API int32_t weft_context_threads(const WeftContext* context);

WEFT_API WeftStatus weft_graph_compile(const WeftContext* context, const WeftModel* model, WeftGraph** graph);
WEFT_API void weft_graph_destroy(WeftGraph* graph);
// Compiles now, and not in the first run, for inputs of these shapes. Other sizes still work, and no state changes. An
// input of fixed shape may be left out. Where data decide a size or a branch, that part of the graph is run, with ones
// for the inputs whose data are null.
WEFT_API WeftStatus weft_graph_prepare(const WeftGraph* graph, const WeftTensor* inputs, size_t input_count);
// Fills in all but the data of the outputs that such inputs give, in the model's order. The inputs' data may be null
// unless sizes depend on it, and part of the graph is then run. The outputs' names last as long as the graph.
WEFT_API WeftStatus weft_graph_describe_outputs(const WeftGraph* graph, const WeftTensor* inputs, size_t input_count,
                                                WeftTensor* outputs, size_t output_count);
// Copies no input or output. Any number of threads may run one graph at once, each to its own outputs.
// `stop` may be null.
WEFT_API WeftStatus weft_graph_run(const WeftGraph* graph, const WeftTensor* inputs, size_t input_count,
                                   const WeftTensor* outputs, size_t output_count, const WeftStop* stop);
// A graph that shares this one's packed weights. Its options are lists of text: "outputs", which alone it computes, and
// "optional_inputs", which it takes after the others.
WEFT_API WeftStatus weft_graph_select(const WeftGraph* graph, const WeftArgument* options, size_t option_count,
                                      WeftGraph** selected);

// One step of a graph, over all the runs that were profiled. It may gain fields at its end.
typedef struct WeftStepTime {
  const char* kernel;
  const char* node;    // The last of those that are fused into it.
  const char* within;  // The loop or the branch whose body it is in, or "".
  double seconds;
  double operations;  // Floating-point, in matmuls and convolutions.
} WeftStepTime;

// Between these two, each step of each run is timed. The second waits for the runs that are under way.
WEFT_API WeftStatus weft_graph_start_profiling(const WeftGraph* graph);
WEFT_API WeftStatus weft_graph_stop_profiling(const WeftGraph* graph,
                                              void (*visit)(const WeftStepTime* step, void* user), void* user);
// Frees the working memory that earlier runs have left. Compiled code and state stay.
WEFT_API WeftStatus weft_graph_trim(const WeftGraph* graph);
// Calls `visit` with the name of each node that a vendor's runtime has handed back to the CPU so far.
WEFT_API WeftStatus weft_graph_nodes_on_cpu(const WeftGraph* graph, void (*visit)(const char* name, void* user),
                                            void* user);

// A stream carries some outputs of a graph back to its inputs, as a language model's KV cache is. The options are:
//   "carry.OUTPUT"  text: the input that takes that output. Without any, the usual names are paired.
//   "state_type"    text: "float16" or "bfloat16", in which wider floats are then stored.
//   "last_only"     a list of text: the outputs of which only the last position along axis 1 is wanted.
WEFT_API WeftStatus weft_stream_create(const WeftGraph* graph, const WeftArgument* options, size_t option_count,
                                       WeftStream** stream);
WEFT_API void weft_stream_destroy(WeftStream* stream);
// What to run, with only the ports that are not carried. It belongs to the stream. A run that fails changes no state.
WEFT_API const WeftGraph* weft_stream_graph(const WeftStream* stream);
// Those ports. One lasts as long as its stream, and is null past the last. A null stream has none.
WEFT_API size_t weft_stream_input_count(const WeftStream* stream);
WEFT_API size_t weft_stream_output_count(const WeftStream* stream);
WEFT_API const WeftPort* weft_stream_input(const WeftStream* stream, size_t index);
WEFT_API const WeftPort* weft_stream_output(const WeftStream* stream, size_t index);
// How many positions its caches hold.
WEFT_API WeftStatus weft_stream_length(const WeftStream* stream, int64_t* length);
WEFT_API WeftStatus weft_stream_reset(WeftStream* stream);
// Keeps only the first positions of each cache.
WEFT_API WeftStatus weft_stream_truncate(WeftStream* stream, int64_t length);
// Entry i of the batch becomes what entry indices[i] was.
WEFT_API WeftStatus weft_stream_reorder(WeftStream* stream, const int64_t* indices, size_t count);
// Copies out the carried input that `state` names. If its data is null, this fills in the type, the shape and the
// length.
WEFT_API WeftStatus weft_stream_get_state(const WeftStream* stream, WeftTensor* state);
WEFT_API WeftStatus weft_stream_set_state(WeftStream* stream, const WeftTensor* state);

WEFT_API WeftStatus weft_stop_create(WeftStop** stop);
// From any thread. The runs that have it, and any that is given it later, give WEFT_CANCELLED. Null does nothing.
WEFT_API void weft_stop_request(WeftStop* stop);
WEFT_API void weft_stop_destroy(WeftStop* stop);

// The roles of a structured operation's loops, as in docs/mlir.md

enum { WEFT_LOOP_CAPACITY = 64 };

typedef struct WeftLoopList {
  size_t count;
  int64_t values[WEFT_LOOP_CAPACITY];
} WeftLoopList;

typedef struct WeftConvolutionDimensions {
  WeftLoopList batch, output_image, output_channel, filter_loop, input_channel, depth, strides, dilations;
} WeftConvolutionDimensions;

typedef struct WeftContractionDimensions {
  WeftLoopList batch, m, n, k;
} WeftContractionDimensions;

// The maps and the iterator types are MLIR's text. Finding nothing is no failure, and leaves every list empty.
WEFT_API WeftStatus weft_linalg_infer_convolution_dimensions(const char* const* indexing_maps, size_t map_count,
                                                             const char* const* iterator_types, size_t iterator_count,
                                                             WeftConvolutionDimensions* dimensions, bool* found);
// If `iterator_types` is null, the output's loops are the parallel ones.
WEFT_API WeftStatus weft_linalg_infer_contraction_dimensions(const char* const* indexing_maps, size_t map_count,
                                                             const char* const* iterator_types, size_t iterator_count,
                                                             WeftContractionDimensions* dimensions, bool* found);

#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-*, readability-identifier-naming)
