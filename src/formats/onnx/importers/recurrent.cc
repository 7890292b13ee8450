// RNN, GRU and LSTM. One of fixed length that WebNN can express is WebNN's operator, which orders the gates alike.
// One of any length is an ops::Recurrence for each direction, if the backend has a kernel for that. Any other is a scan
// of the cells below.
#include "ops/recurrent.h"

#include <algorithm>

#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/shared.h"
#include "formats/onnx/scan.h"
#include "ir/tape.h"
#include "ops/shaping.h"

namespace weft::onnx {
namespace {

using Values = std::vector<Value>;

constexpr int64_t nodes_of_a_step = 16;  // Were it spelt out in the file.
// For a backend that has no kernel. On a GPU, each step of a scan would wait for the host.
constexpr int64_t max_unrolled_steps = 1024;

// One direction's step.
struct Cell {
  int gates;  // 1 for an RNN, 3 for a GRU and 4 for an LSTM.
  int direction = 0;
  std::vector<Activation> activations{};
  std::optional<float> clip{};
  bool resets_after = false;
  bool couples_gates = false;

  int state_count() const { return gates == 4 ? 2 : 1; }

  // Takes the states, the input's share of the gates, and perhaps which of the batch are still running; and R, its
  // bias and the peepholes, for all directions. Gives the next states and the output.
  Values operator()(Tracer&, ir::Operands varying, ir::Operands shared) const {
    const auto own = [&](Value all) { return all ? take(widened(all), 0, direction) : all; };
    const Value given = varying[state_count()];
    const auto sums = [&] { return given + project(varying[0], own(shared[0]), own(shared[1])); };
    Values next;
    if (gates == 1) next = {activate(0, sums())};
    if (gates == 3) next = {gru(varying[0], given, own(shared[0]), own(shared[1]))};
    if (gates == 4) next = lstm(varying[1], sums(), own(shared[2]));
    next.push_back(next[0]);
    if (std::ssize(varying) == state_count() + 1) return next;
    for (int index = 0; index < state_count(); ++index)
      next[index] = select(varying.back(), next[index], varying[index]);
    next.back() = select(varying.back(), next.back(), 0.0);
    return next;
  }

 private:
  static Value project(Value x, Value weight, Value bias) {
    check(x.size(1) == weight.size(1), "the state must have the hidden size");
    return plus(contract(x, "bk", weight, "nk", "bn"), bias);
  }

  // `count` of the `of` equal parts of an axis.
  static Value part(Value x, int axis, int first, int count, int of) {
    return x ? slice(x, axis, x.size(axis) / of * first, x.size(axis) / of * count) : x;
  }

  Value activate(int position, Value x) const { return activations[position](clip ? min(max(x, -*clip), *clip) : x); }

  Value gru(Value hidden, Value given, Value weight, Value bias) const {
    const Value opened =
        activate(0, part(given, 1, 0, 2, 3) + project(hidden, part(weight, 0, 0, 2, 3), part(bias, 0, 0, 2, 3)));
    const Value update = part(opened, 1, 0, 1, 2);
    const Value reset = part(opened, 1, 1, 1, 2);
    const Value recalled =
        project(resets_after ? hidden : reset * hidden, part(weight, 0, 2, 1, 3), part(bias, 0, 2, 1, 3));
    return update * hidden +
           (1.0 - update) * activate(1, part(given, 1, 2, 1, 3) + (resets_after ? reset * recalled : recalled));
  }

  Values lstm(Value cell, Value sums, Value peepholes) const {
    const auto open = [&](int position, Value seen) {
      const Value gate = part(sums, 1, position, 1, 4);
      return activate(0, peepholes ? gate + seen * part(peepholes, 0, position, 1, 3) : gate);
    };
    const Value input = open(0, cell);
    const Value next =
        (couples_gates ? 1.0 - input : open(2, cell)) * cell + input * activate(1, part(sums, 1, 3, 1, 4));
    return {open(1, next) * activations[2](next), next};
  }
};

// A node, with time as the first axis.
class Recurrence {
 public:
  Recurrence(Call& call, Cell cell, std::initializer_list<std::string_view> activations, Value x, Value weight,
             Value recurrent_weight)
      : call_(call),
        cell_(std::move(cell)),
        batch_first_(call.flag("layout")),
        weight_(weight),
        recurrent_weight_(recurrent_weight) {
    const std::string_view direction = call.choice("direction", {"forward", "reverse", "bidirectional"});
    if (direction != "forward")
      direction_ = direction == "reverse" ? RecurrentDirection::backward : RecurrentDirection::both;
    cell_.clip = call.attribute<float>("clip");
    read_activations(activations);
    read_inputs(x);
  }

