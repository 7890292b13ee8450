#include "backends/cpu/steps/element_program.h"

#include <algorithm>
#include <map>

#include "backends/cpu/steps/idioms.h"
#include "base/error.h"

namespace weft::cpu {
namespace {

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
      default:
        return compute(instruction.op, argument(0), argument(1));
    }
  }

  Slot translate(const Idiom& idiom, DataType type, std::span<const Slot> earlier) {
    if (idiom.kernel == nullptr) return {};
    std::vector<Slot> arguments;
    for (const int number : idiom.arguments)
      arguments.push_back(number == Idiom::zero ? integer(int64, 0) : earlier[number]);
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
      ElementProgram::Call& call = program_.calls[number];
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
    ElementProgram::Call& made = program_.calls.emplace_back(ElementProgram::Call{kernel});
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
  for (const std::optional<Idiom>& idiom : find_idioms(formula.expression, kernels)) {
    const ir::Instruction& instruction = formula.expression[static_cast<int>(values.size())];
    values.push_back(idiom ? translator.translate(*idiom, instruction.type, values)
                           : translator.translate(instruction, values));
  }
  result = values.back().number;
  while (!calls.empty() && calls.back().result != result) calls.pop_back();
  translator.assign_buffers();
}

}  // namespace weft::cpu
