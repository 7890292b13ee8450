#include "backends/cpu/steps/element_program.h"

#include <algorithm>
#include <map>

#include "base/error.h"

namespace weft::cpu {
namespace {

// Several instructions for which there is one kernel, such as cast(round_even(x / scale) + zero).
struct Idiom {
  ElementKernel kernel = nullptr;            // Null if the instruction is inside a later idiom, and so needs no call.
  std::vector<int> arguments{};              // Instructions.
  std::optional<passes::ByteTable> table{};  // The last argument.
};

// An operation on further patterns, or one of an idiom's arguments.
struct Pattern {
  Pattern(int argument) : argument(argument) {}
  Pattern(ScalarOp op, std::vector<Pattern> operands) : op(op), operands(std::move(operands)) {}

  ScalarOp op = ScalarOp::operand;
  int argument = 0;
  std::vector<Pattern> operands{};
};

const auto& float_idioms() {
  using enum ScalarOp;
  const auto of = [](ScalarOp op, const auto&... operands) { return Pattern(op, {Pattern(operands)...}); };
  static const std::vector<std::pair<FloatIdiom, Pattern>> patterns{
      {FloatIdiom::standardize, of(add, of(mul, of(sub, 0, 1), 2), 3)},
      {FloatIdiom::ramp, of(min, of(max, of(add, of(mul, 0, 1), 2), 3), 4)},
      {FloatIdiom::leaky, of(select, of(less, 0, 1), of(mul, 0, 2), 0)},
      {FloatIdiom::softsign, of(div, 0, of(add, of(abs, 0), 1))},
      {FloatIdiom::magnitude_is, of(equal, of(abs, 0), 1)},
      {FloatIdiom::if_extreme, of(select, of(bit_or, of(equal, 0, 1), of(not_equal, 0, 0)), 2, 3)}};
  return patterns;
}

// Gives, for each instruction, the idiom that it ends or lies inside, if any.
class IdiomFinder {
 public:
  IdiomFinder(const ir::Expression& expression, const Kernels& kernels)
      : expression_(expression), kernels_(kernels), reads_(expression.length()), idioms_(expression.length()) {
    for (const ir::Instruction& instruction : expression.instructions()) {
      for (const int read : instruction.reads()) ++reads_[read];
    }
  }

  std::vector<std::optional<Idiom>> find() && {
    // The longer idioms choose first.
    find_tables();
    for (const auto match :
         {&IdiomFinder::quantize, &IdiomFinder::dequantize, &IdiomFinder::rescale, &IdiomFinder::multiply_int16,
          &IdiomFinder::silu, &IdiomFinder::float_idiom, &IdiomFinder::pair}) {
      for (int number = 0; number < expression_.length(); ++number) {
        if (!idioms_[number]) (this->*match)(number);
      }
    }
    return std::move(idioms_);
  }

 private:
  int argument(int number, int position = 0) const { return expression_[number].arguments[position]; }
  // Whether only one instruction reads it.
  bool is_inner(int number, DataType type = float32) const {
    return expression_[number].type == type && reads_[number] == 1 && !idioms_[number];
  }
  bool is_inner(int number, ScalarOp op, DataType type = float32) const {
    return expression_[number].op == op && is_inner(number, type);
  }

  bool claim(int last, const std::vector<int>& inner, const Idiom& idiom) {
    if (idiom.kernel == nullptr) return false;
    idioms_[last] = idiom;
    for (const int number : inner) idioms_[number] = Idiom{};
    return true;
  }

  // Bytes that come from one byte by more than a few operations. What only those operations read needs no call.
  void find_tables() {
    constexpr int fewest_operations = 3;
    if (std::ranges::none_of(expression_.instructions(), [](const ir::Instruction& each) {
          return each.op == ScalarOp::cast && passes::byte_types.contains(each.type);
        }))
      return;
    const std::vector<int> sources = passes::byte_sources(expression_);
    std::vector<bool> is_read(expression_.length());
    is_read.back() = true;
    for (int last = expression_.length() - 1; last >= 0; --last) {
      const int source = sources[last];
      if (!is_read[last]) {
        idioms_[last] = Idiom{};
      } else if (source >= 0 && passes::byte_types.contains(expression_[last].type) &&
                 std::count(sources.begin(), sources.begin() + last, source) >= fewest_operations) {
        idioms_[last] = {kernels_.look_up, {source}, passes::tabulate(expression_, source, last)};
        is_read[source] = true;
      } else {
        for (const int read : expression_[last].reads()) is_read[read] = true;
      }
    }
  }

