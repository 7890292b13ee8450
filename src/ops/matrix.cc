#include "ops/matrix.h"

#include "ops/define.h"
#include "ops/lowering.h"

namespace weft::ops {
namespace {

void check_inner(const Argument& a, int a_axis, const Argument& b, int b_axis) {
  check(a.size(a_axis) == b.size(b_axis), "axis {} of {} and axis {} of {} are multiplied, so must have one size",
        a_axis, a, b_axis, b);
}

std::optional<Shape> batch_shape(Value a, Value b) {
  return ir::broadcast_shapes(splice(a.shape(), a.rank() - 2, 2, {}), splice(b.shape(), b.rank() - 2, 2, {}));
}

// An operand of a batched matmul, without the batch axes along which it is the same. `map` receives its loops.
Value without_shared_axes(Value operand, const Shape& batch, ir::IndexMap& map) {
  const int batch_rank = operand.rank() - 2;
  Shape kept;
  for (int axis = 0; axis < batch_rank; ++axis) {
    const int index = static_cast<int>(batch.size()) - batch_rank + axis;
    if (same(operand.size(axis), 1) || static_cast<bool>(operand.size(axis) != batch[index])) continue;
    kept.push_back(operand.size(axis));
    map.push_back(ir::loop(index));
  }
  return reshape(operand, splice(operand.shape(), 0, batch_rank, kept));
}

Value scaled(Value value, double factor) { return factor == 1 ? value : value * factor; }

}  // namespace

Shape Matmul::infer(Argument a, Argument b) const {
  check_inner(a, a.rank() - 1, b, b.rank() - 2);
  std::optional<Shape> shape = batch_shape(a, b);
  check(shape.has_value(), "the leading axes of {} and {} do not broadcast", a, b);
  shape->insert(shape->end(), {a.size(a.rank() - 2), b.size(b.rank() - 1)});
  return *shape;
}

Value Matmul::lower(Value a, Value b) const {
  const Shape batch = *batch_shape(a, b);
  const int m = static_cast<int>(batch.size());
  const int n = m + 1;
  const int k = m + 2;
  ir::Contract contract{{splice(batch, m, 0, {a.size(a.rank() - 2), b.size(b.rank() - 1), a.size(a.rank() - 1)}), k}};
  const Value left = without_shared_axes(a, batch, contract.lhs);
  const Value right = without_shared_axes(b, batch, contract.rhs);
  contract.lhs.insert(contract.lhs.end(), {ir::loop(m), ir::loop(k)});
  contract.rhs.insert(contract.rhs.end(), {ir::loop(k), ir::loop(n)});
  return ir::apply(std::move(contract), {left, right});
}

Shape Gemm::infer(Argument a, Argument b, Argument c) const {
  check_inner(a, a_transpose ? 0 : 1, b, b_transpose ? 1 : 0);
  Shape result{a.size(a_transpose ? 1 : 0), b.size(b_transpose ? 0 : 1)};
  if (c) check_stretches(c, result);
  return result;
}

Value Gemm::lower(Value a, Value b, Value c) const {
  const Value product = scaled(contract(a, a_transpose ? "km" : "mk", b, b_transpose ? "nk" : "kn", "mn"), alpha);
  return c ? product + scaled(c, beta) : product;
}

constinit const Definition Matmul::definition = define<Matmul>();
constinit const Definition Gemm::definition = define<Gemm>();

Family matrix_family() { return {&Matmul::definition, &Gemm::definition}; }

}  // namespace weft::ops
