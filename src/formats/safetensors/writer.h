// Writing the safetensors format.
#pragma once

#include <map>
#include <ostream>
#include <string>

#include "base/constant.h"

namespace weft::safetensors {

// Each tensor is aligned for its elements. None may have a 4-bit type, which the format lacks.
void write(std::ostream& out, const std::map<std::string, Constant>& tensors,
           const std::map<std::string, std::string>& metadata);

}  // namespace weft::safetensors
