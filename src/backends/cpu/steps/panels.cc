#include "backends/cpu/steps/panels.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace weft::cpu {

int64_t panel_width(const Kernels& kernels, int64_t columns) {
  const int64_t vectors = std::max(divide_up(columns, kernels.lanes), int64_t{1});
  return divide_up(vectors, divide_up(vectors, kernels.panel_vectors)) * kernels.lanes;
}

Copier panel_copier(const Kernels& kernels, const Nest& depth, Loop columns, int64_t width) {
  Nest nest = depth;
  int64_t stride = width;
  for (size_t loop = nest.size(); loop-- > 0; stride *= nest[loop].size) {
    nest[loop].strides = {stride, nest[loop].strides[0]};
  }
  nest.push_back({columns.size, {1, columns.strides[0]}});
  return {kernels, nest, sizeof(float)};
}

void pack_panels(const Kernels& kernels, const std::byte* source, const Nest& matrices, const Nest& depth,
                 const Loop& columns, float* packed) {
  const int64_t width = panel_width(kernels, columns.size);
  for (int64_t matrix = 0; matrix < iterations(matrices); ++matrix) {
    for (int64_t column = 0; column < columns.size; column += width, packed += iterations(depth) * width) {
      const Copier copy =
          panel_copier(kernels, depth, {std::min(width, columns.size - column), columns.strides}, width);
      copy(packed, source + (offsets_at(matrices, matrix)[0] + column * columns.strides[0]) * int64_t{sizeof(float)});
    }
  }
}

}  // namespace weft::cpu
