// Views, gathers and scatters, as the transposes, slices and picks of rows that formats have.
#include <algorithm>
#include <map>

#include "export/basic.h"
#include "export/rules.h"
#include "ops/indexing.h"
#include "ops/lowering.h"

namespace weft::exporter {
namespace {

using ir::AxisSource;
using ir::Dim;
using ir::ScalarOp;
using ir::Shape;
using ir::Value;
using ops::Axes;

const ir::View* unpadded_view(Value value) {
  const auto* view = value.as<ir::View>();
  return view != nullptr && !view->padding ? view : nullptr;
}

// How many of the source's axes each of the view's axes moves along.
std::vector<int> count_uses(const ir::View& view) {
  std::vector<int> uses(view.shape.size());
  for (const ir::IndexExpr& index : view.map) {
    for (const ir::Term& term : index.terms) ++uses[term.loop];
  }
  return uses;
}

// An index expression's value at each position of `shape`, with size 1 on the axes that it ignores.
Value index_values(ir::Graph& graph, const ir::IndexExpr& index, const Shape& shape) {
  Value total = reshape(size_value(graph, index.offset), Shape(shape.size(), 1));
  for (const auto [loop, coefficient] : index.terms) {
    const Value steps = iota(graph, {shape[loop]}, 0) * Scalar::from_integer(int64, coefficient);
    total = total + reshape(steps, ops::splice(Shape(shape.size(), 1), loop, 1, {shape[loop]}));
  }
  return total;
}

Value as_position(Value index, Dim size) {
  const auto number = [&](Dim amount) { return size_value(index.graph(), amount); };
  if (index.type() == uint64) index = min(index, cast(number(size - 1), uint64));
  const bool may_be_negative = is_signed_integer(index.type());
  index = min(cast(index, int64), number(size - 1));
  if (!may_be_negative) return index;
  // Both ends are cut off before any arithmetic, so that a format with 32-bit integers can see that it fits.
  index = max(index, number(-size));
  return select(map(ScalarOp::less, {index, 0.0}), index + number(size), index);
}

// Any gather or scatter, as one of whole rows of a matrix. The axes that it takes whole become the columns, and the
// others are flattened into a row's index. For x of [A, B, C]:
//
//   y[i, c] = x[p[i], q[i], c]  ->  y = reshape(x, [A * B, C])[p * B + q]
class Rows {
 public:
  // Each axis of the tensor has a loop, or else positions in range, with size 1 along the loops that they ignore.
  Rows(Value tensor, const std::vector<std::optional<int>>& loops, std::vector<Value> positions, const Shape& points)
      : points_(points) {
    const auto is_column = [&](int axis) {
      const auto ignores = [&](Value position) { return !position || same(position.size(*loops[axis]), 1); };
      return loops[axis] && same(points[*loops[axis]], tensor.size(axis)) &&
             std::ranges::count(loops, loops[axis]) == 1 && std::ranges::all_of(positions, ignores);
    };
    Axes column_axes;
    Axes column_loops;
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      (is_column(axis) ? column_axes : tensor_order_).push_back(axis);
      if (is_column(axis)) column_loops.push_back(*loops[axis]);
    }
    Value index;
    for (const int axis : tensor_order_) {
      const Value position =
          loops[axis] ? index_values(tensor.graph(), ir::loop(*loops[axis]), points) : positions[axis];
      index = index ? index * ops::size_like(index, tensor.size(axis)) + position : position;
    }
    Shape row_points = points;
    for (int loop = 0; loop < std::ssize(points); ++loop) {
      if (std::ranges::count(column_loops, loop) > 0) {
        row_points[loop] = 1;
      } else {
        point_order_.push_back(loop);
      }
    }
    indices_ = reshape(broadcast(index, row_points), {product(row_points)});
    const Shape sizes{product(ops::sizes_of(tensor, tensor_order_)), product(ops::sizes_of(tensor, column_axes))};
    tensor_order_.insert(tensor_order_.end(), column_axes.begin(), column_axes.end());
    point_order_.insert(point_order_.end(), column_loops.begin(), column_loops.end());
    matrix_ = reshape(transpose(tensor, tensor_order_), sizes);
  }

  Value gather() const {
    return restored(add_basic(GatherRows{}, picked_shape(), {matrix_, indices_}), point_order_, points_);
  }

  Value scatter(Value tensor, Value updates, const std::optional<ir::Combiner>& combiner) const {
    const Value rows = reshape(transpose(updates, point_order_), picked_shape());
    return restored(add_basic(ScatterRows{combiner}, matrix_.shape(), {matrix_, indices_, rows}), tensor_order_,
                    tensor.shape());
  }

