// Scan.
#include "formats/onnx/scan.h"

#include <algorithm>

#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/shared.h"
#include "formats/onnx/sequence.h"
#include "ops/shaping.h"

namespace weft::onnx {
namespace {

using Values = std::vector<Value>;

// The steps of a model that draws random numbers are also given their own number, last.
Step step_of(const Call& call, const Subnetwork& body) {
  return {&call.node(), [body](Tracer& tracer, ir::Operands varying, ir::Operands shared) {
            if (!tracer.entropy()) return tracer.trace(*body, varying, shared);
            return tracer.trace_step(*body, varying.back(), varying.first(varying.size() - 1), shared);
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
  if (call.tracer().entropy()) sources.push_back(positions(call.graph(), sources[0].size(0)));
  return scan(call.tracer(), step_of(call, body), body->node_count, {inputs.begin(), inputs.end() - count}, sources,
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

Family scan_importers() { return {{"Scan", import_scan}}; }

}  // namespace weft::onnx
