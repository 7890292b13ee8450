#include "backends/gpu/operators.h"

#include <algorithm>
#include <cmath>

#include "backends/gpu/attention_tiles.h"
#include "base/vectors.h"
#include "ir/loop_roles.h"
#include "ops/lowering.h"
#include "ops/normalization.h"

namespace weft::gpu {
namespace {

using ir::Dim;
using ir::Value;
using ops::Attention;

// The axes of each row. Nothing for any other node.
std::optional<std::vector<int>> row_axes(const ir::Node& node) {
  const int rank = Value(node).rank();
  if (const auto* op = node.as<ops::Softmax>()) return {{op->axis}};
  if (const auto* op = node.as<ops::LogSoftmax>()) return {{op->axis}};
  if (const auto* op = node.as<ops::LayerNormalization>()) return op->axes_for(rank);
  if (const auto* op = node.as<ops::RmsNorm>()) return ops::axis_range(op->axis, rank);
  return std::nullopt;
}

Dim length_of(const ir::Shape& shape, const std::vector<int>& axes) {
  Dim length = 1;
  for (const int axis : axes) length = length * shape[axis];
  return length;
}

void make_softmax(Step& step, const Formula& input) {
  Formula term = input;
  term.apply(ScalarOp::exp, term.apply(ScalarOp::sub, input.result, term.total(0, float32)));
  step.terms = {input, term};
  step.combiners = {ir::Combiner::max, ir::Combiner::sum};
  step.epilogue = term;
  step.epilogue.apply(ScalarOp::div, term.result, step.epilogue.total(1, float32));
}

// x - max - log1p(ties - 1 + the sum of the other terms). The maximum's own term, 1, would swallow small ones.
void make_log_softmax(Step& step, const Formula& input) {
  Formula shifted = input;
  const int maximum = shifted.total(0, float32);
  const int is_maximum = shifted.apply(ScalarOp::equal, input.result, maximum);
  shifted.apply(ScalarOp::sub, input.result, maximum);
  step.terms = {input, shifted, shifted};
  step.combiners = {ir::Combiner::max, ir::Combiner::sum, ir::Combiner::sum};
  step.terms[1].cast(is_maximum, float32);
  Formula& others = step.terms[2];
  const int zero = others.real(0);
  others.apply(ScalarOp::select, is_maximum, zero, others.apply(ScalarOp::exp, shifted.result));

  Formula& f = step.epilogue = shifted;
  const int ties = f.total(1, float32);
  const int further_ties = f.apply(ScalarOp::sub, ties, f.real(1));
  const int excess = f.apply(ScalarOp::log1p, f.apply(ScalarOp::add, further_ties, f.total(2, float32)));
  f.apply(ScalarOp::sub, shifted.result, excess);
}

// The operands are the input, a scale and perhaps a bias.
void make_normalization(Step& step, Operands operands, const std::vector<int>& axes, double epsilon, bool centres) {
  const auto mean_of_last_total = [&](Formula& formula) {
    const int count = formula.cast(formula.size(length_of(step.loops, axes)), float32);
    return formula.apply(ScalarOp::div, formula.total(static_cast<int>(step.terms.size()) - 1, float32), count);
  };
  Formula centred = *operands[0];
  if (centres) {
    step.terms.push_back(centred);
    centred.apply(ScalarOp::sub, operands[0]->result, mean_of_last_total(centred));
  }
  step.terms.emplace_back(centred).apply(ScalarOp::mul, centred.result, centred.result);
  step.combiners.assign(step.terms.size(), ir::Combiner::sum);

  Formula& epilogue = step.epilogue = centred;
  const int variance = mean_of_last_total(epilogue);
  const int deviation = epilogue.apply(ScalarOp::sqrt, epilogue.apply(ScalarOp::add, variance, epilogue.real(epsilon)));
  int result = epilogue.apply(ScalarOp::div, centred.result, deviation);
  for (size_t number = 1; number < operands.size(); ++number) {
    if (!operands[number]) continue;
    const int parameter = epilogue.splice(view_of(*operands[number], ir::loop_map(axes), step.loops));
    result = epilogue.apply(number == 1 ? ScalarOp::mul : ScalarOp::add, result, parameter);
  }
}

// The size of the axis before the last two.
Dim heads_of(const ir::Shape& shape) { return shape.size() > 2 ? shape.end()[-3] : 1; }

bool runs_attention_whole(const ir::Node& node, const Traits& traits) {
  const ir::Shape& query = node.operands[Attention::query].shape();
  const ir::Shape& key = node.operands[Attention::key].shape();
  const ir::Shape& value = node.operands[Attention::value].shape();
  const bool has_fixed_groups = same(heads_of(query), heads_of(key)) ||
                                (heads_of(query).is_static() && heads_of(key).is_static() && !same(heads_of(key), 0));
  return node.as<Attention>()->modifier.type() == float32 && has_fixed_groups && same(heads_of(key), heads_of(value)) &&
         key.back().is_static() && value.back().is_static() &&
         attention_fits(key.back().example(), value.back().example(), traits);
}

class AttentionBuilder {
 public:
  AttentionBuilder(const Attention& attention, Operands operands)
      : attention_(attention), operands_(operands), leading_(static_cast<int>(shape_of(Attention::query).size()) - 2) {
    const ir::Shape& query = shape_of(Attention::query);
    const ir::Shape& key = shape_of(Attention::key);
    group_ = same(heads_of(query), heads_of(key)) ? 1 : heads_of(query).example() / heads_of(key).example();
    step_.loops = joined(ir::Shape(key.begin(), key.begin() + leading_),
                         {group_, query[leading_], shape_of(Attention::value).back(), key[leading_], key.back()});
    step_.roles =
        joined(std::vector(leading_, Role::batch), {Role::row, Role::row, Role::column, Role::reduced, Role::feature});
  }

