#include "backends/cpu/steps/merged_scales.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace weft::cpu {
namespace {

using Kind = Passage::Kind;
using Stage = PassagePlan::Stage;

constexpr double infinity = std::numeric_limits<double>::infinity();

bool is_whole(double number) { return std::nearbyint(number) == number; }

// What is yet to be done to the stages' result x: clamp(x, low, high) * factor + term, where the factor is positive.
class Merger {
 public:
  explicit Merger(DataType type) : merged_{.type = type} {}

  void take(const Stage& stage) {
    if (take_number(stage)) return;
    if (stage.stage.kind == Kind::round) return quantize();
    if (stage.stage.kind == Kind::to_byte && is_integer()) return bound(stage.stage.low, stage.stage.high);
    if (stage.stage.kind == Kind::add_bytes && !is_pending_bound()) return mix(stage);
    flush();
    add(stage);
  }

  PassagePlan finish() && {
    flush();
    return std::move(merged_);
  }

 private:
  void add(const Stage& stage) { merged_.stages.push_back(stage); }
  bool follows_rounding() const {
    return !merged_.stages.empty() && merged_.stages.back().stage.kind == Kind::quantize;
  }
  bool is_pending_bound() const { return low_ != -infinity || high_ != infinity; }
  bool is_integer() const { return follows_rounding() && !is_pending_bound() && factor_ == 1 && is_whole(term_); }

  bool take_number(const Stage& stage) {
    const double number = std::bit_cast<float>(stage.number);
    if (stage.operand >= 0 || !(std::abs(number) < 0x1p30)) return false;
    switch (const Kind kind = stage.stage.kind) {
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
      Passage::Stage& rounding = merged_.stages.back().stage;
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
    add({{.kind = Kind::quantize,
          .factor = static_cast<float>(factor_),
          .term = static_cast<float>(term_),
          .low = rounded(low_),
          .high = rounded(high_)}});
    clear();
  }

  void mix(Stage stage) {
    Passage::Stage& bytes = stage.stage;
    term_ -= double{bytes.term} * bytes.factor;
    bytes = {.kind = Kind::mix_bytes, .factor = static_cast<float>(bytes.factor / factor_), .flip = bytes.flip};
    add(stage);
  }

  void flush() {
    if (low_ != -infinity) add({{Kind::max}, -1, std::bit_cast<int32_t>(static_cast<float>(low_))});
    if (high_ != infinity) add({{Kind::min}, -1, std::bit_cast<int32_t>(static_cast<float>(high_))});
    if (factor_ != 1 || term_ != 0) {
      add({{.kind = Kind::scale, .factor = static_cast<float>(factor_), .term = static_cast<float>(term_)}});
    }
    clear();
  }

  void clear() {
    factor_ = 1;
    term_ = 0;
    low_ = -infinity;
    high_ = infinity;
  }

  PassagePlan merged_;
  double factor_ = 1;
  double term_ = 0;
  double low_ = -infinity;
  double high_ = infinity;
};

}  // namespace

PassagePlan merge_scales(const PassagePlan& exact) {
  if (exact.type != int8 && exact.type != uint8) return exact;
  Merger merger(exact.type);
  for (const Stage& stage : exact.stages) merger.take(stage);
  PassagePlan merged = std::move(merger).finish();
  return merged.stages.size() < exact.stages.size() ? merged : exact;
}

}  // namespace weft::cpu
