// How a group of threads computes a block of a product out of tiles in shared memory.
#pragma once

#include <cstddef>

#include "backends/gpu/traits.h"

namespace weft::gpu {

// Each number but `stages` is a power of two.
//
// On tensor cores a warp's part is fragments of 16 x 8 sums, and its sides and the depth are 16 or more. Otherwise its
// threads stand 4 by 8, so its rows and the depth are 4 or more, and its columns 8 or more.
struct Tiling {
  int rows = 0;
  int columns = 0;
  int warp_rows = 0;
  int warp_columns = 0;
  int slices = 1;  // Teams of warps that share out the terms, so that a small block still fills a unit.
  int depth = 0;   // The terms that each team takes from one tile.
  int stages = 2;  // The tiles that are on their way or in use at one time.

  int threads() const { return rows / warp_rows * (columns / warp_columns) * slices * warp_size; }
  int thread_sums() const { return warp_rows * warp_columns / warp_size; }
  int tile_depth() const { return depth * slices; }
  // The finished sums meet in shared memory, as floats or integers of that size.
  int sums_pitch() const { return columns + 8; }
  int sums_bytes() const { return slices * rows * sums_pitch() * 4; }
  bool operator==(const Tiling&) const = default;
};

// How a group loads a tile of one factor into shared memory, which it does without transposing.
struct Loading {
  bool is_along_depth = false;  // Neighbouring threads step through the terms, not the rows or columns.
  int width = 1;                // Neighbouring elements that a thread takes at once.
  bool is_copied = false;       // Asynchronously, and not through registers.

  bool operator==(const Loading&) const = default;
};

// Its lines are padded by a vector, so that neighbouring ones start in different banks.
struct Tile {
  DataType type = float32;
  int side = 0;  // Its rows or columns.
  int depth = 0;
  Loading loading{};

  int element_bytes() const { return static_cast<int>(element_size(type)); }
  int line_length() const { return loading.is_along_depth ? depth : side; }
  int pitch() const { return line_length() + vector_bytes / element_bytes(); }
  int bytes() const { return (loading.is_along_depth ? side : depth) * pitch() * element_bytes(); }
};

// Leaves room for the small arrays that a kernel has beside its block.
inline bool fits_in_shared(size_t bytes, const Traits& traits) { return bytes + (4 << 10) <= traits.shared_bytes; }

}  // namespace weft::gpu
