#include "backends/gpu/narrowing.h"

#include <algorithm>

namespace weft::gpu {
namespace {

using ir::Value;

bool only_moves(Value value) { return value.as<ir::View>() != nullptr || value.as<ir::Reshape>() != nullptr; }

// Whether a map does nothing with one of its operands but cast it to `type`.
bool only_casts(Value map, Value operand, DataType type) {
  const ir::Expression& code = map.as<ir::Map>()->expression;
  const auto is_operand = [&](int number) {
    return code[number].op == ScalarOp::operand && map.operand(code[number].arguments[0]) == operand;
  };
  return !is_operand(code.length() - 1) &&
         std::ranges::all_of(code.instructions(), [&](const ir::Instruction& instruction) {
           return (instruction.op == ScalarOp::cast && instruction.type == type) ||
                  std::ranges::none_of(instruction.reads(), is_operand);
         });
}

}  // namespace

Narrowing::Narrowing(const ir::Graph& graph, const ir::Uses& uses, Precision precision, Rounding rounding)
    : uses_(uses), precision_(precision), rounding_(rounding) {
  for (const ir::Node* node : graph.schedule()) {
    for (const Value operand : node->operands) {
      if (operand) last_readers_.set(operand, Value(*node));
    }
  }
}

bool Narrowing::may_round(Value value) const {
  return precision_ != Precision::strict && value.node().sensitivity != ir::Sensitivity::direct;
}

DataType Narrowing::declared_type(Value value) const {
  if (rounding_ == Rounding::none || value.type() != float32 || value.is_constant() || !may_round(value))
    return value.type();
  while (value.node().declared_type == float32 && only_moves(value)) value = value.operand(0);
  return value.node().declared_type;
}

DataType Narrowing::stored_type(Value value, const Formula& formula) const {
  return formula.exact_type() != formula.type() ? formula.exact_type() : declared_type(value);
}

// Whether the model has it as that narrow float: it is declared so, or is only moved before it is cast.
bool Narrowing::is_rounded_to(Value value, DataType type) const {
  for (; value.node().declared_type != type; value = last_readers_.at(value)) {
    const Value reader = uses_.is_single(value) ? last_readers_.at(value) : Value();
    if (!reader) return false;
    if (reader.as<ir::Map>() != nullptr) return only_casts(reader, value, type);
    if (!only_moves(reader)) return false;
  }
  return true;
}

std::optional<DataType> Narrowing::by_precision() const {
  return precision_ == Precision::bf16 ? std::optional(bfloat16) : std::nullopt;
}

std::optional<DataType> Narrowing::for_matmul(const Formula& left, const Formula& right) {
  const DataType type = left.exact_type();
  return is_narrow_float(type) && right.exact_type() == type ? std::optional(type) : std::nullopt;
}

// With such scales the model's weights are float16.
std::optional<DataType> Narrowing::for_codes(const Formula& activations, const Formula& scales) const {
  return for_matmul(activations, scales) == float16 ? float16 : by_precision();
}

// Its weights are rounded too, which only a narrow result can hide.
std::optional<DataType> Narrowing::for_attention(Value result, const Formula& query, const Formula& key,
                                                 const Formula& value) const {
  const std::optional<DataType> type = for_matmul(query, key);
  return type == value.exact_type() && may_round(result) && is_rounded_to(result, value.exact_type()) ? type
                                                                                                      : by_precision();
}

}  // namespace weft::gpu
