// Which values can be computed where a concat wants them, so that it has nothing to copy.
//
//   concat(a, b)                             a and b are parts of it
//   concat(a, b), concat(a, b, c)            so is the first concat of the second, as in a dense block
//   concat(x[:4], x[4:], b)                  x is one part, as after a split
#pragma once

#include <span>
#include <unordered_map>

#include "ir/graph.h"

namespace weft::cpu {

struct ConcatPart {
  ir::Value whole;
  int axis = 0;
  int64_t start = 0;
  bool is_large = false;  // Enough to choose the layout of the whole, or that has only one.
};

// A value is a part of one concat at most. Sizes along the axis are static, so a KV cache that grows has no parts,
// whose steps would have to be bound again for each token.
std::unordered_map<ir::Value, ConcatPart> find_concat_parts(std::span<const ir::Node* const> nodes);

}  // namespace weft::cpu
