#include "passes/attention.h"

#include <algorithm>

#include "ir/loop_roles.h"
#include "ops/attention.h"
#include "ops/lowering.h"
#include "ops/normalization.h"
#include "passes/canonical.h"
#include "passes/maps.h"
#include "passes/matching.h"

namespace weft::passes {
namespace {

using ir::Dim;
using ir::ScalarOp;
using ir::Shape;
using ir::Value;

// An attention has a handful on each side of its softmax. Without a bound, many matmuls might each follow one long
// chain.
constexpr int most_links = 48;

// A contraction of float32 over one loop, without windows.
const ir::Contract* as_matmul(Value value) {
  const auto* contract = value.as<ir::Contract>();
  if (contract == nullptr || contract->types || value.type() != float32) return nullptr;
  const auto is_plain = [](const ir::IndexMap& map) {
    return std::ranges::all_of(map, [&](const ir::IndexExpr& index) {
      return index.bare_loop() && std::ranges::count(map, index.bare_loop(), &ir::IndexExpr::bare_loop) == 1;
    });
  };
  const bool sums_one_loop = contract->loops.count() == contract->loops.rank + 1;
  return sums_one_loop && is_plain(contract->lhs) && is_plain(contract->rhs) ? contract : nullptr;
}

const ir::IndexMap& map_of(const ir::Contract& contract, int side) { return side == 0 ? contract.lhs : contract.rhs; }

// An operand of a matmul with an axis for each of `loops`, which must include all that it has.
Value over_loops(Value matmul, int side, const std::vector<int>& loops) {
  const ir::Contract& contract = *matmul.as<ir::Contract>();
  ir::IndexMap axes(contract.loops.count());
  Shape shape;
  for (const int loop : loops) {
    axes[loop] = ir::loop(static_cast<int>(shape.size()));
    shape.push_back(contract.loops.sizes[loop]);
  }
  return view(matmul.operand(side), compose(map_of(contract, side), axes), shape);
}

// The operand of a reshape that keeps the last `count` axes.
Value under_regrouping(Value value, int count) {
  const Value inner = under_reshape(value);
  const auto last_sizes = [&](Value x) { return Shape(x.shape().end() - count, x.shape().end()); };
  return inner && inner.rank() >= count && same(last_sizes(inner), last_sizes(value)) ? inner : Value();
}

Value under_float_cast(Value value) {
  const Value inner = under_cast(value);
  return inner && is_float(inner.type()) && is_float(value.type()) ? inner : Value();
}

Value without(Value (*layer)(Value), Value value) {
  for (int depth = 0; depth < most_links && layer(value); ++depth) value = layer(value);
  return value;
}

// w, if `value` is where(isnan(w), 0, w).
Value under_nan_guard(Value value) {
  const std::vector<ir::MapOperand> choice = arguments_of(value, ScalarOp::select);
  if (choice.empty() || !choice[0].value() || number_of(choice[1]) != 0 || !choice[2].value()) return {};
  const std::vector<Value> compared = operands_of(without(under_cast, choice[0].value()), ScalarOp::not_equal);
  const auto is_w = [&](Value x) {
    return without(under_float_cast, x) == without(under_float_cast, choice[2].value());
  };
  return !compared.empty() && std::ranges::all_of(compared, is_w) ? choice[2].value() : Value();
}

// 0 or 1, if `value` is its operand without the first or the last element of each row.
std::optional<int> dropped_end(Value value) {
  const Value inner = value.operand(0);
  const int last = value.rank() - 1;
  if (value.as<ir::View>() == nullptr || inner.rank() != value.rank()) return std::nullopt;
  for (const int end : {0, 1}) {
    if (!same(inner.size(last) - 1, value.size(last)) && !same(inner.size(last), value.size(last) + 1)) break;
    const Value expected = slice(inner, last, 1 - end, value.size(last));
    if (same(expected.shape(), value.shape()) && under_views(expected) == under_views(value)) return end;
  }
  return std::nullopt;
}

// What lies between a softmax and the matmul with the values.
struct Weights {
  Value softmax{};
  bool is_guarded = false;
  bool is_rounded = false;
  std::optional<int> sink_end{};
  std::string_view obstacle{};
};

Weights trace_weights(Value value, const ir::Uses& uses) {
  Weights found;
  for (int link = 0; link < most_links && value && value.rank() >= 1; ++link) {
    // The guard itself reads them twice.
    if (!found.is_guarded && !uses.is_single(value)) found.obstacle = "the weights have another reader";
    if (const auto* softmax = value.as<ops::Softmax>(); softmax != nullptr && softmax->axis == value.rank() - 1) {
      found.softmax = value;
      return found;
    }
    Value inner;
    if (inner = under_float_cast(value); inner) {
      found.is_rounded = true;
    } else if (inner = under_nan_guard(value); inner) {
      found.is_guarded = true;
    } else if (const std::optional<int> end = found.sink_end ? std::nullopt : dropped_end(value)) {
      found.sink_end = end;
      inner = value.operand(0);
    } else if (value.as<ir::Map>() != nullptr) {
      found.obstacle = "the weights are changed after the softmax";
      inner = value.operand(0);
    } else {
      inner = under_regrouping(value, 1);
    }
    value = inner;
  }
  return {};
}

// The side of a matmul that has a row for each column of the result, and nothing for its rows.
std::optional<int> side_of_keys(Value scores) {
  const ir::Contract* contract = scores.rank() >= 2 ? as_matmul(scores) : nullptr;
  const int last = scores.rank() - 1;
  for (int side = 1; side >= 0 && contract != nullptr; --side) {
    if (!mentions(map_of(*contract, side), last - 1) && !mentions(map_of(*contract, 1 - side), last)) return side;
  }
  return std::nullopt;
}

// Lists the values from a matmul to `value`, each a map or a reshape of the one before.
bool trace_scores(Value value, std::vector<Value>& chain, int& budget) {
  if (--budget < 0 || !is_float(value.type())) return false;
  const auto leads_on = [&](Value operand) { return operand && trace_scores(operand, chain, budget); };
  const auto* map = value.as<ir::Map>();
  const bool has_only_operands =
      map != nullptr && !map->expression.contains(ScalarOp::index) && !map->expression.contains(ScalarOp::size);
  const bool is_found = side_of_keys(value) || leads_on(under_regrouping(value, 1)) ||
                        (has_only_operands && std::ranges::any_of(value.node().operands, leads_on));
  if (is_found) chain.push_back(value);
  return is_found;
}

// How many heads of scores of the shape `heads` are the rows of one matrix when they have the shape `matrices`.
std::optional<int64_t> heads_per_matrix(const Shape& heads, const Shape& matrices) {
  if (heads.size() < 2) return std::nullopt;
  const Dim rows = heads.end()[-2];
  if (same(rows, matrices.end()[-2])) return 1;
  constexpr int64_t largest_group = 256;
  const int64_t count = heads.size() > 2 && heads.end()[-3].is_static() ? heads.end()[-3].example() : 0;
  for (int64_t group = 2; group <= std::min(count, largest_group); ++group) {
    if (count % group == 0 && same(rows * group, matrices.end()[-2])) return group;
  }
  return std::nullopt;
}

// `source`, moved as the source of `moved` is.
Value moved_like(Value source, const Moved& moved) {
  for (const Value step : moved.steps) {
    const auto* map = step.as<ir::View>();
    source = map != nullptr ? view(source, map->map, map->shape) : reshape(source, step.shape());
  }
  return source;
}

// The same numbers, or with a `scale` to collect it the same but for a factor, without the casts and factors that lie
// among their movements. A cast to a narrow float goes only if they were that type before.
Value as_stored(Value value, double* scale, int depth = most_links) {
  const Moved moved = trace_movement(value);
  if (depth == 0 || moved.pads()) return value;
  const auto [scaled, factor] = scale != nullptr ? with_factor(moved.source) : WithNumber();
  const Value inner = scaled ? scaled : under_float_cast(moved.source);
  if (!inner || (inner.type() != float32 && !is_narrow_float(inner.type()))) return value;
  double inner_scale = scaled ? factor : 1;
  const Value stored = as_stored(inner, scale != nullptr ? &inner_scale : nullptr, depth - 1);
  if (value.type() != float32 && stored.type() != value.type()) return value;
  if (scale != nullptr) *scale *= inner_scale;
  return moved_like(stored, moved);
}

// The queries, the keys or the values, with what would copy them taken off.
class Matrices {
 public:
  // Factors are taken off only if there is a `scale` to collect them.
  Matrices(Value value, double* scale) : value_(value) {
    for (int link = 0; link < most_links; ++link) {
      const auto [scaled, factor] = scale != nullptr && value_.type() == float32 ? with_factor(value_) : WithNumber();
      if (scaled) {
        *scale *= factor;
        value_ = scaled;
      } else if (const Value inner = under_regrouping(value_, 2)) {
        value_ = inner;
      } else if (value_.as<ir::View>() != nullptr && under_regrouping(turned_view(), 2)) {
        value_ = value_.operand(0);
        is_transposed_ = !is_transposed_;
      } else if (value_.type() == float32 && under_cast(value_) && is_narrow_float(value_.operand(0).type())) {
        value_ = value_.operand(0);
      } else {
        break;
      }
    }
  }

