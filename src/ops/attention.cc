#include "ops/attention.h"

#include <algorithm>
#include <limits>

#include "ops/define.h"
#include "ops/lowering.h"
#include "ops/matrix.h"
#include "ops/normalization.h"

namespace weft::ops {
namespace {

Shape with_last_size(const Shape& shape, Dim size) {
  return splice(shape, static_cast<int>(shape.size()) - 1, 1, {size});
}

void check_heads(Value own, Value shared) {
  ensure(own.rank() >= 2 && own.rank() == shared.rank(), "the operands of attention are matrices of one rank");
  ir::Condition fits = true;
  for (int axis = 0; axis < own.rank() - 2; ++axis) {
    const Dim size = shared.size(axis);
    if (same(own.size(axis), size)) continue;
    const bool is_heads = axis == own.rank() - 3;
    fits = fits && (own.size(axis) == size || (is_heads ? size > 0 && own.size(axis) % max(size, 1) == 0 : false));
  }
  check(fits, "{} and {} must have one batch, and the heads of the first must be a multiple of the second's",
        own.tensor_type(), shared.tensor_type());
}

bool suits_query(Value cache, Value query) {
  return cache.type() == query.type() || (query.type() == float32 && is_narrow_float(cache.type()));
}

Shape shape_of_ranges(const Shape& scores) {
  Shape shape(scores.begin(), scores.end() - 1);
  if (shape.size() > 1) shape.end()[-2] = 1;
  return shape;
}

Shape scores_shape(Value query, Value key) {
  check_heads(query, key);
  check(ir::Condition(suits_query(key, query)) && query.shape().back() == key.shape().back(),
        "the queries ({}) and the keys ({}) must have one type and one head size", query.tensor_type(),
        key.tensor_type());
  return with_last_size(query.shape(), key.size(key.rank() - 2));
}

std::vector<TensorType> infer_attention(const void* options, Operands operands) {
  const ir::Expression& modifier = static_cast<const Attention*>(options)->modifier;
  const Value query = operands[Attention::query];
  const Value value = operands[Attention::value];
  const Shape scores = scores_shape(query, operands[Attention::key]);
  check_heads(query, value);
  check(ir::Condition(suits_query(value, query)) && value.size(value.rank() - 2) == scores.back(),
        "the values ({}) must have the type of the keys ({}), and a row for each", value.tensor_type(),
        operands[Attention::key].tensor_type());
  check_shape({operands[Attention::sinks], "sinks"}, {scores.begin(), scores.end() - 1});
  for (const Value limits : {operands[Attention::key_begins], operands[Attention::key_ends]}) {
    ensure(!limits || (limits.type() == int64 && equal(limits.shape(), shape_of_ranges(scores)).holds()),
           "each query has one range of keys for all its heads");
  }
  ensure(is_float(query.type()) && is_float(modifier.type()), "attention is of floats");
  ensure(!modifier.contains(ScalarOp::index) && !modifier.contains(ScalarOp::size), "a modifier's leaves are terms");
  for (const Value term : operands.subspan(Attention::first_term))
    ensure(equal(term.shape(), scores).holds(), "a term has the shape of the scores");
  return {{query.type(), with_last_size(query.shape(), value.shape().back())}};
}

// A node for each instruction, as a model would spell it, since that is what every writer can write.
Value modified_scores(Value query, Value key, const ir::Expression& modifier, Operands terms) {
  Axes order = axis_range(0, key.rank());
  std::swap(order.end()[-1], order.end()[-2]);
  const Value products = grouped_matmul(query, transpose(cast(key, query.type()), order));
  std::vector<ir::MapOperand> values;
  for (const ir::Instruction& instruction : modifier.instructions()) {
    std::vector<ir::MapOperand> arguments;
    for (const int read : instruction.reads()) arguments.push_back(values[read]);
    if (instruction.op == ScalarOp::operand) {
      values.emplace_back(instruction.arguments[0] == 0 ? products : terms[instruction.arguments[0] - 1]);
    } else if (instruction.op == ScalarOp::literal) {
      values.emplace_back(instruction.literal);
    } else {
      values.emplace_back(as_node(query.graph(), instruction, std::move(arguments)));
    }
  }
  return values.back().value();
}

// The positions of an attention's keys, and the ranges of them that its queries see.
class KeyRanges {
 public:
  KeyRanges(Operands operands, Dim keys)
      : begins_(operands[Attention::key_begins]), ends_(operands[Attention::key_ends]), keys_(keys) {}

