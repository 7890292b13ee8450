#include "quantize/prepare.h"

#include <algorithm>
#include <cmath>

#include "export/folding.h"
#include "export/qdq.h"
#include "ir/build.h"
#include "ir/rewrite.h"
#include "ops/elementwise.h"
#include "ops/matrix.h"
#include "ops/normalization.h"
#include "quantize/network.h"
#include "quantize/rounding.h"

namespace weft::quantize {
namespace {

using ir::Value;

Value as_literal(Value constant) {
  const bool folds = constant && constant.is_constant() && constant.as<ir::Literal>() == nullptr;
  return folds ? literal(constant.graph(), exporter::fold(constant)) : constant;
}

Value binary(std::string_view name, Value a, Value b) { return ops::apply_named(name, {a, b}); }

// A vector, to broadcast along one axis of `like`.
Value along(Value vector, Value like, int axis) {
  ir::Shape shape(like.rank(), 1);
  shape[axis] = vector.size(0);
  return reshape(vector, shape);
}

// batchNormalization(x) -> x * a + b
Value spell_out_normalization(Value value, const ir::Uses&) {
  const auto* op = value.as<ops::BatchNormalization>();
  if (op == nullptr || value.type() != float32) return {};
  if (!std::ranges::all_of(std::span(value.node().operands).subspan(1), &Value::is_constant)) return {};
  Value factor = 1.0 / map(ir::ScalarOp::sqrt, value.operand(2) + op->epsilon);
  if (value.operand(3)) factor = factor * value.operand(3);
  Value shift = -(value.operand(1) * factor);
  if (value.operand(4)) shift = shift + value.operand(4);
  const Value scaled = binary("mul", value.operand(0), as_literal(along(factor, value, op->axis)));
  return binary("add", scaled, as_literal(along(shift, value, op->axis)));
}

// x / c -> x * (1 / c), since integer hardware does not divide.
Value multiply_by_reciprocal(Value value, const ir::Uses&) {
  if (value.node().name() != "div" || value.type() != float32 || !value.depends_on_data()) return {};
  if (!value.operand(1).is_constant()) return {};
  const Value reciprocal = as_literal(1.0 / value.operand(1));
  const bool is_exact_enough = std::ranges::all_of(floats_of(reciprocal), [](float x) { return std::isnormal(x); });
  return is_exact_enough ? binary("mul", value.operand(0), reciprocal) : Value();
}

// layer(x, w, b) * c -> layer(x, w * c, b * c), and layer(x, w, b) + c -> layer(x, w, b + c)
Value fold_into_layer(Value value, const ir::Uses& uses) {
  const bool scales = value.node().name() == "mul";
  if (!scales && value.node().name() != "add") return {};
  const int side = value.operand(0).is_constant() ? 1 : 0;
  const Value sums = value.operand(side);
  const auto axes = is_product(sums.node()) ? exporter::channel_axes(sums.node()) : std::nullopt;
  if (!axes || !uses.is_single(sums) || !same(sums.shape(), value.shape())) return {};
  Value weights = sums.operand(1);
  Value bias = sums.operand(2);
  if (!weights.is_constant() || !bias.is_constant()) return {};
  value.graph().set_label(sums.node().label);
  if (!scales && !bias) return exporter::fuse_biases.apply(value, uses);
  const Value each = exporter::per_channel(value.operand(1 - side), sums.shape(), axes->first);
  const auto* gemm = sums.as<ops::Gemm>();
  if (!each || (gemm != nullptr && gemm->beta != 1)) return {};
  std::vector operands{sums.operand(0), scales ? weights * along(each, weights, axes->second) : weights};
  if (bias) operands.push_back(scales ? bias * each : bias + each);
  return ir::apply(sums.node().operation, operands);
}

Value gemm_as_matmul(Value value, const ir::Uses&) {
  const auto* gemm = value.as<ops::Gemm>();
  if (gemm == nullptr || !is_product(value.node()) || !value.operand(1).is_constant()) return {};
  const auto turned = [](Value x, bool turns) { return turns ? transpose(x, {1, 0}) : x; };
  const auto times = [](Value x, double factor) { return factor == 1 ? x : x * factor; };
  const Value sums = ir::apply(ops::Matmul{}, {turned(value.operand(0), gemm->a_transpose),
                                               times(turned(value.operand(1), gemm->b_transpose), gemm->alpha)});
  return value.operand(2) ? binary("add", sums, times(value.operand(2), gemm->beta)) : sums;
}

Value fold_weights(Value value, const ir::Uses&) {
  if (!is_product(value.node()) && !is_embedding(value.node())) return {};
  std::vector<Value> operands = value.node().operands;
  std::ranges::transform(operands, operands.begin(), as_literal);
  return operands != value.node().operands ? ir::apply(value.node().operation, operands) : Value();
}

}  // namespace

void prepare(ir::Graph& graph, Mode mode) {
  const auto run = [&](const std::vector<ir::Rule>& rules) { ir::rewrite(graph, rules); };
  const auto fold = [mode](Value value, const ir::Uses& uses) {
    const auto is_matmul = [](Value x) { return x && x.as<ops::Matmul>() != nullptr; };
    const bool stays = mode != Mode::static_int8 && std::ranges::any_of(value.node().operands, is_matmul);
    return stays ? Value() : fold_into_layer(value, uses);
  };
  run({{"spell_out_normalization", spell_out_normalization}});
  if (mode == Mode::static_int8) run({{"multiply_by_reciprocal", multiply_by_reciprocal}});
  run({{"fold_into_layer", fold}});
  run({mode == Mode::static_int8 ? exporter::as_dense_layers : ir::Rule{"gemm_as_matmul", gemm_as_matmul}});
  onnx::put_channels_first(graph);
  run({{"fold_weights", fold_weights}});
}

}  // namespace weft::quantize
