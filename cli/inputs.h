// A model's inputs, from files or made up.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "commands.h"
#include "weft/number.h"

namespace weft::cli {

using Tensors = std::map<std::string, Tensor>;

// Those that the options name. A single array takes the place of the archive's array of that name.
Tensors read_inputs(const Context& context, const Model& model, const ModelOptions& options);

// Adds seeded random values for each input that `inputs` lacks: floats from -1 to 1, and integers 0 or 1. A free size
// comes from `shapes`, or else from another input's dimension of the same name.
void add_random_inputs(const Context& context, const Model& model, const std::vector<std::string>& shapes,
                       Tensors& inputs);

// The names stay in `tensors`.
std::vector<NamedTensor> named(const Tensors& tensors);
std::vector<NamedTensor> named(const std::vector<Port>& ports, const std::vector<Tensor>& tensors);

struct NamedShape {
  std::string name;
  std::vector<int64_t> sizes;
};

// "NAME=1x3x224x224", or "NAME=" for a scalar.
std::optional<NamedShape> parse_shape(std::string_view text);

struct NamedValue {
  std::string name;
  Number value;
};

// "NAME=16000" or "NAME=0.5".
std::optional<NamedValue> parse_value(std::string_view text);

}  // namespace weft::cli
