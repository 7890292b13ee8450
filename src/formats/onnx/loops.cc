#include "formats/onnx/loops.h"

#include <algorithm>

#include "base/budget.h"
#include "base/error.h"
#include "formats/onnx/importers/common.h"
#include "formats/onnx/sequence.h"
#include "formats/onnx/tracer.h"
#include "ir/build.h"
#include "ops/host/control.h"

namespace weft::onnx {
namespace {

class Body final : public ir::Source {
 public:
  Body(Bodies& bodies, Step step, ir::Operands varying, ir::Operands shared, size_t output_count)
      : bodies_(bodies), step_(std::move(step)), varying_(varying.size()), outputs_(output_count) {
    const auto add_input = [&](Value value) { inputs_.push_back({std::to_string(inputs_.size()), value.type()}); };
    std::ranges::for_each(varying, add_input);
    for (const Value value : shared) {
      Shared& kept = shared_.emplace_back();
      if (Bodies::is_passed(value)) {
        kept = inputs_.size();
        add_input(value);
      } else if (value) {
        kept = value.as<ir::Literal>()->data;
      }
    }
  }

  const std::vector<Port>& inputs() const override { return inputs_; }
  const std::vector<Port>& outputs() const override { return outputs_; }

  std::vector<Value> trace(ir::Graph& graph, ir::Operands given) const override {
    graph.set_label(step_.node->label());
    std::vector<Value> shared;
    for (const Shared& kept : shared_) {
      Value& value = shared.emplace_back();
      if (const auto* position = std::get_if<size_t>(&kept)) value = given[*position];
      if (const auto* constant = std::get_if<Constant>(&kept)) value = literal(graph, *constant);
    }
    Tracer tracer(graph, bodies_);
    std::vector<Value> results = step_.trace(tracer, given.first(varying_), shared);
    if (std::ranges::any_of(results, is_sequence))
      fail(ErrorKind::unsupported, "a step gives a sequence, but may give only tensors");
    return results;
  }

 private:
  using Shared = std::variant<std::monostate, size_t, Constant>;  // Absent, an input's position, or a constant.

