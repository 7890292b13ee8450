// Refusing invalid calls. ir::Graph::add puts the operator's name and label before each message.
// With dynamic sizes a condition becomes a guard, and its message comes when a trace at real sizes fails it.
#pragma once

#include <span>
#include <vector>

#include "base/error.h"
#include "ops/operator.h"

namespace weft::ops {

template <class... Args>
void check(ir::Condition condition, Pattern<Args...> pattern, const Args&... arguments) {
  if (!condition.holds()) fail(ErrorKind::invalid_argument, pattern, arguments...);
}

void check_axis(const Argument& operand, int axis);
// Each is an axis of the operand, and none is repeated.
void check_axes(const Argument& operand, const Axes& axes, std::string_view option = "axes");
// Passes if the operand is absent.
void check_shape(const Argument& operand, const Shape& expected);
// The operand can be stretched to `shape`.
void check_stretches(const Argument& operand, const Shape& shape);
// The shape to which those that are present broadcast.
Shape check_broadcast(std::initializer_list<Argument> operands);
// The option has `length` entries, none of them below `least`.
void check_list(std::string_view option, const Shape& list, size_t length, int64_t least);

enum class Rules { ir, webnn };

// Checks the operands' number, types and ranks, and names them. Gives at least one for each of the signature's.
std::vector<Argument> check_signature(const Signature& signature, Operands operands, Rules rules);

}  // namespace weft::ops
