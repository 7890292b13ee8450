#include "backends/cpu/compile/narrow_contract.h"

#include <algorithm>

#include "ir/build.h"

namespace weft::cpu {
namespace {

using ir::Value;

// Whether it is a NarrowContract, or a map that will finish one.
bool holds_sums(Value value) {
  const auto is_sums = [](Value other) { return other.as<NarrowContract>() != nullptr; };
  return is_sums(value) || (value.as<ir::Map>() != nullptr && std::ranges::any_of(value.node().operands, is_sums));
}

Value delay_reshape(Value value, const ir::Uses& uses) {
  const auto* map = value.as<ir::Map>();
  if (map == nullptr) return {};
  for (const Value reshaped : value.node().operands) {
    if (reshaped.as<ir::Reshape>() == nullptr) continue;
    const Value sums = reshaped.operand(0);
    if (!holds_sums(sums) || !uses.is_single(reshaped) || !uses.is_single(sums)) continue;
    if (map->expression.contains(ir::ScalarOp::index)) return {};
    std::vector<Value> operands;
    for (const Value other : value.node().operands) {
      operands.push_back(other == reshaped ? sums : reshape(other, sums.shape()));
    }
    return reshape(ir::apply(ir::Map{map->expression, sums.shape()}, std::move(operands)), value.shape());
  }
  return {};
}

const ir::Contract& contract_of(const void* options) { return static_cast<const NarrowContract*>(options)->contract; }

}  // namespace

constinit const ir::Definition NarrowContract::definition{
    "narrow_contract",
    [](const void* options, ir::Operands operands) {
      return std::vector<ir::TensorType>{
          {operands[0].type() == bfloat16 ? float32 : int32, contract_of(options).loops.result_shape()}};
    },
    nullptr, [](const void* options) { return ir::Contract::definition.print(&contract_of(options)); }};

bool finish_different_sums(Value a, Value b) { return holds_sums(a) && holds_sums(b); }

bool would_widen_finish(Value outer, Value inner) {
  const bool widens = element_size(inner.type()) == 1 && element_size(outer.type()) > 1;
  return holds_sums(inner) && (widens || holds_sums(outer));
}

const ir::Rule delay_reshapes{"delay_reshapes", delay_reshape};

}  // namespace weft::cpu
