#include "backends/cpu/steps/requantization.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/steps/byte_sums.h"
#include "base/format.h"

namespace weft::cpu {
namespace {

using passes::byte_types;
using Stage = RequantizationStage;

bool is_whole(double number) { return std::nearbyint(number) == number; }
int32_t flip_of(DataType type) { return type == int8 ? 128 : 0; }

// How an instruction's value comes from that of `source`, in the terms of a Requantization.
struct Affine {
  int source = 0;  // An instruction: int32 sums, or bytes.
  Stage stage{};   // Without its numbers, which are these.
  int64_t offset = 0;
  double factor = 1;
  double bias_factor = 1;
  double term = 0;
  double other_factor = 0;
  double low = -std::numeric_limits<double>::infinity();  // Of the value as it stands, with `zero`.
  double high = std::numeric_limits<double>::infinity();
  bool is_rounded = false;
  double zero = 0;
  std::optional<FixedPointNumbers> fixed{};

  bool is_bounded() const { return std::isfinite(low) || std::isfinite(high) || is_rounded; }
  bool has_terms() const { return stage.bias != Stage::absent || stage.other != Stage::absent; }

  bool add(double number) {
    (is_rounded ? zero : term) += number;
    low += number;
    high += number;
    return !is_rounded || (is_whole(number) && std::abs(zero) <= 1024);
  }

  // Only while float32 holds the factor with room to spare.
  bool multiply(double number) {
    if (is_rounded || !(number > 0) || std::abs(std::log2(factor * number)) > 60) return false;
    for (double* each : {&factor, &bias_factor, &term, &other_factor, &low, &high}) *each *= number;
    return true;
  }

  bool bound(double least, double most) {
    low = std::clamp(low, least, most);
    high = std::clamp(high, least, most);
    return !is_rounded || (is_whole(least) && is_whole(most));
  }
};

class RequantizationReader {
 public:
  RequantizationReader(const Formula& formula, int column, const plan::Order& rows)
      : formula_(formula),
        expression_(formula.expression),
        sums_(static_cast<int>(formula.operands.size()) - 1),
        column_(column),
        rows_(rows) {}

  std::vector<Stage> read(bool may_merge_scales) && {
    if (!byte_types.contains(expression_.type())) return {};
    for (int number = 0; number < expression_.length(); ++number) {
      const ir::Instruction& instruction = expression_[number];
      follows_sums_.push_back(operand_at(number) == sums_ ||
                              std::ranges::any_of(instruction.reads(), [&](int read) { return follows_sums_[read]; }));
      values_.push_back(value_of(number));
    }
    const std::vector<int> sources = passes::byte_sources(expression_);
    std::vector<Stage> stages;
    for (int last = expression_.length() - 1; operand_at(last) != sums_;) {
      const int rounded = sources[last];
      if (rounded < 0 || expression_[rounded].op != ScalarOp::cast) return {};
      const int wide = expression_[rounded].arguments[0];
      const bool is_fixed = expression_[wide].type == int32;
      const std::optional<Affine> value = is_fixed ? fixed_point(wide, expression_[rounded].type) : values_[wide];
      if (!value || !value->is_rounded || !follows_sums_[value->source] || (!is_fixed && !may_merge_scales)) return {};
      stages.insert(stages.begin(), finish(*value, rounded, last));
      last = value->source;
    }
    return stages;
  }

 private:
  int operand_at(int number) const {
    return expression_[number].op == ScalarOp::operand ? expression_[number].arguments[0] : Stage::absent;
  }
  bool has_stride(int operand, int loop, int64_t stride) const {
    const plan::Place& place = formula_.operands[operand];
    return loop >= place.rank() || place.axes[loop].is_single() || same(place.axes[loop].stride, stride);
  }
  bool suits_vectors(int operand) const {
    return operand != Stage::absent && operand != sums_ &&
           formula_.operands[operand].storage != plan::Place::positions &&
           (has_stride(operand, column_, 0) || has_stride(operand, column_, 1));
  }
  bool is_by_column(int operand) const {
    return suits_vectors(operand) && std::ranges::all_of(rows_, [&](int loop) { return has_stride(operand, loop, 0); });
  }