  Results import() const {
    const bool has_fixed_length =
        x_.size(0).is_static() ? x_.size(0).force() > 0 : ir::Tape::is_provisional(x_.size(0));
    const std::optional<ops::Activations> activations = webnn_activations();
    Values results = has_fixed_length && activations && !lengths_ ? as_webnn(*activations) : Values();
    if (results.empty()) results = as_scans();
    if (results[0] && batch_first_) results[0] = transpose(results[0], {2, 0, 1, 3});
    for (Value& state : std::span(results).subspan(1)) {
      // The standard is silent on an empty sequence. ONNX Runtime gives zeros, and not the initial state.
      if (state && lengths_) state = select(is_less(0, along(lengths_, 1, 3)), state, 0.0);
      state = time_first(state);
    }
    return results;
  }

 private:
  int directions() const { return direction_ == RecurrentDirection::both ? 2 : 1; }

  // Each takes as many of the listed parameters as it has.
  void read_activations(std::initializer_list<std::string_view> defaults) {
    Strings names;
    for (int direction = 0; direction < directions(); ++direction) names.insert(names.end(), defaults);
    const Strings given = call_.attribute<Strings>("activations").value_or(names);
    check(given.size() >= names.size(), "there are {} activations, but there must be {}", given.size(), names.size());
    const Floats alphas = call_.attribute<Floats>("activation_alpha").value_or(Floats());
    const Floats betas = call_.attribute<Floats>("activation_beta").value_or(Floats());
    auto alpha = alphas.begin();
    auto beta = betas.begin();
    for (const std::string_view name : std::span(given).first(names.size())) {
      Activation& activation = activations_.emplace_back(name);
      if (activation.parameter_count() > 0 && alpha != alphas.end()) activation.alpha = *alpha++;
      if (activation.parameter_count() > 1 && beta != betas.end()) activation.beta = *beta++;
    }
  }

  void read_inputs(Value x) {
    x_ = time_first(x);
    const TypeSet type{x_.type()};
    check(recurrent_weight_.rank() == 3, "R ({}) must have rank 3", recurrent_weight_.tensor_type());
    hidden_size_ = call_.integer("hidden_size", recurrent_weight_.size(2).force());
    const Dim rows = Dim(hidden_size_) * cell_.gates;
    check(type.contains(weight_.type()) && type.contains(recurrent_weight_.type()), "W and R must be {}", type);
    ops::check_shape({weight_, "W"}, {directions(), rows, x_.size(2)});
    ops::check_shape({recurrent_weight_, "R"}, {directions(), rows, hidden_size_});
    if (const Value both = call_.optional_input(3, type)) {
      ops::check_shape({both, "B"}, {directions(), 2 * rows});
      bias_ = slice(both, 1, 0, rows);
      recurrent_bias_ = slice(both, 1, rows, rows);
    }
    for (int index = 0; index < cell_.state_count(); ++index) {
      states_.push_back(time_first(call_.optional_input(5 + index, type)));
      ops::check_shape({states_.back(), "the initial state"}, {directions(), x_.size(1), hidden_size_});
    }
    if (cell_.gates == 4) peepholes_ = call_.optional_input(7, type);
    ops::check_shape({peepholes_, "P"}, {directions(), 3 * Dim(hidden_size_)});

    lengths_ = call_.optional_input(4, {int32});
    ops::check_shape({lengths_, "sequence_lens"}, {x_.size(1)});
    const SymbolicContents::Elements* known = lengths_ ? call_.tracer().contents().known(lengths_) : nullptr;
    const auto is_full = [&](const Element& length) { return same(length.integer(), x_.size(0)); };
    if (known != nullptr && std::ranges::all_of(*known, is_full)) lengths_ = {};
    if (lengths_) lengths_ = in_range(call_, "length", lengths_, 0, x_.size(0));
  }

  Value time_first(Value value) const {
    if (value) check(value.rank() == 3, "{} must have rank 3", value.tensor_type());
    return value && batch_first_ ? transpose(value, {1, 0, 2}) : value;
  }

  bool runs_whole(const ir::Node& node) const {
    return call_.tracer().is_for_run() && call_.graph().oracle().runs_whole(node);
  }

  // Nothing unless WebNN has the cell. It has three activations, and the same for both directions.
  std::optional<ops::Activations> webnn_activations() const {
    if (cell_.gates == 1 || cell_.clip || cell_.couples_gates || peepholes_) return std::nullopt;
    const size_t count = activations_.size() / directions();
    ops::Activations all;
    for (size_t index = 0; index < count; ++index) {
      const std::string_view name = activations_[index].name;
      if (name != activations_[activations_.size() - count + index].name) return std::nullopt;
      if (name == "Relu") all.push_back(RecurrentActivation::relu);
      if (name == "Sigmoid") all.push_back(RecurrentActivation::sigmoid);
      if (name == "Tanh") all.push_back(RecurrentActivation::tanh);
    }
    return all.size() == count ? std::optional(all) : std::nullopt;
  }

