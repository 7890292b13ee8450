// A graph that keeps state from one run to the next, such as a language model's KV cache.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "weft/graph.h"
#include "weft/stream_options.h"

namespace weft {

// Run it as any Graph. Its inputs() and outputs() are those that it does not carry. State starts as zeros, and a cache
// starts empty. A run that fails or is cancelled leaves the state as it was.
//
// Copies are handles to the same stream, whose callers take turns. Streams of one graph share its weights and their
// compiled code, and may run at the same time.
class WEFT_API Stream : public Graph {
 public:
  Stream() = default;
  explicit Stream(const Graph& graph, const StreamOptions& options = {});

  // How many positions its caches hold.
  int64_t length() const;
  // Forgets all state, and frees its memory.
  void reset();
  // Keeps only the first positions of each cache. Recurrent state cannot be cut back.
  void truncate(int64_t length);
  // Entry i of the batch becomes what entry indices[i] was, as beam search needs. The batch may change its size.
  void reorder(std::span<const int64_t> indices);

  // A readable copy of what a carried input will be in the next run, in the input's own type.
  Tensor state(std::string_view input) const;
  // Copies a readable tensor into a carried input.
  void set_state(std::string_view input, const Tensor& value);
};

}  // namespace weft
