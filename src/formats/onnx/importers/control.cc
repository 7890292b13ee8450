// If, Loop and Scan.
#include <algorithm>

#include "formats/onnx/importers/common.h"
#include "formats/onnx/loops.h"
#include "formats/onnx/sequence.h"
#include "ops/shaping.h"

namespace weft::onnx {
namespace {

using Values = std::vector<Value>;

[[noreturn]] void stop_check() { fail(ErrorKind::invalid_state, "its results are known only in a run"); }

Value as_condition(Value value) {
  check(!is_sequence(value) && value.type() == boolean ? product(value.shape()) == 1 : false,
        "the condition is {}, but must be one bool", value.tensor_type());
  return reshape(value, {});
}

bool is_true(Call& call, Value condition) {
  return call.tracer().contents().demand(condition)[0].integer().force() != 0;
}

bool is_always_true(Call& call, Value condition) {
  const SymbolicContents::Elements* known = call.tracer().contents().known(condition);
  return known != nullptr && (known->front().integer() != 0).is_certain();
}

// Only the branch that is taken is traced, under a guard. The other may well be invalid at these sizes.
Results import_if(Call& call) {
  const auto if_true = call.required<Subnetwork>("then_branch");
  const auto if_false = call.required<Subnetwork>("else_branch");
  const bool holds = is_true(call, as_condition(call.input(0)));
  const Network& taken = holds ? *if_true : *if_false;
  if (!call.tracer().is_support_check()) return call.tracer().trace(taken, {}, call.captures(taken));
  const Network& other = holds ? *if_false : *if_true;
  const std::optional<Values> first = call.tracer().explore(taken, {}, call.captures(taken));
  const std::optional<Values> second = call.tracer().explore(other, {}, call.captures(other));
  if (!first && !second) stop_check();
  return first ? *first : *second;
}

Values inputs_from(Call& call, int first) {
  Values values;
  for (int position = first; position < call.input_count(); ++position) {
    values.push_back(call.any_input(position) ? call.any_input(position) : call.input(position));
  }
  return values;
}

class Loop {
 public:
  explicit Loop(Call& call)
      : call_(call),
        body_(call.required<Subnetwork>("body")),
        carried_(inputs_from(call, 2)),
        captures_(call.captures(*body_)) {
    if (call.optional_input(0)) count_ = call.scalar_input(0, {int64});
    if (call.optional_input(1)) condition_ = as_condition(call.input(1));
    check(count_ || condition_, "it has neither a trip count nor a condition, so would never end");
    check(body_->outputs.size() > carried_.size(), "its body has {} outputs, but needs a condition and {} more",
          body_->outputs.size(), carried_.size());
  }

  Values import() const {
    if (call_.tracer().is_support_check()) return check_one_step();
    // A sequence exists only while a trace is made, so cannot pass through a host op.
    const bool has_sequences =
        std::ranges::any_of(carried_, is_sequence) || std::ranges::any_of(captures_, is_sequence);
    if (has_sequences) return *unroll(count_ ? call_.size(0) : max_sequence_length + 1, is_true);
    const std::optional<Scalar> count = count_ ? call_.constant(0) : std::nullopt;
    if (count && count->integer() <= max_unrolled) {
      if (std::optional<Values> results = unroll(count->integer(), is_always_true)) return *std::move(results);
    }
    const Value most = count_ ? count_ : fill(call_.graph(), Scalar::highest(int64), {});
    const Values first = arguments(most, carried_);
    return repeat_while(call_.tracer(), step(), most, first[1], carried_, captures_, no_items());
  }

 private:
  Value number(int64_t step) const { return size_value(call_.graph(), step); }

  Values arguments(Value number, const Values& carried, Value condition = {}) const {
    if (!condition) condition = condition_ ? condition_ : fill(call_.graph(), Scalar::from_integer(boolean, 1), {});
    Values all{number, condition};
    all.insert(all.end(), carried.begin(), carried.end());
    return all;
  }

  Values check_one_step() const {
    std::optional<Values> results = call_.tracer().explore(*body_, arguments(number(0), carried_), captures_);
    if (!results) stop_check();
    results->erase(results->begin());
    for (Value& item : std::span(*results).subspan(carried_.size())) item = with_new_axis(item, 0);
    return *std::move(results);
  }

  // A loop that was given no condition ignores its body's.
  Step step() const {
    return {&call_.node(), [body = body_, has_condition = static_cast<bool>(condition_)](
                               Tracer& tracer, ir::Operands varying, ir::Operands shared) {
              Values results = tracer.trace(*body, varying, shared);
              results[0] = has_condition ? as_condition(results[0]) : varying[1];
              return results;
            }};
  }

  // Nothing if the loop stops early and `goes_on` could not tell that it had to.
  std::optional<Values> unroll(Dim count, bool (*goes_on)(Call&, Value)) const {
    Values varying = arguments(number(0), carried_);
    const size_t kept = 1 + carried_.size();
    std::vector<Values> stacks(body_->outputs.size() - kept);
    for (int64_t done = 0; done < count; varying[0] = number(++done)) {
      if (!goes_on(call_, varying[1])) {
        if (goes_on != is_true) return std::nullopt;
        break;
      }
      checked_length(done + 1);
      const Values results = step().trace(call_.tracer(), varying, captures_);
      std::copy_n(results.begin(), kept, varying.begin() + 1);
      for (size_t index = 0; index < stacks.size(); ++index) stacks[index].push_back(results[kept + index]);
    }
    Values results(varying.begin() + 2, varying.end());
    for (size_t index = 0; index < stacks.size(); ++index) {
      check(std::ranges::none_of(stacks[index], is_sequence), "sequences cannot be stacked");
      const auto [type, shape] = no_items()[index];
      results.push_back(stacks[index].empty()
                            ? fill(call_.graph(), Scalar::from_integer(type, 0), {shape.begin(), shape.end()})
                            : stack(stacks[index], 0));
    }
    return results;
  }

