#include "passes/bytes.h"

#include <algorithm>
#include <cmath>

#include "ir/build.h"
#include "ir/loop_roles.h"
#include "passes/byte_tables.h"
#include "passes/epilogues.h"
#include "passes/maps.h"

namespace weft::passes {
namespace {

using ir::ScalarOp;
using ir::Value;

// The expression of a map of data that does not ask for positions, and so is the same wherever its elements lie.
const ir::Expression* movable_expression(Value value) {
  const auto* map = value.as<ir::Map>();
  const bool is_movable = map != nullptr && value.depends_on_data() && !map->expression.contains(ScalarOp::index) &&
                          !map->expression.contains(ScalarOp::size);
  return is_movable ? &map->expression : nullptr;
}

bool is_quantization(Value value) {
  const ir::Expression* expression = byte_types.contains(value.type()) ? movable_expression(value) : nullptr;
  const auto rounds = [&](const ir::Instruction& each) {
    const bool truncates =
        each.op == ScalarOp::cast && each.type == int32 && is_float((*expression)[each.arguments[0]].type);
    return truncates || each.op == ScalarOp::round_even || is_scaling(each.op);
  };
  return expression != nullptr && std::ranges::any_of(expression->instructions(), rounds);
}

// (float32(bytes) - zero) * scale
bool is_dequantization(Value value) {
  const ir::Expression* expression = value.type() == float32 ? movable_expression(value) : nullptr;
  const auto is_plain = [](const ir::Instruction& instruction) {
    return instruction.reads().empty() || instruction.op == ScalarOp::cast || instruction.op == ScalarOp::sub ||
           instruction.op == ScalarOp::mul;
  };
  constexpr int longest = 7;
  return expression != nullptr && value.node().operands.size() == 1 && byte_types.contains(value.operand(0).type()) &&
         expression->length() <= longest && expression->contains(ScalarOp::mul) &&
         std::ranges::all_of(expression->instructions(), is_plain);
}

Value with_operands(Value map, std::vector<Value> operands) {
  ir::Map same_map{map.as<ir::Map>()->expression, operands[0].shape()};
  return ir::apply(std::move(same_map), std::move(operands));
}

// The instruction that reads the one operand of a map, if there is just one such.
std::optional<int> only_leaf(Value map) {
  const std::vector<ir::Instruction>& all = map.as<ir::Map>()->expression.instructions();
  if (std::ranges::count(all, ScalarOp::operand, &ir::Instruction::op) != 1) return std::nullopt;
  return static_cast<int>(std::ranges::find(all, ScalarOp::operand, &ir::Instruction::op) - all.begin());
}

std::vector<Scalar> results_of(Value map, int leaf, std::span<const Scalar> arguments) {
  const ir::Expression& expression = map.as<ir::Map>()->expression;
  return evaluate_at(expression, leaf, expression.length() - 1, arguments);
}

// A copy has one reader, and so is fused into it.
Value repeat_dequantization(Value value, const ir::Uses& uses) {
  if (value.as<ir::Map>() == nullptr) return {};
  const auto found = std::ranges::find_if(
      value.node().operands, [&](Value operand) { return is_dequantization(operand) && !uses.is_single(operand); });
  return found != value.node().operands.end() ? fuse_map(value, *found) : Value();
}

Value move_bytes(Value value) {
  const auto* view = value.as<ir::View>();
  const bool moves = view != nullptr || value.as<ir::Reshape>() != nullptr || value.as<ir::Gather>() != nullptr;
  if (!moves || !is_dequantization(value.operand(0))) return {};
  // A broadcast is cheaper after the dequantisation.
  for (int axis = 0; view != nullptr && axis < value.rank(); ++axis) {
    if (view->padding || (!mentions(view->map, axis) && !same(value.size(axis), 1))) return {};
  }
  std::vector<Value> operands = value.node().operands;
  operands[0] = operands[0].operand(0);
  return with_operands(value.operand(0), {Value(value.graph().add(value.node().operation, std::move(operands)))});
}

// `broadcast` is a view without padding, and so is its part.
Value part_of_broadcast(Value broadcast, int axis, ir::Dim start, const ir::Shape& shape) {
  ir::IndexMap shifted = ir::identity_map(broadcast.rank());
  shifted[axis].offset = start;
  return ir::view(broadcast.operand(0), compose(broadcast.as<ir::View>()->map, shifted), shape);
}

Value quantize_parts(Value value, const ir::Uses& uses) {
  const auto is_broadcast = [](Value operand) {
    return operand.as<ir::View>() != nullptr && !operand.as<ir::View>()->padding && !operand.depends_on_data();
  };
  std::vector<Value> operands = value.node().operands;
  const auto whole = std::ranges::find_if_not(operands, is_broadcast);
  if (whole == operands.end() || !std::all_of(whole + 1, operands.end(), is_broadcast)) return {};
  Value joined = *whole;
  while (joined.as<ir::Reshape>() != nullptr && uses.is_single(joined)) joined = joined.operand(0);
  const auto* concat = joined.as<ir::Concat>();
  if (concat == nullptr || !uses.is_single(joined) || byte_types.contains(joined.type())) return {};

  if (joined != *whole) {
    for (Value& operand : operands) {
      operand = &operand == &*whole ? joined : reshape_broadcast(operand, joined.shape());
      if (!operand) return {};
    }
  }
  std::vector<Value> parts;
  ir::Dim start = 0;
  for (const Value part : joined.node().operands) {
    std::vector<Value> own;
    for (const Value operand : operands) {
      if (operand == joined) {
        own.push_back(part);
      } else {
        own.push_back(is_broadcast(operand) ? part_of_broadcast(operand, concat->axis, start, part.shape())
                                            : slice(operand, concat->axis, start, part.size(concat->axis)));
      }
    }
    parts.push_back(with_operands(value, std::move(own)));
    start = start + part.size(concat->axis);
  }
  return reshape(ir::concat(std::move(parts), concat->axis), value.shape());
}

Value pad_bytes(Value value, int leaf) {
  const Value padded = value.operand(0);
  const auto* view = padded.as<ir::View>();
  if (view == nullptr || !view->padding || !is_dequantization(padded.operand(0))) return {};
  return ir::view(with_operands(value, {padded.operand(0)}), view->map, view->shape,
                  results_of(value, leaf, std::array{*view->padding})[0]);
}

// The dequantisation must keep order. A window of nothing but padding then gives the lowest byte where it gave minus
// infinity, so the two must be quantised alike.
Value pool_bytes(Value value, int leaf, const ir::Uses& uses) {
  const Value pooled = value.operand(0);
  const auto* reduce = pooled.as<ir::Reduce>();
  if (reduce == nullptr || reduce->combiner != ir::Combiner::max || reduce->gives_index || !uses.is_single(pooled))
    return {};
  const Scalar nothing = Scalar::lowest(float32);
  const auto* view = pooled.operand(0).as<ir::View>();
  if (view != nullptr && view->padding != nothing) return {};
  const Value real = view != nullptr ? pooled.operand(0).operand(0) : pooled.operand(0);
  const std::optional<int> real_leaf = is_dequantization(real) ? only_leaf(real) : std::nullopt;
  if (!real_leaf) return {};

  Value bytes = real.operand(0);
  const Scalar lowest = Scalar::lowest(bytes.type());
  std::array<Scalar, 256> rising;
  for (int step = 0; step < 256; ++step) rising[step] = Scalar::from_integer(bytes.type(), lowest.integer() + step);
  const std::vector<Scalar> reals = results_of(real, *real_leaf, rising);
  const auto fails_to_rise = [](Scalar a, Scalar b) { return !(a.real() < b.real()); };
  const std::vector<Scalar> ends = results_of(value, leaf, std::array{nothing, reals[0]});
  if (std::ranges::adjacent_find(reals, fails_to_rise) != reals.end() || ends[0] != ends[1])
    return decline(pooled, "keep_bytes", "the greatest byte might not be quantised as the greatest number is");
  if (view != nullptr) bytes = ir::view(bytes, view->map, view->shape, lowest);
  return with_operands(value, {with_operands(real, {ir::apply(*reduce, {bytes})})});
}

Value drop_requantization(Value value, int leaf) {
  if (value.operand(0).type() != value.type()) return {};
  // Most are told from the identity by a few values.
  const std::array samples{Scalar::lowest(value.type()), Scalar::from_integer(value.type(), 77)};
  if (!std::ranges::equal(results_of(value, leaf, samples), samples)) return {};
  const ir::Expression& expression = value.as<ir::Map>()->expression;
  return only_flips(tabulate(expression, leaf, expression.length() - 1), 0) ? value.operand(0) : Value();
}

Value keep_bytes_in(Value value, const ir::Uses& uses) {
  if (const Value moved = move_bytes(value)) return moved;
  if (const Value fused = repeat_dequantization(value, uses)) return fused;
  if (!is_quantization(value)) return {};
  if (const Value joined = quantize_parts(value, uses)) return joined;
  const std::optional<int> leaf = value.node().operands.size() == 1 ? only_leaf(value) : std::nullopt;
  if (!leaf) return {};
  if (const Value padded = pad_bytes(value, *leaf)) return padded;
  if (const Value pooled = pool_bytes(value, *leaf, uses)) return pooled;
  return drop_requantization(value, *leaf);
}

}  // namespace

const ir::Rule keep_bytes{"keep_bytes", keep_bytes_in};

bool crosses_quantization(Value outer, Value inner) { return is_quantization(inner) || widens_epilogue(outer, inner); }

bool spoils_quantization(Value outer, Value inner) {
  if (joins_two_epilogues(outer, inner)) return true;
  if (!is_quantization(inner)) return false;
  const std::vector<Value>& read = inner.node().operands;
  if (const auto sums = std::ranges::find_if(read, as_gemm); sums != read.end())
    return sums->type() == int32 && !byte_types.contains(outer.type());
  return std::ranges::any_of(outer.node().operands,
                             [&](Value operand) { return operand != inner && std::ranges::count(read, operand) == 0; });
}

}  // namespace weft::passes
