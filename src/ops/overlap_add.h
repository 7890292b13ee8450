// Overlap-add, or col2im: the reverse of taking an image's windows.
#pragma once

#include "ops/operator.h"

namespace weft::ops {

// terms[outer..., taps..., positions...] -> image[outer..., sizes...]
//
// Along each axis, the term of a position and a tap is added to the pixel position * stride + tap * dilation - before,
// if there is one. It is an internal operator.
struct OverlapAdd {
  struct Axis {
    Dim size;
    int64_t before = 0;  // Not negative.
    int64_t stride = 1;
    int64_t dilation = 1;

    void add_to(ir::Key& key) const { key.add(size, before, stride, dilation); }
  };
  std::vector<Axis> axes;

  static const ir::Definition definition;
  int outer_rank(int rank_of_terms) const { return rank_of_terms - 2 * static_cast<int>(axes.size()); }
};

}  // namespace weft::ops
