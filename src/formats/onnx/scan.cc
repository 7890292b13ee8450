#include "formats/onnx/scan.h"

#include <algorithm>

#include "base/error.h"
#include "base/vectors.h"
#include "formats/onnx/importers/common.h"
#include "formats/onnx/sequence.h"
#include "formats/onnx/tracer.h"
#include "ir/build.h"
#include "ops/host/control.h"

namespace weft::onnx {
namespace {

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
  const Tracer::Unrolling scope(tracer, steps);
  std::vector<std::vector<Value>> stacks;
  for (int64_t position = 0; position < steps; ++position) {
    if (position == 1) scope.check_after_first(steps);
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

std::vector<Value> scan(Tracer& tracer, const Step& step, int64_t nodes, std::vector<Value> carried,
                        const std::vector<Value>& scanned, ir::Operands shared) {
  const Dim steps = scanned[0].size(0);
  for (const Value source : scanned) {
    ops::host::check_whole_bytes(source.type());
    check(source.size(0) == steps, "{} and {} differ in their number of steps", scanned[0].tensor_type(),
          source.tensor_type());
  }
  // No file that weft writes has lists.
  const bool must_unroll = !tracer.is_for_run() && std::ranges::any_of(shared, is_sequence);
  if (must_unroll) check(steps > 0, "a scan that reads a sequence must take a step");
  if (must_unroll || ((steps > 0).is_certain() && steps.is_static() && tracer.may_unroll(steps.example(), nodes)))
    return unroll(tracer, step, std::move(carried), scanned, shared);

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
  std::vector<Port> ports;
  for (const Value value : varying) ports.push_back(port_for(value));
  std::vector<Value> operands = joined(carried, scanned);
  auto body = std::make_shared<const Body>(step, std::move(ports),
                                           std::make_shared<const Captures>(tracer, shared, operands), types.size());
  const ops::host::Scan host_op{{types}, {std::move(body), carried.size(), scanned.size()}};
  return tracer.graph().add(host_op, std::move(operands)).values();
}

}  // namespace weft::onnx
