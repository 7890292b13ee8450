#include "ops/normalization.h"

#include <algorithm>
#include <cmath>

#include "passes/matching.h"
#include "passes/raising.h"

namespace weft::passes {
namespace {

using ir::Combiner;
using ir::ScalarOp;
using ir::Value;

constexpr std::string_view before_a_jump = "a discontinuity follows, which would magnify another rounding";

// x, if `value` is x - max(x).
Value less_its_maximum(Value value) {
  const std::vector<Value> operands = operands_of(value, ScalarOp::sub);
  const bool matches =
      !operands.empty() && reduced_rows(repeated_along_rows(operands[1]), Combiner::max) == operands[0];
  return matches ? operands[0] : Value();
}

Value only_operand(Value value, ScalarOp op) {
  const std::vector<Value> operands = operands_of(value, op);
  return operands.empty() ? Value() : operands[0];
}

Value raise_to_softmax(Value value, const ir::Uses&) {
  if (value.type() != float32) return {};
  const ops::Softmax softmax{value.rank() - 1};
  if (const auto* given = value.as<ops::Softmax>(); given != nullptr && given->axis == softmax.axis) {
    const Value x = less_its_maximum(value.operand(0));
    return x ? ir::apply(softmax, {x}) : Value();
  }
  const std::vector<Value> quotient = operands_of(value, ScalarOp::div);
  const Value exponent = quotient.empty() ? Value() : only_operand(quotient[0], ScalarOp::exp);
  if (!exponent || reduced_rows(repeated_along_rows(quotient[1]), Combiner::sum) != quotient[0]) return {};
  const Value x = less_its_maximum(exponent);
  if (!x)
    return decline(value, "raise_softmax", "the maximum is not taken off, so it overflows where softmax does not");
  if (value.node().sensitivity == ir::Sensitivity::direct) return decline(value, "raise_softmax", before_a_jump);
  return ir::apply(softmax, {x});
}

// y, if `value` is 1 / sqrt(y) or y ^ -0.5.
Value under_inverse_root(Value value) {
  if (const auto [base, exponent] = with_number(value, ScalarOp::pow); exponent == -0.5) return base;
  const std::vector<ir::MapOperand> quotient = arguments_of(value, ScalarOp::div);
  return !quotient.empty() && number_of(quotient[0]) == 1 ? only_operand(quotient[1].value(), ScalarOp::sqrt) : Value();
}

bool is_square_of(Value value, Value x) {
  const auto [base, exponent] = with_number(value, ScalarOp::pow);
  return (base == x && exponent == 2) || operands_of(value, ScalarOp::mul) == std::vector{x, x};
}

// epsilon, if `value` is mean(x * x) + epsilon.
std::optional<double> epsilon_in(Value value, Value x) {
  auto [mean, epsilon] = with_number(value, ScalarOp::add);
  if (!mean || !x.shape().back().is_static()) return std::nullopt;
  const auto [sum, share] = with_factor(under_reshape(mean) ? mean.operand(0) : mean);
  const bool is_mean = std::abs(share * static_cast<double>(x.shape().back().example()) - 1) < 1e-7;
  return is_mean && is_square_of(reduced_rows(sum, Combiner::sum), x) ? std::optional(epsilon) : std::nullopt;
}

// The vector of which every row of `value` is a copy.
Value common_row(Value value) {
  const auto [source, map] = under_views(value);
  const int last = value.rank() - 1;
  ir::IndexMap only_last(value.rank());
  only_last[last] = ir::loop(0);
  for (const ir::IndexExpr& index : map) {
    if (std::ranges::any_of(index.terms, [&](ir::Term term) { return term.loop != last; })) return {};
  }
  return view(source, compose(map, only_last), {value.size(last)});
}

Value raise_to_rms_norm(Value value, const ir::Uses& uses) {
  if (value.type() != float32 || value.rank() == 0) return {};
  const int last = value.rank() - 1;
  const auto raised = [&](Value x, Value under_root) {
    const std::optional<double> epsilon = epsilon_in(under_root, x);
    if (!epsilon) return Value();
    if (value.node().sensitivity == ir::Sensitivity::direct) return decline(value, "raise_rms_norm", before_a_jump);
    return ir::apply(ops::RmsNorm{last, *epsilon}, {x});
  };
  if (const std::vector<Value> quotient = operands_of(value, ScalarOp::div); !quotient.empty())
    return raised(quotient[0], only_operand(repeated_along_rows(quotient[1]), ScalarOp::sqrt));
  const std::vector<Value> factors = operands_of(value, ScalarOp::mul);
  for (size_t side = 0; side < factors.size(); ++side) {
    const Value x = factors[side];
    if (const Value result = raised(x, under_inverse_root(repeated_along_rows(factors[1 - side])))) return result;
    const auto* norm = x.as<ops::RmsNorm>();
    if (norm == nullptr || norm->axis != last || x.operand(1) || !uses.is_single(x)) continue;
    if (const Value scale = common_row(factors[1 - side])) return ir::apply(*norm, {x.operand(0), scale});
  }
  return {};
}

}  // namespace

const ir::Rule raise_softmax{"raise_softmax", raise_to_softmax};
const ir::Rule raise_rms_norm{"raise_rms_norm", raise_to_rms_norm};

}  // namespace weft::passes
