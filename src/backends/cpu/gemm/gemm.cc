#include "backends/cpu/gemm/gemm.h"

#include <algorithm>

#include "backends/cpu/gemm/blocking.h"
#include "backends/cpu/gemm/jobs.h"
#include "base/format.h"

namespace weft::cpu {
namespace {

// One thread's share of a matrix: some rows, and some panels.
struct Part {
  Offsets matrix;
  int64_t first_row;
  int64_t rows;
  int64_t first_panel;
  int64_t end_panel;
  std::byte* packed_a = nullptr;  // Of the first row, if the threads share it.
  int64_t group = 0;
  bool has_table = false;
  int64_t row_block = 0;
};

// A recurrent layer reads one matrix at every step. Going to and fro, each gemv starts with what the last left in the
// cache, where going round would find none of a matrix that is a little too large for it.
bool turns_back(const void* weights) {
  thread_local const void* read_forwards = nullptr;
  read_forwards = read_forwards == weights ? nullptr : weights;
  return read_forwards == nullptr;
}

class GemmTask final : public ContractionTask, private GemmBlocking {
 public:
  GemmTask(const Binder& binder, std::span<const Place> places, const Gemm& gemm)
      : ContractionTask(binder, places, gemm.contraction),
        GemmBlocking(binder, places, gemm),
        gemm_(gemm),
        fill_ramp_(binder.kernels.fill_ramp),
        a_size_(static_cast<int64_t>(element_size(gemm.layout->a))),
        b_size_(static_cast<int64_t>(element_size(gemm.layout->b))),
        padding_(is_padded() ? padding_length() * a_size_ : 0),
        items_(iterations(matrices) * row_blocks * groups.size * row_parts * panel_runs),
        // A gemm of few rows is bound by reading the weights.
        cycles_(GemmTask::operations() / static_cast<double>(items_) *
                (1.0 / 32 + 0.2 / static_cast<double>(rows.size))) {
    std::fill_n(padding_.as<uint8_t>(), padding_.size(), gemm.padding);
    // Where a pointer serves few multiply-adds, filling the table would take a good share of the time.
    constexpr int64_t most_pointers = 1 << 15;
    const int64_t most_work = a_size_ == 1 ? 4096 : 256;
    const int64_t pointers = rows.size * std::ssize(taps);
    if (iterations(matrices) * groups.size * row_parts * panel_runs == 1 && pointers <= most_pointers &&
        k * columns.size <= most_work) {
      kept_tables_.resize(pointers);
      kept_sources_.resize(row_blocks);
    }
  }

  const GemmKernel* gemm_kernel() const override { return kernel; }
  size_t scratch_bytes() const override { return scratch.epilogue + epilogue_.scratch_bytes(); }
  double operations() const override {
    return 2 * GemmSize{batch() * rows.size, columns.size, std::ssize(taps), k}.multiply_adds();
  }

  std::string describe() const override {
    const std::string epilogue = ContractionTask::describe();
    return format("{}{} M={} N={} K={}{}{}", kernel->name(), batch() > 1 ? format(" batch={}", batch()) : "", rows.size,
                  columns.size, total_k(), epilogue.empty() ? "" : " ", epilogue);
  }

  void run(const Frame& frame) override {
    if (kernel->quantizes_a) return run_on_shared_a(frame);
    frame.share_sums(items_, cycles_, [&](int64_t begin, int64_t end, std::byte* memory) {
      if (kernel->enter != nullptr) kernel->enter();
      if (items_ == 1) {  // Spares a tiny gemm the divisions.
        multiply(frame, {{}, 0, rows.size, 0, panels}, memory);
        begin = end;
      }
      for (int64_t item = begin, runs = 0; item < end; item += runs) {
        const int64_t run = item % panel_runs;
        const int64_t group = item / panel_runs % groups.size;
        const int64_t block = item / panel_runs / groups.size;
        const int64_t first_row = first_row_of(block % row_blocks);
        runs = std::min(panel_runs - run, end - item);
        multiply(frame,
                 {offsets_at(matrices, block / row_blocks), first_row, first_row_of(block % row_blocks + 1) - first_row,
                  panels * run / panel_runs, panels * (run + runs) / panel_runs, nullptr, group,
                  group > 0 && item > begin, block % row_blocks},
                 memory);
      }
      if (kernel->leave != nullptr) kernel->leave();
    });
  }

