#include "ops/recurrent.h"

#include <utility>

#include "base/budget.h"
#include "ops/define.h"
#include "ops/elementwise.h"
#include "ops/lowering.h"

namespace weft::ops {
namespace {

// The hidden state, and then an LSTM's cell state. Each is [batch, hidden size].
using State = std::vector<Value>;

// The operands that every step of one direction shares.
struct Weights {
  Value input;
  Value recurrent;
  Value bias;
  Value recurrent_bias;
  Value peephole{};
};

Value part(Value gates, int axis, int64_t first, int64_t count, int64_t hidden_size) {
  return gates ? slice(gates, axis, first * hidden_size, count * hidden_size) : gates;
}

// x W' + bias, for x of rank 2 or 3.
Value project(Value x, Value weight, Value bias) {
  const Value product = x.rank() == 2 ? contract(x, "bk", weight, "nk", "bn") : contract(x, "tbk", weight, "nk", "tbn");
  return bias ? product + bias : product;
}

Value activate(RecurrentActivation activation, Value x) { return apply_named(show(activation), {x}); }

// A step takes its input already projected, so that a sequence projects all of its inputs at once.
class GruStep {
 public:
  GruStep(const GruCell& cell, const Weights& weights) : cell_(cell), first_(weights) {
    if (cell.reset_after) return;
    for (Value Weights::* member : {&Weights::recurrent, &Weights::recurrent_bias}) {
      first_.*member = part(weights.*member, 0, 0, 2, cell.hidden_size);
      new_.*member = part(weights.*member, 0, 2, 1, cell.hidden_size);
    }
  }

  State operator()(Value from_input, const State& state) const {
    const Value hidden = state[0];
    const Value from_hidden = project(hidden, first_.recurrent, first_.recurrent_bias);
    const auto gate = [&](Value gates, int position) { return part(gates, 1, position, 1, cell_.hidden_size); };
    const auto open = [&](int position) {
      return activate(cell_.activations[0], gate(from_input, position) + gate(from_hidden, position));
    };
    const Value update = open(cell_.layout == GruWeightLayout::zrn ? 0 : 1);
    const Value reset = open(cell_.layout == GruWeightLayout::zrn ? 1 : 0);
    const Value recalled =
        cell_.reset_after ? reset * gate(from_hidden, 2) : project(reset * hidden, new_.recurrent, new_.recurrent_bias);
    return {update * hidden + (1.0 - update) * activate(cell_.activations[1], gate(from_input, 2) + recalled)};
  }

 private:
  const GruCell& cell_;
  Weights first_;  // Of the gates that see the hidden state before it is reset.
  Weights new_{};
};

class LstmStep {
 public:
  LstmStep(const LstmCell& cell, const Weights& weights) : cell_(cell), weights_(weights) {}

  State operator()(Value from_input, const State& state) const {
    const Value gates = from_input + project(state[0], weights_.recurrent, weights_.recurrent_bias);
    const std::string order = show(cell_.layout);
    const auto gate = [&](char name) { return part(gates, 1, order.find(name), 1, cell_.hidden_size); };
    const auto open = [&](char name) {
      const Value peephole = part(weights_.peephole, 0, std::string_view("iof").find(name), 1, cell_.hidden_size);
      return activate(cell_.activations[0], peephole ? gate(name) + state[1] * peephole : gate(name));
    };
    const Value cell = open('f') * state[1] + open('i') * activate(cell_.activations[1], gate('g'));
    return {open('o') * activate(cell_.activations[2], cell), cell};
  }

