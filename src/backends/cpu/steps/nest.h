// Loops at known sizes over several tensors at once, and their division into rectangles.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

namespace weft::cpu {

inline constexpr int max_nest_tensors = 12;

// For each tensor of a nest, a number of elements.
using Offsets = std::array<int64_t, max_nest_tensors>;

inline Offsets advanced(Offsets offsets, const Offsets& strides, int64_t count = 1) {
  for (int tensor = 0; tensor < max_nest_tensors; ++tensor) offsets[tensor] += strides[tensor] * count;
  return offsets;
}

struct Loop {
  int64_t size = 1;
  Offsets strides{};
};

// The outermost loop first.
using Nest = std::vector<Loop>;

int64_t iterations(const Nest& nest);
Offsets offsets_at(const Nest& nest, int64_t iteration);
// One tensor's part of offsets_at(), which takes too long for a step of a few microseconds.
inline int64_t offset_at(const Nest& nest, int64_t iteration, int tensor) {
  int64_t offset = 0;
  for (auto loop = nest.rbegin(); iteration > 0 && loop != nest.rend(); ++loop) {
    if (iteration < loop->size) return offset + iteration * loop->strides[tensor];
    offset += iteration % loop->size * loop->strides[tensor];
    iteration /= loop->size;
  }
  return offset;
}
// The same iterations in the same order, from as few loops as every tensor's strides allow.
Nest merged(const Nest& nest);
// Removes the innermost loop. An empty nest gives a loop of size 1.
Loop take_innermost(Nest& nest);

struct Block {
  Offsets offsets{};
  int64_t rows = 1;
  int64_t columns = 1;

  int64_t elements() const { return rows * columns; }
};

// A nest whose two innermost loops are cut into blocks of at most `block_rows` by `block_columns`.
struct Blocks {
  Nest outer{};
  Loop rows{};
  Loop columns{};
  int64_t block_rows = 1;
  int64_t block_columns = 1;

  int64_t count() const;
  Block operator[](int64_t index) const;

  // Calls visit(block) from `begin` to `end`. Stepping to the next takes a fraction of the time of finding it.
  template <class Visit>
  void for_each(int64_t begin, int64_t end, const Visit& visit) const {
    while (begin < end) {
      auto [block, step, count] = run_from(begin);
      for (count = std::min(count, end - begin); count > 0; --count, ++begin) {
        visit(std::as_const(block));
        for (int tensor = 0; tensor < max_nest_tensors; ++tensor) block.offsets[tensor] += step[tensor];
      }
    }
  }

  // Consecutive blocks that are alike, and evenly spaced.
  struct Run {
    Block first;
    Offsets step;
    int64_t count;
  };
  Run run_from(int64_t index) const;
};

// Blocks of at most `capacity` elements, for work that may be done in any order. They are runs of the innermost loop
// where that suits every tensor, and otherwise tiles that use whole cache lines of a transposed one.
Blocks cut_into_blocks(const Nest& nest, int64_t capacity);

}  // namespace weft::cpu
