// rustnn's C++17 wrapper over rustnn.h. Each class owns its handle, and a failed call throws rustnn::Error.
#pragma once

// NOLINTBEGIN(readability-identifier-naming): the names are rustnn's.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "rustnn.h"

namespace rustnn {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void check(RustnnStatus status) {
  if (status != RustnnStatus_Success) throw Error(rustnn_last_error_message());
}

inline void initializeLogger() { rustnn_init_logger(); }

// These have the values of the C enums.
enum class MLOperandDataType {
  Float32,
  Float16,
  Int32,
  Uint32,
  Int64,
  Uint64,
  Int8,
  Uint8,
  Int4,
  Uint4,
  Bfloat16,
  Float8e4m3
};
enum class MLPowerPreference { Default, HighPerformance, LowPower };
enum class Backend { Automatic, Onnx, Trtx, Coreml, Litert, Cann };
enum class DeviceType { Cpu, Gpu, Npu };

struct BackendDevice {
  Backend backend = Backend::Automatic;
  DeviceType device_type = DeviceType::Cpu;
  std::size_t device_index = 0;
};

struct TrtxOptions {
  bool engine_caching = false;
  bool runtime_cache = true;
  bool fail_on_cache_miss = false;
  bool cuda_graphs = true;
};

struct RustNNOptions {
  TrtxOptions trtx{};
};

struct MLContextOptions {
  MLPowerPreference power_preference = MLPowerPreference::Default;
  bool accelerated = true;
  Backend backend_hint = Backend::Automatic;
  std::optional<BackendDevice> device_hint{};
  std::optional<RustNNOptions> rustnn_options{};
};

struct MLOperatorOptions {
  std::string label{};
};

class MLContext;
class MLGraphBuilder;

namespace detail {

template <class T, void (*destroy)(T*)>
class Handle {
 public:
  explicit Handle(T* handle = nullptr) noexcept : handle_(handle) {}
  Handle(Handle&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Handle& operator=(Handle&& other) noexcept {
    destroy(std::exchange(handle_, std::exchange(other.handle_, nullptr)));
    return *this;
  }
  ~Handle() { destroy(handle_); }

 protected:
  friend MLContext;
  friend MLGraphBuilder;

  T* handle_;
};

inline RustnnContextOptions to_c(const MLContextOptions& options) {
  const BackendDevice device = options.device_hint.value_or(BackendDevice());
  const TrtxOptions trtx = options.rustnn_options.value_or(RustNNOptions()).trtx;
  return {RustnnPowerPreference(options.power_preference),
          options.accelerated,
          RustnnBackend(options.backend_hint),
          options.device_hint.has_value(),
          {RustnnBackend(device.backend), RustnnDeviceType(device.device_type), device.device_index},
          options.rustnn_options.has_value(),
          {{trtx.engine_caching, trtx.runtime_cache, trtx.fail_on_cache_miss, trtx.cuda_graphs}}};
}

template <class T>
std::size_t byte_length(const std::vector<T>& data) {
  static_assert(std::is_trivially_copyable_v<T>, "a tensor's elements are copied as bytes");
  return data.size() * sizeof(T);
}

}  // namespace detail

class MLOperandDescriptor : public detail::Handle<RustnnOperandDescriptor, rustnn_operand_descriptor_destroy> {
 public:
  MLOperandDescriptor(MLOperandDataType type, const std::vector<uint64_t>& shape) {
    check(rustnn_operand_descriptor_create(RustnnDataType(type), shape.data(), shape.size(), &handle_));
  }
};

class MLTensorDescriptor : public detail::Handle<RustnnTensorDescriptor, rustnn_tensor_descriptor_destroy> {
 public:
  MLTensorDescriptor(MLOperandDataType type, const std::vector<uint64_t>& shape, bool readable = false,
                     bool writable = false) {
    check(rustnn_tensor_descriptor_create(RustnnDataType(type), shape.data(), shape.size(), readable, writable,
                                          &handle_));
  }
};

class MLOperand : public detail::Handle<RustnnOperand, rustnn_operand_destroy> {};
class MLGraph : public detail::Handle<RustnnGraph, rustnn_graph_destroy> {};
class MLTensor : public detail::Handle<RustnnTensor, rustnn_tensor_destroy> {};

using MLNamedOperands = std::vector<std::pair<std::string, const MLOperand*>>;
using MLNamedTensors = std::vector<std::pair<std::string, const MLTensor*>>;

class MLContext : public detail::Handle<RustnnContext, rustnn_context_destroy> {
 public:
  explicit MLContext(const MLContextOptions& options = {}) {
    const RustnnContextOptions converted = detail::to_c(options);
    check(rustnn_context_create(&converted, &handle_));
  }

  MLTensor createTensor(const MLTensorDescriptor& descriptor) {
    MLTensor tensor;
    check(rustnn_context_create_tensor(handle_, descriptor.handle_, &tensor.handle_));
    return tensor;
  }

  template <class T>
  void writeTensor(const MLTensor& tensor, const std::vector<T>& data) {
    check(rustnn_context_write_tensor(handle_, tensor.handle_, data.data(), detail::byte_length(data)));
  }

