#include "backends/cpu/gemm/blocking.h"

#include <algorithm>

namespace weft::cpu {
namespace {

constexpr int64_t max_block_rows = 256;
constexpr int64_t max_gemv_columns = 4096;

// `nest` with only the strides that locate A, or only the others.
Nest strides_of_a(Nest nest, bool is_kept = true) {
  for (Loop& loop : nest) {
    for (int tensor = 0; tensor < max_nest_tensors; ++tensor) {
      if ((tensor == lhs_tensor || tensor >= first_coordinate) != is_kept) loop.strides[tensor] = 0;
    }
  }
  return nest;
}

Offsets only_lhs(int64_t stride) {
  Offsets strides{};
  strides[lhs_tensor] = stride;
  return strides;
}

// M is the innermost loops of the rows along which the result and each operand of the epilogue have one stride.
Loop even_rows(const Nest& rows) {
  Nest stored = merged(strides_of_a(rows, false));
  return take_innermost(stored);
}

double cost_of(const GemmKernel& kernel, const Gemm& gemm, const GemmSize& size, bool has_contiguous_columns) {
  const GemmKernel& layout = *gemm.layout;
  const bool widens = kernel.b == float32 && layout.widen_b != nullptr;
  const bool reads_panels = kernel.form == layout.form && kernel.nr == layout.nr &&
                            (widens || kernel.kr == layout.kr) && (kernel.panels == 1 || (gemm.is_packed && !widens));
  const bool reads_b = kernel.form == GemmForm::dots ? has_contiguous_columns : reads_panels;
  const bool is_precise_enough = kernel.precision == Precision::strict || kernel.precision == gemm.precision ||
                                 (kernel.precision == Precision::standard && gemm.precision == Precision::bf16);
  // Only a matrix unit repays rounding a float32 B on every run.
  const bool is_worth_rounding = kernel.precision != Precision::bf16 || kernel.is_matrix_unit() || widens;
  bool is_allowed = kernel.quantizes_a ? gemm.allows_int8_a : is_precise_enough && is_worth_rounding;
  if (kernel.pairs_terms) is_allowed = gemm.may_pair && size.k > 0;
  if (kernel.a != layout.a || (kernel.b != layout.b && !widens) || kernel.lanes != layout.lanes || !reads_b ||
      !is_allowed)
    return GemmKernel::unable;
  // Widening a vector of weights into the cache takes nearly two cycles.
  const double widening = widens ? 1.75 * static_cast<double>(divide_up(size.n, kernel.lanes) * size.taps * size.k) : 0;
  return kernel.cost(kernel, size) + widening;
}

const GemmKernel& choose_kernel(const Kernels& kernels, const Gemm& gemm, const GemmSize& size,
                                bool has_contiguous_columns) {
  const auto cost = [&](const GemmKernel* kernel) { return cost_of(*kernel, gemm, size, has_contiguous_columns); };
  if (kernels.forced_gemm != nullptr && cost(kernels.forced_gemm) != GemmKernel::unable) return *kernels.forced_gemm;
  return **std::ranges::min_element(kernels.gemms, {}, cost);
}

}  // namespace

GemmBlocking::GemmBlocking(const Binder& binder, std::span<const Place> places, const Gemm& gemm) {
  const Contraction& contraction = gemm.contraction;
  bind_rows(gemm, merged(binder.nest(places, contraction.outer)), merged(binder.nest(places, contraction.rows)));
  columns = binder.nest(places, std::array{contraction.column})[0];
  bind_taps(gemm, strides_of_a(binder.nest(places, contraction.reduced)));

  // How a step is cut depends on the number of threads, and its bits must not, so the choice goes by the uncut rows.
  const int64_t m = std::min(even_rows(binder.nest(contraction.places, contraction.rows)).size, max_block_rows);
  const Nest b_rows = gemm.is_packed ? Nest() : merged(binder.nest(places.subspan(rhs_tensor, 1), contraction.reduced));
  const bool has_contiguous_columns = b_rows.size() == 1 && b_rows[0].strides[0] == 1;
  kernel = &choose_kernel(binder.kernels, gemm, {m, columns.size, std::ssize(taps), k, gemm.quantization.block},
                          has_contiguous_columns);
  widens_b = kernel->b != gemm.layout->b;

  bind_b(gemm, binder.kernels, b_rows);
  cut_k(gemm, binder.kernels.cpu.caches);
  divide_work(binder.threads, contraction.epilogue);
  cut_m_and_n(contraction.epilogue, binder.kernels.cpu.caches);
  lay_out_scratch(gemm);
}

void GemmBlocking::bind_rows(const Gemm& gemm, Nest outer, Nest all_rows) {
  if (gemm.is_packed && gemm.layout->b == float32 && !outer.empty() && outer.back().strides[lhs_tensor] > 0 &&
      !all_rows.empty() &&
      outer.back().size * outer.back().strides[lhs_tensor] <= all_rows.back().strides[lhs_tensor] &&
      strides_of_a({outer.back()})[0].strides == only_lhs(outer.back().strides[lhs_tensor]))
    groups = take_innermost(outer);
  rows = even_rows(all_rows);
  while (iterations(pixels) < rows.size) pixels.insert(pixels.begin(), take_innermost(all_rows));
  if (pixels.empty()) pixels.emplace_back();
  outer.insert(outer.end(), all_rows.begin(), all_rows.end());
  matrices = merged(outer);
}

void GemmBlocking::bind_taps(const Gemm& gemm, Nest reduced) {
  for (size_t loop = 0; loop < gemm.run.size(); ++loop) k *= take_innermost(reduced).size;
  if (gemm.layout->a == float32) {
    reduced = merged(reduced);
    if (!reduced.empty() && reduced.back().strides == only_lhs(1)) k = take_innermost(reduced).size;
  }
  taps = list_offsets(reduced);
}

// `b_rows` are the loops along K of a B that is not packed.
void GemmBlocking::bind_b(const Gemm& gemm, const Kernels& kernels, const Nest& b_rows) {
  const GemmKernel& layout = *gemm.layout;
  const int64_t column_stride = columns.strides[rhs_tensor];
  ldb = width = kernel->form == GemmForm::dots ? kernel->nr : panel_width(layout, columns.size);
  panels = divide_up(columns.size, width);
  panel_bytes = width * column_stride * int64_t{sizeof(float)};
  // Rows that lie a power of two apart would fight for a few sets of the cache.
  const auto suits_cache = [&](int64_t stride) { return stride == width || (total_k() <= 128 && stride % 32 == 16); };
  if (gemm.quantization.block > 0) {
    panel_bytes = gemm.quantization.panel_bytes(k, width);
  } else if (gemm.is_packed) {
    panel_bytes =
        round_up(std::ssize(taps) * round_up(k, layout.kr), layout.k_multiple) * width * bit_width(layout.b) / 8;
  } else if (kernel->form == GemmForm::dots) {
    ldb = column_stride;
  } else if (b_rows.size() == 1 && column_stride == 1 && columns.size % layout.lanes == 0 &&
             (kernel->pack_b != nullptr || rows.size <= 16 || suits_cache(b_rows[0].strides[0]))) {
    ldb = b_rows[0].strides[0];
  } else {
    copy_panel.emplace(kernels, PanelLayout{width}, Nest(), b_rows, Loop{columns.size, {column_stride}});
  }
}

void GemmBlocking::cut_k(const Gemm& gemm, const CacheSizes& caches) {
  constexpr int64_t widened_kc = 512;
  const int64_t count = std::ssize(taps);
  int64_t kc = widens_b ? widened_kc : caches.l2_bytes / 2 / (width * int64_t{sizeof(float)});
  if (kernel->max_kc > 0) kc = kernel->max_kc;
  if (kernel->a != float32 || kernel->form == GemmForm::dots || kernel->kr > 1 || total_k() <= kc)
    return k_blocks.push_back({0, count, 0, k, 0, panel_bytes});

  // Even blocks, which start at whole steps of every kernel and whole words of every compressed type.
  const int64_t tap_step = divide_up(count, std::min(count, divide_up(total_k(), kc)));
  const int64_t k_step = round_up(divide_up(k, divide_up(k, kc)), 32);
  const auto bytes = [&](int64_t b_rows) {
    return gemm.quantization.block > 0 ? gemm.quantization.offset_of(b_rows, ldb)
                                       : b_rows * ldb * bit_width(gemm.layout->b) / 8;
  };
  for (int64_t tap = 0; tap < count; tap += tap_step) {
    for (int64_t start = 0; start < k; start += k_step) {
      KBlock& block =
          k_blocks.emplace_back(KBlock{tap, std::min(tap_step, count - tap), start, std::min(k_step, k - start)});
      block.b_offset = bytes(tap * k + start);
      block.b_bytes = bytes(block.taps * block.k);
    }
  }
}

// Threads divide the larger operand, so that each reads less of it. If each has to pack A again, the items are few.
void GemmBlocking::divide_work(int threads, const Epilogue& epilogue) {
  constexpr int64_t max_pointers = 4096;
  const bool packs = kernel->pack_a != nullptr && kernel->mr > 1;
  // Where a row is little work, setting a block up would show. A tail needs its block in the cache, though, and only
  // narrow types cut the rows again for that.
  const bool is_light = !packs && (!epilogue.tail || kernel->a != float32) && has_few_weights();
  const int64_t most = std::clamp(max_pointers / std::max<int64_t>(std::ssize(taps), 1), int64_t{24},
                                  (is_light ? 4 : 1) * max_block_rows);
  // Each group reads a little of every row, so few enough are taken that the next finds them in the cache.
  constexpr int64_t grouped_rows = 48;
  row_blocks = divide_up(rows.size, groups.size > 1 ? std::min(most, grouped_rows) : most);
  if (threads == 1) return;

  if (kernel->panels > 1 && row_blocks == 1 && panels >= threads) {
    // A gemv reads long runs of panels faster than short ones.
    constexpr int64_t least_bytes = 1 << 20;
    const int64_t turns = std::clamp(panels * panel_bytes / (threads * least_bytes), int64_t{1}, int64_t{16});
    panel_runs = std::min(panels, threads * turns);
    return;
  }
  if (kernel->quantizes_a) {
    panel_runs = std::min(panels, int64_t{16} * threads);
    row_parts = std::max(std::min(divide_up(int64_t{4} * threads, panels), rows.size / row_blocks / 32), int64_t{1});
    return;
  }
  // More items let a fast thread make up for a slow one, but each must repay setting it up.
  constexpr double item_cycles = 25000;
  const int64_t batch = iterations(matrices) * groups.size;
  const double cycles = vector_cost<2>(*kernel, {batch * rows.size, columns.size, std::ssize(taps), k});
  const auto turns = static_cast<int64_t>(std::clamp(cycles / threads / item_cycles, 1.0, packs ? 1.0 : 8.0));
  const int64_t wanted = divide_up(turns * threads, batch);
  const bool are_panels_uneven = 6 * round_up(panels, threads) > 7 * panels;
  // The paired kernel would scale the rows of A in each thread.
  if (rows.size * (kernel->pairs_terms ? 3 : 1) > columns.size || panels < threads || (packs && are_panels_uneven))
    row_blocks = std::max(row_blocks, std::min(wanted, rows.size / 24));
  if (row_blocks >= (packs ? threads : 2)) row_blocks = std::min(round_up(row_blocks, threads), rows.size);
  panel_runs = std::min(panels, divide_up((packs ? 1 : 2) * wanted, row_blocks));
}

void GemmBlocking::cut_m_and_n(const Epilogue& epilogue, const CacheSizes& caches) {
  const bool is_float32 = kernel->a == float32;
  buffers_sums = epilogue.tail && (!kernel->has_head() || epilogue.tail->type != float32);
  mc = most_block_rows();
  if (kernel->panels > 1) panels_of_call = std::min(std::max(max_gemv_columns / (mc * width), int64_t{1}), panels);
  nc = panels_of_call;
  if (!is_float32 && kernel->panels == 1 && epilogue.tail) {
    // The sums take a fifth of the cache: more beside few weights, and less beside the evaluator's buffers.
    const bool has_room = has_few_weights() && kernel->pack_a == nullptr;
    const int64_t sums = caches.l1_bytes * 3 / (epilogue.tail->program ? 128 : (has_room ? 32 : 64));
    // Whole register tiles, of 6 or 8 rows for narrow panels.
    const int64_t tile_rows = kernel->is_matrix_unit() ? kernel->mr : (sums / width >= 48 ? 24 : 12);
    mc = std::max(sums / width / tile_rows, int64_t{1}) * tile_rows;
  }
  // These pack A for each block along K, which many panels should share.
  const bool shares_packing =
      kernel->is_matrix_unit() || kernel->pairs_terms || (widens_b && kernel->pack_a != nullptr);
  if (!shares_packing || kernel->quantizes_a || copy_panel) return;
  if (is_float32) {
    nc = buffers_sums ? std::clamp(caches.l2_bytes / 4 / (mc * width * 4), panels_of_call, panels) : panels;
  } else {
    nc = std::max(2 * caches.l1_bytes / std::max(panel_bytes, int64_t{1}), int64_t{1});
  }
}

void GemmBlocking::lay_out_scratch(const Gemm& gemm) {
  const KBlock& largest = k_blocks[0];
  const int64_t block_rows = most_block_rows();
  const GemmSize line{1, 1, largest.taps, largest.k, gemm.quantization.block};
  if (kernel->packed_bytes != nullptr) packed_bytes = kernel->packed_bytes(line);
  const int64_t expanded_bytes = kernel->expanded_bytes != nullptr ? kernel->expanded_bytes(line) : 0;
  const int64_t staged_rows = copy_panel ? total_k() : (widens_b ? round_up(largest.taps * largest.k, 32) : 0);
  staged_bytes = round_up(staged_rows * width * int64_t{sizeof(float)}, Memory::alignment);
  // A matrix unit reads and writes whole tiles of 16 rows.
  const int64_t sum_rows = kernel->a == float32 ? mc : (kernel->panels > 1 ? mc : round_up(mc + few_rows, 16)) + 1;
  const int64_t sums = buffers_sums ? sum_rows * width * (k_blocks.size() > 1 ? nc : panels_of_call) : 0;
  const bool is_pipelined = kernel->pack_b != nullptr;

  ScratchParts parts;
  parts.take<const void*>(std::ssize(taps) * block_rows);  // The indirection table comes first.
  scratch.packed_a = parts.take<std::byte>((block_rows + (kernel->is_matrix_unit() ? 15 : 0)) * packed_bytes);
  scratch.packed_b = parts.take<std::byte>(width * (is_pipelined ? 2 * packed_bytes : expanded_bytes));
  scratch.staged_b = parts.take<std::byte>((is_pipelined ? 2 : 1) * staged_bytes);
  scratch.sums = parts.take<std::byte>(sums * static_cast<int64_t>(element_size(kernel->accumulator)));
  scratch.other_sums = parts.take<int32_t>(kernel->takes_side_work ? sums : 0);
  scratch.scales = parts.take<float>(gemm.may_pair ? columns.size : 0);
  scratch.epilogue = parts.end;
}

}  // namespace weft::cpu
