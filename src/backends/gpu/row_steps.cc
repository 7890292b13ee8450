#include "backends/gpu/row_steps.h"

namespace weft::gpu {
namespace {

Step step_over(const ir::Shape& shape, const std::vector<int>& axes) {
  Step step{Step::Kind::rows, shape, std::vector(shape.size(), Role::batch)};
  for (const int axis : axes) step.roles[axis] = Role::reduced;
  return step;
}

}  // namespace

Step softmax_step(const ops::Softmax& op, const Formula& input) {
  Formula term = input;
  term.apply(ScalarOp::exp, term.apply(ScalarOp::sub, input.result, term.total(0, float32)));
  Step step = step_over(input.shape, {op.axis});
  step.terms = {input, term};
  step.combiners = {ir::Combiner::max, ir::Combiner::sum};
  step.epilogue = term;
  step.epilogue.apply(ScalarOp::div, term.result, step.epilogue.total(1, float32));
  return step;
}

Step normalization_step(const ops::LayerNormalization& op, const Formula& input, const std::optional<Formula>& scale,
                        const std::optional<Formula>& bias) {
  const std::vector<int> axes = op.axes_for(static_cast<int>(input.shape.size()));
  ir::Dim length = 1;
  for (const int axis : axes) length = length * input.shape[axis];
  const auto mean_of = [&](int total, Formula& formula) {
    const int count = formula.expression.cast(formula.expression.size(length), float32);
    return formula.apply(ScalarOp::div, formula.total(total, float32), count);
  };

  Formula centred = input;
  centred.apply(ScalarOp::sub, input.result, mean_of(0, centred));
  Formula square = centred;
  square.apply(ScalarOp::mul, centred.result, centred.result);
  Formula epilogue = centred;
  const int epsilon = epilogue.expression.literal(Scalar::from_real(float32, op.epsilon));
  const int deviation = epilogue.apply(ScalarOp::sqrt, epilogue.apply(ScalarOp::add, mean_of(1, epilogue), epsilon));
  int result = epilogue.apply(ScalarOp::div, centred.result, deviation);
  const auto spread = [&](const Formula& parameter) { return view_of(parameter, ir::loop_map(axes), input.shape); };
  if (scale) result = epilogue.apply(ScalarOp::mul, result, epilogue.splice(spread(*scale)));
  if (bias) epilogue.apply(ScalarOp::add, result, epilogue.splice(spread(*bias)));

  Step step = step_over(input.shape, axes);
  step.terms = {input, square};
  step.combiners = {ir::Combiner::sum, ir::Combiner::sum};
  step.epilogue = std::move(epilogue);
  return step;
}

}  // namespace weft::gpu
