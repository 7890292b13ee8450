// The choice of a writer for a file.
#include "api/model_files.h"
#include "api/raising.h"
#include "api/state.h"
#include "api/to_document.h"
#include "formats/webnn/file.h"

namespace weft {
namespace {

webnn::Document describe(const Model& model) {
  if (const Record* record = record_of(*Access::state(model)->source)) return to_document(*record, Manner::plain);
  return describe(as_webnn(model));
}

}  // namespace

void Model::save(const std::filesystem::path& path) const {
  const std::string extension = extension_of(path);
  if (extension != ".webnn" && extension != ".json") refuse_extension(path, ".webnn or .json");
  webnn::write(with_context([&] { return path.string(); }, [&] { return describe(*this); }),
               extension == ".json" ? webnn::Form::json : webnn::Form::text, path);
}

}  // namespace weft