  void quantize(int last) {
    if (expression_[last].op != ScalarOp::cast || !is_inner(argument(last), ScalarOp::add)) return;
    const int sum = argument(last);
    const int rounded = argument(sum);
    if (!is_inner(rounded, ScalarOp::round_even) || !is_inner(argument(rounded), ScalarOp::div)) return;
    const int quotient = argument(rounded);
    claim(last, {sum, rounded, quotient},
          {kernels_.quantize(expression_[last].type), {argument(quotient), argument(quotient, 1), argument(sum, 1)}});
  }

  void dequantize(int last) {
    if (expression_[last].op != ScalarOp::mul || !is_inner(argument(last), ScalarOp::sub)) return;
    const int difference = argument(last);
    const int widened = argument(difference);
    if (!is_inner(widened, ScalarOp::cast)) return;
    claim(last, {difference, widened},
          {kernels_.dequantize(expression_[argument(widened)].type),
           {argument(widened), argument(difference, 1), argument(last, 1)}});
  }

  void rescale(int last) {
    if (expression_[last].op != ScalarOp::cast || !is_inner(argument(last), ScalarOp::min, int32)) return;
    const int capped = argument(last);
    const int floored = argument(capped);
    if (!is_inner(floored, ScalarOp::max, int32)) return;
    const int scaled = argument(floored);
    if (!is_inner(scaled, int32) || !is_scaling(expression_[scaled].op)) return;
    const std::vector arguments{argument(scaled), argument(scaled, 1), argument(scaled, 2), argument(floored, 1),
                                argument(capped, 1)};
    const DataType type = expression_[last].type;
    const ElementKernel kernel = kernels_.rescale(expression_[scaled].op == ScalarOp::scale_twice, type);
    const auto is_number = [&](int at) { return expression_[arguments[at]].op == ScalarOp::literal; };
    const auto is_bound = [&](int at) {
      const Scalar number = expression_[arguments[at]].literal;
      return is_number(at) && number.cast(type).integer() == number.integer();
    };
    if (kernel != nullptr && is_number(1) && is_number(2) && is_bound(3) && is_bound(4))
      claim(last, {capped, floored, scaled}, {kernel, arguments});
  }

  void multiply_int16(int last) {
    if (expression_[last].op != ScalarOp::mul || !is_inner(argument(last), ScalarOp::cast, int32)) return;
    const int narrow = argument(argument(last));
    if (expression_[narrow].type == int16)
      claim(last, {argument(last)}, {kernels_.multiply_int16, {narrow, argument(last, 1)}});
  }

  void silu(int last) {
    for (int side = 0; side < 2 && expression_[last].op == ScalarOp::mul; ++side) {
      const int gate = argument(last, side);
      if (is_inner(gate, ScalarOp::sigmoid) && argument(gate) == argument(last, 1 - side))
        claim(last, {gate}, {kernels_.silu, {argument(gate)}});
    }
  }

  // Notes the instructions that the arguments stand for, which come in order, and those inside the pattern.
  bool matches(int number, const Pattern& pattern, std::vector<int>& arguments, std::vector<int>& inner) const {
    if (pattern.operands.empty()) {
      if (pattern.argument == std::ssize(arguments)) arguments.push_back(number);
      return arguments[pattern.argument] == number;
    }
    if (expression_[number].op != pattern.op) return false;
    for (int position = 0; position < std::ssize(pattern.operands); ++position) {
      const int read = argument(number, position);
      if (!pattern.operands[position].operands.empty()) {
        if (!is_inner(read, expression_[read].type)) return false;
        inner.push_back(read);
      }
      if (!matches(read, pattern.operands[position], arguments, inner)) return false;
    }
    return true;
  }

  void float_idiom(int last) {
    for (const auto& [idiom, pattern] : float_idioms()) {
      std::vector<int> arguments;
      std::vector<int> inner;
      if (!matches(last, pattern, arguments, inner) || expression_[arguments[0]].type != float32) continue;
      if (idiom == FloatIdiom::if_extreme && expression_[last].type != int32) continue;
      if (claim(last, inner, {kernels_.idiom(idiom), arguments})) return;
    }
  }

