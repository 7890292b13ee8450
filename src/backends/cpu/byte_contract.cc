#include "backends/cpu/byte_contract.h"

#include <algorithm>

#include "backends/cpu/contract_loops.h"
#include "ir/build.h"
#include "rewrites/maps.h"

namespace weft::cpu {
namespace {

using ir::Value;

// One operand of the contraction: bytes - zero.
struct Factor {
  Value bytes;
  int64_t number = 0;  // The zero point, or what is added to its tensor.
  Value zero{};        // int32, or absent.
  ir::IndexMap zero_map{};

  bool has_zero() const { return zero || number != 0; }
  bool has_one_zero() const {
    return std::ranges::all_of(zero_map, [](const ir::IndexExpr& index) { return index.terms.empty(); });
  }
  // For each index in `shape`, which `map` takes to the factor's.
  ir::MapOperand zero_at(const ir::IndexMap& map, const ir::Shape& shape) const {
    const Scalar offset = Scalar::from_integer(int32, number);
    if (!zero) return offset;
    return ir::view(number != 0 ? zero + offset : zero, compose(zero_map, map), shape);
  }
};

// The bytes that `value` widens, if it does nothing else.
Value bytes_under(Value value) {
  const auto* map = value.as<ir::Map>();
  const bool is_cast = map != nullptr && map->expression.length() == 2 && map->expression[1].op == ScalarOp::cast &&
                       map->expression[0].op == ScalarOp::operand;
  return is_cast && TypeSet{int8, uint8}.contains(value.operand(0).type()) ? value.operand(0) : Value();
}

// Files give symmetric weights a zero point for each channel, all the same.
std::optional<int64_t> common_element(Value bytes) {
  while (bytes.as<ir::Reshape>() != nullptr || (bytes.as<ir::View>() != nullptr && !bytes.as<ir::View>()->padding))
    bytes = bytes.operand(0);
  const auto* literal = bytes.as<ir::Literal>();
  if (literal == nullptr) return std::nullopt;
  const std::span<const std::byte> data = literal->data.bytes();
  if (data.empty() || std::ranges::count(data, data[0]) != std::ssize(data)) return std::nullopt;
  return literal->data.element(0).integer();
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
  const std::optional<int64_t> number = common_element(stored);
  return number ? Factor{bytes, *number} : factor;
}

// Flipping the top bit adds 128 to an int8, or takes it from a uint8.
Factor stored_as(Factor factor, DataType type) {
  if (factor.bytes.type() == type) return factor;
  factor.bytes = map(ScalarOp::bit_xor, {cast(factor.bytes, type), Scalar::from_integer(uint8, 128).cast(type)});
  factor.number += type == uint8 ? 128 : -128;
  return factor;
}

Value padded_with_zero(const Factor& factor, const ir::View& view) {
  const DataType type = factor.bytes.type();
  if (!factor.zero) return ir::view(factor.bytes, view.map, view.shape, Scalar::from_integer(type, factor.number));
  // A view's padding is a number, and this one is known only when the graph runs.
  const auto zero = [&](const ir::Shape& shape) { return cast(factor.zero_at({}, shape).value(), type); };
  const Value centred = factor.bytes - zero(factor.bytes.shape());
  return ir::view(centred, view.map, view.shape, Scalar::from_integer(type, 0)) + zero(view.shape);
}

// A reshape as an indexing map, if it only adds or removes axes of size 1.
std::optional<ir::IndexMap> map_of_reshape(const ir::Shape& from, const ir::Shape& to) {
  ir::IndexMap map(from.size(), ir::fixed_index(0));
  int loop = 0;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (same(from[axis], 1)) continue;
    while (loop < std::ssize(to) && same(to[loop], 1)) ++loop;
    if (loop == std::ssize(to) || !same(to[loop], from[axis])) return std::nullopt;
    map[axis] = ir::loop(loop++);
  }
  return map;
}

std::optional<Factor> read_factor(Value value, DataType type, int depth = 8) {
  const auto* view = value.as<ir::View>();
  if (view == nullptr && value.as<ir::Reshape>() == nullptr) {
    const Value bytes = bytes_under(value);
    const std::optional<Factor> factor = bytes ? Factor{bytes} : read_difference(value);
    return factor ? std::optional(stored_as(*factor, type)) : std::nullopt;
  }
  std::optional<Factor> factor = depth > 0 ? read_factor(value.operand(0), type, depth - 1) : std::nullopt;
  if (!factor) return std::nullopt;
  if (view != nullptr && view->padding) {
    if (!factor->has_one_zero() || view->padding->integer() != 0) return std::nullopt;
    factor->bytes = padded_with_zero(*factor, *view);
    return factor;
  }
  const std::optional<ir::IndexMap> map =
      view != nullptr ? view->map : map_of_reshape(value.operand(0).shape(), value.shape());
  if (!map && !factor->has_one_zero()) return std::nullopt;
  if (map) factor->zero_map = compose(factor->zero_map, *map);
  factor->bytes =
      view != nullptr ? ir::view(factor->bytes, *map, value.shape()) : reshape(factor->bytes, value.shape());
  return factor;
}

// The sum over the reduced loops, for each result. It is computed once for all that `map` does not tell apart.
Value totals(Value operand, const ir::IndexMap& map, const ir::Loops& loops) {
  ir::Reduce reduce{.combiner = ir::Combiner::sum};
  ir::IndexMap renumbered(loops.count(), ir::fixed_index(0));
  std::vector<int> kept;
  for (int loop = 0; loop < loops.count(); ++loop) {
    if (loop < loops.rank && !mentions(map, loop)) continue;
    if (loop < loops.rank) kept.push_back(loop);
    renumbered[loop] = ir::loop(reduce.loops.count());
    reduce.loops.sizes.push_back(loops.sizes[loop]);
  }
  reduce.loops.rank = static_cast<int>(kept.size());
  reduce.map = compose(map, renumbered);
  return ir::view(ir::apply(std::move(reduce), {operand}), ir::loop_map(kept), loops.result_shape());
}

Value contract_bytes_of(Value value, const ir::Uses&) {
  const auto* contract = value.as<ir::Contract>();
  if (contract == nullptr || value.type() != int32) return {};
  const std::optional<Factor> a = read_factor(value.operand(0), uint8);
  const std::optional<Factor> b = read_factor(value.operand(1), int8);
  if (!a || !b) return {};
  const auto& [loops, lhs, rhs] = *contract;
  ir::IndexMap first_term = ir::identity_map(loops.count());
  for (int loop = loops.rank; loop < loops.count(); ++loop) {
    first_term[loop] = ir::fixed_index(0);
    if (same(loops.sizes[loop], 1)) continue;
    if (mentions(compose(a->zero_map, lhs), loop) || mentions(compose(b->zero_map, rhs), loop)) return {};
  }
  Value sums = ir::apply(ByteContract{*contract}, {a->bytes, b->bytes});
  // A zero point that is one number multiplies the totals before they are spread over the result.
  const auto correct = [&](const Factor& factor, const ir::IndexMap& map, Value spread) {
    const auto* view = spread.as<ir::View>();
    if (view == nullptr || !factor.has_one_zero())
      return sums - spread * factor.zero_at(compose(map, first_term), value.shape());
    const Value compact = spread.operand(0);
    return sums - ir::view(compact * factor.zero_at({}, compact.shape()), view->map, view->shape);
  };
  if (a->has_zero()) sums = correct(*a, lhs, totals(value.operand(1), rhs, loops));
  if (b->has_zero()) sums = correct(*b, rhs, totals(cast(a->bytes, int32), lhs, loops));
  return sums;
}

// Whether it is a ByteContract, or a map that will finish one.
bool holds_sums(Value value) {
  const auto is_sums = [](Value other) { return other.as<ByteContract>() != nullptr; };
  return is_sums(value) || (value.as<ir::Map>() != nullptr && std::ranges::any_of(value.node().operands, is_sums));
}

Value delay_reshape(Value value, const ir::Uses& uses) {
  const auto* map = value.as<ir::Map>();
  if (map == nullptr) return {};
  for (const Value reshaped : value.node().operands) {
    if (reshaped.as<ir::Reshape>() == nullptr) continue;
    const Value sums = reshaped.operand(0);
    if (!holds_sums(sums) || !uses.is_single(reshaped) || !uses.is_single(sums)) continue;
    if (map->expression.contains(ScalarOp::index)) return {};
    std::vector<Value> operands;
    for (const Value other : value.node().operands) {
      operands.push_back(other == reshaped ? sums : reshape(other, sums.shape()));
    }
    return reshape(ir::apply(ir::Map{map->expression, sums.shape()}, std::move(operands)), value.shape());
  }
  return {};
}

const ir::Contract& unerase(const void* options) { return static_cast<const ByteContract*>(options)->contract; }

}  // namespace

constinit const ir::Definition ByteContract::definition{
    "byte_contract",
    [](const void* options, ir::Operands) {
      return std::vector<ir::TensorType>{{int32, unerase(options).loops.result_shape()}};
    },
    nullptr, [](const void* options) { return ir::Contract::definition.print(&unerase(options)); }};

const ir::Rule contract_bytes{"contract_bytes", contract_bytes_of};
const ir::Rule delay_reshapes{"delay_reshapes", delay_reshape};

}  // namespace weft::cpu
