// Loading an ONNX model as Model::load does, under any name, and with operators of the program's own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "weft/descriptor.h"
#include "weft/export.h"
#include "weft/model.h"

namespace weft::onnx {

using AttributeValue =
    std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>, std::vector<std::string>>;

// One run of a custom node. Tensors are dense, row-major and aligned for their elements. None of it outlasts the call.
class CustomCall {
 public:
  struct Input {
    const OperandDescriptor* descriptor = nullptr;  // Null if the node leaves this input out.
    std::span<const std::byte> bytes{};
  };

  virtual const std::map<std::string, AttributeValue>& attributes() const = 0;
  virtual std::span<const Input> inputs() const = 0;
  virtual size_t output_count() const = 0;
  // Gives an output its type and shape, and returns its memory, to be filled. Every output needs this.
  virtual std::span<std::byte> output(size_t position, const OperandDescriptor& descriptor) = 0;

 protected:
  ~CustomCall() = default;
};

struct CustomOperator {
  std::string domain{};
  std::string type{};
  // Its outputs must follow from its inputs alone, and threads may call it at once. What it throws ends the run.
  std::function<void(CustomCall&)> run{};
};

struct LoadOptions {
  std::vector<CustomOperator> custom_operators{};  // They take the place of any of weft's own.
  Limits limits{};
};

// The model keeps a private copy, so its files may then change.
WEFT_API Model load(const std::filesystem::path& path, const LoadOptions& options = {});
// Copies what it needs. It may have no external data.
WEFT_API Model load(std::span<const std::byte> bytes, const LoadOptions& options = {});

}  // namespace weft::onnx
