#include "backends/cpu/compile/finished_contract.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/compile/peeling.h"
#include "base/format.h"
#include "ir/build.h"
#include "ir/loop_roles.h"
#include "passes/maps.h"

namespace weft::cpu {
namespace {

using ir::Value;
using enum FinishedContract::Operand;

// Whether `value` may differ along `axis`.
bool varies(Value value, int axis) {
  const auto* view = value.as<ir::View>();
  return !same(value.size(axis), 1) && (view == nullptr || view->padding || mentions(view->map, axis));
}

class Finisher {
 public:
  explicit Finisher(Value sums) : operands_(sums.node().operands), shape_(sums.shape()) {
    const auto* finished = sums.as<FinishedContract>();
    options_ = finished != nullptr ? *finished : FinishedContract{*sums.as<ir::Contract>()};
    operands_.resize(operand_count);
  }

  // Each gives whether it took the operation on. Each bound is set once, which ends a long chain of them early.
  bool bound(ScalarOp op, double number) {
    Clamp& clamp = options_.clamp;
    const auto limit = static_cast<float>(number);
    if (std::isnan(number) || (op == ScalarOp::max ? clamp.low != Clamp{}.low : clamp.high != Clamp{}.high))
      return false;
    if (std::isinf(limit) && (limit < 0) == (op == ScalarOp::max)) return false;
    clamp = op == ScalarOp::max ? Clamp{limit, std::max(clamp.high, limit)} : Clamp{clamp.low, limit};
    return true;
  }

  // `other` has the shape that the sums were reshaped to. If it `may_reassociate`, constants are merged, as in
  // (sum + a) * b -> sum * b + a * b.
  bool combine(ScalarOp op, Value other, bool may_reassociate) {
    if (options_.clamp != Clamp{} || operands_[residual]) return false;
    const Value column = by_column(other);
    Value& factor = operands_[scale];
    Value& offset = operands_[shift];
    const bool folds =
        may_reassociate && column && column.is_constant() && factor.is_constant() && offset.is_constant();
    if (op == ScalarOp::mul && column && (folds || (!factor && !offset))) {
      factor = factor ? factor * column : column;
      if (offset) offset = offset * column;
    } else if (op == ScalarOp::add && column && (folds || !offset)) {
      offset = offset ? offset + column : column;
    } else if (op == ScalarOp::sub && (folds || (column && column.is_constant() && !offset))) {
      offset = offset ? offset - column : -column;
    } else if (op == ScalarOp::add && suits_addend(other)) {
      operands_[residual] = reshape(other, shape_);
    } else {
      return false;
    }
    return true;
  }

  Value build() const { return ir::apply(options_, operands_); }

 private:
  // `other` without its repeats, along the result's loops. Nothing if it differs from row to row.
  Value by_column(Value other) const {
    ir::Shape columns(shape_.size(), 1);
    if (const std::optional<Scalar> number = passes::uniform_value(other)) return fill(other.graph(), *number, columns);
    ir::Shape distinct(other.rank(), 1);
    ir::IndexMap positions(other.rank(), ir::fixed_index(0));
    int loop = 0;
    for (int axis = 0; axis < other.rank(); ++axis) {
      const bool differs = varies(other, axis);
      for (ir::Dim covered = 1; !same(covered, other.size(axis)); covered = covered * shape_[loop++]) {
        if (loop == std::ssize(shape_)) return {};
        if (differs && !same(shape_[loop], 1) && !mentions(options_.contract.rhs, loop)) return {};
        if (differs) columns[loop] = shape_[loop];
      }
      if (!differs) continue;
      distinct[axis] = other.size(axis);
      positions[axis] = ir::loop(axis);
    }
    const auto* view = other.as<ir::View>();
    if (view != nullptr && !view->padding) other = ir::view(other.operand(0), compose(view->map, positions), distinct);
    return reshape(other, columns);
  }

