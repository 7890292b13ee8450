// The steps of `legalize`. Each looks at one node, and gives an equal value made of simpler things, or nothing.
#pragma once

#include "export/legalize.h"
#include "ir/primitives.h"

namespace weft::exporter {

// legalize_windows.cc

// A convolution or pooling -> the same in the format's layout, between transposes.
ir::Value change_layout(ir::Value value, const Target& target);
// A contraction -> the format's convolution.
ir::Value raise_convolution(ir::Value value, const Target& target);

// legalize_reductions.cc

// A contraction, reduction or scan -> the format's operator, at a wider type if need be, or else maps and views.
ir::Value legalize_reduction(ir::Value value, const Target& target);

// legalize_movement.cc

// For each axis of the source, the axis of the view that it becomes.
std::optional<std::vector<int>> as_transpose(ir::Value value);
// view(view(x)) -> view(x)
ir::Value merge_views(ir::Value value);
// map(transpose(x), y) -> transpose(map(x, transpose(y))), so that the transposes between two layers meet and cancel.
ir::Value sink_transpose(ir::Value value);
// A gather, a scatter, or a view that slides or takes a diagonal -> gatherElements, GatherRows or ScatterRows.
ir::Value legalize_indexing(ir::Value value, const Target& target);
// Any other view, a reshape or a concatenation -> basic movement.
ir::Value legalize_movement(ir::Value value);
// `value` with size 1 on the axes along which it is only a broadcast.
ir::Value unstretched(ir::Value value);

// legalize_maps.cc

// A map -> Pointwise operations that the format has.
ir::Value legalize_map(ir::Value value, const Target& target);
// A number of rank 0, as a Pointwise takes it.
ir::Value scalar_literal(ir::Graph& graph, Scalar number);
// One operation as it stands, on operands that broadcast.
ir::Value pointwise(ir::ScalarOp op, DataType type, ir::Operands arguments);

}  // namespace weft::exporter
