#include "api/model_files.h"

#include <ostream>

#include "api/documents.h"
#include "api/state.h"
#include "base/file.h"
#include "base/paths.h"
#include "export/emit.h"
#include "export/trace.h"
#include "formats/mlir/writer.h"
#include "formats/onnx/reader.h"
#include "formats/onnx/writer.h"
#include "formats/tflite/reader.h"
#include "formats/tflite/writer.h"
#include "formats/tosa/elements.h"
#include "formats/tosa/network.h"
#include "formats/tosa/reader.h"
#include "formats/tosa/text/writer.h"
#include "formats/tosa/writer.h"
#include "formats/webnn/file.h"
#include "weft/tflite.h"
#include "weft/tosa/load.h"

namespace weft {
namespace {

constexpr std::string_view in_memory = "the model in memory";

using exporter::DynamicSizes;

struct Request {
  const ir::Source& source;
  const std::filesystem::path& path;
  const exporter::FixedInputs& fixed;
  exporter::IntegerExport& integers;

  bool fixes_nothing() const { return fixed.shapes.empty() && fixed.values.empty(); }

  // What `make` gives. Its errors name the file.
  auto made(const auto& make) const {
    return with_context([&] { return utf8_of(path); }, make);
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
  const exporter::Stateless source(request.source);
  const auto encode = [&](ir::Graph& graph, const exporter::Interface& interface) {
    return onnx::encode(graph, interface, options);
  };
  return Request{source, request.path, request.fixed, request.integers}.encoded(onnx::file_kind, DynamicSizes::kept,
                                                                                encode);
}

void save_onnx(const Request& request) {
  const onnx::EncodingOptions options{.external_location = utf8_of(request.path.filename()) + ".data"};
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

// Of a model that was read from TOSA, the file's own operators. Null if they need a value that is fixed, or a batch
// that is not.
std::shared_ptr<const tosa::Network> kept_network(const ir::Source& source, const exporter::FixedInputs& fixed) {
  if (tosa::bytes_of(source).empty() || !fixed.values.empty()) return nullptr;
  const std::vector<exporter::SettledInput> settled = settle(source.inputs(), fixed);
  std::optional<int64_t> batch;
  for (size_t position = 0; position < settled.size(); ++position) {
    if (!exporter::has_dynamic_size(source.inputs()[position].shape.value())) continue;
    const std::optional<int64_t> size = settled[position].port.shape.value()[0].size;
    if (!size || (batch && batch != size)) return nullptr;
    batch = size;
  }
  return tosa::network_of(source, batch.value_or(1));
}

std::vector<std::byte> as_tosa(const Request& request) {
  const auto network = request.made([&] { return kept_network(request.source, request.fixed); });
  if (network != nullptr) return request.made([&] { return rebuild(*network); });
  return request.encoded(tosa::file_kind, DynamicSizes::refused,
                         [&](ir::Graph& graph, const exporter::Interface& interface) {
                           return tosa::encode(graph, interface, request.integers);
                         });
}

void save_tosa(const Request& request) { store(request, as_tosa(request)); }

void save_tosa_text(const Request& request) {
  const std::vector<std::byte> file = as_tosa(request);
  const std::string text = request.made([&] { return tosa::text::write(file); });
  store(request, std::as_bytes(std::span(text)));
}

// A file's own bytes hold what no trace does: its loops, variables, dynamic sizes and other signatures.
void save_tflite(const Request& request) {
  if (tflite::is_default_signature(request.source) && request.fixes_nothing() && !request.integers.has_integer_ports)
    return store(request, tflite::bytes_of(request.source));
  store(request, request.encoded(tflite::file_kind, DynamicSizes::refused,
                                 [&](ir::Graph& graph, const exporter::Interface& interface) {
                                   return tflite::encode(graph, interface, &request.integers);
                                 }));
}

struct Format {
  std::string_view extension;
  void (*save)(const Request&);  // Null if this build lacks it.
  bool has_integer_operators = false;
};

template <bool is_built>
constexpr Format format_if(std::string_view extension, void (*save)(const Request&), bool has_integers = false) {
  return {extension, is_built && WEFT_WITH_SAVING ? save : nullptr, has_integers};
}

constexpr std::array formats{format_if<WEFT_WITH_WEBNN>(".webnn", save_webnn<webnn::Form::text>),
                             format_if<WEFT_WITH_WEBNN>(".json", save_webnn<webnn::Form::json>),
                             format_if<WEFT_WITH_ONNX>(".onnx", save_onnx),
                             format_if<WEFT_WITH_TOSA>(".tosa", save_tosa, true),
                             format_if<WEFT_WITH_TOSA>(".tosa.mlir", save_tosa_text, true),
                             format_if<WEFT_WITH_TFLITE>(".tflite", save_tflite, true),
                             format_if<WEFT_WITH_MLIR>(".mlir", save_mlir)};

[[noreturn]] void refuse_extension(const std::filesystem::path& path, std::string_view expected,
                                   std::string_view advice = "") {
  fail(ErrorKind::unsupported, "{}: expected a model whose name ends in {}, but found {}{}", path, expected,
       path.has_extension() ? quote(utf8_of(path.extension())) : "no extension", advice);
}

// For what users often take for a model that weft could read.
std::string_view advice_on(std::string_view extension) {
  const auto is_among = [&](std::initializer_list<std::string_view> all) {
    return std::ranges::count(all, extension) > 0;
  };
  if (extension == ".ort") return ", which is ONNX Runtime's own format; use the .onnx file behind it";
  if (is_among({".pt", ".pth", ".pt2", ".ckpt", ".bin"}))
    return "; if it is a PyTorch checkpoint, load it there and write it with torch.onnx.export";
  if (is_among({".safetensors", ".gguf"}))
    return ", which has weights but no graph; export the model with torch.onnx.export or `optimum-cli export onnx`";
  return is_among({".keras", ".h5", ".pb"}) ? "; if it is from Keras or TensorFlow, convert it to .tflite or .onnx"
                                            : "";
}

// "Xenova/all-MiniLM-L6-v2", where there is no such folder as "Xenova".
bool looks_like_hub_id(const std::filesystem::path& path) {
  std::error_code unknown;
  return path.is_relative() && std::distance(path.begin(), path.end()) == 2 && path.has_filename() &&
         advice_on(extension_of(path)).empty() && !exists(path.parent_path(), unknown);
}

const Format& format_to_save(const std::filesystem::path& path) {
  const auto* found = std::ranges::find(formats, extension_of(path), &Format::extension);
  if (found == formats.end()) refuse_extension(path, ".webnn, .json, .onnx, .tosa, .tosa.mlir, .tflite or .mlir");
  if (found->save == nullptr) refuse_absent_part(utf8_of(path), format("the writer of {} files", found->extension));
  return *found;
}

// What `load` gives, in a build that reads that format.
template <bool is_built>
Model load_if(std::string_view format_name, std::string_view origin, const Limits& limits, const auto& load) {
  if constexpr (!is_built) refuse_absent_part(origin, format("the reader of {}", format_name));
  const WithinBudget scope(limits);
  return load();
}

std::vector<TypeChange> changes_of(const Model& model, const std::filesystem::path& path,
                                   const exporter::FixedInputs& fixed) {
  const std::string extension = extension_of(path);
  const bool is_tosa = WEFT_WITH_TOSA && (extension == ".tosa" || extension == ".tosa.mlir");
  std::map<std::string_view, DataType> kept_types;
  if (const auto kept = is_tosa ? kept_network(*Access::state(model)->source, fixed) : nullptr) {
    for (const tosa::Symbols* ports : {&kept->bodies.front().inputs, &kept->bodies.front().outputs}) {
      for (const tosa::Symbol* port : *ports) kept_types[port->name] = tosa::data_type(port->type);
    }
  }
  std::vector<TypeChange> changes;
  const auto add = [&](const Port& port) {
    DataType written = port.data_type;
    if (is_tosa) written = kept_types.contains(port.name) ? kept_types.at(port.name) : tosa::port_type(written);
    if (WEFT_WITH_TFLITE && extension == ".tflite") written = tflite::port_type(written);
    if (written != port.data_type) changes.push_back({port.name, port.data_type, written});
  };
  for (const Port& port : model.inputs()) {
    if (!fixed.values.contains(port.name)) add(port);
  }
  for (const Port& port : model.outputs()) add(port);
  return changes;
}

// "ids" is int32 in the file, not int64
std::string describe(const TypeChange& change) {
  const bool is_reinterpreted =
      unsigned_types.contains(change.in_model) && bit_width(change.in_model) == bit_width(change.in_file);
  return format("{} is {} in the file, not {}{}", quote(change.name), change.in_file, change.in_model,
                is_reinterpreted ? ", with the same bits" : "");
}

}  // namespace

Model Model::load(const std::filesystem::path& path, const Limits& limits) {
  const std::string extension = extension_of(path);
  if (extension == ".onnx") return onnx::load(path, {.limits = limits});
  if (is_read_as_tosa(path)) return tosa::load(path, {.limits = limits});
  if (extension == ".tflite") return tflite::load(path, {.limits = limits});
  if (extension == ".webnn" || extension == ".json") {
    const std::string origin = utf8_of(path);
    return load_if<WEFT_WITH_WEBNN>("WebNN", origin, limits, [&] { return from_document(webnn::read(path), origin); });
  }
  if (looks_like_hub_id(path)) {
    fail(ErrorKind::io,
         "{}: there is no such file. For a model on the Hugging Face Hub, the Python package and its command take the "
         "address of a file, such as hf://{}/onnx/model.onnx",
         path, path);
  }
  check_is_file(path);  // That it is missing, or a folder, matters more than its name.
  refuse_extension(path, ".onnx, .tflite, .tosa, .mlir, .webnn or .json", advice_on(extension));
}

Model Model::load(std::span<const std::byte> bytes, const Limits& limits) {
  if (WEFT_WITH_TOSA && tosa::is_graph(bytes)) return tosa::load(bytes, {.limits = limits});
  if (WEFT_WITH_TFLITE && tflite::is_model(bytes)) return tflite::load(bytes, {.limits = limits});
  if (webnn::is_graph(bytes)) {
    return load_if<WEFT_WITH_WEBNN>("WebNN", in_memory, limits,
                                    [&] { return from_document(webnn::read(bytes, in_memory), in_memory); });
  }
  if (WEFT_WITH_TOSA && tosa::is_mlir(bytes)) return tosa::load(bytes, {.limits = limits});
  return onnx::load(bytes, {.limits = limits});
}

Model onnx::load(const std::filesystem::path& path, const LoadOptions& options) {
  const std::string origin = utf8_of(path);
  return load_if<WEFT_WITH_ONNX>("ONNX", origin, options.limits,
                                 [&] { return make_model(read(path, options.custom_operators), origin); });
}

Model onnx::load(std::span<const std::byte> bytes, const LoadOptions& options) {
  return load_if<WEFT_WITH_ONNX>("ONNX", in_memory, options.limits, [&] {
    return make_model(read(bytes, in_memory, options.custom_operators), in_memory);
  });
}

Model tosa::load(const std::filesystem::path& path, const LoadOptions& options) {
  const std::string origin = utf8_of(path);
  return load_if<WEFT_WITH_TOSA>("TOSA", origin, options.limits,
                                 [&] { return make_model(read(path, options), origin); });
}

Model tosa::load(std::span<const std::byte> bytes, const LoadOptions& options) {
  return load_if<WEFT_WITH_TOSA>("TOSA", in_memory, options.limits,
                                 [&] { return make_model(read(bytes, in_memory, options), in_memory); });
}

Model tflite::load(const std::filesystem::path& path, const LoadOptions& options) {
  const std::string origin = utf8_of(path);
  return load_if<WEFT_WITH_TFLITE>("TFLite", origin, options.limits,
                                   [&] { return make_model(read(path, options.signature), origin); });
}

Model tflite::load(std::span<const std::byte> bytes, const LoadOptions& options) {
  return load_if<WEFT_WITH_TFLITE>("TFLite", in_memory, options.limits,
                                   [&] { return make_model(read(bytes, in_memory, options.signature), in_memory); });
}

SaveReport save_model(const Model& model, const std::filesystem::path& path, const exporter::FixedInputs& fixed,
                      bool has_integer_ports) {
  const Format& found = format_to_save(path);
  if (has_integer_ports && !found.has_integer_operators)
    fail(ErrorKind::invalid_argument, "{}: only TOSA and .tflite can be written with integer inputs and outputs", path);
  const WithinBudget scope(Access::state(model)->budget);
  exporter::IntegerExport integers{has_integer_ports};
  found.save({*Access::state(model)->source, path, fixed, integers});

  SaveReport report;
  for (const TypeChange& change : changes_of(model, path, fixed)) report.warnings.push_back(describe(change));
  if (const std::vector<std::string>& nodes = integers.float_nodes; !nodes.empty())
    report.warnings.push_back(
        format("{} node{} had to stay float: {}", nodes.size(), nodes.size() == 1 ? "" : "s", join(nodes, ", ")));
  report.integer_ports = std::move(integers.integer_ports);
  return report;
}

void Model::save(const std::filesystem::path& path) const { save_model(*this, path, {}); }

std::vector<TypeChange> Model::type_changes(const std::filesystem::path& path) const {
  return changes_of(*this, path, {});
}

}  // namespace weft
