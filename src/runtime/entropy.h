// What a model that draws random numbers is given for each run. ir::Source says what it means.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "weft/descriptor.h"

namespace weft::runtime {

using Entropy = std::array<uint64_t, 2>;

const OperandDescriptor& entropy_descriptor();

// Safe to call from any number of threads, none of which waits for another.
class EntropySource {
 public:
  EntropySource();

  Entropy next() {
    const uint64_t number = runs_.fetch_add(1, std::memory_order_relaxed);
    return {number, start_ + number};
  }

 private:
  std::atomic<uint64_t> runs_{0};
  uint64_t start_;
};

}  // namespace weft::runtime
