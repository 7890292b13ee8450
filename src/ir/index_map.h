// Indexing maps: for each axis of a tensor, an affine function of loop indices.
//
// A matmul has the loops (m, n, k) and the maps (d0, d2) and (d2, d1). An image's row in a convolution is
// stride * output_row + dilation * filter_row.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/key.h"

namespace weft::ir {

struct Term {
  int loop = 0;
  int64_t coefficient = 1;
  bool operator==(const Term&) const = default;
  void add_to(Key& key) const { key.add(loop, coefficient); }
};

struct IndexExpr {
  std::vector<Term> terms{};  // Each loop at most once.
  Dim offset{};

  // The loop, if the expression is nothing else.
  std::optional<int> bare_loop() const;
  void add_to(Key& key) const { key.add(terms, offset); }
};

using IndexMap = std::vector<IndexExpr>;

inline IndexExpr loop(int index) { return {{{index, 1}}}; }
inline IndexExpr fixed_index(Dim index) { return {{}, index}; }
IndexExpr operator+(IndexExpr a, const IndexExpr& b);
IndexExpr operator*(IndexExpr a, int64_t factor);

// (d0, d1, ...)
IndexMap identity_map(int rank);
IndexMap loop_map(std::span<const int> loops);
// `map` with each loop i replaced by substitutes[i].
IndexMap compose(const IndexMap& map, const IndexMap& substitutes);
// The loop of each result, if the results are the loops 0 to rank - 1 in some order.
std::optional<std::vector<int>> as_permutation(const IndexMap& map, int rank);

// "(d0, 2*d1 + d2 + -1)"
std::string print(const IndexMap& map);

}  // namespace weft::ir
