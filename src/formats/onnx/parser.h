// Decoding a ModelProto.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/onnx/network.h"
#include "formats/onnx/tensor_reader.h"

namespace weft::onnx {

struct ParsedModel {
  Network network{};
  // How many nodes of each type there are, in every branch and every call of a function.
  std::map<std::string, int> operators{};
  // The opsets, types and constants that weft lacks. The network can be traced only if there are none.
  std::vector<std::string> unsupported{};
};

// Throws if the file is damaged, or beyond the limits on nesting and on functions.
ParsedModel parse(std::span<const std::byte> file, TensorReader& tensors);

}  // namespace weft::onnx