  // WebNN gives the sequence last, and ONNX first. Empty if the backend would unroll too many steps.
  Values as_webnn(const ops::Activations& activations) const {
    const auto configured = [&](auto op) {
      op.steps = x_.size(0);
      op.hidden_size = hidden_size_;
      op.return_sequence = call_.wants_output(0);
      op.direction = direction_;
      op.activations = activations;
      return op;
    };
    Values operands{x_, weight_, recurrent_weight_, bias_, recurrent_bias_};
    if (cell_.gates == 4) operands.emplace_back();
    operands.insert(operands.end(), states_.begin(), states_.end());
    const ir::Operation operation = cell_.gates == 4 ? ir::Operation(configured(ops::Lstm{}))
                                                     : configured(ops::Gru{.reset_after = cell_.resets_after});
    const ir::Node& node = call_.graph().add(operation, std::move(operands));
    if (call_.tracer().is_for_run() && !runs_whole(node) && x_.size(0).example() > max_unrolled_steps) return {};
    Values results = node.values();
    results.resize(states_.size() + 1);
    std::ranges::rotate(results, results.end() - 1);
    return results;
  }

  // The states, and then the sequence.
  Values scan_direction(int direction) const {
    const auto own = [&](Value all) { return all ? take(widened(all), 0, direction) : all; };
    const bool is_backward = direction == 1 || direction_ == RecurrentDirection::backward;
    const auto in_order = [&](Value x) { return is_backward ? ir::apply(ops::Reverse{Axes{0}}, {x}) : x; };
    Cell cell = cell_;
    cell.direction = direction;
    const auto count = std::ssize(activations_) / directions();
    cell.activations.assign(activations_.begin() + direction * count, activations_.begin() + (direction + 1) * count);

    const Value projected = plus(contract(widened(x_), "tbk", own(weight_), "nk", "tbn"), own(bias_));
    Values states;
    for (const Value given : states_)
      states.push_back(given ? own(given) : zeros_like(projected, {x_.size(1), hidden_size_}));
    if (const std::optional<ops::Activations> activations = webnn_activations()) {
      ops::Recurrence op{ops::LstmCell{.hidden_size = hidden_size_, .activations = *activations}, is_backward};
      if (cell_.gates == 3)
        op.cell = ops::GruCell{hidden_size_, cell_.resets_after, GruWeightLayout::zrn, *activations};
      const ir::Node& node = call_.graph().add(std::move(op), {projected, own(recurrent_weight_), own(recurrent_bias_),
                                                               Value(), lengths_ ? cast(lengths_, int64) : Value(),
                                                               states[0], cell_.gates == 4 ? states[1] : Value()});
      if (runs_whole(node)) return node.values();
    }

    Values sources{in_order(projected)};
    if (lengths_) {
      const Value steps = along(positions(call_.graph(), x_.size(0)), 0, 3);
      sources.push_back(in_order(is_less(steps, along(cast(lengths_, int64), 1, 3))));
    }
    Values results = scan(call_.tracer(), {&call_.node(), std::move(cell)}, nodes_of_a_step, std::move(states), sources,
                          Values{recurrent_weight_, recurrent_bias_, peepholes_});
    results.back() = in_order(results.back());
    return results;
  }

  Values as_scans() const {
    std::vector<Values> by_result(states_.size() + 1);
    for (int direction = 0; direction < directions(); ++direction) {
      const Values results = scan_direction(direction);
      for (size_t index = 0; index < results.size(); ++index)
        by_result[index].push_back(cast(results[index], x_.type()));
    }
    Values results{stack(by_result.back(), 1)};
    for (size_t index = 0; index < states_.size(); ++index) results.push_back(stack(by_result[index], 0));
    return results;
  }

  Call& call_;
  Cell cell_;
  bool batch_first_;
  RecurrentDirection direction_ = RecurrentDirection::forward;
  std::vector<Activation> activations_;
  int64_t hidden_size_ = 0;
  Value x_, weight_, recurrent_weight_, bias_, recurrent_bias_, peepholes_, lengths_;
  Values states_;
};

Results rnn(Call& call) {
  return Recurrence(call, {1}, {"Tanh"}, call.input(0, float_types), call.input(1), call.input(2)).import();
}

Results gru(Call& call) {
  const Cell cell{.gates = 3, .resets_after = call.flag("linear_before_reset")};
  return Recurrence(call, cell, {"Sigmoid", "Tanh"}, call.input(0, float_types), call.input(1), call.input(2)).import();
}

Results import_lstm(Call& call) { return lstm(call, call.input(0, float_types), call.input(1), call.input(2)); }

}  // namespace

Results lstm(Call& call, Value x, Value weight, Value recurrent_weight) {
  const Cell cell{.gates = 4, .couples_gates = call.flag("input_forget")};
  return Recurrence(call, cell, {"Sigmoid", "Tanh", "Tanh"}, x, weight, recurrent_weight).import();
}

Family recurrent_importers() { return {{"GRU", gru}, {"LSTM", import_lstm}, {"RNN", rnn}}; }

}  // namespace weft::onnx
