// If.
#include <algorithm>

#include "base/vectors.h"
#include "formats/onnx/body.h"
#include "formats/onnx/importers/carrying.h"
#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/shared.h"
#include "formats/onnx/sequence.h"
#include "ops/host/control.h"

namespace weft::onnx {
namespace {

using Values = std::vector<Value>;

// The input that a condition tests, if it is a flag such as `use_cache` or `sample_rate`: one bool or integer, a few
// nodes away, with no other data between.
Value flag_behind(Value condition) {
  constexpr int max_nodes = 16;
  Value flag;
  Values pending{condition};
  for (int visited = 0; !pending.empty(); ++visited) {
    const Value value = pending.back();
    pending.pop_back();
    if (visited == max_nodes || value.node().is_host_op() || !same(product(value.shape()), 1)) return {};
    if (value.as<ir::Input>() != nullptr) {
      if (is_float(value.type()) || (flag && flag != value)) return {};
      flag = value;
    }
    for (const Value operand : value.node().operands) {
      if (operand && operand.depends_on_data()) pending.push_back(operand);
    }
  }
  return flag;
}

// Whether one branch passes on an input of the body around it, where the other appends or scatters. A host op would
// copy it at each step of the loop.
bool updates_or_keeps(Call& call, const Network& updating, const Network& keeping) {
  const Strings updated = origins_of_outputs(updating);
  const Strings kept = origins_of_outputs(keeping);
  const Values captures = call.captures(keeping);
  for (size_t position = 0; position < std::min(updated.size(), kept.size()); ++position) {
    const size_t capture = std::ranges::find(keeping.captures, kept[position]) - keeping.captures.begin();
    if (capture < captures.size() && captures[capture] && captures[capture].as<ir::Input>() != nullptr &&
        is_update(updating, updated[position])) {
      return true;
    }
  }
  return false;
}

// A guard lets the branch fuse with its neighbours and update in place, but each outcome needs a trace.
bool prefers_guard(Call& call, Value condition, const Network& if_true, const Network& if_false) {
  Tracer& tracer = call.tracer();
  const SymbolicContents::Elements* known = tracer.contents().known(condition);
  if (known != nullptr ? !ir::Tape::depends_on_data(known->front().integer()) : !condition.depends_on_data())
    return true;
  if (tracer.place() == Tracer::Place::body) {
    return (updates_or_keeps(call, if_true, if_false) || updates_or_keeps(call, if_false, if_true)) &&
           tracer.may_guard_on(condition);
  }
  const Value flag = known == nullptr ? flag_behind(condition) : Value();
  return flag && tracer.may_guard_on(flag);
}

// Each side is compiled when it is first taken, and the trace serves both. Narrow floats come out unrounded.
Values branch_in_run(Call& call, Value condition, const Subnetwork& if_true, const Subnetwork& if_false) {
  const std::vector<Port>& ports = if_true->outputs;
  check(ports.size() == if_false->outputs.size(), "its branches have {} and {} outputs", ports.size(),
        if_false->outputs.size());
  Values operands{condition};
  const auto captures = std::make_shared<const Captures>(
      call.tracer(), joined(call.captures(*if_true), call.captures(*if_false)), operands);
  const auto body = [&](const Subnetwork& branch, size_t first_capture) {
    const auto trace = [branch, first_capture, if_true](Tracer& tracer, ir::Operands, ir::Operands shared) {
      Values results = tracer.trace(*branch, {}, shared.subspan(first_capture, branch->captures.size()));
      for (size_t position = 0; position < results.size(); ++position) {
        const Port& port = if_true->outputs[position];
        if (!is_half(port.data_type)) continue;
        check(results[position].type() == port.data_type, "output {} is declared as {}, but a branch gives {}",
              quote(port.name), port, results[position].tensor_type());
        results[position] = cast(tracer.precision().unrounded(results[position]), float32);
      }
      return results;
    };
    return std::make_shared<const Body>(Step{&call.node(), trace}, std::vector<Port>(), captures, ports.size());
  };
  const ops::host::OpenIf host_op{{body(if_true, 0), body(if_false, if_true->captures.size())}};
  Values results = call.graph().add(host_op, std::move(operands)).values();
  for (size_t position = 0; position < results.size(); ++position) {
    if (is_half(ports[position].data_type))
      results[position] = call.tracer().precision().rounded(results[position], ports[position].data_type);
  }
  return results;
}

Results import_if(Call& call) {
  Tracer& tracer = call.tracer();
  const auto if_true = call.required<Subnetwork>("then_branch");
  const auto if_false = call.required<Subnetwork>("else_branch");
  const Value condition = as_condition(call.input(0));
  const auto may_give_sequence = [&](const Network& branch) {
    return branch.makes_sequences || std::ranges::any_of(call.captures(branch), is_sequence);
  };
  // Tools that list the nodes are to see those of the branch that is taken.
  if (tracer.is_for_run() && !tracer.is_listing() && !may_give_sequence(*if_true) && !may_give_sequence(*if_false) &&
      !prefers_guard(call, condition, *if_true, *if_false)) {
    return branch_in_run(call, condition, if_true, if_false);
  }

  // Only the branch that is taken is traced, under a guard. The other may well be invalid at these sizes.
  const bool holds = is_true(call, condition);
  const Network& taken = holds ? *if_true : *if_false;
  if (!tracer.is_support_check()) return tracer.trace(taken, {}, call.captures(taken));
  const Network& other = holds ? *if_false : *if_true;
  const std::optional<Values> first = tracer.explore(taken, {}, call.captures(taken));
  const std::optional<Values> second = tracer.explore(other, {}, call.captures(other));
  if (!first && !second) stop_check();
  return first ? *first : *second;
}

}  // namespace

void stop_check() { fail(ErrorKind::invalid_state, "its results are known only in a run"); }

Value as_condition(Value value) {
  check(!is_sequence(value) && value.type() == boolean ? product(value.shape()) == 1 : false,
        "the condition is {}, but must be one bool", value.tensor_type());
  return reshape(value, {});
}

bool is_true(Call& call, Value condition) {
  return call.tracer().contents().demand(condition)[0].integer().force() != 0;
}

Family branch_importers() { return {{"If", import_if}}; }

}  // namespace weft::onnx
