// What a model may ask for. docs/security.md says what each limit counts, and what none of them bounds.
#pragma once

#include <cstdint>

namespace weft {

// Given when a model is loaded or built, and in force whenever it is compiled, run or saved. Past one, the Error is of
// the kind over_limit.
struct Limits {
  uint64_t rank = 8;                          // Of a tensor. It can only be lowered.
  uint64_t nesting = 64;                      // Of control flow and functions. 256 at most.
  uint64_t nodes = 1 << 20;                   // With functions and unrolled steps written out.
  uint64_t tensor_bytes = uint64_t{1} << 36;  // All that the model holds at once, for all its graphs and threads.
  uint64_t folded_bytes = uint64_t{1} << 32;  // Of constants that are computed from much smaller ones.
  uint64_t loop_steps = 1 << 21;              // Of all loops in one run.
};

}  // namespace weft
