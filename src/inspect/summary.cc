#include "inspect/summary.h"

#include <set>

#include "api/model_files.h"
#include "api/recording.h"
#include "api/state.h"
#include "base/budget.h"
#include "base/file.h"
#include "base/paths.h"
#include "formats/onnx/parser.h"
#include "formats/onnx/reader.h"
#include "formats/tflite/reader.h"
#include "formats/tosa/document.h"
#include "formats/tosa/elements.h"
#include "formats/tosa/reader.h"
#include "formats/tosa/tracer.h"
#include "formats/tosa/validation.h"
#include "formats/webnn/file.h"
#include "ir/tape.h"
#include "weft/tosa/validate.h"

namespace weft::inspect {
namespace {

std::vector<std::string> side_files_of(const onnx::Original& model) {
  std::set<std::string> paths;
  for (const auto& [name, file] : model.tensors.external_files()) paths.insert(utf8_of(file.path));
  return {paths.begin(), paths.end()};
}

std::vector<std::string> side_files_of(const webnn::Document& graph) {
  std::vector<std::string> paths;
  for (const std::filesystem::path& path : graph.side_files) paths.push_back(utf8_of(path));
  return paths;
}

void count_constant(const OperandDescriptor& descriptor, Summary& summary) {
  summary.parameters += descriptor.element_count();
  summary.parameter_bytes += static_cast<int64_t>(descriptor.byte_length());
}

// A function's constants count once, however often it is called.
void count_constants(const onnx::Network& network, std::set<const char*>& seen, Summary& summary) {
  ir::Graph scratch;
  for (const auto& [name, constant] : network.constants) {
    if (!seen.insert(name.data()).second) continue;
    const ir::Value value = constant.add_to(scratch);
    count_constant({value.type(), {product(value.shape()).example()}}, summary);
  }
  for (const onnx::Node& node : network.nodes) {
    if (node.function) count_constants(*node.function, seen, summary);
    for (const onnx::Attribute& attribute : node.attributes) {
      if (const auto* inner = std::get_if<onnx::Subnetwork>(&attribute.value)) count_constants(**inner, seen, summary);
    }
  }
}

Summary summarize_onnx(const onnx::Original& original) {
  const onnx::ParsedModel model = onnx::parse(original);
  // The types and sizes of what it refers to are unknown.
  if (!model.unsupported.empty()) fail(ErrorKind::unsupported, "{}", model.unsupported[0]);
  Summary summary{
      .format = "ONNX", .inputs = model.network.inputs, .outputs = model.network.outputs, .operators = model.operators};
  summary.side_files = side_files_of(original);
  std::set<const char*> seen;
  count_constants(model.network, seen, summary);
  return summary;
}

Summary summarize_tosa(const tosa::Document& document) {
  const tosa::Verdict verdict = document.judge(tosa::Target::all());
  refuse(verdict.problems);
  Summary summary{"TOSA", document.text() != nullptr ? "1.0 as MLIR" : to_string(document.file().version),
                  to_string(verdict.least_target)};
  if (document.text() != nullptr) summary.quantization = document.text()->quantization;
  const tosa::Body& entry = verdict.network.bodies.front();
  for (const tosa::Symbol* input : entry.inputs) summary.inputs.push_back(document.port(*input, true));
  for (const tosa::Symbol* output : entry.outputs) summary.outputs.push_back(document.port(*output, false));
  for (const tosa::Symbol* variable : verdict.network.variables) summary.variables.push_back(port_of(*variable));
  for (const tosa::Body& body : verdict.network.bodies) {
    for (const tosa::Call& call : body.calls) {
      ++summary.operators[std::string(*call.op.name())];
      if (call.op != tosa::Op::CONST) continue;
      summary.parameters += call.output().count;
      summary.parameter_bytes += static_cast<int64_t>(stored_bytes(call.output().type, call.output().count));
    }
  }
  return summary;
}

Summary summarize_tflite(const tflite::Survey& survey) {
  return {.format = "TensorFlow Lite",
          .inputs = survey.inputs,
          .outputs = survey.outputs,
          .variables = survey.variables,
          .operators = survey.operators,
          .parameters = survey.parameters,
          .parameter_bytes = survey.parameter_bytes,
          .signatures = survey.signatures,
          .quantization = survey.quantization};
}

// A document does not state its outputs' types.
Summary summarize_webnn(const webnn::Document& document, const Model& model) {
  Summary summary{.format = "WebNN", .inputs = model.inputs(), .outputs = model.outputs()};
  summary.side_files = side_files_of(document);
  for (const webnn::Node& node : document.nodes) ++summary.operators[node.op];
  for (const webnn::ConstantEntry& constant : document.constants) count_constant(constant.descriptor, summary);
  return summary;
}

// Not through a document, which cannot express every graph.
Summary summarize_record(const Record& record, const Model& model) {
  Summary summary{.format = "WebNN", .inputs = model.inputs(), .outputs = model.outputs()};
  ir::Tape tape(ir::Tape::Mode::provisional);
  for (const auto& [index, call] : record.calls) {
    if (const auto* constant = std::get_if<RecordedConstant>(&call.what))
      count_constant(constant->data.descriptor(), summary);
    if (const auto* recipe = std::get_if<Recipe>(&call.what))
      ++summary.operators[std::string((*recipe)([&](const auto&) { return tape.parameter(0); }).definition().name)];
  }
  return summary;
}

}  // namespace

Summary summarize(const std::filesystem::path& path, std::string_view signature) {
  const std::string extension = extension_of(path);
  const auto place = [&] { return utf8_of(path); };
  if (extension == ".onnx") {
    const onnx::Original original = onnx::open_original(path);
    return with_context(place, [&] { return summarize_onnx(original); });
  }
  if (is_read_as_tosa(path)) {
    const FileSnapshot file(path);
    const tosa::Document document(file.bytes(), utf8_of(path), limits_in_force());
    return with_context(place, [&] { return summarize_tosa(document); });
  }
  if (extension == ".tflite") return summarize_tflite(tflite::survey(path, signature));
  const Model model = Model::load(path, limits_in_force());
  return summarize_webnn(webnn::read(path), model);
}

Summary summarize(const Model& model) {
  const ir::Source& source = *Access::state(model)->source;
  if (const onnx::Original* original = onnx::original_of(source)) return summarize_onnx(*original);
  if (const auto bytes = tosa::bytes_of(source); !bytes.empty())
    return summarize_tosa(tosa::Document(bytes, Access::state(model)->origin, limits_in_force()));
  if (!tflite::bytes_of(source).empty()) return summarize_tflite(tflite::survey(source));
  const Record* record = record_of(source);
  ensure(record != nullptr, "a whole model comes from a file or a builder");
  return summarize_record(*record, model);
}

void check_file(const std::filesystem::path& path, const tosa::Target& target, Findings& findings) {
  const std::string extension = extension_of(path);
  const auto add = [&](const auto& problems) {
    for (const auto& problem : problems) findings.problems.push_back(format("{}: {}", path, problem));
  };
  if (extension == ".onnx") {
    const onnx::Original original = onnx::open_original(path);
    findings.side_files = side_files_of(original);
    add(onnx::check(original, utf8_of(path)));
  } else if (is_read_as_tosa(path)) {
    const FileSnapshot file(path);
    add(tosa::Document(file.bytes(), utf8_of(path), limits_in_force()).judge(target).problems);
  } else if (extension == ".tflite") {
    add(tflite::survey(path).unsupported);
  } else if (extension == ".webnn" || extension == ".json") {
    findings.side_files = side_files_of(webnn::read(path));
  }
}

}  // namespace weft::inspect
