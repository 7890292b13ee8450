// Running a gemm's kernel on one block after another, each with the packing before it and the epilogue's tail after it.
//
// A matrix unit would stand idle while the vector units do those. So its jobs run one behind, and between its
// instructions go small pieces of the neighbours' work:
//
//   matrix unit     multiply 1          multiply 2          multiply 3
//   vector units    tail 0, pack 2      tail 1, pack 3      tail 2, pack 4
#pragma once

#include <algorithm>
#include <optional>

#include "backends/cpu/kernels/gemm/kernel.h"
#include "backends/cpu/steps/epilogue.h"

namespace weft::cpu {

struct GemmJob {
  GemmBlock block;
  EpilogueHead head;
  int64_t row = 0;
  int64_t column = 0;
  bool packs_a = false;
  bool is_last = false;  // Along K.
};

class GemmJobs {
 public:
  // `tail` may be null.
  GemmJobs(const GemmKernel& kernel, int64_t packed_bytes, BoundEpilogue::Pass* tail)
      : kernel_(kernel), packed_bytes_(packed_bytes), tail_(tail) {}

  // Jobs that run one behind take turns at two buffers. This is the next one's: 0 or 1.
  int64_t turn() const { return turn_; }

  void add(GemmJob& job) {
    if (kernel_.pack_b == nullptr && !kernel_.takes_side_work) return run(job);
    if (pending_) {
      kernel_.takes_side_work ? run_with_side_work(*pending_, &job) : run(*pending_, &job.block);
    } else {
      kernel_.takes_side_work ? kernel_.pack_a(job.block) : kernel_.pack_b(job.block);
    }
    pending_ = job;
    turn_ ^= 1;
  }

  void finish() {
    if (!pending_) return;
    if (!kernel_.takes_side_work) return run(*pending_);
    run_with_side_work(*pending_, nullptr);
    apply_tail(*pending_, 0, pending_->block.m);
  }

 private:
  void apply_tail(const GemmJob& job, int64_t top, int64_t rows) const {
    if (tail_ == nullptr || !job.is_last) return;
    tail_->apply(static_cast<const float*>(job.block.c) + top * job.block.ldc, job.block.ldc, job.row + top, job.column,
                 rows, job.block.n);
  }

  void run(GemmJob& job, const GemmBlock* next = nullptr) const {
    job.block.head = job.is_last ? &job.head : nullptr;
    job.block.next = next;
    if (job.packs_a) kernel_.pack_a(job.block);
    kernel_.run(job.block);
    apply_tail(job, 0, job.block.m);
  }

  void run_with_side_work(GemmJob& job, const GemmJob* next) {
    constexpr int64_t tail_rows = 8;     // About as long as one step of the unit.
    constexpr int64_t packed_rows = 16;  // One tile.
    int64_t finished = 0;
    int64_t packed = 0;
    const auto do_piece = [&] {
      if (multiplied_ && finished < multiplied_->block.m) {
        apply_tail(*multiplied_, finished, std::min(tail_rows, multiplied_->block.m - finished));
        finished += tail_rows;
        return true;
      }
      if (next == nullptr || !next->packs_a || packed >= next->block.m) return false;
      GemmBlock rows = next->block;
      rows.m = std::min(packed_rows, rows.m - packed);
      rows.a += packed;
      rows.packed_a += packed * packed_bytes_;
      kernel_.pack_a(rows);
      packed += packed_rows;
      return true;
    };
    const FunctionRef<bool()> side_work(do_piece);
    GemmBlock block = job.block;
    block.side_work = &side_work;
    kernel_.run(block);
    while (do_piece()) {
    }
    multiplied_ = job;
  }

  const GemmKernel& kernel_;
  int64_t packed_bytes_;  // Of a row of A.
  BoundEpilogue::Pass* tail_;
  std::optional<GemmJob> pending_;
  std::optional<GemmJob> multiplied_;  // Its tail is still to come.
  int64_t turn_ = 0;
};

}  // namespace weft::cpu