  std::optional<Affine> value_of(int number) const {
    const ir::Instruction& instruction = expression_[number];
    if (byte_types.contains(instruction.type))
      return Affine{.source = number, .stage = {.reads_bytes = true}, .offset = -flip_of(instruction.type)};
    if (instruction.type != int32 && instruction.type != float32) return std::nullopt;
    if (operand_at(number) == sums_) return Affine{number};
    const std::span<const int> reads = instruction.reads();
    if (reads.empty() || reads.size() > 2) return std::nullopt;
    const bool commutes = instruction.op == ScalarOp::add || instruction.op == ScalarOp::mul;
    const int side = commutes && (follows_sums_[reads[1]] || !values_[reads[0]]) ? 1 : 0;
    std::optional<Affine> value = values_[reads[side]];
    if (!value) return std::nullopt;
    if (reads.size() == 1) return take_unary(*value, instruction) ? value : std::nullopt;
    const int other = reads[1 - side];
    const bool fits = instruction.type == int32 ? take_offset(*value, instruction.op, other)
                                                : take_real(*value, instruction.op, other);
    return fits ? value : std::nullopt;
  }

  bool take_unary(Affine& value, const ir::Instruction& instruction) const {
    if (instruction.op == ScalarOp::cast) return expression_[instruction.arguments[0]].type != float32;
    if (instruction.op != ScalarOp::round_even) return false;
    // Rounding keeps order, so the bounds may follow it.
    value.low = std::nearbyint(value.low);
    value.high = std::nearbyint(value.high);
    value.is_rounded = true;
    return true;
  }

  bool take_offset(Affine& value, ScalarOp op, int other) const {
    const bool subtracts = op == ScalarOp::sub;
    if (!subtracts && op != ScalarOp::add) return false;
    if (expression_[other].op == ScalarOp::literal) {
      value.offset += expression_[other].literal.integer() * (subtracts ? -1 : 1);
      return true;
    }
    const int operand = operand_at(other);
    const auto free = std::ranges::find(value.stage.column_offsets, Stage::absent, &Stage::Offset::operand);
    if (is_by_column(operand) && free != value.stage.column_offsets.end()) {
      *free = {operand, subtracts};
      return true;
    }
    return subtracts && suits_vectors(operand) && std::exchange(value.stage.row_offsets, operand) == Stage::absent;
  }

  bool take_real(Affine& value, ScalarOp op, int other) const {
    if (expression_[other].op == ScalarOp::literal) return take_number(value, op, expression_[other].literal.real());
    if (value.is_bounded()) return false;
    if (values_[other]) return (op == ScalarOp::add || op == ScalarOp::sub) && take_bytes(value, op, *values_[other]);
    const int operand = operand_at(other);
    if (!is_by_column(operand)) return false;
    if (op == ScalarOp::add) {
      value.bias_factor = 1;
      return std::exchange(value.stage.bias, operand) == Stage::absent;
    }
    // A zero point moves in front of the scale.
    const double steps = std::nearbyint(value.term / value.factor);
    if (op != ScalarOp::mul || value.has_terms() || steps * value.factor != value.term || std::abs(steps) > 256)
      return false;
    value.offset += static_cast<int64_t>(steps);
    value.term = 0;
    return std::exchange(value.stage.scale, operand) == Stage::absent;
  }

  static bool take_number(Affine& value, ScalarOp op, double number) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    if (!(std::abs(number) < 0x1p30)) return false;
    // clang-format off
    switch (op) {
      case ScalarOp::add: return value.add(number);
      case ScalarOp::sub: return value.add(-number);
      case ScalarOp::mul: return value.multiply(number);
      case ScalarOp::div: return value.multiply(1 / number);
      case ScalarOp::min: return value.bound(-infinity, number);
      case ScalarOp::max: return value.bound(number, infinity);
      default: return false;
    }
    // clang-format on
  }

  // `addend` must be an operand of bytes, dequantised by numbers.
  bool take_bytes(Affine& value, ScalarOp op, const Affine& addend) const {
    const int operand = operand_at(addend.source);
    const Stage& own = addend.stage;
    if (!own.reads_bytes || !suits_vectors(operand) || !has_stride(operand, column_, 1) || addend.is_bounded() ||
        addend.has_terms() || own.scale != Stage::absent || own.row_offsets != Stage::absent ||
        own.column_offsets[0].operand != Stage::absent || std::abs(addend.offset) > 512)
      return false;
    const double sign = op == ScalarOp::sub ? -1 : 1;
    value.other_factor = sign * addend.factor;
    value.term += sign * (addend.term + static_cast<double>(addend.offset) * addend.factor);
    return std::exchange(value.stage.other, operand) == Stage::absent;
  }