  Step build() && {
    const ir::Shape& loops = step_.loops;
    step_.terms = {cast_of(seen(Attention::query, Heads::own, {queries, features}, loops), float32),
                   cast_of(seen(Attention::key, Heads::shared, {keys, features}, loops), float32),
                   cast_of(seen(Attention::value, Heads::shared, {keys, columns}, loops), float32), score()};
    if (has_ranges()) step_.terms = joined(std::move(step_.terms), {begin(loops), end(loops)});
    step_.epilogue = epilogue({loops.begin(), loops.end() - 2});
    return std::move(step_);
  }

 private:
  enum Loop : uint8_t { in_group, queries, columns, keys, features };  // After the leading ones.
  enum class Heads : uint8_t { own, shared, one };

  const ir::Shape& shape_of(int operand) const { return operands_[operand]->shape; }
  bool has_ranges() const { return operands_[Attention::key_begins] || operands_[Attention::key_ends]; }
  Dim key_count() const { return step_.loops[leading_ + keys]; }

  Formula seen(int operand, Heads heads, std::initializer_list<Loop> last, const ir::Shape& loops) const {
    ir::IndexMap map = ir::identity_map(leading_);
    if (leading_ > 0 && heads == Heads::own) map.back() = map.back() * group_ + ir::loop(leading_ + in_group);
    if (leading_ > 0 && heads == Heads::one) map.back() = ir::fixed_index(0);
    for (const Loop loop : last) map.push_back(ir::loop(leading_ + loop));
    return view_of(*operands_[operand], map, loops);
  }

  Formula score() const {
    std::vector<Formula> terms{{step_.loops}};
    terms[0].total(0, float32);
    for (int operand = Attention::first_term; operand < std::ssize(operands_); ++operand)
      terms.push_back(seen(operand, Heads::own, {queries, keys}, step_.loops));
    return map_of({attention_.modifier, step_.loops}, terms, plan::row_major(static_cast<int>(terms.size())));
  }

  // Within the keys that there are.
  Formula limit(int operand, Dim if_absent, const ir::Shape& loops) const {
    Formula formula{loops};
    const int given =
        operands_[operand] ? formula.splice(seen(operand, Heads::one, {queries}, loops)) : formula.size(if_absent);
    const int low = formula.apply(ScalarOp::max, given, formula.size(0));
    formula.apply(ScalarOp::min, low, formula.size(key_count()));
    return formula;
  }
  Formula begin(const ir::Shape& loops) const { return limit(Attention::key_begins, 0, loops); }
  Formula end(const ir::Shape& loops) const { return limit(Attention::key_ends, key_count(), loops); }

  Formula epilogue(const ir::Shape& loops) const {
    Formula f{loops};
    const int weighted = f.total(Step::weighted, float32);
    int weights = f.total(Step::weights, float32);
    int dividend = weighted;
    if (operands_[Attention::sinks]) {
      const int sink = f.cast(f.splice(seen(Attention::sinks, Heads::own, {queries}, loops)), float32);
      const int greatest = f.total(Step::greatest, float32);
      const int shift = f.apply(ScalarOp::max, greatest, sink);
      const auto weight_of = [&](int score) { return f.apply(ScalarOp::exp, f.apply(ScalarOp::sub, score, shift)); };
      const int factor = weight_of(greatest);
      const int scaled = f.apply(ScalarOp::mul, weights, factor);
      weights = f.apply(ScalarOp::add, scaled, weight_of(sink));
      dividend = f.apply(ScalarOp::mul, weighted, factor);
    }
    const int zero = f.real(0);
    int result = f.apply(ScalarOp::div, dividend, f.apply(ScalarOp::mul, weights, f.real(Step::weighted_scale)));
    if (attention_.zeroes_nan_weights) {
      // Weights of 0 still spread what is not finite in the values.
      const int unweighted = f.apply(ScalarOp::sub, weighted, weighted);
      result = f.apply(ScalarOp::select, f.apply(ScalarOp::less, zero, weights), result, unweighted);
    }
    if (has_ranges() || !(key_count() > 0).is_certain()) {
      const int first = f.splice(begin(loops));
      f.apply(ScalarOp::select, f.apply(ScalarOp::less, first, f.splice(end(loops))), result, zero);
    }
    return f;
  }

