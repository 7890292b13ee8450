// A sequence of tensors: a node that nothing but importers ever reads.
//
// As far as it can be, it is taken apart while tracing, and leaves nothing in the graph. Its first tensors may instead
// be in a list, which exists in the run. That is how it comes out of a loop, or out of a split into a dynamic number of
// parts.
#pragma once

#include <vector>

#include "base/error.h"
#include "ir/graph.h"
#include "ir/tape.h"
#include "ops/host/lists.h"

namespace weft::onnx {

// Of one that is taken apart. Also the most steps for which a loop over sequences is unrolled.
inline constexpr int64_t max_sequence_length = 4096;

// Forces the length, and throws if it is beyond the limit.
int64_t checked_length(ir::Dim length);

struct Sequence {
  DataType type = float32;  // Of `tensors`.
  std::vector<ir::Value> tensors{};
  ops::host::List start{};  // What comes before them, unless it is absent.

  static Sequence of(ir::Value sequence);
  ir::Value add_to(ir::Graph& graph) const;

  ir::Dim length() const { return (start.bytes ? start.length() : 0) + std::ssize(tensors); }
  ops::host::List as_list(ir::Graph& graph) const { return extended(graph, start, tensors); }
  // The same without a list, at the price of a guard on its length.
  Sequence taken_apart() const;
};

bool is_sequence(ir::Value value);

}  // namespace weft::onnx