  // With the leading axes of `shape`, and a head for each `group` of its heads, or for more if it repeats them.
  Value shared(const Shape& shape, int64_t group) {
    Shape leading(shape.begin(), shape.end() - 2);
    int axis = value_.rank() - 3;
    while (axis >= 0 && same(value_.size(axis), 1)) --axis;
    const bool repeats = !leading.empty() && axis >= 0 && value_.size(axis).is_static() &&
                         value_.size(axis).example() > 0 && !mentions(under_views(value_).map, axis);
    if (repeats && (leading.back() % (group * value_.size(axis)) == 0).is_certain()) {
      group *= value_.size(axis).example();
      const auto [source, map] = under_views(value_);
      value_ = view(source, map, ops::splice(value_.shape(), axis, 1, {1}));
    }
    if (group > 1) leading.back() = leading.back() / group;
    const int rows = value_.rank() - (is_transposed_ ? 1 : 2);
    leading.insert(leading.end(), {value_.size(rows), value_.size(is_transposed_ ? rows - 1 : rows + 1)});
    return reshaped(leading);
  }

  Value reshaped(const Shape& shape) const { return reshape(is_transposed_ ? turned(value_) : value_, shape); }

 private:
  static Value turned(Value matrices) {
    std::vector<int> order = ops::axis_range(0, matrices.rank());
    std::swap(order.end()[-1], order.end()[-2]);
    return transpose(matrices, order);
  }

