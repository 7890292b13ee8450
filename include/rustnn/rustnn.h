// The C ABI of rustnn, served by weft. docs/rustnn.md has the rules and the differences.
//
// The caller owns each handle that a function gives, and destroys it once; destroying null does nothing. Strings are
// UTF-8. Strings, arrays and bytes are needed only during the call, and an array of length 0 may be null.
#pragma once

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C, and the names are the ABI's.

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "operations.h"

#ifdef __cplusplus
// As in C, an enum can then hold any number, and the library can refuse a wrong one.
#define RUSTNN_ENUM(name) enum name : int
extern "C" {
#else
#define RUSTNN_ENUM(name) enum name
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

typedef RUSTNN_ENUM(RustnnStatus){
    RustnnStatus_Success,         RustnnStatus_NullPointer, RustnnStatus_InvalidUtf8,
    RustnnStatus_InvalidArgument,  // An unknown enumerator, a repeated name, too little room or a malformed hint.
    RustnnStatus_Error,            // The graph, the tensors or the machine do not allow it.
    RustnnStatus_Panic,            // A fault in the library, or `build` on a builder without a context.
} RustnnStatus;

typedef RUSTNN_ENUM(RustnnDataType){
    RustnnDataType_Float32,    RustnnDataType_Float16,  RustnnDataType_Int32, RustnnDataType_Uint32,
    RustnnDataType_Int64,      RustnnDataType_Uint64,   RustnnDataType_Int8,  RustnnDataType_Uint8,
    RustnnDataType_Int4,  // Two to a byte, low half first.
    RustnnDataType_Uint4,      RustnnDataType_Bfloat16,
    RustnnDataType_Float8e4m3,  // Finite, as float8_e4m3fn.
} RustnnDataType;

typedef RUSTNN_ENUM(RustnnPowerPreference){
    RustnnPowerPreference_Default,
    RustnnPowerPreference_HighPerformance,
    RustnnPowerPreference_LowPower,
} RustnnPowerPreference;

typedef RUSTNN_ENUM(RustnnBackend){
    RustnnBackend_Automatic,  // weft's own engine.
    RustnnBackend_Onnx,      RustnnBackend_Trtx, RustnnBackend_Coreml, RustnnBackend_Litert, RustnnBackend_Cann,
} RustnnBackend;

typedef RUSTNN_ENUM(RustnnDeviceType){
    RustnnDeviceType_Cpu,
    RustnnDeviceType_Gpu,
    RustnnDeviceType_Npu,
} RustnnDeviceType;

#define RUSTNN_ROW(enumerator, ...) RustnnUnaryOperation_##enumerator,
typedef RUSTNN_ENUM(RustnnUnaryOperation){RUSTNN_UNARY_OPERATIONS(RUSTNN_ROW)} RustnnUnaryOperation;
#undef RUSTNN_ROW
#define RUSTNN_ROW(enumerator, ...) RustnnBinaryOperation_##enumerator,
typedef RUSTNN_ENUM(RustnnBinaryOperation){RUSTNN_BINARY_OPERATIONS(RUSTNN_ROW)} RustnnBinaryOperation;
#undef RUSTNN_ROW
#define RUSTNN_ROW(enumerator, ...) RustnnTernaryOperation_##enumerator,
typedef RUSTNN_ENUM(RustnnTernaryOperation){RUSTNN_TERNARY_OPERATIONS(RUSTNN_ROW)} RustnnTernaryOperation;
#undef RUSTNN_ROW
#undef RUSTNN_ENUM

typedef struct RustnnContext RustnnContext;
typedef struct RustnnGraph RustnnGraph;
typedef struct RustnnGraphBuilder RustnnGraphBuilder;
typedef struct RustnnOperand RustnnOperand;
typedef struct RustnnOperandDescriptor RustnnOperandDescriptor;
typedef struct RustnnTensor RustnnTensor;
typedef struct RustnnTensorDescriptor RustnnTensorDescriptor;

typedef struct RustnnBackendDevice {
  RustnnBackend backend;
  RustnnDeviceType device_type;
  uintptr_t device_index;  // 0 unless the backend is Onnx or Trtx.
} RustnnBackendDevice;

typedef struct RustnnTrtxOptions {
  bool engine_caching;
  bool runtime_cache;
  bool fail_on_cache_miss;
  bool cuda_graphs;
} RustnnTrtxOptions;

typedef struct RustnnOptions {
  RustnnTrtxOptions trtx;
} RustnnOptions;

typedef struct RustnnContextOptions {
  RustnnPowerPreference power_preference;
  bool accelerated;
  RustnnBackend backend_hint;
  bool has_device_hint;
  RustnnBackendDevice device_hint;  // Overrides `backend_hint`.
  bool has_rustnn_options;
  RustnnOptions rustnn_options;
} RustnnContextOptions;

typedef struct RustnnOperatorOptions {
  const char* label;  // Names the operation in errors. It may be null, and so may the options.
} RustnnOperatorOptions;

typedef struct RustnnNamedOperand {
  const char* name;
  const RustnnOperand* operand;
} RustnnNamedOperand;

typedef struct RustnnNamedTensor {
  const char* name;
  const RustnnTensor* tensor;
} RustnnNamedTensor;

// Errors and logging

// Why this thread's latest failed call failed, or "". Valid until its next failure.
const char* rustnn_last_error_message(void);
// Starts logging to stderr at the level that RUST_LOG names. Only the first call counts.
void rustnn_init_logger(void);

// Descriptors. An empty shape is a scalar.

RustnnStatus rustnn_operand_descriptor_create(RustnnDataType data_type, const uint64_t* shape, uintptr_t shape_len,
                                              RustnnOperandDescriptor** output);
void rustnn_operand_descriptor_destroy(RustnnOperandDescriptor* descriptor);
RustnnStatus rustnn_tensor_descriptor_create(RustnnDataType data_type, const uint64_t* shape, uintptr_t shape_len,
                                             bool readable, bool writable, RustnnTensorDescriptor** output);
void rustnn_tensor_descriptor_destroy(RustnnTensorDescriptor* descriptor);

// Contexts and tensors. Data is dense and row-major, and `data_len` is exactly its size in bytes.

RustnnContextOptions rustnn_context_options_default(void);
// Null options are the defaults.
RustnnStatus rustnn_context_create(const RustnnContextOptions* options, RustnnContext** output);
void rustnn_context_destroy(RustnnContext* context);
// The tensor starts as zeros.
RustnnStatus rustnn_context_create_tensor(RustnnContext* context, const RustnnTensorDescriptor* descriptor,
                                          RustnnTensor** output);
void rustnn_tensor_destroy(RustnnTensor* tensor);
RustnnStatus rustnn_context_write_tensor(RustnnContext* context, const RustnnTensor* tensor, const void* data,
                                         uintptr_t data_len);
RustnnStatus rustnn_context_read_tensor(RustnnContext* context, const RustnnTensor* tensor, void* data,
                                        uintptr_t data_len);
// Returns when the outputs are written.
RustnnStatus rustnn_context_dispatch(RustnnContext* context, RustnnGraph* graph, const RustnnNamedTensor* inputs,
                                     uintptr_t inputs_len, const RustnnNamedTensor* outputs, uintptr_t outputs_len);

// Builders

RustnnStatus rustnn_graph_builder_create(RustnnContext* context, RustnnGraphBuilder** output);
// A builder that can do everything but `build`.
RustnnStatus rustnn_graph_builder_create_uncompiled(RustnnGraphBuilder** output);
void rustnn_graph_builder_destroy(RustnnGraphBuilder* builder);
RustnnStatus rustnn_graph_builder_input(RustnnGraphBuilder* builder, const char* name,
                                        const RustnnOperandDescriptor* descriptor, RustnnOperand** output);
RustnnStatus rustnn_graph_builder_constant(RustnnGraphBuilder* builder, const RustnnOperandDescriptor* descriptor,
                                           const void* data, uintptr_t data_len, RustnnOperand** output);
// Leaves the graph as it is.
void rustnn_operand_destroy(RustnnOperand* operand);
// Always gives the rank. Null `dimensions` with a capacity of 0 asks for nothing else.
RustnnStatus rustnn_graph_builder_operand_shape(RustnnGraphBuilder* builder, const RustnnOperand* operand,
                                                uint64_t* dimensions, uintptr_t dimensions_capacity,
                                                uintptr_t* dimensions_len);
RustnnStatus rustnn_graph_builder_operand_data_type(RustnnGraphBuilder* builder, const RustnnOperand* operand,
                                                    RustnnDataType* data_type);
// Unless `builder`, `*builder` or `graph` is null, destroys the builder and sets `*builder` to null, even on failure.
RustnnStatus rustnn_graph_builder_build(RustnnGraphBuilder** builder, const RustnnNamedOperand* outputs,
                                        uintptr_t outputs_len, RustnnGraph** graph);
void rustnn_graph_destroy(RustnnGraph* graph);
// The graph as .webnn text, to be released with rustnn_string_destroy.
RustnnStatus rustnn_graph_builder_webnn_text(const RustnnGraphBuilder* builder, const RustnnNamedOperand* outputs,
                                             uintptr_t outputs_len, char** text);
void rustnn_string_destroy(char* value);

// Operations on operands alone, by number or by a name from operations.h: rustnn_graph_builder_relu,
// rustnn_graph_builder_add_with_options and so on. Their options are WebNN's defaults.

RustnnStatus rustnn_graph_builder_unary(RustnnGraphBuilder* builder, RustnnUnaryOperation operation,
                                        const RustnnOperand* input, RustnnOperand** output);
RustnnStatus rustnn_graph_builder_unary_with_options(RustnnGraphBuilder* builder, RustnnUnaryOperation operation,
                                                     const RustnnOperand* input, const RustnnOperatorOptions* options,
                                                     RustnnOperand** output);
RustnnStatus rustnn_graph_builder_binary(RustnnGraphBuilder* builder, RustnnBinaryOperation operation,
                                         const RustnnOperand* lhs, const RustnnOperand* rhs, RustnnOperand** output);
RustnnStatus rustnn_graph_builder_binary_with_options(RustnnGraphBuilder* builder, RustnnBinaryOperation operation,
                                                      const RustnnOperand* lhs, const RustnnOperand* rhs,
                                                      const RustnnOperatorOptions* options, RustnnOperand** output);
RustnnStatus rustnn_graph_builder_ternary(RustnnGraphBuilder* builder, RustnnTernaryOperation operation,
                                          const RustnnOperand* first, const RustnnOperand* second,
                                          const RustnnOperand* third, RustnnOperand** output);

#define RUSTNN_ROW(enumerator, name, ...)                                                           \
  RustnnStatus rustnn_graph_builder_##name(RustnnGraphBuilder* builder, const RustnnOperand* input, \
                                           RustnnOperand** output);