 private:
  Shape picked_shape() const { return {indices_.size(0), matrix_.size(1)}; }

  static Value restored(Value rows, const Axes& order, const Shape& shape) {
    Shape transposed;
    for (const int axis : order) transposed.push_back(shape[axis]);
    return view(reshape(rows, std::move(transposed)), ir::loop_map(order), shape);
  }

  Shape points_;
  Axes tensor_order_;
  Axes point_order_;
  Value matrix_;
  Value indices_;
};

Rows rows_of(Value tensor, const std::vector<AxisSource>& address, ir::Operands indices) {
  std::vector<std::optional<int>> loops;
  std::vector<Value> positions;
  for (const auto [kind, number] : address) {
    const bool is_loop = kind == AxisSource::Kind::loop;
    const Dim size = tensor.size(static_cast<int>(loops.size()));
    loops.push_back(is_loop ? std::optional(number) : std::nullopt);
    positions.push_back(is_loop ? Value() : as_position(unstretched(indices[number]), size));
  }
  return {tensor, loops, std::move(positions), indices[0].shape()};
}

// Unlike GatherRows, this operator needs no arithmetic on sizes.
Value as_gather_elements(const ir::Gather& gather, ir::Operands operands, const Target& target) {
  Axes indexed;
  for (int axis = 0; axis < std::ssize(gather.address); ++axis) {
    const auto [kind, number] = gather.address[axis];
    if (kind == AxisSource::Kind::indices) {
      indexed.push_back(axis);
    } else if (number != axis) {
      return {};
    }
  }
  return indexed.size() == 1 ? target.try_apply(ops::GatherElements{indexed[0]}, {operands[0], operands[1]}) : Value();
}

Value gather_view(const ir::View& view, Value source) {
  const std::vector<int> uses = count_uses(view);
  const auto slides = [](const ir::IndexExpr& index) { return index.terms.size() > 1; };
  if (std::ranges::none_of(view.map, slides) && std::ranges::all_of(uses, [](int count) { return count <= 1; }))
    return {};
  std::vector<std::optional<int>> loops;
  std::vector<Value> positions;
  for (const ir::IndexExpr& index : view.map) {
    loops.push_back(index.bare_loop());
    positions.push_back(loops.back() ? Value() : index_values(source.graph(), index, view.shape));
  }
  return Rows(source, loops, std::move(positions), view.shape).gather();
}

Value basic_reshape(Value source, Shape shape) {
  const auto* basic = source.as<Basic>();
  if (basic != nullptr && std::holds_alternative<Reshape>(basic->kind)) source = source.operand(0);
  if (same(source.shape(), shape)) return source;
  const auto* constant = source.as<ir::Literal>();
  if (constant == nullptr || !is_static(shape)) return add_basic(Reshape{}, std::move(shape), {source});
  OperandDescriptor descriptor{source.type()};
  for (const Dim size : shape) descriptor.shape.push_back(size.force());
  return literal(source.graph(), constant->data.reinterpreted(std::move(descriptor)));
}

// The elements that a view reads, on the source's own axes.
Value cut(const ir::View& view, Value source) {
  Pad pad{.value = view.padding.value_or(Scalar())};
  Slice slice;
  Reverse reverse;
  Shape padded;
  Shape counts;
  for (int axis = 0; axis < source.rank(); ++axis) {
    const ir::IndexExpr& index = view.map[axis];
    const Dim count = index.terms.empty() ? 1 : view.shape[index.terms[0].loop];
    const int64_t step = same(count, 1) ? 1 : index.terms[0].coefficient;
    const Dim reach = (count - 1) * step;
    const Dim first = step > 0 ? index.offset : index.offset + reach;
    const Dim last = step > 0 ? index.offset + reach : index.offset;
    // The tape does no algebra, so it would not see that an axis that is taken whole has no padding.
    const bool may_pad = view.padding && !(step == 1 && same(first, 0) && same(count, source.size(axis)));
    pad.before.push_back(may_pad ? max(-first, 0) : 0);
    pad.after.push_back(may_pad ? max(last + 1 - source.size(axis), 0) : 0);
    padded.push_back(source.size(axis) + (pad.before.back() + pad.after.back()));
    slice.starts.push_back(first + pad.before.back());
    slice.steps.push_back(std::abs(step));
    counts.push_back(count);
    if (step < 0) reverse.axes.push_back(axis);
  }
  if (!same(padded, source.shape())) source = add_basic(std::move(pad), padded, {source});
  if (!same(counts, padded)) source = add_basic(std::move(slice), counts, {source});
  return reverse.axes.empty() ? source : add_basic(std::move(reverse), counts, {source});
}

Value legalize_view(const ir::View& view, Value source) {
  source = cut(view, source);
  Shape compact(view.shape.size(), 1);
  std::map<int, int> axis_of_loop;
  Axes units;
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (same(source.size(axis), 1)) {
      units.push_back(axis);
    } else {
      axis_of_loop[view.map[axis].terms[0].loop] = axis;
      compact[view.map[axis].terms[0].loop] = source.size(axis);
    }
  }
  Axes order;
  for (const auto& [loop, axis] : axis_of_loop) order.push_back(axis);
  if (!std::ranges::is_sorted(order)) {
    // Axes of size 1 may go anywhere, and where the view has them they need no reshape.
    for (int loop = 0; !units.empty(); ++loop) {
      if (axis_of_loop.contains(loop)) continue;
      order.insert(order.begin() + loop, units.front());
      units.erase(units.begin());
    }
    source = add_basic(Transpose{order}, ops::sizes_of(source, order), {source});
  }
  source = basic_reshape(source, compact);
  return same(compact, view.shape) ? source : add_basic(Expand{}, view.shape, {source});
}

}  // namespace

