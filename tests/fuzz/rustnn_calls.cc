// Sequences of rustnn.h's calls. Every pointer is null or valid, but any number, name or order may be wrong.
#include <rustnn/rustnn.h>

#include <memory>
#include <utility>

#include "choices.h"
#include "verdict.h"

namespace weft::fuzz {
namespace {

constexpr auto names = std::to_array<const char*>({"a", "b", "c", "d", "", "\xff", nullptr});

bool succeeded(RustnnStatus status) {
  require(status != RustnnStatus_Panic, rustnn_last_error_message());
  return status == RustnnStatus_Success;
}

template <class T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

class Caller {
 public:
  explicit Caller(Bytes input) : choices_(input) {}
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() {
    // The context goes first, which the rest must survive.
    rustnn_context_destroy(context_);
    rustnn_graph_builder_destroy(builder_);
    rustnn_graph_destroy(graph_);
    for (RustnnOperand* operand : operands_) rustnn_operand_destroy(operand);
  }

  void call_all() {
    succeeded(rustnn_context_create(nullptr, &context_));
    while (!choices_.spent()) {
      if (builder_ == nullptr) succeeded(rustnn_graph_builder_create(context_, &builder_));
      const size_t choice = choices_.below(32);
      if (choice == 31) {
        build_and_run();
        continue;
      }
      std::array<RustnnOperand*, 3> results{};
      operands_.reserve(operands_.size() + results.size());
      succeeded(choice < 8 ? declare(choice < 5, results.data()) : operate(choice - 8, results.data()));
      for (RustnnOperand* result : results) {
        if (result != nullptr) operands_.push_back(result);
      }
    }
    build_and_run();
  }

 private:
  struct Port {
    const char* name = nullptr;
    RustnnDataType type{};
    std::vector<uint64_t> shape{};
  };

  RustnnDataType any_type() { return static_cast<RustnnDataType>(choices_.below(4) < 3 ? 0 : choices_.below(11)); }

  // Right for small shapes, and wrong for the rest.
  std::vector<uint8_t> data_for(const Port& port) {
    constexpr auto bits = std::to_array<size_t>({32, 16, 32, 32, 64, 64, 8, 8, 4, 4, 0});
    size_t total = bits[port.type];
    for (const uint64_t size : port.shape) total = total * size % (1 << 20);
    return std::vector<uint8_t>((total + 7) / 8 + (choices_.mistake() ? 1 : 0), choices_.below(256));
  }

  RustnnStatus declare(bool is_input, RustnnOperand** result) {
    const Port port{choices_.one_of(names), any_type(), choices_.numbers<uint64_t>(choices_.below(5), 1)};
    RustnnOperandDescriptor* made = nullptr;
    succeeded(rustnn_operand_descriptor_create(port.type, port.shape.data(), port.shape.size(), &made));
    const Handle<RustnnOperandDescriptor> descriptor(made, rustnn_operand_descriptor_destroy);
    if (is_input) {
      inputs_.push_back(port);
      return rustnn_graph_builder_input(builder_, port.name, made, result);
    }
    const std::vector<uint8_t> data = data_for(port);
    return rustnn_graph_builder_constant(builder_, made, data.data(), data.size(), result);
  }

