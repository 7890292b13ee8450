// Moving elements between any two layouts.
#pragma once

#include "backends/cpu/steps/step.h"

namespace weft::cpu {

Step copy_step(const Place& to, const Place& from);

// Copies over a nest whose first tensor is the target and second the source, on the calling thread.
class Copier {
 public:
  Copier(const Kernels& kernels, const Nest& nest, int64_t element_size);

  int64_t blocks() const { return count_; }
  int64_t block_bytes() const;
  void copy_blocks(std::byte* to, const std::byte* from, int64_t begin, int64_t end) const;
  void operator()(void* to, const void* from) const {
    copy_blocks(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), 0, count_);
  }

 private:
  CopyKernel kernel_;
  Blocks blocks_;
  int64_t count_;
  int64_t element_size_;
};

}  // namespace weft::cpu
