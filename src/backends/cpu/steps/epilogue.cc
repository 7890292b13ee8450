#include "backends/cpu/steps/epilogue.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "base/arithmetic.h"
#include "base/format.h"
#include "base/subnormals.h"

namespace weft::cpu {
namespace {

using Kind = EpilogueOp::Kind;

bool is_byte(DataType type) { return type == int8 || type == uint8; }

const auto& binary_kinds() {
  static const std::map<std::pair<ScalarOp, DataType>, Kind> kinds{
      {{ScalarOp::add, int32}, Kind::add_integer}, {{ScalarOp::sub, int32}, Kind::sub_integer},
      {{ScalarOp::add, float32}, Kind::add},       {{ScalarOp::sub, float32}, Kind::sub},
      {{ScalarOp::mul, float32}, Kind::mul},       {{ScalarOp::div, float32}, Kind::div},
      {{ScalarOp::min, float32}, Kind::min},       {{ScalarOp::max, float32}, Kind::max}};
  return kinds;
}

// Reads a formula as a chain: each instruction that depends on the sums must read the last one that did. Its other
// argument is a number, an operand, dequantised bytes, or the one earlier link that is saved.
class ChainReader {
 public:
  ChainReader(const Formula& formula, int lane, const Kernels& kernels)
      : formula_(formula), expression_(formula.expression), lane_(lane), kernels_(kernels) {}

  std::optional<std::vector<TailOp>> read() && {
    if (formula_.operands.back().type == float64) return std::nullopt;
    if (!TypeSet{int32, float32, bfloat16, int8, uint8}.contains(expression_.type())) return std::nullopt;
    for (int number = 0; number < expression_.length(); ++number) {
      const ir::Instruction& instruction = expression_[number];
      if (is_part_of_leaky(number)) continue;
      const bool is_sums =
          instruction.op == ScalarOp::operand && instruction.arguments[0] + 1 == std::ssize(formula_.operands);
      if (!is_sums && std::ranges::none_of(instruction.reads(), [&](int read) { return links_.contains(read); }))
        continue;
      if (is_sums ? last_ >= 0 : !read_link(number)) return std::nullopt;
      links_[last_ = number] = ops_.size();
    }
    const bool is_whole = last_ + 1 == expression_.length() && !awaits_flip_;
    return is_whole ? std::optional(std::move(ops_)) : std::nullopt;
  }

 private:
  const ir::Instruction& argument(int number, int position = 0) const {
    return expression_[expression_[number].arguments[position]];
  }

  bool add(std::string_view name, const EpilogueOp& op, Scalar number = Scalar::from_real(float32, 0)) {
    ops_.push_back({.op = op, .name = name});
    number.store(reinterpret_cast<std::byte*>(&ops_.back().number));
    return true;
  }

  // select(x < 0, x * slope, x), as leakyRelu and prelu lower.
  bool is_leaky(const ir::Instruction& select) const {
    if (select.op != ScalarOp::select || select.type != float32) return false;
    const ir::Instruction& less = expression_[select.arguments[0]];
    const ir::Instruction& scaled = expression_[select.arguments[1]];
    const int x = select.arguments[2];
    return less.op == ScalarOp::less && less.arguments[0] == x &&
           expression_[less.arguments[1]].op == ScalarOp::literal &&
           expression_[less.arguments[1]].literal.real() == 0 && scaled.op == ScalarOp::mul &&
           std::ranges::count(scaled.reads(), x) == 1;
  }

  bool is_part_of_leaky(int number) const {
    return std::ranges::any_of(expression_.instructions(), [&](const ir::Instruction& select) {
      return is_leaky(select) && (select.arguments[0] == number || select.arguments[1] == number);
    });
  }

  bool read_link(int number) {
    const ir::Instruction& instruction = expression_[number];
    const std::span<const int> reads = instruction.reads();
    const std::string_view name = info(instruction.op).name;
    if (is_leaky(instruction)) {
      const ir::Instruction& scaled = argument(number, 1);
      return reads[2] == last_ &&
             read_binary("leaky", Kind::leaky, scaled.arguments[scaled.arguments[0] == last_ ? 1 : 0]);
    }
    const bool commutes = instruction.op == ScalarOp::add || instruction.op == ScalarOp::mul;
    const int side = commutes && reads[0] != last_ ? 1 : 0;
    if (reads[side] != last_ || reads.size() > 2) return false;
    // uint8(x) ^ 128, of an int8, is x + 128.
    if (std::exchange(awaits_flip_, false)) {
      return instruction.op == ScalarOp::bit_xor && argument(number, 1).op == ScalarOp::literal &&
             argument(number, 1).literal.integer() == 128 && add("add", {Kind::add}, Scalar::from_real(float32, 128));
    }
    if (instruction.op == ScalarOp::cast) return read_cast(expression_[last_].type, instruction.type, number);
    if (reads.size() == 2) {
      const auto kind = binary_kinds().find({instruction.op, instruction.type});
      return kind != binary_kinds().end() && read_binary(name, kind->second, reads[1 - side]);
    }
    if (instruction.type != float32) return false;
    if (instruction.op == ScalarOp::round_even) return add(name, {Kind::round});
    return add(name, {.kind = Kind::unary, .function = kernels_.element(instruction.op, float32)});
  }

