#include "backends/cpu/gemm/gemm.h"

#include <algorithm>

#include "base/format.h"
#include "base/subnormals.h"

namespace weft::cpu {
namespace {

constexpr int64_t max_block_rows = 256;

// `nest` with only the strides that locate A, or only the others.
Nest strides_of_a(Nest nest, bool is_kept = true) {
  for (Loop& loop : nest) {
    for (int tensor = 0; tensor < max_nest_tensors; ++tensor) {
      if ((tensor == lhs_tensor || tensor >= first_coordinate) != is_kept) loop.strides[tensor] = 0;
    }
  }
  return nest;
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
                            (widens || kernel.kr == layout.kr) && (gemm.is_packed || kernel.panels == 1);
  const bool reads_b = kernel.form == GemmForm::dots ? has_contiguous_columns : reads_panels;
  const bool is_allowed = kernel.precision == Precision::strict || kernel.precision == gemm.precision ||
                          (kernel.precision == Precision::standard && gemm.precision == Precision::bf16);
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

class GemmTask final : public ContractionTask {
 public:
  // The last two places are the scales and the zeros.
  GemmTask(const Binder& binder, std::span<const Place> all, const Gemm& gemm)
      : ContractionTask(binder, all, gemm.contraction),
        gemm_(gemm),
        scales_(binder.origin(all[all.size() - 2])),
        zeros_(binder.origin(all.back())) {
    const std::span<const Place> places = all.first(all.size() - 2);
    const Contraction& contraction = gemm.contraction;
    bind_rows(binder.nest(places, contraction.outer), merged(binder.nest(places, contraction.rows)));
    columns_ = binder.nest(places, std::array{contraction.column})[0];
    bind_taps(strides_of_a(binder.nest(places, contraction.reduced)));

    // How a step is cut depends on the number of threads, and bits must not, so the choice goes by the uncut rows.
    const int64_t m = std::min(even_rows(binder.nest(contraction.places, contraction.rows)).size, max_block_rows);
    const Nest b_rows =
        gemm.is_packed ? Nest() : merged(binder.nest(places.subspan(rhs_tensor, 1), contraction.reduced));
    const bool has_contiguous_columns = b_rows.size() == 1 && b_rows[0].strides[0] == 1;
    kernel_ = &choose_kernel(binder.kernels, gemm, {m, columns_.size, std::ssize(taps_), k_}, has_contiguous_columns);

    bind_b(binder.kernels, b_rows);
    cut_k(binder.kernels.cpu.caches);
    divide_work(binder.threads);
    choose_blocks(binder.kernels.cpu.caches);
    lay_out_scratch();
  }

  const GemmKernel* gemm_kernel() const override { return kernel_; }
  size_t scratch_bytes() const override { return scratch_.end; }
  double operations() const override {
    return 2 * GemmSize{iterations(matrices_) * rows_.size, columns_.size, std::ssize(taps_), k_}.multiply_adds();
  }

  std::string describe() const override {
    const std::string batch = iterations(matrices_) > 1 ? format(" batch={}", iterations(matrices_)) : "";
    const std::string epilogue = ContractionTask::describe();
    return format("{}{} M={} N={} K={}{}{}", kernel_->name(), batch, rows_.size, columns_.size, length(),
                  epilogue.empty() ? "" : " ", epilogue);
  }

  void run(const Frame& frame) override {
    const int64_t items = iterations(matrices_) * row_blocks_ * panel_groups_;
    // A gemm of few rows is bound by reading the weights.
    const double cycles =
        operations() / static_cast<double>(items) * (1.0 / 32 + 0.2 / static_cast<double>(rows_.size));
    frame.share_sums(items, cycles, [&](int64_t begin, int64_t end, std::byte* scratch) {
      if (kernel_->enter != nullptr) kernel_->enter();
      for (int64_t item = begin; item < end;) {
        const int64_t group = item % panel_groups_;
        const int64_t groups = std::min(panel_groups_ - group, end - item);
        const int64_t block = item / panel_groups_ % row_blocks_;
        const int64_t first_row = rows_.size * block / row_blocks_;
        multiply(frame,
                 {offsets_at(matrices_, item / panel_groups_ / row_blocks_), first_row,
                  rows_.size * (block + 1) / row_blocks_ - first_row, panels_ * group / panel_groups_,
                  panels_ * (group + groups) / panel_groups_},
                 scratch);
        item += groups;
      }
      if (kernel_->leave != nullptr) kernel_->leave();
    });
  }

 private:
  // One thread's share of a matrix.
  struct Part {
    Offsets matrix;
    int64_t first_row;
    int64_t rows;
    int64_t first_panel;
    int64_t end_panel;
  };

  // Some taps, or part of one.
  struct KBlock {
    int64_t first_tap;
    int64_t taps;
    int64_t start;
    int64_t k;
  };

  // One call of the kernel.
  struct Job {
    GemmBlock block;
    EpilogueHead head;
    int64_t row;
    int64_t column;
    bool packs_a;
    bool is_last;  // Along K.
  };

  // Offsets in a thread's scratch, which starts with the indirection table.
  struct Scratch {
    int64_t packed_a, packed_b, staged_b, sums, epilogue, end;
  };

  int64_t length() const { return std::ssize(taps_) * k_; }
  int64_t block_rows() const { return divide_up(rows_.size, row_blocks_); }
  bool is_float32() const { return kernel_->a == float32; }
  bool widens_b() const { return kernel_->b != gemm_.layout->b; }
  // The bytes of so many rows of a panel.
  int64_t b_bytes(int64_t rows) const { return rows * ldb_ * bit_width(gemm_.layout->b) / 8; }

  // Binding

  void bind_rows(Nest outer, Nest rows) {
    rows_ = even_rows(rows);
    while (iterations(pixels_) < rows_.size) pixels_.insert(pixels_.begin(), take_innermost(rows));
    if (pixels_.empty()) pixels_.emplace_back();
    outer.insert(outer.end(), rows.begin(), rows.end());
    matrices_ = merged(outer);
  }

  void bind_taps(Nest taps) {
    for (size_t loop = 0; loop < gemm_.run.size(); ++loop) k_ *= take_innermost(taps).size;
    if (gemm_.layout->a == float32) {
      Offsets contiguous{};
      contiguous[lhs_tensor] = 1;
      taps = merged(taps);
      if (!taps.empty() && taps.back().strides == contiguous) k_ = take_innermost(taps).size;
    }
    taps_ = list_offsets(taps);
    if (!is_padded()) return;
    padding_ = Memory((gemm_.layout->form == GemmForm::depthwise ? columns_.size : k_) * element_size(gemm_.layout->a));
    std::fill_n(padding_.as<uint8_t>(), padding_.size(), gemm_.padding);
  }

  // `rows` are the loops along K of a B that is not packed.
  void bind_b(const Kernels& kernels, const Nest& rows) {
    const GemmKernel& layout = *gemm_.layout;
    const int64_t column_stride = columns_.strides[rhs_tensor];
    ldb_ = width_ = kernel_->form == GemmForm::dots ? kernel_->nr : panel_width(layout, columns_.size);
    panels_ = divide_up(columns_.size, width_);
    panel_bytes_ = width_ * column_stride * int64_t{sizeof(float)};
    // Rows that lie a power of two apart would fight for a few sets of the cache.
    const auto suits_cache = [&](int64_t stride) { return stride == width_ || (length() <= 128 && stride % 32 == 16); };
    if (gemm_.is_packed) {
      panel_bytes_ = b_bytes(round_up(std::ssize(taps_) * round_up(k_, layout.kr), layout.k_multiple));
    } else if (kernel_->form == GemmForm::dots) {
      ldb_ = column_stride;
    } else if (rows.size() == 1 && column_stride == 1 && columns_.size % layout.lanes == 0 &&
               (kernel_->pack_b != nullptr || rows_.size <= 16 || suits_cache(rows[0].strides[0]))) {
      ldb_ = rows[0].strides[0];
    } else {
      copy_panel_.emplace(kernels, PanelLayout{width_}, Nest(), rows, Loop{columns_.size, {column_stride}});
    }
  }

  void cut_k(const CacheSizes& caches) {
    constexpr int64_t widened_kc = 512;
    const int64_t taps = std::ssize(taps_);
    int64_t kc = widens_b() ? widened_kc : caches.l2_bytes / 2 / (width_ * int64_t{sizeof(float)});
    if (kernel_->max_kc > 0) kc = kernel_->max_kc;
    if (!is_float32() || kernel_->form == GemmForm::dots || kernel_->kr > 1 || length() <= kc)
      return k_blocks_.push_back({0, taps, 0, k_});
    // Even blocks, which start at whole steps of every kernel and whole words of every compressed type.
    const int64_t tap_step = divide_up(taps, std::min(taps, divide_up(length(), kc)));
    const int64_t k_step = round_up(divide_up(k_, divide_up(k_, kc)), 32);
    for (int64_t tap = 0; tap < taps; tap += tap_step) {
      for (int64_t start = 0; start < k_; start += k_step)
        k_blocks_.push_back({tap, std::min(tap_step, taps - tap), start, std::min(k_step, k_ - start)});
    }
  }

  // Threads divide the larger operand, so that each reads less of it. If each part has to pack A again, parts are few.
  void divide_work(int threads) {
    constexpr int64_t max_pointers = 4096;
    const bool packs = kernel_->pack_a != nullptr && kernel_->mr > 1;
    const int64_t most =
        std::clamp(max_pointers / std::max(std::ssize(taps_), int64_t{1}), int64_t{24}, max_block_rows);
    row_blocks_ = divide_up(rows_.size, most);
    if (threads == 1) return;

    const int64_t wanted = divide_up(int64_t{packs ? 1 : 8} * threads, iterations(matrices_));
    if (rows_.size > columns_.size || panels_ < threads)
      row_blocks_ = std::max(row_blocks_, std::min(wanted, rows_.size / 24));
    if (row_blocks_ >= (packs ? threads : 2)) row_blocks_ = std::min(round_up(row_blocks_, threads), rows_.size);
    panel_groups_ = std::min(panels_, divide_up((packs ? 1 : 2) * wanted, row_blocks_));
  }

  void choose_blocks(const CacheSizes& caches) {
    const std::optional<Epilogue::Tail>& tail = epilogue_.plan().tail;
    buffers_sums_ = tail && (!is_float32() || tail->type != float32 || tail->program);
    mc_ = block_rows();
    nc_ = kernel_->panels;
    if (!is_float32()) {
      // The sums take a fifth of the cache, or less beside the evaluator's buffers. 12 rows are whole register tiles.
      const int64_t sums = caches.l1_bytes * 3 / (tail && tail->program ? 128 : 64);
      const int64_t tile_rows = kernel_->is_matrix_unit() ? kernel_->mr : 12;
      mc_ = std::max(sums / width_ / tile_rows, int64_t{1}) * tile_rows;
    }
    if (!kernel_->is_matrix_unit() || copy_panel_) return;
    if (!is_float32()) {
      nc_ = std::max(2 * caches.l1_bytes / std::max(panel_bytes_, int64_t{1}), int64_t{1});
    } else {
      nc_ = buffers_sums_ ? std::clamp(caches.l2_bytes / 4 / (mc_ * width_ * 4), int64_t{1}, panels_) : panels_;
    }
  }

  void lay_out_scratch() {
    const KBlock& largest = k_blocks_[0];
    const int64_t copies_of_b = kernel_->pack_b != nullptr ? 2 : 1;
    // A matrix unit reads and writes whole tiles of 16 rows.
    const int64_t sum_rows = is_float32() ? mc_ : round_up(mc_ + few_rows, 16) + 1;
    if (kernel_->packed_bytes != nullptr) packed_bytes_ = kernel_->packed_bytes({1, 1, largest.taps, largest.k});
    const int64_t staged_rows = copy_panel_ ? length() : (widens_b() ? round_up(largest.taps * largest.k, 8) : 0);
    staged_bytes_ = round_up(staged_rows * width_ * int64_t{sizeof(float)}, Memory::alignment);

    int64_t end = 0;
    const auto after = [&](int64_t bytes) { return end = round_up(end + bytes, Memory::alignment); };
    scratch_ = {after(std::ssize(taps_) * block_rows() * int64_t{sizeof(void*)}),
                after(round_up(block_rows(), kernel_->is_matrix_unit() ? 16 : 1) * packed_bytes_),
                after(kernel_->pack_b != nullptr ? 2 * width_ * packed_bytes_ : 0),
                after(copies_of_b * staged_bytes_),
                after(buffers_sums_ ? sum_rows * width_ * (k_blocks_.size() > 1 ? nc_ : kernel_->panels) * 4 : 0),
                after(static_cast<int64_t>(epilogue_.scratch_bytes()))};
  }

  // Running

  // table[tap * part.rows + row] is where that tap of that row starts.
  void fill_table(const Frame& frame, const Part& part, const void** table) const {
    const auto* a = address<std::byte>(frame, lhs_tensor, {});
    const auto size = static_cast<int64_t>(element_size(gemm_.layout->a));
    const Loop& line = pixels_.back();
    const int64_t step = line.strides[lhs_tensor] * size;
    for (int64_t row = 0; row < part.rows;) {
      const int64_t pixels = std::min(part.rows - row, line.size - (part.first_row + row) % line.size);
      const Offsets start = advanced(part.matrix, offsets_at(pixels_, part.first_row + row));
      for (size_t tap = 0; tap < taps_.size(); ++tap) {
        const void** pointers = table + tap * part.rows + row;
        const auto is_padding = [&](int64_t pixel) {
          return !is_inside(advanced(start, line.strides, pixel), taps_[tap]);
        };
        // The pixels inside the image are one run.
        int64_t begin = 0;
        int64_t end = pixels;
        while (is_padded() && begin < end && is_padding(begin)) pointers[begin++] = padding_.data();
        while (is_padded() && begin < end && is_padding(end - 1)) pointers[--end] = padding_.data();
        const int64_t offset = (start[lhs_tensor] + taps_[tap][lhs_tensor]) * size;
        for (int64_t pixel = begin; pixel < end; ++pixel) pointers[pixel] = a + (offset + pixel * step);
      }
      row += pixels;
    }
  }

  // Points `block` at B. `visit` counts the times that something was staged, since two buffers may take turns.
  void find_b(const Frame& frame, const std::byte* matrix, int64_t panel, const KBlock& along_k, std::byte* scratch,
              int64_t& visit, GemmBlock& block) const {
    const auto staged = [&] {
      return scratch + scratch_.staged_b + (kernel_->pack_b != nullptr ? visit % 2 * staged_bytes_ : 0);
    };
    const std::byte* first = matrix + panel * panel_bytes_;
    if (copy_panel_) {
      if (!block.accumulates) ++visit, (*copy_panel_)(matrix, panel, staged());
      first = staged();
    }
    block.b = first + b_bytes(along_k.first_tap * k_ + along_k.start);
    block.prefetch = static_cast<const std::byte*>(block.b);
    if (gemm_.block > 0) {
      const auto of_panel = [&](const Origin& origin) {
        const float* parameters = frame.address<float>(origin);
        return parameters != nullptr ? parameters + panel * divide_up(k_, gemm_.block) * width_ : nullptr;
      };
      block.quantization = {of_panel(scales_), of_panel(zeros_), gemm_.zero, gemm_.block};
    }
    if (!widens_b()) return;
    ++visit;
    gemm_.layout->widen_b(block, reinterpret_cast<float*>(staged()));
    block.b = staged();
  }

  void multiply(const Frame& frame, const Part& part, std::byte* scratch) const {
    auto* table = reinterpret_cast<const void**>(scratch);
    fill_table(frame, part, table);
    const Offsets corner = advanced(part.matrix, rows_.strides, part.first_row);
    const auto* b = address<std::byte>(frame, rhs_tensor, corner);
    const EpilogueHead head = epilogue_.head(frame, corner, rows_);
    std::optional<BoundEpilogue::Pass> tail;
    if (epilogue_.plan().tail) tail.emplace(epilogue_, frame, corner, rows_, columns_, scratch + scratch_.epilogue);

    const auto execute = [&](const Job& job) {
      const GemmBlock& block = job.block;
      if (job.packs_a) kernel_->pack_a(block);
      kernel_->run(block);
      if (!tail || !job.is_last) return;
      const KeepingSubnormals as_a_map_does(is_float32());
      tail->apply(block.c, block.ldc, job.row, job.column, block.m, block.n);
    };

    const bool cuts_k = k_blocks_.size() > 1;
    const bool keeps_a = part.first_panel + nc_ < part.end_panel;
    const int64_t prefetch_share =
        gemm_.is_packed ? divide_up(cuts_k ? b_bytes(k_blocks_[0].taps * k_blocks_[0].k) : panel_bytes_, part.rows) : 0;
    std::array<Job, 2> jobs;
    int64_t turn = 0;
    int64_t visit = 0;
    for (int64_t jc = part.first_panel; jc < part.end_panel; jc += nc_) {
      const int64_t end_panel = std::min(jc + nc_, part.end_panel);
      for (const KBlock& pc : k_blocks_) {
        for (int64_t ic = 0, m = 0; ic < part.rows; ic += m) {
          m = part.rows - ic < mc_ + few_rows ? part.rows - ic : mc_;
          for (int64_t jr = jc; jr < end_panel; jr += kernel_->panels, ++turn) {
            Job& job = jobs[turn % 2];
            job.row = ic;
            job.column = jr * width_;
            job.packs_a = kernel_->pack_a != nullptr && jr == jc && (cuts_k || jc == part.first_panel);
            job.is_last = &pc == &k_blocks_.back();
            job.head = head.at(ic, job.column);

            GemmBlock& block = job.block;
            block.m = m;
            block.n = std::min(std::min(jr + kernel_->panels, end_panel) * width_, columns_.size) - job.column;
            block.taps = pc.taps;
            block.k = pc.k;
            block.a = table + pc.first_tap * part.rows + ic;
            block.tap_stride = part.rows;
            block.a_offset = kernel_->form == GemmForm::depthwise ? job.column : pc.start;
            block.ldb = ldb_;
            block.panel_stride = length() * width_;
            block.accumulates = &pc != &k_blocks_.front();
            block.head = job.is_last ? &job.head : nullptr;
            if (buffers_sums_) {
              block.c = scratch + scratch_.sums + (cuts_k ? (jr - jc) * width_ * mc_ * 4 : 0);
              block.ldc = block.n;
            } else {
              block.c = address(frame, result_tensor, corner) + ic * rows_.strides[result_tensor] + job.column;
              block.ldc = rows_.strides[result_tensor];
            }
            block.packed_a = scratch + scratch_.packed_a + (keeps_a ? ic * packed_bytes_ : 0);
            find_b(frame, b, jr, pc, scratch, visit, block);
            // The rows share the fetching of what will be read in this block's place next time.
            block.prefetch += (cuts_k ? b_bytes(pc.taps * pc.k) : nc_ * panel_bytes_) + ic * prefetch_share;
            block.prefetch_bytes = m * prefetch_share;
            if (kernel_->pack_b == nullptr) {
              execute(job);
              continue;
            }

            // Such a kernel runs one block behind, and packs the next block's B meanwhile.
            block.packed_b = scratch + scratch_.packed_b + turn % 2 * width_ * packed_bytes_;
            block.next = nullptr;
            Job& before = jobs[(turn + 1) % 2];
            before.block.next = &block;
            turn == 0 ? kernel_->pack_b(block) : execute(before);
          }
        }
      }
    }
    if (kernel_->pack_b != nullptr && turn > 0) execute(jobs[(turn + 1) % 2]);
  }

  static constexpr int64_t few_rows = 6;  // So few would be slow alone, and join the block before.

  const Gemm& gemm_;
  const GemmKernel* kernel_ = nullptr;
  Origin scales_;
  Origin zeros_;

  Nest matrices_;
  Loop rows_;    // M, in the result and the epilogue's operands.
  Nest pixels_;  // The same rows, in A.
  Loop columns_;
  BudgetedVector<Offsets> taps_;
  int64_t k_ = 1;   // Of each tap.
  Memory padding_;  // One tap of it.

  int64_t width_ = 0;  // Of a panel.
  int64_t panels_ = 0;
  int64_t ldb_ = 0;
  int64_t panel_bytes_ = 0;                // From one to the next.
  std::optional<PanelPacker> copy_panel_;  // For a B that is packed as it is needed.

  int64_t row_blocks_ = 1;
  int64_t panel_groups_ = 1;
  int64_t mc_ = 0;
  int64_t nc_ = 1;
  std::vector<KBlock> k_blocks_;

  bool buffers_sums_ = false;  // Or else they accumulate in the result.
  int64_t packed_bytes_ = 0;   // Of a row of A, or a column of B.
  int64_t staged_bytes_ = 0;   // Of a copied or widened block of B.
  Scratch scratch_{};
};

std::string_view step_name(const GemmKernel& layout) {
  if (layout.form == GemmForm::depthwise) return "int8 depthwise";
  if (layout.a != float32) return layout.a == bfloat16 ? "bf16 gemm" : "int8 gemm";
  if (is_narrow_float(layout.b)) return layout.b == float16 ? "f16 weights" : "bf16 weights";
  if (layout.b != float32) return layout.b == uint4 ? "int4 weights" : "int8 weights";
  return "gemm";
}

}  // namespace

const GemmKernel* find_gemm(const Kernels& kernels, DataType a, DataType b, GemmForm form) {
  const auto found = std::ranges::find_if(kernels.gemms, [&](const GemmKernel* kernel) {
    return kernel->a == a && kernel->b == b && kernel->form == form && kernel->precision == Precision::strict;
  });
  return found != kernels.gemms.end() ? *found : nullptr;
}

Step gemm_step(const Gemm& gemm) {
  std::vector<Place> places = gemm.contraction.places;
  places.insert(places.end(), {gemm.scales, gemm.zeros});
  Step step = make_step<GemmTask>(step_name(*gemm.layout), std::move(places), gemm);
  step.cut = gemm.is_packed ? Cut::bands : Cut::rows;
  return step;
}

}  // namespace weft::cpu
