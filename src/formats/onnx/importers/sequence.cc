// Sequences of tensors. Their lengths and positions are forced, so nothing of them is left in the graph.
#include "formats/onnx/sequence.h"

#include "formats/onnx/importers/common.h"
#include "formats/onnx/tracer.h"
#include "ops/slicing.h"

namespace weft::onnx {
namespace {

using Tensors = std::vector<Value>;

// Counted from the end if negative. It may be the end itself only for an insertion.
int64_t position_input(Call& call, int position, const Tensors& tensors, bool inserts) {
  const int64_t length = std::ssize(tensors);
  const int64_t index = call.optional_input(position) ? call.size(position).force() : (inserts ? length : -1);
  check(index >= -length && index < length + (inserts ? 1 : 0), "position {} is out of range for a sequence of {}",
        index, length);
  return index < 0 ? index + length : index;
}

Results sequence_empty(Call& call) { return make_sequence(call.graph(), type_attribute(call, "dtype", float32), {}); }
Results sequence_construct(Call& call) { return make_sequence(call.graph(), call.input(0).type(), call.inputs()); }
Results sequence_length(Call& call) { return size_value(call.graph(), std::ssize(tensors_of(call.sequence_input(0)))); }

Results sequence_at(Call& call) {
  const Tensors& tensors = tensors_of(call.sequence_input(0));
  call.input(1);
  return tensors[position_input(call, 1, tensors, false)];
}

// PyTorch leaves the type of an empty sequence at its default, whatever is to go into it.
Results sequence_insert(Call& call) {
  Tensors tensors = tensors_of(call.sequence_input(0));
  const DataType type = tensors.empty() ? call.input(1).type() : tensors[0].type();
  tensors.insert(tensors.begin() + position_input(call, 2, tensors, true), call.input(1));
  return make_sequence(call.graph(), type, std::move(tensors));
}

Results sequence_erase(Call& call) {
  Tensors tensors = tensors_of(call.sequence_input(0));
  tensors.erase(tensors.begin() + position_input(call, 1, tensors, false));
  return make_sequence(call.graph(), call.sequence_input(0).type(), std::move(tensors));
}

Results concat_from_sequence(Call& call) {
  const Tensors& tensors = tensors_of(call.sequence_input(0));
  check(!tensors.empty(), "the sequence is empty");
  const bool stacks = call.flag("new_axis");
  const int axis = resolve_axis(call.required<int64_t>("axis"), tensors[0].rank() + (stacks ? 1 : 0));
  return stacks ? stack(tensors, axis) : ir::apply(ops::Concat{axis}, tensors);
}

Results split_to_sequence(Call& call) {
  const Value x = call.input(0);
  const int axis = resolve_axis(call.integer("axis", 0), x.rank());
  const Value split = call.optional_input(1);
  const bool keeps_axis = call.flag("keepdims", true) || split;
  Shape lengths = split ? call.sizes(1) : Shape{1};
  if (!split || split.rank() == 0) {
    const Dim length = lengths[0];
    check(length > 0, "split is {}, but must be 1 or more", length);
    const int64_t count = checked_length(divide_up(x.size(axis), length));
    lengths.assign(count, length);
    if (count > 0 && split) lengths.back() = x.size(axis) - length * (count - 1);
  }
  Tensors parts;
  Dim start = 0;
  for (const Dim length : lengths) {
    parts.push_back(keeps_axis ? slice(x, axis, start, length) : take(x, axis, start));
    start = start + length;
  }
  check(start == x.size(axis), "split is {}, but axis {} of {} has {} elements", lengths, axis, x.tensor_type(),
        x.size(axis));
  return make_sequence(call.graph(), x.type(), std::move(parts));
}

Results sequence_map(Call& call) {
  const auto body = call.required<Subnetwork>("body");
  const size_t length = tensors_of(call.sequence_input(0)).size();
  Tensors inputs;
  for (int position = 0; position < call.input_count(); ++position) {
    const Value input = inputs.emplace_back(call.any_input(position));
    check(!is_sequence(input) || tensors_of(input).size() == length, "the sequences differ in length");
  }
  std::vector<Tensors> lists(body->outputs.size());
  for (size_t index = 0; index < length; ++index) {
    Tensors items = inputs;
    for (Value& item : items) item = is_sequence(item) ? tensors_of(item)[index] : item;
    const Tensors results = call.tracer().trace(*body, items, call.captures(*body));
    for (size_t position = 0; position < lists.size(); ++position) lists[position].push_back(results[position]);
  }
  Tensors sequences;
  for (Tensors& list : lists) {
    const DataType type = list.empty() ? body->outputs[sequences.size()].data_type : list[0].type();
    sequences.push_back(make_sequence(call.graph(), type, std::move(list)));
  }
  return sequences;
}

}  // namespace

Family sequence_importers() {
  return {
      {"ConcatFromSequence", concat_from_sequence},
      {"SequenceAt", sequence_at},
      {"SequenceConstruct", sequence_construct},
      {"SequenceEmpty", sequence_empty},
      {"SequenceErase", sequence_erase},
      {"SequenceInsert", sequence_insert},
      {"SequenceLength", sequence_length},
      {"SequenceMap", sequence_map},
      {"SplitToSequence", split_to_sequence},
  };
}

}  // namespace weft::onnx
