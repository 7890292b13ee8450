// A sequence of tensors, which exists only while a trace is made: a node that nothing but importers ever reads.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace weft::onnx {

// Also the most steps for which a loop over sequences is unrolled.
inline constexpr int64_t max_sequence_length = 4096;

// Forces the length, and throws if it is beyond the limit.
int64_t checked_length(ir::Dim length);

ir::Value make_sequence(ir::Graph& graph, DataType type, std::vector<ir::Value> tensors);
bool is_sequence(ir::Value value);
inline const std::vector<ir::Value>& tensors_of(ir::Value sequence) { return sequence.node().operands; }

}  // namespace weft::onnx
