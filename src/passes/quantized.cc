#include "passes/quantized.h"

#include <algorithm>

#include "ir/build.h"
#include "ir/loop_roles.h"
#include "ops/conversion.h"
#include "passes/byte_tables.h"
#include "passes/canonical.h"
#include "passes/convolutions.h"
#include "passes/maps.h"
#include "passes/sensitivity.h"

namespace weft::passes {
namespace {

using ir::ScalarOp;
using ir::Value;

// Whether `map` has that loop or a later one.
bool mentions_from(const ir::IndexMap& map, int first) {
  return std::ranges::any_of(map, [&](const ir::IndexExpr& index) {
    return std::ranges::any_of(index.terms, [&](const ir::Term& term) { return term.loop >= first; });
  });
}

// `map` over the result's loops alone. Nothing if it varies along the others.
std::optional<ir::IndexMap> by_result(const ir::IndexMap& map, const ir::Loops& loops) {
  ir::IndexMap kept = ir::identity_map(loops.count());
  for (int loop = 0; loop < loops.count(); ++loop) {
    if (same(loops.sizes[loop], 1)) kept[loop] = ir::fixed_index(0);
  }
  kept = compose(map, kept);
  return mentions_from(kept, loops.rank) ? std::nullopt : std::optional(kept);
}

// One operand of the contraction: bytes - zero.
struct Factor {
  Value bytes;
  int64_t number = 0;  // The zero point, or what is added to its tensor.
  Value zero{};        // int32, or absent.
  ir::IndexMap zero_map{};