  // The number in `op(x, number)`, if instruction `x` is that. `x` then moves to the first argument.
  std::optional<int64_t> peel(int& x, ScalarOp op) const {
    const ir::Instruction& instruction = expression_[x];
    if (instruction.op != op || expression_[instruction.arguments[1]].op != ScalarOp::literal) return std::nullopt;
    x = instruction.arguments[0];
    return expression_[instruction.arguments[1]].literal.integer();
  }

  // As `peel`, for a scaling by two numbers.
  std::optional<FixedScale> peel_scale(int& x) const {
    const ir::Instruction& instruction = expression_[x];
    if (!is_scaling(instruction.op)) return std::nullopt;
    const ir::Instruction& shift = expression_[instruction.arguments[2]];
    const auto multiplier = shift.op == ScalarOp::literal ? peel(x, instruction.op) : std::nullopt;
    if (!multiplier) return std::nullopt;
    return FixedScale{static_cast<int32_t>(*multiplier),
                      static_cast<int32_t>(std::clamp<int64_t>(shift.literal.integer(), 1, 62)),
                      instruction.op == ScalarOp::scale_twice};
  }

  // scale(scale(bytes - zero)), where the inner scaling is by a power of two, and either may be left out.
  std::optional<Affine> fixed_term(int x, FixedTerm& term) const {
    constexpr int32_t most_places = 21;  // With nine bits of a centred byte, and one to spare for the sum.
    const auto doubles = [&](const FixedScale& scale) {
      return scale.multiplier == 1 << 30 && scale.shift <= 30 && 30 - scale.shift <= most_places;
    };
    std::optional<FixedScale> scale = peel_scale(x);
    if (scale && !doubles(*scale)) term.scale = *std::exchange(scale, peel_scale(x));
    if (scale && !doubles(*scale)) return std::nullopt;
    if (scale) term.places = 30 - scale->shift;
    const std::optional<Affine>& bytes = values_[x];
    const bool is_plain = bytes && bytes->stage.reads_bytes && bytes->stage.row_offsets == Stage::absent &&
                          bytes->stage.column_offsets[0].operand == Stage::absent && std::abs(bytes->offset) < 256;
    return is_plain ? bytes : std::nullopt;
  }

  // term(bytes) + term(an operand's bytes), or their difference.
  std::optional<Affine> fixed_sum(const ir::Instruction& sum, FixedPointNumbers& fixed) const {
    fixed.subtracts = sum.op == ScalarOp::sub;
    if (!fixed.subtracts && sum.op != ScalarOp::add) return std::nullopt;
    const int side = !fixed.subtracts && follows_sums_[sum.arguments[1]] ? 1 : 0;
    std::optional<Affine> value = fixed_term(sum.arguments[side], fixed.source);
    const std::optional<Affine> addend = fixed_term(sum.arguments[1 - side], fixed.other);
    const int other = addend ? operand_at(addend->source) : Stage::absent;
    if (!value || !suits_vectors(other) || !has_stride(other, column_, 1)) return std::nullopt;
    value->stage.other = other;
    fixed.other_offset = static_cast<int32_t>(addend->offset);
    return value;
  }

  // min(max(scale(x), low), high) + zero, as ops::Rescale lowers.
  std::optional<Affine> fixed_point(int last, DataType type) const {
    const int64_t zero = peel(last, ScalarOp::add).value_or(0);
    const std::optional<int64_t> high = peel(last, ScalarOp::min);
    const std::optional<int64_t> low = peel(last, ScalarOp::max);
    const ir::Instruction& scaling = expression_[last];
    if (!low || !high || *low > *high || *low + zero < Scalar::lowest(type).integer() ||
        *high + zero > Scalar::highest(type).integer() || std::abs(zero) > 512 || !is_scaling(scaling.op))
      return std::nullopt;
    FixedPointNumbers fixed{.scale = {.rounds_twice = scaling.op == ScalarOp::scale_twice}};
    const int x = scaling.arguments[0];
    std::optional<Affine> value = values_[x] ? values_[x] : fixed_sum(expression_[x], fixed);
    const auto take = [&](int instruction, int32_t& number, int& operand) {
      if (expression_[instruction].op == ScalarOp::literal) {
        number = static_cast<int32_t>(expression_[instruction].literal.integer());
        return true;
      }
      operand = operand_at(instruction);
      return is_by_column(operand) && value->stage.other == Stage::absent;
    };
    if (!value || !take(scaling.arguments[1], fixed.scale.multiplier, value->stage.multipliers) ||
        !take(scaling.arguments[2], fixed.scale.shift, value->stage.shifts))
      return std::nullopt;
    value->fixed = fixed;
    value->is_rounded = true;
    value->bound(static_cast<double>(*low), static_cast<double>(*high));
    value->add(static_cast<double>(zero));
    return value;
  }

