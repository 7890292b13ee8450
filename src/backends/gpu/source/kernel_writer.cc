#include "backends/gpu/source/kernel_writer.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "backends/gpu/source/scalars.h"
#include "base/error.h"

namespace weft::gpu {
namespace {

using std::string;

const string& at_element(const Values& values, size_t element) { return values[values.size() > 1 ? element : 0]; }

Values spread(Values values, int width) {
  values.resize(width, string(values[0]));
  return values;
}

}  // namespace

Indices sum_of(std::span<const Indices> parts) {
  Indices sum(parts[0].size());
  for (const Indices& part : parts) {
    for (size_t loop = 0; loop < sum.size(); ++loop) {
      if (!part[loop].empty()) sum[loop] = sum[loop].empty() ? part[loop] : format("({} + {})", sum[loop], part[loop]);
    }
  }
  return sum;
}

string combined(ir::Combiner combiner, DataType type, const string& a, const string& b) {
  return operation_text(scalar_op(combiner), type, std::array{a, b});
}

KernelWriter::KernelWriter(const KernelSpec& spec)
    : step(spec.step), schedule(spec.schedule), traits(spec.traits), spec_(spec) {}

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
  return std::ranges::all_of(loops, is_written) ? std::optional(spec_.extents.count(step, loops)) : std::nullopt;
}

