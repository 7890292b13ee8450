// Inputs that the user did not give: seeded floats from -1 to 1, and integers or bools of 0 or 1.
#pragma once

#include <string>
#include <vector>

#include "inputs.h"

namespace weft::cli {

// Which dynamic sizes are guessed, if neither --shape nor another input's dimension of the same name gives them.
enum class Guessing { batches, all_sizes };

struct Inputs {
  Arrays arrays;
  std::vector<std::string> random{};  // Their names.
  bool has_guessed_sizes = false;
};

// Those in the options' files, and random ones for the rest.
Inputs complete_inputs(const Model& model, const ModelOptions& options, Guessing guessing);

// Says on standard error which are random, if any are.
void note_random_inputs(const Inputs& inputs);

}  // namespace weft::cli
