// Small models that between them reach all that a running graph keeps: packed weights, traces, stages and bodies.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "weft/context.h"

namespace weft::stress {

// Each takes "x", a float32[rows,16] whose rows are free, and gives "y". All their sums are exact.
struct Network {
  std::string name;
  Model (*make)();
  float (*result)(int64_t rows);  // Every element of y, if every element of x is 1.
};

const std::vector<Network>& networks();

// A convolution, products and an attention, from the builder. Its rows are fixed unless they are 0.
Model layers(int64_t rows = 0);

// Ones.
Tensor example_input(const Context& context, int64_t rows);
bool holds_only(const Tensor& tensor, float value);

// Runs the graph of `network`, and says whether its result is right.
bool runs_right(const Context& context, const Graph& graph, const Network& network, int64_t rows);

}  // namespace weft::stress
