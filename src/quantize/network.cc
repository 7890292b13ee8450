#include "quantize/network.h"

#include <algorithm>

#include "base/budget.h"
#include "base/digest.h"
#include "base/error.h"
#include "ir/primitives.h"
#include "ir/rewrite.h"
#include "ops/conversion.h"
#include "ops/convolution.h"
#include "ops/fixed_point.h"
#include "ops/indexing.h"
#include "ops/matrix.h"
#include "ops/quantized.h"
#include "quantize/prepare.h"
#include "weft/context.h"

namespace weft::quantize {
namespace {

using ir::Node;
using ir::Value;

bool has_float_data(const Node& node) {
  const auto is_empty = [](Value x) { return x && same(product(x.shape()), 0); };
  return Value(node).type() == float32 && Value(node).depends_on_data() &&
         std::ranges::none_of(node.operands, is_empty);
}

bool is_quantized_already(const Node* node) {
  return node->as<ops::QuantizeLinear>() != nullptr || node->as<ops::DequantizeLinear>() != nullptr ||
         node->as<ops::DynamicQuantize>() != nullptr || node->as<ops::Requantize>() != nullptr ||
         node->as<ops::Quantized>() != nullptr || node->as<ops::Rescale>() != nullptr;
}

// Layers that share their weights have each rounded them.
void share_weights(ir::Graph& graph) {
  constexpr size_t least_bytes = 16384;
  std::map<std::string, Value> known;
  ir::ValueTable<bool> is_seen;
  const auto share = [&](Value value, const ir::Uses&) {
    const auto* literal = value.as<ir::Literal>();
    if (literal == nullptr || literal->data.bytes().size() < least_bytes || is_seen.at(value)) return Value();
    is_seen.set(value, true);
    const std::string key = to_string(value.tensor_type()) + digest(literal->data.bytes());
    const auto [first, is_new] = known.try_emplace(key, value);
    const bool is_copy =
        !is_new && std::ranges::equal(literal->data.bytes(), first->second.as<ir::Literal>()->data.bytes());
    return is_copy ? first->second : Value();
  };
  ir::rewrite(graph, std::array{ir::Rule{"share_weights", share}});
}

}  // namespace

bool is_product(const Node& node) {
  return (node.as<ops::Conv2d>() != nullptr || node.as<ops::ConvTranspose2d>() != nullptr ||
          node.as<ops::Gemm>() != nullptr || node.as<ops::Matmul>() != nullptr) &&
         has_float_data(node);
}

bool is_embedding(const Node& node) {
  const auto* gather = node.as<ops::Gather>();
  // A short row would be no smaller with its scale. A table of few rows saves little, and each goes into many tokens.
  return gather != nullptr && gather->axis == 0 && has_float_data(node) && node.operands[0].is_constant() &&
         node.operands[0].rank() == 2 && node.operands[0].size(1).force() >= 8 &&
         node.operands[0].size(0).force() >= 1000;
}

std::string name_of(const Node& node) {
  return node.label.empty() ? format("{}_{}", node.name(), node.id) : std::string(node.label);
}

std::vector<Value> reapply(const Node& node, std::vector<Value> operands) {
  return operands == node.operands ? node.values() : node.graph->add(node.operation, std::move(operands)).values();
}

Network::Network(const ir::Source& source, const Options& options)
    : options_(options),
      source_(source),
      trace_(source_, options.fixed, onnx::file_kind, exporter::DynamicSizes::kept) {
  nodes_ = trace_.graph().schedule();
  if (const auto found = std::ranges::find_if(nodes_, is_quantized_already); found != nodes_.end()) {
    fail(ErrorKind::invalid_argument, "the model is quantised already, at {}; start from its float32 form",
         quote(name_of(**found)));
  }
  prepare(trace_.graph(), options.mode);
  nodes_ = trace_.graph().schedule();
}

std::vector<Value> Network::rebuild(Replace replace) {
  ir::ValueTable<Value> replaced;
  const auto renewed = [&](std::vector<Value> values) {
    for (Value& value : values) value = value ? replaced.at(value) : value;
    return values;
  };
  for (const Node* node : nodes_) {
    trace_.graph().set_label(node->label);
    const std::vector<Value> results = with_context([&] { return ErrorContext(node->name(), node->label); },
                                                    [&] { return replace(*node, renewed(node->operands)); });
    for (const Value result : node->values()) replaced.set(result, results[result.result()]);
  }
  trace_.graph().set_label("");
  return renewed(outputs());
}

onnx::Encoded Network::encode(ir::Operands results, std::vector<std::string> names,
                              const onnx::EncodingOptions& options) {
  ir::Graph copy;
  for (const Value input : trace_.graph().inputs()) copy.add_input(input.tensor_type());
  copy.set_outputs(ir::copy_into(
      copy, results, [](const Node& node) { return node.as<ir::Input>() != nullptr; },
      [&](Value input) { return copy.inputs()[input.as<ir::Input>()->position]; }));
  share_weights(copy);
  onnx::Encoded encoded = onnx::encode(copy, {inputs(), std::move(names)}, options);
  trace_.check_no_guards();
  return encoded;
}

void Network::run(ir::Operands probes, std::span<const Sample> samples, std::string_view stage,
                  FunctionRef<void(size_t, std::span<const float>)> observe) {
  if (probes.empty()) return;
  options_.on_progress(stage, 0, samples.size());
  std::string prefix = "probe";
  while (std::ranges::any_of(inputs(), [&](const Port& port) { return port.name.starts_with(prefix); })) prefix += '_';
  std::vector<std::string> names;
  for (size_t index = 0; index < probes.size(); ++index) names.push_back(prefix + std::to_string(index));
  const Context context;
  const Graph graph = [&] {
    const onnx::Encoded encoded = encode(probes, names, {.inline_limit = size_t{2'000'000'000}});
    if (!encoded.external.empty())
      fail(ErrorKind::unsupported,
           "a model of over 2 GB cannot be calibrated; quantise it dynamically, or its weights");
    return context.compile(Model::load(std::as_bytes(std::span(encoded.model)), limits_in_force()));
  }();
  for (size_t index = 0; index < samples.size(); ++index) {
    std::vector<NamedTensor> given;
    for (const Constant& array : samples[index]) {
      given.push_back({inputs()[given.size()].name, context.create_tensor(array.descriptor(), {.writable = true})});
      context.write_tensor(given.back().tensor, array.bytes());
    }
    const std::vector<Tensor> results =
        with_context([&] { return format("{}, sample {}", options_.calibration.name, index); },
                     [&] { return context.run(graph, given); });
    for (size_t probe = 0; probe < results.size(); ++probe) {
      const std::span<const std::byte> bytes = results[probe].bytes();
      observe(probe, {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)});
    }
    options_.on_progress(stage, index + 1, samples.size());
  }
}

}  // namespace weft::quantize
