// Tiles of a float32 product on the matrix unit, which takes their factors as bfloat16 parts.
#pragma once

#include <optional>

#include "backends/cpu/kernels/kernels.h"
#include "base/function_ref.h"

namespace weft::cpu {

// What a product may do to its factors.
enum class Splitting : uint8_t { none, exact, rounded };

class SplitProduct {
 public:
  // The parts of this many terms of a block of rows, and of two panels, stay in the second-level cache.
  static constexpr int64_t most_terms = 512;
  static constexpr int64_t terms_per_step = MatrixUnit::line_bytes / 2;

  struct Sizes {
    int64_t rows;
    int64_t columns;
    int64_t taps;
    int64_t depth;
  };

  // Nothing if the vector units would be about as fast.
  static std::optional<SplitProduct> plan(const MatrixUnit& unit, Splitting splitting, const Sizes& sizes);

  int parts() const { return kernels_->parts; }
  // Sets the largest sizes of a tile.
  void reserve(int64_t rows, int64_t columns, int64_t terms);
  size_t scratch_bytes() const { return row_bytes_ + 2 * column_bytes_; }
  // Each tile is asked for while the one before is still in use. Rows are split again only if they are other rows.
  void multiply(int64_t rows, int64_t tiles, FunctionRef<Tile(int64_t)> tile_at, std::byte* scratch) const;

 private:
  SplitProduct(const MatrixUnit& unit, const SplitKernels& kernels) : unit_(&unit), kernels_(&kernels) {}

  const MatrixUnit* unit_;
  const SplitKernels* kernels_;
  int64_t row_bytes_ = 0;
  int64_t column_bytes_ = 0;
};

}  // namespace weft::cpu