std::optional<Axes> as_transpose(Value value) {
  const ir::View* view = unpadded_view(value);
  const std::optional<Axes> axes = view != nullptr ? as_permutation(view->map, value.rank()) : std::nullopt;
  return axes && same(ops::sizes_of(value, *axes), value.operand(0).shape()) ? axes : std::nullopt;
}

Value merge_views(Value value) {
  const ir::View* outer = unpadded_view(value);
  const ir::View* inner = outer != nullptr ? unpadded_view(value.operand(0)) : nullptr;
  return inner != nullptr ? view(value.operand(0).operand(0), compose(inner->map, outer->map), outer->shape) : Value();
}

Value sink_transpose(Value value) {
  const auto* map = value.as<ir::Map>();
  if (map == nullptr || map->expression.contains(ScalarOp::index)) return {};
  const std::vector<Value>& operands = value.node().operands;
  const auto found = std::ranges::find_if(operands, [](Value operand) { return as_transpose(operand).has_value(); });
  if (found == operands.end()) return {};
  const Axes order = *as_transpose(*found);
  std::vector<Value> moved;
  for (const Value operand : operands) {
    // Any other operand would need a transpose of its own.
    if (operand.as<ir::View>() == nullptr && operand.as<ir::Literal>() == nullptr) return {};
    moved.push_back(as_transpose(operand) == order ? operand.operand(0) : transpose(operand, order));
  }
  const Value result = ir::apply(ir::Map{map->expression, ops::sizes_of(value, order)}, std::move(moved));
  return view(result, ir::loop_map(order), value.shape());
}

Value unstretched(Value value) {
  const ir::View* view = unpadded_view(value);
  if (view == nullptr) return value;
  const std::vector<int> uses = count_uses(*view);
  Shape shape = view->shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = uses[axis] > 0 ? shape[axis] : 1;
  return same(shape, view->shape) ? value : ir::view(value.operand(0), view->map, shape);
}

Value legalize_indexing(Value value, const Target& target) {
  const ir::Operands operands = value.node().operands;
  if (const auto* gather = value.as<ir::Gather>()) {
    const Value whole = as_gather_elements(*gather, operands, target);
    return whole ? whole : rows_of(operands[0], gather->address, operands.subspan(1)).gather();
  }
  if (const auto* scatter = value.as<ir::Scatter>()) {
    return rows_of(operands[0], scatter->address, operands.subspan(2))
        .scatter(operands[0], operands[1], scatter->combiner);
  }
  const ir::View* view = unpadded_view(value);
  return view != nullptr ? gather_view(*view, operands[0]) : Value();
}

Value legalize_movement(Value value) {
  if (const auto* view = value.as<ir::View>()) return legalize_view(*view, value.operand(0));
  if (value.as<ir::Reshape>() != nullptr) return basic_reshape(value.operand(0), value.shape());
  const auto* concat = value.as<ir::Concat>();
  if (concat == nullptr) return {};
  std::vector<Value> parts = value.node().operands;
  std::erase_if(parts, [&](Value part) { return same(part.size(concat->axis), 0); });
  if (parts.size() <= 1) return parts.empty() ? value.operand(0) : parts[0];
  return add_basic(Concat{concat->axis}, value.shape(), std::move(parts));
}

}  // namespace weft::exporter
