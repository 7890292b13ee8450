// Weights from a .safetensors file, for a GraphBuilder.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "weft/context.h"
#include "weft/export.h"
#include "weft/tensor.h"

namespace weft {

// A constant tensor for each name in the file. They keep a private copy, so the file may then change.
WEFT_API std::map<std::string, Tensor> load_safetensors(const Context& context, const std::filesystem::path& path);

}  // namespace weft