RUSTNN_UNARY_OPERATIONS(RUSTNN_ROW)
#undef RUSTNN_ROW

#define RUSTNN_ROW(enumerator, name, ...)                                                                          \
  RustnnStatus rustnn_graph_builder_##name##_with_options(RustnnGraphBuilder* builder, const RustnnOperand* input, \
                                                          const RustnnOperatorOptions* options,                    \
                                                          RustnnOperand** output);
RUSTNN_LABELLED_UNARY_OPERATIONS(RUSTNN_ROW)
#undef RUSTNN_ROW

#define RUSTNN_ROW(enumerator, name, ...)                                                         \
  RustnnStatus rustnn_graph_builder_##name(RustnnGraphBuilder* builder, const RustnnOperand* lhs, \
                                           const RustnnOperand* rhs, RustnnOperand** output);
RUSTNN_BINARY_OPERATIONS(RUSTNN_ROW)
#undef RUSTNN_ROW

#define RUSTNN_ROW(enumerator, name, ...)                                              \
  RustnnStatus rustnn_graph_builder_##name##_with_options(                             \
      RustnnGraphBuilder* builder, const RustnnOperand* lhs, const RustnnOperand* rhs, \
      const RustnnOperatorOptions* options, RustnnOperand** output);
RUSTNN_LABELLED_BINARY_OPERATIONS(RUSTNN_ROW)
#undef RUSTNN_ROW

