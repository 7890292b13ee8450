// TOSA graphs of one operator, and running them.
#pragma once

#include <string>
#include <vector>

#include "weft/context.h"
#include "weft/tosa.hpp"

namespace weft::tosa::fixture {

struct Data {
  DType type;
  std::vector<int32_t> shape;
  std::vector<double> values{};  // Zeros if there are none.

  // As a file holds them.
  std::vector<std::byte> bytes() const;
};

Data one(DType type, double value = 0);
Data row(DType type, std::vector<double> values);
Data sizes(std::vector<double> values);

struct Example {
  OperatorKind kind;
  std::vector<Data> inputs;   // Called "x0", "x1" and so on.
  std::vector<Data> outputs;  // "y0" and so on.
};

// The first `variable` tensors are the graph's inputs, and the rest are constants.
Builder builder_of(const Example& example, size_t variable);

// Gives `inputs` to the model in order. The values are compared as text, in which NaN equals itself.
std::vector<std::string> run(const Context& context, const Graph& graph, const std::vector<Data>& inputs);
std::vector<std::string> texts_of(const std::vector<Data>& tensors);

}  // namespace weft::tosa::fixture
