// The choice of a reader or a writer for a file.
#include <algorithm>
#include <cctype>

#include "api/from_document.h"
#include "api/raising.h"
#include "api/state.h"
#include "api/to_document.h"
#include "base/error.h"
#include "base/file.h"
#include "formats/onnx/reader.h"
#include "formats/webnn/file.h"

namespace weft {
namespace {

constexpr std::string_view in_memory = "the model in memory";

std::string extension_of(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  return extension;
}

[[noreturn]] void refuse_extension(const std::filesystem::path& path, std::string_view expected) {
  fail(ErrorKind::unsupported, "{}: expected a model whose name ends in {}, but found {}", path, expected,
       path.has_extension() ? quote(path.extension().string()) : "no extension");
}

webnn::Document describe(const Model& model) {
  if (const Record* record = record_of(*Access::state(model)->source)) return to_document(*record, Manner::plain);
  return describe(as_webnn(model));
}

}  // namespace

Model Model::load(const std::filesystem::path& path) {
  const std::string extension = extension_of(path);
  if (extension == ".onnx") return make_model(onnx::read(path));
  if (extension == ".webnn" || extension == ".json") return from_document(webnn::read(path), path.string());
  const MappedFile file(path);  // That it is missing, or a folder, matters more than its name.
  refuse_extension(path, ".onnx, .webnn or .json");
}

Model Model::load(std::span<const std::byte> bytes) {
  if (webnn::is_graph(bytes)) return from_document(webnn::read(bytes, in_memory), in_memory);
  return make_model(onnx::read(bytes, in_memory));
}

void Model::save(const std::filesystem::path& path) const {
  const std::string extension = extension_of(path);
  if (extension != ".webnn" && extension != ".json") refuse_extension(path, ".webnn or .json");
  webnn::write(with_context([&] { return path.string(); }, [&] { return describe(*this); }),
               extension == ".json" ? webnn::Form::json : webnn::Form::text, path);
}

}  // namespace weft
