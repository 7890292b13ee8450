// ONNX models.
//
//   parser.h          the file, as a Network of plain structs
//   importers.h       for each operator, a function from a Call to nodes of the IR
//   taped_contents.h  what shape arithmetic comes to, as sizes on the tape
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "ir/source.h"

namespace weft::onnx {

inline constexpr int oldest_opset = 7;
inline constexpr int newest_opset = 29;

// Checks the file's structure and that every operator is supported. Attributes, types and shapes are checked by each
// trace, once the sizes are known.
std::unique_ptr<const ir::Source> read(const std::filesystem::path& path);
// The same for a model in memory, which may have no external data. Errors begin with `origin`.
std::unique_ptr<const ir::Source> read(std::span<const std::byte> bytes, std::string_view origin);

}  // namespace weft::onnx
