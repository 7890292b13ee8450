#include "passes/epilogues.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "ir/build.h"
#include "ir/loop_roles.h"
#include "passes/byte_tables.h"
#include "passes/convolutions.h"
#include "passes/maps.h"
#include "passes/storage_types.h"

namespace weft::passes {
namespace {

using ir::ScalarOp;
using ir::Value;

// Whether it is a contraction, or a map that will be the epilogue of one.
bool holds_sums(Value value) {
  return as_gemm(value) != nullptr ||
         (value.as<ir::Map>() != nullptr && std::ranges::any_of(value.node().operands, as_gemm));
}

// Whether a gemm would use what it reads more than once. Many dot products or a depthwise filter would be gemms of one
// column each, and one row does not repay packing a matrix on every run.
bool has_matrices(const ir::Contract& contract, Value rhs) {
  const auto has_loop = [&](bool in_lhs, bool in_rhs) {
    return std::ranges::any_of(std::views::iota(0, contract.loops.rank), [&](int loop) {
      return !same(contract.loops.sizes[loop], 1) && mentions(contract.lhs, loop) == in_lhs &&
             mentions(contract.rhs, loop) == in_rhs;
    });
  };
  const bool has_rows = has_loop(true, false);
  return has_loop(false, true) ? has_rows || rhs.is_constant() : has_rows && !has_loop(true, true);
}

// Whether `value` may differ along `axis`.
bool varies(Value value, int axis) {
  const auto* view = value.as<ir::View>();
  return !same(value.size(axis), 1) && (view == nullptr || view->padding || mentions(view->map, axis));
}

// `value` with size 1 along each axis that it only repeats.
Value without_repeats(Value value) {
  const auto* view = value.as<ir::View>();
  if (view == nullptr || view->padding) return value;
  ir::Shape shape(value.rank(), 1);
  ir::IndexMap positions(value.rank(), ir::fixed_index(0));
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (!varies(value, axis)) continue;
    shape[axis] = value.size(axis);
    positions[axis] = ir::loop(axis);
  }
  return ir::view(value.operand(0), compose(view->map, positions), shape);
}

// x op constant, in float32.
struct ConstantStep {
  ScalarOp op;
  Value x;
  Value tensor;  // The constant, unless it is `number`.
  Scalar number;