  // The view that `value_` is, transposed, as one node over the same operand.
  Value turned_view() const {
    const auto& [map, shape, padding] = *value_.as<ir::View>();
    ir::View transposed{ir::identity_map(value_.rank()), shape, padding};
    std::swap(transposed.map.end()[-1], transposed.map.end()[-2]);
    std::swap(transposed.shape.end()[-1], transposed.shape.end()[-2]);
    transposed.map = compose(map, transposed.map);
    return ir::apply(std::move(transposed), {value_.operand(0)});
  }

  Value value_;
  bool is_transposed_ = false;
};

Matrices cached(Value keys_or_values, double* scale) { return {as_stored(keys_or_values, scale), scale}; }

// Makes `map` part of the modifier. It reads the scores as `inner`.
void absorb(ops::Scores& scores, Value map, Value inner, bool may_round) {
  const auto [scaled, factor] = with_factor(map);
  if (may_round && scaled == inner && map.type() == float32 && map.node().sensitivity == ir::Sensitivity::none)
    return scores.apply(ScalarOp::mul, factor);
  const int before = scores.score();
  std::vector<int> copies;
  for (ir::Instruction instruction : map.as<ir::Map>()->expression.instructions()) {
    for (size_t at = 0; at < instruction.reads().size(); ++at)
      instruction.arguments[at] = copies[instruction.arguments[at]];
    if (instruction.op != ScalarOp::operand) {
      copies.push_back(scores.append(instruction));
      continue;
    }
    const Value operand = map.operand(instruction.arguments[0]);
    const std::optional<double> number = is_float(operand.type()) ? number_of(operand) : std::nullopt;
    if (operand == inner) {
      copies.push_back(before);
    } else {
      copies.push_back(number ? scores.read(Scalar::from_real(operand.type(), *number))
                              : scores.read(reshape(operand, scores.shape())));
    }
  }
}

// The scores may take several shapes on their way. A mask can be read as it lies only in the one that it has.
std::optional<Shape> shape_of_scores(const std::vector<Value>& chain, const Shape& weights) {
  std::vector<Shape> shapes;
  for (const Value link : chain) {
    const auto is_tensor = [](Value operand) { return !number_of(operand); };
    if (link.as<ir::Map>() != nullptr && std::ranges::count_if(link.node().operands, is_tensor) > 1)
      shapes.push_back(link.shape());
  }
  std::ranges::stable_sort(shapes, std::greater(), [](const Shape& shape) { return shape.size(); });
  shapes.insert(shapes.end(), {chain.back().shape(), chain.front().shape(), weights});
  const auto found = std::ranges::find_if(shapes, [&](const Shape& heads) {
    return heads_per_matrix(heads, chain.front().shape()) && heads_per_matrix(heads, weights);
  });
  return found != shapes.end() ? std::optional(*found) : std::nullopt;
}

// The matmul of the queries by the keys, as scores of that shape.
ops::Scores scaled_products(Value products, const Shape& shape, bool may_round) {
  const int key_side = *side_of_keys(products);
  const auto without_loop = [&](int side, int left_out) {
    std::vector<int> kept = ops::axis_range(0, products.rank() + 1);
    std::erase(kept, left_out);
    return over_loops(products, side, kept);
  };
  double scale = 1;
  double* const collected = may_round && products.node().sensitivity == ir::Sensitivity::none ? &scale : nullptr;
  const Value queries = without_loop(1 - key_side, products.rank() - 1);
  Shape query_shape = shape;
  query_shape.back() = queries.shape().back();
  const Value query = cast(Matrices(queries, collected).reshaped(query_shape), float32);
  Matrices keys = cached(without_loop(key_side, products.rank() - 2), collected);
  ops::Scores scores(query, keys.shared(shape, *heads_per_matrix(shape, products.shape())));
  if (scale != 1) scores.apply(ScalarOp::mul, scale);
  return scores;
}

// A matmul of weights, on `side`, by values.
Value raise_from(Value value, int side, const ir::Uses& uses, bool may_round) {
  const auto refuse = [&](std::string_view reason) { return decline(value, "raise_attention", reason); };
  const ir::Contract& contract = *value.as<ir::Contract>();
  const ir::IndexMap& weights_map = map_of(contract, side);
  const ir::IndexMap& values_map = map_of(contract, 1 - side);
  const Shape& weights_shape = value.operand(side).shape();
  if (weights_map.size() < 2 || weights_map.back().bare_loop() != value.rank()) return {};
  const Weights weights = trace_weights(value.operand(side), uses);
  if (!weights.softmax) return {};

  // The loops of the weights' rows, and then the one that only the values have.
  std::vector<int> loops;
  for (const ir::IndexExpr& index : weights_map) loops.push_back(*index.bare_loop());
  std::vector<int> features = ops::axis_range(0, value.rank());
  std::erase_if(features, [&](int loop) { return mentions(weights_map, loop); });
  std::erase_if(features, [&](int loop) { return same(value.size(loop), 1) && !mentions(values_map, loop); });
  if (features.size() != 1 || mentions(values_map, loops.end()[-2])) return {};
  loops.back() = features[0];

  Value modified = weights.softmax.operand(0);
  Value sinks;
  bool is_shared = false;
  if (const std::optional<int> end = weights.sink_end) {
    const auto* concat = modified.as<ir::Concat>();
    if (concat == nullptr || concat->axis != modified.rank() - 1 || modified.node().operands.size() != 2) return {};
    sinks = modified.operand(*end);
    if (!same(sinks.shape().back(), 1)) return {};
    is_shared = !uses.is_single(modified);
    modified = modified.operand(1 - *end);
  }
  std::vector<Value> chain;
  if (int budget = most_links; !trace_scores(modified, chain, budget)) return {};

  if (!weights.obstacle.empty()) return refuse(weights.obstacle);
  if (is_shared || !std::ranges::all_of(chain, [&](Value link) { return uses.is_single(link); }))
    return refuse("the scores have another reader");
  if (weights.is_rounded && (!may_round || value.node().sensitivity == ir::Sensitivity::direct))
    return refuse("the weights are rounded to a narrow float, and that rounding must be kept");

  // As in a classifier. No attention has heads so large.
  constexpr int64_t largest_constant_head = 256;
  const Dim depth = chain[0].as<ir::Contract>()->loops.sizes.back();
  if ((chain[0].operand(*side_of_keys(chain[0])).is_constant() && (depth > largest_constant_head).is_certain()) ||
      (value.operand(1 - side).is_constant() && (value.size(loops.back()) > largest_constant_head).is_certain())) {
    return refuse("the keys or the values are the weights of a wide layer, which a gemm packs only once");
  }

  const std::optional<Shape> shape = shape_of_scores(chain, weights_shape);
  if (!shape) return refuse("the two matmuls divide the rows into heads in ways that do not agree");
  std::vector<int> value_loops = loops;
  value_loops.end()[-2] = value.rank();
  const Value values = cached(over_loops(value, 1 - side, value_loops), nullptr)
                           .shared(*shape, *heads_per_matrix(*shape, weights_shape));

  ops::Scores scores = scaled_products(chain[0], *shape, may_round);
  for (size_t link = 1; link < chain.size(); ++link) {
    if (chain[link].as<ir::Map>() != nullptr) absorb(scores, chain[link], chain[link - 1], may_round);
  }
  if (scores.term_count() > ops::Attention::max_terms) return refuse("the scores are combined with too many tensors");
  const Value result =
      scores.attend(values, sinks ? reshape(sinks, {shape->begin(), shape->end() - 1}) : sinks, weights.is_guarded);

  const Value rows = reshape(result, ops::sizes_of(value, loops));
  const Value arranged = ir::apply(ir::View{ir::loop_map(loops), value.shape()}, {rows});
  return under_reshape(arranged) ? reshape(result, value.shape()) : arranged;
}

// The same modifier, of x0 times `scale`.
ir::Expression with_scaled_products(const ir::Expression& modifier, double scale) {
  ir::Expression scaled;
  const int products = scaled.operand(0, float32);
  const int shift = scaled.apply(ScalarOp::mul, products, scaled.literal(Scalar::from_real(float32, scale)));
  for (ir::Instruction instruction : std::span(modifier.instructions()).subspan(1)) {
    for (size_t at = 0; at < instruction.reads().size(); ++at) instruction.arguments[at] += shift;
    scaled.append(instruction);
  }
  return scaled;
}

Value with_stored_caches(Value value, bool may_round) {
  ops::Attention attention = *value.as<ops::Attention>();
  std::vector<Value> operands = value.node().operands;
  double scale = 1;
  bool has_gained = false;
  for (const auto which : {ops::Attention::key, ops::Attention::value}) {
    const Value given = operands[which];
    const bool takes_scale = may_round && which == ops::Attention::key;
    const Value stored = cached(given, takes_scale ? &scale : nullptr).shared(given.shape(), 1);
    if (stored.type() == given.type() && same(stored.shape(), given.shape()) && (!takes_scale || scale == 1)) continue;
    operands[which] = stored;
    has_gained = true;
  }
  if (scale != 1) attention.modifier = with_scaled_products(attention.modifier, scale);
  return has_gained ? ir::apply(std::move(attention), std::move(operands)) : Value();
}

}  // namespace

ir::Rule read_caches_in_place(bool may_round) {
  return {"read_caches_in_place", [may_round](Value value, const ir::Uses&) {
            const bool applies = value.as<ops::Attention>() != nullptr && value.type() == float32;
            return applies ? with_stored_caches(value, may_round) : Value();
          }};
}

ir::Rule raise_attention(bool may_round) {
  return {"raise_attention", [may_round](Value value, const ir::Uses& uses) {
            if (as_matmul(value) == nullptr) return Value();
            const Value raised = raise_from(value, 0, uses, may_round);
            return raised ? raised : raise_from(value, 1, uses, may_round);
          }};
}

}  // namespace weft::passes
