// Decoding a ModelProto. Subgraphs are never entered, so nothing here recurses however the file is nested.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "formats/onnx/network.h"
#include "formats/onnx/tensor_reader.h"

namespace weft::onnx {

// Enough to tell whether the rest is worth reading.
struct Outline {
  std::optional<int64_t> opset{};        // Of the default domain.
  std::vector<std::string> operators{};  // One for each node; "domain.Type" outside the default domain.
  std::string_view graph{};              // Still encoded.
};

Outline parse_outline(std::span<const std::byte> file);
Network parse_network(const Outline& outline, TensorReader& tensors);

}  // namespace weft::onnx
