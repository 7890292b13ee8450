// The right operand of a matrix product, cut into panels that the tile kernel reads straight through.
#pragma once

#include "backends/cpu/steps/copy.h"

namespace weft::cpu {

// Columns in each panel. They are spread evenly, since a panel of one vector would keep few registers busy.
int64_t panel_width(const Kernels& kernels, int64_t columns);

// Copies a matrix a panel at a time, a row for each iteration of `depth`. The strides of the source are those of the
// loops' first tensor.
class PanelCopier {
 public:
  PanelCopier(const Kernels& kernels, const Nest& depth, const Loop& columns);

  // `matrix` need not be aligned.
  void operator()(const void* matrix, int64_t panel, void* copy) const;

 private:
  Loop columns_;
  int64_t width_;
  Copier whole_;
  Copier last_;
};

// Packs a matrix for each iteration of `matrices`, one after another, each as whole panels.
void pack_panels(const Kernels& kernels, const std::byte* source, const Nest& matrices, const Nest& depth,
                 const Loop& columns, float* packed);

// The tiles that cover some rows of one panel. Rows are spread evenly, so that no tile has too few to hide its latency.
class TileRun {
 public:
  TileRun(const Kernels& kernels, int64_t rows, int64_t columns, bool takes_dots);

  // `first` describes the first tile. If it `prefetches`, the tiles between them fetch what follows their weights.
  void multiply(Tile first, const EpilogueHead* finish, bool prefetches) const;

 private:
  int64_t tiles_;
  int64_t short_rows_;
  int64_t tall_tiles_;  // With one row more.
  std::array<TileKernel, 2> kernels_{};
};

}  // namespace weft::cpu