 private:
  int64_t batch() const { return iterations(matrices) * groups.size; }
  int64_t padding_length() const {
    return kernel->form == GemmForm::depthwise ? columns.size : (groups.size - 1) * groups.strides[lhs_tensor] + k;
  }

  // The packed rows lie in the scratch of the caller, which is the first thread.
  void run_on_shared_a(const Frame& frame) const {
    std::byte* packed_a = frame.scratch + scratch.packed_a;
    for (int64_t item = 0, blocks = iterations(matrices) * row_blocks; item < blocks; ++item) {
      const Offsets matrix = blocks > 1 ? offsets_at(matrices, item / row_blocks) : Offsets();
      const int64_t first_row = first_row_of(item % row_blocks);
      const int64_t count = first_row_of(item % row_blocks + 1) - first_row;
      frame.share_sums(count, static_cast<double>(k), [&](int64_t begin, int64_t end, std::byte* memory) {
        auto* table = reinterpret_cast<const void**>(memory);
        fill_table(frame, {matrix, first_row + begin, end - begin, 0, 0}, table);
        kernel->pack_a({.m = end - begin,
                        .k = k,
                        .a = table,
                        .quantization = gemm_.quantization,
                        .packed_a = packed_a + begin * packed_bytes});
      });
      frame.share_sums(row_parts * panel_runs, cycles_, [&](int64_t begin, int64_t end, std::byte* memory) {
        if (kernel->enter != nullptr) kernel->enter();
        for (int64_t runs = 0; begin < end; begin += runs) {
          const int64_t run = begin % panel_runs;
          const int64_t top = count * (begin / panel_runs) / row_parts;
          runs = std::min(panel_runs - run, end - begin);
          multiply(frame,
                   {matrix, first_row + top, count * (begin / panel_runs + 1) / row_parts - top,
                    panels * run / panel_runs, panels * (run + runs) / panel_runs, packed_a + top * packed_bytes},
                   memory);
        }
        if (kernel->leave != nullptr) kernel->leave();
      });
    }
  }

  void multiply(const Frame& frame, const Part& part, std::byte* memory) const {
    Offsets corner = part.first_row > 0 ? advanced(part.matrix, rows.strides, part.first_row) : part.matrix;
    if (part.group > 0) corner = advanced(corner, groups.strides, part.group);
    const std::optional<Epilogue::Tail>& planned = epilogue_.plan().tail;
    if (!planned) return run_loops(frame, part, corner, memory, nullptr);
    BoundEpilogue::Pass tail(epilogue_, frame, corner, rows, columns, memory + scratch.epilogue);
    if (!planned->program || buffers_sums) return run_loops(frame, part, corner, memory, &tail);
    // The evaluator is at its best on whole rows. So if the sums lie in the result, it waits for all the panels.
    run_loops(frame, part, corner, memory, nullptr);
    const int64_t left = part.first_panel * width;
    tail.apply(address(frame, result_tensor, corner) + left, rows.strides[result_tensor], 0, left, part.rows,
               std::min(part.end_panel * width, columns.size) - left);
  }

