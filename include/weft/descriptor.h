// Descriptions of tensors, and of the inputs and outputs of graphs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weft/data_type.h"
#include "weft/export.h"

namespace weft {

// The type and shape of dense, row-major data. An empty shape is a scalar.
struct WEFT_API OperandDescriptor {
  DataType data_type = float32;
  std::vector<int64_t> shape{};

  // Both throw if a size is negative or the result would overflow.
  int64_t element_count() const;
  size_t byte_length() const;

  bool operator==(const OperandDescriptor&) const = default;
};

// The size of one axis: fixed, or free until the graph is given its inputs.
struct Dimension {
  Dimension() = default;
  Dimension(int64_t fixed_size) : size(fixed_size) {}

  static Dimension free(std::string name, std::optional<int64_t> maximum = {}) {
    Dimension dimension;
    dimension.name = std::move(name);
    dimension.maximum = maximum;
    return dimension;
  }

  bool operator==(const Dimension&) const = default;

  std::optional<int64_t> size{};  // Absent if free.
  std::string name{};
  std::optional<int64_t> maximum{};
};

// An input or output of a model or graph.
struct Port {
  std::string name{};
  DataType data_type = float32;
  std::optional<std::vector<Dimension>> shape{};  // Absent if the model does not state even the rank.

  bool operator==(const Port&) const = default;
};

// "float32[1,3,224,224]"; a dynamic dimension shows its name, or "?".
WEFT_API std::string to_string(const OperandDescriptor& descriptor);
WEFT_API std::string to_string(const Port& port);

}  // namespace weft
