// WebNN's rule for giving a number the type of a tensor.
#pragma once

#include "base/scalar.h"

namespace weft {
struct Number;
}

namespace weft::ops {

// As float64, int64 or uint64, and so exact.
Scalar to_scalar(const Number& number);

// The nearest value of `type`. Unlike in a cast, integers saturate and fractions round to even; NaN is the integer 0.
Scalar nearest(Scalar number, DataType type);

}  // namespace weft::ops
