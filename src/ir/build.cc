#include "ir/build.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "ir/tape.h"

namespace weft::ir {
namespace {

Value leaf_map(Graph& graph, const Instruction& leaf, Shape shape) {
  Expression expression;
  expression.append(leaf);
  return Value(graph.add(Map{std::move(expression), std::move(shape)}, {}));
}

// The order of the questions matters: a dynamic size is compared with 1 only if it is not simply equal to the other.
std::optional<Dim> broadcast_sizes(Dim a, Dim b) {
  if (same(a, 1)) return b;
  if (same(b, 1)) return a;
  // While both are unknown, either may turn out to be 1.
  if (Tape::is_provisional(a) && Tape::is_provisional(b) && !same(a, b)) return select(a == 1, b, a);
  if ((a == b).holds()) return a.is_static() ? a : b;
  if (a == 1) return b;
  if (b == 1) return a;
  return std::nullopt;
}

}  // namespace

Value literal(Graph& graph, Constant data) { return Value(graph.add(Literal{std::move(data)}, {})); }

Value fill(Graph& graph, Scalar value, Shape shape) {
  return leaf_map(graph, {.type = value.type(), .literal = value}, std::move(shape));
}

Value iota(Graph& graph, Shape shape, int axis) {
  return leaf_map(graph, {ScalarOp::index, int64, {axis}}, std::move(shape));
}

Value size_value(Graph& graph, Dim size) {
  if (size.is_static()) return fill(graph, Scalar::from_integer(int64, size.example()), {});
  return leaf_map(graph, {.op = ScalarOp::size, .type = int64, .size = size}, {});
}

Value view(Value source, IndexMap map, Shape shape, std::optional<Scalar> padding) {
  const std::optional<std::vector<int>> order = as_permutation(map, static_cast<int>(shape.size()));
  if (order && std::ranges::is_sorted(*order) && same(shape, source.shape())) return source;
  return ir::apply(View{std::move(map), std::move(shape), padding}, {source});
}

Value reshape(Value source, Shape shape) {
  return same(shape, source.shape()) ? source : ir::apply(Reshape{std::move(shape)}, {source});
}

Value transpose(Value source, const std::vector<int>& permutation) {
  IndexMap map(source.rank());
  Shape shape;
  for (const int axis : permutation) {
    map[axis] = loop(static_cast<int>(shape.size()));
    shape.push_back(source.size(axis));
  }
  return view(source, std::move(map), std::move(shape));
}

Value slice(Value source, int axis, Dim start, Dim count, int64_t step) {
  IndexMap map = identity_map(source.rank());
  map[axis] = loop(axis) * (same(count, 1) ? 1 : step) + fixed_index(start);
  Shape shape = source.shape();
  shape[axis] = count;
  return view(source, std::move(map), std::move(shape));
}

Value take(Value source, int axis, Dim position) {
  IndexMap map = identity_map(source.rank() - 1);
  map.insert(map.begin() + axis, fixed_index(position));
  Shape shape = source.shape();
  shape.erase(shape.begin() + axis);
  return view(source, std::move(map), std::move(shape));
}

Value pad(Value source, const Shape& before, const Shape& after, Scalar value) {
  IndexMap map;
  Shape shape;
  for (int axis = 0; axis < source.rank(); ++axis) {
    map.push_back(loop(axis) + fixed_index(-before[axis]));
    shape.push_back(source.size(axis) + (before[axis] + after[axis]));
  }
  return view(source, std::move(map), std::move(shape), value);
}

Value broadcast(Value source, Shape shape, const std::vector<int>& axes) {
  IndexMap map;
  for (int axis = 0; axis < source.rank(); ++axis) {
    const Dim from = source.size(axis);
    const Dim to = shape[axes[axis]];
    const bool stretches = same(from, 1) ? !same(to, 1) : static_cast<bool>(from != to);
    ensure(!stretches || (from == 1).holds(), "only an axis of size 1 is stretched");
    map.push_back(stretches ? fixed_index(0) : loop(axes[axis]));
  }
  return view(source, std::move(map), std::move(shape));
}

Value broadcast(Value source, Shape shape) {
  ensure(source.rank() <= std::ssize(shape), "broadcasting does not lower the rank");
  std::vector<int> axes(source.rank());
  std::iota(axes.begin(), axes.end(), static_cast<int>(shape.size()) - source.rank());
  return broadcast(source, std::move(shape), axes);
}

Value concat(std::vector<Value> parts, int axis) {
  return parts.size() == 1 ? parts[0] : ir::apply(Concat{axis}, std::move(parts));
}

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const std::optional<Dim> size = broadcast_sizes(a[a.size() - back], b[b.size() - back]);
    if (!size) return std::nullopt;
    result[result.size() - back] = *size;
  }
  return result;
}

