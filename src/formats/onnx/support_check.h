// Finding the attributes, modes and types that importers refuse, with no sizes or data to go by.
#pragma once

#include <string>
#include <vector>

#include "formats/onnx/network.h"

namespace weft::onnx {

// Adds a message for each such node, in every branch, to what the parser has found.
void check_support(const Network& network, std::vector<std::string>& findings);

}  // namespace weft::onnx
