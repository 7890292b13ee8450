// A network that is not yet compiled for any backend or any sizes.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "weft/descriptor.h"
#include "weft/export.h"

namespace weft {

// Immutable; copies share the weights.
class WEFT_API Model {
 public:
  // Reads an ONNX file. The weights are mapped, not copied, so the file must not be overwritten while in use.
  static Model load(const std::filesystem::path& path);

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
