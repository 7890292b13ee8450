// Valid TOSA operators as nodes of the IR. They use its operators where these mean the same, so that engines and
// writers see a convolution as one, and primitives elsewhere.
#pragma once

#include <functional>
#include <vector>

#include "formats/tosa/elements.h"
#include "formats/tosa/network.h"
#include "ir/build.h"
#include "ops/fixed_point.h"

namespace weft::tosa {

using ir::Combiner;
using ir::ScalarOp;
using ir::Value;

inline ir::Shape dims(const Integers& sizes) { return {sizes.begin(), sizes.end()}; }
inline ir::TensorType tensor_type(const Symbol& symbol) { return {data_type(symbol.type), dims(symbol.shape)}; }

// A call with the values of its inputs.
struct Site {
  const Call& call;
  std::vector<Value> values;

  Value operator[](size_t position) const { return values[position]; }
  DataType result_type() const { return data_type(call.output().type); }
  bool ignores_nans() const { return call.nan_mode() == NanPropagationMode::ignore && is_float(call.input().type); }

  // An input of one element, as `type`: a number if it is a constant, and otherwise a scalar tensor.
  ir::MapOperand number(size_t position, DataType type, bool is_unsigned = false) const;
  // An input as `type`, less the zero point at another position.
  Value centred(size_t position, size_t zero_point, DataType type) const;
};

// Steps that several families share

bool is_zero(const ir::MapOperand& operand);
DataType unsigned_like(DataType type);
Value is_nan(Value x);

// The `min` or `max` of what is not NaN in each group that `combine` takes together, or NaN if all are.
Value ignoring_nans(Value x, Combiner combiner, const std::function<Value(Combiner, Value)>& combine);

// What `compute` gives for zero points that are numbers. Those that are known only in a run are applied around it, in
// int32, with 0 in their place. `compute` gets x, its zero point, the result's, and the result's type.
Value with_zero_points(Value x, const ir::MapOperand& input_zero, const ir::MapOperand& output_zero, DataType type,
                       const std::function<Value(Value, int64_t, int64_t, DataType)>& compute);

// The families of signatures.h

Value lower_convolution(const Site& site);
Value lower_pooling(const Site& site);
Value lower_matrix(const Site& site);
Value lower_elementwise(const Site& site);
Value lower_reduction(const Site& site);
Value lower_movement(const Site& site);
Value lower_indexing(const Site& site);
Value lower_resize(const Site& site);
Value lower_rescale(const Site& site);

}  // namespace weft::tosa
