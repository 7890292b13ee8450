// The sigmoid and the tanh of an integer LSTM. Each is a table of all 65,536 results of gemmlowp's method, whose own
// errors are some steps, and would otherwise be carried from one time step to the next.
//
// Numbers are int16 in an int32, with as many bits before the point as their names or comments say.
#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/budget.h"
#include "formats/tflite/importers/importers.h"

namespace weft::tflite {
namespace {

constexpr int32_t almost_one = INT16_MAX;

int32_t fixed(double real, int integer_bits) {
  return static_cast<int32_t>(std::lround(std::ldexp(real, 15 - integer_bits)));
}
int32_t saturate(int32_t x) { return std::clamp<int32_t>(x, INT16_MIN, INT16_MAX); }
int32_t times(int32_t a, int32_t b) { return saturate((a * b + (1 << 14)) >> 15); }
int32_t halved(int32_t x, int count) { return (x + (1 << (count - 1)) - (x < 0 ? 1 : 0)) >> count; }

// Taylor's series about -1/8 gives e^x on [-1/4, 0), and each higher bit of x is a factor.
int32_t exp_of_negative(int32_t x, int integer_bits) {
  const int fraction = 15 - integer_bits;
  if (x == 0) return almost_one;
  if (integer_bits > 5 && x < -(32 << fraction)) return 0;
  const int32_t quarter = 1 << (fraction - 2);
  const int32_t part = (x & (quarter - 1)) - quarter;
  const int32_t t = saturate(part * (1 << integer_bits)) + fixed(0.125, 0);
  const int32_t square = times(t, t);
  const int32_t higher =
      halved(times(halved(times(square, square), 2) + times(square, t), fixed(1.0 / 3, 0)) + square, 1);
  const int32_t base = fixed(std::exp(-0.125), 0);
  int32_t result = saturate(base + times(base, t + higher));
  for (int bit = -2; bit < std::min(integer_bits, 5); ++bit) {
    if ((((part - x) >> (fraction + bit)) & 1) != 0) result = times(result, fixed(std::exp(-std::exp2(bit)), 0));
  }
  return result;
}

// 2 / (1 + x) with two bits before the point, by three steps of Newton's method.
int32_t double_reciprocal(int32_t x) {
  const int32_t half = (x + almost_one + 1) / 2;
  int32_t y = fixed(48.0 / 17, 2) + times(half, fixed(-32.0 / 17, 2));
  for (int step = 0; step < 3; ++step) y += saturate(times(y, fixed(1, 2) - times(half, y)) * 4);
  return y;
}

int32_t sigmoid_of(int32_t x, int integer_bits) {
  if (x == 0) return fixed(0.5, 0);
  const int32_t upper = saturate(double_reciprocal(exp_of_negative(-std::abs(x), integer_bits)) * 2);
  return x > 0 ? upper : almost_one - upper;
}

int32_t tanh_of(int32_t x, int integer_bits) {
  if (x == 0) return 0;
  const int32_t upper =
      saturate((double_reciprocal(exp_of_negative(-std::abs(x), integer_bits + 1)) - fixed(1, 2)) * 4);
  return x > 0 ? upper : -upper;
}

template <int32_t (*function)(int32_t, int)>
Value looked_up(Value x, int integer_bits) {
  static std::mutex mutex;
  static std::array<std::optional<Constant>, 7> tables;
  const std::scoped_lock lock(mutex);
  std::optional<Constant>& table = tables[integer_bits];
  if (!table) {
    const WithinBudget shared_by_all_models{Limits()};
    table = Constant::generate({int32, {1 << 16}}, [&](int64_t index) {
      return Scalar::from_integer(int32, function(static_cast<int32_t>(index + INT16_MIN), integer_bits));
    });
  }
  return ops::gather(literal(x.graph(), *table), 0, cast(x, int32) + 32768.0);
}

}  // namespace

Value fixed_sigmoid(Value x) { return looked_up<sigmoid_of>(x, 3); }

Value fixed_tanh(Value x, int integer_bits) {
  check(integer_bits >= 0 && integer_bits <= 6, "the cell state's scale must be from 2^-15 to 2^-9");
  return looked_up<tanh_of>(x, integer_bits);
}

}  // namespace weft::tflite
