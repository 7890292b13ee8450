#include "backends/cpu/steps/score_modifier.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.h"

namespace weft::cpu {
namespace {

using ModifierPart = ScoreModifier::Program::Part;

// The instructions that `result` needs, back to those that `is_input` accepts, which become operands in their order.
ModifierPart cut_out(const ir::Expression& whole, int result, FunctionRef<bool(int)> is_input, const Kernels& kernels) {
  std::vector<bool> is_needed(result + 1);
  is_needed[result] = true;
  for (int number = result; number >= 0; --number) {
    if (!is_needed[number] || is_input(number)) continue;
    for (const int read : whole[number].reads()) is_needed[read] = true;
  }
  Formula formula;
  std::vector<int> inputs;
  std::vector<int> copies(result + 1);
  for (int number = 0; number <= result; ++number) {
    if (!is_needed[number]) continue;
    ir::Instruction instruction = whole[number];
    if (is_input(number)) {
      instruction = {ScalarOp::operand, instruction.type, {static_cast<int>(inputs.size())}};
      inputs.push_back(number);
      formula.operands.push_back({.type = instruction.type});
    }
    for (size_t at = 0; at < instruction.reads().size(); ++at)
      instruction.arguments[at] = copies[instruction.arguments[at]];
    copies[number] = formula.expression.append(instruction);
  }
  return {formula.expression, inputs, std::make_shared<const ElementProgram>(formula, kernels)};
}

// Bounds do not tell 0 from -0.
bool shows_sign_of_zero(const ir::Expression& expression) {
  return std::ranges::any_of(expression.instructions(), [&](const ir::Instruction& instruction) {
    return instruction.op == ScalarOp::pow ||
           (instruction.op == ScalarOp::div && expression[instruction.arguments[1]].op != ScalarOp::literal);
  });
}

// Whether the modifier starts x0, c, mul(x0, c), and reads x0 nowhere else.
bool starts_with_scale(const ir::Expression& modifier) {
  const auto reads_product = [](const ir::Instruction& instruction) {
    return std::ranges::count(instruction.reads(), 0) > 0;
  };
  return modifier.length() > 2 && modifier[1].op == ScalarOp::literal && std::isfinite(modifier[1].literal.real()) &&
         modifier[2].op == ScalarOp::mul && modifier[2].arguments[0] + modifier[2].arguments[1] == 1 &&
         std::ranges::count_if(modifier.instructions(), reads_product) == 1;
}

// Whether it only adds 0 to the score or selects it, as a mask does where it hides nothing.
bool changes_nothing(const ir::Expression& expression, std::span<const Interval> operands) {
  const auto is = [&](int number, double value) {
    if (expression[number].op != ScalarOp::operand) return false;
    const Interval& operand = operands[expression[number].arguments[0]];
    return operand.is_point() && operand.low == value;
  };
  for (int number = expression.length() - 1; number > 0;) {
    const ScalarOp op = expression[number].op;
    const auto [a, b, c] = expression[number].arguments;
    if (op == ScalarOp::add && (is(a, 0) || is(b, 0))) {
      number = is(a, 0) ? b : a;
    } else if (op == ScalarOp::select && (is(a, 1) || is(a, 0))) {
      number = is(a, 1) ? b : c;
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

ScoreModifier::Program::Program(ir::Expression modifier, const Kernels& kernels) : whole(std::move(modifier)) {
  std::vector<bool> reads_score{true};
  for (const ir::Instruction& instruction : std::span(whole.instructions()).subspan(1))
    reads_score.push_back(
        std::ranges::any_of(instruction.reads(), [&](int read) -> bool { return reads_score[read]; }));
  const int score = starts_with_scale(whole) ? 2 : 0;
  if (score > 0) scale = static_cast<float>(whole[1].literal.real());
  const auto is_score_or_term = [&](int number) {
    return number == score || (!reads_score[number] && whole[number].op != ScalarOp::literal);
  };
  on_scores = cut_out(whole, whole.length() - 1, is_score_or_term, kernels);
  ensure(on_scores.inputs[0] == score && on_scores.inputs.size() <= 1 + ops::Attention::max_terms,
         "a modifier starts with the score, and has few enough terms");
  for (const int term : std::span(on_scores.inputs).subspan(1))
    terms.push_back(cut_out(whole, term, [&](int number) { return whole[number].op == ScalarOp::operand; }, kernels));
}

ScoreModifier::ScoreModifier(const Binder& binder, const Program& program, std::span<const Place> tensors)
    : kernels_(binder.kernels),
      program_(program),
      on_scores_(binder, std::vector<Place>(2 + program.terms.size()), program.on_scores.calls),
      intervals_bytes_(round_up(program.whole.length() * sizeof(Interval), Memory::alignment)),
      scratch_bytes_(intervals_bytes_ + on_scores_.scratch_bytes()) {
  for (const Program::Part& term : program.terms) add_term(binder, term, tensors);
}

void ScoreModifier::add_term(const Binder& binder, const Program::Part& part, std::span<const Place> tensors) {
  std::vector<int> numbers;
  std::vector<Place> storages(1);
  std::vector<std::pair<Origin, DataType>> operands;
  for (const int input : part.inputs) {
    const Place& tensor = tensors[numbers.emplace_back(program_.whole[input].arguments[0] - 1)];
    storages.push_back({tensor.storage, tensor.type});
    operands.emplace_back(binder.origin(storages.back()), tensor.type);
  }
  terms_.push_back({&part.expression, std::move(numbers), std::move(operands), Evaluator(binder, storages, part.calls),
                    scratch_bytes_});
  scratch_bytes_ += Evaluator::buffer_bytes + terms_.back().evaluator.scratch_bytes();
}

void ScoreModifier::bind(const Binder& binder, std::span<const Place> tensors, const ScoreTiles& tiles,
                         bool wants_bounds) {
  const auto is_computed = [](const Program::Part& term) { return !term.calls->calls.empty(); };
  tiles_ = tiles;
  has_bounds_ = !terms_.empty() && tiles.is_grid && !shows_sign_of_zero(program_.on_scores.expression) &&
                (wants_bounds || std::ranges::any_of(program_.terms, is_computed));
  for (Term& term : terms_) bind_term(binder, term, tensors);
}

void ScoreModifier::bind_term(const Binder& binder, Term& term, std::span<const Place> tensors) const {
  const int leading = term.tensors.empty() ? 0 : tensors[0].rank() - 2;
  term.heads.assign(leading, {});
  for (int tensor = 1; const int number : term.tensors) {
    const Place& place = tensors[number];
    term.start[tensor] = binder.size(place.offset);
    for (int axis = 0; axis < leading; ++axis) binder.read_axis(place, axis, tensor, term.heads[axis]);
    binder.read_axis(place, leading, tensor, term.queries);
    binder.read_axis(place, leading + 1, tensor++, term.keys);
  }
  term.distinct_heads.clear();
  int64_t count = tiles_.down() * tiles_.across();
  for (Loop& loop : std::views::reverse(term.heads)) {
    if (loop.strides == Offsets{}) continue;
    loop.strides[0] = std::exchange(count, count * loop.size);
    term.distinct_heads.insert(term.distinct_heads.begin(), loop);
  }
  term.bounds.resize(has_bounds_ ? count : 0);
}

int64_t ScoreModifier::position_of_bounds(const Nest& heads, TileIndex tile) const {
  return offset_at(heads, tile.head, 0) + tile.row * tiles_.across() + tile.column;
}

Offsets ScoreModifier::corner_of(const Term& term, const Nest& heads, TileIndex tile, int64_t key) const {
  Offsets corner = term.start;
  for (int tensor = 1; tensor <= std::ssize(term.tensors); ++tensor) {
    corner[tensor] += offset_at(heads, tile.head, tensor) + tile.row * tiles_.height * term.queries.strides[tensor] +
                      key * term.keys.strides[tensor];
  }
  return corner;
}

void ScoreModifier::survey(const Frame& frame) {
  for (Term& term : terms_) {
    const auto survey_tiles = [&](int64_t begin, int64_t end, std::byte* scratch) {
      std::array<Interval, ops::Attention::max_terms> operands;
      for (int64_t item = begin; item < end; ++item) {
        const int64_t row = item / tiles_.across();
        const TileIndex tile{row / tiles_.down(), row % tiles_.down(), item % tiles_.across()};
        const Offsets corner = corner_of(term, term.distinct_heads, tile, tile.column * tiles_.width);
        for (size_t tensor = 1; const auto& [origin, type] : term.operands) {
          const Plane<const std::byte*> elements{frame.address(origin) + corner[tensor] * origin.element_size,
                                                 term.queries.strides[tensor], term.keys.strides[tensor]};
          operands[tensor++ - 1] =
              bounds_of(kernels_, type, elements, tiles_.rows_in(tile.row), tiles_.columns_in(tile.column));
        }
        term.bounds[position_of_bounds(term.distinct_heads, tile)] =
            bounds_of(*term.expression, operands, reinterpret_cast<Interval*>(scratch));
      }
    };
    if (!term.bounds.empty()) frame.share(std::ssize(term.bounds), 1000, survey_tiles);
  }
}

ScoreModifier::Pass::Pass(const ScoreModifier& modifier, const Frame& frame, std::byte* scratch)
    : modifier_(modifier),
      scratch_(scratch),
      on_scores_(modifier.on_scores_, frame, modifier.no_loop_, modifier.no_loop_,
                 scratch + modifier.intervals_bytes_) {
  for (size_t number = 0; const Term& term : modifier.terms_)
    terms_[number++].emplace(term.evaluator, frame, term.queries, term.keys,
                             scratch + term.scratch + Evaluator::buffer_bytes);
}

double ScoreModifier::Pass::highest(TileIndex tile, double magnitude) const {
  const double scaled = magnitude * std::abs(modifier_.program_.scale);
  std::array<Interval, 1 + ops::Attention::max_terms> operands{Interval{-scaled, scaled}};
  for (size_t number = 1; const Term& term : modifier_.terms_)
    operands[number++] = term.bounds[modifier_.position_of_bounds(term.heads, tile)];
  return bounds_of(modifier_.program_.on_scores.expression, operands, reinterpret_cast<Interval*>(scratch_)).high;
}

void ScoreModifier::Pass::apply(TileIndex tile, KeySpan keys, float* scores) {
  if (modifier_.on_scores_.program().calls.empty()) return;
  const int64_t rows = modifier_.tiles_.rows_in(tile.row);
  const int64_t columns = keys.size();
  const int count = static_cast<int>(modifier_.terms_.size());
  std::array<Offsets, ops::Attention::max_terms> corners;
  std::array<Interval, 1 + ops::Attention::max_terms> bounds;
  for (int number = 0; number < count && modifier_.has_bounds_; ++number) {
    const Term& term = modifier_.terms_[number];
    bounds[1 + number] = term.bounds[modifier_.position_of_bounds(term.heads, tile)];
  }
  if (changes_nothing(modifier_.program_.on_scores.expression, bounds)) return;

  for (int number = 0; number < count; ++number) {
    const Term& term = modifier_.terms_[number];
    if (!bounds[1 + number].is_point()) {
      corners[number] = modifier_.corner_of(term, term.heads, tile, keys.begin);
      continue;
    }
    int64_t bits = 0;
    const DataType type = term.expression->type();
    Scalar::from_real(type, bounds[1 + number].low).store(&bits);
    std::byte* copies = scratch_ + term.scratch;
    modifier_.kernels_.copy(element_size(type))({&bits, 0, 0}, {copies, 0, 1}, 1, Stream::uniform_length);
    on_scores_.supply(1 + number, {copies, 0});
  }
  const int64_t step = Evaluator::capacity / columns;
  for (int64_t row = 0; row < rows; row += step) {
    Block block{{}, std::min(step, rows - row), columns};
    for (int number = 0; number < count; ++number) {
      if (bounds[1 + number].is_point()) continue;
      const Term& term = modifier_.terms_[number];
      block.offsets = row > 0 ? advanced(corners[number], term.queries.strides, row) : corners[number];
      on_scores_.supply(1 + number, {terms_[number]->evaluate(block, scratch_ + term.scratch)});
    }
    on_scores_.supply(0, {scores + row * columns});
    on_scores_.evaluate(block, reinterpret_cast<std::byte*>(scores + row * columns));
  }
}

}  // namespace weft::cpu
