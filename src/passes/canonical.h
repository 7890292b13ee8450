// The canonical form of a graph: one spelling of each movement, which is views and reshapes, and no work done twice.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"
#include "ir/primitives.h"
#include "ir/rewrite.h"

namespace weft::passes {

// Joins movements, so that the passes after it meet one spelling of each:
//
//   view(view(x)) -> view(x)
//   reshape(reshape(x)) -> reshape(x)
//   view(unsqueeze(x)) -> view(x), and so for any reshape that only adds or drops axes of size 1, on either side
//
// Padding stays apart. So do a transpose and a reshape of data, since an engine carries layouts and epilogues across
// each of those, but not across any view.
extern const ir::Rule canonicalize;

// Brings a model's own padding up to the window that can read through it, so that it is never written:
//
//   unsqueeze(pad(x)) -> pad(unsqueeze(x)), and so for a transpose
extern const ir::Rule delay_padding;

// The map of a view without padding, or of a reshape that only adds or drops axes of size 1.
std::optional<ir::IndexMap> map_of_movement(ir::Value value);

// What a value is made from by movement alone: for pad(reshape(x)), {x, {reshape(x), pad(reshape(x))}}.
struct Moved {
  ir::Value source;
  std::vector<ir::Value> steps{};

  bool pads() const;
};
Moved trace_movement(ir::Value value);

// For each value of a schedule, the first that equals it, unless that is itself.
ir::ValueTable<ir::Value> find_equal_values(std::span<const ir::Node* const> nodes);

// Merges equal contractions, reductions and other costly nodes, with what follows them alike:
//
//   relu(conv(pad(x), w)) + relu(conv(pad(x), w)) -> y + y
//
// Other equal maps and views stay apart, since each can be fused into its one reader for less than it would cost to
// store. So do nodes of different sensitivity. Equal constants are shared already, by the cache that holds them.
void merge_common_subexpressions(ir::Graph& graph);
// The same, and equal maps too, such as the positions that each layer computes. Once fused, they are stored anyway.
void merge_fused_maps(ir::Graph& graph);

}  // namespace weft::passes
