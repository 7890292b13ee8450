// The legalizer, which every writer of array operations shares: WebNN, ONNX, TOSA and LiteRT. A Target says what the
// format has, and all else is rewritten in those terms:
//
//   logSoftmax(x)  ->  x - max - log(reduceSum(exp(x - max)))
//   contract(a, b)  ->  reshape(matmul(reshape(transpose(a)), reshape(transpose(b))))
//
// So an emitter need only turn each node that is left into a few of its own.
#pragma once

#include <optional>

#include "ir/graph.h"
#include "ir/scalar_op.h"
#include "weft/enums.h"

namespace weft::exporter {

struct Target {
  // Whether the format has an operator with these options, types and sizes. Every format must take some `matmul` of
  // rank 3, and `reduceSum`.
  bool (*accepts)(const ir::Node&);
  // The types on which it has a scalar operation, going by the last argument, as select's first is a bool. It must have
  // `cast`.
  TypeSet (*types_of)(ir::ScalarOp);
  // The layout of its convolutions and poolings. With nhwc, a filter is ohwi, or ihwo if it is depthwise.
  InputLayout layout = InputLayout::nchw;
  // Rewrites a scalar operation that the format has only in part. Gives nothing to decline.
  ir::Value (*legalize_scalar_op)(ir::ScalarOp, ir::Operands arguments) = nullptr;
  // If not, a window over one axis slides over an image of one row.
  bool has_1d_windows = false;
  // See fold_unaccepted_constants. It is for a format that lacks most of the types that constants are computed in.
  bool folds_all_constants = false;

  bool has(ir::ScalarOp op, DataType type) const { return types_of(op).contains(type); }
  // The operator's result if it is valid and the format has it, and otherwise nothing.
  ir::Value try_apply(ir::Operation operation, std::vector<ir::Value> operands) const;
};

// The next type that holds all values of this one and that more formats can compute in.
std::optional<DataType> wider_type(DataType type);

// Leaves inputs, literals, accepted operators, the operations of basic.h, and host ops.
// A Pointwise that the format lacks is left too, if there is no other way to say it.
void legalize(ir::Graph& graph, const Target& target);

}  // namespace weft::exporter