  RustnnStatus operate(size_t choice, RustnnOperand** results) {
    std::array<const RustnnOperand*, 5> x{};
    for (const RustnnOperand*& operand : x) operand = choices_.handle(operands_);
    const std::vector<uint32_t> n = choices_.numbers<uint32_t>(2);
    const std::vector<uint32_t> list = choices_.numbers<uint32_t>(choices_.below(5));
    const std::vector<uint32_t> sizes = choices_.numbers<uint32_t>(choices_.mistake() ? 9 : list.size(), 1);
    const auto number = static_cast<int>(choices_.below(64));
    const size_t room = 3 - choices_.below(4);
    uintptr_t count = 0;
    RustnnGraphBuilder* b = builder_;
    // clang-format off
    switch (choice) {
      case 0: return rustnn_graph_builder_arg_min(b, x[0], n[0], results);
      case 1: return rustnn_graph_builder_cumulative_sum(b, x[0], n[0], results);
      case 2: return rustnn_graph_builder_softmax(b, x[0], n[0], results);
      case 3: return rustnn_graph_builder_cast(b, x[0], any_type(), results);
      case 4: return rustnn_graph_builder_expand(b, x[0], sizes.data(), sizes.size(), results);
      case 5: return rustnn_graph_builder_reshape(b, x[0], sizes.data(), sizes.size(), results);
      case 6: return rustnn_graph_builder_tile(b, x[0], sizes.data(), sizes.size(), results);
      case 7: return rustnn_graph_builder_pad(b, x[0], list.data(), list.size(), sizes.data(), sizes.size(), results);
      case 8: return rustnn_graph_builder_slice(b, x[0], list.data(), list.size(), sizes.data(), sizes.size(), results);
      case 9: return rustnn_graph_builder_concat(b, x.data(), list.size(), n[0], results);
      case 10: return rustnn_graph_builder_quantize_linear(b, x[0], x[1], n[0] == 0 ? nullptr : x[2], results);
      case 11: return rustnn_graph_builder_dequantize_linear(b, x[0], x[1], n[0] == 0 ? nullptr : x[2], results);
      case 12: return rustnn_graph_builder_gru_cell(b, x[0], x[1], x[2], x[3], n[0], results);
      case 13: return rustnn_graph_builder_split(b, x[0], sizes.data(), sizes.size(), results, room, &count);
      case 14: return rustnn_graph_builder_split_equal(b, x[0], n[0], results, room, &count);
      case 15: return rustnn_graph_builder_gru(b, x[0], x[1], x[2], n[0], n[1], results, room, &count);
      case 16: return rustnn_graph_builder_lstm(b, x[0], x[1], x[2], n[0], n[1], results, room, &count);
      case 17: return rustnn_graph_builder_lstm_cell(b, x[0], x[1], x[2], x[3], x[4], n[0], results, room, &count);
      case 18: return rustnn_graph_builder_ternary(b, RustnnTernaryOperation(number % 8), x[0], x[1], x[2], results);
      case 19: case 20: return rustnn_graph_builder_binary(b, RustnnBinaryOperation(number), x[0], x[1], results);
      default: return rustnn_graph_builder_unary(b, RustnnUnaryOperation(number), x[0], results);
    }
    // clang-format on
  }

  Handle<RustnnTensor> tensor_for(const Port& port) {
    const std::vector<uint8_t> data = data_for(port);
    RustnnTensorDescriptor* descriptor = nullptr;
    succeeded(rustnn_tensor_descriptor_create(port.type, port.shape.data(), port.shape.size(), true,
                                              !choices_.mistake(), &descriptor));
    RustnnTensor* made = nullptr;
    succeeded(rustnn_context_create_tensor(context_, descriptor, &made));
    rustnn_tensor_descriptor_destroy(descriptor);
    succeeded(rustnn_context_write_tensor(context_, made, data.data(), data.size()));
    return {made, rustnn_tensor_destroy};
  }

  // The operands stay, so that a later builder is offered them.
  void build_and_run() {
    Port output{"y", {}, std::vector<uint64_t>(8)};
    const RustnnNamedOperand named{output.name, choices_.handle(operands_)};
    uintptr_t rank = 0;
    succeeded(rustnn_graph_builder_operand_shape(builder_, named.operand, output.shape.data(), 8, &rank));
    output.shape.resize(rank);
    succeeded(rustnn_graph_builder_operand_data_type(builder_, named.operand, &output.type));
    char* text = nullptr;
    succeeded(rustnn_graph_builder_webnn_text(builder_, &named, 1, &text));
    rustnn_string_destroy(text);
    rustnn_graph_destroy(std::exchange(graph_, nullptr));
    succeeded(rustnn_graph_builder_build(&builder_, &named, 1, &graph_));

    std::vector<Handle<RustnnTensor>> tensors;
    std::vector<RustnnNamedTensor> inputs;
    for (const Port& port : std::exchange(inputs_, {})) {
      if (choices_.below(2) == 0) inputs.push_back({port.name, tensors.emplace_back(tensor_for(port)).get()});
    }
    const RustnnNamedTensor result{output.name, tensors.emplace_back(tensor_for(output)).get()};
    succeeded(rustnn_context_dispatch(context_, graph_, inputs.data(), inputs.size(), &result, 1));
    std::vector<uint8_t> data = data_for(output);
    succeeded(rustnn_context_read_tensor(context_, result.tensor, data.data(), data.size()));
  }

  Choices choices_;
  RustnnContext* context_ = nullptr;
  RustnnGraphBuilder* builder_ = nullptr;
  RustnnGraph* graph_ = nullptr;
  std::vector<RustnnOperand*> operands_;
  std::vector<Port> inputs_;
};

}  // namespace

void run_rustnn_calls(Bytes input) { Caller(input).call_all(); }

}  // namespace weft::fuzz
