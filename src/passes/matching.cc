#include "passes/matching.h"

#include <algorithm>
#include <cmath>

#include "eval/evaluate.h"
#include "passes/canonical.h"

namespace weft::passes {
namespace {

using ir::ScalarOp;
using ir::Value;

// Looking further back would make a long chain quadratic.
constexpr int most_nodes_matched = 32;

// The axes whose size is not 1.
std::vector<int> long_axes(const ir::Shape& shape) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (!same(shape[axis], 1)) axes.push_back(axis);
  }
  return axes;
}

// Whether `map` reads all of `source` in its order, over loops of these sizes.
bool keeps_order(Value source, const ir::IndexMap& map, const ir::Shape& sizes) {
  return std::ranges::equal(long_axes(source.shape()), long_axes(sizes), [&](int axis, int loop) {
    return map[axis].bare_loop() == loop && same(source.size(axis), sizes[loop]);
  });
}

std::optional<Scalar> element_of(const Viewed& element, int& budget) {
  const auto [source, map] = under_views(element);
  if (--budget < 0) return std::nullopt;
  if (const auto* computed = source.as<ir::Map>()) {
    std::vector<Scalar> values;
    for (const ir::Instruction& instruction : computed->expression.instructions()) {
      const auto argument = [&](size_t at) {
        return at < instruction.reads().size() ? values[instruction.arguments[at]] : Scalar();
      };
      std::optional<Scalar> value;
      if (instruction.op == ScalarOp::operand)
        value = element_of({source.operand(instruction.arguments[0]), map}, budget);
      if (instruction.op == ScalarOp::literal) value = instruction.literal;
      if (!instruction.reads().empty())
        value = eval::compute(instruction.op, instruction.type, argument(0), argument(1), argument(2));
      if (!value) return std::nullopt;
      values.push_back(*value);
    }
    return values.back();
  }
  const auto* literal = source.as<ir::Literal>();
  if (literal != nullptr && literal->data.descriptor().element_count() == 1) return literal->data.element(0);
  if (source.as<ir::Concat>() == nullptr || source.rank() != 1 || !map[0].terms.empty()) return std::nullopt;
  ir::Dim position = map[0].offset;
  for (const Value part : source.node().operands) {
    if ((position >= 0 && position < part.size(0)).is_certain())
      return element_of({part, {ir::fixed_index(position)}}, budget);
    position = position - part.size(0);
  }
  return std::nullopt;
}

}  // namespace

bool Viewed::operator==(const Viewed& other) const {
  return source == other.source && std::ranges::equal(map, other.map, [](const auto& a, const auto& b) {
           return a.terms == b.terms && same(a.offset, b.offset);
         });
}

Viewed under_views(Viewed viewed) {
  auto& [source, map] = viewed;
  for (int depth = 0;; ++depth) {
    for (int axis = 0; axis < source.rank(); ++axis) {
      if (same(source.size(axis), 1)) map[axis] = {};
    }
    const std::optional<ir::IndexMap> inner = map_of_movement(source);
    if (!inner || depth == most_nodes_matched) return viewed;
    map = compose(*inner, map);
    source = source.operand(0);
  }
}

Value under_reshape(Value value) {
  const auto* view = value.as<ir::View>();
  const bool is_plain = view != nullptr && !view->padding && keeps_order(value.operand(0), view->map, view->shape);
  return is_plain || value.as<ir::Reshape>() != nullptr ? value.operand(0) : Value();
}

std::vector<ir::MapOperand> arguments_of(Value value, ScalarOp op) {
  const auto* map = value ? value.as<ir::Map>() : nullptr;
  if (map == nullptr || map->expression.instructions().back().op != op) return {};
  std::vector<ir::MapOperand> arguments;
  for (const int read : map->expression.instructions().back().reads()) {
    const ir::Instruction& leaf = map->expression[read];
    if (leaf.op != ScalarOp::operand && leaf.op != ScalarOp::literal) return {};
    arguments.push_back(leaf.op == ScalarOp::operand ? ir::MapOperand(value.operand(leaf.arguments[0])) : leaf.literal);
  }
  return arguments;
}

std::vector<Value> operands_of(Value value, ScalarOp op) {
  std::vector<Value> operands;
  for (const ir::MapOperand& argument : arguments_of(value, op)) {
    if (!argument.value()) return {};
    operands.push_back(argument.value());
  }
  return operands;
}

std::optional<double> number_of(ir::MapOperand operand) {
  const Value value = operand.value();
  int budget = most_nodes_matched;
  const std::optional<Scalar> number =
      value ? element_of({value, ir::identity_map(value.rank())}, budget) : operand.number();
  return number ? std::optional(number->cast(float64).real()) : std::nullopt;
}

WithNumber with_number(Value value, ScalarOp op) {
  const std::vector<ir::MapOperand> arguments = arguments_of(value, op);
  const int sides = op == ScalarOp::add || op == ScalarOp::mul ? 2 : 1;
  for (int side = 0; side < sides && !arguments.empty(); ++side) {
    if (const std::optional<double> number = number_of(arguments[1 - side])) return {arguments[side].value(), *number};
  }
  return {};
}

WithNumber with_factor(Value value) {
  WithNumber found = with_number(value, ScalarOp::div);
  found = found.value ? WithNumber{found.value, 1 / found.number} : with_number(value, ScalarOp::mul);
  return std::abs(found.number) > 0x1p-24 && std::abs(found.number) < 0x1p24 ? found : WithNumber();
}

Value repeated_along_rows(Value value) {
  if (!value || value.rank() == 0) return {};
  const auto [source, map] = under_views(value);
  return keeps_order(source, map, {value.shape().begin(), value.shape().end() - 1}) ? source : Value();
}

Value reduced_rows(Value value, ir::Combiner combiner) {
  for (int depth = 0; value && under_reshape(value) && depth < most_nodes_matched; ++depth) value = value.operand(0);
  const auto* reduce = value ? value.as<ir::Reduce>() : nullptr;
  if (reduce == nullptr || reduce->combiner != combiner || reduce->gives_index) return {};
  const Value source = value.operand(0);
  const bool is_of_rows = reduce->loops.count() == reduce->loops.rank + 1 && same(reduce->loops.sizes, source.shape());
  return is_of_rows && keeps_order(source, reduce->map, reduce->loops.sizes) ? source : Value();
}

}  // namespace weft::passes
