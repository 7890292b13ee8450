// Loading TOSA, as a FlatBuffer or as MLIR text, as Model::load does, with CUSTOM operators.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "weft/descriptor.h"
#include "weft/export.h"
#include "weft/model.h"
#include "weft/tosa/attributes.h"
#include "weft/tosa/file.h"

namespace weft::tosa {

// One run of a CUSTOM operator. Tensors are as the file declares them, dense, row-major and aligned for their elements.
// None of it outlasts the call.
struct CustomCall {
  template <class Byte>
  struct Operand {
    const OperandDescriptor& descriptor;
    std::span<Byte> bytes;
  };

  kind::Custom attributes{};
  std::vector<Operand<const std::byte>> inputs{};
  std::vector<Operand<std::byte>> outputs{};  // To be filled.
};

struct CustomOperator {
  std::string domain_name{};
  std::string operator_name{};
  // Its outputs must follow from its inputs alone, and threads may call it at once. What it throws ends the run.
  std::function<void(const CustomCall&)> run{};
};

struct LoadOptions {
  std::vector<CustomOperator> custom_operators{};
  Limits limits{};
};

// The model keeps a private copy, so the file may then change.
WEFT_API Model load(const std::filesystem::path& path, const LoadOptions& options = {});
// Copies what it needs.
WEFT_API Model load(std::span<const std::byte> bytes, const LoadOptions& options = {});

}  // namespace weft::tosa
