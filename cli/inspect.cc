// weft inspect
#include <nlohmann/json.hpp>

#include <iostream>
#include <map>

#include "api/model_files.h"
#include "base/file.h"
#include "commands.h"
#include "formats/tosa/tracer.h"
#include "formats/tosa/validation.h"

namespace weft::cli {
namespace {

using Json = nlohmann::ordered_json;

struct Summary {
  std::string format;
  std::string version{};
  std::string least_target{};
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::vector<Port> variables{};
  std::map<std::string, int> operators{};
};

// It is not loaded, so that a file with CUSTOM operators can be inspected too.
Summary summarise_tosa(std::span<const std::byte> bytes) {
  const tosa::File file = tosa::parse(bytes);
  const tosa::Verdict verdict = judge(file, tosa::Target::all());
  refuse(verdict.problems);
  Summary summary{"TOSA", to_string(file.version), to_string(verdict.least_target)};
  const tosa::Body& entry = verdict.network.bodies.front();
  for (const tosa::Symbol* input : entry.inputs) summary.inputs.push_back(port_of(*input));
  for (const tosa::Symbol* output : entry.outputs) summary.outputs.push_back(port_of(*output));
  for (const tosa::Symbol* variable : verdict.network.variables) summary.variables.push_back(port_of(*variable));
  for (const tosa::Body& body : verdict.network.bodies) {
    for (const tosa::Call& call : body.calls) ++summary.operators[std::string(*call.op.name())];
  }
  return summary;
}

Summary summarise(const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension == ".tosa") {
    const MappedFile file(path);
    return with_context([&] { return path; }, [&] { return summarise_tosa(file.bytes()); });
  }
  const Model model = Model::load(path);
  return {.format = extension == ".onnx" ? "ONNX" : "WebNN", .inputs = model.inputs(), .outputs = model.outputs()};
}

std::string to_text(const Summary& summary) {
  std::string text;
  const auto line = [&](std::string_view key, const std::string& value) { text += format("{:<14}{}\n", key, value); };
  line("format", summary.version.empty() ? summary.format : format("{} {}", summary.format, summary.version));
  if (!summary.least_target.empty()) line("least target", summary.least_target);
  for (const Port& port : summary.inputs) line("input", format("{} {}", quote(port.name), port));
  for (const Port& port : summary.outputs) line("output", format("{} {}", quote(port.name), port));
  for (const Port& port : summary.variables) line("variable", format("{} {}", quote(port.name), port));
  for (const auto& [name, count] : summary.operators) line("operator", format("{} x {}", count, name));
  return text;
}

// A free size is its name.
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

std::string to_json(const Summary& summary) {
  Json json{{"format", summary.format}};
  if (!summary.version.empty()) json["version"] = summary.version;
  if (!summary.least_target.empty()) json["least_target"] = summary.least_target;
  json["inputs"] = to_json(summary.inputs);
  json["outputs"] = to_json(summary.outputs);
  json["variables"] = to_json(summary.variables);
  if (!summary.operators.empty()) json["operators"] = summary.operators;
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';  // Names need not be valid UTF-8.
}

}  // namespace

void inspect(const InspectOptions& options) {
  const Summary summary = summarise(options.model);
  std::cout << (options.json ? to_json(summary) : to_text(summary));
}

}  // namespace weft::cli
