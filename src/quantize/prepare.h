// Rewriting a float model into the layers that are quantised.
#pragma once

#include "ir/graph.h"
#include "quantize/quantize.h"

namespace weft::quantize {

// Folds batch normalisations, and other scales and shifts of channels, into the layers before them. A layer keeps its
// label, and its weights become a literal. A product with a constant matrix becomes a gemm with its bias for static
// quantisation, and otherwise a matmul: those are what runtimes have integer kernels for.
void prepare(ir::Graph& graph, Mode mode);

}  // namespace weft::quantize
