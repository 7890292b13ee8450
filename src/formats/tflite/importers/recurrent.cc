// LSTMs, plain recurrent layers and SVDF, in floats, hybrid or in integers. Each keeps its state in variables.
#include <cmath>

#include "formats/tflite/importers/importers.h"
#include "ops/fixed_point.h"
#include "ops/host/control.h"
#include "ops/matrix.h"
#include "ops/normalization.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace weft::tflite {
namespace {

constexpr ops::Gemm by_rows{.b_transpose = true};

// Gives the next states from the last, and from what the inputs add to this step. The first state is also its output.
using Step = std::function<Values(Value given, const Values& states)>;

// A step that was traced once, as the body of a Scan.
class StepBody final : public ir::Source {
 public:
  // `inputs` are the states, the item, and then whatever else the step reads that is no constant.
  StepBody(ir::Subgraph step, const Values& inputs) : step_(std::move(step)), outputs_(step_.graph->outputs().size()) {
    for (const Value input : inputs) inputs_.push_back({"", input.type()});
    for (const Value read : step_.inputs) positions_.push_back(std::ranges::find(inputs, read) - inputs.begin());
  }

  const std::vector<Port>& inputs() const override { return inputs_; }
  const std::vector<Port>& outputs() const override { return outputs_; }
  Values trace(ir::Graph& graph, ir::Operands given) const override {
    return copy_into(
        graph, step_.graph->outputs(), [](const ir::Node& node) { return node.as<ir::Input>() != nullptr; },
        [&](Value input) { return given[positions_[input.as<ir::Input>()->position]]; });
  }

 private:
  ir::Subgraph step_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<size_t> positions_;
};

// Of `given`, [time, batch, ...]. Gives the last states, and then the outputs of all steps.
Values run_steps(Value given, Values states, const Step& step) {
  // Unrolled steps need no trip to the host. Beyond these, compiling them costs too much, but a file has no loops.
  constexpr int64_t most_unrolled = 64;
  ir::Graph& graph = given.graph();
  const Dim steps = given.size(0);
  check(steps > 0, "the sequence is empty");
  if (steps.is_static() && (steps.example() <= most_unrolled || !graph.has_oracle())) {
    Values outputs;
    for (int64_t time = 0; time < steps.example(); ++time) {
      states = step(take(given, 0, time), states);
      outputs.push_back(ir::apply(ops::Unsqueeze{{0}}, {states[0]}));
    }
    return joined(states, {concat(outputs, 0)});
  }
  const int first_new = graph.node_count();
  Values inputs;
  for (const Value state : states) inputs.push_back(apply_named("identity", {state}));
  const Value item = apply_named("identity", {take(given, 0, 0)});
  const int first_of_step = graph.node_count();
  Values results = step(item, inputs);
  results.push_back(results[0]);
  inputs.push_back(item);
  ir::Subgraph body = ir::extract(results, [&](const ir::Node& node) {
    return node.id < first_of_step && (node.id >= first_new || !Value(node).is_constant());
  });
  Values operands = joined(states, {given});
  for (const Value read : body.inputs) {
    if (std::ranges::count(inputs, read) > 0) continue;
    inputs.push_back(read);
    operands.push_back(read);
  }
  ops::host::KnownResults known;
  for (const Value state : states) known.results.push_back(state.tensor_type());
  known.results.push_back({states[0].type(), joined({steps}, states[0].shape())});
  const ops::host::Loop loop{
      .body = std::make_shared<const StepBody>(std::move(body), inputs), .carried = states.size(), .scanned = 1};
  return graph.add(ops::host::Scan{known, loop}, operands).values();
}

// How a layer walks over its input, which without a time axis is one step.
struct Walk {
  bool is_time_major = true;
  bool is_backward = false;