  template <class T>
  std::vector<T> readTensor(const MLTensor& tensor, std::size_t element_count) {
    std::vector<T> data(element_count);
    check(rustnn_context_read_tensor(handle_, tensor.handle_, data.data(), detail::byte_length(data)));
    return data;
  }

  void dispatch(const MLGraph& graph, const MLNamedTensors& inputs, const MLNamedTensors& outputs) {
    check(rustnn_context_dispatch(handle_, graph.handle_, to_c(inputs).data(), inputs.size(), to_c(outputs).data(),
                                  outputs.size()));
  }

 private:
  static std::vector<RustnnNamedTensor> to_c(const MLNamedTensors& tensors) {
    std::vector<RustnnNamedTensor> named;
    for (const auto& [name, tensor] : tensors) named.push_back({name.c_str(), tensor ? tensor->handle_ : nullptr});
    return named;
  }
};

class MLGraphBuilder : public detail::Handle<RustnnGraphBuilder, rustnn_graph_builder_destroy> {
  using Input = const MLOperand&;
  using Sizes = const std::vector<uint32_t>&;

 public:
  // Can do everything but `build`.
  MLGraphBuilder() { check(rustnn_graph_builder_create_uncompiled(&handle_)); }
  explicit MLGraphBuilder(MLContext& context) { check(rustnn_graph_builder_create(context.handle_, &handle_)); }

  MLOperand input(const std::string& name, const MLOperandDescriptor& descriptor) {
    return one(rustnn_graph_builder_input, name.c_str(), descriptor.handle_);
  }

  template <class T>
  MLOperand constant(const MLOperandDescriptor& descriptor, const std::vector<T>& data) {
    return one(rustnn_graph_builder_constant, descriptor.handle_, data.data(), detail::byte_length(data));
  }

  std::vector<uint64_t> operandShape(Input operand) const {
    uintptr_t rank = 0;
    check(rustnn_graph_builder_operand_shape(handle_, operand.handle_, nullptr, 0, &rank));
    std::vector<uint64_t> sizes(rank);
    check(rustnn_graph_builder_operand_shape(handle_, operand.handle_, sizes.data(), sizes.size(), &rank));
    return sizes;
  }

  MLOperandDataType dataType(Input operand) const {
    RustnnDataType type{};
    check(rustnn_graph_builder_operand_data_type(handle_, operand.handle_, &type));
    return MLOperandDataType(type);
  }

  std::string webnnText(const MLNamedOperands& outputs) const {
    char* text = nullptr;
    check(rustnn_graph_builder_webnn_text(handle_, to_c(outputs).data(), outputs.size(), &text));
    return std::unique_ptr<char, void (*)(char*)>(text, rustnn_string_destroy).get();
  }

  // Uses the builder up, even if it throws.
  MLGraph build(const MLNamedOperands& outputs) {
    MLGraph graph;
    check(rustnn_graph_builder_build(&handle_, to_c(outputs).data(), outputs.size(), &graph.handle_));
    return graph;
  }

  MLOperand unary(RustnnUnaryOperation operation, Input input, const MLOperatorOptions& options = {}) {
    const RustnnOperatorOptions converted{options.label.c_str()};
    return one(rustnn_graph_builder_unary_with_options, operation, input.handle_, &converted);
  }

  MLOperand binary(RustnnBinaryOperation operation, Input lhs, Input rhs, const MLOperatorOptions& options = {}) {
    const RustnnOperatorOptions converted{options.label.c_str()};
    return one(rustnn_graph_builder_binary_with_options, operation, lhs.handle_, rhs.handle_, &converted);
  }

