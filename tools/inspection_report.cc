// An inspection as a table and as JSON.
#include <algorithm>
#include <span>

#include "base/format.h"
#include "tools/inspection.h"
#include "tools/json.h"
#include "tools/text.h"

namespace weft::tools {
namespace {

// 25,530,472
std::string with_commas(int64_t number) {
  return number < 1000 ? std::to_string(number) : format("{},{:03}", with_commas(number / 1000), number % 1000);
}

bool is_fixed(const Port& port) {
  return port.shape && std::ranges::all_of(*port.shape, [](const Dimension& axis) { return axis.size.has_value(); });
}

std::string port_text(const Port& port, const inspect::Summary& summary) {
  std::string text = format("{} {}", quote(port.name), port);
  const auto found = summary.quantization.find(port.name);
  if (found == summary.quantization.end()) return text;
  const auto& [scales, zero_points, axis] = found->second;
  return text + (scales.size() == 1 ? format(", scale {}, zero point {}", scales[0], zero_points[0])
                                    : format(", scales along axis {}", axis));
}

std::string cost_rows(const inspect::Summary& summary, const Costs& costs) {
  std::string text;
  for (size_t input = 0; input < summary.inputs.size(); ++input) {
    const Outline::Tensor& tensor = costs.outline.tensors[input];
    if (!is_fixed(summary.inputs[input]))
      text += row("taken as", format("{} {}", quote(tensor.name), tensor.descriptor));
  }
  text += row("arithmetic", with_prefix(total_flops(costs.outline), "FLOP") + " in products and convolutions");
  text += row("memory", with_prefix(static_cast<double>(costs.planned_bytes), "B") + " planned for inner tensors");
  return costs.seconds ? text + row("time", format("{:.4g} ms in all steps", *costs.seconds * 1e3)) : text;
}

// The most frequent first.
std::string operator_rows(const Inspection& inspection) {
  std::map<std::string, double> seconds;
  for (size_t node = 0; inspection.costs && node < inspection.costs->times.size(); ++node)
    seconds[inspection.costs->outline.nodes[node].type] += inspection.costs->times[node].seconds;
  using Count = std::pair<std::string, int>;
  std::vector<Count> counts(inspection.summary.operators.begin(), inspection.summary.operators.end());
  std::ranges::stable_sort(counts, std::greater(), &Count::second);
  std::string text;
  for (const auto& [type, count] : counts) {
    const std::string time = seconds[type] > 0 ? format(", {:.3g} ms", seconds[type] * 1e3) : "";
    text += row("operator", format("{} x {}{}", count, escaped(type), time));
  }
  return text;
}

// A dynamic size is its name.
Json to_json(const std::vector<Port>& ports) {
  Json all = Json::object();
  for (const Port& port : ports) {
    Json shape = port.shape ? Json::array() : Json();
    for (const Dimension& axis : port.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(axis.size ? Json(*axis.size) : Json(axis.name));
    }
    all[port.name] = {{"dtype", to_string(port.data_type)}, {"shape", std::move(shape)}};
  }
  return all;
}

Json graph_of(const Costs& costs) {
  Json tensors = Json::array();
  for (const auto& [name, descriptor, maker, varies] : costs.outline.tensors) {
    tensors.push_back({{"name", name},
                       {"dtype", to_string(descriptor.data_type)},
                       {"shape", descriptor.shape},
                       {"constant", !varies}});
  }
  Json nodes = Json::array();
  for (const Outline::Node& node : costs.outline.nodes) {
    Json entry{{"type", node.type},
               {"name", node.label},
               {"inputs", node.inputs},
               {"results", node.results},
               {"flops", node.flops}};
    if (costs.seconds) {
      entry["ms"] = costs.times[nodes.size()].seconds * 1e3;
      entry["kernels"] = costs.times[nodes.size()].kernels;
    }
    nodes.push_back(std::move(entry));
  }
  return {{"tensors", std::move(tensors)}, {"nodes", std::move(nodes)}, {"outputs", costs.outline.outputs}};
}

}  // namespace

std::string to_text(const Inspection& inspection) {
  const inspect::Summary& summary = inspection.summary;
  std::string text = row("format", summary.version.empty() ? summary.format : summary.format + ' ' + summary.version);
  if (!summary.least_target.empty()) text += row("least target", summary.least_target);
  for (const std::string& file : summary.side_files) text += row("side file", quote(file));
  if (!summary.signatures.empty()) text += row("signatures", escaped(format("{}", join(summary.signatures, ", "))));
  for (const Port& port : summary.inputs) text += row("input", port_text(port, summary));
  for (const Port& port : summary.outputs) text += row("output", port_text(port, summary));
  for (const Port& port : summary.variables) text += row("variable", format("{} {}", quote(port.name), port));
  text += row("parameters", format("{} in {}", with_commas(summary.parameters),
                                   with_prefix(static_cast<double>(summary.parameter_bytes), "B")));
  if (inspection.costs) text += cost_rows(summary, *inspection.costs);
  if (!inspection.why_no_costs.empty()) text += row("costs", "unknown: " + inspection.why_no_costs);
  return text + operator_rows(inspection);
}

std::string to_json(const Inspection& inspection, int indent) {
  const auto& [model, summary, costs, why_no_costs] = inspection;
  Json json{{"model", model}, {"format", summary.format}};
  if (!summary.version.empty()) json["version"] = summary.version;
  if (!summary.least_target.empty()) json["least_target"] = summary.least_target;
  json["side_files"] = summary.side_files;
  json["inputs"] = to_json(summary.inputs);
  json["outputs"] = to_json(summary.outputs);
  json["variables"] = to_json(summary.variables);
  if (!summary.signatures.empty()) json["signatures"] = summary.signatures;
  for (const auto& [name, each] : summary.quantization)
    json["quantization"][name] = {{"scales", each.scales}, {"zero_points", each.zero_points}, {"axis", each.axis}};
  json["operators"] = summary.operators;
  json["parameters"] = summary.parameters;
  json["parameter_bytes"] = summary.parameter_bytes;
  json["flops"] = costs ? Json(total_flops(costs->outline)) : Json();
  json["planned_bytes"] = costs ? Json(costs->planned_bytes) : Json();
  if (costs && costs->seconds) json["ms"] = *costs->seconds * 1e3;
  json["graph"] = costs ? graph_of(*costs) : Json();
  if (!costs) json["unknown_because"] = why_no_costs;
  return dump(json, indent);
}

}  // namespace weft::tools