  // `project` takes the rows of all steps at once. The variables at `state_inputs` are read as [batch, units].
  Value run(const Call& call, const std::vector<std::pair<int, Dim>>& state_inputs,
            const std::function<Value(Value)>& project, const Step& step) const {
    const Value input = call.input(0);
    check(input.rank() == 2 || input.rank() == 3, "its input is {}, but must have rank 2 or 3", input.tensor_type());
    const auto by_time = [&](Value x) { return is_time_major ? x : transpose(x, {1, 0, 2}); };
    const auto in_order = [&](Value x) { return is_backward ? ir::apply(ops::Reverse{Axes{0}}, {x}) : x; };
    const Value x = input.rank() == 2 ? ir::apply(ops::Unsqueeze{{0}}, {input}) : by_time(input);
    const Dim batch = x.size(1).force();
    const Value rows = project(reshaped(x, {x.size(0) * batch, x.size(2)}));
    Values states;
    for (const auto& [position, units] : state_inputs) {
      check(call.input_tensor(position).variable != absent, "input {} must be a variable", position);
      states.push_back(reshaped(call.input(position), {batch, units.force()}));
    }
    const Values results = run_steps(in_order(reshaped(rows, {x.size(0), batch, rows.size(1).force()})), states, step);
    for (size_t index = 0; const auto& [position, units] : state_inputs)
      call.tracer().assign(call.input_tensor(position).variable,
                           reshaped(results[index++], call.input(position).shape()));
    return input.rank() == 2 ? results[0] : by_time(in_order(results.back()));
  }
};

Value plus(Value x, Value bias) { return bias ? apply_named("add", {x, bias}) : x; }

QuantizedValue scaled_input(const Call& call, int position) {
  call.input(position);
  QuantizedValue x = call.operand(position);
  check(x.quantization.scales.size() == 1, "input {} must have one scale", position);
  return x;
}

Value within_int16(Value x) { return min(max(x, -32768.0), 32767.0); }

// x / 2^count, with ties away from zero.
Value shifted_away(Value x, int count) {
  return map(ScalarOp::shift_right,
             {x + std::exp2(count - 1) - cast(map(ScalarOp::less, {x, 0.0}), int32), count * 1.0});
}

struct LstmOptions {
  wire::Activation activation;
  float cell_clip;
  float projection_clip;
  bool is_asymmetric;
};

template <class Fields>
LstmOptions lstm_options(const Fields& fields) {
  return {fields.activation, fields.cell_clip, fields.projection_clip, fields.is_asymmetric};
}

// One direction. The gates are input, forget, cell and output, and the first may be left out, as 1 - forget.
class Lstm {
 public:
  // Its seventeen weights and biases start at `first`, and its two states at `first_state`.
  Lstm(const Call& call, const LstmOptions& options, int first, int first_state, bool may_normalize)
      : call_(call),
        options_(options),
        first_(first),
        first_state_(first_state),
        first_gate_(call.has(first) ? input_gate : forget_gate),
        normalizes_(may_normalize && call.has(norms + forget_gate)),
        is_integer_(call.input(0).type() == int8),
        cells_(call.input(first + output_gate, 2).size(0).force()),
        weights_(joined_weights(first)),
        recurrent_(joined_weights(first + 4)) {
    if (is_integer_ && call.op().intermediates.size() != 5)
      fail(ErrorKind::unsupported, "an LSTM with gates of 8 bits is not supported");
  }

  Value run(const Walk& walk) const {
    const auto project = [&](Value rows) {
      Values biases;
      for (int gate = first_gate_; gate <= output_gate && !normalizes_; ++gate)
        biases.push_back(vector(first_ + biases_at + gate));
      const Value bias = biases.empty() ? Value() : ir::apply(ops::Concat{0}, biases);
      if (is_integer_) return within_int16(integer_sums({rows, scaled_input(call_, 0).quantization}, weights_, bias));
      return plus(float_product(by_rows, rows, weights_, options_.is_asymmetric), bias);
    };
    return walk.run(call_, {{first_state_, recurrent_.value.size(1)}, {first_state_ + 1, cells_}}, project,
                    [&](Value given, const Values& states) {
                      return is_integer_ ? integer_step(given, states) : float_step(given, states);
                    });
  }

