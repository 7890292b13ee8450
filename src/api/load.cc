// The choice of a reader for a file.
#include <algorithm>
#include <cctype>

#include "api/state.h"
#include "base/error.h"
#include "base/file.h"
#include "formats/onnx/reader.h"

namespace weft {

Model Model::load(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  if (extension == ".onnx") return make_model(onnx::read(path));
  const MappedFile file(path);  // That it is missing, or a folder, matters more than its name.
  fail(ErrorKind::unsupported, "{}: expected a model whose name ends in .onnx, but found {}", path,
       extension.empty() ? "no extension" : quote(path.extension().string()));
}

}  // namespace weft
