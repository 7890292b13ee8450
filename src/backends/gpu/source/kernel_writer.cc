#include "backends/gpu/source/kernel_writer.h"

#include <algorithm>
#include <ranges>

#include "backends/gpu/source/scalars.h"

namespace weft::gpu {
namespace {

using std::string;

constexpr std::array members{"x", "y", "z", "w"};

const string& at_element(const Values& values, size_t element) { return values[values.size() > 1 ? element : 0]; }

}  // namespace

string combined(ir::Combiner combiner, DataType type, const string& a, const string& b) {
  return operation_text(scalar_op(combiner), type, std::array{a, b});
}

void KernelWriter::add_line(const string& text) {
  if (text.starts_with('}')) --depth_;
  body_ += string(2 * static_cast<size_t>(depth_), ' ') + text + '\n';
  if (text.ends_with('{')) ++depth_;
}

string KernelWriter::let(std::string_view type, const string& value) {
  return variable(format("const {}", type), value);
}

string KernelWriter::variable(std::string_view type, const string& value) {
  line("{} v{} = {};", type, names_, value);
  return format("v{}", names_++);
}

string KernelWriter::number(ir::Dim dim) { return "(index)" + wide_number(dim); }

string KernelWriter::wide_number(ir::Dim dim) {
  if (dim.is_static() && (schedule.is_specialised || (dim.example() >= -1 && dim.example() <= 1))) {
    return std::to_string(dim.example());
  }
  std::vector<ir::Dim>& numbers = source_.numbers;
  const size_t position =
      std::ranges::find_if(numbers, [&](ir::Dim known) { return same(known, dim); }) - numbers.begin();
  if (position == numbers.size()) numbers.push_back(dim);
  return format("n{}", position);
}

string KernelWriter::count(const std::vector<int>& loops) {
  Values sizes;
  for (const int loop : loops) sizes.push_back(number(step.loops[loop]));
  return loops.empty() ? "1" : format("({})", join(sizes, " * "));
}

std::optional<int64_t> KernelWriter::known_count(const std::vector<int>& loops) const {
  const auto is_written = [&](int loop) { return schedule.is_specialised && step.loops[loop].is_static(); };
  return std::ranges::all_of(loops, is_written) ? std::optional(extents_.count(step, loops)) : std::nullopt;
}

Indices KernelWriter::locate(Indices at, const std::vector<int>& loops, const string& position) {
  string rest = loops.empty() ? "" : let("uindex", position);
  for (const int loop : std::views::reverse(loops)) {
    if (loop == loops.front()) {
      at[loop] = let("index", rest);
    } else {
      at[loop] = let("index", format("{} % (uindex){}", rest, number(step.loops[loop])));
      rest = let("uindex", format("{} / (uindex){}", rest, number(step.loops[loop])));
    }
  }
  return at;
}

// The offset is part of the argument, so steps that differ only in that share a kernel.
string KernelWriter::pointer_to(const Place& place) {
  const bool is_written = &place == &step.result;
  std::vector<KernelSource::Pointer>& pointers = source_.pointers;
  const auto is_same = [&](const KernelSource::Pointer& known) {
    return known.storage == place.storage && same(known.offset, place.offset) && known.is_written == is_written;
  };
  const size_t position = std::ranges::find_if(pointers, is_same) - pointers.begin();
  if (position == pointers.size()) pointers.push_back({place.storage, place.type, place.offset, is_written});
  return format("p{}", position);
}

string KernelWriter::offset_in(const Place& place, const Indices& at) {
  Values terms;
  for (int loop = 0; loop < place.rank(); ++loop) {
    const ir::Dim stride = place.axes[loop].stride;
    if (at[loop].empty() || same(stride, 0)) continue;
    terms.push_back(same(stride, 1) ? at[loop] : format("{} * {}", at[loop], number(stride)));
  }
  return terms.empty() ? "0" : join(terms, " + ");
}

bool KernelWriter::is_multiple(ir::Dim dim, int factor) {
  const bool answer = extents_(dim) % factor == 0;
  if (!dim.is_static()) source_.assumptions.push_back({dim, factor, answer});
  return answer;
}

bool KernelWriter::is_vec4_aligned(const Place& place, Run run) {
  if (run.width != 4 || vec4_type(place.type).empty() || !same(place.axes[run.loop].stride, 1)) return false;
  for (int loop = 0; loop < place.rank(); ++loop) {
    if (loop != run.loop && !is_multiple(place.axes[loop].stride, run.width)) return false;
  }
  return is_multiple(place.offset, run.width);
}

Values KernelWriter::read(const Read& operand, const Indices& at, Run run, const std::vector<Values>& earlier) {
  const Place& place = operand.place;
  const Values guard = operand.guard != Read::none ? earlier[operand.guard] : Values();
  const Values shift = operand.shift != Read::none ? earlier[operand.shift] : Values();
  const string first = let("index", offset_in(place, at));
  Values values;
  if (operand.is_in_memory() && guard.size() <= 1 && shift.empty() && is_vec4_aligned(place, run)) {
    const string load = format("*(GLOBAL const {}*)({} + {})", vec4_type(place.type), pointer_to(place), first);
    const string vec4 = variable(vec4_type(place.type), guard.empty() ? load : "{0, 0, 0, 0}");
    if (!guard.empty()) line("if ({}) {} = {};", guard[0], vec4, load);
    for (const char* member : members) {
      values.push_back(let(register_type(place.type), from_stored(place.type, format("{}.{}", vec4, member))));
    }
    return values;
  }

  const ir::Dim stride = run.width > 1 ? place.axes[run.loop].stride : 0;
  const bool varies = !same(stride, 0) || guard.size() > 1 || shift.size() > 1;
  for (int element = 0; element < (varies ? run.width : 1); ++element) {
    string position = element == 0 ? first : format("{} + {} * {}", first, element, number(stride));
    if (!shift.empty()) position += format(" + {}", at_element(shift, element));
    if (operand.is_in_memory()) {
      string load = format("{}[{}]", pointer_to(place), position);
      if (!guard.empty()) load = let(stored_type(place.type), format("{} ? {} : 0", at_element(guard, element), load));
      values.push_back(let(register_type(place.type), from_stored(place.type, load)));
      continue;
    }
    position += format(" + {}", number(place.offset));
    values.push_back(operand.extent ? let("int", format("(uindex)({}) < (uindex){}", position, number(*operand.extent)))
                                    : let("i64", position));
  }
  return values;
}

Values KernelWriter::compute(const Formula& formula, const ir::Instruction& instruction,
                             const std::vector<Values>& earlier) {
  size_t width = 1;
  for (const int argument : instruction.reads()) width = std::max(width, earlier[argument].size());
  const DataType from = formula.expression[instruction.reads().back()].type;
  Values values;
  for (size_t element = 0; element < width; ++element) {
    Values arguments;
    for (const int argument : instruction.reads()) arguments.push_back(at_element(earlier[argument], element));
    values.push_back(let(register_type(instruction.type), instruction.op == ScalarOp::cast
                                                              ? cast_text(from, instruction.type, arguments[0])
                                                              : operation_text(instruction.op, from, arguments)));
  }
  return values;
}

Values KernelWriter::evaluate(const Formula& formula, const Indices& at, Run run, const std::vector<Values>& totals) {
  std::vector<Values> values;
  for (const ir::Instruction& instruction : formula.expression.instructions()) {
    const int operand = instruction.arguments[0];
    if (instruction.op == ScalarOp::operand) {
      values.push_back(operand < 0 ? totals[-1 - operand] : read(formula.reads[operand], at, run, values));
    } else if (instruction.op == ScalarOp::size) {
      values.push_back({let("i64", wide_number(instruction.size))});
    } else if (instruction.op == ScalarOp::literal) {
      values.push_back({let(register_type(instruction.type), literal_text(instruction.literal))});
    } else {
      values.push_back(compute(formula, instruction, values));
    }
  }
  Values& result = values[formula.result];
  result.resize(run.width, string(result[0]));
  return std::move(result);
}

void KernelWriter::write_epilogue(const Indices& at, Run run, const std::vector<Values>& totals,
                                  const string& condition) {
  const Place& place = step.result;
  const Values values = evaluate(step.epilogue, at, run, totals);
  const string first = let("index", offset_in(place, at));
  if (is_vec4_aligned(place, run)) {
    Values elements;
    for (const string& value : values) elements.push_back(to_stored(place.type, value));
    const string vec4 = let(vec4_type(place.type), format("{{{}}}", join(elements, ", ")));
    return line("if ({}) *(GLOBAL {}*)({} + {}) = {};", condition, vec4_type(place.type), pointer_to(place), first,
                vec4);
  }
  for (int element = 0; element < run.width; ++element) {
    const string position =
        element == 0 ? first : format("{} + {} * {}", first, element, number(place.axes[run.loop].stride));
    line("if ({}) {}[{}] = {};", condition, pointer_to(place), position, to_stored(place.type, values[element]));
  }
}

string KernelWriter::result_at(const Indices& at, const string& shift) {
  return format("{}[{} + {}]", pointer_to(step.result), offset_in(step.result, at), shift);
}

KernelSource KernelWriter::source() && {
  Values parameters;
  string pointers;
  for (const KernelSource::Pointer& pointer : source_.pointers) {
    const std::string_view qualifier = pointer.is_written ? "" : "const";
    pointers += format("  GLOBAL {0} {1}* const p{2} = (GLOBAL {0} {1}*)START(b{2});\n", qualifier,
                       stored_type(pointer.type), parameters.size());
    parameters.push_back(format("BUFFER({}, b{})", qualifier, parameters.size()));
  }
  for (size_t number = 0; number < source_.numbers.size(); ++number) parameters.push_back(format("i64 n{}", number));
  source_.text =
      format("typedef {} index;\ntypedef {} uindex;\n{}\nKERNEL({}) void {}({}) {{\n{}{}}}\n",
             schedule.needs_64_bits ? "i64" : "int", schedule.needs_64_bits ? "u64" : "u32", functions_called_by(body_),
             schedule.threads, kernel_name, join(parameters, ", "), pointers, body_);
  return std::move(source_);
}

bool KernelSource::suits(const Extents& extents) const {
  return std::ranges::all_of(assumptions, [&](const Assumption& assumed) {
    return (extents(assumed.dim) % assumed.factor == 0) == assumed.is_multiple;
  });
}

KernelSource write_kernel(const Step& step, const Schedule& schedule, const Extents& extents) {
  KernelWriter writer(step, schedule, extents);
  if (schedule.tiling) {
    write_tiles(writer);
  } else if (step.kind == Step::Kind::scan) {
    write_scan(writer);
  } else if (step.kind == Step::Kind::scatter) {
    write_scatter(writer);
  } else {
    write_reduce(writer);
  }
  return std::move(writer).source();
}

}  // namespace weft::gpu
