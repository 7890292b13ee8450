// Weights from a .safetensors file, for a GraphBuilder.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "weft/context.h"
#include "weft/export.h"
#include "weft/tensor.h"

namespace weft {

// A constant tensor for each name in the file. The data is mapped, not copied, so the file must not be overwritten
// while a tensor, or a graph built from one, is in use.
WEFT_API std::map<std::string, Tensor> load_safetensors(const Context& context, const std::filesystem::path& path);

}  // namespace weft
