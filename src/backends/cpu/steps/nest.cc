#include "backends/cpu/steps/nest.h"

#include <algorithm>
#include <cstdlib>

#include "base/arithmetic.h"

namespace weft::cpu {
namespace {

// The loop along which some tensor is contiguous although it jumps along `columns`.
Nest::iterator find_transposed(Nest& nest, const Loop& columns) {
  return std::ranges::find_if(nest, [&](const Loop& loop) {
    for (int tensor = 0; tensor < max_nest_tensors; ++tensor) {
      if (loop.strides[tensor] == 1 && std::abs(columns.strides[tensor]) > 2) return true;
    }
    return false;
  });
}

}  // namespace

int64_t iterations(const Nest& nest) {
  int64_t count = 1;
  for (const Loop& loop : nest) count *= loop.size;
  return count;
}

Offsets offsets_at(const Nest& nest, int64_t iteration) {
  Offsets offsets{};
  for (size_t loop = nest.size(); iteration > 0 && loop-- > 0;) {
    const int64_t above = iteration < nest[loop].size ? 0 : iteration / nest[loop].size;
    offsets = advanced(offsets, nest[loop].strides, iteration - above * nest[loop].size);
    iteration = above;
  }
  return offsets;
}

Nest merged(const Nest& nest) {
  Nest fewer;
  fewer.reserve(nest.size());
  for (const Loop& loop : nest) {
    if (loop.size == 1) continue;
    if (!fewer.empty() && fewer.back().strides == advanced({}, loop.strides, loop.size)) {
      fewer.back() = {fewer.back().size * loop.size, loop.strides};
    } else {
      fewer.push_back(loop);
    }
  }
  return fewer;
}

Loop take_innermost(Nest& nest) {
  if (nest.empty()) return {};
  const Loop loop = nest.back();
  nest.pop_back();
  return loop;
}

int64_t Blocks::count() const {
  return iterations(outer) * divide_up(rows.size, block_rows) * divide_up(columns.size, block_columns);
}

Block Blocks::operator[](int64_t index) const {
  if (index == 0) return {{}, std::min(block_rows, rows.size), std::min(block_columns, columns.size)};
  // Takes the next digit of `index`, without dividing where a loop has one block.
  const auto next_start = [&](int64_t size, int64_t block) {
    if (size <= block) return int64_t{0};
    const int64_t count = divide_up(size, block);
    const int64_t start = index % count * block;
    index /= count;
    return start;
  };
  const int64_t column = next_start(columns.size, block_columns);
  const int64_t row = next_start(rows.size, block_rows);
  return {advanced(advanced(offsets_at(outer, index), rows.strides, row), columns.strides, column),
          std::min(block_rows, rows.size - row), std::min(block_columns, columns.size - column)};
}

Blocks::Run Blocks::run_from(int64_t index) const {
  const auto along = [&](const Loop& loop, int64_t block) {
    if (loop.size < 3 * block) return Run{(*this)[index], {}, 1};  // Too few to repay the arithmetic.
    const int64_t whole_blocks = loop.size / block - index % divide_up(loop.size, block);
    return Run{(*this)[index], advanced({}, loop.strides, block), std::max(whole_blocks, int64_t{1})};
  };
  if (columns.size > block_columns) return along(columns, block_columns);
  return rows.size > block_rows || outer.empty() ? along(rows, block_rows) : along(outer.back(), 1);
}

Blocks cut_into_blocks(const Nest& nest, int64_t capacity) {
  Blocks blocks{merged(nest)};
  blocks.columns = take_innermost(blocks.outer);
  const auto transposed = find_transposed(blocks.outer, blocks.columns);
  const bool is_tiled = transposed != blocks.outer.end();
  if (is_tiled) std::rotate(transposed, transposed + 1, blocks.outer.end());
  if (!is_tiled && !blocks.outer.empty() && blocks.outer.back().size * blocks.columns.size <= 128) {
    // A block this small would not repay its call, so the longest loop gives the rows.
    const auto longest = std::ranges::max_element(blocks.outer, {}, &Loop::size);
    std::rotate(longest, longest + 1, blocks.outer.end());
  }
  blocks.rows = take_innermost(blocks.outer);

  constexpr int64_t line = 16;
  const int64_t least_rows = is_tiled ? std::clamp(blocks.rows.size, int64_t{1}, std::max(line, capacity / 256)) : 1;
  blocks.block_columns =
      std::clamp(blocks.columns.size, int64_t{1}, std::max(capacity / least_rows / line, int64_t{1}) * line);
  blocks.block_rows = capacity / blocks.block_columns;
  return blocks;
}

}  // namespace weft::cpu
