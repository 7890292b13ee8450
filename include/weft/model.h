// A network that is not yet compiled for any backend or any sizes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weft/descriptor.h"
#include "weft/export.h"
#include "weft/limits.h"
#include "weft/quantization.h"

namespace weft {

// An input or output that has another type in a file than in the model, because the format lacks its own.
struct TypeChange {
  std::string name{};
  DataType in_model = float32;
  DataType in_file = float32;

  bool operator==(const TypeChange&) const = default;
};

// What an ONNX file says of itself. Exporters put labels and sample rates among the properties.
struct Metadata {
  std::string producer{};
  std::string domain{};
  std::string description{};
  std::string graph_name{};
  std::string graph_description{};
  std::optional<int64_t> version{};
  std::map<std::string, std::string> properties{};
};

// Immutable; copies share the weights.
class WEFT_API Model {
 public:
  // An empty handle, to be set later. Using it throws.
  Model() = default;
  explicit operator bool() const { return state_ != nullptr; }

  // Reads an .onnx, .tflite, .tosa, .mlir, .webnn or .json file. The model keeps a private copy, so its files may then
  // change.
  static Model load(const std::filesystem::path& path, const Limits& limits = {});
  // Any of those, told by its content, with no weights in other files. Copies what it needs.
  static Model load(std::span<const std::byte> bytes, const Limits& limits = {});

  // Writes the format that the extension names. docs/formats.md lists them, and the files that weights may go to.
  void save(const std::filesystem::path& path) const;
  // The inputs, and then the outputs, that `save(path)` gives another type. Only the extension is read.
  std::vector<TypeChange> type_changes(const std::filesystem::path& path) const;

  // In the file's order.
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  // The inputs of an ONNX model that have initializers. Each is that constant, unless Graph::select makes it an input.
  const std::vector<Port>& optional_inputs() const;
  // Empty for the other formats.
  Metadata metadata() const;
  // The scales and zero points of a .tflite file's quantised inputs and outputs, by their names.
  std::map<std::string, Quantization> quantization() const;

  struct State;  // Opaque.

 private:
  friend struct Access;
  explicit Model(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace weft
