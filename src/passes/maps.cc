#include "passes/maps.h"

#include <algorithm>
#include <cmath>

#include "eval/evaluate.h"
#include "ir/build.h"
#include "passes/canonical.h"

namespace weft::passes {
namespace {

using ir::Instruction;
using ir::ScalarOp;
using ir::Value;

// Bounds the time to fuse a long chain, since each step copies the expression.
constexpr int max_fused_length = 64;

// Writes a map from pieces of others. Equal instructions are shared, and those on literals are folded.
class MapWriter {
 public:
  int operand(Value value) {
    if (const std::optional<Scalar> number = uniform_value(value)) return literal(*number);
    if (std::ranges::count(operands_, value) == 0) operands_.push_back(value);
    const auto number = static_cast<int>(std::ranges::find(operands_, value) - operands_.begin());
    return append({ScalarOp::operand, value.type(), {number}});
  }

  // Copies the expression of `map`, with read(operand) standing for each operand.
  template <class Read>
  int splice(Value map, const Read& read) {
    std::vector<int> copies;
    for (Instruction instruction : map.as<ir::Map>()->expression.instructions()) {
      for (size_t at = 0; at < instruction.reads().size(); ++at) {
        instruction.arguments[at] = copies[instruction.arguments[at]];
      }
      const bool is_operand = instruction.op == ScalarOp::operand;
      copies.push_back(is_operand ? read(map.operand(instruction.arguments[0])) : append(instruction));
    }
    return copies.back();
  }
  int splice(Value map) {
    return splice(map, [this](Value value) { return operand(value); });
  }

  bool is_small() const {
    const auto axes = std::ranges::count(expression_.instructions(), ScalarOp::index, &Instruction::op);
    return std::ssize(operands_) + axes <= max_fused_leaves && expression_.length() <= max_fused_length;
  }

  // A map like `model`, of the instructions that `result` needs.
  Value finish(int result, Value model) const {
    std::vector<bool> needed(result + 1);
    needed[result] = true;
    for (int number = result; number >= 0; --number) {
      for (const int read : expression_[number].reads()) needed[read] = needed[read] || needed[number];
    }
    ir::Map map{{}, model.shape()};
    std::vector<Value> operands;
    std::vector<int> copies(result + 1);
    for (int number = 0; number <= result; ++number) {
      if (!needed[number]) continue;
      Instruction instruction = expression_[number];
      for (size_t at = 0; at < instruction.reads().size(); ++at) {
        instruction.arguments[at] = copies[instruction.arguments[at]];
      }
      if (instruction.op == ScalarOp::operand) {
        operands.push_back(operands_[instruction.arguments[0]]);
        instruction.arguments[0] = static_cast<int>(operands.size()) - 1;
      }
      copies[number] = map.expression.append(instruction);
    }
    return Value(model.graph().add(std::move(map), std::move(operands)));
  }

 private:
  int literal(Scalar number) { return append({.type = number.type(), .literal = number}); }

  int append(const Instruction& instruction) {
    const auto is_literal = [&](int number) { return expression_[number].op == ScalarOp::literal; };
    const std::span<const int> reads = instruction.reads();
    if (!reads.empty() && std::ranges::all_of(reads, is_literal)) {
      const auto argument = [&](size_t at) { return at < reads.size() ? expression_[reads[at]].literal : Scalar(); };
      return literal(eval::compute(instruction.op, instruction.type, argument(0), argument(1), argument(2)));
    }
    for (int number = 0; number < expression_.length(); ++number) {
      const auto& [op, type, arguments, value, size] = expression_[number];
      if (op == instruction.op && type == instruction.type && arguments == instruction.arguments &&
          value == instruction.literal && same(size, instruction.size)) {
        return number;
      }
    }
    return expression_.append(instruction);
  }

