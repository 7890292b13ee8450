#include "ir/tape_op.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace weft::ir {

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
