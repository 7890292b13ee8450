// What the loops of a contraction are for, told from its indexing maps alone. The rules are those of MLIR's linalg.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/primitives.h"

namespace weft::ir {

// Whether any result of `map` has the loop.
bool mentions(const IndexMap& map, int loop);

// Loops in ascending order. One that appears twice in a map, or within a sum, is in none of these lists.
struct ContractionRoles {
  std::vector<int> batch{};  // In both operands and the result.
  std::vector<int> m{};      // In the left operand and the result.
  std::vector<int> n{};      // In the right operand and the result.
  std::vector<int> k{};      // In both operands, and reduced.
  bool operator==(const ContractionRoles&) const = default;
};

// One image axis, indexed by stride * image_loop + dilation * filter_loop.
struct Window {
  int axis = 0;
  int image_loop = 0;
  int filter_loop = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
  bool operator==(const Window&) const = default;
};

struct ConvolutionRoles {
  std::vector<int> batch{};
  std::vector<Window> windows{};  // In the order of the image's axes.
  std::vector<int> output_channel{};
  std::vector<int> input_channel{};
  std::vector<int> depth{};  // Groups, or the channels of a depthwise convolution.
  bool operator==(const ConvolutionRoles&) const = default;
};

// The product of the `sizes` of some loops.
Dim size_of(const Shape& sizes, const std::vector<int>& loops);

ContractionRoles infer_contraction(const Contract& contract);

// The left operand is the image. Nothing if it has no window.
std::optional<ConvolutionRoles> infer_convolution(const Contract& contract);

// The windows of one operand: its axes that add a loop of the result to a reduced loop, neither used elsewhere.
std::vector<Window> find_windows(const IndexMap& map, const Loops& loops);

}  // namespace weft::ir
