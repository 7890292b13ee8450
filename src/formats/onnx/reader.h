// ONNX models.
//
//   parser.h             the file, as a Network of plain structs
//   tracer.h             a Network's nodes in turn, with its branches and functions
//   importers.h          for each operator, a function from a Call to nodes of the IR
//   body.h               a loop's step or a branch, as a network that a host op runs
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/source.h"
#include "weft/onnx.h"

namespace weft::onnx {

struct Original;

// Checks the file's structure and that every operator is supported. Attributes, types and shapes are checked by each
// trace, once the sizes are known.
std::unique_ptr<const ir::Source> read(const std::filesystem::path& path,
                                       std::span<const CustomOperator> custom_operators = {});
// The same for a model in memory, which may have no external data. Errors begin with `origin`.
std::unique_ptr<const ir::Source> read(std::span<const std::byte> bytes, std::string_view origin,
                                       std::span<const CustomOperator> custom_operators = {});

// Reads the file and its external data, and checks neither.
Original open_original(const std::filesystem::path& path);
// Null unless `read` made the source.
const Original* original_of(const ir::Source& source);
// These two are empty unless it did.
const std::vector<Port>& optional_inputs_of(const ir::Source& source);
Metadata metadata_of(const ir::Source& source);
// The same model and constants, with those of its optional inputs after the others, and only those outputs. Null unless
// `read` made the source.
std::unique_ptr<const ir::Source> select(const ir::Source& source, std::span<const size_t> optional_inputs,
                                         std::span<const size_t> outputs);

// A message for everything in the model that weft does not support, in untaken branches too. It needs no sizes, and
// throws only if the file cannot be parsed.
std::vector<std::string> check(const Original& original, std::string_view origin);

}  // namespace weft::onnx
