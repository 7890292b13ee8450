// GRU and LSTM. ONNX orders the gates as WebNN does by default.
#include "ops/recurrent.h"

#include <algorithm>

#include "formats/onnx/importers/common.h"

namespace weft::onnx {
namespace {

RecurrentActivation activation_called(std::string_view name) {
  const auto is = [&](std::string_view known) {  // Exporters differ in case.
    return std::ranges::equal(name, known, [](char a, char b) { return (a | ' ') == b; });
  };
  if (is("relu")) return RecurrentActivation::relu;
  if (is("sigmoid")) return RecurrentActivation::sigmoid;
  if (is("tanh")) return RecurrentActivation::tanh;
  fail(ErrorKind::unsupported, "the activation {} is not supported; expected Relu, Sigmoid or Tanh", quote(name));
}

// What the two operators share, with time as the first axis.
class Recurrence {
 public:
  explicit Recurrence(Call& call) : call_(call), batch_first_(call.flag("layout")) {
    call.ignore("activation_alpha");  // No supported activation has parameters.
    call.ignore("activation_beta");
    check(call.input(2).rank() == 3, "R ({}) must have rank 3", call.input(2).tensor_type());
    if (call.optional_input(4)) check_lengths();
  }

  template <class Op>
  Op options() const {
    Op op{.steps = sequence().size(0),
          .hidden_size = call_.integer("hidden_size", call_.input(2).size(2).force()),
          .return_sequence = call_.wants_output(0)};
    const std::string_view direction = call_.choice("direction", {"forward", "reverse", "bidirectional"});
    if (direction != "forward") {
      op.direction = direction == "reverse" ? RecurrentDirection::backward : RecurrentDirection::both;
    }
    if (const auto names = call_.attribute<Strings>("activations")) op.activations = activations(*names, op.direction);
    return op;
  }

  Value sequence() const { return time_first(call_.input(0)); }
  Value initial_state(int position) const { return time_first(call_.optional_input(position)); }

  // B holds the input's bias and then the recurrent one.
  Value bias(int half) const {
    const Value both = call_.optional_input(3);
    if (!both) return both;
    check(both.rank() == 2 ? both.size(1) % 2 == 0 : false, "B ({}) must hold two biases for each direction",
          both.tensor_type());
    return slice(both, 1, both.size(1) / 2 * half, both.size(1) / 2);
  }

  // WebNN gives the sequence last, and ONNX first.
  Results results(const ir::Node& node) const {
    std::vector<Value> values = node.values();
    Value all;
    if (call_.wants_output(0)) {
      all = batch_first_ ? transpose(values.back(), {2, 0, 1, 3}) : values.back();
      values.pop_back();
    }
    for (Value& state : values) state = time_first(state);
    values.insert(values.begin(), all);
    return values;
  }

 private:
  Value time_first(Value value) const {
    if (value) check(value.rank() == 3, "{} must have rank 3", value.tensor_type());
    return value && batch_first_ ? transpose(value, {1, 0, 2}) : value;
  }

  void check_lengths() const {
    for (const Dim length : call_.sizes(4)) {
      if (length != sequence().size(0)) {
        fail(ErrorKind::unsupported, "sequences of different lengths are not supported");
      }
    }
  }

  static ops::Activations activations(const Strings& names, RecurrentDirection direction) {
    ops::Activations all;
    for (const std::string_view name : names) all.push_back(activation_called(name));
    if (direction != RecurrentDirection::both) return all;
    const auto middle = all.begin() + std::ssize(all) / 2;
    if (!std::equal(all.begin(), middle, middle, all.end())) {
      fail(ErrorKind::unsupported, "activations that differ between the directions are not supported");
    }
    return {all.begin(), middle};
  }

  Call& call_;
  bool batch_first_;
};

Results gru(Call& call) {
  const Recurrence node(call);
  auto op = node.options<ops::Gru>();
  op.reset_after = call.flag("linear_before_reset");
  return node.results(call.graph().add(std::move(op), {node.sequence(), call.input(1), call.input(2), node.bias(0),
                                                       node.bias(1), node.initial_state(5)}));
}

Results lstm(Call& call) {
  if (call.flag("input_forget")) fail(ErrorKind::unsupported, "input_forget is 1, which is not supported");
  // ONNX's output gate sees the new cell state, and WebNN's the old.
  if (call.optional_input(7)) fail(ErrorKind::unsupported, "peepholes (the input P) are not supported");
  const Recurrence node(call);
  return node.results(call.graph().add(
      node.options<ops::Lstm>(), {node.sequence(), call.input(1), call.input(2), node.bias(0), node.bias(1), Value(),
                                  node.initial_state(5), node.initial_state(6)}));
}

}  // namespace

Family recurrent_importers() {
  return {
      {"GRU", gru},
      {"LSTM", lstm},
  };
}

}  // namespace weft::onnx