  bool are_given() const { return begins_ || ends_; }
  // [..., 1, Q, K]
  Value is_seen() const { return is_between(column(begins_), column(ends_), positions({keys_})); }
  // [..., 1, K, 1]
  Value is_read() const {
    const auto widest = [](ir::Combiner combiner, Value limits) {
      return limits ? column(column(reduce(combiner, limits, {limits.rank() - 1}))) : limits;
    };
    return is_between(widest(ir::Combiner::min, begins_), widest(ir::Combiner::max, ends_), positions({keys_, 1}));
  }
  // [..., 1, Q, 1]
  Value sees_any() const {
    const Value count = size_value(graph(), keys_);
    const ir::MapOperand first = begins_ ? ir::MapOperand(max(begins_, 0.0)) : 0.0;
    return column(map(ScalarOp::less, {first, ends_ ? min(ends_, count) : count}));
  }

 private:
  ir::Graph& graph() const { return (begins_ ? begins_ : ends_).graph(); }
  Value positions(Shape shape) const { return iota(graph(), std::move(shape), 0); }
  static Value column(Value x) { return x ? reshape(x, splice(x.shape(), x.rank(), 0, {1})) : x; }
  static Value is_between(Value begins, Value ends, Value keys) {
    if (!begins) return map(ScalarOp::less, {keys, ends});
    const Value has_begun = map(ScalarOp::less_equal, {begins, keys});
    return ends ? map(ScalarOp::bit_and, {has_begun, map(ScalarOp::less, {keys, ends})}) : has_begun;
  }

