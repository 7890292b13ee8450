// Branches, loops, calls and variables.
#include "ops/host/control.h"

#include "formats/tflite/importers/importers.h"

namespace weft::tflite {
namespace {

// What a host op runs. The file passes a body its weights as inputs, but they stay constants here, so that they are
// packed once. After the inputs and the outputs that are left come the variables, if it uses any.
class Body final : public ir::Source {
 public:
  using Trace = std::function<Values(Tracer&, const Values& inputs)>;

  // `fixed` has an entry for each of the subgraph's inputs, which is null unless that is a constant.
  Body(const Network& network, std::vector<const Tensor*> fixed, const Values& operands, size_t results,
       size_t variables, Trace trace)
      : network_(network),
        fixed_(std::move(fixed)),
        variables_(variables),
        trace_(std::move(trace)),
        outputs_(results + variables) {
    for (const Value operand : operands) inputs_.push_back({"", operand.type()});
  }

  const std::vector<Port>& inputs() const override { return inputs_; }
  const std::vector<Port>& outputs() const override { return outputs_; }

  Values trace(ir::Graph& graph, ir::Operands given) const override {
    Tracer tracer(network_, graph, given.last(variables_));
    Values inputs;
    for (size_t next = given.size() - variables_ - std::ranges::count(fixed_, nullptr); const Tensor* constant : fixed_)
      inputs.push_back(constant != nullptr ? constant->data->add_to(graph) : given[next++]);
    return trace_(tracer, inputs);
  }

 private:
  const Network& network_;
  std::vector<const Tensor*> fixed_;
  size_t variables_;
  Trace trace_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

Value as_truth(Value condition) {
  check(condition.type() == boolean, "the condition is {}, but must be one bool", condition.tensor_type());
  return reshaped(condition, {});
}

Values inputs_from(const Call& call, int first) {
  Values all;
  for (int position = first; position < call.input_count(); ++position) all.push_back(call.input(position));
  return all;
}

Values shared_variables(const Call& call) {
  const auto uses = [&](int subgraph) { return call.tracer().network().subgraphs[subgraph].uses_variables; };
  return std::ranges::any_of(call.op().subgraphs, uses) ? call.tracer().variables() : Values();
}

// The results before the variables, which are assigned.
Values taking_variables(const Call& call, Values results, size_t variables) {
  for (size_t number = 0; number < variables; ++number)
    call.tracer().assign(static_cast<int>(number), results[results.size() - variables + number]);
  results.resize(results.size() - variables);
  return results;
}

Results branch(const Call& call) {
  const Value condition = as_truth(call.input(0));
  const std::vector<int>& subgraphs = call.op().subgraphs;
  if (!condition.depends_on_data())
    return call.tracer().trace(subgraphs[call.tracer().contents().demand(condition)[0].integer().force() != 0 ? 0 : 1],
                               inputs_from(call, 1));
  Values operands;
  std::vector<const Tensor*> fixed;
  for (int position = 1; position < call.input_count(); ++position) {
    fixed.push_back(call.input_tensor(position).data ? &call.input_tensor(position) : nullptr);
    if (fixed.back() == nullptr) operands.push_back(call.input(position));
  }
  const Values variables = shared_variables(call);
  operands = joined(operands, variables);
  const Network& network = call.tracer().network();
  const auto body = [&](int subgraph) {
    check(std::ssize(network.subgraphs[subgraph].outputs) == call.output_count(), "subgraph {} must have {} outputs",
          subgraph, call.output_count());
    const auto trace = [subgraph](Tracer& tracer, const Values& inputs) {
      const Values results = tracer.trace(subgraph, inputs);
      return joined(results, tracer.variables());
    };
    return std::make_shared<const Body>(network, fixed, operands, call.output_count(), variables.size(), trace);
  };
  const ops::host::OpenIf host_op{{body(subgraphs[0]), body(subgraphs[1])}};
  return taking_variables(call, call.graph().add(host_op, joined({condition}, operands)).values(), variables.size());
}

Value goes_on(Tracer& tracer, int condition, const Values& carried) {
  const Values verdict = tracer.trace(condition, carried);
  check(verdict.size() == 1, "the condition must have one output");
  return as_truth(verdict[0]);
}

// Each step also finds whether there is another.
Results repeat(const Call& call) {
  const Network& network = call.tracer().network();
  const int condition = call.op().subgraphs[0];
  const int step = call.op().subgraphs[1];
  const Subgraph& graph = network.subgraphs[step];
  Values values = inputs_from(call, 0);
  check(graph.inputs.size() == values.size() && graph.outputs.size() == values.size(),
        "its body must take and give {} tensors", values.size());
  Values operands{size_value(call.graph(), INT64_MAX), goes_on(call.tracer(), condition, values)};
  std::vector<const Tensor*> fixed;
  for (int position = 0; position < call.input_count(); ++position) {
    const bool stays = call.input_tensor(position).data && graph.inputs[position] == graph.outputs[position];
    fixed.push_back(stays ? &call.input_tensor(position) : nullptr);
    if (!stays) operands.push_back(values[position]);
  }
  const size_t carried = operands.size() - 2;
  const Values variables = shared_variables(call);
  operands = joined(operands, variables);
  const auto trace = [=](Tracer& tracer, const Values& inputs) {
    const Values next = tracer.trace(step, inputs);
    Values results{goes_on(tracer, condition, next)};
    for (size_t position = 0; position < next.size(); ++position) {
      if (fixed[position] == nullptr) results.push_back(next[position]);
    }
    return joined(joined(results, tracer.variables()), {fill(tracer.graph(), Scalar::from_integer(uint8, 0), {0})});
  };
  const ops::host::CountedLoop host_op{
      {.body = std::make_shared<const Body>(network, fixed, operands, carried + 2, variables.size(), trace),
       .carried = carried + variables.size(),
       .counting = {{.may_stop = true}}}};
  const Values last = taking_variables(call, call.graph().add(host_op, operands).values(), variables.size());
  for (size_t position = 0, next = 0; position < values.size(); ++position) {
    if (fixed[position] == nullptr) values[position] = last[next++];
  }
  return values;
}

Results assign_variable(const Call& call) {
  check(call.input_tensor(0).variable != absent, "its first input is no variable");
  call.tracer().assign(call.input_tensor(0).variable, call.input(1));
  return Values();
}

}  // namespace

// The parser has done what CALL_ONCE and VAR_HANDLE are for.
Family control_importers() {
  const auto nothing = [](const Call&) { return Values(); };
  return {
      {"ASSIGN_VARIABLE", assign_variable},
      {"CALL_ONCE", nothing},
      {"IF", branch},
      {"READ_VARIABLE", [](const Call& call) { return call.input(0); }},
      {"STABLEHLO_COMPOSITE",
       [](const Call& call) { return call.tracer().trace(call.op().subgraphs[0], inputs_from(call, 0)); }},
      {"VAR_HANDLE", nothing},
      {"WHILE", repeat},
  };
}

}  // namespace weft::tflite