  Value constant() const { return tensor ? without_repeats(tensor) : fill(x.graph(), number, ir::Shape(x.rank(), 1)); }
};

std::optional<ConstantStep> as_constant_step(Value value) {
  const auto* map = value.as<ir::Map>();
  if (map == nullptr || value.type() != float32 || map->expression.length() != 3 ||
      map->expression[2].reads().size() != 2)
    return std::nullopt;
  const ir::Instruction& last = map->expression[2];
  for (int side = 0; side < (last.op == ScalarOp::add || last.op == ScalarOp::mul ? 2 : 1); ++side) {
    const ir::Instruction& mine = map->expression[last.arguments[side]];
    const ir::Instruction& other = map->expression[last.arguments[1 - side]];
    if (mine.op != ScalarOp::operand) continue;
    const Value x = value.operand(mine.arguments[0]);
    if (other.op == ScalarOp::literal) return ConstantStep{last.op, x, {}, other.literal};
    if (other.op != ScalarOp::operand) continue;
    // The broadcast of a constant is not one itself if its shape is dynamic.
    const Value tensor = value.operand(other.arguments[0]);
    const auto is_static = [&](int axis) { return !varies(tensor, axis) || tensor.size(axis).is_static(); };
    if ((tensor.as<ir::View>() != nullptr ? tensor.operand(0) : tensor).is_constant() &&
        std::ranges::all_of(std::views::iota(0, tensor.rank()), is_static)) {
      return ConstantStep{last.op, x, tensor, {}};
    }
  }
  return std::nullopt;
}

// The contraction that `value` comes from by a few constant steps, if nothing else reads any of them.
const ir::Contract* contraction_behind(Value value, const ir::Uses& uses) {
  constexpr int most_steps = 4;  // A scale, a bias and two bounds.
  for (int steps = 0; steps <= most_steps && uses.is_single(value); ++steps) {
    const std::optional<ConstantStep> step = as_constant_step(value);
    if (!step) return as_gemm(value);
    value = step->x;
  }
  return nullptr;
}

Value delay_reshape(Value value, const ir::Uses& uses) {
  const auto* map = value.as<ir::Map>();
  if (map == nullptr || map->expression.contains(ScalarOp::index)) return {};
  for (const Value reshaped : value.node().operands) {
    if (reshaped.as<ir::Reshape>() == nullptr || !uses.is_single(reshaped)) continue;
    const Value sums = reshaped.operand(0);
    if (!uses.is_single(sums) || (!holds_sums(sums) && contraction_behind(sums, uses) == nullptr)) continue;
    // Bytes are reshaped before they are dequantised, as keep_bytes has it.
    if (byte_types.contains(sums.type()) && !byte_types.contains(value.type())) continue;
    std::vector<Value> operands;
    for (const Value other : value.node().operands) {
      operands.push_back(other == reshaped ? sums : reshape_broadcast(other, sums.shape()));
      if (!operands.back())
        return ir::decline(value, "delay_reshapes", "an operand is broadcast along part of an axis of the sums");
    }
    return reshape(ir::apply(ir::Map{map->expression, sums.shape()}, std::move(operands)), value.shape());
  }
  return {};
}

bool is_insensitive(Value value) { return value.node().sensitivity == ir::Sensitivity::none; }

Value fold_scale(Value value, const ir::Uses& uses) {
  const std::optional<ConstantStep> outer = as_constant_step(value);
  const ir::Contract* contract = outer ? contraction_behind(outer->x, uses) : nullptr;
  if (contract == nullptr) return {};
  // A constant that differs from row to row would make the merged one as large as the result.
  const auto is_by_column = [&](const ConstantStep& step) {
    return !step.tensor || std::ranges::all_of(std::views::iota(0, value.rank()), [&](int axis) {
      return !varies(step.tensor, axis) || mentions(contract->rhs, axis);
    });
  };
  if (!is_by_column(*outer)) return {};
  if (outer->op == ScalarOp::sub)
    return outer->tensor ? outer->x + -outer->constant() : outer->x + -outer->number.real();

  const auto is_affine = [](const ConstantStep& step) { return step.op == ScalarOp::add || step.op == ScalarOp::mul; };
  const std::optional<ConstantStep> inner = as_constant_step(outer->x);
  if (!inner || !is_affine(*inner) || !is_affine(*outer) || !is_by_column(*inner)) return {};
  if (inner->op == ScalarOp::mul && outer->op == ScalarOp::add) return {};
  if (!is_insensitive(value)) return ir::decline(value, "fold_scales", "its last bit could matter further on");
  // Two numbers may be there for a reason: x + 12582912 - 12582912 rounds, and x * 1e25 * 1e25 is 0 at 0.
  const bool are_numbers = !inner->tensor && !outer->tensor;
  if (are_numbers &&
      (outer->op == ScalarOp::add || !std::isnormal(static_cast<float>(inner->number.real() * outer->number.real()))))
    return {};
  const Value first = inner->constant();
  const Value second = outer->constant();
  if (inner->op == outer->op) return map(outer->op, {inner->x, map(outer->op, {first, second})});
  return inner->x * second + first * second;
}

Value invert_divisor(Value value, const ir::Uses& uses) {
  const std::optional<ConstantStep> step = as_constant_step(value);
  if (!step || step->op != ScalarOp::div || step->tensor || !is_insensitive(value) ||
      contraction_behind(step->x, uses) == nullptr)
    return {};
  const double inverse = 1 / step->number.real();
  return std::isnormal(static_cast<float>(inverse)) ? step->x * inverse : Value();
}

}  // namespace

const ir::Contract* as_gemm(Value value) {
  if (const auto* weight_only = value.as<WeightOnlyContract>()) return &weight_only->contract;
  if (const auto* rotating = value.as<RotatingContract>()) return &rotating->contract;
  const auto* contract = value.as<ir::Contract>();
  if (contract == nullptr) return nullptr;
  return contract->types || value.type() == float32 ||
                 (value.type() == float64 && has_matrices(*contract, value.operand(1)))
             ? contract
             : nullptr;
}

Value reshape_broadcast(Value value, const ir::Shape& shape) {
  std::vector<std::pair<bool, ir::Dim>> runs;
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (same(value.size(axis), 1)) continue;
    if (runs.empty() || runs.back().first != varies(value, axis)) runs.emplace_back(varies(value, axis), 1);
    runs.back().second = runs.back().second * value.size(axis);
  }
  if (runs.empty() || (runs.size() == 1 && runs[0].first)) return reshape(value, shape);
  ir::Shape distinct(shape.size(), 1);
  size_t axis = 0;
  for (const auto& [run_varies, elements] : runs) {
    for (ir::Dim covered = 1; !same(covered, elements); covered = covered * shape[axis++]) {
      if (axis == shape.size()) return {};
      if (run_varies) distinct[axis] = shape[axis];
    }
  }
  return broadcast(reshape(without_repeats(value), distinct), shape);
}

bool joins_two_epilogues(Value outer, Value inner) {
  // In sums * sigmoid(sums), both maps belong to one epilogue.
  const auto is_other = [&](Value sums) {
    return as_gemm(sums) != nullptr && std::ranges::count(inner.node().operands, sums) == 0;
  };
  return holds_sums(inner) && std::ranges::any_of(outer.node().operands, is_other);
}

bool widens_epilogue(Value outer, Value inner) {
  const bool widens = element_size(inner.type()) == 1 && element_size(outer.type()) > 1;
  return (widens && holds_sums(inner)) || joins_two_epilogues(outer, inner);
}

const ir::Rule delay_reshapes{"delay_reshapes", delay_reshape};
const ir::Rule fold_scales{"fold_scales", fold_scale};
const ir::Rule invert_divisors{"invert_divisors", invert_divisor};

}  // namespace weft::passes
