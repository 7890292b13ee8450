// A loaded model as a source that lists its file's nodes.
#pragma once

#include <memory>

#include "ir/file_nodes.h"
#include "weft/model.h"

namespace weft::cli {

// It keeps the model alive.
std::shared_ptr<const ir::FileSource> file_source_of(const Model& model);

}  // namespace weft::cli
