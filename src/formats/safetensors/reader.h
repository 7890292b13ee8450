// The safetensors format: a 64-bit length, a JSON header of that length, and then the tensors' bytes.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "base/constant.h"

namespace weft::safetensors {

// The constants lie in the file's snapshot, and keep it.
std::map<std::string, Constant> read(const std::filesystem::path& path);

}  // namespace weft::safetensors
