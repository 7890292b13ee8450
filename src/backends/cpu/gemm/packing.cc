#include "backends/cpu/gemm/packing.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace weft::cpu {
namespace {

Copier columns_copier(const Kernels& kernels, const Nest& depth, Loop columns, int64_t width) {
  Nest nest = depth;
  int64_t stride = width;
  for (size_t loop = nest.size(); loop-- > 0; stride *= nest[loop].size) {
    nest[loop].strides = {stride, nest[loop].strides[0]};
  }
  nest.push_back({columns.size, {1, columns.strides[0]}});
  return {kernels, nest, sizeof(float)};
}

}  // namespace

int64_t panel_width(const Kernels& kernels, int64_t columns) {
  const int64_t vectors = std::max(divide_up(columns, kernels.lanes), int64_t{1});
  return divide_up(vectors, divide_up(vectors, kernels.panel_vectors)) * kernels.lanes;
}

PanelCopier::PanelCopier(const Kernels& kernels, const Nest& depth, const Loop& columns)
    : columns_(columns),
      width_(panel_width(kernels, columns.size)),
      whole_(columns_copier(kernels, depth, {width_, columns.strides}, width_)),
      last_(columns_copier(kernels, depth, {(columns.size - 1) % width_ + 1, columns.strides}, width_)) {}

void PanelCopier::operator()(const void* matrix, int64_t panel, void* copy) const {
  const Copier& copier = (panel + 1) * width_ <= columns_.size ? whole_ : last_;
  copier(copy, static_cast<const std::byte*>(matrix) + panel * width_ * columns_.strides[0] * int64_t{sizeof(float)});
}

void pack_panels(const Kernels& kernels, const std::byte* source, const Nest& matrices, const Nest& depth,
                 const Loop& columns, float* packed) {
  const int64_t width = panel_width(kernels, columns.size);
  if (columns.size == 0) return;
  const PanelCopier copy(kernels, depth, columns);
  for (int64_t matrix = 0; matrix < iterations(matrices); ++matrix) {
    for (int64_t panel = 0; panel * width < columns.size; ++panel, packed += iterations(depth) * width)
      copy(source + offsets_at(matrices, matrix)[0] * int64_t{sizeof(float)}, panel, packed);
  }
}

TileRun::TileRun(const Kernels& kernels, int64_t rows, int64_t columns, bool takes_dots) {
  const auto vectors = static_cast<int>(divide_up(columns, kernels.lanes));
  tiles_ = divide_up(rows, takes_dots ? Kernels::dot_rows : kernels.tile_rows(vectors));
  short_rows_ = rows / tiles_;
  tall_tiles_ = rows % tiles_;
  for (int extra = 0; extra < (tall_tiles_ > 0 ? 2 : 1); ++extra) {
    const auto height = static_cast<int>(short_rows_ + extra);
    kernels_[extra] = takes_dots ? kernels.dots(height, static_cast<int>(columns)) : kernels.tile(height, vectors);
  }
}

void TileRun::multiply(Tile first, const EpilogueHead* finish, bool prefetches) const {
  Tile& tile = first;
  EpilogueHead moving = finish != nullptr ? *finish : EpilogueHead{};
  if (finish != nullptr) tile.finish = &moving;
  const int64_t b_rows = tile.taps * tile.depth;
  tile.prefetch = reinterpret_cast<const std::byte*>(prefetches ? tile.b + b_rows * tile.b_stride : tile.b);
  if (prefetches) tile.prefetch_step = std::min(divide_up(tile.b_stride * int64_t{sizeof(float)}, tiles_), int64_t{64});
  for (int64_t index = 0; index < tiles_; ++index) {
    const int extra = index < tall_tiles_ ? 1 : 0;
    kernels_[extra](tile);
    const int64_t height = short_rows_ + extra;
    tile.a += height;
    tile.c += height * tile.c_stride;
    tile.prefetch += b_rows * tile.prefetch_step;
    if (moving.residual != nullptr) moving.residual += height * moving.residual_stride;
  }
}

}  // namespace weft::cpu
