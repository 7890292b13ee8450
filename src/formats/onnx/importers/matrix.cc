// Matrix products.
#include "ops/matrix.h"

#include "formats/onnx/importers/common.h"

namespace weft::onnx {
namespace {

// A vector on the left is a row and one on the right a column, and the result lacks that axis.
Results matmul(Call& call) {
  const Value a = call.input(0);
  const Value b = call.input(1);
  const Value product = ir::apply(
      ops::Matmul{}, {a.rank() == 1 ? reshape(a, {1, a.size(0)}) : a, b.rank() == 1 ? reshape(b, {b.size(0), 1}) : b});
  Axes dropped;
  if (a.rank() == 1) dropped.push_back(product.rank() - 2);
  if (b.rank() == 1) dropped.push_back(product.rank() - 1);
  return reshape(product, ops::reduced_shape(product.shape(), dropped, false));
}

Results gemm(Call& call) {
  const ops::Gemm op{call.real("alpha", 1), call.real("beta", 1), call.flag("transA"), call.flag("transB")};
  const Value a = call.input(0, number_types);
  const Value c = call.optional_input(2, {a.type()});
  const auto is_whole = [](double factor) { return Scalar::from_real(int64, factor).real() == factor; };
  if (!is_float(a.type()) && !(is_whole(op.alpha) && is_whole(op.beta))) {
    fail(ErrorKind::unsupported, "alpha is {} and beta {}, but on {} both must be whole", op.alpha, op.beta, a.type());
  }
  return apply_widened(op, {a, call.input(1, {a.type()}), op.beta == 0 ? Value() : c});
}

}  // namespace

Family matrix_importers() {
  return {
      {"Gemm", gemm},
      {"MatMul", matmul},
  };
}

}  // namespace weft::onnx
