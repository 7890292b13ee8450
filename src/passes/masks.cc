#include "passes/masks.h"

#include <algorithm>

#include "ir/loop_roles.h"
#include "ops/attention.h"
#include "passes/maps.h"
#include "passes/matching.h"

namespace weft::passes {
namespace {

using ir::ScalarOp;
using ir::Shape;
using ir::Value;

constexpr int most_inlined_maps = 48;

// Writes a modifier anew, with the maps behind its terms in it.
class MaskInliner {
 public:
  explicit MaskInliner(Value attention)
      : attention_(attention),
        scores_(attention.operand(ops::Attention::query), attention.operand(ops::Attention::key)),
        rank_(attention.rank()) {}

  Value run() {
    const auto& [modifier, zeroes_nan_weights] = *attention_.as<ops::Attention>();
    copy(modifier, [&](const ir::Instruction& leaf) {
      const int number = leaf.arguments[0];
      if (number == 0) return Part{.instruction = 0};
      return inline_term({attention_.operand(ops::Attention::first_term + number - 1), ir::identity_map(rank_)});
    });
    if (inlined_ == 0) return {};
    if (inlined_ > most_inlined_maps || scores_.term_count() > ops::Attention::max_terms)
      return decline(attention_, "inline_masks", "the mask's formula is too long, so the mask is stored");
    scores_.limit_keys(attention_.operand(ops::Attention::key_begins), attention_.operand(ops::Attention::key_ends));
    return scores_.attend(attention_.operand(ops::Attention::value), attention_.operand(ops::Attention::sinks),
                          zeroes_nan_weights);
  }

 private:
  // An instruction of the new modifier, or else a number or a tensor that broadcasts to the scores.
  struct Part {
    std::optional<int> instruction{};
    ir::MapOperand outside = 0.0;
  };

  // Anything dearer is better computed once than for each head.
  static bool is_cheap(const ir::Instruction& instruction) {
    const ScalarOp op = instruction.op;
    return (op < ScalarOp::sqrt || op > ScalarOp::gelu) && op != ScalarOp::rem && op != ScalarOp::pow;
  }

  // Whether maps make it from float32 that the model stores, element for element. Folded, it is no larger than that.
  static bool is_made_from_a_table(Value value, int depth = 4) {
    if (value.as<ir::Literal>() != nullptr) return value.type() == float32 && !uniform_value(value);
    const auto is_table = [&](Value operand) { return is_made_from_a_table(operand, depth - 1); };
    return depth > 0 && value.as<ir::Map>() != nullptr && std::ranges::any_of(value.node().operands, is_table);
  }

  // With size 1 along the axes of the scores that it does not depend on.
  Value compact(const Viewed& term) const {
    Shape shape = scores_.shape();
    for (int axis = 0; axis < rank_; ++axis) {
      if (!mentions(term.map, axis)) shape[axis] = 1;
    }
    return view(term.source, term.map, shape);
  }

  Part inline_term(const Viewed& given) {
    const Viewed term = under_views(given);
    if (const std::optional<Scalar> number = uniform_value(term.source)) return {.outside = *number};
    const auto* map = term.source.as<ir::Map>();
    const bool is_square = mentions(term.map, rank_ - 2) && mentions(term.map, rank_ - 1);
    if (map == nullptr || !is_square || !std::ranges::all_of(map->expression.instructions(), is_cheap) ||
        (term.source.is_constant() && is_made_from_a_table(term.source)) || ++inlined_ > most_inlined_maps) {
      return {.outside = compact(term)};
    }
    return copy(map->expression, [&](const ir::Instruction& leaf) -> Part {
      const int number = leaf.arguments[0];
      if (leaf.op == ScalarOp::operand) return inline_term({term.source.operand(number), term.map});
      if (leaf.op == ScalarOp::size) return {.outside = size_value(scores_.graph(), leaf.size)};
      const Value positions = iota(scores_.graph(), {term.source.size(number)}, 0);
      return {.outside = compact({positions, {term.map[number]}})};
    });
  }

  Part copy(const ir::Expression& expression, FunctionRef<Part(const ir::Instruction&)> leaf) {
    std::vector<Part> parts;
    for (const ir::Instruction& instruction : expression.instructions()) {
      std::vector<Part> arguments;
      for (const int read : instruction.reads()) arguments.push_back(parts[read]);
      if (instruction.op == ScalarOp::literal) {
        parts.push_back({.outside = instruction.literal});
      } else {
        parts.push_back(arguments.empty() ? leaf(instruction) : combine(instruction, arguments));
      }
    }
    return parts.back();
  }

  Part combine(ir::Instruction instruction, const std::vector<Part>& arguments) {
    const auto varies_along = [&](int from_end) {
      return std::ranges::any_of(arguments, [&](const Part& part) {
        const Value tensor = part.outside.value();
        return part.instruction || (tensor && tensor.rank() > 0 && !same(tensor.shape().end()[-from_end], 1));
      });
    };
    if (!varies_along(1) || !varies_along(2)) {
      std::vector<ir::MapOperand> operands;
      for (const Part& part : arguments) operands.push_back(part.outside);
      return {.outside = ops::as_node(scores_.graph(), instruction, std::move(operands))};
    }
    for (size_t at = 0; at < arguments.size(); ++at)
      instruction.arguments[at] =
          arguments[at].instruction ? *arguments[at].instruction : scores_.read(arguments[at].outside);
    return {scores_.append(instruction)};
  }

  Value attention_;
  ops::Scores scores_;
  int rank_;
  int inlined_ = 0;  // Maps.
};

}  // namespace

const ir::Rule inline_masks{"inline_masks", [](Value value, const ir::Uses&) {
                              return value.as<ops::Attention>() != nullptr ? MaskInliner(value).run() : Value();
                            }};

}  // namespace weft::passes
