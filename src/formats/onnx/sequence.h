// A sequence of tensors, which exists only while a trace is made: a node that nothing but importers ever reads.
#pragma once

#include <vector>

#include "base/error.h"
#include "ir/graph.h"
#include "ir/tape.h"

namespace weft::onnx {

// Also the most steps for which a loop over sequences is unrolled.
inline constexpr int64_t max_sequence_length = 4096;

// Forces the length, and throws if it is beyond the limit.
int64_t checked_length(ir::Dim length);

ir::Value make_sequence(ir::Graph& graph, DataType type, std::vector<ir::Value> tensors);
bool is_sequence(ir::Value value);
inline const std::vector<ir::Value>& tensors_of(ir::Value sequence) { return sequence.node().operands; }

// A count that follows from a made-up size does not show that the model is unsupported.
inline ErrorKind kind_of_excess(ir::Dim count) {
  return ir::Tape::is_provisional(count) ? ErrorKind::invalid_state : ErrorKind::unsupported;
}

}  // namespace weft::onnx