  void pair(int last) {
    const ScalarOp op = expression_[last].op;
    if (info(op).arity != 2) return;
    const bool commutes = op == ScalarOp::add || op == ScalarOp::mul;
    for (int side = 0; side < (commutes ? 2 : 1); ++side) {
      const int first = argument(last, side);
      if (is_inner(first) && claim(last, {first},
                                   {kernels_.pair(expression_[first].op, op),
                                    {argument(first), argument(first, 1), argument(last, 1 - side)}}))
        return;
    }
  }

  const ir::Expression& expression_;
  const Kernels& kernels_;
  std::vector<int> reads_;
  std::vector<std::optional<Idiom>> idioms_;
};

// The type that kernels know, with the same bits.
DataType stored_as(DataType type) {
  if (type == boolean || type == uint4) return uint8;
  return type == int4 ? int8 : type;
}

struct Slot {
  int number = 0;
  DataType type = float32;
};

// Spells out the types that kernels lack in terms of those that they have.
class Translator {
 public:
  Translator(ElementProgram& program, const Kernels& kernels) : program_(program), kernels_(kernels) {}

  Slot new_slot(DataType type) {
    widths_.push_back(element_size(type));
    return {program_.slots++, type};
  }

  Slot translate(const ir::Instruction& instruction, std::span<const Slot> earlier) {
    const auto argument = [&](size_t at) {
      return earlier[instruction.reads()[std::min(at, instruction.reads().size() - 1)]];
    };
    switch (instruction.op) {
      case ScalarOp::operand:
        return {instruction.arguments[0], instruction.type};
      case ScalarOp::literal:
        return uniform(instruction.literal);
      case ScalarOp::size:
        return uniform(Scalar::from_integer(int64, 0), instruction.size);
      case ScalarOp::cast:
        return cast(argument(0), instruction.type);
      case ScalarOp::select:
        return select(argument(0), argument(1), argument(2));
      case ScalarOp::scale:
      case ScalarOp::scale_twice:
        return call(kernels_.scale(instruction.op == ScalarOp::scale_twice), int32,
                    {argument(0), argument(1), argument(2)});
      default:
        return compute(instruction.op, argument(0), argument(1));
    }
  }

  Slot translate(const Idiom& idiom, DataType type, std::span<const Slot> earlier) {
    if (idiom.kernel == nullptr) return {};
    std::vector<Slot> arguments;
    for (const int number : idiom.arguments) arguments.push_back(earlier[number]);
    if (idiom.table) {
      arguments.push_back(new_slot(uint8));
      program_.tables.push_back({arguments.back().number, *idiom.table});
    }
    return call(idiom.kernel, type, arguments);
  }

  // A result takes the buffer of an argument that is not read again, if their elements have one width.
  void assign_buffers() {
    std::vector<size_t> last_read(program_.slots);
    for (size_t number = 0; number < program_.calls.size(); ++number) {
      for (const int slot : program_.calls[number].arguments) last_read[slot] = number;
    }
    std::map<int, int> held;  // By slot.
    std::vector<int> free;
    for (size_t number = 0; number < program_.calls.size(); ++number) {
      ElementProgram::KernelCall& call = program_.calls[number];
      const auto release = [&](bool of_same_width) {
        for (const int slot : call.arguments) {
          if (last_read[slot] != number || (widths_[slot] == widths_[call.result]) != of_same_width) continue;
          if (const auto entry = held.extract(slot)) free.push_back(entry.mapped());
        }
      };
      release(true);
      if (free.empty()) free.push_back(program_.buffers++);
      held[call.result] = call.buffer = free.back();
      free.pop_back();
      release(false);
    }
  }

 private:
  Slot uniform(Scalar number, std::optional<ir::Dim> size = {}) {
    const Slot slot = new_slot(number.type());
    program_.uniforms.push_back({slot.number, number, size});
    return slot;
  }
  Slot integer(DataType type, int64_t value) { return uniform(Scalar::from_integer(type, value)); }

  Slot call(ElementKernel kernel, DataType type, const std::vector<Slot>& arguments) {
    ensure(kernel != nullptr, "there is a kernel for every scalar operation");
    const Slot result = new_slot(type);
    ElementProgram::KernelCall& made = program_.calls.emplace_back(ElementProgram::KernelCall{kernel});
    made.result = result.number;
    for (size_t at = 0; at < made.arguments.size(); ++at)
      made.arguments[at] = arguments[std::min(at, arguments.size() - 1)].number;
    program_.cycles += 0.2;
    return result;
  }

