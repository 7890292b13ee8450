// Building and printing affine expressions. The simplifications are those of MLIR that change what inference finds.
#include "formats/mlir/affine.h"

#include "base/error.h"

namespace weft::linalg {
namespace {

using Node = AffineExpr::Node;
using Kind = Node::Kind;

bool is_constant(const AffineExpr& expr) { return node(expr).kind == Kind::constant; }

AffineExpr combine(Kind kind, std::vector<AffineExpr> operands, int64_t number = 0) {
  Node made{kind, number, std::move(operands), {}, kind == Kind::add ? 0 : 1};
  for (const AffineExpr& operand : made.operands) {
    made.loops |= node(operand).loops;
    made.terms += node(operand).terms;
  }
  if (made.terms > max_terms) fail(ErrorKind::invalid_argument, "an expression has more than {} terms", max_terms);
  return ExprAccess::make(std::move(made));
}

int64_t checked(bool overflowed, const int64_t& result) {
  if (overflowed) fail(ErrorKind::invalid_argument, "a constant overflows 64 bits");
  return result;
}

int64_t sum(int64_t a, int64_t b) { return checked(__builtin_add_overflow(a, b, &a), a); }
int64_t product(int64_t a, int64_t b) { return checked(__builtin_mul_overflow(a, b, &a), a); }

bool equal(const AffineExpr& a, const AffineExpr& b) {
  return node(a).kind == node(b).kind && node(a).number == node(b).number &&
         std::equal(node(a).operands.begin(), node(a).operands.end(), node(b).operands.begin(), equal);
}

std::pair<AffineExpr, int64_t> without_factor(const AffineExpr& expr) {
  if (node(expr).kind != Kind::multiply) return {expr, 1};
  return {node(expr).operands[0], node(expr).number};
}

bool is_multiple(const AffineExpr& expr, int64_t divisor) {
  const Node& it = node(expr);
  if (it.kind == Kind::add) return is_multiple(it.operands[0], divisor) && is_multiple(it.operands[1], divisor);
  return divisor == 1 || ((it.kind == Kind::constant || it.kind == Kind::multiply) && it.number % divisor == 0);
}

int64_t divisor_of(const AffineExpr& expr) {
  if (!is_constant(expr) || node(expr).number <= 0) {
    fail(ErrorKind::invalid_argument, "a divisor must be a positive constant, but is {}", expr);
  }
  return node(expr).number;
}

AffineExpr divide(Kind kind, const AffineExpr& a, int64_t divisor) {
  const Node& it = node(a);
  if (it.kind == Kind::constant) {
    const int64_t rest = it.number % divisor;
    return it.number / divisor + (kind == Kind::ceil_div ? (rest > 0 ? 1 : 0) : (rest < 0 ? -1 : 0));
  }
  if (divisor == 1) return a;
  if (it.kind == Kind::multiply && is_multiple(a, divisor)) return it.operands[0] * (it.number / divisor);
  if (kind == Kind::floor_div && it.kind == Kind::add &&
      (is_multiple(it.operands[0], divisor) || is_multiple(it.operands[1], divisor))) {
    return divide(kind, it.operands[0], divisor) + divide(kind, it.operands[1], divisor);
  }
  return combine(kind, {a}, divisor);
}

std::string grouped(const AffineExpr& expr) {
  return node(expr).operands.empty() ? to_string(expr) : format("({})", expr);
}

}  // namespace

AffineExpr::AffineExpr(int64_t constant) : node_(std::make_shared<const Node>(Node{Kind::constant, constant})) {}

AffineExpr dim(int position) {
  if (position < 0 || position >= max_loops) {
    fail(ErrorKind::invalid_argument, "loop {} is not from 0 to {}", position, max_loops - 1);
  }
  return ExprAccess::make({Kind::loop, position, {}, LoopSet().set(position)});
}

// Constants move to the right, and like terms that meet are gathered.
AffineExpr operator+(const AffineExpr& a, const AffineExpr& b) {
  if (is_constant(a)) return is_constant(b) ? sum(node(a).number, node(b).number) : b + a;
  if (equal(b, 0)) return a;
  const auto [left, left_factor] = without_factor(a);
  const auto [right, right_factor] = without_factor(b);
  if (equal(left, right)) return left * sum(left_factor, right_factor);
  const std::vector<AffineExpr>& parts = node(a).operands;
  if (node(a).kind != Kind::add || !is_constant(parts[1])) return combine(Kind::add, {a, b});
  return is_constant(b) ? parts[0] + (parts[1] + b) : parts[0] + b + parts[1];
}

AffineExpr operator-(const AffineExpr& a) { return a * -1; }
AffineExpr operator-(const AffineExpr& a, const AffineExpr& b) { return a + -b; }

AffineExpr operator*(const AffineExpr& a, const AffineExpr& b) {
  if (is_constant(a)) return is_constant(b) ? product(node(a).number, node(b).number) : b * a;
  if (!is_constant(b)) fail(ErrorKind::invalid_argument, "the product of {} and {} is not affine", a, b);
  const auto [base, inner] = without_factor(a);
  const int64_t factor = product(inner, node(b).number);
  if (factor == 0) return 0;
  return factor == 1 ? base : combine(Kind::multiply, {base}, factor);
}

AffineExpr floor_div(const AffineExpr& a, const AffineExpr& b) { return divide(Kind::floor_div, a, divisor_of(b)); }
AffineExpr ceil_div(const AffineExpr& a, const AffineExpr& b) { return divide(Kind::ceil_div, a, divisor_of(b)); }

AffineExpr mod(const AffineExpr& a, const AffineExpr& b) {
  const int64_t divisor = divisor_of(b);
  const Node& it = node(a);
  if (it.kind == Kind::constant) return it.number % divisor + (it.number % divisor < 0 ? divisor : 0);
  if (is_multiple(a, divisor)) return 0;
  if (it.kind == Kind::add && is_multiple(it.operands[0], divisor)) return mod(it.operands[1], b);
  if (it.kind == Kind::add && is_multiple(it.operands[1], divisor)) return mod(it.operands[0], b);
  return combine(Kind::mod, {a}, divisor);
}

std::string to_string(const AffineExpr& expr) {
  const auto& [kind, number, operands, loops, terms] = node(expr);
  if (operands.empty()) return format("{}{}", kind == Kind::loop ? "d" : "", number);
  if (kind == Kind::add) {
    return format("{} + {}", operands[0],
                  node(operands[1]).kind == kind ? grouped(operands[1]) : to_string(operands[1]));
  }
  const char* division = kind == Kind::floor_div ? "floordiv" : (kind == Kind::ceil_div ? "ceildiv" : "mod");
  return format("{} {} {}", grouped(operands[0]), kind == Kind::multiply ? "*" : division, number);
}

std::string to_string(const AffineMap& map) {
  std::vector<AffineExpr> loops;
  for (int position = 0; position < map.loop_count; ++position) loops.push_back(dim(position));
  return format("affine_map<({}) -> ({})>", join(loops, ", "), join(map.results, ", "));
}

}  // namespace weft::linalg