  Bodies& bodies_;
  Step step_;
  size_t varying_;
  std::vector<Shared> shared_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

std::vector<Value> joined(ir::Operands varying, ir::Operands shared) {
  std::vector<Value> operands(varying.begin(), varying.end());
  std::ranges::copy_if(shared, std::back_inserter(operands), Bodies::is_passed);
  return operands;
}

std::vector<Value> trace_step(Tracer& tracer, const Step& step, ir::Operands varying, size_t carried,
                              ir::Operands shared) {
  std::vector<Value> results = step.trace(tracer, varying, shared);
  tracer.graph().set_label(step.node->label());
  check(results.size() >= carried, "a step gives {} outputs, but {} are carried", results.size(), carried);
  check(std::ranges::none_of(results, is_sequence), "a step gives a sequence, but may give only tensors");
  for (size_t index = 0; index < carried; ++index) {
    const Value next = results[index];
    check(next.type() == varying[index].type() ? equal(next.shape(), varying[index].shape()) : false,
          "a step turns {} into {}, but must keep its type and shape", varying[index].tensor_type(),
          next.tensor_type());
  }
  return results;
}

std::vector<Value> unroll(Tracer& tracer, const Step& step, std::vector<Value> carried, ir::Operands scanned,
                          ir::Operands shared) {
  const int64_t steps = checked_length(scanned[0].size(0));
  const int64_t nodes_before = tracer.graph().node_count();
  std::vector<std::vector<Value>> stacks;
  for (int64_t position = 0; position < steps; ++position) {
    // The first step shows what all will come to.
    if (position == 1) check_limit(&Limits::nodes, nodes_before + steps * (tracer.graph().node_count() - nodes_before));
    std::vector<Value> varying = carried;
    for (const Value source : scanned) varying.push_back(take(source, 0, position));
    const std::vector<Value> results = trace_step(tracer, step, varying, carried.size(), shared);
    std::copy_n(results.begin(), carried.size(), carried.begin());
    stacks.resize(results.size() - carried.size());
    for (size_t index = 0; index < stacks.size(); ++index) stacks[index].push_back(results[carried.size() + index]);
  }
  for (std::vector<Value>& items : stacks) carried.push_back(stack(std::move(items), 0));
  return carried;
}

// The first row, or zeros if there is none.
Value first_row(Value source) {
  const Shape none(source.rank());
  return take(pad(source, none, ops::splice(none, 0, 1, {1}), Scalar::from_integer(source.type(), 0)), 0, 0);
}

}  // namespace

bool Bodies::is_passed(Value shared) { return shared && shared.as<ir::Literal>() == nullptr; }

std::shared_ptr<const ir::Source> Bodies::find(const Step& step, ir::Operands varying, ir::Operands shared,
                                               size_t output_count) {
  std::vector<int64_t> signature;
  for (const Value value : varying) signature.push_back(static_cast<int64_t>(value.type()));
  for (const Value value : shared) {
    signature.push_back(value ? static_cast<int64_t>(value.type()) : -1);
    signature.push_back(value && !is_passed(value) ? static_cast<int64_t>(value.as<ir::Literal>()->data.id()) : -1);
  }
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const ir::Source>& body = bodies_[{step.node, step.variant, std::move(signature)}];
  if (!body) body = std::make_shared<Body>(*this, step, varying, shared, output_count);
  return body;
}

std::vector<Value> scan(Tracer& tracer, const Step& step, std::vector<Value> carried, ir::Operands scanned,
                        ir::Operands shared) {
  const Dim steps = scanned[0].size(0);
  for (const Value source : scanned) {
    ops::host::check_whole_bytes(source.type());
    check(source.size(0) == steps, "{} and {} differ in their number of steps", scanned[0].tensor_type(),
          source.tensor_type());
  }
  if (std::ranges::any_of(shared, is_sequence)) check(steps > 0, "a scan that reads a sequence must take a step");
  if (std::ranges::any_of(shared, is_sequence) || (steps > 0 && steps <= max_unrolled).is_certain()) {
    return unroll(tracer, step, std::move(carried), scanned, shared);
  }

  // One step is traced here for its types alone. Nothing reads its nodes.
  std::vector<Value> varying = carried;
  std::ranges::transform(scanned, std::back_inserter(varying), first_row);
  std::vector<ir::TensorType> types;
  for (const Value result : trace_step(tracer, step, varying, carried.size(), shared)) {
    const bool is_item = types.size() >= carried.size();
    if (is_item) ops::host::check_whole_bytes(result.type());
    types.push_back(
        {result.type(), is_item ? ops::splice(result.shape(), 0, 0, {steps}) : carried[types.size()].shape()});
  }
  ops::host::Scan host_op{{types},
                          {tracer.bodies().find(step, varying, shared, types.size()), carried.size(), scanned.size()}};
  carried.insert(carried.end(), scanned.begin(), scanned.end());
  return tracer.graph().add(std::move(host_op), joined(carried, shared)).values();
}

std::vector<Value> repeat_while(Tracer& tracer, const Step& step, Value count, Value condition, ir::Operands carried,
                                ir::Operands shared, std::vector<OperandDescriptor> no_items) {
  std::vector<Value> varying{count, condition};
  varying.insert(varying.end(), carried.begin(), carried.end());
  ops::host::CountedLoop host_op{
      {.body = tracer.bodies().find(step, varying, shared, 1 + carried.size() + no_items.size()),
       .carried = carried.size(),
       .is_counted = true,
       .empty_stacks = std::move(no_items)}};
  return tracer.graph().add(std::move(host_op), joined(varying, shared)).values();
}

}  // namespace weft::onnx
