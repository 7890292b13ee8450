// What a backend makes of a model at one set of inputs: `weft inspect --ir` and `--plan`.
#pragma once

#include <string>
#include <vector>

#include "inspect/outline.h"
#include "ir/graph.h"

namespace weft::inspect {

// A compiled program, or a host op between two of them.
struct StagePlan {
  std::string host_op{};  // Its name and label. If it has one, the next three are empty.
  ir::Report report{};    // A backend without passes of its own shows the graph as it was given.
  std::string steps{};    // A line each.
  size_t arena_bytes = 0;
  size_t result_bytes = 0;  // What it hands on to later stages.
  // The stages of each body that a host op has run, at the sizes of its last step.
  std::vector<std::vector<StagePlan>> bodies{};
};

// In the order that they run. There must be an array for each input.
std::vector<StagePlan> plan_of(const Context& context, const Model& model, const Arrays& inputs);

// What the CPU engine sets aside for the tensors between the inputs and the outputs. A context of another backend gives
// only its threads and its precision.
size_t planned_bytes(const Context& context, const Model& model, const Arrays& inputs);

}  // namespace weft::inspect
