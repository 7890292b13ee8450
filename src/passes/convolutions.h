// Rewrites that let the layers of a convolutional network keep their channels innermost, and fill vectors with them.
#pragma once

#include "ir/rewrite.h"

namespace weft::passes {

// A float32 convolution whose groups are too small for vectors of `lanes` becomes a depthwise one, over an image in
// which each output channel has its own copy of its group's inputs:
//
//   y[g, r] = sum over j and taps of x[g, j] * w[g, r, j]   ->   y[c] = sum over j and taps of spread[j, c] * w[j, c]
//
// No weight of 0 stands between two groups, so an infinity in one does not reach another.
void spread_small_groups(ir::Graph& graph, int lanes);

// A 1x1 convolution of a channels-first image that is a graph's only contraction would be transposed twice for one
// gemm. It becomes weights[M, K] * image[K, pixels] instead.
void keep_channels_first(ir::Graph& graph);

// instance_norm(x) -> (x - pivot) * factor + offset, where those three come from moments(x). The map can then fuse with
// what follows, in any layout. Group normalisation is instance_norm(reshape(x)), and its map is over x itself.
extern const ir::Rule split_instance_norm;

}  // namespace weft::passes