  // A byte stays a float in registers, and the final store rounds to bfloat16.
  bool read_cast(DataType from, DataType to, int number) {
    if (from == int32) return to == float32 && add("to_float", {Kind::to_float});
    if (from == float32 && to == int8) return add("to_int8", {.kind = Kind::to_byte, .low = -128, .high = 127});
    if (from == float32 && to == uint8) return add("to_uint8", {.kind = Kind::to_byte, .high = 255});
    if (from == float32) return to == bfloat16 && number + 1 == expression_.length();
    awaits_flip_ = from == int8 && to == uint8;
    return awaits_flip_ || (is_byte(from) && to == float32);
  }

  bool read_binary(std::string_view name, Kind kind, int other) {
    const ir::Instruction& leaf = expression_[other];
    if (leaf.op == ScalarOp::literal) return add(name, {kind}, leaf.literal);
    add(name, {kind});
    if (links_.contains(other)) return read_saved(other);
    if (kind == Kind::add && leaf.op == ScalarOp::cast && argument(other).type == bfloat16) {
      ops_.back().op.kind = Kind::add_bfloat16;
      return read_operand(argument(other), false);
    }
    return kind == Kind::add && leaf.op == ScalarOp::mul ? read_dequantized(other) : read_operand(leaf, true);
  }

  bool read_saved(int link) {
    ops_.back().operand = TailOp::is_saved;
    if (saved_ >= 0) return saved_ == link;
    saved_ = link;
    ops_.insert(ops_.begin() + static_cast<ptrdiff_t>(links_.at(link)), {.op = {Kind::save}, .name = "save"});
    return true;
  }

  bool read_operand(const ir::Instruction& leaf, bool may_repeat) {
    if (leaf.op != ScalarOp::operand) return false;
    const Place& place = formula_.operands[leaf.arguments[0]];
    ops_.back().operand = leaf.arguments[0];
    if (lane_ >= place.rank()) return may_repeat;
    return same(place.axes[lane_].stride, 1) || (may_repeat && same(place.axes[lane_].stride, 0));
  }

  // (float32(bytes) - zero) * scale
  bool read_dequantized(int product) {
    const int difference = expression_[product].arguments[0];
    if (expression_[difference].op != ScalarOp::sub || argument(product, 1).op != ScalarOp::literal ||
        argument(difference).op != ScalarOp::cast || argument(difference, 1).op != ScalarOp::literal) {
      return false;
    }
    const ir::Instruction& bytes = argument(expression_[difference].arguments[0]);
    const int32_t flip = bytes.type == int8 ? 128 : 0;
    const double zero = argument(difference, 1).literal.real() + flip;
    ops_.back().op = {.kind = Kind::add_bytes,
                      .factor = static_cast<float>(argument(product, 1).literal.real()),
                      .term = static_cast<float>(zero),
                      .flip = flip};
    return is_byte(bytes.type) && ops_.back().op.term == zero && read_operand(bytes, false);
  }

