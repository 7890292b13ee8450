// Weights as integers, with a scale for each group of them.
#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace weft::quantize {

// The weights are seen as [outer, rows, run, columns], and each row and column has a group of outer * run of them.
struct Grouping {
  int64_t outer = 1;
  int64_t rows = 1;
  int64_t run = 1;
  int64_t columns = 1;
  ir::Shape shape{};  // Of the scales.
};

Grouping whole_tensor(ir::Value weights);
Grouping by_channel(ir::Value weights, int axis);
// Along one axis of a matrix. A block has the least size from `block_size` up that divides the axis, or all of it.
Grouping by_block(ir::Value matrix, int axis, int64_t block_size);

struct Coding {
  DataType type = int8;  // Or int4.
  bool is_symmetric = true;
  std::span<const float> least_scales{};  // None, or one for each group.
  // Whether codes 2i and 2i + 1 of a group must add up to 128 at most. Without VNNI, ONNX Runtime multiplies them by
  // bytes and adds each two products in 16 bits, which would otherwise saturate.
  bool limits_pairs = false;
};

struct Rounded {
  ir::Value codes;
  ir::Value scale;
  ir::Value zero_point;
  std::vector<float> scales;
  double error = 0;  // As a share of the weights' norm.

  ir::Value dequantized() const;
};

// `weights` is a constant of float32. Throws unless it is finite.
Rounded round_weights(ir::Value weights, const Grouping& grouping, const Coding& coding = {});

std::vector<float> floats_of(ir::Value constant);

// |difference| / |original|, from their squares.
double relative_error(double squared_difference, double squared_original);

}  // namespace weft::quantize
