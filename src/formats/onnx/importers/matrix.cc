// MatMul, Gemm and their relatives.
#include "ops/matrix.h"

#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/shared.h"
#include "ops/host/elements.h"
#include "ops/indexing.h"

namespace weft::onnx {
namespace {

Results matmul(Call& call) { return numpy_matmul(call.input(0), call.input(1)); }

// Since opset 29, A may have any rank above 0.
Value batched_gemm(const ops::Gemm& op, Value a, Value b, Value c) {
  check(a.rank() > 0, "A ({}) must have rank 1 or more", a.tensor_type());
  check(b.rank() == 2, "B ({}) must have rank 2", b.tensor_type());
  const auto scaled = [](Value x, double factor) { return factor == 1 ? x : x * factor; };
  const Value y =
      scaled(numpy_matmul(op.a_transpose ? transposed(a) : a, op.b_transpose ? transposed(b) : b), op.alpha);
  if (c) ops::check_stretches({c, "C"}, y.shape());
  return c ? y + scaled(c, op.beta) : y;
}

// Each row meets only the matrices that it chooses.
Results grouped_matmul(Call& call) {
  const DataType type = call.input(0, float_types).type();
  const Value rows = widened(ranked_input(call, 0, 2));
  const Value stored = ranked_input(call, 1, 3, {type});
  const Value weights = call.flag("transB") ? transposed(stored) : stored;
  const Value groups = in_range(call, "group", ranked_input(call, 2, 2, index_types), 0, weights.size(0) - 1);
  ops::check_shape({call.input(0), "input"}, {groups.size(0), weights.size(1)});
  const Value bias = widened(call.optional_input(3, {type}));
  ops::check_shape({bias, "bias"}, {weights.size(0), weights.size(2)});
  Value y;
  if (product(groups.shape()) <= weights.size(0)) {
    y = contract(rows, "mk", widened(ops::gather(weights, 0, groups)), "mskn", "msn");
  } else {  // A copy of the weights for each choice would be larger than the weights.
    const Value chosen = broadcast(groups, splice(groups.shape(), 2, 0, {weights.size(2)}), {0, 1});
    y = ir::apply(ops::GatherElements{1}, {contract(rows, "mk", widened(weights), "gkn", "mgn"), chosen});
  }
  return cast(bias ? y + ops::gather(bias, 0, groups) : y, type);
}

Results det(Call& call) {
  const Value x = call.input(0, float_types);
  check(x.rank() >= 2 ? x.size(x.rank() - 2) == x.shape().back() : false, "X ({}) must hold square matrices",
        x.tensor_type());
  return cast(ops::host::determinant(cast(x, float64)), x.type());
}

}  // namespace

Value numpy_matmul(Value a, Value b) {
  const Value product = ir::apply(
      ops::Matmul{}, {a.rank() == 1 ? reshape(a, {1, a.size(0)}) : a, b.rank() == 1 ? reshape(b, {b.size(0), 1}) : b});
  Axes dropped;
  if (a.rank() == 1) dropped.push_back(product.rank() - 2);
  if (b.rank() == 1) dropped.push_back(product.rank() - 1);
  return reshape(product, ops::reduced_shape(product.shape(), dropped, false));
}

Value transposed(Value matrices) {
  return matrices.rank() < 2 ? matrices : move_axis(matrices, matrices.rank() - 1, matrices.rank() - 2);
}

Value gemm(Call& call) {
  const ops::Gemm op{call.real("alpha", 1), call.real("beta", 1), call.flag("transA"), call.flag("transB")};
  const Value a = call.input(0, number_types);
  const Value b = call.input(1, {a.type()});
  const Value given = call.optional_input(2, {a.type()});
  const Value c = op.beta == 0 ? Value() : given;
  const auto is_whole = [](double factor) { return Scalar::from_real(int64, factor).real() == factor; };
  if (!is_float(a.type()) && !(is_whole(op.alpha) && is_whole(op.beta))) {
    fail(ErrorKind::unsupported, "alpha is {} and beta {}, but on {} both must be whole", op.alpha, op.beta, a.type());
  }
  if (a.rank() == 2 || call.opset() < 29) return apply_widened(op, {a, b, c});
  return cast(batched_gemm(op, widened(a), widened(b), widened(c)), a.type());
}

Family matrix_importers() {
  return {
      {"Det", det},
      {"Gemm", gemm},
      {"GroupedMatMul", grouped_matmul},
      {"MatMul", matmul},
  };
}

}  // namespace weft::onnx
