#include "backends/cpu/steps/intervals.h"

#include <array>
#include <functional>

namespace weft::cpu {
namespace {

Interval hull(Interval a, Interval b) {
  return a.is_known() && b.is_known() ? Interval{std::min(a.low, b.low), std::max(a.high, b.high)} : Interval();
}

Interval truth(bool is_certain, bool is_impossible) { return {is_certain ? 1.0 : 0.0, is_impossible ? 0.0 : 1.0}; }

// Rounding keeps the order of floats. Integers wrap, and doubles hold them only up to 2^53.
Interval as_type(Interval x, DataType type) {
  if (type == boolean) return truth(!x.has_zero(), x.is_point() && x.low == 0);
  if (is_float(type)) return {Scalar::from_real(type, x.low).real(), Scalar::from_real(type, x.high).real()};
  const bool fits = x.low >= Scalar::lowest(type).real() && x.high <= Scalar::highest(type).real();
  return fits && x.magnitude() < 0x1p53 ? x : Interval();
}

// For an operation that is monotonic in each argument.
template <class Op>
Interval over_corners(Interval a, Interval b, Op op) {
  const auto at = [&](double x, double y) { return Interval{op(x, y), op(x, y)}; };
  if (!a.is_known() || !b.is_known()) return {};
  return hull(hull(at(a.low, b.low), at(a.low, b.high)), hull(at(a.high, b.low), at(a.high, b.high)));
}

Interval bounds_of_step(const ir::Instruction& instruction, DataType argument_type, Interval a, Interval b,
                        Interval c) {
  const auto least = [](double x, double y) { return std::min(x, y); };
  const auto greatest = [](double x, double y) { return std::max(x, y); };
  const bool is_bool = instruction.type == boolean;
  const bool are_one = a.is_point() && b.is_point() && a.low == b.low;
  const bool are_apart = a.high < b.low || b.high < a.low;
  switch (instruction.op) {
    case ScalarOp::cast:
      return is_float(argument_type) && integer_types.contains(instruction.type)
                 ? Interval{std::trunc(a.low), std::trunc(a.high)}
                 : a;
    case ScalarOp::neg:
      return {-a.high, -a.low};
    case ScalarOp::abs:
      return a.is_known() ? Interval{std::max({a.low, -a.high, 0.0}), a.magnitude()} : Interval();
    case ScalarOp::tanh:
      return a.is_known() ? Interval{-1, 1} : Interval();
    case ScalarOp::add:
      return over_corners(a, b, std::plus());
    case ScalarOp::sub:
      return over_corners(a, b, std::minus());
    case ScalarOp::mul:  // Zero times infinity need not be at a corner.
      if ((a.has_zero() && !b.is_finite()) || (b.has_zero() && !a.is_finite())) return {};
      return over_corners(a, b, std::multiplies());
    case ScalarOp::div:
      return is_float(instruction.type) && !b.has_zero() ? over_corners(a, b, std::divides()) : Interval();
    case ScalarOp::min:
      return over_corners(a, b, least);
    case ScalarOp::max:
      return over_corners(a, b, greatest);
    case ScalarOp::bit_and:
      return is_bool ? over_corners(a, b, least) : Interval();
    case ScalarOp::bit_or:
      return is_bool ? over_corners(a, b, greatest) : Interval();
    case ScalarOp::bit_not:
      return is_bool ? Interval{1 - a.high, 1 - a.low} : Interval();
    case ScalarOp::equal:
      return truth(are_one, are_apart);
    case ScalarOp::not_equal:
      return truth(are_apart, are_one);
    case ScalarOp::less:
      return truth(a.high < b.low, a.low >= b.high);
    case ScalarOp::less_equal:
      return truth(a.high <= b.low, a.low > b.high);
    case ScalarOp::select:
      if (a.is_point()) return a.low != 0 ? b : c;
      return hull(b, c);
    default:
      return {};
  }
}

}  // namespace

Interval bounds_of(const ir::Expression& expression, std::span<const Interval> operands, Interval* values) {
  for (int number = 0; number < expression.length(); ++number) {
    const ir::Instruction& instruction = expression[number];
    const std::span<const int> reads = instruction.reads();
    const auto argument = [&](size_t at) { return at < reads.size() ? values[reads[at]] : Interval(); };
    Interval value;
    if (instruction.op == ScalarOp::operand) value = operands[instruction.arguments[0]];
    if (instruction.op == ScalarOp::literal) value = {instruction.literal.real(), instruction.literal.real()};
    if (!reads.empty())
      value = bounds_of_step(instruction, expression[reads[0]].type, argument(0), argument(1), argument(2));
    values[number] = as_type(value, instruction.type);
  }
  return values[expression.length() - 1];
}

Interval bounds_of(const Kernels& kernels, DataType type, Plane<const std::byte*> elements, int64_t rows,
                   int64_t columns) {
  if (rows == 0 || columns == 0) return {0, 0};
  if (elements.row_stride == 0) rows = 1;
  if (elements.column_stride == 0) columns = 1;
  if (columns == 1 || (rows > 1 && elements.row_stride == 1)) {
    std::swap(rows, columns);
    std::swap(elements.row_stride, elements.column_stride);
  }
  // The type that the kernels reduce.
  DataType native = is_narrow_float(type) ? float32 : type;
  if (type == boolean || bit_width(type) == 4) native = type == int4 ? int8 : uint8;

  constexpr int64_t capacity = 1024;
  std::array<int64_t, capacity> gathered;
  std::array<float, capacity> widened;
  const auto size = static_cast<int64_t>(element_size(type));
  const int64_t row_step = std::max(capacity / columns, int64_t{1});
  Interval bounds{std::numeric_limits<double>::infinity(), -std::numeric_limits<double>::infinity()};
  for (int64_t row = 0; row < rows; row += row_step) {
    for (int64_t column = 0; column < columns; column += capacity) {
      const int64_t height = std::min(row_step, rows - row);
      const int64_t width = std::min(capacity, columns - column);
      const std::byte* first = elements.data + (row * elements.row_stride + column * elements.column_stride) * size;
      kernels.copy(size)({first, elements.row_stride, elements.column_stride}, {gathered.data(), width, 1}, height,
                         width);
      Stream block{gathered.data()};
      if (is_narrow_float(type)) {
        kernels.cast(type, float32)(&block, widened.data(), height * width);
        block.data = widened.data();
      }
      const auto extreme = [&](ScalarOp op) {
        int64_t bits = 0;
        kernels.reduce(op, native)(block.data, 0, 1, height * width, &bits);
        return Scalar::load(native, &bits).real();
      };
      const Interval part{extreme(ScalarOp::min), extreme(ScalarOp::max)};
      if (!part.is_known()) return {};
      bounds = {std::min(bounds.low, part.low), std::max(bounds.high, part.high)};
    }
  }
  return bounds;
}

}  // namespace weft::cpu
