// A sequence of tensors, which exists only while a trace is made: a node that nothing but importers ever reads.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace weft::onnx {

// Also the most steps for which a loop over sequences is unrolled.
inline constexpr int64_t max_sequence_length = 4096;

void check_sequence_length(int64_t length);

ir::Value make_sequence(ir::Graph& graph, DataType type, std::vector<ir::Value> tensors);
bool is_sequence(ir::Value value);
inline const std::vector<ir::Value>& tensors_of(ir::Value sequence) { return sequence.node().operands; }

}  // namespace weft::onnx
