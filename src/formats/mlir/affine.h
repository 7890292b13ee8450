// What lies behind linalg::AffineExpr. MLIR's inference reads the form of an expression and not its value, so this is a
// tree, where the IR's own maps are sums of terms.
#pragma once

#include <bitset>
#include <span>
#include <string>

#include "weft/linalg.h"

namespace weft::linalg {

using LoopSet = std::bitset<max_loops>;

// Of an expression's tree. Everything that walks one recurses.
inline constexpr int max_terms = 256;

struct AffineExpr::Node {
  enum class Kind { constant, loop, add, multiply, floor_div, ceil_div, mod };

  Kind kind = Kind::constant;
  int64_t number = 0;                  // The constant, the loop, the factor or the divisor.
  std::vector<AffineExpr> operands{};  // Two of a sum, and one of a product or a division.
  LoopSet loops{};                     // Those that it mentions.
  int terms = 1;
};

struct ExprAccess {
  static const AffineExpr::Node& node(const AffineExpr& expr) { return *expr.node_; }
  static AffineExpr make(AffineExpr::Node node) {
    return AffineExpr(std::make_shared<const AffineExpr::Node>(std::move(node)));
  }
};

inline const AffineExpr::Node& node(const AffineExpr& expr) { return ExprAccess::node(expr); }

// For the callers that have only text. An error says which of the list is at fault.
std::vector<AffineMap> parse_maps(std::span<const std::string> texts);
std::vector<IteratorType> parse_iterator_types(std::span<const std::string> texts);

}  // namespace weft::linalg
