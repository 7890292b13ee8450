// TensorFlow Lite models, which LiteRT runs.
//
//   network.h    the file, verified
//   tracer.h     a subgraph as nodes of the IR, by way of importers/
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/descriptor.h"
#include "weft/quantization.h"

namespace weft::ir {
class Source;
}

namespace weft::tflite {

// Whether the bytes carry the format's identifier.
bool is_model(std::span<const std::byte> bytes);

// With no `signature`, it reads "serving_default", or else the first. Refuses a file with anything that weft lacks.
std::unique_ptr<const ir::Source> read(const std::filesystem::path& path, std::string_view signature = {});
// The same for a file in memory. Errors begin with `origin`.
std::unique_ptr<const ir::Source> read(std::span<const std::byte> bytes, std::string_view origin,
                                       std::string_view signature = {});

// What a file holds, whether or not weft can run it.
struct Survey {
  std::vector<std::string> signatures{};
  std::vector<Port> inputs{};  // Of one of those.
  std::vector<Port> outputs{};
  std::vector<Port> variables{};
  std::map<std::string, Quantization> quantization{};
  std::map<std::string, int> operators{};
  int64_t parameters = 0;
  int64_t parameter_bytes = 0;
  std::vector<std::string> unsupported{};
};
Survey survey(const std::filesystem::path& path, std::string_view signature = {});
// Of a source that `read` made.
Survey survey(const ir::Source& source);

// The file as it was read. Empty unless `read` made the source.
std::span<const std::byte> bytes_of(const ir::Source& source);
// Whether those bytes, read with no signature named, give this source again.
bool is_default_signature(const ir::Source& source);

}  // namespace weft::tflite
