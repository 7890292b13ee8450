// Decoding a ModelProto.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/onnx/network.h"
#include "formats/onnx/tensors.h"

namespace weft::onnx {

// A model as it was read, with the files of its external data.
struct Original {
  std::shared_ptr<const void> owner;
  std::string_view model;  // A ModelProto, in `owner`.
  TensorReader tensors;
};

// Its names point into the Original.
struct ParsedModel {
  Network network{};
  std::vector<Port> optional_inputs{};         // Those that have initializers, and so are not the network's.
  std::vector<std::string> untyped_outputs{};  // They are taken for float32.
  // How many nodes of each type there are, in every branch and every call of a function, but for custom ones.
  std::map<std::string, int> operators{};
  // The opsets, types and constants that weft lacks. The network can be traced only if there are none.
  std::vector<std::string> unsupported{};
};

// Throws if the file is damaged, or beyond the limits in force.
ParsedModel parse(const Original& original, std::span<const CustomOperator> custom_operators = {});

}  // namespace weft::onnx