  // `rounded` casts the value to bytes, which alone decide `last`.
  Stage finish(Affine value, int rounded, int last) const {
    const int32_t flip = flip_of(expression_[rounded].type);
    value.add(flip);
    value.bound(0, 255);
    Stage stage = value.stage;
    stage.numbers = {.offset = static_cast<int32_t>(value.offset),
                     .factor = static_cast<float>(value.factor),
                     .bias_factor = static_cast<float>(value.bias_factor),
                     .term = static_cast<float>(value.term),
                     .other_factor = static_cast<float>(value.other_factor),
                     .low = static_cast<float>(value.low - value.zero),
                     .high = static_cast<float>(value.high - value.zero),
                     .zero = static_cast<int32_t>(value.zero),
                     .source_flip = static_cast<uint8_t>(flip_of(expression_[value.source].type)),
                     .other_flip = static_cast<uint8_t>(
                         stage.other != Stage::absent ? flip_of(formula_.operands[stage.other].type) : 0),
                     .fixed = value.fixed};
    if (value.fixed && stage.other != Stage::absent) stage.numbers = as_real_sum(stage.numbers).value_or(stage.numbers);
    const passes::ByteTable by_bits = passes::tabulate(expression_, rounded, last);
    passes::ByteTable table{};
    for (int byte = 0; byte < 256; ++byte) table[byte] = by_bits[byte ^ flip];
    stage.numbers.result_flip = table[0];
    if (!passes::only_flips(table, table[0])) stage.table = table;
    return stage;
  }

  const Formula& formula_;
  const ir::Expression& expression_;
  int sums_;  // An operand.
  int column_;
  const plan::Order& rows_;
  std::vector<bool> follows_sums_;
  std::vector<std::optional<Affine>> values_;
};

template <class T>
Plane<const T*> plane_at(OperandPlanes operands, int operand) {
  if (operand == Stage::absent) return {};
  return {static_cast<const T*>(operands[operand].data), operands[operand].row_stride, operands[operand].column_stride};
}

}  // namespace

std::vector<Stage> read_requantization(const Formula& formula, int column, const plan::Order& rows,
                                       bool may_merge_scales) {
  return RequantizationReader(formula, column, rows).read(may_merge_scales);
}

std::string to_string(std::span<const Stage> stages) {
  std::vector<std::string_view> parts;
  for (const Stage& stage : stages) {
    parts.emplace_back(stage.other != Stage::absent ? "add bytes" : "requantize");
    if (stage.table) parts.emplace_back("table");
  }
  return format("{}", join(parts, ", "));
}

void requantize(const Kernels& kernels, std::span<const Stage> stages, Plane<const void*> source,
                OperandPlanes operands, Plane<uint8_t*> result, int64_t rows, int64_t columns) {
  for (const Stage& stage : stages) {
    const auto offsets = [&](size_t at) {
      const auto [operand, subtracts] = stage.column_offsets[at];
      return Requantization::Offset{plane_at<int32_t>(operands, operand), subtracts};
    };
    kernels.requantize({.numbers = stage.numbers,
                        .source = source,
                        .reads_bytes = stage.reads_bytes,
                        .column_offsets = {offsets(0), offsets(1)},
                        .row_offsets = plane_at<int32_t>(operands, stage.row_offsets),
                        .scale = plane_at<float>(operands, stage.scale),
                        .bias = plane_at<float>(operands, stage.bias),
                        .multipliers = plane_at<int32_t>(operands, stage.multipliers),
                        .shifts = plane_at<int32_t>(operands, stage.shifts),
                        .other = plane_at<uint8_t>(operands, stage.other),
                        .table = stage.table ? stage.table->data() : nullptr,
                        .result = result,
                        .rows = rows,
                        .columns = columns});
    source = {result.data, result.row_stride, 1};
  }
}

}  // namespace weft::cpu
