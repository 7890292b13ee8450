#include "ops/reduction.h"

#include <limits>

#include "ops/define.h"
#include "ops/lowering.h"

namespace weft::ops {
namespace {

struct ReductionFormula : Signature {
  Value (*compute)(Value, const Axes&);
};

template <Combiner combiner>
Value combine(Value x, const Axes& axes) {
  return reduce(combiner, x, axes);
}

Value sum(Value x, const Axes& axes) { return reduce(Combiner::sum, x, axes); }
Value l1(Value x, const Axes& axes) { return sum(map(ScalarOp::abs, x), axes); }
Value sum_square(Value x, const Axes& axes) { return sum(x * x, axes); }
Value l2(Value x, const Axes& axes) { return map(ScalarOp::sqrt, sum_square(x, axes)); }
Value log_sum(Value x, const Axes& axes) { return map(ScalarOp::log, sum(x, axes)); }

// The maximum is taken out so that no exponential overflows, unless it is infinite and would give NaN.
Value log_sum_exp(Value x, const Axes& axes) {
  const Value peak = reduce(Combiner::max, x, axes);
  const Value is_finite = map(ScalarOp::less, {map(ScalarOp::abs, peak), std::numeric_limits<double>::infinity()});
  const Value shift = select(is_finite, peak, 0.0);
  return log_sum(map(ScalarOp::exp, x - spread(shift, x, axes)), axes) + shift;
}

// A sum of integers may overflow where their mean cannot. So of n elements, the quotients by n and the remainders are
// summed apart: the first total is no larger than an element, and the second is below n^2.
Value integer_mean(Value given, const Axes& axes) {
  const Dim count = product(sizes_of(given, axes));
  const bool fits_int32 = given.type() != uint32 && (count <= 1 << 15).is_certain();
  const Value x = bit_width(given.type()) == 64 ? given : cast(given, fits_int32 ? int32 : int64);
  const ir::MapOperand n = size_like(x, count);
  const Value remainders = sum(map(ScalarOp::rem, {x, n}), axes);
  const Value whole = sum(x / n, axes) + remainders / n;
  if (!is_signed_integer(given.type())) return cast(whole, given.type());
  // A fraction of the other sign takes the mean one nearer to zero.
  const Value sign = map(ScalarOp::sign, whole);
  const Value is_opposed = map(ScalarOp::less, {sign * map(ScalarOp::rem, {remainders, n}), 0.0});
  return cast(select(is_opposed, whole - sign, whole), given.type());
}

Value any_mean(Value x, const Axes& axes) { return is_float(x.type()) ? mean(x, axes) : integer_mean(x, axes); }

// In the order of Reduction.
constexpr auto reduction_formulas = std::to_array<ReductionFormula>({
    {{"reduceL1", {{"input", wide_numbers}}}, l1},
    {{"reduceL2", {{"input", floats}}}, l2},
    {{"reduceLogSum", {{"input", floats}}}, log_sum},
    {{"reduceLogSumExp", {{"input", floats}}}, log_sum_exp},
    {{"reduceMax", {{"input", anything}}}, combine<Combiner::max>},
    {{"reduceMean", {{"input", floats_in_webnn}}}, any_mean},
    {{"reduceMin", {{"input", anything}}}, combine<Combiner::min>},
    {{"reduceProduct", {{"input", wide_numbers}}}, combine<Combiner::product>},
    {{"reduceSum", {{"input", wide_numbers}}}, sum},
    {{"reduceSumSquare", {{"input", wide_numbers}}}, sum_square},
});
constexpr auto reductions = define_kinds<Reduce>(reduction_formulas);

constexpr TypeSet position_types{int32, int64};

constexpr Signature position_signature(std::string_view name) {
  return Signature(name, {{"input", numbers, rank_from(1)}}).giving({position_types, position_types}, any_rank);
}

constexpr std::array position_signatures{position_signature("argMin"), position_signature("argMax")};
constexpr auto positions = define_kinds<ArgMinMax>(position_signatures);

}  // namespace

const Definition& Reduce::definition() const { return reductions.at(static_cast<size_t>(kind)); }

Shape Reduce::infer(Argument input) const {
  if (axes) check_axes(input, *axes);
  return reduced_shape(input.shape(), axes.value_or(axis_range(0, input.rank())), keep_dimensions);
}

Value Reduce::lower(Value input) const {
  const Axes reduced = axes.value_or(axis_range(0, input.rank()));
  return reshape(reduction_formulas[static_cast<size_t>(kind)].compute(input, reduced),
                 reduced_shape(input.shape(), reduced, keep_dimensions));
}

const Definition& ArgMinMax::definition() const { return positions.at(static_cast<size_t>(kind)); }

TensorType ArgMinMax::infer(Argument input) const {
  check_axis(input, axis);
  check(input.size(axis) > 0, "axis {} of {} is empty, so nothing wins", axis, input);
  check(position_types.contains(output_data_type), "outputDataType is {}, but must be {}", output_data_type,
        position_types);
  return {output_data_type, reduced_shape(input.shape(), {axis}, keep_dimensions)};
}

Value ArgMinMax::lower(Value input) const {
  const Value positions = reduce(kind == Extreme::min ? Combiner::min : Combiner::max, input, {axis}, true);
  return reshape(cast(positions, output_data_type), reduced_shape(input.shape(), {axis}, keep_dimensions));
}

Shape CumulativeSum::infer(Argument input) const {
  check_axis(input, axis);
  return input.shape();
}

Value CumulativeSum::lower(Value input) const {
  return ir::apply(ir::Scan{Combiner::sum, axis, exclusive, reversed}, {input});
}

constinit const Definition CumulativeSum::definition = define<CumulativeSum>();

Family reduction_family() { return family_of(reductions, family_of(positions, {&CumulativeSum::definition})); }

}  // namespace weft::ops
