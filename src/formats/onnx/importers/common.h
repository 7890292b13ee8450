// Small steps that the importers of several families share.
#pragma once

#include <string_view>
#include <vector>

#include "formats/onnx/importers.h"
#include "ir/build.h"
#include "ops/check.h"
#include "ops/lowering.h"

namespace weft::onnx {

using ir::Condition;
using ir::ScalarOp;
using ops::Axes;
using ops::axis_range;
using ops::check;

inline constexpr TypeSet index_types{int32, int64};

// An axis in [-rank, rank), counted from the front.
int resolve_axis(int64_t axis, int rank);
// Several, none twice. Axes decide ranks, so one that is taped is forced.
Axes resolve_axes(const Shape& axes, int rank);

// One of ops::elementwise, by its WebNN name.
Value apply_named(std::string_view name, std::vector<Value> operands);

// float16 and bfloat16 as float32, so that a formula of several steps rounds once. Anything else, or nothing, as it is.
Value widened(Value value);
// For an operator with coefficients, which WebNN rounds to a narrow operand's type and ONNX does not.
Value apply_widened(ir::Operation operation, std::vector<Value> operands);

}  // namespace weft::onnx
