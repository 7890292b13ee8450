// Small steps that the lowerings of several families share.
#pragma once

#include "ir/build.h"
#include "ops/operator.h"

namespace weft::ops {

using ir::Combiner;
using ir::ScalarOp;

// first, ..., last - 1
Axes axis_range(int first, int last);
// The sizes of `axes`, in that order.
Shape sizes_of(Value source, const Axes& axes);
// `shape` with `axes` left out, or kept with size 1.
Shape reduced_shape(const Shape& shape, const Axes& axes, bool keep_dimensions);
// `shape` with `count` axes from `first` replaced by `sizes`.
Shape splice(Shape shape, int first, int count, const Shape& sizes);

// A size as a number of the type of `beside`.
ir::MapOperand size_like(Value beside, Dim size);
Value zeros_like(Value beside, Shape shape);
// Stretches what was reduced over `axes` back to the shape of `whole`.
Value spread(Value reduced, Value whole, const Axes& axes);
Value mean(Value source, const Axes& axes);
// `source` at the positions `indices` along `axis`; the indices' shape replaces that axis.
Value gather(Value source, int axis, Value indices);

}  // namespace weft::ops