Value map(ScalarOp op, const std::vector<MapOperand>& operands) {
  ensure(std::ssize(operands) == info(op).arity, "a scalar operation is given all its operands");
  Shape shape;
  DataType type = float32;
  for (size_t position = 0; position < operands.size(); ++position) {
    const Value tensor = operands[position].value();
    if (tensor) {
      std::optional<Shape> wider = broadcast_shapes(shape, tensor.shape());
      ensure(wider.has_value(), "the operands of a map broadcast");
      shape = std::move(*wider);
    }
    // A choice between two numbers has the type of the last.
    if (tensor) type = op == ScalarOp::select && position == 0 ? operands[2].number().type() : tensor.type();
  }
  Expression expression;
  std::vector<Value> tensors;
  std::array<int, 3> arguments{};
  for (size_t position = 0; position < operands.size(); ++position) {
    if (const Value tensor = operands[position].value()) {
      arguments[position] = expression.operand(static_cast<int>(tensors.size()), tensor.type());
      tensors.push_back(broadcast(tensor, shape));
    } else {
      arguments[position] = expression.literal(operands[position].number().cast(type));
    }
  }
  expression.apply(op, arguments[0], arguments[1], arguments[2]);
  return ir::apply(Map{std::move(expression), std::move(shape)}, std::move(tensors));
}

Value cast(Value operand, DataType type) {
  if (operand.type() == type) return operand;
  Expression expression;
  expression.cast(expression.operand(0, operand.type()), type);
  return ir::apply(Map{std::move(expression), operand.shape()}, {operand});
}

Value contract(Value a, std::string_view a_axes, Value b, std::string_view b_axes, std::string_view result) {
  std::string letters(result);
  Contract contract{.loops = {Shape(result.size()), static_cast<int>(result.size())}};
  const auto map_of = [&](Value operand, std::string_view axes) {
    ensure(std::ssize(axes) == operand.rank(), "there is a letter for each axis");
    IndexMap map;
    for (int axis = 0; axis < operand.rank(); ++axis) {
      if (letters.find(axes[axis]) == std::string::npos) letters += axes[axis];
      const size_t index = letters.find(axes[axis]);
      contract.loops.sizes.resize(letters.size());
      contract.loops.sizes[index] = operand.size(axis);
      map.push_back(loop(static_cast<int>(index)));
    }
    return map;
  };
  contract.lhs = map_of(a, a_axes);
  contract.rhs = map_of(b, b_axes);
  return ir::apply(std::move(contract), {a, b});
}

Value reduce(Combiner combiner, Value source, const std::vector<int>& axes, bool gives_index) {
  if (axes.empty() && !gives_index) return source;
  Reduce reduce{combiner, Loops{{}, source.rank() - static_cast<int>(axes.size())}, IndexMap(source.rank()),
                gives_index};
  for (const bool reduced : {false, true}) {
    for (int axis = 0; axis < source.rank(); ++axis) {
      if ((std::ranges::count(axes, axis) > 0) != reduced) continue;
      reduce.map[axis] = loop(reduce.loops.count());
      reduce.loops.sizes.push_back(source.size(axis));
    }
  }
  return ir::apply(std::move(reduce), {source});
}

}  // namespace weft::ir
