// Running an ElementProgram on blocks of a nest, for maps and reductions.
#pragma once

#include <bitset>

#include "backends/cpu/steps/element_program.h"
#include "backends/cpu/steps/step.h"
#include "base/memory.h"

namespace weft::cpu {

// The nest's first tensor is the step's result, and the others are the program's operands.
class Evaluator {
 public:
  // Elements in a block, chosen so that a few blocks fit the first-level cache.
  static constexpr int64_t capacity = 2048;
  static constexpr size_t buffer_bytes = 8 * capacity;

  Evaluator(const Binder& binder, std::span<const Place> places, std::shared_ptr<const ElementProgram> program);

  const ElementProgram& program() const { return *program_; }
  // Whether blocks with these loops need no buffer for their operands or between calls, and so may be of any size.
  bool is_unbuffered(const Loop& columns) const;
  size_t scratch_bytes() const;

  // One thread's use of the evaluator, on blocks that all have the same strides.
  class Pass {
   public:
    Pass(const Evaluator& evaluator, const Frame& frame, const Loop& rows, const Loop& columns, std::byte* scratch);

    // The results, row after row. They are at `destination`, unless they could be found in an operand.
    const std::byte* evaluate(const Block& block, std::byte* destination);
    // Puts them in their place in `result`. `spare` has `buffer_bytes`.
    void store(const Block& block, const Origin& result, std::byte* spare);
    // Each block of this operand is from now on `elements`, row after row.
    void supply(int operand, Stream elements);

   private:
    struct Loaded {
      int64_t offset;
      int64_t rows;
      int64_t columns;
      bool operator==(const Loaded&) const = default;
    };

    Stream load(int operand, const Block& block);
    std::byte* buffer(size_t number) const { return buffers_ + number * buffer_bytes; }

    const Evaluator& evaluator_;
    const Frame& frame_;
    const Offsets& row_strides_;
    const Offsets& column_strides_;
    std::byte* buffers_;
    Stream* slots_;
    std::bitset<max_nest_tensors> is_supplied_;
    std::array<Loaded, max_nest_tensors> loaded_{};  // What each operand's buffer holds.
  };

 private:
  size_t buffer_count() const { return operands_.size() + program_->buffers; }

  const Kernels& kernels_;
  std::shared_ptr<const ElementProgram> program_;
  CopyKernel copy_;  // Of results.
  std::vector<Origin> operands_;
  Memory uniforms_;
};

// Whether a tensor's part of a block is one run in memory.
inline bool is_contiguous(const Block& block, int64_t row_stride, int64_t column_stride) {
  return (block.columns == 1 || column_stride == 1) && (block.rows == 1 || row_stride == block.columns);
}

}  // namespace weft::cpu
