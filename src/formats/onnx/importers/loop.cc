// Loop. A short one is unrolled, and any other is a host op, so that one trace serves any number of steps.
//
// The body is given the step's number, the condition and the carried values. It gives the next condition, the next
// carried values, and then its items.
#include <algorithm>

#include "base/vectors.h"
#include "formats/onnx/body.h"
#include "formats/onnx/importers/carrying.h"
#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/shared.h"
#include "formats/onnx/sequence.h"
#include "ops/host/control.h"
#include "ops/indexing.h"
#include "ops/slicing.h"

namespace weft::onnx {
namespace {

using Values = std::vector<Value>;
using Change = ops::host::Loop::Change;

bool is_always_true(Call& call, Value condition) {
  const SymbolicContents::Elements* known = call.tracer().contents().known(condition);
  return known != nullptr && (known->front().integer() != 0).is_certain();
}

Value truth(ir::Graph& graph) { return fill(graph, Scalar::from_integer(boolean, 1), {}); }

// What `next` adds at the end of the first axis of `old`, if that is all it does.
Value appended_rows(Value old, Value next) {
  const auto* op = next.as<ops::Concat>();
  const auto* primitive = next.as<ir::Concat>();
  const bool joins_rows = op != nullptr ? op->axis == 0 : primitive != nullptr && primitive->axis == 0;
  if (bit_width(old.type()) < 8 || old.rank() == 0) return {};
  if (next == old) return slice(old, 0, 0, 0);
  const Values& parts = next.node().operands;
  return joins_rows && parts.size() > 1 && parts[0] == old ? ir::concat({parts.begin() + 1, parts.end()}, 0) : Value();
}

// With a rank that differs from their tensor's, so that they are never written over it.
Value as_appended(Value rows) {
  const Dim row_size = product(Shape(rows.shape().begin() + 1, rows.shape().end()));
  return reshape(rows, rows.rank() == 2 ? Shape{rows.size(0), row_size, 1} : Shape{rows.size(0), row_size});
}

bool scatters_into(Value old, Value next) {
  return (next.as<ops::ScatterElements>() || next.as<ops::ScatterNd>() || next.as<ir::Scatter>()) &&
         next.operand(0) == old;
}

// A stack of no items, whose shape is as declared where it could not be foreseen.
OperandDescriptor empty_stack(const Port& declared, const Port* foreseen = nullptr) {
  const Port& item = foreseen != nullptr ? *foreseen : declared;
  OperandDescriptor stack{item.data_type, {0}};
  const std::vector<Dimension> shape = item.shape.value_or(std::vector<Dimension>());
  const bool is_declared = declared.shape && declared.shape->size() == shape.size();
  for (size_t axis = 0; axis < shape.size(); ++axis)
    stack.shape.push_back(shape[axis].size.value_or(is_declared ? (*declared.shape)[axis].size.value_or(0) : 0));
  return stack;
}

// One step of the host op, as ops::host::Loop wants it.
struct RolledStep {
  // How a value is carried.
  enum class Way : uint8_t {
    tensor,
    list,       // As its two tensors.
    unchanged,  // The body returns it as it is, so it is shared, after the captures.
  };

  Subnetwork body;
  std::vector<Way> ways;
  bool may_stop;

  // The carried values, from the tensors that the host op carries and from those that are unchanged.
  Values unpack(ir::Graph& graph, ir::Operands tensors, ir::Operands unchanged) const {
    Values values;
    auto tensor = tensors.begin();
    auto shared = unchanged.begin();
    for (const Way way : ways) {
      if (way == Way::list) {
        values.push_back(Sequence{.start = {tensor[0], tensor[1]}}.add_to(graph));
        tensor += 2;
      } else {
        values.push_back(way == Way::tensor ? *tensor++ : *shared++);
      }
    }
    return values;
  }

  Values pack(ir::Graph& graph, ir::Operands values) const {
    Values tensors;
    for (size_t index = 0; index < ways.size(); ++index) {
      const Value value = values[index];
      if (ways[index] == Way::unchanged) continue;
      check(is_sequence(value) == (ways[index] == Way::list), "a step turns a tensor into a sequence, or the reverse");
      const ops::host::List list = is_sequence(value) ? Sequence::of(value).as_list(graph) : ops::host::List{value, {}};
      tensors.push_back(list.bytes);
      if (list.entries) tensors.push_back(list.entries);
    }
    return tensors;
  }

