// A model in its file's own terms, at one set of inputs: what `inspect`, `diff` and `run --output` look at.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/constant.h"
#include "weft/context.h"

namespace weft::inspect {

using Arrays = std::map<std::string, Constant>;

// The names stay in `arrays`.
std::vector<NamedTensor> tensors_of(const Context& context, const Arrays& arrays);

struct Outline {
  static constexpr int no_node = -1;

  struct Tensor {
    std::string name;
    OperandDescriptor descriptor;
    int maker = no_node;
    bool varies = false;  // Whether it depends on the inputs' values, and not only on their sizes.
  };

  struct Node {
    std::string type;
    std::string label;
    std::vector<int> inputs{};  // With what its branches and bodies read.
    std::vector<int> results{};
    bool varies = false;
    double flops = 0;  // Two for each term of its matmuls and convolutions.
  };

  std::vector<Tensor> tensors;  // The model's inputs come first.
  std::vector<Node> nodes;      // Each after those that it reads. Of a branch, only the side that is taken.
  std::vector<int> outputs;
};

// Compiles and runs only what a size or a branch depends on, unless the model has a loop.
Outline outline_of(const Context& context, const Model& model, const Arrays& inputs);

// The model with these tensors of its outline for outputs. What they do not depend on is never run. One that a run does
// not come to, since it takes another branch, has the shape [0]. Its random nodes draw the same numbers in each
// graph that is compiled from it, or from another of the same model.
Model tapped(const Model& model, const Outline& outline, std::span<const int> tensors);

}  // namespace weft::inspect
