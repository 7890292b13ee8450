#include "api/model_files.h"

#include <ostream>

#include "api/documents.h"
#include "api/state.h"
#include "base/file.h"
#include "export/emit.h"
#include "export/trace.h"
#include "formats/mlir/writer.h"
#include "formats/onnx/reader.h"
#include "formats/onnx/writer.h"
#include "formats/tflite/writer.h"
#include "formats/tosa/network.h"
#include "formats/tosa/reader.h"
#include "formats/tosa/writer.h"
#include "formats/webnn/file.h"
#include "weft/tosa/load.h"

namespace weft {
namespace {

constexpr std::string_view in_memory = "the model in memory";

using exporter::DynamicSizes;

struct Request {
  const ir::Source& source;
  const std::filesystem::path& path;
  const exporter::FixedInputs& fixed;

  bool fixes_nothing() const { return fixed.shapes.empty() && fixed.values.empty(); }

  // What `make` gives. Its errors name the file.
  auto made(const auto& make) const {
    return with_context([&] { return path.string(); }, make);
  }

  // What `encode` makes of a trace, once it is known to hold at all the sizes that stay dynamic.
  template <class Encode>
  auto encoded(std::string_view file_kind, DynamicSizes dynamic_sizes, const Encode& encode) const {
    return made([&] {
      exporter::Trace trace(source, fixed, file_kind, dynamic_sizes);
      auto result = encode(trace.graph(), trace.interface());
      trace.check_no_guards();
      return result;
    });
  }
};

template <webnn::Form form>
void save_webnn(const Request& request) {
  const Record* record = request.fixes_nothing() ? record_of(request.source) : nullptr;
  webnn::write(record != nullptr ? request.made([&] { return to_document(*record, Manner::plain); })
                                 : request.encoded(webnn_file_kind, DynamicSizes::kept, encode_webnn),
               form, request.path);
}

onnx::Encoded legalized_as_onnx(const Request& request, const onnx::EncodingOptions& options) {
  std::vector<std::string_view> variables;
  if (const tosa::Network* network = tosa::network_of(request.source)) {
    for (const tosa::Symbol* variable : network->variables) variables.push_back(variable->name);
  }
  const exporter::Stateless source(request.source, variables);
  const auto encode = [&](ir::Graph& graph, const exporter::Interface& interface) {
    return onnx::encode(graph, interface, options);
  };
  return Request{source, request.path, request.fixed}.encoded(onnx::file_kind, DynamicSizes::kept, encode);
}

void save_onnx(const Request& request) {
  const onnx::EncodingOptions options{.external_location = request.path.filename().string() + ".data"};
  const onnx::Original* original = onnx::original_of(request.source);
  const auto copy = [&] { return onnx::copy(*original, settle(request.source.inputs(), request.fixed), options); };
  onnx::store(original != nullptr ? request.made(copy) : legalized_as_onnx(request, options), request.path, options);
}

void save_mlir(const Request& request) {
  const std::string text = request.encoded(mlir::file_kind, DynamicSizes::kept, mlir::encode);
  write_file(request.path, [&](std::ostream& out) { out << text; });
}

void store(const Request& request, std::span<const std::byte> bytes) {
  write_file(request.path, [&](std::ostream& out) { exporter::put(out, bytes); });
}

void save_tosa(const Request& request) {
  const tosa::Network* network = request.fixes_nothing() ? tosa::network_of(request.source) : nullptr;
  store(request, network != nullptr ? request.made([&] { return rebuild(*network); })
                                    : request.encoded(tosa::file_kind, DynamicSizes::refused, tosa::encode));
}

void save_tflite(const Request& request) {
  store(request, request.encoded(tflite::file_kind, DynamicSizes::refused, tflite::encode));
}

struct Format {
  std::string_view extension;
  void (*save)(const Request&);
};

constexpr auto formats = std::to_array<Format>({{".webnn", save_webnn<webnn::Form::text>},
                                                {".json", save_webnn<webnn::Form::json>},
                                                {".onnx", save_onnx},
                                                {".tosa", save_tosa},
                                                {".tflite", save_tflite},
                                                {".mlir", save_mlir}});

}  // namespace

Model Model::load(const std::filesystem::path& path, const Limits& limits) {
  const WithinBudget scope(limits);
  const std::string extension = extension_of(path);
  if (extension == ".onnx") return make_model(onnx::read(path), path.string());
  if (extension == ".tosa") return tosa::load(path, {.limits = limits});
  if (extension == ".webnn" || extension == ".json") return from_document(webnn::read(path), path.string());
  check_is_file(path);  // That it is missing, or a folder, matters more than its name.
  refuse_extension(path, ".onnx, .tosa, .webnn or .json");
}

Model Model::load(std::span<const std::byte> bytes, const Limits& limits) {
  const WithinBudget scope(limits);
  if (tosa::is_graph(bytes)) return tosa::load(bytes, {.limits = limits});
  if (webnn::is_graph(bytes)) return from_document(webnn::read(bytes, in_memory), in_memory);
  return make_model(onnx::read(bytes, in_memory), in_memory);
}

Model onnx::load(const std::filesystem::path& path, const LoadOptions& options) {
  const WithinBudget scope(options.limits);
  return make_model(read(path, options.custom_operators), path.string());
}

Model onnx::load(std::span<const std::byte> bytes, const LoadOptions& options) {
  const WithinBudget scope(options.limits);
  return make_model(read(bytes, in_memory, options.custom_operators), in_memory);
}

Model tosa::load(const std::filesystem::path& path, const LoadOptions& options) {
  const WithinBudget scope(options.limits);
  return make_model(read(path, options), path.string());
}

Model tosa::load(std::span<const std::byte> bytes, const LoadOptions& options) {
  const WithinBudget scope(options.limits);
  return make_model(read(bytes, in_memory, options), in_memory);
}

void save_model(const Model& model, const std::filesystem::path& path, const exporter::FixedInputs& fixed) {
  const auto* found = std::ranges::find(formats, extension_of(path), &Format::extension);
  if (found == formats.end()) refuse_extension(path, ".webnn, .json, .onnx, .tosa, .tflite or .mlir");
  const WithinBudget scope(Access::state(model)->budget);
  found->save({*Access::state(model)->source, path, fixed});
}

void Model::save(const std::filesystem::path& path) const { save_model(*this, path, {}); }

std::vector<TypeChange> type_changes(const Model& model, const std::filesystem::path& path,
                                     const exporter::FixedInputs& fixed) {
  const std::string extension = extension_of(path);
  const bool keeps_tosa =
      fixed.shapes.empty() && fixed.values.empty() && tosa::network_of(*Access::state(model)->source) != nullptr;
  std::vector<TypeChange> changes;
  const auto add = [&](const Port& port) {
    DataType written = port.data_type;
    if (extension == ".tosa" && !keeps_tosa) written = tosa::port_type(written);
    if (extension == ".tflite") written = tflite::port_type(written);
    if (written != port.data_type) changes.push_back({port.name, port.data_type, written});
  };
  for (const Port& port : model.inputs()) {
    if (!fixed.values.contains(port.name)) add(port);
  }
  for (const Port& port : model.outputs()) add(port);
  return changes;
}

std::string describe(const TypeChange& change) {
  const bool is_reinterpreted =
      unsigned_types.contains(change.in_model) && bit_width(change.in_model) == bit_width(change.in_file);
  return format("{} is {} in the file, not {}{}", quote(change.name), change.in_file, change.in_model,
                is_reinterpreted ? ", with the same bits" : "");
}

std::vector<TypeChange> Model::type_changes(const std::filesystem::path& path) const {
  return weft::type_changes(*this, path, {});
}

}  // namespace weft
