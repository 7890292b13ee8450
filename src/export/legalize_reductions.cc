// Contractions, reductions and scans, as the matmuls and the reductions over axes that formats have.
#include <algorithm>

#include "export/rules.h"
#include "ir/loop_roles.h"
#include "ops/lowering.h"
#include "ops/matrix.h"
#include "ops/reduction.h"

namespace weft::exporter {
namespace {

using ir::Combiner;
using ir::Shape;
using ir::Value;
using ops::Axes;

// Tries the operator at its operands' type, and then at each wider one. The result has the type that served.
Value try_widening(const ir::Operation& operation, const std::vector<Value>& operands, const Target& target) {
  for (std::optional<DataType> type = operands[0].type(); type; type = wider_type(*type)) {
    std::vector<Value> widened;
    for (const Value operand : operands) widened.push_back(cast(operand, *type));
    if (const Value result = target.try_apply(operation, std::move(widened))) return result;
  }
  return {};
}

// An operand of a contraction, with an axis for each group of loops.
Value grouped(Value operand, const ir::IndexMap& map, const Shape& sizes, const std::vector<Axes>& groups) {
  ir::IndexMap places(sizes.size());
  Shape unfolded;
  Shape merged;
  for (const Axes& loops : groups) {
    merged.emplace_back(1);
    for (const int loop : loops) {
      places[loop] = ir::loop(static_cast<int>(unfolded.size()));
      unfolded.push_back(sizes[loop]);
      merged.back() = merged.back() * sizes[loop];
    }
  }
  return reshape(view(operand, compose(map, places), std::move(unfolded)), std::move(merged));
}

Value legalize(const ir::Contract& contract, Value value, const Target& target) {
  const auto& [sizes, rank] = contract.loops;
  Axes batch;
  Axes rows;
  Axes columns;
  for (int loop = 0; loop < rank; ++loop) {
    (mentions(contract.rhs, loop) ? (mentions(contract.lhs, loop) ? batch : columns) : rows).push_back(loop);
  }
  const Axes reduced = ops::axis_range(rank, contract.loops.count());
  const Value a = grouped(value.operand(0), contract.lhs, sizes, {batch, rows, reduced});
  const Value b = grouped(value.operand(1), contract.rhs, sizes, {batch, reduced, columns});
  Value products = try_widening(ops::Matmul{}, {a, b}, target);
  if (!products) {
    const Shape terms{a.size(0), a.size(1), a.size(2), b.size(2)};
    products = reduce(Combiner::sum, broadcast(a, terms, {0, 1, 2}) * broadcast(b, terms, {0, 2, 3}), {2});
  }
  Axes order = batch;
  order.insert(order.end(), rows.begin(), rows.end());
  order.insert(order.end(), columns.begin(), columns.end());
  return view(reshape(cast(products, value.type()), ops::sizes_of(value, order)), ir::loop_map(order), value.shape());
}

// Combines the two halves of each row until one column is left.
Value reduce_by_halving(Combiner combiner, Value matrix) {
  const Scalar neutral = identity(combiner, matrix.type());
  for (int64_t length = matrix.size(1).force(); length != 1; length = matrix.size(1).force()) {
    const int64_t half = std::max<int64_t>((length + 1) / 2, 1);
    matrix = pad(matrix, {0, 0}, {0, 2 * half - length}, neutral);
    matrix = map(scalar_op(combiner), {slice(matrix, 1, 0, half), slice(matrix, 1, half, half)});
  }
  return matrix;
}

// The reduced axes of the source, if the others are the result's in order and there is no window.
std::optional<Axes> reduced_axes_of(const ir::Reduce& reduce, Value source) {
  Axes axes;
  int kept = 0;
  for (int axis = 0; axis < source.rank(); ++axis) {
    const std::optional<int> loop = reduce.map[axis].bare_loop();
    if (!loop || !same(reduce.loops.sizes[*loop], source.size(axis))) return std::nullopt;
    if (*loop >= reduce.loops.rank) {
      axes.push_back(axis);
    } else if (*loop != kept++) {
      return std::nullopt;
    }
  }
  return as_permutation(reduce.map, reduce.loops.count()) ? std::optional(axes) : std::nullopt;
}

Value try_reduction(Combiner combiner, Value source, const Axes& axes, const Target& target) {
  constexpr std::array kinds{ops::Reduction::sum, ops::Reduction::product, ops::Reduction::min, ops::Reduction::max};
  Value result = try_widening(ops::Reduce{kinds[static_cast<size_t>(combiner)], axes}, {source}, target);
  if (!result || result.type() == source.type()) return result;
  // The max of no int8s is -128, but in int32 it is -2^31, which the cast would wrap to 0.
  const bool may_be_empty = !(product(ops::sizes_of(source, axes)) > 0).is_certain();
  if (may_be_empty) result = map(scalar_op(combiner), {result, identity(combiner, source.type())});
  return cast(result, source.type());
}

Value legalize(const ir::Reduce& reduce, Value value, const Target& target) {
  const Value source = value.operand(0);
  if (const std::optional<Axes> axes = reduced_axes_of(reduce, source)) {
    if (axes->empty()) return source;
    if (const Value result = try_reduction(reduce.combiner, source, *axes, target)) return result;
  }
  const auto& [sizes, rank] = reduce.loops;
  const Value matrix =
      grouped(source, reduce.map, sizes, {ops::axis_range(0, rank), ops::axis_range(rank, reduce.loops.count())});
  const Value result = try_reduction(reduce.combiner, matrix, {1}, target);
  return reshape(result ? result : reduce_by_halving(reduce.combiner, matrix), value.shape());
}

Value legalize(const ir::Scan& scan, Value value, const Target& target) {
  Value totals = value.operand(0);
  if (scan.combiner == Combiner::sum) {
    const ops::CumulativeSum op{scan.axis, scan.exclusive, scan.reversed};
    if (const Value result = try_widening(op, {totals}, target)) return cast(result, value.type());
  }
  const auto shifted = [&](int64_t distance) {
    Shape before(value.rank());
    Shape after(value.rank());
    before[scan.axis] = scan.reversed ? -distance : distance;
    after[scan.axis] = -before[scan.axis];
    return pad(totals, before, after, identity(scan.combiner, value.type()));
  };
  // Hillis and Steele's scan: x[i] += x[i - d], for d = 1, 2, 4, ...
  for (int64_t distance = 1; distance < value.size(scan.axis).force(); distance *= 2) {
    totals = map(scalar_op(scan.combiner), {shifted(distance), totals});
  }
  return scan.exclusive ? shifted(1) : totals;
}

}  // namespace

Value legalize_reduction(Value value, const Target& target) {
  if (const auto* contract = value.as<ir::Contract>()) return legalize(*contract, value, target);
  if (const auto* reduce = value.as<ir::Reduce>()) return legalize(*reduce, value, target);
  if (const auto* scan = value.as<ir::Scan>()) return legalize(*scan, value, target);
  return {};
}

}  // namespace weft::exporter
