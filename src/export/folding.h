// Computing constants before they are written.
#pragma once

#include "base/constant.h"
#include "ir/rewrite.h"

namespace weft::exporter {

// The data of a value that depends on no input and no dynamic size. 4-bit elements are packed.
Constant fold(ir::Value value);

// Whether a primitive of static sizes only repeats elements, so that its data would be larger than its operands'.
bool is_broadcast(const ir::Node& node);

// Replaces a constant primitive by a literal, unless that would make a file much larger, as a broadcast or a
// dequantisation of weights would. A literal has no 4-bit type, so such a constant becomes a cast of one.
extern const ir::Rule fold_constants;

// For a graph that has been lowered to a target's operators. Replaces every constant primitive by a literal, however
// large, but keeps broadcasts and those operators: dequantizeLinear(weights) stays as small as it is stored.
void fold_unaccepted_constants(ir::Graph& graph);

}  // namespace weft::exporter
