// Finding the attributes, modes and types that importers refuse, with no sizes or data to go by.
#pragma once

#include <string>
#include <vector>

#include "formats/onnx/network.h"

namespace weft::onnx {

// A message for each such node, in every branch. A node behind one that cannot be traced is not reached.
std::vector<std::string> survey(const Network& network);

}  // namespace weft::onnx
