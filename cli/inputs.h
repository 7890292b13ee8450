// A model's inputs, from files and from the command line.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "commands.h"
#include "export/trace.h"
#include "inspect/outline.h"
#include "weft/number.h"

namespace weft::cli {

using inspect::Arrays;
using inspect::Outline;
using inspect::tensors_of;

// Throws unless the model has such an input.
void check_input_name(const Model& model, const std::string& name);

// Throws if writing `what` to `path` would replace the model or one of the inputs' files, or what may be the model's
// weights: a manifest, or a file in its folder whose name lacks the usual `extension` of `what`.
void protect_sources(const ModelOptions& options, const std::filesystem::path& path, std::string_view what,
                     std::string_view extension);

// Those that the options name. A single array takes the place of the archive's array of that name.
Arrays read_inputs(const Model& model, const ModelOptions& options);

// The names stay in `ports`.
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

// Of texts that those two can parse. Throws if an input is not the model's, or is given twice.
exporter::FixedInputs fixed_inputs(const Model& model, const std::vector<std::string>& shapes,
                                   const std::vector<std::string>& values);

}  // namespace weft::cli
