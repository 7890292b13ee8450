// Rewrites that let the layers of a convolutional network keep their channels innermost, and fill vectors with them.
#pragma once

#include "ir/primitives.h"
#include "ir/rewrite.h"

namespace weft::passes {

// A convolution in groups of G inputs and G outputs, as G depthwise ones in turn. After each, the sums move one lane
// down within their groups, so the image is never shuffled. In turn j, lane i of a group works for output i + j mod G:
//
//   sums[i] += x[i] * w[(i + j) mod G, i]      and then      sums[i] <- sums[(i + 1) mod G]
struct RotatingContract {
  static const ir::Definition definition;
  ir::Contract contract{};  // Depthwise, with one more reduced loop for the turns, along which only the weights vary.
};

// A float32 convolution whose groups are too small for vectors of `lanes` becomes a depthwise one, over an image in
// which each output channel has its own copy of its group's inputs:
//
//   y[g, r] = sum over j and taps of x[g, j] * w[g, r, j]   ->   y[c] = sum over j and taps of spread[j, c] * w[j, c]
//
// Where groups fit a vector evenly and have as many outputs as inputs, it becomes a RotatingContract, with no copy.
// No weight of 0 stands between two groups, so an infinity in one does not reach another.
void spread_small_groups(ir::Graph& graph, int lanes);

// A 1x1 convolution of a channels-first image that is a graph's only contraction would be transposed twice for one
// gemm. It becomes weights[M, K] * image[K, pixels] instead. So do a graph's first layers while they are such, and have
// too few output channels to fill a vector of `lanes`.
void keep_channels_first(ir::Graph& graph, int lanes);

// instance_norm(x) -> (x - pivot) * factor + offset, where those three come from moments(x). The map can then fuse with
// what follows, in any layout. Group normalisation is instance_norm(reshape(x)), and its map is over x itself.
extern const ir::Rule split_instance_norm;

// Whether each channel of the result comes from one of the image, by a window of its own.
bool is_depthwise(const ir::Contract& contract);

}  // namespace weft::passes
