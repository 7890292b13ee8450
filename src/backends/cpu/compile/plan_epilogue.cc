#include "backends/cpu/compile/plan_epilogue.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "backends/cpu/compile/lhs.h"
#include "backends/cpu/steps/epilogue.h"
#include "backends/cpu/steps/primitives.h"
#include "passes/epilogues.h"

namespace weft::cpu {
namespace {

// The one instruction for which `matches` holds, or -1.
int only(const ir::Expression& expression, const auto& matches) {
  const auto& all = expression.instructions();
  return std::ranges::count_if(all, matches) == 1 ? static_cast<int>(std::ranges::find_if(all, matches) - all.begin())
                                                  : -1;
}

// Whether the clamp takes on max(x, limit) or min(x, limit). Each bound is set once.
bool take_bound(Clamp& clamp, ScalarOp op, float limit) {
  const bool is_low = op == ScalarOp::max;
  if (std::isnan(limit) || (is_low ? clamp.low != Clamp{}.low : clamp.high != Clamp{}.high)) return false;
  clamp = is_low ? Clamp{limit, std::max(clamp.high, limit)} : Clamp{clamp.low, limit};
  return true;
}

// An operand that varies along some of the rows and not along others, such as a gate for each item of a batch, cuts M
// where it changes. Gemms of a few rows would cost more than the fusion saves.
bool cuts_rows_short(const Place& operand, const Order& rows) {
  constexpr int64_t enough_rows = 48;
  ir::Dim run = 1;
  std::optional<bool> varies;
  for (const int loop : std::views::reverse(rows)) {
    const plan::Axis& axis = operand.axes[loop];
    if (axis.is_single()) continue;
    if (varies && *varies != (axis.pitch != 0)) return !run.is_static() || is_below(run, enough_rows);
    varies = axis.pitch != 0;
    run = run * axis.size;
  }
  return false;
}

}  // namespace

EpiloguePlanner::EpiloguePlanner(Placement& places, ir::Value sums, ir::Value result, const Choices& choices)
    : places_(places), builder_(places.builder()), sums_(sums), result_(result), choices_(choices) {
  const ir::Contract* contract = passes::as_gemm(sums);
  accumulator_ = contract != nullptr && contract->types ? contract->types->accumulator : sums.type();
  const Place nowhere = view_of(Place{.type = sums.type()}, {}, sums.shape());
  formula_ = identity_formula(nowhere);
  if (result == sums) return;
  std::vector<Place> operands;
  for (const ir::Value operand : result.node().operands) {
    if (operand == sums) sums_operand_ = static_cast<int>(operands.size());
    operands.push_back(operand == sums ? nowhere : places.of(operand));
  }
  formula_ = make_formula(result.as<ir::Map>()->expression, std::move(operands), sums.shape());
}

// The processor's rounding flushes subnormals, which only that precision allows of every step.
bool EpiloguePlanner::takes_bfloat16(const EpilogueSupport& support) const {
  return support.has_bfloat16_head && choices_.precision == Precision::bf16 &&
         builder_.kernels().cpu.has(feature::avx512_bf16);
}

// Follows the sums for as long as one instruction reads each result, and fits the next free part of the head. Gives
// the last instruction that was taken, or -1.
int EpiloguePlanner::take_head(Contraction& contraction, const ir::Shape& loops, const EpilogueSupport& support,
                               std::vector<std::pair<int*, Place>>& head) const {
  const ir::Expression& expression = formula_.expression;
  const int lane = support.lane;
  Epilogue& epilogue = contraction.epilogue;
  const std::array parts{&epilogue.scale, &epilogue.bias, &epilogue.residual};
  size_t next_part = 0;
  int last = only(expression, [&](const ir::Instruction& leaf) {
    return leaf.op == ScalarOp::operand && leaf.arguments[0] == sums_operand_;
  });
  while (last >= 0) {
    const int reader =
        only(expression, [&](const ir::Instruction& each) { return std::ranges::count(each.reads(), last) > 0; });
    if (reader < 0 || expression[reader].reads().size() != 2) break;
    const ir::Instruction& instruction = expression[reader];
    const int other = instruction.arguments[instruction.arguments[0] == last ? 1 : 0];
    const bool is_narrow = takes_bfloat16(support) && instruction.op == ScalarOp::add &&
                           expression[other].op == ScalarOp::cast &&
                           expression[expression[other].arguments[0]].type == bfloat16;
    const ir::Instruction& leaf = expression[is_narrow ? expression[other].arguments[0] : other];
    const bool is_number = leaf.op == ScalarOp::literal && !is_narrow;
    if (other == last || (!is_number && leaf.op != ScalarOp::operand)) break;

    if (instruction.op == ScalarOp::min || instruction.op == ScalarOp::max) {
      if (!is_number || !take_bound(epilogue.clamp, instruction.op, static_cast<float>(leaf.literal.real()))) break;
      next_part = parts.size();
    } else {
      if (instruction.op != ScalarOp::mul && instruction.op != ScalarOp::add) break;
      const Place given =
          is_number ? builder_.uniform(leaf.literal, sums_.shape()) : formula_.operands[leaf.arguments[0]];
      const Place place = view_of(given, ir::identity_map(sums_.rank()), loops);
      const auto repeats = [&](int loop) { return same(place.axes[loop].stride, 0); };
      const bool is_by_column = std::ranges::all_of(contraction.rows, repeats);
      const size_t part = instruction.op == ScalarOp::mul ? 0 : (is_by_column && !is_narrow && next_part <= 1 ? 1 : 2);
      // A residual that repeats along the vectors would have to be written out.
      if (part < next_part || (part < 2 ? !is_by_column : repeats(lane) && !place.axes[lane].is_single())) break;
      head.emplace_back(parts[part], builder_.contiguous(place, {part < 2 ? contraction.column : lane}));
      next_part = part + 1;
    }
    last = reader;
  }
  return last;
}

// What is left to do once `instruction` is known, which becomes the last operand. With -1, that is the accumulator.
Formula EpiloguePlanner::formula_after(int instruction) const {
  const ir::Expression& whole = formula_.expression;
  const auto is_known = [&](int number) {
    return number == instruction ||
           (whole[number].op == ScalarOp::operand && whole[number].arguments[0] == sums_operand_);
  };
  std::vector<bool> needed(whole.length());
  needed.back() = true;
  Formula rest;
  std::vector<int> operands(formula_.operands.size(), -1);
  for (int number = whole.length() - 1; number >= 0; --number) {
    if (!needed[number] || is_known(number)) continue;
    for (const int read : whole[number].reads()) needed[read] = true;
    if (whole[number].op != ScalarOp::operand || operands[whole[number].arguments[0]] >= 0) continue;
    operands[whole[number].arguments[0]] = static_cast<int>(rest.operands.size());
    rest.operands.push_back(formula_.operands[whole[number].arguments[0]]);
  }

  int known = rest.expression.operand(static_cast<int>(rest.operands.size()), accumulator_);
  rest.operands.push_back(view_of(Place{.type = accumulator_}, {}, sums_.shape()));
  if (sums_.type() != accumulator_) known = rest.expression.cast(known, sums_.type());
  std::vector<int> copies(whole.length(), known);
  for (int number = 0; number < whole.length(); ++number) {
    if (!needed[number] || is_known(number)) continue;
    ir::Instruction copy = whole[number];
    for (size_t at = 0; at < copy.reads().size(); ++at) copy.arguments[at] = copies[copy.arguments[at]];
    if (copy.op == ScalarOp::operand) copy.arguments[0] = operands[copy.arguments[0]];
    copies[number] = rest.expression.append(copy);
  }
  return rest;
}

std::string_view EpiloguePlanner::why_no_tail(const Contraction& contraction, const Formula& tail, size_t head_operands,
                                              const EpilogueSupport& support) const {
  if (!support.changes_type && tail.expression.type() != float32) return "its step stores only float32";
  if (tail.operands.size() - 1 + head_operands > Epilogue::max_operands) return "it has too many operands";
  const auto cuts = [&](const Place& operand) { return cuts_rows_short(operand, contraction.rows); };
  return std::ranges::any_of(tail.operands, cuts) ? "an operand would cut the rows into short runs" : "";
}

void EpiloguePlanner::attach(Contraction& contraction, const ir::Shape& loops, const Order& order,
                             const EpilogueSupport& support) {
  Epilogue& epilogue = contraction.epilogue;
  std::vector<std::pair<int*, Place>> head;
  const bool has_head = support.has_head && sums_.type() == float32;
  Formula tail = formula_after(has_head ? take_head(contraction, loops, support, head) : -1);
  epilogue.stores_bfloat16 = has_head && takes_bfloat16(support) && tail.expression.length() == 2 &&
                             tail.expression[1].op == ScalarOp::cast && tail.expression.type() == bfloat16;
  if (epilogue.stores_bfloat16) tail = identity_formula(tail.operands.back());
  if (tail.expression.length() > 1) {
    if (const std::string_view reason = why_no_tail(contraction, tail, head.size(), support); !reason.empty()) {
      ir::decline(result_, "fuse_epilogues", reason);
      left_over_ = std::exchange(tail, identity_formula(tail.operands.back()));
    }
  }
  // Kernels without a head leave their sums in a buffer, so they need a tail if only to store them.
  if (tail.expression.length() > 1 || !support.has_head) {
    const bool merges_scales =
        choices_.precision_of(sums_.node()) != Precision::strict && choices_.allows("merge_scales");
    Epilogue::Tail requantized{static_cast<int>(tail.operands.size()) - 1, tail.expression.type()};
    if (accumulator_ == int32)
      requantized.stages = read_requantization(tail, support.lane, contraction.rows, merges_scales);
    epilogue.tail = requantized.stages.empty() ? compile_tail(tail, support.lane, builder_.kernels()) : requantized;
  }

  contraction.places[result_tensor] = left_over_ ? builder_.allocate({tail.expression.type(), sums_.shape()}, order)
                                                 : places_.allocate_image(result_, order);
  auto place = std::copy(tail.operands.begin(), tail.operands.end() - 1, contraction.places.begin() + 1);
  for (auto& [part, operand] : head) {
    *part = static_cast<int>(place - contraction.places.begin());
    *place++ = std::move(operand);
  }
}

Place EpiloguePlanner::finish(const Contraction& contraction) {
  const Place& sums = contraction.places[result_tensor];
  if (!left_over_) return sums;
  left_over_->operands.back() = sums;
  Place result = places_.allocate(result_, order_of(sums));
  builder_.add(map_step(result, *left_over_, builder_.kernels()));
  return result;
}

}  // namespace weft::cpu
