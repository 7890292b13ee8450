#include "passes/sensitivity.h"

#include <algorithm>
#include <ranges>

#include "ops/attention.h"
#include "ops/conversion.h"
#include "ops/convolution.h"
#include "ops/matrix.h"
#include "ops/normalization.h"
#include "passes/maps.h"

namespace weft::passes {
namespace {

using ir::Node;
using ir::ScalarOp;
using ir::Sensitivity;
using ir::Value;

template <class... Ops>
bool is_any(const Node& node) {
  return (... || (node.as<Ops>() != nullptr));
}

bool is_named(const Node& node, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, node.name()) > 0;
}

bool has_scalar_op(const Node& node, ScalarOp op) {
  const auto* map = node.as<ir::Map>();
  return map != nullptr && map->expression.contains(op);
}

// A model's own rounding is the operator roundEven. Readers use the scalar operation to quantise.
bool quantizes(const Node& node) {
  return is_any<ops::QuantizeLinear, ops::Requantize>(node) || has_scalar_op(node, ScalarOp::round_even);
}

// Whether it is round(x) or round(x) + zero_point, of which a cast cuts off nothing.
bool is_quantized(Value value) {
  return quantizes(value.node()) || (has_scalar_op(value.node(), ScalarOp::add) && quantizes(value.operand(0).node()));
}

bool is_zero(Value value) {
  const std::optional<Scalar> number = uniform_value(value);
  return number && number->real() == 0;
}

// What the node does with its own operands. A sum of zeros is 0 in every method, so a jump at 0, as in
// where(x > 0, x, 0.1 * x), leaves the contraction before it free to choose.
Sensitivity own_sensitivity(const Node& node) {
  if (node.operands.empty() || !node.operands[0] || !is_float(node.operands[0].type())) return Sensitivity::none;
  if (is_named(node, {"equal", "notEqual", "greater", "greaterOrEqual", "lesser", "lesserOrEqual"}))
    return std::ranges::any_of(node.operands, is_zero) ? Sensitivity::behind_sums : Sensitivity::direct;
  const DataType type = node.results[0].element;
  const bool casts = is_any<ops::Cast>(node) || has_scalar_op(node, ScalarOp::cast);
  if (is_named(node, {"sign"}) || (casts && type == boolean)) return Sensitivity::behind_sums;
  const bool truncates = casts && !is_float(type) && !is_quantized(node.operands[0]);
  const bool jumps = is_named(node, {"floor", "ceil", "roundEven"}) || has_scalar_op(node, ScalarOp::floor) ||
                     has_scalar_op(node, ScalarOp::ceil) || has_scalar_op(node, ScalarOp::rem);
  return truncates || jumps ? Sensitivity::direct : Sensitivity::none;
}

// What the node's operands inherit from it.
Sensitivity passed_on(const Node& node) {
  // No two runtimes agree on the last bit of these.
  if (is_any<ops::Softmax, ops::LogSoftmax, ops::LayerNormalization, ops::RmsNorm>(node)) return Sensitivity::none;
  // Quantised matmuls are fast only if their scales may be merged, so a result near a tie may move by one step.
  if (quantizes(node)) return Sensitivity::output;
  if (!is_any<ir::Contract, ops::Matmul, ops::Gemm, ops::Conv2d, ops::ConvTranspose2d, ops::Attention>(node))
    return node.sensitivity;
  return node.sensitivity >= Sensitivity::behind_sums ? Sensitivity::behind_sums : Sensitivity::none;
}

}  // namespace

void mark_outputs_as_inner(ir::Graph& graph) {
  for (const Value output : graph.outputs()) graph.set_sensitivity(output.node(), Sensitivity::behind_sums);
}

void mark_sensitivity(ir::Graph& graph) {
  const auto raise = [&](const Node& node, Sensitivity least) {
    graph.set_sensitivity(node, std::max(node.sensitivity, least));
  };
  for (const Value output : graph.outputs()) raise(output.node(), Sensitivity::output);
  const std::vector<const Node*> nodes = graph.schedule();
  for (const Node* node : std::views::reverse(nodes)) {
    raise(*node, own_sensitivity(*node));
    const Sensitivity inherited = passed_on(*node);
    for (const Value operand : node->operands) {
      if (operand) raise(operand.node(), inherited);
    }
  }
}

}  // namespace weft::passes
