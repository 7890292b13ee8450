// Writing a graph as ONNX: the default domain at opset 21 or 20, under IR version 10, which runtimes of 2024 and later
// read.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/constant.h"
#include "export/trace.h"

namespace weft::onnx {

inline constexpr std::string_view file_kind = "an .onnx file";

struct EncodingOptions {
  // If the constants have more bytes than this in all, only the smallest stay in the model. Protobuf ends at 2 GiB.
  size_t inline_limit = size_t{1} << 30;
  std::string external_location = "weights";
  // For a backend: the model computes no dynamic size, but takes each as one more input.
  bool is_given_sizes = false;
};

struct ExternalTensor {
  std::string name;
  size_t offset;  // In the file at `external_location`.
  Constant data;
};

struct GivenSize {
  std::string name;  // Of an input of type int64[1].
  ir::Dim size;
};

struct Encoded {
  std::string model;  // A ModelProto.
  std::vector<ExternalTensor> external{};
  std::vector<GivenSize> sizes{};
};

// Gives convolutions and poolings ONNX's layouts, between transposes. `encode` does so too.
void put_channels_first(ir::Graph& graph);

// Rewrites the graph. Throws, listing them, if it has nodes that cannot be written.
Encoded encode(ir::Graph& graph, const exporter::Interface& interface, const EncodingOptions& options = {});

// External data goes beside `path`. Neither file is replaced until both are written, and both get the stamp by which a
// reader knows that they belong together.
void store(const Encoded& encoded, const std::filesystem::path& path, const EncodingOptions& options);

struct Original;

// For a model that was read from ONNX. Its own bytes hold what no one trace does: every branch, loops, and sizes that
// depend on data. Changes only the inputs that are fixed, and where external tensors lie.
Encoded copy(const Original& original, std::span<const exporter::SettledInput> inputs, const EncodingOptions& options);

}  // namespace weft::onnx
