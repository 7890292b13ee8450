// Quantised operators as LiteRT's, on tensors that have scales.
#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "export/basic.h"
#include "export/integer_rules.h"
#include "formats/tflite/writing/emitter.h"
#include "ops/activation.h"
#include "ops/fixed_point.h"
#include "passes/byte_tables.h"

namespace weft::tflite::emitting {
namespace {

using ir::Node;
using ir::Value;
using ops::Quantized;

// The fused activation that has the operator's limits, if there is one.
std::optional<wire::Activation> activation_of(const Quantized& op) {
  using enum wire::Activation;
  for (const auto& [activation, bounds] :
       {std::pair(none, ops::Bounds()), {relu, {.low = 0}}, {relu6, {0, 6}}, {unit_clamp, {-1, 1}}}) {
    Quantized other = op;
    other.bounds = bounds;
    if (other.limits() == op.limits()) return activation;
  }
  return std::nullopt;
}

// `activation` is left at `none` unless the operator takes it.
Draft draft_of(Emitter& out, const Node& real, std::vector<Handle> x, wire::Activation& activation) {
  const std::string_view name = real.name();
  if (name == "conv2d" || name == "convTranspose2d" || name == "averagePool2d")
    return draft_window(out, real, x, activation);
  if (name == "gemm") return {Builtin::FULLY_CONNECTED, x, wire::DenseFieldsT{{}, activation}};
  if (name == "add") return {Builtin::ADD, x, wire::AddFieldsT{{}, activation}};
  if (name == "sub") return {Builtin::SUB, x, wire::SubFieldsT{{}, activation}};
  if (name == "mul") return {Builtin::MUL, x, wire::MulFieldsT{{}, activation}};
  activation = wire::Activation::none;
  if (name == "resize_image") return draft_resize(out, real, x[0]);
  if (name == "softmax") return {Builtin::SOFTMAX, x, wire::SoftmaxFieldsT{{}, 1}};
  if (const auto* leaky = real.as<ops::LeakyRelu>())
    return {Builtin::LEAKY_RELU, x, wire::LeakyFieldsT{{}, static_cast<float>(leaky->alpha)}};
  if (const auto* reduce = real.as<ops::Reduce>()) {
    const ops::Axes axes = exporter::reduced_axes(real);
    return {name == "reduceMean" ? Builtin::MEAN : Builtin::SUM,
            {x[0], out.list({axes.begin(), axes.end()})},
            wire::ReduceFieldsT{{}, reduce->keep_dimensions}};
  }
  static const std::map<std::string_view, Builtin> codes{
      {"identity", Builtin::QUANTIZE}, {"matmul", Builtin::BATCH_MATMUL},  {"prelu", Builtin::PRELU},
      {"gelu", Builtin::GELU},         {"hardSwish", Builtin::HARD_SWISH}, {"sigmoid", Builtin::LOGISTIC},
      {"tanh", Builtin::TANH}};
  ensure(codes.contains(name), "only LiteRT's own operators are raised");
  return {codes.at(name), x};
}

// LiteRT has no operator for it.
Handle look_up(Emitter& out, const Node& node) {
  const Handle x = out.tensor(node.operands[0]);
  const Handle places = out.apply(Builtin::ADD, {x, out.list({128}, Sizes())}, int32, x.shape);
  return out.finish(Value(node), Builtin::GATHER, {out.held(node.operands[1]), places});
}

// The bytes that a node passes on unchanged, its result first.
std::vector<Value> passed_on(const Node& node) {
  std::vector values{Value(node)};
  if (!passes::byte_types.contains(values[0].type())) return {};
  if (node.as<ops::LookUp>() != nullptr) return {values[0], node.operands[1]};
  if (!is_plain_movement(node) && !exporter::moves_elements(node)) return {};
  for (size_t position = 0; position < node.operands.size(); ++position) {
    if (!exporter::is_selector(node, position)) values.push_back(node.operands[position]);
  }
  return values;
}

}  // namespace

bool is_plain_movement(const Node& node) {
  return exporter::is_movement(node) &&
         !std::holds_alternative<exporter::ScatterRows>(node.as<exporter::Basic>()->kind);
}

// A result's scale has the first claim on all that it is joined to by movement.
Scales find_scales(const ir::Graph& graph) {
  const std::vector<const Node*> nodes = graph.schedule();
  std::unordered_multimap<Value, Value> links;
  for (const Node* node : nodes) {
    const std::vector<Value> values = passed_on(*node);
    for (const Value other : values | std::views::drop(1)) links.insert({{values[0], other}, {other, values[0]}});
  }
  Scales scales;
  const auto spread = [&](Value first, const Quantization& quantization) {
    if (!first || !passes::byte_types.contains(first.type()) || quantization.scales.size() != 1) return;
    for (std::vector pending{first}; !pending.empty();) {
      const Value value = pending.back();
      pending.pop_back();
      if (!scales.emplace(value, quantization).second) continue;
      for (auto [link, end] = links.equal_range(value); link != end; ++link) pending.push_back(link->second);
    }
  };
  for (const Node* node : nodes) {
    if (const auto* op = node->as<Quantized>()) spread(Value(*node), op->result);
  }
  for (const Node* node : nodes) {
    const auto* op = node->as<Quantized>();
    for (size_t position = 0; op != nullptr && position < node->operands.size(); ++position) {
      if (!node->operands[position].is_constant()) spread(node->operands[position], op->quantizations[position]);
    }
  }
  return scales;
}

Handle write_integer_operator(Emitter& out, const Node& node) {
  const auto* op = node.as<Quantized>();
  if (op == nullptr) return look_up(out, node);
  std::vector<Handle> x;
  std::vector<Value> reals;
  for (size_t position = 0; position < node.operands.size(); ++position) {
    const ops::QuantizedValue operand = op->operand(node.operands, position);
    x.push_back(operand.is_quantized() ? out.bytes(operand.value, operand.quantization) : out.tensor(operand.value));
    reals.push_back(cast(operand.value, float32));
  }
  const Sizes shape = sizes_of(Value(node));
  if (is_float(op->type)) return out.apply(Builtin::DEQUANTIZE, x, float32, shape);

  wire::Activation fused = activation_of(*op).value_or(wire::Activation::none);
  const Draft draft = draft_of(out, ir::apply(op->operation, reals).node(), x, fused);
  Handle y = out.apply(draft.code, draft.inputs, op->type, shape, draft.options, op->result);
  if (fused == activation_of(*op)) return y;
  const auto [low, high] = op->limits();
  if (low > Scalar::lowest(y.type).integer())
    y = out.apply(Builtin::MAXIMUM, {y, out.number_like(y, Scalar::from_integer(y.type, low))}, y.type, shape);
  if (high < Scalar::highest(y.type).integer())
    y = out.apply(Builtin::MINIMUM, {y, out.number_like(y, Scalar::from_integer(y.type, high))}, y.type, shape);
  return y;
}

}  // namespace weft::tflite::emitting