  const Attention& attention_;
  Operands operands_;
  int leading_;  // The axes before the queries'. The last of them is the heads.
  int64_t group_ = 1;
  Step step_{.kind = Step::Kind::attention, .combiners = {ir::Combiner::max, ir::Combiner::sum, ir::Combiner::sum}};
};

}  // namespace

bool runs_whole(const ir::Node& node, const Traits& traits) {
  // A row belongs to one group. A longer one is better off as reductions, each of which is split.
  constexpr int64_t longest_row = 1 << 17;
  if (node.results[0].element != float32) return false;
  if (node.as<Attention>() != nullptr) return runs_attention_whole(node, traits);
  const std::optional<std::vector<int>> axes = row_axes(node);
  return axes && !(length_of(node.results[0].shape, *axes) > longest_row).is_certain();
}

Step rows_step(const ir::Node& node, Operands operands) {
  const ir::Shape& shape = node.results[0].shape;
  const std::vector<int> axes = row_axes(node).value();
  Step step{Step::Kind::rows, shape, std::vector(shape.size(), Role::batch)};
  for (const int axis : axes) step.roles[axis] = Role::reduced;
  if (const auto* layer = node.as<ops::LayerNormalization>()) {
    make_normalization(step, operands, axes, layer->epsilon, true);
  } else if (const auto* rms = node.as<ops::RmsNorm>()) {
    make_normalization(step, operands, axes, rms->epsilon, false);
  } else if (node.as<ops::LogSoftmax>() != nullptr) {
    make_log_softmax(step, *operands[0]);
  } else {
    make_softmax(step, *operands[0]);
  }
  return step;
}

Step attention_step(const Attention& attention, Operands operands) {
  return AttentionBuilder(attention, operands).build();
}

// K becomes three loops: the blocks, the 32-bit words of a block, and the codes of a word.
Unpacking unpacking_of(const passes::WeightOnlyContract& op, const Place& bytes, Operands operands) {
  using enum passes::WeightOnlyContract::Operand;
  const ir::Loops& loops = op.contract.loops;
  const auto is_long = [&](int loop) { return mentions(op.contract.rhs, loop) && !same(loops.sizes[loop], 1); };
  std::vector<int> own = plan::row_major(loops.count());
  std::erase_if(own, std::not_fn(is_long));
  const int n = own.front();
  const int k = own.back();
  const int word = loops.count();
  const int64_t per_word = 32 / op.bits;
  const int64_t words = op.block / per_word;
  const Dim blocks = operands[scales]->shape[1];

  ir::Shape sizes = joined(loops.sizes, {words, per_word});
  sizes[k] = blocks;
  ir::IndexMap cut = ir::identity_map(loops.count());
  cut[k] = ir::loop(k) * op.block + ir::loop(word) * per_word + ir::loop(word + 1);
  const ir::View left{compose(op.contract.lhs, cut), sizes, Scalar::from_real(float32, 0)};

  Formula right{sizes};
  const Place packed = plan::dense(bytes.storage, {uint32, {sizes[n], blocks, words}}, plan::row_major(3));
  const int bits = right.read({view_of(packed, {ir::loop(n), ir::loop(k), ir::loop(word)}, sizes)});
  const auto integer = [&](int64_t number) { return right.expression.literal(Scalar::from_integer(uint32, number)); };
  const int position = right.cast(right.read({plan::positions_along(sizes, word + 1)}), uint32);
  const int shifted = right.apply(ScalarOp::shift_right, bits, right.apply(ScalarOp::mul, position, integer(op.bits)));
  const int code = right.cast(right.apply(ScalarOp::bit_and, shifted, integer((1 << op.bits) - 1)), float32);
  const auto by_block = [&](int operand) {
    return right.cast(right.splice(view_of(*operands[operand], {ir::loop(n), ir::loop(k)}, sizes)), float32);
  };
  const int centred = right.apply(ScalarOp::sub, code, operands[zeros] ? by_block(zeros) : right.real(op.zero));
  right.apply(ScalarOp::mul, centred, by_block(scales));

  ir::Contract contract{{sizes, loops.rank}, ir::identity_map(word + 2), ir::identity_map(word + 2)};
  // Each term already spans all the loops. The maps still say along which it varies.
  for (int loop = 0; loop < loops.rank; ++loop) (loop == n ? contract.lhs : contract.rhs)[loop] = ir::fixed_index(0);
  return {std::move(contract), padded_view_of(*operands[a], left), std::move(right)};
}

}  // namespace weft::gpu