  // A broadcast that would have to be written out is better left to a map.
  bool suits_addend(Value other) const {
    const int last = other.rank() - 1;
    if (last >= 0 && same(other.shape(), shape_) && varies(other, last) && mentions(options_.contract.rhs, last))
      return true;
    for (int axis = 0; axis <= last; ++axis) {
      if (!same(other.size(axis), 1) && !varies(other, axis)) return false;
    }
    return true;
  }

  FinishedContract options_;
  std::vector<Value> operands_;
  ir::Shape shape_;
};

bool is_insensitive(Value value) { return value.node().sensitivity == ir::Sensitivity::none; }

// The contraction behind `value` and perhaps a reshape, if nothing else reads either.
Value lone_contract(Value value, const ir::Uses& uses) {
  if (value.as<ir::Reshape>() != nullptr && uses.is_single(value)) value = value.operand(0);
  const bool is_contract = value.as<ir::Contract>() != nullptr || value.as<FinishedContract>() != nullptr;
  return is_contract && value.type() == float32 && uses.is_single(value) ? value : Value();
}

Value finish_contract(Value value, const ir::Uses& uses) {
  const auto* map = value.as<ir::Map>();
  if (map == nullptr || map->expression.length() != 3) return {};
  const ir::Instruction& last = map->expression[2];
  const bool bounds = last.op == ScalarOp::min || last.op == ScalarOp::max;
  if (!bounds && last.op != ScalarOp::add && last.op != ScalarOp::sub && last.op != ScalarOp::mul) return {};
  for (int side = 0; side < (last.op == ScalarOp::sub ? 1 : 2); ++side) {
    const ir::Instruction& mine = map->expression[last.arguments[side]];
    const ir::Instruction& theirs = map->expression[last.arguments[1 - side]];
    const bool is_number = theirs.op == ScalarOp::literal;
    if (mine.op != ScalarOp::operand || (!is_number && (bounds || theirs.op != ScalarOp::operand))) continue;
    const Value sums = lone_contract(value.operand(mine.arguments[0]), uses);
    if (!sums) continue;
    const Value other =
        is_number ? fill(value.graph(), theirs.literal, value.shape()) : value.operand(theirs.arguments[0]);
    if (other == value.operand(mine.arguments[0])) continue;
    Finisher finisher(sums);
    if (bounds ? finisher.bound(last.op, theirs.literal.real())
               : finisher.combine(last.op, other, is_insensitive(value))) {
      return reshape(finisher.build(), value.shape());
    }
  }
  return {};
}

Value invert_divisor(Value value, const ir::Uses& uses) {
  const auto* map = value.as<ir::Map>();
  if (map == nullptr || map->expression.length() != 3 || map->expression[2].op != ScalarOp::div) return {};
  const ir::Instruction& divisor = map->expression[map->expression[2].arguments[1]];
  if (!is_insensitive(value) || divisor.op != ScalarOp::literal || value.node().operands.size() != 1 ||
      !lone_contract(value.operand(0), uses))
    return {};
  const double inverse = 1 / divisor.literal.real();
  return std::isnormal(static_cast<float>(inverse)) ? value.operand(0) * inverse : Value();
}

const FinishedContract& unerase(const void* options) { return *static_cast<const FinishedContract*>(options); }

}  // namespace

constinit const ir::Definition FinishedContract::definition{
    "finished_contract",
    [](const void* options, ir::Operands) {
      return std::vector<ir::TensorType>{{float32, unerase(options).contract.loops.result_shape()}};
    },
    nullptr,
    [](const void* options) {
      const auto& [contract, clamp, coding] = unerase(options);
      return format("{} from {} to {}{}", ir::Contract::definition.print(&contract),
                    Scalar::from_real(float32, clamp.low), Scalar::from_real(float32, clamp.high),
                    coding ? format(", {} bits less {}", coding->bits, coding->zero) : "");
    }};

const ir::Rule finish_contracts{"finish_contracts", finish_contract};
const ir::Rule invert_divisors{"invert_divisors", invert_divisor};

}  // namespace weft::cpu