  Value begins_;
  Value ends_;
  Dim keys_;
};

std::vector<Value> lower_attention(const void* options, Operands operands) {
  const auto& [modifier, zeroes_nan_weights] = *static_cast<const Attention*>(options);
  Value value = cast(operands[Attention::value], operands[Attention::query].type());
  Value scores = modified_scores(operands[Attention::query], operands[Attention::key], modifier,
                                 operands.subspan(Attention::first_term));
  const int last = scores.rank() - 1;
  const Dim keys = scores.size(last);
  const KeyRanges ranges(operands, keys);
  if (ranges.are_given()) {
    scores = select(ranges.is_seen(), scores, -std::numeric_limits<double>::infinity());
    value = select(ranges.is_read(), value, 0.0);
  }
  if (const Value sinks = operands[Attention::sinks])
    scores = ir::concat({scores, reshape(cast(sinks, scores.type()), with_last_size(scores.shape(), 1))}, last);
  Value weights = slice(ir::apply(Softmax{last}, {scores}), last, 0, keys);
  if (zeroes_nan_weights) weights = select(map(ScalarOp::not_equal, {weights, weights}), 0.0, weights);
  const Value result = grouped_matmul(cast(weights, value.type()), value);
  return {ranges.are_given() ? select(ranges.sees_any(), result, 0.0) : result};
}

std::string print_attention(const void* options) {
  const auto& [modifier, zeroes_nan_weights] = *static_cast<const Attention*>(options);
  return print(modifier) + (zeroes_nan_weights ? ", NaN weights are 0" : "");
}

void add_attention_to_key(const void* options, ir::Key& key) {
  const auto& [modifier, zeroes_nan_weights] = *static_cast<const Attention*>(options);
  key.add(modifier, zeroes_nan_weights);
}

}  // namespace

Scores::Scores(Value query, Value key) : query_(query), key_(key), shape_(scores_shape(query, key)) {
  modifier_.operand(0, query.type());
}

int Scores::read(ir::MapOperand operand) {
  if (!operand.value()) return modifier_.literal(operand.number());
  const Value term = broadcast(operand.value(), shape_);
  const size_t number = std::ranges::find(terms_, term) - terms_.begin();
  if (number == terms_.size()) {
    terms_.push_back(term);
    term_reads_.push_back(modifier_.operand(term_count(), term.type()));
  }
  return term_reads_[number];
}

void Scores::apply(ScalarOp op, ir::MapOperand operand) {
  const int before = score();
  modifier_.apply(op, before, read(operand.value() ? operand : operand.number().cast(type())));
}

void Scores::mask(Value is_visible, double hidden) {
  const int before = score();
  const int otherwise = read(Scalar::from_real(type(), hidden));
  modifier_.apply(ScalarOp::select, read(is_visible), before, otherwise);
}

void Scores::soft_cap(double cap) {
  if (!(cap > 0)) return;
  apply(ScalarOp::div, cap);
  modifier_.apply(ScalarOp::tanh, score());
  apply(ScalarOp::mul, cap);
}

void Scores::cast(DataType type) {
  if (type != modifier_.type()) modifier_.cast(score(), type);
}

void Scores::limit_keys(Value begins, Value ends) {
  begins_ = begins ? broadcast(begins, shape_of_ranges(shape_)) : begins;
  ends_ = ends ? broadcast(ends, shape_of_ranges(shape_)) : ends;
}

Value Scores::attend(Value value, Value sinks, bool zeroes_nan_weights) const {
  std::vector operands{query_, key_, value, sinks, begins_, ends_};
  operands.insert(operands.end(), terms_.begin(), terms_.end());
  return ir::apply(Attention{modifier_, zeroes_nan_weights}, std::move(operands));
}

Value Scores::stored() const { return modified_scores(query_, key_, modifier_, terms_); }

// The heads that share one are more rows of one matrix.
Value grouped_matmul(Value a, Value shared) {
  check_heads(a, shared);
  const int heads = a.rank() - 3;
  if (heads < 0 || static_cast<bool>(a.size(heads) == shared.size(heads))) return ir::apply(Matmul{}, {a, shared});
  const Dim groups = shared.size(heads);
  const Value rows = reshape(a, splice(a.shape(), heads, 2, {groups, a.size(heads) / groups * a.size(heads + 1)}));
  return reshape(ir::apply(Matmul{}, {rows, shared}), with_last_size(a.shape(), shared.shape().back()));
}

Value as_node(ir::Graph& graph, const ir::Instruction& instruction, std::vector<ir::MapOperand> arguments) {
  if (std::ranges::none_of(arguments, [](const ir::MapOperand& argument) { return bool{argument.value()}; }))
    arguments[0] = fill(graph, arguments[0].number(), {});
  return instruction.op == ScalarOp::cast ? cast(arguments[0].value(), instruction.type)
                                          : map(instruction.op, arguments);
}

Shape Rope::infer(Argument input, Argument cosines, Argument sines) const {
  const Dim entries = cosines.shape().back();
  check(per_feature ? entries % 2 == 0 && entries <= input.shape().back() : 2 * entries <= input.shape().back(),
        "{} does not fit the pairs of features of {}", cosines, input);
  check_shape(cosines, with_last_size(input.shape(), entries));
  check_shape(sines, cosines.shape());
  return input.shape();
}

Value Rope::lower(Value input, Value cosines, Value sines) const {
  const int last = input.rank() - 1;
  const Dim pairs = cosines.size(last) / (per_feature ? 2 : 1);
  const auto side = [&](Value features, int which) {
    return slice(features, last, which * (interleaved ? 1 : pairs), pairs, interleaved ? 2 : 1);
  };
  const auto entries = [&](Value table, int which) { return per_feature ? side(table, which) : table; };
  const Value x = side(input, 0);
  const Value y = side(input, 1);
  std::vector halves{x * entries(cosines, 0) - y * entries(sines, 0), x * entries(sines, 1) + y * entries(cosines, 1)};
  if (interleaved) {
    for (Value& half : halves) half = reshape(half, splice(half.shape(), last + 1, 0, {1}));
  }
  const Value turned = reshape(ir::concat(halves, halves[0].rank() - 1), with_last_size(input.shape(), 2 * pairs));
  const Dim rest = input.size(last) - 2 * pairs;
  return same(rest, 0) ? turned : ir::concat({turned, slice(input, last, 2 * pairs, rest)}, last);
}

constinit const ir::Definition Attention::definition{"attention",     infer_attention, lower_attention,
                                                     print_attention, nullptr,         add_attention_to_key};
constinit const Definition Rope::definition = define<Rope>();

}  // namespace weft::ops
