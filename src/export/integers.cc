#include "export/integers.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "export/integer_rules.h"
#include "export/qdq.h"
#include "export/rules.h"
#include "ops/conversion.h"
#include "ops/fixed_point.h"
#include "ops/resampling.h"

namespace weft::exporter {
namespace {

using ir::Node;
using ir::Value;

bool only_moves(const Node& node) {
  constexpr std::array names{"concat", "expand", "gather",  "identity", "pad",       "reshape",  "reverse",
                             "slice",  "split",  "squeeze", "tile",     "transpose", "unsqueeze"};
  return std::ranges::count(names, node.name()) > 0;
}

bool has_quantized_data(const ir::Graph& graph, IntegerTarget integers) {
  return std::ranges::any_of(graph.schedule(), [&](const Node* node) {
    const bool rescales = node->as<ops::Rescale>() || node->as<ops::IntegerAverage>();
    return Value(*node).depends_on_data() &&
           (node->as<ops::QuantizeLinear>() || node->as<ops::DequantizeLinear>() || node->as<ops::Quantized>() ||
            node->as<ops::Requantize>() || (rescales && !integers.is_fixed_point));
  });
}

bool computes_in_integers(const Node& node) {
  return (node.as<ops::Quantized>() != nullptr && !is_store(Value(node)) && !is_load(Value(node))) ||
         node.as<ops::LookUp>() != nullptr;
}

void use_integer_ports(ir::Graph& graph, Interface& interface, IntegerExport& request) {
  const std::vector<const Node*> nodes = graph.schedule();
  std::unordered_map<Value, Value> replacements;
  for (int position = 0; position < std::ssize(interface.inputs); ++position) {
    const Value input = graph.inputs()[position];
    std::vector<const Node*> readers;
    std::ranges::copy_if(nodes, std::back_inserter(readers),
                         [&](const Node* node) { return std::ranges::count(node->operands, input) > 0; });
    const auto stores_alike = [&](const Node* node) {
      const auto* first = readers[0]->as<ops::Quantized>();
      const auto* own = node->as<ops::Quantized>();
      return is_store(Value(*node)) && own->type == first->type && own->result == first->result;
    };
    if (readers.empty() || !std::ranges::all_of(readers, stores_alike) ||
        std::ranges::count(graph.outputs(), input) > 0)
      continue;
    const auto& store = *readers[0]->as<ops::Quantized>();
    graph.replace_input(position, {store.type, input.shape()});
    for (const Node* reader : readers)
      replacements[Value(*reader)] =
          requantized({graph.inputs()[position], store.result}, *reader->as<ops::Quantized>());
    interface.inputs[position].data_type = store.type;
    request.integer_ports.push_back({interface.inputs[position].name, store.type, store.result});
  }
  std::vector<Value> outputs = graph.outputs();
  for (size_t position = 0; position < outputs.size(); ++position) {
    if (!is_load(outputs[position])) continue;
    const ops::QuantizedValue stored = operand_of(outputs[position]);
    outputs[position] = stored.value;
    request.integer_ports.push_back({interface.outputs[position], stored.value.type(), stored.quantization});
  }
  graph.set_outputs(outputs);
  const auto replace = [&](Value value, const ir::Uses&) {
    return replacements.contains(value) ? replacements.at(value) : Value();
  };
  ir::rewrite(graph, std::array{ir::Rule{"use_integer_ports", replace}});
}

std::vector<std::string> float_nodes(const ir::Graph& graph) {
  std::vector<std::string> names;
  std::unordered_set<std::string> seen;
  for (const Node* node : graph.schedule()) {
    const Value value(*node);
    const bool has_floats =
        is_float(value.type()) || std::ranges::any_of(node->operands, [](Value x) { return x && is_float(x.type()); });
    if (!has_floats || !value.depends_on_data() || node->as<ir::Input>() || node->as<ops::Quantized>() ||
        moves_elements(*node))
      continue;
    const std::string name = node->label.empty() ? format("{} {}", node->name(), node->id) : quote(node->label);
    if (seen.insert(name).second) names.push_back(name);
  }
  return names;
}

}  // namespace

void use_integers(ir::Graph& graph, Interface& interface, const Target& target, IntegerTarget integers,
                  IntegerExport& request) {
  const auto rule = [](std::string_view name, auto step) {
    return ir::Rule{name, [step](Value value, const ir::Uses&) { return step(value); }};
  };
  const auto run = [&](const std::vector<ir::Rule>& rules) { ir::rewrite(graph, rules); };
  const auto lower_movement = [&] { ir::lower(graph, [](const Node& node) { return !only_moves(node); }); };
  if (has_quantized_data(graph, integers)) {
    run({rule("spell_out", spell_out), recover_requantized});
    if (!integers.is_fixed_point) run({recover_rescaled});
    lower_movement();
    run({fuse_biases});
    run({as_dense_layers, rule("as_image_resize", as_image_resize),
         rule("change_layout", [&](Value value) { return change_layout(value, target); })});
    lower_movement();
    const ir::Rule merge = rule("merge_views", merge_views);
    run({rule("as_load_or_store", as_load_or_store), rule("delay_conversion", delay_conversion), merge});
    run({hasten_store, merge});
    run({rule("raise_operator", [&](Value value) { return raise_operator(value, target, integers); }),
         rule("delay_conversion", delay_conversion), rule("join_conversions", join_conversions), merge,
         rule("sink_quantized_transpose", sink_quantized_transpose), rule("sink_transpose", sink_transpose)});
    if (request.has_integer_ports) use_integer_ports(graph, interface, request);
    if (std::ranges::any_of(graph.schedule(), [](const Node* node) { return computes_in_integers(*node); })) {
      request.float_nodes = float_nodes(graph);
    } else {
      run({rule("spell_out", spell_out)});
    }
  }
  const auto is_real = [](Value port) { return is_float(port.type()); };
  if (request.has_integer_ports && request.integer_ports.empty() &&
      (std::ranges::any_of(graph.inputs(), is_real) || std::ranges::any_of(graph.outputs(), is_real)))
    fail(ErrorKind::invalid_argument,
         "the model quantises no input and dequantises no output, so none can be integers; run `weft quantize` first");
}

}  // namespace weft::exporter
