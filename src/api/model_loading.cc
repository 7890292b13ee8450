// The choice of a reader for a file.
#include "api/from_document.h"
#include "api/model_files.h"
#include "api/state.h"
#include "base/file.h"
#include "formats/onnx/reader.h"
#include "formats/tosa/reader.h"
#include "formats/webnn/file.h"
#include "weft/tosa/load.h"

namespace weft {
namespace {

constexpr std::string_view in_memory = "the model in memory";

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

Model tosa::load(const std::filesystem::path& path, const LoadOptions& options) {
  const WithinBudget scope(options.limits);
  return make_model(read(path, options), path.string());
}

Model tosa::load(std::span<const std::byte> bytes, const LoadOptions& options) {
  const WithinBudget scope(options.limits);
  return make_model(read(bytes, in_memory, options), in_memory);
}

}  // namespace weft