 private:
  enum Gate : uint8_t { input_gate, forget_gate, cell_gate, output_gate };
  static constexpr int peepholes_at = 8;
  static constexpr int biases_at = 11;
  static constexpr int projection_at = 15;
  static constexpr int norms = 20;

  Value vector(int position) const {
    const Value stored = call_.input(position);
    return reshaped(is_integer_ ? cast(stored, int32) : call_.real(position), {cells_});
  }

  // As one matrix, with a scale for each row.
  QuantizedValue joined_weights(int first) const {
    Values parts;
    Quantization quantization;
    for (int gate = first_gate_; gate <= output_gate; ++gate) {
      const Value matrix = call_.input(first + gate, 2);
      ops::check_shape({matrix, "a gate's weights"}, {cells_, matrix.size(1)});
      const QuantizedValue part = call_.operand(first + gate);
      parts.push_back(part.value);
      if (is_float(part.value.type()) && !is_integer_) continue;
      quantization.scales.insert(quantization.scales.end(), cells_, scaled_input(call_, first + gate).scale());
      quantization.zero_points.insert(quantization.zero_points.end(), cells_, 0);
    }
    return {ir::apply(ops::Concat{0}, parts), quantization};
  }

  Value part(Value gates, int gate) const { return slice(gates, 1, (gate - first_gate_) * cells_, cells_); }
  int peephole_of(int gate) const { return first_ + peepholes_at + std::min(gate, 2); }
  bool has_peephole(int gate) const { return gate != cell_gate && call_.has(peephole_of(gate)); }
  static Value normalized(Value x) { return ir::apply(ops::LayerNormalization{Axes{1}, 1e-8}, {x}); }
  static Value clipped(Value x, double limit) { return limit > 0 ? min(max(x, -limit), limit) : x; }

  Values float_step(Value given, const Values& states) const {
    const Value sums = given + float_product(by_rows, states[0], recurrent_, options_.is_asymmetric);
    const auto gate = [&](int which, Value cell) {
      Value x = part(sums, which);
      if (has_peephole(which)) x = apply_named("add", {x, apply_named("mul", {cell, vector(peephole_of(which))})});
      if (normalizes_)
        x = plus(apply_named("mul", {normalized(x), vector(norms + which)}), vector(first_ + biases_at + which));
      return which == cell_gate ? activated(x, options_.activation) : apply_named("sigmoid", {x});
    };
    const Value forget = gate(forget_gate, states[1]);
    const Value input = first_gate_ == input_gate ? gate(input_gate, states[1]) : 1.0 - forget;
    const Value cell =
        clipped(apply_named("mul", {forget, states[1]}) + input * gate(cell_gate, {}), options_.cell_clip);
    const Value hidden = gate(output_gate, cell) * activated(cell, options_.activation);
    if (!call_.has(first_ + projection_at)) return {hidden, cell};
    const Value projected =
        float_product(by_rows, hidden, call_.operand(first_ + projection_at), options_.is_asymmetric);
    return {clipped(plus(projected, call_.real(first_ + projection_at + 1)), options_.projection_clip), cell};
  }

  QuantizedValue intermediate(int number) const {
    const Quantization& quantization = call_.tensor(call_.op().intermediates[number]).quantization;
    check(quantization.scales.size() == 1, "intermediate {} must have one scale", number);
    return {{}, quantization};
  }
  float gate_scale(int gate) const { return normalizes_ ? intermediate(gate).scale() : 0x1p-12F; }

  // Of all gates, each at its own scale.
  Value integer_sums(const QuantizedValue& x, const QuantizedValue& weights, Value bias) const {
    std::vector<ops::FixedPoint> factors;
    for (const float scale : weights.quantization.scales)
      factors.push_back(
          ops::FixedPoint::of(scale * x.scale() / gate_scale(first_gate_ + static_cast<int>(factors.size() / cells_))));
    return ops::Rescale().apply(plus(ir::apply(by_rows, {ops::centred(x), ops::centred(weights)}), bias), factors);
  }