#define RUSTNN_ROW(enumerator, name, ...)                                                           \
  RustnnStatus rustnn_graph_builder_##name(RustnnGraphBuilder* builder, const RustnnOperand* first, \
                                           const RustnnOperand* second, const RustnnOperand* third, \
                                           RustnnOperand** output);
RUSTNN_TERNARY_OPERATIONS(RUSTNN_ROW)
#undef RUSTNN_ROW

// Operations with other arguments

RustnnStatus rustnn_graph_builder_arg_min(RustnnGraphBuilder* builder, const RustnnOperand* input, uint32_t axis,
                                          RustnnOperand** output);
RustnnStatus rustnn_graph_builder_arg_max(RustnnGraphBuilder* builder, const RustnnOperand* input, uint32_t axis,
                                          RustnnOperand** output);
RustnnStatus rustnn_graph_builder_cumulative_sum(RustnnGraphBuilder* builder, const RustnnOperand* input, uint32_t axis,
                                                 RustnnOperand** output);
RustnnStatus rustnn_graph_builder_softmax(RustnnGraphBuilder* builder, const RustnnOperand* input, uint32_t axis,
                                          RustnnOperand** output);
RustnnStatus rustnn_graph_builder_cast(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                       RustnnDataType data_type, RustnnOperand** output);
RustnnStatus rustnn_graph_builder_expand(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                         const uint32_t* new_shape, uintptr_t new_shape_len, RustnnOperand** output);
RustnnStatus rustnn_graph_builder_reshape(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                          const uint32_t* new_shape, uintptr_t new_shape_len, RustnnOperand** output);
RustnnStatus rustnn_graph_builder_tile(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                       const uint32_t* repetitions, uintptr_t repetitions_len, RustnnOperand** output);
RustnnStatus rustnn_graph_builder_pad(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                      const uint32_t* beginning_padding, uintptr_t beginning_padding_len,
                                      const uint32_t* ending_padding, uintptr_t ending_padding_len,
                                      RustnnOperand** output);