  // The loop nest of gemm.h.
  void run_loops(const Frame& frame, const Part& part, const Offsets& corner, std::byte* memory,
                 BoundEpilogue::Pass* tail) const {
    const void** table = find_table(frame, part, memory);
    const auto* b = address<std::byte>(frame, rhs_tensor, corner);
    auto* c = address<std::byte>(frame, result_tensor, corner);
    const int64_t c_size = epilogue_.plan().stores_bfloat16 ? sizeof(uint16_t) : sizeof(float);
    EpilogueHead head = epilogue_.head(frame, corner, rows);
    if (gemm_.may_pair) head.scale = find_scales(frame, b, head.scale, memory);
    GemmJobs jobs(*kernel, packed_bytes, tail);

    const bool cuts_k = k_blocks.size() > 1;
    const bool packs_a = kernel->pack_a != nullptr && part.packed_a == nullptr;
    const bool keeps_a = part.first_panel + nc < part.end_panel || kernel->takes_side_work;
    GemmJob job{{.tap_stride = part.rows,
                 .padding = gemm_.skips_padding ? padding_.data() : nullptr,
                 .ldb = ldb,
                 .quantization = gemm_.quantization,
                 .panel_stride = panel_bytes / b_size_,
                 .goes_back = kernel->panels > 1 && turns_back(b)},
                {}};
    GemmBlock& block = job.block;
    int64_t stagings = 0;
    for (int64_t jc = part.first_panel; jc < part.end_panel; jc += nc) {
      const int64_t end_panel = std::min(jc + nc, part.end_panel);
      for (const KBlock& pc : k_blocks) {
        block.taps = pc.taps;
        block.k = pc.k;
        block.accumulates = &pc != &k_blocks.front();
        job.is_last = &pc == &k_blocks.back();
        for (job.row = 0; job.row < part.rows; job.row += block.m) {
          block.m = part.rows - job.row < mc + few_rows ? part.rows - job.row : mc;
          block.a = table + pc.first_tap * part.rows + job.row;
          block.packed_a = part.packed_a != nullptr
                               ? part.packed_a + job.row * packed_bytes
                               : memory + scratch.packed_a + (keeps_a ? job.row * packed_bytes : 0);
          for (int64_t jr = jc; jr < end_panel; jr += panels_of_call) {
            job.column = jr * width;
            job.packs_a = packs_a && jr == jc && (cuts_k || jc == part.first_panel);
            job.head = head.at(job.row, job.column);
            block.n = std::min(std::min(jr + panels_of_call, end_panel) * width, columns.size) - job.column;
            block.a_offset =
                kernel->form == GemmForm::depthwise ? job.column : part.group * groups.strides[lhs_tensor] + pc.start;
            block.ldc = buffers_sums ? block.n : rows.strides[result_tensor];
            auto* sums = reinterpret_cast<float*>(
                memory + (kernel->takes_side_work && jobs.turn() > 0 ? scratch.other_sums : scratch.sums));
            block.c = buffers_sums ? static_cast<void*>(sums + (cuts_k ? (jr - jc) * width * mc : 0))
                                   : c + (job.row * block.ldc + job.column) * c_size;
            block.packed_b =
                memory + scratch.packed_b + (kernel->pack_b != nullptr ? jobs.turn() * width * packed_bytes : 0);
            aim_prefetch(b, jc, end_panel, jr, pc, block);
            find_b(b, jr, pc, memory, stagings, block);
            share_prefetch(part, job.row, block);
            jobs.add(job);
          }
        }
      }
    }
    jobs.finish();
  }

  const void** find_table(const Frame& frame, const Part& part, std::byte* memory) const {
    auto* table = reinterpret_cast<const void**>(memory);
    if (part.packed_a != nullptr || part.has_table) return table;
    if (!kept_tables_.empty()) {
      table = &kept_tables_[part.first_row * taps.size()];
      const void* source = address<std::byte>(frame, lhs_tensor, {});
      if (std::exchange(kept_sources_[part.row_block], source) == source) return table;
    }
    fill_table(frame, part, table);
    return table;
  }

  // table[tap * part.rows + row] is where that tap of that row starts.
  void fill_table(const Frame& frame, const Part& part, const void** table) const {
    const auto* a = address<std::byte>(frame, lhs_tensor, part.matrix);
    const Loop& line = pixels.back();
    const int64_t step = line.strides[lhs_tensor] * a_size_;
    for (int64_t row = 0, count = 0; row < part.rows; row += count) {
      const int64_t first = part.first_row + row;
      count = std::min(part.rows - row, line.size - (first < line.size ? first : first % line.size));
      const Offsets start = offsets_at(pixels, first);
      const Offsets position = is_padded() ? advanced(start, part.matrix) : Offsets();
      for (size_t tap = 0; tap < taps.size(); ++tap) {
        const void** pointers = table + tap * part.rows + row;
        // The pixels inside the image are one run.
        int64_t begin = 0;
        int64_t end = count;
        for (size_t axis = 0; axis < edges().size(); ++axis) {
          const size_t coordinate = first_coordinate + axis;
          const int64_t at = edges()[axis].start + position[coordinate] + taps[tap][coordinate];
          const auto is_outside = [&](int64_t pixel) {
            return static_cast<uint64_t>(at + pixel * line.strides[coordinate]) >= edges()[axis].extent;
          };
          while (begin < end && is_outside(begin)) pointers[begin++] = padding_.data();
          while (begin < end && is_outside(end - 1)) pointers[--end] = padding_.data();
        }
        const int64_t offset = (start[lhs_tensor] + taps[tap][lhs_tensor]) * a_size_;
        fill_ramp_(pointers + begin, end - begin, a + (begin < end ? offset + begin * step : 0), step);
      }
    }
  }