  // Gates have 15 bits of fraction, and the cell's scale is a power of two. Normalisation alone is done in floats.
  Values integer_step(Value given, const Values& states) const {
    const QuantizedValue last{states[0], scaled_input(call_, first_state_).quantization};
    const float cell_scale = scaled_input(call_, first_state_ + 1).scale();
    const int cell_bits = 15 + static_cast<int>(std::clamp(std::round(std::log2(cell_scale)), -32.0F, 0.0F));
    const Value sums = within_int16(given + integer_sums(last, recurrent_, {}));
    const auto gate = [&](int which, Value cell) {
      Value x = part(sums, which);
      if (has_peephole(which)) {
        const float factor = cell_scale * scaled_input(call_, peephole_of(which)).scale() / gate_scale(which);
        x = within_int16(x + ops::Rescale().apply(cell * vector(peephole_of(which)), factor));
      }
      if (normalizes_) {
        const Value weighted = normalized(cast(x, float32)) * cast(vector(norms + which), float32) +
                               cast(vector(first_ + biases_at + which), float32) / 1024.0;
        x = within_int16(ops::rounded_away(weighted * (scaled_input(call_, norms + which).scale() * 4096)));
      }
      return which == cell_gate ? fixed_tanh(x, 3) : fixed_sigmoid(x);
    };
    const Value old = cast(states[1], int32);
    const Value forget = gate(forget_gate, old);
    const Value input = first_gate_ == input_gate ? gate(input_gate, old) : 32767.0 - forget;
    const Value sum =
        shifted_away(forget * old, 15) + shifted_away(input * gate(cell_gate, {}), 15 + std::max(cell_bits, 0));
    const Value cell = clipped(within_int16(sum), std::min(std::trunc(options_.cell_clip / cell_scale), 32767.0F));
    const QuantizedValue hidden{
        ops::Rescale{int8, 0, intermediate(4).zero()}.apply(gate(output_gate, cell) * fixed_tanh(cell, cell_bits),
                                                            static_cast<float>(0x1p-30 / intermediate(4).scale())),
        intermediate(4).quantization};
    if (!call_.has(first_ + projection_at)) return {hidden.value, cast(cell, int16)};
    const QuantizedValue projection = scaled_input(call_, first_ + projection_at);
    const Value projected = plus(ir::apply(by_rows, {ops::centred(hidden), cast(projection.value, int32)}),
                                 call_.operand(first_ + projection_at + 1).value);
    const Value output =
        ops::Rescale{int8, 0, last.zero()}.apply(projected, projection.scale() * hidden.scale() / last.scale());
    return {clipped(output, std::min(std::trunc(options_.projection_clip / last.scale()), 127.0F)), cast(cell, int16)};
  }

