#include "backends/cpu/gemm/split_product.h"

#include <utility>

#include "base/arithmetic.h"

namespace weft::cpu {

std::optional<SplitProduct> SplitProduct::plan(const MatrixUnit& unit, Splitting splitting, const Sizes& sizes) {
  if (splitting == Splitting::none || (sizes.taps > 1 && sizes.depth % MatrixUnit::side != 0)) {
    return std::nullopt;
  }
  const SplitKernels& split = splitting == Splitting::exact ? unit.exact : unit.rounded;
  const auto padded = [](int64_t size, int64_t multiple) { return static_cast<double>(round_up(size, multiple)); };
  const double rows = padded(sizes.rows, 1);
  const double columns = padded(sizes.columns, MatrixUnit::side);
  const double terms = padded(sizes.taps * sizes.depth, terms_per_step);
  // In cycles, as measured on Emerald Rapids.
  const double products = padded(sizes.rows, MatrixUnit::side) * columns * terms / (split.parts > 1 ? 74 : 250);
  const double splitting_each = split.parts * (0.3 * rows + 0.19 * columns);
  const double on_unit = products + splitting_each * terms + 0.45 * rows * columns + 600;
  const double on_vectors = rows * columns * padded(sizes.taps * sizes.depth, 1) / 32;
  // The unit slows down more than the vectors do when the core's other thread is busy.
  constexpr double margin = 1.25;
  return margin * on_unit < on_vectors ? std::optional(SplitProduct(unit, split)) : std::nullopt;
}

void SplitProduct::reserve(int64_t rows, int64_t columns, int64_t terms) {
  const int64_t bytes_of_each = divide_up(terms, terms_per_step) * MatrixUnit::line_bytes * kernels_->parts;
  row_bytes_ = round_up(rows, MatrixUnit::side) * bytes_of_each;
  column_bytes_ = round_up(columns, MatrixUnit::side) * bytes_of_each;
}

void SplitProduct::multiply(int64_t rows, int64_t tiles, FunctionRef<Tile(int64_t)> tile_at, std::byte* scratch) const {
  const auto column_slabs = [&](int64_t number) { return scratch + row_bytes_ + number % 2 * column_bytes_; };
  Tile last{};
  Tile next = tile_at(0);
  kernels_->split_columns(next, column_slabs(0));
  unit_->claim();
  for (int64_t number = 0; number < tiles; ++number) {
    const Tile tile = std::exchange(next, number + 1 < tiles ? tile_at(number + 1) : Tile{});
    if (tile.a != last.a || tile.a_offset != last.a_offset) kernels_->split_rows(tile, rows, scratch);
    kernels_->multiply(tile, rows, {scratch, column_slabs(number)}, next, column_slabs(number + 1));
    last = tile;
  }
  unit_->release();
}

}  // namespace weft::cpu