bool KernelWriter::is_multiple(ir::Dim dim, int factor) {
  const bool answer = spec_.extents(dim) % factor == 0;
  if (!dim.is_static()) source_.assumptions.push_back({dim, factor, answer});
  return answer;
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

void KernelWriter::await_inputs() {
  line("AWAIT_INPUTS;");
  has_waited_ = true;
}

void KernelWriter::prefetch(const Formula& formula, const Indices& at) {
  for (const Read& operand : formula.reads) {
    const Place& place = operand.place;
    if (operand.is_in_memory() && spec_.plan.is_constant(place) && operand.guard == Read::none &&
        operand.shift == Read::none)
      line("PREFETCH({} + ({}));", pointer_to(place), offset_in(place, at));
  }
}

// The offset is part of the argument, so steps that differ only in that share a kernel.
string KernelWriter::pointer_to(const Place& place, bool is_written) {
  const bool is_constant = !is_written && spec_.plan.is_constant(place);
  ensure(has_waited_ || is_constant, "a kernel waits for its inputs");
  std::vector<KernelSource::Pointer>& pointers = source_.pointers;
  const auto is_same = [&](const KernelSource::Pointer& known) {
    return known.storage == place.storage && same(known.offset, place.offset) && known.is_written == is_written &&
           known.type == place.type;
  };
  const size_t position = std::ranges::find_if(pointers, is_same) - pointers.begin();
  if (position == pointers.size())
    pointers.push_back({place.storage, place.type, place.offset, is_written, is_constant});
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

// Whether a run is contiguous in it, and starts at a multiple.
bool KernelWriter::is_aligned(const Place& place, Run run, int multiple) {
  if (run.width == 1 || !same(place.axes[run.loop].stride, 1)) return false;
  for (int loop = 0; loop < place.rank(); ++loop) {
    if (loop != run.loop && !is_multiple(place.axes[loop].stride, multiple)) return false;
  }
  return is_multiple(place.offset, multiple);
}

bool KernelWriter::is_vector(const Place& place, Run run) {
  return is_aligned(place, run, std::min(run.width, vector_bytes / static_cast<int>(element_size(place.type))));
}

Values KernelWriter::read_position(const Read& operand, const Indices& at, Run run) {
  const Place& place = operand.place;
  const string first = let("index", format("{} + {}", offset_in(place, at), number(place.offset)));
  const ir::Dim stride = run.width > 1 ? place.axes[run.loop].stride : 0;
  const bool is_uniform =
      same(stride, 0) || (operand.extent && operand.extent->is_static() && is_multiple(*operand.extent, run.width) &&
                          is_aligned(place, run, run.width));
  Values values;
  for (int element = 0; element < (is_uniform ? 1 : run.width); ++element) {
    const string position = element == 0 ? first : format("{} + {} * {}", first, element, number(stride));
    values.push_back(operand.extent ? let("int", format("(uindex)({}) < (uindex){}", position, number(*operand.extent)))
                                    : let("i64", position));
  }
  return values;
}

string KernelWriter::loaded(DataType type, const string& element) {
  const string value = let(register_type(type), from_stored(type, element));
  if (is_narrow_float(type)) elements_[value] = {type, element};
  return value;
}

string KernelWriter::stored(DataType type, const string& value) {
  const auto known = elements_.find(value);
  return known != elements_.end() && known->second.first == type ? known->second.second
                                                                 : let(stored_type(type), to_stored(type, value));
}

Values KernelWriter::read(const Read& operand, const Indices& at, Run run, const std::vector<Values>& earlier) {
  const Place& place = operand.place;
  const Values guard = operand.guard != Read::none ? earlier[operand.guard] : Values{""};
  const Values shift = operand.shift != Read::none ? earlier[operand.shift] : Values();
  Values values;
  if (!operand.is_in_memory() && shift.empty()) return read_position(operand, at, run);
  const string first = let("index", offset_in(place, at));
  if (operand.is_in_memory() && guard.size() == 1 && shift.empty() && is_vector(place, run)) {
    for (const string& element :
         load(Space::global, format("{} + {}", pointer_to(place), first), place.type, run.width, guard[0]))
      values.push_back(loaded(place.type, element));
    return values;
  }

  const ir::Dim stride = run.width > 1 ? place.axes[run.loop].stride : 0;
  const bool varies = !same(stride, 0) || guard.size() > 1 || shift.size() > 1;
  for (int element = 0; element < (varies ? run.width : 1); ++element) {
    string position = element == 0 ? first : format("{} + {} * {}", first, element, number(stride));
    if (!shift.empty()) position += format(" + {}", at_element(shift, element));
    if (operand.is_in_memory()) {
      const string pointer = format("{} + ({})", pointer_to(place), position);
      values.push_back(loaded(place.type, load(Space::global, pointer, place.type, 1, at_element(guard, element))[0]));
      continue;
    }
    position += format(" + {}", number(place.offset));
    values.push_back(operand.extent ? let("int", format("(uindex)({}) < (uindex){}", position, number(*operand.extent)))
                                    : let("i64", position));
  }
  return values;
}

string KernelWriter::cast(DataType from, DataType to, const string& value) {
  if (from == to || (is_narrow_float(from) && to == float32)) return value;
  if (from == float32 && is_narrow_float(to)) return loaded(to, stored(to, value));
  return let(register_type(to), cast_text(from, to, value));
}

Values KernelWriter::compute(const Formula& formula, const ir::Instruction& instruction,
                             const std::vector<Values>& earlier) {
  size_t width = 1;
  for (const int argument : instruction.reads()) width = std::max(width, earlier[argument].size());
  const DataType from = formula.expression[instruction.reads().back()].type;
  // The rounding is the last instruction, and so this is all that reads the one before it.
  const ir::Expression& code = formula.expression;
  const bool is_rough_gelu = instruction.op == ScalarOp::gelu && formula.may_overflow && formula.type() == float16 &&
                             &instruction == &code[code[formula.result].arguments[0]];
  Values values;
  for (size_t element = 0; element < width; ++element) {
    Values arguments;
    for (const int argument : instruction.reads()) arguments.push_back(at_element(earlier[argument], element));
    if (is_rough_gelu) {
      values.push_back(let("float", format("gelu_for_f16({})", arguments[0])));
      continue;
    }
    values.push_back(instruction.op == ScalarOp::cast
                         ? cast(from, instruction.type, arguments[0])
                         : let(register_type(instruction.type), operation_text(instruction.op, from, arguments)));
  }
  return values;
}

std::vector<Values> KernelWriter::evaluate_all(const Formula& formula, const Indices& at, Run run,
                                               const std::vector<Values>& totals, const Read* skipped) {
  std::vector<Values> values;
  for (const ir::Instruction& instruction : formula.expression.instructions()) {
    const int operand = instruction.arguments[0];
    if (instruction.op == ScalarOp::operand) {
      if (operand >= 0 && &formula.reads[operand] == skipped) break;
      values.push_back(operand < 0 ? totals[-1 - operand] : read(formula.reads[operand], at, run, values));
    } else if (instruction.op == ScalarOp::size) {
      values.push_back({let("i64", wide_number(instruction.size))});
    } else if (instruction.op == ScalarOp::literal) {
      values.push_back({let(register_type(instruction.type), literal_text(instruction.literal))});
    } else {
      values.push_back(compute(formula, instruction, values));
    }
  }
  return values;
}

Values KernelWriter::evaluate(const Formula& formula, const Indices& at, Run run, const std::vector<Values>& totals) {
  return spread(evaluate_all(formula, at, run, totals)[formula.result], run.width);
}

KernelWriter::Source KernelWriter::source_of(const Formula& formula, std::span<const Indices> parts) {
  const Read& operand = *formula.sole_read();
  const std::vector<Values> earlier = evaluate_all(formula, sum_of(parts), {}, {}, &operand);
  string pointer = pointer_to(operand.place);
  for (const Indices& part : parts) pointer += format(" + ({})", offset_in(operand.place, part));
  return {pointer, operand.guard != Read::none ? earlier[operand.guard][0] : "1"};
}

std::vector<Pending> KernelWriter::results(const Indices& at, Run run, const std::vector<Values>& totals,
                                           const string& condition) {
  std::vector<Pending> all;
  if (schedule.splits > 1) {
    for (const Place& partial : step.partials) {
      // Of the threads that have the same total, only the one at its first index stores it.
      Pending& result = all.emplace_back(Pending{&partial, at, run, totals[all.size()], condition});
      for (const int loop : step.kept_loops()) {
        if (!same(partial.axes[loop].stride, 0)) continue;
        result.condition += format(" && {} == 0", at[loop]);
        if (loop == run.loop) result.run.width = 1;
      }
      result.elements = spread(result.elements, result.run.width);
    }
    return all;
  }
  const Formula& epilogue = step.epilogue;
  const std::vector<Values> values = evaluate_all(epilogue, at, run, totals);
  Pending& result = all.emplace_back(Pending{&step.result, at, run, {}, condition});
  for (const string& value : values[epilogue.result]) result.elements.push_back(stored(step.result.type, value));
  result.elements = spread(result.elements, run.width);
  if (epilogue.may_overflow) result.unrounded = values[epilogue.expression[epilogue.result].arguments[0]];
  return all;
}

// What is not finite before it is rounded has not overflowed. One test of the largest spares most runs the rest.
void KernelWriter::report_overflow(const Pending& result) {
  // Half way from the largest number to the next power of two.
  const string limit =
      literal_text(Scalar::from_real(float32, result.place->type == float16 ? 0x1.ffep15 : 0x1.ffp127));
  string largest = format("fabs({})", result.unrounded[0]);
  for (const string& value : std::span(result.unrounded).subspan(1))
    largest = format("fmax({}, fabs({}))", largest, value);
  line("if ({} >= {} && {}) {{", largest, limit, result.condition);
  for (const string& value : result.unrounded) {
    line("if (fabs({0}) >= {1} && {0} - {0} == 0) *{2} = 1;", value, limit,
         pointer_to({Storage::of_overflow, int32}, true));
  }
  close();
}

void KernelWriter::store_results(const std::vector<Pending>& results) {
  for (const Pending& result : results) {
    const Place& place = *result.place;
    string first = offset_in(place, result.at);
    if (schedule.splits > 1) first += format(" + {} * {}", split(), number(step.partials_stride));
    const string pointer = format("{} + {}", pointer_to(place, true), let("index", first));
    const bool is_whole = is_vector(place, result.run);
    if (is_whole) store(Space::global, pointer, place.type, result.elements, result.condition);
    for (int element = 0; !is_whole && element < result.run.width; ++element) {
      const string step = element == 0 ? "" : format(" + {} * {}", element, number(place.axes[result.run.loop].stride));
      store(Space::global, pointer + step, place.type, {result.elements[element]}, result.condition);
    }
  }
  for (const Pending& result : results) {
    if (!result.unrounded.empty()) report_overflow(result);
  }
}

string KernelWriter::element_of(const Place& place, const Indices& at, const string& shift) {
  return format("{}[{} + {}]", pointer_to(place, true), offset_in(place, at), shift);
}

KernelSource KernelWriter::source() && {
  ensure(has_waited_, "a kernel ends after the one before it");
  Values parameters;
  string body;
  for (const KernelSource::Pointer& pointer : source_.pointers) {
    const std::string_view qualifier = pointer.is_written ? "" : "const";
    body += format("  GLOBAL {0} {1}* const p{2} = (GLOBAL {0} {1}*)START(b{2});\n", qualifier,
                   stored_type(pointer.type), parameters.size());
    parameters.push_back(format("{}BUFFER({}, b{})", pointer.is_written || pointer.is_constant ? "" : "INPUT_",
                                qualifier, parameters.size()));
  }
  for (size_t number = 0; number < source_.numbers.size(); ++number) parameters.push_back(format("i64 n{}", number));
  if (schedule.shared_bytes > 0) {
    body += format("  SHARED_BLOCK(vectors, {});\n  LOCAL char* const block = (LOCAL char*)vectors;\n",
                   schedule.shared_bytes);
  }
  body += text();
  source_.text =
      format("typedef {} index;\ntypedef {} uindex;\n{}\nKERNEL({}, {}) void {}({}) {{\n{}}}\n",
             schedule.needs_64_bits ? "i64" : "int", schedule.needs_64_bits ? "u64" : "u32", functions_called_by(body),
             schedule.threads, schedule.groups_per_unit, kernel_name, join(parameters, ", "), body);
  return std::move(source_);
}

bool KernelSource::suits(const Extents& extents) const {
  return std::ranges::all_of(assumptions, [&](const Assumption& assumed) {
    return (extents(assumed.dim) % assumed.factor == 0) == assumed.is_multiple;
  });
}

KernelSource write_kernel(const KernelSpec& spec) {
  KernelWriter writer(spec);
  if (spec.step.kind == Step::Kind::attention) {
    write_attention(writer);
  } else if (spec.schedule.tiling) {
    write_matmul(writer);
  } else if (spec.step.kind == Step::Kind::scan) {
    write_scan(writer);
  } else if (spec.step.kind == Step::Kind::scatter) {
    write_scatter(writer);
  } else {
    write_reduce(writer);
  }
  return std::move(writer).source();
}

}  // namespace weft::gpu
