#include "ops/attention.h"
#include "passes/matching.h"
#include "passes/raising.h"

namespace weft::passes {
namespace {

using ir::ScalarOp;
using ir::Value;

struct Pairs {
  Value first;
  Value second;
  bool interleaved;
};

// The two tensors that `value` joins along its last axis: end to end, or stacked on a new axis and flattened.
std::optional<Pairs> joined_pairs(Value value) {
  const bool interleaved = value.as<ir::Reshape>() != nullptr;
  const Value joined = interleaved ? value.operand(0) : value;
  const auto* concat = joined.as<ir::Concat>();
  if (concat == nullptr || concat->axis != joined.rank() - 1 || joined.node().operands.size() != 2 ||
      !same(joined.operand(0).shape(), joined.operand(1).shape())) {
    return std::nullopt;
  }
  if (!interleaved) return Pairs{joined.operand(0), joined.operand(1), false};
  ir::Shape shape(joined.shape().begin(), joined.shape().end() - 1);
  if (shape.empty() || !same(joined.shape().back(), 2)) return std::nullopt;
  const auto unstacked = [&](Value part) {
    return under_reshape(part) && same(part.operand(0).shape(), shape) ? part.operand(0) : reshape(part, shape);
  };
  const Pairs pairs{unstacked(joined.operand(0)), unstacked(joined.operand(1)), true};
  shape.back() = 2 * shape.back();
  return same(shape, value.shape()) ? std::optional(pairs) : std::nullopt;
}

// The tensor that joining them would give, if they are both parts of it.
Value rejoined(const Pairs& pairs) {
  const int last = pairs.first.rank() - 1;
  const int64_t step = pairs.interleaved ? 2 : 1;
  Viewed whole = under_views(pairs.first);
  for (ir::IndexExpr& index : whole.map) {
    for (ir::Term& term : index.terms) {
      if (term.loop != last) continue;
      if (term.coefficient % step != 0) return {};
      term.coefficient /= step;
    }
  }
  ir::Shape shape = pairs.first.shape();
  ir::IndexMap seconds = ir::identity_map(last + 1);
  seconds[last] = ir::loop(last) * step + ir::fixed_index(pairs.interleaved ? 1 : shape[last]);
  if (Viewed{whole.source, compose(whole.map, seconds)} != under_views(pairs.second)) return {};
  shape[last] = 2 * shape[last];
  return view(whole.source, whole.map, shape);
}

// The two operands of a sum or a product, in both orders.
std::vector<std::pair<Value, Value>> either_way(Value value, ScalarOp op) {
  const std::vector<Value> operands = operands_of(value, op);
  if (operands.empty()) return {};
  return {{operands[0], operands[1]}, {operands[1], operands[0]}};
}

// c, if `value` is x * c.
Value factor_beside(Value value, Value x) {
  for (const auto& [factor, other] : either_way(value, ScalarOp::mul)) {
    if (under_views(factor) == under_views(x)) return other;
  }
  return {};
}

Value raise_rotate_half(Value value) {
  for (const auto& [kept, swapped] : either_way(value, ScalarOp::add)) {
    for (const auto& [rotated, sines] : either_way(swapped, ScalarOp::mul)) {
      const std::optional<Pairs> pairs = joined_pairs(rotated);
      const std::vector<Value> negated = operands_of(pairs ? pairs->first : Value(), ScalarOp::neg);
      const Value z = negated.empty() ? Value() : rejoined({pairs->second, negated[0], pairs->interleaved});
      if (const Value cosines = z ? factor_beside(kept, z) : Value())
        return ir::apply(ops::Rope{pairs->interleaved, true}, {z, cosines, sines});
    }
  }
  return {};
}

Value raise_joined_halves(Value value) {
  const std::optional<Pairs> pairs = joined_pairs(value);
  const std::vector<Value> difference = operands_of(pairs ? pairs->first : Value(), ScalarOp::sub);
  if (difference.empty()) return {};
  const auto is_product = [](Value product, Value a, Value b) {
    const Value found = factor_beside(product, a);
    return found && under_views(found) == under_views(b);
  };
  for (const auto& [x, cosines] : either_way(difference[0], ScalarOp::mul)) {
    for (const auto& [y, sines] : either_way(difference[1], ScalarOp::mul)) {
      for (const auto& [left, right] : either_way(pairs->second, ScalarOp::add)) {
        if (!is_product(left, y, cosines) || !is_product(right, x, sines)) continue;
        if (const Value z = rejoined({x, y, pairs->interleaved}))
          return ir::apply(ops::Rope{pairs->interleaved}, {z, cosines, sines});
      }
    }
  }
  return {};
}

Value raise_to_rope(Value value, const ir::Uses&) {
  if (value.type() != float32) return {};
  return value.as<ir::Map>() != nullptr ? raise_rotate_half(value) : raise_joined_halves(value);
}

}  // namespace

const ir::Rule raise_rope{"raise_rope", raise_to_rope};

}  // namespace weft::passes