  Values operator()(Tracer& tracer, ir::Operands varying, ir::Operands shared) const {
    ir::Graph& graph = tracer.graph();
    const ir::Operands old = varying.subspan(2);
    const size_t captures = body->captures.size();
    const Values given = joined({varying[0], truth(graph)}, unpack(graph, old, shared.subspan(captures)));
    const Values outputs = tracer.trace_step(*body, varying[0], given, shared.first(captures));

    Values results;
    if (may_stop) results.push_back(as_condition(outputs[0]));
    const Values next = pack(graph, std::span(outputs).subspan(1));
    std::vector<Change> changes;
    for (size_t index = 0; index < next.size(); ++index) {
      check(next[index].type() == old[index].type(), "a step turns {} into {}, but must keep its type",
            old[index].tensor_type(), next[index].tensor_type());
      const Value rows = appended_rows(old[index], next[index]);
      changes.push_back(rows ? Change::appended
                             : (scatters_into(old[index], next[index]) ? Change::scattered : Change::replaced));
      results.push_back(rows ? as_appended(rows) : next[index]);
    }
    results.insert(results.end(), outputs.begin() + 1 + std::ssize(ways), outputs.end());
    // An empty output is not copied at each step.
    if (std::ranges::count(changes, Change::replaced) == std::ssize(changes)) changes.clear();
    results.push_back(
        literal(graph, Constant::copy_of({uint8, {std::ssize(changes)}}, std::as_bytes(std::span(changes)))));
    return results;
  }
};

class Loop {
 public:
  explicit Loop(Call& call)
      : call_(call),
        tracer_(call.tracer()),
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
    if (tracer_.is_support_check()) return check_one_step();
    // No file that weft writes has lists.
    if (!tracer_.is_for_run() && std::ranges::any_of(joined(carried_, captures_), is_sequence))
      return *unroll(count_ ? call_.size(0) : max_sequence_length + 1, Conditions::guarded);
    const std::optional<Scalar> count = count_ ? call_.constant(0) : std::nullopt;
    // In a run, the host op finds the stacks' shapes where there is no step. And an attempt that has to be given up
    // would double the work at each level of nesting.
    const bool prefers_host_op = count && tracer_.is_for_run() && (count->integer() <= 0 || may_stop());
    if (count && !prefers_host_op && tracer_.may_unroll(count->integer(), body_->node_count)) {
      if (std::optional<Values> results = unroll(count->integer(), Conditions::certain)) return *std::move(results);
    }
    return roll();
  }

 private:
  // How an unrolled loop knows whether to go on.
  enum class Conditions : uint8_t {
    guarded,  // From the example, under a guard.
    certain,  // It gives up at one that is not sure to be true.
  };

  Value number(int64_t step) const { return size_value(call_.graph(), step); }
  Value first_condition() const { return condition_ ? condition_ : truth(call_.graph()); }
  std::span<const Port> items() const { return std::span(body_->outputs).subspan(1 + carried_.size()); }

  Values check_one_step() const {
    std::optional<Values> results =
        tracer_.explore(*body_, joined({number(0), first_condition()}, carried_), captures_);
    if (!results) stop_check();
    results->erase(results->begin());
    const SymbolicContents::Elements* known = count_ ? tracer_.contents().known(count_) : nullptr;
    const Dim steps = known != nullptr && !may_stop() ? at_least_zero(known->front().integer())
                                                      : call_.graph().oracle().observe(number(0))[0];
    for (Value& item : std::span(*results).subspan(carried_.size()))
      item = broadcast(item, splice(item.shape(), 0, 0, {steps}));
    return *std::move(results);
  }

  std::optional<Values> unroll(Dim count, Conditions conditions) const {
    const Tracer::Unrolling scope(tracer_, count.example());
    Values varying = joined({number(0), first_condition()}, carried_);
    const size_t kept = 1 + carried_.size();
    std::vector<Values> stacks(items().size());
    for (int64_t done = 0; done < count; varying[0] = number(++done)) {
      if (conditions == Conditions::certain && !is_always_true(call_, varying[1])) return std::nullopt;
      if (conditions == Conditions::guarded && !is_true(call_, varying[1])) break;
      checked_length(done + 1);
      if (done == 1 && count.is_static() && !may_stop())
        scope.check_after_first(std::min(count.example(), max_sequence_length));
      Values results = tracer_.trace_step(*body_, varying[0], varying, captures_);
      // A loop that was given no condition ignores its body's.
      results[0] = condition_ ? as_condition(results[0]) : varying[1];
      std::copy_n(results.begin(), kept, varying.begin() + 1);
      for (size_t index = 0; index < stacks.size(); ++index) stacks[index].push_back(results[kept + index]);
    }
    call_.graph().set_label(call_.node().label());
    Values results(varying.begin() + 2, varying.end());
    for (size_t index = 0; index < stacks.size(); ++index) {
      check(std::ranges::none_of(stacks[index], is_sequence), "sequences cannot be stacked");
      const auto [type, shape] = empty_stack(items()[index]);
      results.push_back(stacks[index].empty()
                            ? fill(call_.graph(), Scalar::from_integer(type, 0), {shape.begin(), shape.end()})
                            : stack(stacks[index], 0));
    }
    return results;
  }

