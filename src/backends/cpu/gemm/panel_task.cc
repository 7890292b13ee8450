#include "backends/cpu/gemm/panel_task.h"

#include <algorithm>

#include "base/memory.h"

namespace weft::cpu {

// The rows of a matrix are the innermost loops along which the result and the residual have one stride.
PanelTask::PanelTask(const Binder& binder, std::span<const Place> places, const Contraction& sums)
    : ContractionTask(binder, places, sums), columns_(binder.nest(places, std::array{sums.column})[0]) {
  Nest rows = merged(binder.nest(places, sums.rows));
  Nest stored = merged(of_image(rows, false));
  rows_ = take_innermost(stored);
  while (iterations(pixels_) < rows_.size) pixels_.insert(pixels_.begin(), take_innermost(rows));
  if (pixels_.empty()) pixels_.emplace_back();
  Nest outer = binder.nest(places, sums.outer);
  outer.insert(outer.end(), rows.begin(), rows.end());
  matrices_ = merged(outer);
}

int64_t PanelTask::uncut_rows(const Binder& binder, const Contraction& sums) {
  Nest stored = merged(of_image(binder.nest(sums.places, sums.rows), false));
  return std::min(take_innermost(stored).size, max_block_rows);
}

double PanelTask::operations() const {
  return 2 * static_cast<double>(iterations(matrices_) * rows_.size * columns_.size) * static_cast<double>(length());
}

size_t PanelTask::table_bytes() const {
  return round_up(taps_.size() * block_rows() * sizeof(void*), Memory::alignment);
}

// Threads divide the larger operand, so that each reads less of it.
void PanelTask::divide_work(int threads, bool copies_operands) {
  constexpr int64_t max_pointers = 4096;
  const int64_t most = std::clamp(max_pointers / std::max(std::ssize(taps_), int64_t{1}), int64_t{24}, max_block_rows);
  panels_ = divide_up(columns_.size, width_);
  row_blocks_ = divide_up(rows_.size, most);
  if (threads == 1) return;
  const int64_t wanted = divide_up(int64_t{copies_operands ? 1 : 8} * threads, iterations(matrices_));
  if (rows_.size > columns_.size || panels_ < threads) {
    row_blocks_ = std::max(row_blocks_, std::min(wanted, rows_.size / 24));
  }
  if (row_blocks_ >= (copies_operands ? threads : 2))
    row_blocks_ = std::min(round_up(row_blocks_, threads), rows_.size);
  panel_groups_ = std::min(panels_, divide_up((copies_operands ? 1 : 2) * wanted, row_blocks_));
}

void PanelTask::run(const Frame& frame) {
  const int64_t items = iterations(matrices_) * row_blocks_ * panel_groups_;
  // A product of few rows is bound by reading the weights.
  const double cycles = operations() / static_cast<double>(items) * (1.0 / 32 + 0.2 / static_cast<double>(rows_.size));
  frame.share_sums(items, cycles, [&](int64_t begin, int64_t end, std::byte* scratch) {
    for (int64_t item = begin; item < end;) {
      const int64_t group = item % panel_groups_;
      const int64_t groups = std::min(panel_groups_ - group, end - item);
      const int64_t block = item / panel_groups_ % row_blocks_;
      const int64_t matrix = item / panel_groups_ / row_blocks_;
      const int64_t first_row = rows_.size * block / row_blocks_;
      multiply(frame,
               {matrix, offsets_at(matrices_, matrix), first_row, rows_.size * (block + 1) / row_blocks_ - first_row,
                panels_ * group / panel_groups_, panels_ * (group + groups) / panel_groups_},
               scratch);
      item += groups;
    }
  });
}

Nest of_image(Nest nest, bool is_kept) {
  for (Loop& loop : nest) {
    for (int tensor = 0; tensor < max_nest_tensors; ++tensor) {
      if ((tensor == lhs_tensor || tensor >= first_coordinate) != is_kept) loop.strides[tensor] = 0;
    }
  }
  return nest;
}

}  // namespace weft::cpu
