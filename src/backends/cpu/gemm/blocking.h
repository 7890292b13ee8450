// What a gemm decides when its sizes are bound: its kernel, where it reads B, and the blocks of gemm.h's loop nest.
#pragma once

#include "backends/cpu/gemm/gemm.h"

namespace weft::cpu {

class GemmBlocking {
 public:
  static constexpr int64_t few_rows = 6;  // So few would be slow alone, and join the MC rows before them.

  // KC: some taps, or part of one.
  struct KBlock {
    int64_t first_tap;
    int64_t taps;
    int64_t start;
    int64_t k;
    int64_t b_offset = 0;  // In a panel, in bytes, as is the next.
    int64_t b_bytes = 0;
  };

  // Offsets in a thread's scratch, which starts with the indirection table.
  struct Scratch {
    size_t packed_a, packed_b, staged_b, sums, other_sums, scales, epilogue;
  };

  GemmBlocking(const Binder& binder, std::span<const Place> places, const Gemm& gemm);

  int64_t total_k() const { return std::ssize(taps) * k; }

  // Long blocks of bytes start at multiples of 8, which suits register tiles and the lines of most images.
  int64_t first_row_of(int64_t row_block) const {
    return std::min(divide_up(rows.size, row_step()) * row_block / row_blocks * row_step(), rows.size);
  }

  const GemmKernel* kernel = nullptr;

  Nest matrices;
  Loop groups;  // Of a convolution, if they lie side by side in A and so can share an indirection table.
  Loop rows;    // M, in the result and the epilogue's operands.
  Nest pixels;  // The same rows, in A.
  Loop columns;
  BudgetedVector<Offsets> taps;
  int64_t k = 1;  // Of each tap.

  int64_t width = 0;  // Of a panel.
  int64_t panels = 0;
  int64_t ldb = 0;
  int64_t panel_bytes = 0;                // From one to the next.
  std::optional<PanelPacker> copy_panel;  // For a B that is packed as it is needed.
  bool widens_b = false;

  // Each pair of these is one item of work for a thread.
  int64_t row_blocks = 1;
  int64_t panel_runs = 1;
  // Where the threads share a packed A, the blocks of rows take turns, and each is so many parts.
  int64_t row_parts = 1;

  int64_t mc = 0;
  int64_t nc = 1;  // In panels.
  int64_t panels_of_call = 1;
  std::vector<KBlock> k_blocks;

  bool buffers_sums = false;  // Or else they accumulate in the result.
  int64_t packed_bytes = 0;   // Of a row of A or a column of B, as the kernel packs them.
  int64_t staged_bytes = 0;   // Of a copied or widened block of B.
  Scratch scratch{};

 private:
  int64_t row_step() const { return rows.size >= 128 * row_blocks && kernel->a == uint8 ? 8 : 1; }
  int64_t most_block_rows() const {
    return std::min(round_up(divide_up(rows.size, row_blocks), row_step()), rows.size);
  }
  bool has_few_weights() const { return panels * panel_bytes <= 16 << 10; }

  void bind_rows(const Gemm& gemm, Nest outer, Nest all_rows);
  void bind_taps(const Gemm& gemm, Nest reduced);
  void bind_b(const Gemm& gemm, const Kernels& kernels, const Nest& b_rows);
  void cut_k(const Gemm& gemm, const CacheSizes& caches);
  void divide_work(int threads, const Epilogue& epilogue);
  void cut_m_and_n(const Epilogue& epilogue, const CacheSizes& caches);
  void lay_out_scratch(const Gemm& gemm);
};

}  // namespace weft::cpu