  // A method for each row of operations.h: relu, add, where and so on.

#define RUSTNN_ROW(enumerator, name, method, ...)                        \
  MLOperand method(Input input, const MLOperatorOptions& options = {}) { \
    return unary(RustnnUnaryOperation_##enumerator, input, options);     \
  }
  RUSTNN_UNARY_OPERATIONS(RUSTNN_ROW)
#undef RUSTNN_ROW

#define RUSTNN_ROW(enumerator, name, method, ...)                                 \
  MLOperand method(Input lhs, Input rhs, const MLOperatorOptions& options = {}) { \
    return binary(RustnnBinaryOperation_##enumerator, lhs, rhs, options);         \
  }
  RUSTNN_BINARY_OPERATIONS(RUSTNN_ROW)
#undef RUSTNN_ROW

#define RUSTNN_ROW(enumerator, name, method, ...)                                          \
  MLOperand method(Input first, Input second, Input third) {                               \
    return one(rustnn_graph_builder_##name, first.handle_, second.handle_, third.handle_); \
  }
  RUSTNN_TERNARY_OPERATIONS(RUSTNN_ROW)
#undef RUSTNN_ROW

  MLOperand argMin(Input input, uint32_t axis) { return one(rustnn_graph_builder_arg_min, input.handle_, axis); }
  MLOperand argMax(Input input, uint32_t axis) { return one(rustnn_graph_builder_arg_max, input.handle_, axis); }
  MLOperand softmax(Input input, uint32_t axis) { return one(rustnn_graph_builder_softmax, input.handle_, axis); }

  MLOperand cumulativeSum(Input input, uint32_t axis) {
    return one(rustnn_graph_builder_cumulative_sum, input.handle_, axis);
  }

  MLOperand cast(Input input, MLOperandDataType type) {
    return one(rustnn_graph_builder_cast, input.handle_, RustnnDataType(type));
  }

  MLOperand expand(Input input, Sizes new_shape) {
    return one(rustnn_graph_builder_expand, input.handle_, new_shape.data(), new_shape.size());
  }

  MLOperand reshape(Input input, Sizes new_shape) {
    return one(rustnn_graph_builder_reshape, input.handle_, new_shape.data(), new_shape.size());
  }

  MLOperand tile(Input input, Sizes repetitions) {
    return one(rustnn_graph_builder_tile, input.handle_, repetitions.data(), repetitions.size());
  }

  MLOperand pad(Input input, Sizes beginning, Sizes ending) {
    return one(rustnn_graph_builder_pad, input.handle_, beginning.data(), beginning.size(), ending.data(),
               ending.size());
  }

  MLOperand slice(Input input, Sizes starts, Sizes sizes) {
    return one(rustnn_graph_builder_slice, input.handle_, starts.data(), starts.size(), sizes.data(), sizes.size());
  }

  MLOperand concat(const std::vector<const MLOperand*>& inputs, uint32_t axis) {
    std::vector<const RustnnOperand*> handles;
    for (const MLOperand* input : inputs) handles.push_back(handle_of(input));
    return one(rustnn_graph_builder_concat, handles.data(), handles.size(), axis);
  }

  MLOperand quantizeLinear(Input input, Input scale, const MLOperand* zero_point = nullptr) {
    return one(rustnn_graph_builder_quantize_linear, input.handle_, scale.handle_, handle_of(zero_point));
  }

  MLOperand dequantizeLinear(Input input, Input scale, const MLOperand* zero_point = nullptr) {
    return one(rustnn_graph_builder_dequantize_linear, input.handle_, scale.handle_, handle_of(zero_point));
  }

  MLOperand quantizeLinear(Input input, Input scale, Input zero_point) {
    return quantizeLinear(input, scale, &zero_point);
  }

  MLOperand dequantizeLinear(Input input, Input scale, Input zero_point) {
    return dequantizeLinear(input, scale, &zero_point);
  }

  std::vector<MLOperand> split(Input input, Sizes sizes) {
    return several(sizes.size(), rustnn_graph_builder_split, input.handle_, sizes.data(), sizes.size());
  }

  std::vector<MLOperand> split(Input input, uint32_t count) {
    return several(count, rustnn_graph_builder_split_equal, input.handle_, count);
  }

  std::vector<MLOperand> gru(Input input, Input weight, Input recurrent_weight, uint32_t steps, uint32_t hidden_size) {
    return several(1, rustnn_graph_builder_gru, input.handle_, weight.handle_, recurrent_weight.handle_, steps,
                   hidden_size);
  }

  MLOperand gruCell(Input input, Input weight, Input recurrent_weight, Input hidden_state, uint32_t hidden_size) {
    return one(rustnn_graph_builder_gru_cell, input.handle_, weight.handle_, recurrent_weight.handle_,
               hidden_state.handle_, hidden_size);
  }

  std::vector<MLOperand> lstm(Input input, Input weight, Input recurrent_weight, uint32_t steps, uint32_t hidden_size) {
    return several(2, rustnn_graph_builder_lstm, input.handle_, weight.handle_, recurrent_weight.handle_, steps,
                   hidden_size);
  }

  std::vector<MLOperand> lstmCell(Input input, Input weight, Input recurrent_weight, Input hidden_state,
                                  Input cell_state, uint32_t hidden_size) {
    return several(2, rustnn_graph_builder_lstm_cell, input.handle_, weight.handle_, recurrent_weight.handle_,
                   hidden_state.handle_, cell_state.handle_, hidden_size);
  }

 private:
  static const RustnnOperand* handle_of(const MLOperand* operand) { return operand ? operand->handle_ : nullptr; }

  static std::vector<RustnnNamedOperand> to_c(const MLNamedOperands& operands) {
    std::vector<RustnnNamedOperand> named;
    for (const auto& [name, operand] : operands) named.push_back({name.c_str(), handle_of(operand)});
    return named;
  }

  template <class Function, class... Arguments>
  MLOperand one(Function function, Arguments... arguments) {
    MLOperand result;
    check(function(handle_, arguments..., &result.handle_));
    return result;
  }

  template <class Function, class... Arguments>
  std::vector<MLOperand> several(uintptr_t count, Function function, Arguments... arguments) {
    std::vector<MLOperand> results(count);
    std::vector<RustnnOperand*> handles(count + 1);  // Never null, so that a count of 0 is refused as such.
    check(function(handle_, arguments..., handles.data(), handles.size(), &count));
    for (uintptr_t index = 0; index < count; ++index) results[index].handle_ = handles[index];
    return results;
  }
};

}  // namespace rustnn

// NOLINTEND(readability-identifier-naming)
