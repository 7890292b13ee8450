// The choice of a writer for a file.
#include "api/model_saving.h"

#include <ostream>

#include "api/model_files.h"
#include "api/raising.h"
#include "api/state.h"
#include "api/to_document.h"
#include "export/output.h"
#include "export/stateless.h"
#include "formats/mlir/writer.h"
#include "formats/onnx/copying.h"
#include "formats/onnx/reader.h"
#include "formats/onnx/writer.h"
#include "formats/tflite/writer.h"
#include "formats/tosa/network.h"
#include "formats/tosa/reader.h"
#include "formats/tosa/rebuilding.h"
#include "formats/tosa/writer.h"
#include "formats/webnn/file.h"

namespace weft {
namespace {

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

  // What `encode` makes of a trace, once it is known to hold at all the sizes that stay free.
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

webnn::Document describe(const Request& request) {
  const Record* record = record_of(request.source);
  if (record != nullptr && request.fixes_nothing()) return to_document(*record, Manner::plain);
  const Model raised = as_webnn(request.source, request.fixed);
  return to_document(*record_of(*Access::state(raised)->source), Manner::plain);
}

template <webnn::Form form>
void save_webnn(const Request& request) {
  webnn::write(request.made([&] { return describe(request); }), form, request.path);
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
  exporter::write_file(request.path, [&](std::ostream& out) { out << text; });
}

void store(const Request& request, std::span<const std::byte> bytes) {
  exporter::write_file(request.path, [&](std::ostream& out) { exporter::put(out, bytes); });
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

void save_model(const Model& model, const std::filesystem::path& path, const exporter::FixedInputs& fixed) {
  const auto* found = std::ranges::find(formats, extension_of(path), &Format::extension);
  if (found == formats.end()) refuse_extension(path, ".webnn, .json, .onnx, .tosa, .tflite or .mlir");
  const WithinBudget scope(Access::state(model)->budget);
  found->save({*Access::state(model)->source, path, fixed});
}

void Model::save(const std::filesystem::path& path) const { save_model(*this, path, {}); }

}  // namespace weft
