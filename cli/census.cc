#include "census.h"

#include <set>

#include "api/model_files.h"
#include "base/budget.h"
#include "base/file.h"
#include "formats/onnx/parser.h"
#include "formats/onnx/reader.h"
#include "formats/tosa/elements.h"
#include "formats/tosa/tracer.h"
#include "formats/tosa/validation.h"
#include "formats/webnn/file.h"

namespace weft::cli {
namespace {

void count_constant(const OperandDescriptor& descriptor, Census& census) {
  census.parameters += descriptor.element_count();
  census.parameter_bytes += static_cast<int64_t>(descriptor.byte_length());
}

// A function's constants count once, however often it is called.
void count_constants(const onnx::Network& network, std::set<const char*>& seen, Census& census) {
  ir::Graph scratch;
  for (const auto& [name, constant] : network.constants) {
    if (!seen.insert(name.data()).second) continue;
    const ir::Value value = constant.add_to(scratch);
    count_constant({value.type(), {product(value.shape()).example()}}, census);
  }
  for (const onnx::Node& node : network.nodes) {
    if (node.function) count_constants(*node.function, seen, census);
    for (const onnx::Attribute& attribute : node.attributes) {
      if (const auto* inner = std::get_if<onnx::Subnetwork>(&attribute.value)) count_constants(**inner, seen, census);
    }
  }
}

Census census_of_onnx(const onnx::Original& original) {
  const onnx::ParsedModel model = onnx::parse(original);
  // The types and sizes of what it refers to are unknown.
  if (!model.unsupported.empty()) fail(ErrorKind::unsupported, "{}", model.unsupported[0]);
  Census census{
      .format = "ONNX", .inputs = model.network.inputs, .outputs = model.network.outputs, .operators = model.operators};
  census.side_files = side_files_of(original);
  std::set<const char*> seen;
  count_constants(model.network, seen, census);
  return census;
}

Census census_of_tosa(std::span<const std::byte> bytes) {
  const tosa::File file = tosa::parse(bytes, limits_in_force());
  const tosa::Verdict verdict = judge(file, tosa::Target::all());
  refuse(verdict.problems);
  Census census{"TOSA", to_string(file.version), to_string(verdict.least_target)};
  const tosa::Body& entry = verdict.network.bodies.front();
  for (const tosa::Symbol* input : entry.inputs) census.inputs.push_back(port_of(*input));
  for (const tosa::Symbol* output : entry.outputs) census.outputs.push_back(port_of(*output));
  for (const tosa::Symbol* variable : verdict.network.variables) census.variables.push_back(port_of(*variable));
  for (const tosa::Body& body : verdict.network.bodies) {
    for (const tosa::Call& call : body.calls) {
      ++census.operators[std::string(*call.op.name())];
      if (call.op != tosa::Op::CONST) continue;
      census.parameters += call.output().count;
      census.parameter_bytes += static_cast<int64_t>(stored_bytes(call.output().type, call.output().count));
    }
  }
  return census;
}

Census census_of_webnn(const std::string& path) {
  const Model model = Model::load(path, limits_in_force());  // The file does not state its outputs' types.
  Census census{.format = "WebNN", .inputs = model.inputs(), .outputs = model.outputs()};
  const webnn::Document document = webnn::read(path);
  census.side_files = side_files_of(document);
  for (const webnn::Node& node : document.nodes) ++census.operators[node.op];
  for (const webnn::ConstantEntry& constant : document.constants) count_constant(constant.descriptor, census);
  return census;
}

}  // namespace

Census take_census(const std::string& path) {
  const std::string extension = extension_of(path);
  const auto place = [&] { return path; };
  if (extension == ".onnx") {
    const onnx::Original original = onnx::open_original(path);
    return with_context(place, [&] { return census_of_onnx(original); });
  }
  if (extension == ".tosa") {
    const FileSnapshot file(path);
    return with_context(place, [&] { return census_of_tosa(file.bytes()); });
  }
  return census_of_webnn(path);
}

std::vector<std::string> side_files_of(const onnx::Original& model) {
  std::set<std::string> paths;
  for (const auto& [name, file] : model.tensors.external_files()) paths.insert(file.path);
  return {paths.begin(), paths.end()};
}

std::vector<std::string> side_files_of(const webnn::Document& graph) {
  return {graph.side_files.begin(), graph.side_files.end()};
}

}  // namespace weft::cli
