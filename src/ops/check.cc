#include "ops/check.h"

#include <algorithm>

#include "ir/build.h"

namespace weft::ops {
namespace {

std::string to_text(RankRange ranks) {
  return ranks.min == ranks.max ? std::to_string(ranks.min) : format("from {} to {}", ranks.min, ranks.max);
}

}  // namespace

std::string to_string(const Argument& argument) { return format("{} ({})", argument.name, argument.tensor_type()); }

void check_axis(const Argument& operand, int axis) {
  check(axis >= 0 && axis < operand.rank(), "{} has no axis {}", operand, axis);
}

void check_axes(const Argument& operand, const Axes& axes, std::string_view option) {
  for (const int axis : axes) {
    check_axis(operand, axis);
    check(std::ranges::count(axes, axis) == 1, "{} is {}, which repeats axis {}", option, axes, axis);
  }
}

void check_shape(const Argument& operand, const Shape& expected) {
  if (operand) check(equal(operand.shape(), expected), "{} must have the shape {}", operand, expected);
}

void check_stretches(const Argument& operand, const Shape& shape) {
  const int first = static_cast<int>(shape.size()) - operand.rank();
  check(first >= 0, "{} has too many axes to broadcast to {}", operand, shape);
  for (int axis = 0; axis < operand.rank(); ++axis) {
    const Dim size = operand.size(axis);
    const bool fits = same(size, 1) || (size == shape[first + axis]).holds() || (size == 1).holds();
    check(fits, "{} does not broadcast to {}", operand, shape);
  }
}

Shape check_broadcast(std::initializer_list<Argument> operands) {
  Shape shape;
  std::vector<Argument> seen;
  for (const Argument& operand : operands) {
    if (!operand) continue;
    std::optional<Shape> wider = ir::broadcast_shapes(shape, operand.shape());
    if (!wider) fail(ErrorKind::invalid_argument, "{} does not broadcast with {}", operand, join(seen, " and "));
    shape = std::move(*wider);
    seen.push_back(operand);
  }
  return shape;
}

void check_list(std::string_view option, const Shape& list, size_t length, int64_t least) {
  check(list.size() == length, "{} is {}, but must have length {}", option, list, length);
  for (const Dim entry : list)
    check(entry >= least, "{} is {}, but each entry must be {} or more", option, list, least);
}

std::vector<Argument> check_signature(const Signature& signature, Operands operands, Rules rules) {
  const std::span<const Parameter> parameters = signature.operands();
  const bool repeats = parameters.back().presence == Presence::repeated;
  check(repeats || operands.size() <= parameters.size(), "there are {} operands, but it takes at most {}",
        operands.size(), parameters.size());
  std::vector<Argument> arguments;
  for (size_t position = 0; position < std::max(operands.size(), parameters.size()); ++position) {
    const Parameter& parameter = parameters[std::min(position, parameters.size() - 1)];
    arguments.push_back({position < operands.size() ? operands[position] : Value(), parameter.name});
    const Argument& operand = arguments.back();
    if (!operand) {
      check(parameter.presence == Presence::optional, "the operand {} is missing", parameter.name);
      continue;
    }
    const std::string_view same_as = position < parameters.size() ? parameter.types.same_as : parameter.name;
    if (same_as.empty()) {
      const TypeSet types = rules == Rules::ir ? parameter.types.ir : parameter.types.webnn;
      check(types.contains(operand.type()), "{} must be {}", operand, types);
    } else {
      const Argument& model = arguments[signature.position(same_as)];
      check(operand.type() == model.type(), "{} must have the type of {}", operand, model);
    }
    const RankRange ranks = rules == Rules::ir ? parameter.ranks.ir : parameter.ranks.webnn;
    if (!ranks.contains(operand.rank())) {
      fail(ErrorKind::invalid_argument, "{} has rank {}, but its rank must be {}", operand, operand.rank(),
           to_text(ranks));
    }
  }
  return arguments;
}

}  // namespace weft::ops
