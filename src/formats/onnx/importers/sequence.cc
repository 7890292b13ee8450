// Sequences of tensors. All but SequenceMap serve any length.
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

Sequence sequence_of(Call& call) { return Sequence::of(call.sequence_input(0)); }

// Absent if the node has none.
Value position_of(Call& call, int input) {
  return call.optional_input(input) ? cast(call.scalar_input(input, index_types), int64) : Value();
}

// Whether only a run can tell which tensor is at the position.
bool needs_list(Call& call, const Sequence& sequence, Value position) {
  return sequence.start.bytes || (call.tracer().is_for_run() && position && position.depends_on_data());
}

Results sequence_empty(Call& call) { return Sequence{type_attribute(call, "dtype", float32)}.add_to(call.graph()); }
Results sequence_construct(Call& call) { return Sequence{call.input(0).type(), call.inputs()}.add_to(call.graph()); }
Results sequence_length(Call& call) { return size_value(call.graph(), sequence_of(call).length()); }

Results sequence_at(Call& call) {
  const Sequence sequence = sequence_of(call);
  const Value position = cast(call.scalar_input(1, index_types), int64);
  const std::optional<Scalar> fixed = call.constant(1);
  const bool is_among_last = fixed && fixed->integer() < 0 && fixed->integer() >= -std::ssize(sequence.tensors);
  if (!is_among_last && needs_list(call, sequence, position))
    return list_item(sequence.as_list(call.graph()), position);
  return sequence.tensors[position_input(call, 1, sequence.tensors, false)];
}

// PyTorch leaves the type of an empty sequence at its default, whatever is to go into it.
Results sequence_insert(Call& call) {
  Sequence sequence = sequence_of(call);
  Tensors& tensors = sequence.tensors;
  if (tensors.empty()) sequence.type = call.input(1).type();
  if (const Value position = position_of(call, 2); position && needs_list(call, sequence, position)) {
    tensors.push_back(call.input(1));
    return Sequence{sequence.type, {}, with_last_moved(sequence.as_list(call.graph()), position)}.add_to(call.graph());
  }
  tensors.insert(tensors.begin() + position_input(call, 2, tensors, true), call.input(1));
  return sequence.add_to(call.graph());
}

Results sequence_erase(Call& call) {
  Sequence sequence = sequence_of(call);
  const Value position = position_of(call, 1);
  if ((position || sequence.tensors.empty()) && needs_list(call, sequence, position)) {
    const Value erased = position ? position : size_value(call.graph(), -1);
    return Sequence{sequence.type, {}, without_item(sequence.as_list(call.graph()), erased)}.add_to(call.graph());
  }
  sequence.tensors.erase(sequence.tensors.begin() + position_input(call, 1, sequence.tensors, false));
  return sequence.add_to(call.graph());
}

Results concat_from_sequence(Call& call) {
  const Sequence sequence = sequence_of(call);
  const bool stacks = call.flag("new_axis");
  const auto given_axis = call.required<int64_t>("axis");
  if (sequence.start.bytes) return join_list(sequence.as_list(call.graph()), given_axis, stacks);
  const Tensors& tensors = sequence.tensors;
  check(!tensors.empty(), "the sequence is empty");
  const int axis = resolve_axis(given_axis, tensors[0].rank() + (stacks ? 1 : 0));
  return stacks ? stack(tensors, axis) : ir::apply(ops::Concat{axis}, tensors);
}

Results split_to_sequence(Call& call) {
  const Value x = call.input(0);
  const int axis = resolve_axis(call.integer("axis", 0), x.rank());
  const Value split = call.optional_input(1, index_types);
  const bool keeps_axis = call.flag("keepdims", true) || split;
  const bool is_even = !split || split.rank() == 0;
  const Dim length = split && is_even ? call.size(1) : 1;
  check(length > 0, "split is {}, but must be 1 or more", length);
  const Dim count = is_even ? divide_up(x.size(axis), length) : product(split.shape());
  if (call.tracer().is_for_run() && !(count <= max_sequence_length).is_certain() && bit_width(x.type()) >= 8) {
    const Value starts = positions(call.graph(), count) * size_value(call.graph(), length);
    const Value lengths =
        is_even ? min(size_like(starts, x.size(axis)) - starts, size_like(starts, length)) : cast(flat(split), int64);
    return Sequence{x.type(), {}, ops::host::split_to_list(x, axis, lengths, keeps_axis)}.add_to(call.graph());
  }

  Shape lengths = is_even ? Shape(checked_length(count), length) : call.sizes(1);
  if (is_even && split && !lengths.empty()) lengths.back() = x.size(axis) - length * (count - 1);
  Tensors parts;
  Dim start = 0;
  for (const Dim each : lengths) {
    parts.push_back(keeps_axis ? slice(x, axis, start, each) : take(x, axis, start));
    start = start + each;
  }
  check(start == x.size(axis), "split is {}, but axis {} of {} has {} elements", lengths, axis, x.tensor_type(),
        x.size(axis));
  return Sequence{x.type(), std::move(parts)}.add_to(call.graph());
}

Results sequence_map(Call& call) {
  const auto body = call.required<Subnetwork>("body");
  const int64_t length = checked_length(sequence_of(call).length());
  std::vector<Tensors> inputs;
  for (int position = 0; position < call.input_count(); ++position) {
    const Value input = call.any_input(position);
    inputs.push_back(is_sequence(input) ? Sequence::of(input).taken_apart().tensors : Tensors(length, input));
    check(std::ssize(inputs.back()) == length, "the sequences differ in length");
  }
  const Tracer::Unrolling scope(call.tracer(), length);
  std::vector<Tensors> lists(body->outputs.size());
  for (int64_t index = 0; index < length; ++index) {
    Tensors items;
    for (const Tensors& input : inputs) items.push_back(input[index]);
    const Tensors results =
        call.tracer().trace_step(*body, size_value(call.graph(), index), items, call.captures(*body));
    for (size_t position = 0; position < lists.size(); ++position) lists[position].push_back(results[position]);
  }
  Tensors sequences;
  for (Tensors& list : lists) {
    const DataType type = list.empty() ? body->outputs[sequences.size()].data_type : list[0].type();
    sequences.push_back(Sequence{type, std::move(list)}.add_to(call.graph()));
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
