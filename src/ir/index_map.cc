#include "ir/index_map.h"

#include <algorithm>

#include "base/format.h"

namespace weft::ir {

std::optional<int> IndexExpr::bare_loop() const {
  if (terms.size() != 1 || terms[0].coefficient != 1 || !same(offset, 0)) return std::nullopt;
  return terms[0].loop;
}

IndexExpr operator+(IndexExpr a, const IndexExpr& b) {
  for (const Term& term : b.terms) {
    const auto found = std::ranges::find(a.terms, term.loop, &Term::loop);
    if (found == a.terms.end()) {
      a.terms.push_back(term);
    } else {
      found->coefficient = (Dim(found->coefficient) + term.coefficient).force();
    }
  }
  std::erase_if(a.terms, [](const Term& term) { return term.coefficient == 0; });
  a.offset = a.offset + b.offset;
  return a;
}

IndexExpr operator*(IndexExpr a, int64_t factor) {
  if (factor == 0) return {};
  for (Term& term : a.terms) term.coefficient = (Dim(term.coefficient) * factor).force();
  a.offset = a.offset * factor;
  return a;
}

IndexMap identity_map(int rank) {
  IndexMap map;
  for (int axis = 0; axis < rank; ++axis) map.push_back(loop(axis));
  return map;
}

IndexMap loop_map(std::span<const int> loops) {
  IndexMap map;
  for (const int index : loops) map.push_back(loop(index));
  return map;
}

IndexMap compose(const IndexMap& map, const IndexMap& substitutes) {
  IndexMap result;
  for (const IndexExpr& expr : map) {
    IndexExpr sum = fixed_index(expr.offset);
    for (const Term& term : expr.terms) sum = std::move(sum) + substitutes[term.loop] * term.coefficient;
    result.push_back(std::move(sum));
  }
  return result;
}

std::optional<std::vector<int>> as_permutation(const IndexMap& map, int rank) {
  if (std::ssize(map) != rank) return std::nullopt;
  std::vector<int> loops;
  for (const IndexExpr& expr : map) {
    const std::optional<int> index = expr.bare_loop();
    if (!index || *index >= rank || std::ranges::count(loops, *index) > 0) return std::nullopt;
    loops.push_back(*index);
  }
  return loops;
}

std::string print(const IndexMap& map) {
  std::vector<std::string> results;
  for (const IndexExpr& expr : map) {
    std::vector<std::string> parts;
    parts.reserve(expr.terms.size() + 1);
    for (const auto [index, coefficient] : expr.terms) {
      parts.push_back(coefficient == 1 ? format("d{}", index) : format("{}*d{}", coefficient, index));
    }
    if (parts.empty() || !same(expr.offset, 0)) parts.push_back(symbol(expr.offset));
    results.push_back(join(parts, " + "));
  }
  return format("({})", join(results, ", "));
}

}  // namespace weft::ir