RustnnStatus rustnn_graph_builder_slice(RustnnGraphBuilder* builder, const RustnnOperand* input, const uint32_t* starts,
                                        uintptr_t starts_len, const uint32_t* sizes, uintptr_t sizes_len,
                                        RustnnOperand** output);
RustnnStatus rustnn_graph_builder_concat(RustnnGraphBuilder* builder, const RustnnOperand* const* inputs,
                                         uintptr_t inputs_len, uint32_t axis, RustnnOperand** output);
// A null `zero_point` is 0, and makes the result Uint8.
RustnnStatus rustnn_graph_builder_quantize_linear(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                                  const RustnnOperand* scale, const RustnnOperand* zero_point,
                                                  RustnnOperand** output);
// A null `zero_point` is 0.
RustnnStatus rustnn_graph_builder_dequantize_linear(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                                    const RustnnOperand* scale, const RustnnOperand* zero_point,
                                                    RustnnOperand** output);
// As for gru, the reset gate acts before the recurrent weights.
RustnnStatus rustnn_graph_builder_gru_cell(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                           const RustnnOperand* weight, const RustnnOperand* recurrent_weight,
                                           const RustnnOperand* hidden_state, uint32_t hidden_size,
                                           RustnnOperand** output);

// Operations with several results. The spare entries of `outputs` are set to null.

// Both split axis 0.
RustnnStatus rustnn_graph_builder_split(RustnnGraphBuilder* builder, const RustnnOperand* input, const uint32_t* splits,
                                        uintptr_t splits_len, RustnnOperand** outputs, uintptr_t outputs_capacity,
                                        uintptr_t* outputs_len);
RustnnStatus rustnn_graph_builder_split_equal(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                              uint32_t num_splits, RustnnOperand** outputs, uintptr_t outputs_capacity,
                                              uintptr_t* outputs_len);
// Gives the hidden state. The reset gate acts before the recurrent weights, which is not WebNN's default.
RustnnStatus rustnn_graph_builder_gru(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                      const RustnnOperand* weight, const RustnnOperand* recurrent_weight,
                                      uint32_t steps, uint32_t hidden_size, RustnnOperand** outputs,
                                      uintptr_t outputs_capacity, uintptr_t* outputs_len);
// Both give the hidden state and the cell state.
RustnnStatus rustnn_graph_builder_lstm(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                       const RustnnOperand* weight, const RustnnOperand* recurrent_weight,
                                       uint32_t steps, uint32_t hidden_size, RustnnOperand** outputs,
                                       uintptr_t outputs_capacity, uintptr_t* outputs_len);
RustnnStatus rustnn_graph_builder_lstm_cell(RustnnGraphBuilder* builder, const RustnnOperand* input,
                                            const RustnnOperand* weight, const RustnnOperand* recurrent_weight,
                                            const RustnnOperand* hidden_state, const RustnnOperand* cell_state,
                                            uint32_t hidden_size, RustnnOperand** outputs, uintptr_t outputs_capacity,
                                            uintptr_t* outputs_len);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-*, readability-identifier-naming)