  ir::Expression expression_;
  std::vector<Value> operands_;
};

Value inline_numbers_in(Value value, const ir::Uses&) {
  const auto is_uniform = [](Value operand) { return uniform_value(operand).has_value(); };
  if (value.as<ir::Map>() == nullptr || std::ranges::none_of(value.node().operands, is_uniform)) return {};
  MapWriter writer;
  const int result = writer.splice(value);
  return writer.finish(result, value);
}

Value reduce_strength_of(Value value, const ir::Uses&) {
  const auto* map = value.as<ir::Map>();
  if (map == nullptr || map->expression.length() != 3 || !is_float(value.type())) return {};
  const Instruction& last = map->expression[2];
  if (last.reads().size() != 2 || map->expression[last.arguments[0]].op != ScalarOp::operand ||
      map->expression[last.arguments[1]].op != ScalarOp::literal) {
    return {};
  }
  const Value x = value.operand(0);
  const double number = map->expression[last.arguments[1]].literal.real();
  if (last.op == ScalarOp::pow && number == 2) return x * x;
  if (last.op == ScalarOp::pow && number == 3 && !is_narrow_float(x.type())) return x * x * x;
  int exponent = 0;
  const bool inverts_exactly = std::frexp(number, &exponent) == 0.5 && std::abs(exponent) < 14;
  return last.op == ScalarOp::div && inverts_exactly ? x * (1 / number) : Value();
}

Value fuse_maps_into(Value value, const ir::Uses& uses, KeepApart keep_apart) {
  if (value.as<ir::Map>() == nullptr) return {};
  for (const Value inner : value.node().operands) {
    if (inner.as<ir::Map>() == nullptr || !uses.is_single(inner) || (keep_apart != nullptr && keep_apart(value, inner)))
      continue;
    if (const Value fused = fuse_map(value, inner)) return fused;
  }
  return {};
}

}  // namespace

Value fuse_map(Value outer, Value inner) {
  MapWriter writer;
  const int result = writer.splice(
      outer, [&](Value operand) { return operand == inner ? writer.splice(inner) : writer.operand(operand); });
  return writer.is_small() ? writer.finish(result, outer) : Value();
}

std::optional<Scalar> uniform_value(Value value) {
  if (value.depends_on_data()) return std::nullopt;
  const Moved moved = trace_movement(value);
  if (moved.pads()) return std::nullopt;
  const auto* literal = moved.source.as<ir::Literal>();
  if (literal != nullptr && literal->data.descriptor().element_count() == 1) return literal->data.element(0);
  const auto* map = moved.source.as<ir::Map>();
  const Instruction* last = map != nullptr ? &map->expression.instructions().back() : nullptr;
  return last != nullptr && last->op == ScalarOp::literal ? std::optional(last->literal) : std::nullopt;
}

std::optional<int64_t> common_byte(Value bytes) {
  if (const std::optional<Scalar> number = uniform_value(bytes)) return number->integer();
  const Moved moved = trace_movement(bytes);
  const auto* literal = moved.source.as<ir::Literal>();
  if (literal == nullptr || moved.pads()) return std::nullopt;
  const std::span<const std::byte> data = literal->data.bytes();
  if (data.empty() || std::ranges::count(data, data[0]) != std::ssize(data)) return std::nullopt;
  return literal->data.element(0).integer();
}

Value under_cast(Value value) {
  const auto* map = value.as<ir::Map>();
  const bool is_cast = map != nullptr && map->expression.length() == 2 && map->expression[1].op == ScalarOp::cast &&
                       map->expression[0].op == ScalarOp::operand;
  return is_cast ? value.operand(0) : Value();
}

const ir::Rule inline_numbers{"inline_numbers", inline_numbers_in};
const ir::Rule reduce_strength{"reduce_strength", reduce_strength_of};
const ir::Rule fuse_maps = fuse_maps_unless(nullptr);

ir::Rule fuse_maps_unless(KeepApart keep_apart) {
  return {"fuse_maps",
          [keep_apart](Value value, const ir::Uses& uses) { return fuse_maps_into(value, uses, keep_apart); }};
}

}  // namespace weft::passes