 private:
  const LstmCell& cell_;
  Weights weights_;
};

// Joins tensors of one shape along a new axis.
Value stack(std::vector<Value> parts, int axis) {
  for (Value& each : parts) each = reshape(each, splice(each.shape(), axis, 0, {1}));
  return concat(std::move(parts), axis);
}

int direction_count(RecurrentDirection direction) { return direction == RecurrentDirection::both ? 2 : 1; }

template <class Step, class Cell>
std::vector<Value> unroll(const Cell& cell, bool is_backward, Operands in) {
  using enum Recurrence::Operand;
  constexpr int64_t nodes_of_a_step = 32;  // Roughly.
  const int64_t steps = in[given].size(0).force();
  check_limit(&Limits::nodes, in[given].graph().node_count() + steps * nodes_of_a_step);
  const Step step(cell, {{}, in[weight], {}, in[bias], in[peephole]});
  State state{in[hidden]};
  if (in[cell_state]) state.push_back(in[cell_state]);
  std::vector<Value> sequence(steps);
  for (int64_t count = 0; count < steps; ++count) {
    const int64_t time = is_backward ? steps - 1 - count : count;
    const State before = std::exchange(state, step(take(in[given], 0, time), state));
    sequence[time] = state[0];
    if (!in[lengths]) continue;
    const Value is_running =
        map(ScalarOp::less, {Scalar::from_integer(int64, time), broadcast(in[lengths], state[0].shape(), {0})});
    sequence[time] = select(is_running, state[0], 0.0);
    for (size_t index = 0; index < state.size(); ++index)
      state[index] = select(is_running, state[index], before[index]);
  }
  state.push_back(steps > 0 ? stack(std::move(sequence), 0) : broadcast(state[0], splice(state[0].shape(), 0, 0, {0})));
  return state;
}

std::vector<TensorType> infer_recurrence(const void*, Operands in) {
  const TensorType& state = in[Recurrence::hidden].tensor_type();
  std::vector<TensorType> results(in[Recurrence::cell_state] ? 2 : 1, state);
  results.push_back({state.element, splice(state.shape, 0, 0, {in[Recurrence::given].size(0)})});
  return results;
}

std::vector<Value> lower_recurrence(const void* options, Operands in) {
  const auto& op = *static_cast<const Recurrence*>(options);
  const auto* gru = std::get_if<GruCell>(&op.cell);
  return with_context([&] { return gru != nullptr ? "unrolling a gru" : "unrolling an lstm"; },
                      [&] {
                        return gru != nullptr ? unroll<GruStep>(*gru, op.is_backward, in)
                                              : unroll<LstmStep>(std::get<LstmCell>(op.cell), op.is_backward, in);
                      });
}

// `all` and `initial` have a leading axis for the directions.
template <class Op, class Cell>
std::vector<Value> recur(const Op& op, const Cell& cell, Value input, const Weights& all, const State& initial) {
  std::vector<std::vector<Value>> results(initial.size() + 1);  // Each state and the sequence, by direction.
  for (int direction = 0; direction < direction_count(op.direction); ++direction) {
    const auto own = [&](Value operand) { return operand ? take(operand, 0, direction) : operand; };
    std::vector<Value> operands{project(input, own(all.input), own(all.bias)), own(all.recurrent),
                                own(all.recurrent_bias), own(all.peephole), Value()};
    for (const Value given : initial)
      operands.push_back(given ? own(given) : zeros_like(input, {input.size(1), op.hidden_size}));
    operands.resize(Recurrence::cell_state + 1);
    const Recurrence recurrence{cell, direction == 1 || op.direction == RecurrentDirection::backward};
    for (const Value result : input.graph().add(recurrence, std::move(operands)).values())
      results[result.result()].push_back(result);
  }
  std::vector<Value> stacked;
  for (size_t index = 0; index < initial.size(); ++index) stacked.push_back(stack(results[index], 0));
  if (op.return_sequence) stacked.push_back(stack(results.back(), 1));
  return stacked;
}

// The sizes that the operands of a cell have. Those of a sequence have the directions before them.
struct Sizes {
  Sizes(const Argument& input, int64_t gates, int64_t hidden_size, Shape directions = {})
      : directions(std::move(directions)),
        batch(input.size(input.rank() - 2)),
        features(input.shape().back()),
        hidden(hidden_size),
        rows(hidden * gates) {
    check(hidden_size > 0, "hiddenSize is {}, but must be 1 or more", hidden_size);
  }

  Shape of(const Shape& own) const { return splice(own, 0, 0, directions); }
  Shape state() const { return of({batch, hidden}); }

  void check_weights(const Argument& weight, const Argument& recurrent_weight, const Argument& bias,
                     const Argument& recurrent_bias, const Argument& peephole = {}) const {
    check_shape(weight, of({rows, features}));
    check_shape(recurrent_weight, of({rows, hidden}));
    check_shape(bias, of({rows}));
    check_shape(recurrent_bias, of({rows}));
    check_shape(peephole, of({3 * hidden}));
  }

