#include "runtime/carrying.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"

namespace weft::runtime {
namespace {

bool mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return name.find(word) != std::string_view::npos; });
}

// What the input might be called, whose next value an output of this name is.
std::vector<std::string> names_before(const std::string& output) {
  std::vector<std::string> names;
  const auto replace = [&](size_t at, std::string_view old, std::initializer_list<std::string_view> others) {
    if (at > output.size() || output.compare(at, old.size(), old) != 0) return;
    for (const std::string_view other : others) names.push_back(std::string(output).replace(at, old.size(), other));
  };
  const auto replace_end = [&](std::string_view old, std::initializer_list<std::string_view> others) {
    replace(output.size() - old.size(), old, others);
  };
  replace(output.find("present"), "present", {"past_key_values", "past"});
  for (const std::string_view prefix : {"new_", "next_", "updated_"}) replace(0, prefix, {""});
  for (const std::string_view suffix : {"_new", "_next", ".next"}) replace_end(suffix, {""});
  if (output == "hn" || output == "cn") replace_end("n", {"", "0"});
  // Without one of these words, "out_0" is just a result.
  if (mentions(output, {"cache", "state"})) {
    replace(0, "out_", {"in_", ""});
    replace_end("_out", {"_in", ""});
    replace_end("N", {""});
  }
  return names;
}

size_t position_of(const char* noun, const std::vector<Port>& ports, const std::string& name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return found - ports.begin();
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(quote(port.name));
  fail(ErrorKind::invalid_argument, "the model has no {} {}; it has {}", noun, quote(name),
       names.empty() ? "none" : join(names, ", "));
}

std::vector<size_t> all_but(size_t count, const std::vector<Carry>& carries, size_t Carry::* side) {
  std::vector<bool> is_carried(count);
  for (const Carry& carry : carries) is_carried[carry.*side] = true;
  std::vector<size_t> positions;
  for (size_t position = 0; position < count; ++position) {
    if (!is_carried[position]) positions.push_back(position);
  }
  return positions;
}

void check_pair(const Port& input, const Port& output) {
  const auto may_equal = [](const Dimension& a, const Dimension& b) { return !a.size || !b.size || a.size == b.size; };
  const bool may_fit = !input.shape || !output.shape || std::ranges::equal(*input.shape, *output.shape, may_equal);
  if (input.data_type != output.data_type || !may_fit) {
    fail(ErrorKind::invalid_argument, "output {} is {}, so cannot be carried to input {}, which is {}",
         quote(output.name), output, quote(input.name), input);
  }
  if (bit_width(input.data_type) == 4)
    fail(ErrorKind::unsupported, "input {} is {}, but state must have whole bytes", quote(input.name), input);
}

std::vector<Carry> pair_ports(const ir::Source& source, const StreamOptions& options) {
  std::vector<Carry> carries;
  if (options.carry) {
    for (const auto& [output, input] : *options.carry)
      carries.push_back(
          {position_of("input", source.inputs(), input), position_of("output", source.outputs(), output)});
  } else {
    const std::vector<std::optional<size_t>> inputs = usual_inputs(source);
    for (size_t output = 0; output < inputs.size(); ++output) {
      if (const std::optional<size_t> input = inputs[output]) carries.push_back({*input, output});
    }
    if (carries.empty() && source.variables().empty()) {
      fail(ErrorKind::invalid_argument,
           "no output is named as the next value of an input, as \"present\" is of \"past\"; say which are with "
           "`carry`");
    }
  }
  std::ranges::sort(carries, {}, &Carry::input);
  if (const auto twice = std::ranges::adjacent_find(carries, {}, &Carry::input); twice != carries.end()) {
    fail(ErrorKind::invalid_argument, "outputs {} and {} are both carried to input {}",
         quote(source.outputs()[twice[0].output].name), quote(source.outputs()[twice[1].output].name),
         quote(source.inputs()[twice->input].name));
  }
  return carries;
}

// A static batch is the axis that is as long as the first axis of the first given input.
int static_batch_axis(const std::vector<Dimension>& shape, const Port& first, bool is_cache) {
  if (!first.shape || first.shape->empty() || !first.shape->front().size) return Carry::none;
  const auto found = std::ranges::find(shape, first.shape->front());
  const bool is_clear = std::ranges::count(shape, first.shape->front()) == 1 || (is_cache && found == shape.begin());
  return is_clear ? static_cast<int>(found - shape.begin()) : Carry::none;
}