  Slot native(ScalarOp op, Slot a, Slot b) {
    const bool is_slow = (op >= ScalarOp::sqrt && op <= ScalarOp::gelu) || (op >= ScalarOp::div && op <= ScalarOp::pow);
    program_.cycles += is_slow ? 1.5 : 0;
    return call(kernels_.element(op, stored_as(a.type)), is_comparison(op) ? boolean : a.type, {a, b});
  }

  Slot convert(Slot x, DataType type) {
    if (stored_as(x.type) == stored_as(type)) return {x.number, type};
    return call(kernels_.cast(stored_as(x.type), stored_as(type)), type, {x});
  }

  // Keeps the low bits of a byte that stands for a 4-bit integer.
  Slot wrapped(Slot x) {
    if (x.type == uint4) return native(ScalarOp::bit_and, x, integer(uint8, 15));
    if (x.type != int4) return x;
    const Slot four = integer(int8, 4);
    return native(ScalarOp::shift_right, native(ScalarOp::shift_left, x, four), four);
  }

  Slot cast(Slot x, DataType type) {
    if (x.type == type) return x;
    if (is_narrow_float(x.type)) return cast(convert(x, float32), type);
    if (type == boolean) return native(ScalarOp::not_equal, x, integer(x.type, 0));
    // Every integer that float32 would round is beyond float16's range.
    if (is_narrow_float(type) && !is_float(x.type))
      return convert(convert(x, type == float16 ? float32 : float64), type);
    const Slot result = convert(x, type);
    if (bit_width(type) != 4 || !is_float(x.type)) return wrapped(result);
    return native(ScalarOp::min, native(ScalarOp::max, result, uniform(Scalar::lowest(type))),
                  uniform(Scalar::highest(type)));
  }

  Slot select(Slot condition, Slot a, Slot b) {
    const DataType narrow_bits = bit_width(a.type) == 8 ? uint8 : uint16;
    const DataType bits = is_narrow_float(a.type) ? narrow_bits : stored_as(a.type);
    return call(kernels_.element(ScalarOp::select, bits), a.type, {condition, a, b});
  }

  Slot compute(ScalarOp op, Slot a, Slot b) {
    if (is_narrow_float(a.type)) {
      const Slot wide = convert(a, float32);
      const Slot result = native(op, wide, b.number == a.number ? wide : convert(b, float32));
      return is_comparison(op) ? result : convert(result, a.type);
    }
    if (a.type == boolean && op == ScalarOp::bit_not) return native(ScalarOp::bit_xor, a, integer(uint8, 1));
    return wrapped(native(op, a, b));
  }

  ElementProgram& program_;
  const Kernels& kernels_;
  std::vector<size_t> widths_;  // Of each slot's elements.
};

}  // namespace

Formula make_formula(const ir::Expression& expression, std::vector<plan::Place> operands, const ir::Shape& shape) {
  Formula formula{{}, std::move(operands)};
  for (const ir::Instruction& instruction : expression.instructions()) {
    if (instruction.op == ScalarOp::index) {
      formula.expression.operand(static_cast<int>(formula.operands.size()), int64);
      formula.operands.push_back(plan::positions_along(shape, instruction.arguments[0]));
    } else {
      formula.expression.append(instruction);
    }
  }
  return formula;
}

Formula identity_formula(const plan::Place& place) {
  Formula formula{{}, {place}};
  formula.expression.operand(0, place.type);
  return formula;
}

ElementProgram::ElementProgram(const Formula& formula, const Kernels& kernels) : type(formula.expression.type()) {
  Translator translator(*this, kernels);
  for (const plan::Place& operand : formula.operands) translator.new_slot(operand.type);
  std::vector<Slot> values;
  for (const std::optional<Idiom>& idiom : IdiomFinder(formula.expression, kernels).find()) {
    const ir::Instruction& instruction = formula.expression[static_cast<int>(values.size())];
    values.push_back(idiom ? translator.translate(*idiom, instruction.type, values)
                           : translator.translate(instruction, values));
  }
  result = values.back().number;
  while (!calls.empty() && calls.back().result != result) calls.pop_back();
  translator.assign_buffers();
}

}  // namespace weft::cpu
