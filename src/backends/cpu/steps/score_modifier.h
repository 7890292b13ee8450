// Applies an attention's modifier to one tile of scores at a time.
//
// The modifier is cut into a scale, which the gemm applies; the part that reads the score; and its terms, the largest
// parts that do not:
//
//   add(mul(x0, 0.125), select(less_equal(x1, x2), 0, -inf))  =  add(scaled score, term)
//
// A survey bounds each term on each tile, once for all the heads that share it. A term that is one number throughout a
// tile is not evaluated there, and the bounds tell which tiles a mask hides, however that mask was computed.
#pragma once

#include <optional>

#include "backends/cpu/steps/evaluator.h"
#include "backends/cpu/steps/intervals.h"
#include "base/arithmetic.h"
#include "base/budget.h"
#include "ops/attention.h"

namespace weft::cpu {

// The keys from `begin` to before `end`.
struct KeySpan {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool operator==(const KeySpan&) const = default;
};

// How the scores of one head are cut.
struct ScoreTiles {
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t height = 1;   // Of a tile, in queries.
  int64_t width = 1;    // In keys. At most Evaluator::capacity.
  bool is_grid = true;  // Otherwise the keys are cut anew in each run, and nothing is known of a tile beforehand.

  int64_t down() const { return divide_up(queries, height); }
  int64_t across() const { return divide_up(keys, width); }
  int64_t rows_in(int64_t row) const { return std::min(height, queries - row * height); }
  int64_t columns_in(int64_t column) const { return std::min(width, keys - column * width); }
};

// `head` counts through all the leading axes.
struct TileIndex {
  int64_t head = 0;
  int64_t row = 0;
  int64_t column = 0;
};

class ScoreModifier {
 public:
  // What does not depend on sizes.
  struct Program {
    struct Part {
      ir::Expression expression;
      std::vector<int> inputs;  // For each of its operands, the whole modifier's instruction that it stands for.
      std::shared_ptr<const ElementProgram> calls;
    };

    Program(ir::Expression modifier, const Kernels& kernels);

    ir::Expression whole;
    float scale = 1;
    Part on_scores;
    std::vector<Part> terms;
  };

  // `tensors` are the modifier's x1, x2, ...
  ScoreModifier(const Binder& binder, const Program& program, std::span<const Place> tensors);
  // Takes the sizes. If `wants_bounds`, highest() will be asked.
  void bind(const Binder& binder, std::span<const Place> tensors, const ScoreTiles& tiles, bool wants_bounds);

  size_t scratch_bytes() const { return scratch_bytes_; }
  bool has_bounds() const { return has_bounds_; }
  // At the start of each run.
  void survey(const Frame& frame);

  // One thread's use of it.
  class Pass {
   public:
    Pass(const ScoreModifier& modifier, const Frame& frame, std::byte* scratch);

    // No score in the tile is higher, if no dot product is larger than `magnitude`. NaN if one may be.
    double highest(TileIndex tile, double magnitude) const;
    // In place, on dense rows that have had the scale. They are those of `keys`, which lie within the tile.
    void apply(TileIndex tile, KeySpan keys, float* scores);

   private:
    const ScoreModifier& modifier_;
    std::byte* scratch_;
    Evaluator::Pass on_scores_;
    std::array<std::optional<Evaluator::Pass>, ops::Attention::max_terms> terms_;
  };

 private:
  // In its loops, the first tensor is `bounds`, and the others are the operands of its expression.
  struct Term {
    const ir::Expression* expression;
    std::vector<int> tensors;                           // That its operands are.
    std::vector<std::pair<Origin, DataType>> operands;  // At offset 0, as for the evaluator.
    Evaluator evaluator;
    size_t scratch;  // Where its block of values starts, and after that the evaluator's buffers.
    Offsets start{};
    Nest heads{};
    Nest distinct_heads{};  // Without the loops along which it repeats.
    Loop queries{};
    Loop keys{};
    BudgetedVector<Interval> bounds{};
  };

  void add_term(const Binder& binder, const Program::Part& part, std::span<const Place> tensors);
  void bind_term(const Binder& binder, Term& term, std::span<const Place> tensors) const;
  int64_t position_of_bounds(const Nest& heads, TileIndex tile) const;
  // Of the elements for the tile's first query and that key.
  Offsets corner_of(const Term& term, const Nest& heads, TileIndex tile, int64_t key) const;

  const Kernels& kernels_;
  const Program& program_;
  ScoreTiles tiles_;
  Evaluator on_scores_;
  Loop no_loop_;
  std::vector<Term> terms_;
  bool has_bounds_ = false;
  size_t intervals_bytes_;  // The scratch starts with an interval for each instruction.
  size_t scratch_bytes_;
};

}  // namespace weft::cpu
