// A step for each position along an axis: what Scan, and a recurrent operator that no kernel takes, come to.
//
// A step gives the next of each carried value, and then its items. The scan gives the last carried values, and then
// each kind of item stacked along a new first axis.
#pragma once

#include <vector>

#include "formats/onnx/body.h"

namespace weft::onnx {

// A step for each position on the first axis of `scanned`. It is given `carried`, and then a row of each of `scanned`.
// No shape may change from step to step. A step is about `nodes` of the file's, which decides whether it is unrolled.
std::vector<Value> scan(Tracer& tracer, const Step& step, int64_t nodes, std::vector<Value> carried,
                        const std::vector<Value>& scanned, ir::Operands shared);

}  // namespace weft::onnx