  // Points `block` at B, which may first be copied or widened.
  void find_b(const std::byte* matrix, int64_t panel, const KBlock& pc, std::byte* memory, int64_t& stagings,
              GemmBlock& block) const {
    // A pipelined kernel is still reading the last buffer.
    const auto staged = [&] {
      return memory + scratch.staged_b + (kernel->pack_b != nullptr ? stagings % 2 * staged_bytes : 0);
    };
    if (copy_panel && !block.accumulates) {
      ++stagings;
      (*copy_panel)(matrix, panel, staged());
    }
    block.b = (copy_panel ? staged() : matrix + panel * panel_bytes) + pc.b_offset;
    if (!widens_b) return;
    ++stagings;
    gemm_.layout->widen_b(block, reinterpret_cast<float*>(staged()));
    block.b = staged();
  }

  // At the first block of B that is not in the cache yet, when the NC panels from `jc` to `end` are at `panel`.
  void aim_prefetch(const std::byte* matrix, int64_t jc, int64_t end, int64_t panel, const KBlock& pc,
                    GemmBlock& block) const {
    int64_t next = panel * panel_bytes + pc.b_offset + panel_bytes;
    if (kernel->panels > 1) {
      if (k_blocks.size() > 1) next += pc.b_bytes - panel_bytes;
    } else if (kernel->a != float32) {
      next += (nc - 1) * panel_bytes;
    } else if (panel + 1 == end) {
      next = &pc != &k_blocks.back() ? jc * panel_bytes + pc.b_offset + pc.b_bytes : end * panel_bytes;
    }
    block.prefetch = matrix + next;
    block.prefetch_bytes = gemm_.is_packed ? pc.b_bytes : 0;
  }

  // Those of the columns of the matrix at `b`, times the model's `own` if it has any. There is one for every K weights.
  const float* find_scales(const Frame& frame, const std::byte* b, const float* own, std::byte* memory) const {
    const auto* weights = frame.address<const float>({gemm_.contraction.places[rhs_tensor].storage});
    const float* scales = weights + gemm_.column_scales + (reinterpret_cast<const float*>(b) - weights) / total_k();
    if (own == nullptr) return scales;
    auto* both = reinterpret_cast<float*>(memory + scratch.scales);
    std::transform(own, own + columns.size, scales, both, std::multiplies());
    return both;
  }

  // Where several blocks of rows read one panel, each fetches its share of the next.
  static void share_prefetch(const Part& part, int64_t row, GemmBlock& block) {
    if (block.m == part.rows) return;
    const int64_t share = divide_up(block.prefetch_bytes, part.rows);
    block.prefetch += row * share;
    block.prefetch_bytes = block.m * share;
  }

  const Gemm& gemm_;
  decltype(Kernels::fill_ramp) fill_ramp_;
  int64_t a_size_;  // Of an element, as is the next.
  int64_t b_size_;
  Memory padding_;  // What a tap outside the image points at.
  int64_t items_;
  double cycles_;  // Of each, roughly.
  // The tables of all blocks of rows, if they last from run to run, and where A lay when each was filled. Only the
  // thread that has a block touches its entries.
  mutable std::vector<const void*> kept_tables_;
  mutable std::vector<const void*> kept_sources_;
};

std::string_view step_name(const GemmKernel& layout) {
  if (layout.form == GemmForm::depthwise) return "int8 depthwise";
  if (layout.a == float64) return "f64 gemm";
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
  Step step = make_step<GemmTask>(step_name(*gemm.layout), gemm.contraction.places, gemm);
  step.cut = gemm.is_packed ? Cut::bands : Cut::rows;
  return step;
}

}  // namespace weft::cpu