  // Only the body's declarations say what the stacks of a loop without steps are.
  std::vector<OperandDescriptor> no_items() const {
    std::vector<OperandDescriptor> stacks;
    for (const Port& item : std::span(body_->outputs).subspan(1 + carried_.size())) {
      std::vector<int64_t>& shape = stacks.emplace_back(OperandDescriptor{item.data_type, {0}}).shape;
      for (const Dimension& each : item.shape.value_or(std::vector<Dimension>()))
        shape.push_back(each.size.value_or(0));
    }
    return stacks;
  }

  Call& call_;
  Subnetwork body_;
  Values carried_;
  Values captures_;
  Value count_;
  Value condition_;
};

Results import_loop(Call& call) { return Loop(call).import(); }

Step step_of(const Call& call, const Subnetwork& body) {
  return {&call.node(), [body](Tracer& tracer, ir::Operands varying, ir::Operands shared) {
            return tracer.trace(*body, varying, shared);
          }};
}

Value reversed(Value x) { return ir::apply(ops::Reverse{Axes{0}}, {x}); }

// A list with an entry for each of `count` values, and by default zeros.
Integers per_value(Call& call, std::string_view name, size_t count) {
  Integers list = call.attribute<Integers>(name).value_or(Integers(count));
  check(list.size() == count, "{} is {}, but must have length {}", name, list, count);
  return list;
}

Values scanned(Call& call, const Values& inputs, std::string_view directions_name) {
  const auto body = call.required<Subnetwork>("body");
  const auto count = call.required<int64_t>("num_scan_inputs");
  check(count >= 1 && count <= std::ssize(inputs), "num_scan_inputs is {}, but there are {} inputs", count,
        inputs.size());
  check(std::ranges::none_of(inputs, is_sequence), "its inputs must be tensors");
  const Integers axes = per_value(call, "scan_input_axes", count);
  const Integers directions = per_value(call, directions_name, count);
  Values sources(inputs.end() - count, inputs.end());
  for (size_t index = 0; index < sources.size(); ++index) {
    const Value source = move_axis(sources[index], resolve_axis(axes[index], sources[index].rank()), 0);
    sources[index] = directions[index] != 0 ? reversed(source) : source;
  }
  return scan(call.tracer(), step_of(call, body), {inputs.begin(), inputs.end() - count}, sources,
              call.captures(*body));
}

// Scans only the first `length` steps. Zeros fill the stacks up to the others.
Values scanned_in_part(Call& call, Values inputs, Dim length) {
  const auto count = std::clamp<int64_t>(call.required<int64_t>("num_scan_inputs"), 0, std::ssize(inputs));
  Dim rest = 0;
  for (Value& source : std::span(inputs).last(count)) {
    check(source.rank() > 0 ? length >= 0 && length <= source.size(0) : false,
          "sequence_lens has the length {}, which does not fit {}", length, source.tensor_type());
    rest = source.size(0) - length;
    source = slice(source, 0, 0, length);
  }
  Values results = scanned(call, inputs, "directions");
  for (Value& items : std::span(results).subspan(inputs.size() - count)) {
    const Shape none(items.rank());
    items = pad(items, none, splice(none, 0, 1, {rest}), Scalar::from_integer(items.type(), 0));
  }
  return results;
}

// In opset 8 every input and output has a batch before its other axes.
Values batched_scan(Call& call) {
  const Values inputs = inputs_from(call, 1);
  for (const Value input : inputs) {
    check(input.rank() > 0 ? input.size(0) == inputs[0].size(0) && input.size(0) > 0 : false,
          "the inputs must share a batch that is not empty");
  }
  const int64_t batch = checked_length(call.input(1).size(0));
  ops::check_shape({call.optional_input(0), "sequence_lens"}, {batch});
  const Shape lengths = call.optional_input(0) ? call.sizes(0) : Shape();
  std::vector<Values> stacks;
  for (int64_t index = 0; index < batch; ++index) {
    Values own = inputs;
    for (Value& input : own) input = take(input, 0, index);
    const Values results =
        lengths.empty() ? scanned(call, own, "directions") : scanned_in_part(call, own, lengths[index]);
    stacks.resize(results.size());
    for (size_t position = 0; position < results.size(); ++position) stacks[position].push_back(results[position]);
  }
  Values results;
  for (Values& items : stacks) results.push_back(stack(std::move(items), 0));
  return results;
}

Results import_scan(Call& call) {
  if (call.opset() < 9) return batched_scan(call);
  Values results = scanned(call, inputs_from(call, 0), "scan_input_directions");
  const std::span stacks = std::span(results).subspan(call.input_count() - call.required<int64_t>("num_scan_inputs"));
  const Integers axes = per_value(call, "scan_output_axes", stacks.size());
  const Integers directions = per_value(call, "scan_output_directions", stacks.size());
  for (size_t index = 0; index < stacks.size(); ++index) {
    const Value items = directions[index] != 0 ? reversed(stacks[index]) : stacks[index];
    stacks[index] = move_axis(items, 0, resolve_axis(axes[index], items.rank()));
  }
  return results;
}

}  // namespace

Family control_importers() { return {{"If", import_if}, {"Loop", import_loop}, {"Scan", import_scan}}; }

}  // namespace weft::onnx