  const Call& call_;
  LstmOptions options_;
  int first_;
  int first_state_;
  int first_gate_;
  bool normalizes_;
  bool is_integer_;
  int64_t cells_;
  QuantizedValue weights_;
  QuantizedValue recurrent_;
};

Results lstm_cell(const Call& call) {
  const auto fields = call.fields<wire::LstmFieldsT>();
  if (fields.is_basic) fail(ErrorKind::unsupported, "the basic kernel is not supported");
  return Lstm(call, lstm_options(fields), 1, 18, true).run({});
}

Results lstm_sequence(const Call& call) {
  const auto fields = call.fields<wire::LstmSequenceFieldsT>();
  if (fields.is_diagonal) fail(ErrorKind::unsupported, "diagonal recurrent weights are not supported");
  return Lstm(call, lstm_options(fields), 1, 18, true).run({fields.is_time_major});
}

Results two_way_lstm(const Call& call) {
  const auto fields = call.fields<wire::TwoWayLstmFieldsT>();
  if (call.has(39)) fail(ErrorKind::unsupported, "an auxiliary input is not supported");
  call.input(0, 3);
  const Values both{Lstm(call, lstm_options(fields), 1, 35, false).run({fields.is_time_major}),
                    Lstm(call, lstm_options(fields), 18, 37, false).run({fields.is_time_major, true})};
  return fields.joins_outputs ? Values{ir::apply(ops::Concat{2}, both)} : both;
}

template <class Fields>
Results plain_rnn(const Call& call) {
  const auto fields = call.fields<Fields>();
  Walk walk;
  if constexpr (requires { fields.is_time_major; }) walk.is_time_major = fields.is_time_major;
  const auto product = [&](Value rows, int position) {
    call.input(position, 2);
    return float_product(by_rows, rows, call.operand(position), fields.is_asymmetric);
  };
  return walk.run(
      call, {{4, call.input(1, 2).size(0)}}, [&](Value rows) { return plus(product(rows, 1), call.real(3)); },
      [&](Value given, const Values& states) {
        return Values{activated(apply_named("add", {given, product(states[0], 2)}), fields.activation)};
      });
}

// Each filter's latest features are kept, and weighted by their age. A unit sums `rank` filters. In integers the
// activation is whatever the result's range leaves.
Results svdf(const Call& call) {
  const auto fields = call.fields<wire::SvdfFieldsT>();
  const Value x = call.input(0, 2);
  const Shape& ages = call.input(2, 2).shape();
  const Dim batch = x.size(0);
  check(fields.rank > 0 && call.input_tensor(4).variable != absent, "it needs a rank, and a variable for its state");
  check(ages[0] % fields.rank == 0 && ages[1] > 0 && call.input(1, 2).size(0) == ages[0],
        "its weights do not fit the rank {}", fields.rank);
  const bool is_integer = x.type() == int8;
  const auto scale = [&](int position) { return scaled_input(call, position).scale(); };
  const Value features =
      is_integer ? ops::Rescale{call.input(4).type()}.apply(
                       ir::apply(by_rows, {ops::centred(scaled_input(call, 0)), cast(call.input(1), int32)}),
                       scale(0) * scale(1) / scale(4))
                 : float_product(by_rows, x, call.operand(1), fields.is_asymmetric);
  // By age and then by filter, unlike the kernel's, so that each step moves and sums whole rows.
  const Value older = slice(reshaped(call.input(4), {batch, ages[1] * ages[0]}), 1, ages[0], (ages[1] - 1) * ages[0]);
  const Value memory = ir::apply(ops::Concat{1}, {older, features});
  call.tracer().assign(call.input_tensor(4).variable, reshaped(memory, call.input(4).shape()));
  const Value by_age = transpose(is_integer ? cast(call.input(2), int32) : call.real(2), {1, 0});
  const Shape by_unit{ages[1], ages[0] / fields.rank, fields.rank};
  const Value terms = reshaped(memory, joined({batch}, by_unit));
  const Value sums = reduce(
      Combiner::sum, apply_named("mul", {is_integer ? cast(terms, int32) : terms, reshaped(by_age, by_unit)}), {1, 3});
  if (!is_integer) return activated(plus(sums, call.real(3)), fields.activation);
  const Quantization& result = call.result().quantization;
  check(result.scales.size() == 1, "its result must have one scale");
  return ops::Rescale{int8, 0, result.zero_points[0]}.apply(plus(sums, call.operand(3).value),
                                                            scale(4) * scale(2) / result.scales[0]);
}

}  // namespace

Family recurrent_importers() {
  return {
      {"BIDIRECTIONAL_SEQUENCE_LSTM", two_way_lstm},
      {"LSTM", lstm_cell},
      {"RNN", plain_rnn<wire::RnnFieldsT>},
      {"SVDF", svdf},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", lstm_sequence},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", plain_rnn<wire::RnnSequenceFieldsT>},
  };
}

}  // namespace weft::tflite
