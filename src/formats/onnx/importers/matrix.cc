// Matrix products.
#include "ops/matrix.h"

#include "formats/onnx/importers/common.h"

namespace weft::onnx {
namespace {

// A vector on the left is a row and one on the right a column, and the result lacks that axis.
Value multiply(Value a, Value b) {
  const Value product = ir::apply(
      ops::Matmul{}, {a.rank() == 1 ? reshape(a, {1, a.size(0)}) : a, b.rank() == 1 ? reshape(b, {b.size(0), 1}) : b});
  Axes dropped;
  if (a.rank() == 1) dropped.push_back(product.rank() - 2);
  if (b.rank() == 1) dropped.push_back(product.rank() - 1);
  return reshape(product, ops::reduced_shape(product.shape(), dropped, false));
}

Results matmul(Call& call) { return multiply(call.input(0), call.input(1)); }

// Since opset 29, A may have any rank above 0.
Value batched_gemm(const ops::Gemm& op, Value a, Value b, Value c) {
  check(a.rank() > 0, "A ({}) must have rank 1 or more", a.tensor_type());
  check(b.rank() == 2, "B ({}) must have rank 2", b.tensor_type());
  const auto transposed = [](Value x) {
    Axes order = axis_range(0, x.rank());
    if (x.rank() > 1) std::swap(order[x.rank() - 2], order[x.rank() - 1]);
    return transpose(x, order);
  };
  const auto scaled = [](Value x, double factor) { return factor == 1 ? x : x * factor; };
  const Value y = scaled(multiply(op.a_transpose ? transposed(a) : a, op.b_transpose ? transposed(b) : b), op.alpha);
  if (c) ops::check_stretches({c, "C"}, y.shape());
  return c ? y + scaled(c, op.beta) : y;
}

Results gemm(Call& call) {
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

}  // namespace

Family matrix_importers() {
  return {
      {"Gemm", gemm},
      {"MatMul", matmul},
  };
}

}  // namespace weft::onnx