  bool has_zero() const { return zero || number != 0; }
  bool has_one_zero() const { return !mentions_from(zero_map, 0); }
  // For each index in `shape`, which `map` takes to the tensor's.
  ir::MapOperand zero_at(const ir::IndexMap& map, const ir::Shape& shape) const {
    const Scalar offset = Scalar::from_integer(int32, number);
    if (!zero) return offset;
    return ir::view(number != 0 ? zero + offset : zero, map, shape);
  }
};

Value bytes_under(Value value) {
  const Value narrow = under_cast(value);
  return narrow && byte_types.contains(narrow.type()) ? narrow : Value();
}

// The zero point must be one that the bytes could hold.
std::optional<Factor> read_difference(Value value) {
  const auto* map = value.as<ir::Map>();
  if (map == nullptr || map->expression.length() != 3 || map->expression[2].op != ScalarOp::sub) return std::nullopt;
  const ir::Instruction& left = map->expression[map->expression[2].arguments[0]];
  const ir::Instruction& right = map->expression[map->expression[2].arguments[1]];
  const Value bytes = left.op == ScalarOp::operand ? bytes_under(value.operand(left.arguments[0])) : Value();
  if (!bytes) return std::nullopt;
  if (right.op == ScalarOp::literal) {
    const int64_t number = right.literal.integer();
    return right.literal.cast(bytes.type()).integer() == number ? std::optional(Factor{bytes, number}) : std::nullopt;
  }
  if (right.op != ScalarOp::operand) return std::nullopt;
  Factor factor{bytes, 0, value.operand(right.arguments[0]), ir::identity_map(value.rank())};
  if (const auto* view = factor.zero.as<ir::View>(); view != nullptr && !view->padding) {
    factor = {bytes, 0, factor.zero.operand(0), view->map};
  }
  const Value stored = bytes_under(factor.zero);
  if (!stored || stored.type() != bytes.type()) return std::nullopt;
  const std::optional<int64_t> number = common_byte(stored);
  return number ? Factor{bytes, *number} : factor;
}

// Flipping the top bit adds 128 to an int8, or takes it from a uint8.
Value flipped(Value bytes, DataType type) {
  return map(ScalarOp::bit_xor, {cast(bytes, type), Scalar::from_integer(uint8, 128).cast(type)});
}

// The x of as_signed(x), or nothing.
Value unsigned_under(Value value) {
  const auto* map = value && value.type() == int8 ? value.as<ir::Map>() : nullptr;
  if (map == nullptr || map->expression.length() != 3 || map->expression[2].op != ScalarOp::bit_xor) return {};
  const ir::Instruction& left = map->expression[map->expression[2].arguments[0]];
  const ir::Instruction& right = map->expression[map->expression[2].arguments[1]];
  if (left.op != ScalarOp::operand || right.op != ScalarOp::literal || right.literal.integer() != -128) return {};
  const Value bytes = under_cast(value.operand(0));
  return bytes && bytes.type() == uint8 ? bytes : Value();
}

Value widen_unsigned_of(Value value, const ir::Uses&) {
  const Value bytes = value.type() == int32 ? unsigned_under(under_cast(value)) : Value();
  return bytes ? cast(bytes, int32) - 128.0 : Value();
}

Factor stored_as(Factor factor, DataType type) {
  if (factor.bytes.type() == type) return factor;
  const Value original = unsigned_under(factor.bytes);
  factor.bytes = original ? original : flipped(factor.bytes, type);
  factor.number += type == uint8 ? 128 : -128;
  return factor;
}

Value padded_with_zero(const Factor& factor, const ir::View& view) {
  const DataType type = factor.bytes.type();
  if (!factor.zero) return ir::view(factor.bytes, view.map, view.shape, Scalar::from_integer(type, factor.number));
  // A view's padding is a number, and this one is known only when the graph runs.
  const auto zero = [&](const ir::Shape& shape) { return cast(factor.zero_at(factor.zero_map, shape).value(), type); };
  const Value centred = factor.bytes - zero(factor.bytes.shape());
  return ir::view(centred, view.map, view.shape, Scalar::from_integer(type, 0)) + zero(view.shape);
}

std::optional<Factor> move_factor(Factor factor, Value step) {
  const auto* view = step.as<ir::View>();
  if (view != nullptr && view->padding) {
    if (!factor.has_one_zero() || view->padding->integer() != 0) return std::nullopt;
    factor.bytes = padded_with_zero(factor, *view);
    return factor;
  }
  const std::optional<ir::IndexMap> map = map_of_movement(step);
  if (!map && !factor.has_one_zero()) return std::nullopt;
  if (map) factor.zero_map = compose(factor.zero_map, *map);
  factor.bytes = view != nullptr ? ir::view(factor.bytes, *map, step.shape()) : reshape(factor.bytes, step.shape());
  return factor;
}

std::optional<Factor> read_factor(Value value, DataType type) {
  const auto [source, steps] = trace_movement(value);
  const Value bytes = bytes_under(source);
  std::optional<Factor> factor = bytes ? Factor{bytes} : read_difference(source);
  if (factor) factor = stored_as(*factor, type);
  for (const Value step : steps) factor = factor ? move_factor(*factor, step) : std::nullopt;
  return factor;
}

// The sum over the reduced loops, for each result. It is computed once for all that `map` does not tell apart. Bytes
// are summed by a gemm with a column of ones, which reads them and their padding where they lie.
Value totals(Value operand, const ir::IndexMap& map, const ir::Loops& loops) {
  ir::Loops own;
  ir::IndexMap renumbered(loops.count(), ir::fixed_index(0));
  std::vector<int> kept;
  for (int loop = 0; loop < loops.count(); ++loop) {
    if (loop < loops.rank && !mentions(map, loop)) continue;
    if (loop < loops.rank) kept.push_back(loop);
    renumbered[loop] = ir::loop(own.count());
    own.sizes.push_back(loops.sizes[loop]);
  }
  own.rank = static_cast<int>(kept.size());
  const ir::IndexMap own_map = compose(map, renumbered);
  const auto spread = [&](Value sums) { return ir::view(sums, ir::loop_map(kept), loops.result_shape()); };
  if (operand.type() == int32) return spread(ir::apply(ir::Reduce{ir::Combiner::sum, own, own_map}, {operand}));
  ir::Contract by_ones{own, own_map, {}, {{int32, int32}}};
  for (int loop = own.rank; loop < own.count(); ++loop) by_ones.rhs.push_back(ir::loop(loop));
  const Value ones =
      fill(operand.graph(), Scalar::from_integer(int8, 1), {loops.sizes.begin() + loops.rank, loops.sizes.end()});
  return spread(ir::apply(std::move(by_ones), {operand, ones}));
}

Value contract_bytes_of(Value value, const ir::Uses&) {
  const auto* contract = value.as<ir::Contract>();
  if (contract == nullptr || contract->types || value.type() != int32) return {};
  const std::optional<Factor> a = read_factor(value.operand(0), uint8);
  std::optional<Factor> b = read_factor(value.operand(1), int8);
  if (!a || !b) return {};
  // Its kernel multiplies int16, which leaves room for the zero point.
  if (is_depthwise(*contract)) b = Factor{cast(value.operand(1), int16)};
  const auto& [loops, lhs, rhs, types] = *contract;
  const std::optional<ir::IndexMap> a_map = by_result(compose(a->zero_map, lhs), loops);
  const std::optional<ir::IndexMap> b_map = by_result(compose(b->zero_map, rhs), loops);
  if (!a_map || !b_map) return decline(value, "contract_bytes", "a zero point varies along the summed axes");
  Value sums = ir::apply(ir::Contract{loops, lhs, rhs, {{int32, int32}}}, {a->bytes, b->bytes});
  // A zero point that is one number multiplies the totals before they are spread over the result.
  const auto correct = [&](const Factor& factor, const ir::IndexMap& map, Value spread) {
    const auto* view = spread.as<ir::View>();
    if (view == nullptr || mentions_from(map, 0)) return sums - spread * factor.zero_at(map, value.shape());
    const Value compact = spread.operand(0);
    return sums - ir::view(compact * factor.zero_at(map, compact.shape()), view->map, view->shape);
  };
  if (a->has_zero()) sums = correct(*a, *a_map, totals(value.operand(1), rhs, loops));
  if (b->has_zero()) sums = correct(*b, *b_map, totals(a->bytes, lhs, loops));
  return sums;
}

// An operand without its scale, and where its elements find that.
struct Unscaled {
  Value integers;
  Value scale;
  ir::IndexMap scale_map;
};

std::optional<Unscaled> unscale_dequantized(Value value) {
  const Value bytes = value.operand(0);
  const Value scale = value.operand(1);
  if (!byte_types.contains(bytes.type()) || scale.type() != float32) return std::nullopt;
  ir::IndexMap map;
  for (int axis = 0; axis < scale.rank(); ++axis) {
    if (!same(scale.size(axis), 1) && !same(scale.size(axis), bytes.size(axis))) return std::nullopt;
    map.push_back(same(scale.size(axis), 1) ? ir::fixed_index(0) : ir::loop(axis));
  }
  return Unscaled{cast(bytes, int32) - cast(value.operand(2), int32), scale, map};
}

// Splitting the channels into groups splits a scale for each channel too.
std::optional<Unscaled> unscale_reshaped(const Unscaled& source, const ir::Shape& shape) {
  const ir::Shape& from = source.integers.shape();
  ir::IndexMap map(from.size(), ir::fixed_index(0));
  int loop = 0;
  for (int axis = 0; axis < std::ssize(from) && mentions_from(source.scale_map, axis); ++axis) {
    for (ir::Dim covered = 1; !same(covered, from[axis]); covered = covered * shape[loop++]) {
      if (loop == std::ssize(shape) || (!same(covered, 1) && !shape[loop].is_static())) return std::nullopt;
      if (same(shape[loop], 1)) continue;
      map[axis] = (same(covered, 1) ? map[axis] : map[axis] * shape[loop].example()) + ir::loop(loop);
    }
  }
  return Unscaled{reshape(source.integers, shape), source.scale, compose(source.scale_map, map)};
}

std::optional<Unscaled> move_unscaled(const Unscaled& source, Value step) {
  const auto* view = step.as<ir::View>();
  if (view == nullptr) return unscale_reshaped(source, step.shape());
  if (view->padding && (view->padding->real() != 0 || mentions_from(source.scale_map, 0))) return std::nullopt;
  const std::optional<Scalar> padding = view->padding ? std::optional(Scalar::from_integer(int32, 0)) : std::nullopt;
  return Unscaled{ir::view(source.integers, view->map, view->shape, padding), source.scale,
                  compose(source.scale_map, view->map)};
}

std::optional<Unscaled> unscale(const Moved& moved) {
  std::optional<Unscaled> unscaled = unscale_dequantized(moved.source);
  for (const Value step : moved.steps) unscaled = unscaled ? move_unscaled(*unscaled, step) : std::nullopt;
  return unscaled;
}

Value contract_dequantized_of(Value value, const ir::Uses& uses) {
  constexpr int64_t most_terms = INT32_MAX / (255 * 255);
  const auto* contract = value.as<ir::Contract>();
  if (contract == nullptr || contract->types || value.type() != float32) return {};
  const Moved left = trace_movement(value.operand(0));
  const Moved right = trace_movement(value.operand(1));
  if (!left.source.as<ops::DequantizeLinear>() || !right.source.as<ops::DequantizeLinear>()) return {};
  const auto refuse = [&](std::string_view reason) { return decline(value, "contract_dequantized", reason); };
  if (value.node().sensitivity == ir::Sensitivity::direct) return refuse(must_round_as_written);
  const auto& [loops, lhs, rhs, types] = *contract;
  const ir::Dim terms = product(std::span(loops.sizes).subspan(loops.rank));
  if (!terms.is_static() || terms.example() >= most_terms) return refuse("its sums might overflow int32");
  const std::optional<Unscaled> a = unscale(left);
  const std::optional<Unscaled> b = a ? unscale(right) : std::nullopt;
  if (!a || !b) return refuse("an operand is not bytes with a float32 scale for the tensor or for each channel");
  const std::optional<ir::IndexMap> a_map = by_result(compose(a->scale_map, lhs), loops);
  const std::optional<ir::IndexMap> b_map = by_result(compose(b->scale_map, rhs), loops);
  if (!a_map || !b_map) return refuse("a scale varies along the summed axes");
  const Value exact = ir::apply(*contract, {a->integers, b->integers});
  const Value sums = contract_bytes_of(exact, uses);
  if (!sums) return {};
  // The scales meet before they are spread over the result.
  ir::Shape distinct(loops.rank, 1);
  for (int loop = 0; loop < loops.rank; ++loop) {
    if (mentions(*a_map, loop) || mentions(*b_map, loop)) distinct[loop] = loops.sizes[loop];
  }
  return cast(sums, float32) * (ir::view(a->scale, *a_map, distinct) * ir::view(b->scale, *b_map, distinct));
}

}  // namespace

std::pair<Value, Value> as_centred_bytes(Value value, DataType type) {
  const std::optional<Factor> factor = read_factor(value, type);
  if (!factor || !factor->has_one_zero()) return {};
  const ir::MapOperand zero = factor->zero_at(factor->zero_map, {});
  return {factor->bytes, zero.value() ? cast(zero.value(), type) : fill(value.graph(), zero.number().cast(type), {})};
}

Value as_signed(Value bytes) { return flipped(bytes, int8); }

const ir::Rule widen_unsigned{"widen_unsigned", widen_unsigned_of};
const ir::Rule contract_bytes{"contract_bytes", contract_bytes_of};
const ir::Rule contract_dequantized{"contract_dequantized", contract_dequantized_of};

}  // namespace weft::passes