  Shape directions;
  Dim batch, features, hidden, rows;
};

void check_activations(const Activations& activations, size_t count) {
  check(activations.size() == count, "there are {} activations, but there must be {}", activations.size(), count);
  for (const RecurrentActivation each : activations) {
    detail::check_choice("activations", words(each), static_cast<size_t>(each));
  }
}

template <class Op>
std::vector<TensorType> sequence_results(const Op& op, const Argument& input, const Sizes& sizes,
                                         std::initializer_list<Argument> initial) {
  check(op.steps == input.size(0) && op.steps > 0, "steps is {}, but must be the first size of {}, and not 0", op.steps,
        input);
  for (const Argument& state : initial) check_shape(state, sizes.state());
  std::vector<TensorType> results(initial.size(), {input.type(), sizes.state()});
  if (op.return_sequence) results.push_back({input.type(), splice(sizes.state(), 0, 0, {op.steps})});
  return results;
}

}  // namespace

Shape GruCell::infer(Argument input, Argument weight, Argument recurrent_weight, Argument hidden, Argument bias,
                     Argument recurrent_bias) const {
  const Sizes sizes(input, 3, hidden_size);
  sizes.check_weights(weight, recurrent_weight, bias, recurrent_bias);
  check_shape(hidden, sizes.state());
  check_activations(activations, 2);
  return sizes.state();
}

Value GruCell::lower(Value input, Value weight, Value recurrent_weight, Value hidden, Value bias,
                     Value recurrent_bias) const {
  return GruStep(*this, {weight, recurrent_weight, bias, recurrent_bias})(project(input, weight, bias), {hidden})[0];
}

std::vector<TensorType> Gru::infer(Argument input, Argument weight, Argument recurrent_weight, Argument bias,
                                   Argument recurrent_bias, Argument hidden) const {
  const Sizes sizes(input, 3, hidden_size, {direction_count(direction)});
  sizes.check_weights(weight, recurrent_weight, bias, recurrent_bias);
  check_activations(activations, 2);
  return sequence_results(*this, input, sizes, {hidden});
}

std::vector<Value> Gru::lower(Value input, Value weight, Value recurrent_weight, Value bias, Value recurrent_bias,
                              Value hidden) const {
  return recur(*this, GruCell{hidden_size, reset_after, layout, activations}, input,
               {weight, recurrent_weight, bias, recurrent_bias}, {hidden});
}

std::vector<TensorType> LstmCell::infer(Argument input, Argument weight, Argument recurrent_weight, Argument hidden,
                                        Argument cell, Argument bias, Argument recurrent_bias,
                                        Argument peephole) const {
  const Sizes sizes(input, 4, hidden_size);
  sizes.check_weights(weight, recurrent_weight, bias, recurrent_bias, peephole);
  for (const Argument& state : {hidden, cell}) check_shape(state, sizes.state());
  check_activations(activations, 3);
  return {{input.type(), sizes.state()}, {input.type(), sizes.state()}};
}

std::vector<Value> LstmCell::lower(Value input, Value weight, Value recurrent_weight, Value hidden, Value cell,
                                   Value bias, Value recurrent_bias, Value peephole) const {
  const LstmStep step(*this, {weight, recurrent_weight, bias, recurrent_bias, peephole});
  return step(project(input, weight, bias), {hidden, cell});
}

std::vector<TensorType> Lstm::infer(Argument input, Argument weight, Argument recurrent_weight, Argument bias,
                                    Argument recurrent_bias, Argument peephole, Argument hidden, Argument cell) const {
  const Sizes sizes(input, 4, hidden_size, {direction_count(direction)});
  sizes.check_weights(weight, recurrent_weight, bias, recurrent_bias, peephole);
  check_activations(activations, 3);
  return sequence_results(*this, input, sizes, {hidden, cell});
}

std::vector<Value> Lstm::lower(Value input, Value weight, Value recurrent_weight, Value bias, Value recurrent_bias,
                               Value peephole, Value hidden, Value cell) const {
  return recur(*this, LstmCell{hidden_size, layout, activations}, input,
               {weight, recurrent_weight, bias, recurrent_bias, peephole}, {hidden, cell});
}

constinit const ir::Definition Recurrence::definition{"recurrence", infer_recurrence, lower_recurrence,
                                                      [](const void*) { return std::string(); }};
constinit const Definition GruCell::definition = define<GruCell>();
constinit const Definition Gru::definition = define<Gru>();
constinit const Definition LstmCell::definition = define<LstmCell>();
constinit const Definition Lstm::definition = define<Lstm>();

Family recurrent_family() { return {&Gru::definition, &GruCell::definition, &Lstm::definition, &LstmCell::definition}; }

}  // namespace weft::ops
