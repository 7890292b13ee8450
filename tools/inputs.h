// A model's inputs, with those that the user did not give made up: seeded floats from -1 to 1, and integers or bools of
// 0 or 1. An input of one number, such as a speed or a temperature, is 1.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "export/trace.h"
#include "inspect/outline.h"

namespace weft::tools {

using inspect::Arrays;
using inspect::Outline;
using inspect::tensors_of;

using Shapes = std::map<std::string, std::vector<int64_t>>;

// --shape "x=1x3" --shape "length=128"
std::string as_shape_options(const Shapes& shapes);

struct GivenInputs {
  Arrays arrays{};
  exporter::FixedInputs fixed{};
  std::string (*spell)(const Shapes&) = as_shape_options;  // How a message suggests shapes to this user.

  bool is_empty() const { return arrays.empty() && fixed.shapes.empty() && fixed.values.empty(); }
};

// Throws unless the model has such an input.
void check_input_name(const Model& model, const std::string& name);
// The same for each of these, of which a shape may name a dimension instead.
void check_names(const Model& model, const exporter::FixedInputs& fixed);

// What is made up, beyond what `GivenInputs` settles.
enum class Guessing {
  sizes_of_values,  // An input that has neither an array nor a value stays missing.
  batches,          // Any other dynamic dimension is asked for.
  all_sizes,
  cheap_sizes,  // All, and smaller ones if the reference would take minutes.
};

struct Inputs {
  Arrays arrays;
  std::vector<std::string> random{};  // Their names.
  bool has_guessed_sizes = false;
};

// `made-up values for "x" float32[1,3]`, or nothing.
std::string describe_made_up(const Inputs& inputs);

Inputs complete_inputs(const Model& model, const GivenInputs& given, Guessing guessing);

double total_flops(const Outline& outline);

// The names stay in `ports`.
std::vector<NamedTensor> named(const std::vector<Port>& ports, const std::vector<Tensor>& tensors);

}  // namespace weft::tools
