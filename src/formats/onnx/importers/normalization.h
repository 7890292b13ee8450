// The normalisations that other operators have built in.
#pragma once

#include "ops/operator.h"

namespace weft::onnx {

ir::Value log_softmax(ir::Value x, int axis);
// Keeps `axes`, with size 1.
ir::Value log_sum_exp(ir::Value x, const ops::Axes& axes);
// x over the root of its mean square along the axes from `axis` on, times `scale`, which broadcasts.
ir::Value rms_normalized(ir::Value x, int axis, double epsilon, ir::Value scale);

}  // namespace weft::onnx