  // Whether a step could make the condition false. Exporters pass it through, or give a constant.
  bool may_stop() const {
    const std::string_view name = origins_of_outputs(*body_)[0];
    if (!condition_ || (body_->inputs.size() > 1 && name == body_->inputs[1].name)) return false;
    Value value;
    if (const auto found = std::ranges::find(body_->captures, name); found != body_->captures.end())
      value = captures_[found - body_->captures.begin()];
    for (const auto& [own_name, constant] : body_->constants) {
      if (own_name == name) value = constant.add_to(call_.graph());
    }
    return !value || !is_always_true(call_, as_condition(value));
  }

  Values roll() const {
    using Way = RolledStep::Way;
    ir::Graph& graph = call_.graph();
    RolledStep step{body_, {}, may_stop()};
    const Strings origins = origins_of_outputs(*body_);
    Values unchanged;
    for (size_t index = 0; index < carried_.size(); ++index) {
      const bool is_unchanged = 2 + index < body_->inputs.size() && origins[1 + index] == body_->inputs[2 + index].name;
      step.ways.push_back(is_unchanged ? Way::unchanged : (is_sequence(carried_[index]) ? Way::list : Way::tensor));
      if (is_unchanged) unchanged.push_back(carried_[index]);
    }

    // A list that only grows starts empty and is appended afterwards, so that a loop around this one does not copy it.
    Values starts = carried_;
    for (size_t index = 0; index < starts.size() && 2 + index < body_->inputs.size(); ++index) {
      if (step.ways[index] == Way::list && tracer_.place() == Tracer::Place::body &&
          appended_output(*body_, body_->inputs[2 + index].name) == 1 + index) {
        starts[index] = Sequence{carried_[index].type()}.add_to(graph);
      }
    }

    const Values tensors = step.pack(graph, starts);
    Values operands = joined({count_ ? count_ : fill(graph, Scalar::highest(int64), {}), first_condition()}, tensors);
    std::vector<Port> ports{port_for(operands[0]), port_for(operands[1])};
    for (const Value tensor : tensors) ports.push_back(port_for(tensor, false));
    const size_t first_item = (step.may_stop ? 1 : 0) + tensors.size();
    const auto body =
        std::make_shared<const Body>(Step{&call_.node(), step}, std::move(ports),
                                     std::make_shared<const Captures>(tracer_, joined(captures_, unchanged), operands),
                                     first_item + items().size() + 1);
    const auto empty_stacks = [body, first_item, declared = items()](std::span<const TensorView> inputs) {
      const std::optional<std::vector<Port>> foreseen = body->foresee(inputs);
      ops::host::Loop::EmptyStacks empty{.is_foreseen = foreseen.has_value()};
      for (const Port& item : declared) {
        const Port* port = foreseen ? &(*foreseen)[first_item + empty.stacks.size()] : nullptr;
        empty.stacks.push_back(empty_stack(item, port));
        empty.is_foreseen &= port != nullptr && std::ranges::all_of(*port->shape, [](const Dimension& each) {
                               return each.size.has_value();
                             });
      }
      return empty;
    };
    const ops::host::CountedLoop host_op{
        {.body = body, .carried = tensors.size(), .counting = {{step.may_stop, items().size(), empty_stacks}}}};
    const Values results = graph.add(host_op, std::move(operands)).values();
    Values ends = step.unpack(graph, results, unchanged);
    for (size_t index = 0; index < ends.size(); ++index) {
      if (starts[index] == carried_[index]) continue;
      const ops::host::List before = Sequence::of(carried_[index]).as_list(graph);
      ends[index] = Sequence{.start = concatenated(before, Sequence::of(ends[index]).start)}.add_to(graph);
    }
    return joined(std::move(ends), {results.begin() + std::ssize(tensors), results.end()});
  }

  Call& call_;
  Tracer& tracer_;
  Subnetwork body_;
  Values carried_;
  Values captures_;
  Value count_;
  Value condition_;
};

Results import_loop(Call& call) { return Loop(call).import(); }

}  // namespace

Values inputs_from(Call& call, int first) {
  Values values;
  for (int position = first; position < call.input_count(); ++position)
    values.push_back(call.any_input(position) ? call.any_input(position) : call.input(position));
  return values;
}

Family loop_importers() { return {{"Loop", import_loop}}; }

}  // namespace weft::onnx
