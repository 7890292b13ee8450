// A network that is not yet compiled for any backend or any sizes.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "weft/descriptor.h"
#include "weft/export.h"
#include "weft/limits.h"

namespace weft {

// Immutable; copies share the weights.
class WEFT_API Model {
 public:
  // Reads an .onnx, .tosa, .webnn or .json file. The model keeps a private copy, so its files may then change.
  static Model load(const std::filesystem::path& path, const Limits& limits = {});
  // Any of those, told by its content, with no weights in other files. Copies what it needs.
  static Model load(std::span<const std::byte> bytes, const Limits& limits = {});

  // Writes the format that the extension names. docs/formats.md lists them, and the files that weights may go to.
  void save(const std::filesystem::path& path) const;

  // In the file's order.
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;

  struct State;  // Opaque.

 private:
  friend struct Access;
  explicit Model(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace weft
