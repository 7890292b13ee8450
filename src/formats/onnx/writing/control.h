// The host ops If and While, as ONNX's If and Loop.
#pragma once

#include <vector>

#include "base/function_ref.h"
#include "formats/onnx/writing/emitter.h"
#include "ir/source.h"

namespace weft::onnx {

using Tensors = std::vector<Tensor>;
// Adds the nodes of a region, which is given these inputs, to the graph that is being written. Gives its outputs.
using WriteRegion = FunctionRef<Tensors(const ir::Source& region, const Tensors& inputs)>;

// Gives a tensor for each of the host op's results. Throws for any other host op.
Tensors write_host_op(Emitter& out, const ir::Node& node, WriteRegion write_region);

}  // namespace weft::onnx
