// Safetensors, a container of weights: a 64-bit length, a JSON header of that length, and then the tensors' bytes.
#pragma once

#include <filesystem>
#include <map>
#include <ostream>
#include <string>

#include "base/constant.h"

namespace weft::safetensors {

// The constants lie in the file's snapshot, and keep it.
std::map<std::string, Constant> read(const std::filesystem::path& path);

// Each tensor is aligned for its elements. None may have a 4-bit type, which the format lacks.
void write(std::ostream& out, const std::map<std::string, Constant>& tensors,
           const std::map<std::string, std::string>& metadata);

}  // namespace weft::safetensors
