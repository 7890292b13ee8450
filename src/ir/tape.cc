#include "ir/tape.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>
#include <limits>

#include "base/error.h"
#include "base/log.h"

namespace weft::ir {
namespace {

// Repeated squaring doubles the factors each time; a product with more than this is left as it was written.
constexpr size_t max_factors = 16;

thread_local std::string blamed;

bool is_commutative(TapeOp op) {
  return op == TapeOp::add || op == TapeOp::min || op == TapeOp::max || op == TapeOp::equal;
}

[[noreturn]] void fail_to_compute(TapeOp op, int64_t b) {
  const bool by_zero = (op == TapeOp::divide || op == TapeOp::remainder) && b == 0;
  fail(ErrorKind::invalid_argument, "{}", by_zero ? "a size is divided by zero" : "a size overflows 64 bits");
}

}  // namespace

std::vector<int64_t> Sizes::operator()(const Shape& shape) const {
  std::vector<int64_t> values;
  values.reserve(shape.size());
  for (const Dim dim : shape) values.push_back((*this)(dim));
  return values;
}

size_t Tape::HashEntry::operator()(const Entry& entry) const noexcept {
  auto hash = static_cast<uint64_t>(entry.immediate) + static_cast<uint64_t>(entry.op);
  for (const int argument : entry.arguments) hash = hash * 0x9E3779B97F4A7C15 + static_cast<uint64_t>(argument);
  return hash;
}

Dim Tape::parameter(int64_t example) { return append({TapeOp::parameter, {}, parameters_++}, example); }

bool Tape::depends_on_data(Dim dim) {
  dim = simplest(dim);
  return dim.tape_ != nullptr && dim.tape_->needs_[dim.slot_] > dim.tape_->input_sizes_;
}

bool Tape::replay(std::span<const int64_t> parameters, Sizes& sizes) const {
  sizes.slots_.resize(entries_.size());
  sizes.levels_ = 0;
  return resume(parameters, sizes);
}

bool Tape::resume(std::span<const int64_t> parameters, Sizes& sizes) const {
  std::vector<int64_t>& values = sizes.slots_;
  for (const size_t end = std::min(parameters.size() + 1, levels_.size()); sizes.levels_ < end; ++sizes.levels_) {
    for (const int slot : levels_[sizes.levels_]) {
      const auto& [op, from, immediate] = entries_[slot];
      std::optional<int64_t> value = op == TapeOp::parameter ? parameters[immediate] : immediate;
      if (op != TapeOp::constant && op != TapeOp::parameter)
        value = compute(op, values[from[0]], values[from[1]], values[from[2]]);
      values[slot] = value.value_or(examples_[slot]);
      if (value && (!guards_[slot] || guards_[slot] == value)) continue;
      sizes.failed_ = slot;
      return false;
    }
  }
  return true;
}

void Tape::blame(std::string_view label) {
  if (is_logging()) blamed = label;
}

std::string Tape::describe_failure(const Sizes& sizes) const {
  const int slot = sizes.failed_;
  if (sizes.slots_[slot] == examples_[slot]) return "a size overflows, or is divided by zero";
  const auto& [op, from, immediate] = entries_[slot];
  const auto describe = [&, op = op, from = from](const std::vector<int64_t>& values) {
    const auto real = [&](int side) { return std::bit_cast<double>(values[from[side]]); };
    if (op == TapeOp::equal || op == TapeOp::less)
      return format("{} {} {}", values[from[0]], op == TapeOp::equal ? "==" : "<", values[from[1]]);
    if (op == TapeOp::real_equal || op == TapeOp::real_less)
      return format("{} {} {}", real(0), op == TapeOp::real_equal ? "==" : "<", real(1));
    const bool is_real = op >= TapeOp::to_real && op <= TapeOp::real_to_float32;
    return is_real ? format("{}", std::bit_cast<double>(values[slot])) : format("{}", values[slot]);
  };
  const auto culprit = culprits_.find(slot);
  return format("{}{} has become {}", culprit != culprits_.end() ? format("at {}, ", quote(culprit->second)) : "",
                describe(examples_), describe(sizes.slots_));
}

Tape::Formula Tape::formula(Dim dim) {
  Tape& tape = *dim.tape_;
  const auto& [op, from, immediate] = tape.entries_[dim.slot_];
  if (op == TapeOp::parameter) return {op, {}};
  return {op, {tape.at(from[0]), tape.at(from[1]), tape.at(from[2])}};
}

std::vector<Dim> Tape::guarded() {
  std::vector<Dim> dims;
  for (int slot = 0; slot < std::ssize(entries_); ++slot) {
    if (guards_[slot]) dims.push_back({examples_[slot], this, slot});
  }
  return dims;
}

Dim Tape::record(TapeOp op, Dim a, Dim b, Dim c) {
  a = simplest(a);
  b = simplest(b);
  c = simplest(c);
  Tape* tape = a.tape_ != nullptr ? a.tape_ : (b.tape_ != nullptr ? b.tape_ : c.tape_);
  if (tape == nullptr) {
    const std::optional<int64_t> value = compute(op, a.value_, b.value_, c.value_);
    if (!value) fail_to_compute(op, b.value_);
    return *value;
  }

  const auto is = [](Dim dim, int64_t value) { return dim.tape_ == nullptr && dim.value_ == value; };
  const auto identical = [](Dim x, Dim y) { return slot(x) == slot(y) && x.value_ == y.value_; };
  if (is_commutative(op) && (a.tape_ == nullptr || (b.tape_ != nullptr && b.slot_ < a.slot_))) std::swap(a, b);
  if ((op == TapeOp::add || op == TapeOp::subtract) && is(b, 0)) return a;
  const bool selects = op == TapeOp::select || op == TapeOp::real_select;
  if (selects && a.tape_ == nullptr) return a.value_ != 0 ? b : c;
  if (selects && identical(b, c)) return b;
  if (identical(a, b)) {
    if (op == TapeOp::min || op == TapeOp::max) return a;
    if (op == TapeOp::equal) return 1;
    if (op == TapeOp::less || op == TapeOp::subtract) return 0;
  }
  if (op == TapeOp::multiply) {
    Product product;
    if (tape->factorise(a, product) && tape->factorise(b, product)) return tape->multiply_out(std::move(product));
  }
  if (op == TapeOp::divide || op == TapeOp::remainder) {
    if (const std::optional<Dim> quotient = tape->cancel(a, b)) return op == TapeOp::divide ? *quotient : 0;
  }
  return tape->append(op, a, b, c);
}

Dim Tape::simplest(Dim dim) {
  Tape* tape = dim.tape_;
  if (tape == nullptr) return dim;
  dim = tape->at(dim.slot_);
  Product product;
  if (dim.tape_ == nullptr || !tape->has_replaced_factor(dim.slot_) || !tape->factorise(dim, product)) return dim;
  // Engines still ask about sizes when they bind, but a frozen tape takes no new slot.
  return tape->frozen_ && !product.factors.empty() ? dim : tape->multiply_out(std::move(product));
}

int64_t Tape::guard(Dim dim) {
  dim = simplest(dim);
  if (dim.tape_ == nullptr) return dim.value_;
  if (dim.tape_->mode_ == Mode::exact) {
    dim.tape_->guards_[dim.slot_] = dim.value_;
    if (is_logging() && !blamed.empty()) dim.tape_->culprits_.emplace(dim.slot_, blamed);
    dim.tape_->learn(dim.slot_, dim.value_);
  } else {
    // An answer from a made-up example is not to be trusted, so it leaves a guard that the example itself fails.
    dim.tape_->guards_[dim.slot_] = ~dim.value_;
  }
  return dim.value_;
}

bool Tape::is_provisional(Dim dim) { return dim.tape_ != nullptr && dim.tape_->mode_ == Mode::provisional; }

std::optional<int> Tape::slot(Dim dim) { return dim.tape_ != nullptr ? std::optional(dim.slot_) : std::nullopt; }

Dim Tape::append(const Entry& entry, int64_t example) {
  ensure(!frozen_, "sizes are computed while a trace is compiled, not after");
  if (const auto found = slots_.find(entry); found != slots_.end()) return {example, this, found->second};
  int needs = entry.op == TapeOp::parameter ? parameters_ : 0;
  if (entry.op != TapeOp::parameter && entry.op != TapeOp::constant) {
    for (const int argument : entry.arguments) needs = std::max(needs, needs_[argument]);
  }
  // The slot comes to exist last, since a builder goes on with its tape after memory has run out.
  const auto slot = static_cast<int>(entries_.size());
  const auto put = [&](auto& column, auto value) {
    column.resize(slot + 1);
    column[slot] = value;
  };
  put(needs_, needs);
  put(examples_, example);
  put(stand_in_, slot);
  put(guards_, std::nullopt);
  if (needs >= std::ssize(levels_)) levels_.resize(needs + 1);
  entries_.push_back(entry);
  levels_[needs].push_back(slot);
  slots_.emplace(entry, slot);
  return {example, this, slot};
}

Dim Tape::append(TapeOp op, Dim a, Dim b, Dim c) {
  const std::optional<int64_t> example = compute(op, a.value_, b.value_, c.value_);
  if (!example && mode_ == Mode::exact) fail_to_compute(op, b.value_);
  return at(append({op, {slot_for(a), slot_for(b), slot_for(c)}, 0}, example.value_or(1)).slot_);
}

int Tape::slot_for(Dim dim) {
  ensure(dim.tape_ == nullptr || dim.tape_ == this, "the sizes of one trace share a tape");
  return dim.tape_ != nullptr ? dim.slot_ : append({TapeOp::constant, {}, dim.value_}, dim.value_).slot_;
}

Dim Tape::at(int slot) {
  while (stand_in_[slot] != slot) slot = stand_in_[slot];
  return entries_[slot].op == TapeOp::constant ? Dim(examples_[slot]) : Dim(examples_[slot], this, slot);
}

// Whether a guard has replaced a part of a product since multiply_out wrote it, as ((a * b) * c) * 4.
bool Tape::has_replaced_factor(int slot) const {
  for (size_t depth = 0; depth <= max_factors && entries_[slot].op == TapeOp::multiply; ++depth) {
    const auto [rest, factor, unused] = entries_[slot].arguments;
    if (stand_in_[rest] != rest || stand_in_[factor] != factor || entries_[factor].op == TapeOp::multiply) return true;
    slot = rest;
  }
  return false;
}

bool Tape::factorise(Dim dim, Product& product) {
  std::vector<Dim> pending{dim};
  while (!pending.empty()) {
    dim = pending.back();
    pending.pop_back();
    if (dim.tape_ == nullptr) {
      if (__builtin_mul_overflow(product.coefficient, dim.value_, &product.coefficient)) return false;
    } else if (const Entry& entry = entries_[dim.slot_]; entry.op == TapeOp::multiply) {
      pending.insert(pending.end(), {at(entry.arguments[0]), at(entry.arguments[1])});
    } else {
      product.factors.push_back(dim.slot_);
    }
    if (product.factors.size() + pending.size() > max_factors) return false;
  }
  std::ranges::sort(product.factors);
  return true;
}

Dim Tape::multiply_out(Product product) {
  if (product.factors.empty() || product.coefficient == 0) return product.coefficient;
  Dim result = at(product.factors[0]);
  for (const int factor : std::span(product.factors).subspan(1)) result = append(TapeOp::multiply, result, at(factor));
  return product.coefficient == 1 ? result : append(TapeOp::multiply, result, product.coefficient);
}

std::optional<Dim> Tape::cancel(Dim dividend, Dim divisor) {
  Product above;
  Product below;
  if (divisor.value_ == 0 || !factorise(dividend, above) || !factorise(divisor, below)) return std::nullopt;
  if (compute(TapeOp::remainder, above.coefficient, below.coefficient, 0) != 0) return std::nullopt;
  if (!std::ranges::includes(above.factors, below.factors)) return std::nullopt;
  if (mode_ == Mode::exact) guard(record(TapeOp::equal, divisor, 0));
  Product quotient{above.coefficient / below.coefficient, {}};
  std::ranges::set_difference(above.factors, below.factors, std::back_inserter(quotient.factors));
  return multiply_out(std::move(quotient));
}

void Tape::learn(int slot, int64_t value) {
  const int constant = slot_for(value);
  stand_in_[slot] = constant;
  const Entry entry = entries_[slot];
  const Dim a = at(entry.arguments[0]);
  const Dim b = at(entry.arguments[1]);
  const auto is_comparison = [&](Dim dim) {
    return dim.tape_ != nullptr && (entries_[dim.slot_].op == TapeOp::equal || entries_[dim.slot_].op == TapeOp::less);
  };
  if (entry.op == TapeOp::multiply && value == 1 && a.value_ == 1) {  // A conjunction holds, so both sides do.
    guard(a);
    guard(b);
  } else if (entry.op == TapeOp::equal && is_comparison(a) && b.tape_ == nullptr) {  // A negation.
    guard(a);
  } else if (entry.op == TapeOp::equal && value == 1) {
    // A constant stands for anything, and otherwise the slot that is known sooner, so none comes to depend on itself
    // or on a later stage.
    const auto lateness = [&](Dim dim) { return std::pair(needs_[dim.slot_], dim.slot_); };
    const bool a_is_simpler = a.tape_ == nullptr || (b.tape_ != nullptr && lateness(a) < lateness(b));
    const int simpler = slot_for(a_is_simpler ? a : b);
    const int other = slot_for(a_is_simpler ? b : a);
    stand_in_[other] = simpler;
  }
}

std::optional<int64_t> compute(TapeOp op, int64_t a, int64_t b, int64_t c) {
  const auto x = std::bit_cast<double>(a);
  const auto y = std::bit_cast<double>(b);
  const auto bits = [](double value) { return std::bit_cast<int64_t>(value); };
  int64_t result = 0;
  switch (op) {
    case TapeOp::add:
      return __builtin_add_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case TapeOp::subtract:
      return __builtin_sub_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case TapeOp::multiply:
      return __builtin_mul_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case TapeOp::divide:
    case TapeOp::remainder: {
      if (b == 0 || (b == -1 && a == std::numeric_limits<int64_t>::min())) return std::nullopt;
      const int64_t rounded_up = a % b != 0 && (a < 0) != (b < 0) ? 1 : 0;
      return op == TapeOp::divide ? a / b - rounded_up : a % b + rounded_up * b;
    }
    case TapeOp::min:
      return std::min(a, b);
    case TapeOp::max:
      return std::max(a, b);
    case TapeOp::equal:
      return a == b;
    case TapeOp::less:
      return a < b;
    case TapeOp::select:
    case TapeOp::real_select:
      return a != 0 ? b : c;
    case TapeOp::to_real:
      return bits(static_cast<double>(a));
    case TapeOp::real_add:
      return bits(x + y);
    case TapeOp::real_subtract:
      return bits(x - y);
    case TapeOp::real_multiply:
      return bits(x * y);
    case TapeOp::real_divide:
      return bits(x / y);
    case TapeOp::real_remainder:
      return bits(std::fmod(x, y));
    case TapeOp::real_power:
      return bits(std::pow(x, y));
    case TapeOp::real_sqrt:
      return bits(std::sqrt(x));
    case TapeOp::real_exp:
      return bits(std::exp(x));
    case TapeOp::real_log:
      return bits(std::log(x));
    case TapeOp::real_round_even:
      return bits(std::nearbyint(x));
    case TapeOp::real_equal:
      return x == y;
    case TapeOp::real_less:
      return x < y;
    case TapeOp::real_to_float32:
      return bits(static_cast<float>(x));
    case TapeOp::real_floor:
      return std::abs(x) < 0x1p63 ? std::optional(static_cast<int64_t>(std::floor(x))) : std::nullopt;
    case TapeOp::constant:
    case TapeOp::parameter:
      break;
  }
  return std::nullopt;
}

}  // namespace weft::ir
