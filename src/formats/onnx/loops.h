// Loops as host ops, so that one trace serves any number of steps.
//
// A step gives the next of each carried value, and then its items. The loop gives the last carried values, and then
// each kind of item stacked along a new first axis.
#pragma once

#include <vector>

#include "formats/onnx/bodies.h"
#include "formats/onnx/tracer.h"

namespace weft::onnx {

// Unrolled steps fuse with their neighbours, and any writer takes them. Beyond this, compiling them costs too much.
inline constexpr int64_t max_unrolled = 32;

// A step for each position on the first axis of `scanned`. It is given `carried`, and then a row of each of `scanned`.
// No shape may change from step to step. A short scan of fixed length is unrolled.
std::vector<Value> scan(Tracer& tracer, const Step& step, std::vector<Value> carried, ir::Operands scanned,
                        ir::Operands shared);

// Steps while the condition holds, `count` times at most. A step is given its number, the condition and `carried`, and
// gives the next condition first. If there is no step, `no_items` are the stacks.
std::vector<Value> repeat_while(Tracer& tracer, const Step& step, Value count, Value condition, ir::Operands carried,
                                ir::Operands shared, std::vector<OperandDescriptor> no_items);

}  // namespace weft::onnx