void choose_axes(Carry& carry, const ir::Source& source, std::span<const size_t> given) {
  const Port& input = source.inputs()[carry.input];
  const Port& output = source.outputs()[carry.output];
  if (!input.shape) return;
  const std::vector<Dimension>& shape = *input.shape;
  std::vector<int> unknown;  // The dynamic axes whose size no given input has.
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis].size) continue;
    if (!find_dimension(source, given, shape[axis])) {
      unknown.push_back(axis);
    } else if (carry.batch_axis == Carry::none) {
      carry.batch_axis = axis;
    }
  }
  if (carry.batch_axis == Carry::none && unknown.size() > 1) {
    carry.batch_axis = unknown.front();
    unknown.erase(unknown.begin());
  }
  if (!unknown.empty()) {
    const auto renamed = std::ranges::find_if(
        unknown, [&](int axis) { return output.shape && (*output.shape)[axis].name != shape[axis].name; });
    carry.length_axis = renamed != unknown.end() ? *renamed : unknown.back();
    carry.is_ambiguous =
        carry.batch_axis == Carry::none && !mentions(shape[carry.length_axis].name, {"past", "seq", "len"});
  }
  if (carry.batch_axis == Carry::none && !given.empty())
    carry.batch_axis = static_batch_axis(shape, source.inputs()[given[0]], shape.size() >= 4 || !unknown.empty());
}

}  // namespace

std::vector<size_t> Carrying::given_inputs(const ir::Source& source) const {
  return all_but(source.inputs().size(), carries, &Carry::input);
}

std::vector<size_t> Carrying::given_outputs(const ir::Source& source) const {
  return all_but(source.outputs().size(), carries, &Carry::output);
}

std::vector<std::optional<size_t>> usual_inputs(const ir::Source& source) {
  std::unordered_map<std::string_view, size_t> positions;
  for (size_t position = 0; position < source.inputs().size(); ++position)
    positions.emplace(source.inputs()[position].name, position);
  std::vector<std::optional<size_t>> inputs;
  for (const Port& output : source.outputs()) {
    std::optional<size_t>& input = inputs.emplace_back();
    for (const std::string& name : names_before(output.name)) {
      if (const auto found = positions.find(name); !input && found != positions.end()) input = found->second;
    }
  }
  return inputs;
}

Carrying choose_carrying(const ir::Source& source, const StreamOptions& options) {
  const DataType narrow = options.state_type.value_or(float64);
  if (!TypeSet{float16, bfloat16, float32, float64}.contains(narrow))
    fail(ErrorKind::invalid_argument, "state_type is {}, but must be float16, bfloat16 or float32", narrow);
  Carrying carrying{pair_ports(source, options)};
  const std::vector<size_t> given = carrying.given_inputs(source);
  for (Carry& carry : carrying.carries) {
    const Port& input = source.inputs()[carry.input];
    check_pair(input, source.outputs()[carry.output]);
    const bool narrows = is_float(input.data_type) && bit_width(narrow) < bit_width(input.data_type);
    carry.stored = narrows ? narrow : input.data_type;
    choose_axes(carry, source, given);
  }
  for (const std::string& name : options.last_only) {
    const size_t output = carrying.last_only.emplace_back(position_of("output", source.outputs(), name));
    if (std::ranges::count(carrying.carries, output, &Carry::output) > 0)
      fail(ErrorKind::invalid_argument, "output {} is carried, so cannot be in last_only", quote(name));
    if (const Port& port = source.outputs()[output]; port.shape && port.shape->size() < 2)
      fail(ErrorKind::invalid_argument, "output {} is {}, but last_only needs an axis 1", quote(name), port);
  }
  return carrying;
}

std::optional<std::pair<size_t, size_t>> find_dimension(const ir::Source& source, std::span<const size_t> positions,
                                                        const Dimension& dimension) {
  for (const size_t position : positions) {
    const std::optional<std::vector<Dimension>>& shape = source.inputs()[position].shape;
    if (!shape || dimension.name.empty()) continue;
    const auto found = std::ranges::find(*shape, dimension.name, &Dimension::name);
    if (found != shape->end()) return std::pair(position, found - shape->begin());
  }
  return std::nullopt;
}

}  // namespace weft::runtime
