#include "passes/decompose.h"

#include <numeric>

#include "ir/build.h"

namespace weft::passes {
namespace {

using ir::Dim;
using ir::ScalarOp;
using ir::Value;

Value isolate_padding_of(Value value, const ir::Uses&) {
  const auto* view = value.as<ir::View>();
  if (view == nullptr || !view->padding || only_pads(value)) return {};
  const Value source = value.operand(0);
  ir::IndexMap shifted = view->map;
  ir::Shape before;
  ir::Shape after;
  for (int axis = 0; axis < source.rank(); ++axis) {
    Dim lowest = shifted[axis].offset;
    Dim highest = lowest;
    for (const auto [loop, coefficient] : shifted[axis].terms) {
      Dim& end = coefficient > 0 ? highest : lowest;
      end = end + max(view->shape[loop] - 1, 0) * coefficient;
    }
    before.push_back(-lowest);
    after.push_back(highest + 1 - source.size(axis));
    shifted[axis].offset = shifted[axis].offset - lowest;
  }
  return ir::view(pad(source, before, after, *view->padding), std::move(shifted), view->shape);
}

DataType widened(DataType type) {
  if (is_narrow_float(type)) return float32;
  if (type == int4) return int8;
  return type == uint4 || type == boolean ? uint8 : type;
}

Value widen_combination(Value value, const ir::Uses&) {
  const auto* scatter = value.as<ir::Scatter>();
  const auto* contract = value.as<ir::Contract>();
  const bool is_binary = (contract != nullptr && !contract->types) || (scatter != nullptr && scatter->combiner);
  if (!is_binary && value.as<ir::Reduce>() == nullptr && value.as<ir::Scan>() == nullptr) return {};
  std::vector<Value> operands = value.node().operands;
  const DataType wide = widened(operands[0].type());
  if (wide == operands[0].type()) return {};
  for (int number = 0; number < (is_binary ? 2 : 1); ++number) operands[number] = cast(operands[number], wide);
  const Value result = ir::apply(value.node().operation, std::move(operands));
  // The identity of `min` and `max` is an end of the wide type's range, which must saturate.
  if (bit_width(value.type()) != 4 || is_binary) return cast(result, value.type());
  const auto* reduce = value.as<ir::Reduce>();
  const ir::Combiner combiner = reduce != nullptr ? reduce->combiner : value.as<ir::Scan>()->combiner;
  const bool saturates = combiner == ir::Combiner::min || combiner == ir::Combiner::max;
  return cast(saturates ? cast(result, float32) : result, value.type());
}

Value expand_argmax_of(Value value, const ir::Uses&) {
  const auto* reduce = value.as<ir::Reduce>();
  if (reduce == nullptr || !reduce->gives_index) return {};
  const ir::Shape& loops = reduce->loops.sizes;
  std::vector<int> kept(loops.size());
  std::iota(kept.begin(), kept.end(), 0);
  const std::vector<int> reduced(kept.begin() + reduce->loops.rank, kept.end());
  kept.resize(reduce->loops.rank);

  const ir::Shape candidates(loops.begin() + reduce->loops.rank, loops.end());
  const Dim count = product(candidates);
  const DataType type = (count < INT32_MAX).is_certain() ? int32 : int64;
  const Value positions = reshape(cast(iota(value.graph(), {count}, 0), type), candidates);

  const Value x = view(value.operand(0), reduce->map, loops);
  // A short integer and its position fit one int32, of which the extreme has both.
  if (integer_types.contains(x.type()) && bit_width(x.type()) <= 16 && (count > 0 && count <= 1 << 15).is_certain()) {
    const auto ranked = [&](Value place) { return reduce->combiner == ir::Combiner::max ? 32767.0 - place : place; };
    const double lowest = Scalar::lowest(x.type()).real();
    const Value keys = (cast(x, int32) - lowest) * 32768.0 + broadcast(ranked(positions), loops, reduced);
    const Value best = ir::reduce(reduce->combiner, keys, reduced);
    return cast(ranked(best - best / 32768.0 * 32768.0), int64);
  }
  Value wins = map(ScalarOp::equal, {x, broadcast(ir::reduce(reduce->combiner, x, reduced), loops, kept)});
  if (is_float(x.type())) wins = map(ScalarOp::bit_or, {wins, map(ScalarOp::not_equal, {x, x})});
  const Value matches = select(wins, broadcast(positions, loops, reduced), Scalar::highest(type));
  const Value first = cast(ir::reduce(ir::Combiner::min, matches, reduced), int64);
  return (count > 0).is_certain() ? first : min(first, size_value(value.graph(), count));
}

}  // namespace

bool only_pads(Value view) {
  const ir::IndexMap& map = view.as<ir::View>()->map;
  if (std::ssize(map) != view.rank()) return false;
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (map[axis].terms != ir::loop(axis).terms) return false;
  }
  return true;
}

const ir::Rule isolate_padding{"isolate_padding", isolate_padding_of};
const ir::Rule widen_combinations{"widen_combinations", widen_combination};
const ir::Rule expand_argmax{"expand_argmax", expand_argmax_of};

}  // namespace weft::passes
