// merge_scales(), of epilogue.h.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "backends/cpu/steps/epilogue.h"

namespace weft::cpu {
namespace {

using Kind = EpilogueOp::Kind;

constexpr double infinity = std::numeric_limits<double>::infinity();

bool is_whole(double number) { return std::nearbyint(number) == number; }

// What is yet to be done to the operations' result x: clamp(x, low, high) * factor + term, where the factor is
// positive.
class Merger {
 public:
  void take(const TailOp& step) {
    if (take_number(step)) return;
    if (step.op.kind == Kind::round) return quantize();
    if (step.op.kind == Kind::to_byte && is_integer()) return bound(step.op.low, step.op.high);
    if (step.op.kind == Kind::add_bytes && !is_pending_bound()) return mix(step);
    flush();
    add(step);
  }

  std::vector<TailOp> finish() && {
    flush();
    return std::move(merged_);
  }

 private:
  void add(const TailOp& step) { merged_.push_back(step); }
  bool follows_rounding() const { return !merged_.empty() && merged_.back().op.kind == Kind::quantize; }
  bool is_pending_bound() const { return low_ != -infinity || high_ != infinity; }
  bool is_integer() const { return follows_rounding() && !is_pending_bound() && factor_ == 1 && is_whole(term_); }

  bool take_number(const TailOp& step) {
    const double number = std::bit_cast<float>(step.number);
    if (step.operand != TailOp::is_number || !(std::abs(number) < 0x1p30)) return false;
    switch (const Kind kind = step.op.kind) {
      case Kind::add:
      case Kind::sub:
        term_ += kind == Kind::add ? number : -number;
        return true;
      case Kind::mul:
      case Kind::div:
        return number > 0 && multiply(kind == Kind::mul ? number : 1 / number);
      case Kind::min:
        bound(-infinity, number);
        return true;
      case Kind::max:
        bound(number, infinity);
        return true;
      default:
        return false;
    }
  }

  // Only while float32 holds the factor with room to spare.
  bool multiply(double number) {
    if (std::abs(std::log2(factor_ * number)) > 30) return false;
    factor_ *= number;
    term_ *= number;
    return true;
  }

  void bound(double low, double high) {
    low = (low - term_) / factor_;
    high = (high - term_) / factor_;
    if (follows_rounding() && !is_pending_bound() && is_whole(low) && is_whole(high)) {
      EpilogueOp& rounding = merged_.back().op;
      rounding.low = static_cast<float>(std::clamp<double>(rounding.low, low, high));
      rounding.high = static_cast<float>(std::clamp<double>(rounding.high, low, high));
    } else {
      low_ = std::clamp(low_, low, high);
      high_ = std::clamp(high_, low, high);
    }
  }

  // Rounding keeps order, so the bounds may follow it.
  void quantize() {
    const auto rounded = [&](double x) { return static_cast<float>(std::nearbyint(x * factor_ + term_)); };
    add({.op = {.kind = Kind::quantize,
                .factor = static_cast<float>(factor_),
                .term = static_cast<float>(term_),
                .low = rounded(low_),
                .high = rounded(high_)},
         .name = "quantize"});
    clear();
  }

  void mix(TailOp step) {
    EpilogueOp& bytes = step.op;
    term_ -= double{bytes.term} * bytes.factor;
    bytes = {.kind = Kind::mix_bytes, .factor = static_cast<float>(bytes.factor / factor_), .flip = bytes.flip};
    add(step);
  }

  void flush() {
    if (low_ != -infinity)
      add({{Kind::max}, TailOp::is_number, std::bit_cast<int32_t>(static_cast<float>(low_)), "max"});
    if (high_ != infinity)
      add({{Kind::min}, TailOp::is_number, std::bit_cast<int32_t>(static_cast<float>(high_)), "min"});
    if (factor_ != 1 || term_ != 0) {
      add({.op = {.kind = Kind::scale, .factor = static_cast<float>(factor_), .term = static_cast<float>(term_)},
           .name = "mul_add"});
    }
    clear();
  }

  void clear() {
    factor_ = 1;
    term_ = 0;
    low_ = -infinity;
    high_ = infinity;
  }

  std::vector<TailOp> merged_;
  double factor_ = 1;
  double term_ = 0;
  double low_ = -infinity;
  double high_ = infinity;
};

}  // namespace

void merge_scales(Epilogue::Tail& tail) {
  if (tail.type != int8 && tail.type != uint8) return;
  Merger merger;
  for (const TailOp& step : tail.ops) merger.take(step);
  if (std::vector<TailOp> merged = std::move(merger).finish(); merged.size() < tail.ops.size())
    tail.ops = std::move(merged);
}

}  // namespace weft::cpu