  const Formula& formula_;
  const ir::Expression& expression_;
  int lane_;
  const Kernels& kernels_;
  std::vector<TailOp> ops_;
  std::map<int, size_t> links_;  // The instructions of the chain, each with the number of operations that give it.
  int last_ = -1;
  int saved_ = -1;
  bool awaits_flip_ = false;
};

// If `ops` starts with x * sigmoid(x), or x times a clamped line, one operation for that and how many it stands for.
std::optional<std::pair<TailOp, size_t>> as_activation(std::span<const TailOp> ops) {
  size_t next = 1;
  const auto number = [&](Kind kind, float otherwise) {
    if (next == ops.size() || ops[next].op.kind != kind || ops[next].operand != TailOp::is_number) return otherwise;
    const auto given = std::bit_cast<float>(ops[next].number);
    next += std::isnan(given) ? 0 : 1;
    return given;
  };
  TailOp activation{{Kind::silu}, TailOp::is_number, 0, "silu"};
  if (ops[next].name == info(ScalarOp::sigmoid).name) {
    ++next;
  } else {
    activation = {{Kind::gate}, TailOp::is_number, 0, "gate"};
    EpilogueOp& gate = activation.op;
    gate.factor = number(Kind::mul, 1);
    gate.term = number(Kind::add, -0.0F);
    gate.low = number(Kind::max, Clamp{}.low);
    gate.high = number(Kind::min, Clamp{}.high);
    if (gate.low == Clamp{}.low) gate.low = number(Kind::max, Clamp{}.low);
    activation.number = std::bit_cast<int32_t>(number(Kind::mul, 1));
    if (!(gate.low <= gate.high)) return std::nullopt;
  }
  const auto reads_saved = [](const TailOp& op) { return op.operand == TailOp::is_saved; };
  if (!reads_saved(ops[next]) || ops[next].op.kind != Kind::mul || std::ranges::count_if(ops, reads_saved) > 1)
    return std::nullopt;
  return std::pair(activation, next + 1);
}

void join_activation(std::vector<TailOp>& ops) {
  const auto save = std::ranges::find(ops, Kind::save, [](const TailOp& step) { return step.op.kind; });
  if (const auto found = save != ops.end() ? as_activation({save, ops.end()}) : std::nullopt)
    *ops.erase(save, save + static_cast<ptrdiff_t>(found->second) - 1) = found->first;
}

}  // namespace

Epilogue::Tail compile_tail(const Formula& formula, int lane, const Kernels& kernels) {
  Epilogue::Tail tail{static_cast<int>(formula.operands.size()) - 1, formula.expression.type()};
  tail.sum_bytes = static_cast<int64_t>(element_size(formula.operands.back().type));
  if (std::optional<std::vector<TailOp>> ops = ChainReader(formula, lane, kernels).read()) {
    tail.ops = *std::move(ops);
    join_activation(tail.ops);
  } else {
    tail.program = std::make_shared<const ElementProgram>(formula, kernels);
  }
  const auto is_function = [](const TailOp& step) { return step.op.kind == Kind::unary || step.op.kind == Kind::silu; };
  tail.keeps_subnormals = is_float(tail.type) && (tail.program || std::ranges::any_of(tail.ops, is_function));
  return tail;
}

std::string to_string(const Epilogue& epilogue) {
  std::vector<std::string_view> head;
  if (epilogue.scale != 0) head.emplace_back("scale");
  if (epilogue.bias != 0) head.emplace_back("bias");
  if (epilogue.residual != 0) head.emplace_back("residual");
  if (epilogue.clamp != Clamp{}) head.emplace_back("clamp");
  if (epilogue.stores_bfloat16) head.emplace_back("round");
  if (epilogue.tail && !epilogue.tail->stages.empty()) return to_string(epilogue.tail->stages);
  std::vector<std::string_view> tail;
  if (epilogue.tail) {
    for (const TailOp& op : epilogue.tail->ops) tail.push_back(op.name);
    if (epilogue.tail->program) tail.emplace_back("evaluator");
  }
  return format("{}{}{}", join(head, ", "), head.empty() || tail.empty() ? "" : " | ", join(tail, ", "));
}

BoundEpilogue::BoundEpilogue(const Binder& binder, std::span<const Place> places, const Epilogue& epilogue)
    : epilogue_(epilogue), kernels_(binder.kernels) {
  for (size_t tensor = 0; tensor < origins_.size(); ++tensor) origins_[tensor] = binder.origin(places[tensor]);
  if (!epilogue.tail) return;
  scratch_bytes_ = round_up(epilogue.tail->ops.size() * sizeof(EpilogueOp), Memory::alignment);
  if (!epilogue.tail->program) return;
  // The place after the tail's operands stands in for the sums, which are supplied.
  evaluator_.emplace(binder, places.first(epilogue.tail->operands + 2), epilogue.tail->program);
  scratch_bytes_ = 2 * Evaluator::buffer_bytes + evaluator_->scratch_bytes();  // With dense sums and dense results.
}

EpilogueHead BoundEpilogue::head(const Frame& frame, const Offsets& corner, const Loop& rows) const {
  const auto at = [&](int tensor) {
    return tensor != 0 ? frame.address<float>(origins_[tensor]) + corner[tensor] : nullptr;
  };
  const int residual = epilogue_.residual;
  const bool is_narrow = residual != 0 && origins_[residual].element_size == sizeof(uint16_t);
  return {.scale = at(epilogue_.scale),
          .bias = at(epilogue_.bias),
          .residual = is_narrow ? nullptr : at(residual),
          .residual_stride = rows.strides[residual],
          .low = epilogue_.clamp.low,
          .high = epilogue_.clamp.high,
          .clamps = epilogue_.clamp != Clamp{},
          .bfloat16_residual = is_narrow ? frame.address<uint16_t>(origins_[residual]) + corner[residual] : nullptr,
          .stores_bfloat16 = epilogue_.stores_bfloat16};
}

BoundEpilogue::Pass::Pass(const BoundEpilogue& epilogue, const Frame& frame, const Offsets& corner, const Loop& rows,
                          const Loop& columns, std::byte* scratch)
    : bound_(epilogue),
      tail_(*epilogue.epilogue_.tail),
      corner_(corner),
      rows_(rows),
      columns_(columns),
      scratch_(scratch),
      rounds_natively_(tail_.type == bfloat16 && frame.flushes_subnormals && !tail_.keeps_subnormals &&
                       bound_.kernels_.cpu.has(feature::avx512_bf16)),
      ops_(reinterpret_cast<EpilogueOp*>(scratch), tail_.ops.size()) {
  const auto plane = [&](int tensor) {
    const Origin& origin = bound_.origins_[tensor];
    std::byte* first = frame.address(origin);  // Null for positions, which only the evaluator reads.
    return Plane<void*>{first != nullptr ? first + corner[tensor] * origin.element_size : nullptr, rows.strides[tensor],
                        columns.strides[tensor]};
  };
  result_ = plane(0);
  for (int operand = 0; operand < tail_.operands; ++operand) {
    const auto [data, row_stride, column_stride] = plane(operand + 1);
    operands_[operand] = {data, row_stride, column_stride};
  }
  if (bound_.evaluator_)
    evaluator_.emplace(*bound_.evaluator_, frame, rows, columns, scratch + 2 * Evaluator::buffer_bytes);
  for (size_t number = 0; number < tail_.ops.size(); ++number) {
    const TailOp& planned = tail_.ops[number];
    EpilogueOp& op = *std::construct_at(&ops_[number], planned.op);
    if (planned.operand == TailOp::is_number) {
      op.operand = {&planned.number, 0, 0};
    } else if (planned.operand == TailOp::is_saved) {
      op.operand = {nullptr, 0, 1};
    } else {
      op.operand = operands_[planned.operand];
    }
  }
}

void BoundEpilogue::Pass::apply(const void* sums, int64_t stride, int64_t row, int64_t column, int64_t m, int64_t n) {
  if (!tail_.stages.empty()) {
    std::array<Plane<const void*>, Epilogue::max_operands> corners = operands_;
    for (int operand = 0; operand < tail_.operands; ++operand) {
      auto& [data, row_stride, column_stride] = corners[operand];
      data = static_cast<const std::byte*>(data) +
             (row * row_stride + column * column_stride) * bound_.origins_[operand + 1].element_size;
    }
    const Plane<uint8_t*> bytes{static_cast<uint8_t*>(result_.data) + row * result_.row_stride + column,
                                result_.row_stride, 1};
    return requantize(bound_.kernels_, tail_.stages, {sums, stride, 1}, corners, bytes, m, n);
  }
  const KeepingSubnormals mode(tail_.keeps_subnormals);
  if (!evaluator_)
    return bound_.kernels_.epilogue({ops_, sums, stride, result_, tail_.type, row, column, m, n, rounds_natively_});
  const int64_t width = std::min(n, Evaluator::capacity);
  const int64_t height = m * n <= Evaluator::capacity ? m : Evaluator::capacity / width;
  for (int64_t top = 0; top < m; top += height) {
    for (int64_t left = 0; left < n; left += width) {
      Block block{corner_, std::min(height, m - top), std::min(width, n - left)};
      if (row + top > 0) block.offsets = advanced(block.offsets, rows_.strides, row + top);
      if (column + left > 0) block.offsets = advanced(block.offsets, columns_.strides, column + left);
      const void* first = static_cast<const std::byte*>(sums) + (top * stride + left) * tail_.sum_bytes;
      if (!is_contiguous(block, stride, 1)) {
        bound_.kernels_.copy(tail_.sum_bytes)({first, stride, 1}, {scratch_, block.columns, 1}, block.rows,
                                              block.columns);
        first = scratch_;
      }
      evaluator_->supply(tail_.operands, {first});
      evaluator_->store(block, bound_.origins_[0], scratch_ + Evaluator::buffer_bytes);
    }
  }
}

}  // namespace weft::cpu
