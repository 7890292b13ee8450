#include "backends/cpu/steps/epilogue.h"

#include <algorithm>
#include <map>

namespace weft::cpu {
namespace {

using Kind = Passage::Kind;

bool is_byte(DataType type) { return type == int8 || type == uint8; }

// Walks back from the result. Whatever is not on the way to the sums must be a leaf, or dequantise one.
class Reader {
 public:
  Reader(const Formula& formula, int sums_operand, int column)
      : formula_(formula), expression_(formula.expression), column_(column) {
    for (const ir::Instruction& instruction : expression_.instructions()) {
      const bool is_sums = instruction.op == ScalarOp::operand && instruction.arguments[0] == sums_operand;
      needs_sums_.push_back(is_sums ||
                            std::ranges::any_of(instruction.reads(), [&](int read) { return needs_sums_[read]; }));
    }
  }

  std::optional<PassagePlan> read() && {
    plan_.type = expression_.type();
    if (!needs_sums_.back() || !TypeSet{int32, float32, bfloat16, int8, uint8}.contains(plan_.type))
      return std::nullopt;
    int number = expression_.length() - 1;
    if (plan_.type == bfloat16) {
      if (expression_[number].op != ScalarOp::cast || argument(number).type != float32) return std::nullopt;
      number = expression_[number].arguments[0];
    }
    while (number >= 0 && expression_[number].op != ScalarOp::operand) number = read_stage(number);
    if (number < 0 || plan_.stages.size() > PassagePlan::max_stages) return std::nullopt;
    std::ranges::reverse(plan_.stages);
    return plan_;
  }

 private:
  static constexpr int refused = -1;

  const ir::Instruction& argument(int number, int position = 0) const {
    return expression_[expression_[number].arguments[position]];
  }
  void add(Kind kind, float low = 0, float high = 0) {
    plan_.stages.push_back({{.kind = kind, .low = low, .high = high}});
  }

  // Each gives the instruction before, or `refused`.
  int read_stage(int number) {
    const ir::Instruction& instruction = expression_[number];
    if (instruction.op == ScalarOp::cast) return read_cast(instruction);
    if (instruction.op == ScalarOp::round_even && instruction.type == float32) {
      add(Kind::round);
      return instruction.arguments[0];
    }
    if (instruction.reads().size() != 2) return refused;
    const bool commutes = instruction.op == ScalarOp::add || instruction.op == ScalarOp::mul;
    const int side = needs_sums_[instruction.arguments[0]] || !commutes ? 0 : 1;
    const int other = instruction.arguments[1 - side];
    if (needs_sums_[other]) return refused;
    if (instruction.op == ScalarOp::bit_xor) return read_flip(number);
    return read_operation(instruction, other) ? instruction.arguments[side] : refused;
  }

  int read_cast(const ir::Instruction& cast) {
    const DataType from = expression_[cast.arguments[0]].type;
    if (from == int32 && cast.type == float32) {
      add(Kind::to_float);
    } else if (from == float32 && is_byte(cast.type)) {
      cast.type == int8 ? add(Kind::to_byte, -128, 127) : add(Kind::to_byte, 0, 255);
    } else if (!is_byte(from) || cast.type != float32) {
      return refused;
    }
    return cast.arguments[0];
  }

  // uint8(x) ^ 128, of an int8, is x + 128.
  int read_flip(int number) {
    const int cast = expression_[number].arguments[0];
    if (argument(number, 1).op != ScalarOp::literal ||
        argument(number, 1).literal != Scalar::from_integer(uint8, 128) || expression_[cast].op != ScalarOp::cast ||
        argument(cast).type != int8) {
      return refused;
    }
    add(Kind::add);
    Scalar::from_real(float32, 128).store(reinterpret_cast<std::byte*>(&plan_.stages.back().number));
    return expression_[cast].arguments[0];
  }

  bool read_operation(const ir::Instruction& instruction, int other) {
    static const std::map<std::pair<ScalarOp, DataType>, Kind> kinds{
        {{ScalarOp::add, int32}, Kind::add_integer}, {{ScalarOp::sub, int32}, Kind::sub_integer},
        {{ScalarOp::add, float32}, Kind::add},       {{ScalarOp::sub, float32}, Kind::sub},
        {{ScalarOp::mul, float32}, Kind::mul},       {{ScalarOp::div, float32}, Kind::div},
        {{ScalarOp::min, float32}, Kind::min},       {{ScalarOp::max, float32}, Kind::max}};
    const auto kind = kinds.find({instruction.op, instruction.type});
    if (kind == kinds.end()) return false;
    add(kind->second);
    const ir::Instruction& leaf = expression_[other];
    if (leaf.op != ScalarOp::literal)
      return kind->second == Kind::add && leaf.op == ScalarOp::mul ? read_dequantized(other) : read_operand(leaf, true);
    leaf.literal.store(reinterpret_cast<std::byte*>(&plan_.stages.back().number));
    return true;
  }

  bool read_operand(const ir::Instruction& leaf, bool may_repeat) {
    if (leaf.op != ScalarOp::operand) return false;
    const Place& place = formula_.operands[leaf.arguments[0]];
    plan_.stages.back().operand = leaf.arguments[0];
    if (column_ >= place.rank()) return may_repeat;
    return same(place.axes[column_].stride, 1) || (may_repeat && same(place.axes[column_].stride, 0));
  }

  // (float32(bytes) - zero) * scale
  bool read_dequantized(int product) {
    const int difference = expression_[product].arguments[0];
    if (expression_[difference].op != ScalarOp::sub || argument(product, 1).op != ScalarOp::literal ||
        argument(difference).op != ScalarOp::cast || argument(difference, 1).op != ScalarOp::literal) {
      return false;
    }
    const ir::Instruction& bytes = argument(expression_[difference].arguments[0]);
    const int32_t flip = bytes.type == int8 ? 128 : 0;
    const double zero = argument(difference, 1).literal.real() + flip;
    plan_.stages.back().stage = {.kind = Kind::add_bytes,
                                 .factor = static_cast<float>(argument(product, 1).literal.real()),
                                 .term = static_cast<float>(zero),
                                 .flip = flip};
    return is_byte(bytes.type) && plan_.stages.back().stage.term == zero && read_operand(bytes, false);
  }

  const Formula& formula_;
  const ir::Expression& expression_;
  int column_;
  std::vector<bool> needs_sums_;  // For each instruction.
  PassagePlan plan_;
};

}  // namespace

std::optional<PassagePlan> plan_passage(const Formula& formula, int sums_operand, int column) {
  return Reader(formula, sums_operand, column).read();
}

}  // namespace weft::cpu
