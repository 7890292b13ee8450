#include "ir/expression.h"

#include <algorithm>

#include "base/error.h"

namespace weft::ir {

const ScalarOpInfo& info(ScalarOp op) {
  constexpr TypeSet bit_types = integer_types | TypeSet{boolean};
  static constexpr auto table = std::to_array<ScalarOpInfo>({
      {"operand", 0, any_type},
      {"index", 0, any_type},
      {"size", 0, any_type},
      {"literal", 0, any_type},
      {"cast", 1, any_type},
      {"neg", 1, number_types},
      {"abs", 1, number_types},
      {"sign", 1, number_types},
      {"not", 1, bit_types},
      {"ceil", 1, float_types},
      {"floor", 1, float_types},
      {"round_even", 1, float_types},
      {"sqrt", 1, float_types},
      {"exp", 1, float_types},
      {"expm1", 1, float_types},
      {"log", 1, float_types},
      {"log1p", 1, float_types},
      {"sin", 1, float_types},
      {"cos", 1, float_types},
      {"tan", 1, float_types},
      {"tanh", 1, float_types},
      {"erf", 1, float_types},
      {"sigmoid", 1, float_types},
      {"gelu", 1, float_types},
      {"add", 2, number_types},
      {"sub", 2, number_types},
      {"mul", 2, number_types},
      {"div", 2, number_types},
      {"rem", 2, number_types},
      {"pow", 2, number_types},
      {"min", 2, any_type},
      {"max", 2, any_type},
      {"and", 2, bit_types},
      {"or", 2, bit_types},
      {"xor", 2, bit_types},
      {"shift_left", 2, integer_types},
      {"shift_right", 2, integer_types},
      {"equal", 2, any_type},
      {"not_equal", 2, any_type},
      {"less", 2, any_type},
      {"less_equal", 2, any_type},
      {"select", 3, any_type},
      {"scale", 3, {int32}},
      {"scale_twice", 3, {int32}},
  });
  static_assert(table.size() == static_cast<size_t>(ScalarOp::scale_twice) + 1);
  return table[static_cast<size_t>(op)];
}

int Expression::apply(ScalarOp op, int a, int b, int c) {
  const DataType type = is_comparison(op) ? boolean : instructions_.at(op == ScalarOp::select ? b : a).type;
  return append({op, type, {a, b, c}});
}

int Expression::append(const Instruction& instruction) {
  const std::span<const int> reads = instruction.reads();
  for (size_t position = 0; position < reads.size(); ++position) {
    ensure(reads[position] >= 0 && reads[position] < length(), "an instruction reads earlier ones");
    const DataType type = instructions_[reads[position]].type;
    const bool is_condition = instruction.op == ScalarOp::select && position == 0;
    if (is_condition ? type != boolean
                     : type != instructions_.at(reads.back()).type || !info(instruction.op).types.contains(type)) {
      fail(ErrorKind::internal, "internal error: argument {} of {} is {}", position, info(instruction.op).name, type);
    }
  }
  instructions_.push_back(instruction);
  return length() - 1;
}

bool Expression::contains(ScalarOp op) const { return std::ranges::count(instructions_, op, &Instruction::op) > 0; }

std::string print(const Expression& expression) {
  std::vector<int> uses(expression.length());
  for (const Instruction& instruction : expression.instructions()) {
    for (const int read : instruction.reads()) ++uses[read];
  }
  std::string named;
  std::vector<std::string> texts;
  for (const Instruction& instruction : expression.instructions()) {
    std::vector<std::string> arguments;
    for (const int read : instruction.reads()) arguments.push_back(texts[read]);
    const std::string_view name =
        instruction.op == ScalarOp::cast ? to_string(instruction.type) : info(instruction.op).name;
    std::string text = format("{}({})", name, join(arguments, ", "));
    if (instruction.op == ScalarOp::operand) text = format("x{}", instruction.arguments[0]);
    if (instruction.op == ScalarOp::index) text = format("d{}", instruction.arguments[0]);
    if (instruction.op == ScalarOp::size) text = format("size({})", symbol(instruction.size));
    if (instruction.op == ScalarOp::literal) {
      text = to_string(instruction.literal);
      if (instruction.type != float32) text += format(":{}", instruction.type);
    }
    if (uses[texts.size()] > 1 && !arguments.empty()) {
      named += format("t{} = {}; ", texts.size(), text);
      text = format("t{}", texts.size());
    }
    texts.push_back(std::move(text));
  }
  return named + texts.back();
}

}  // namespace weft::ir
