// The typed methods of GraphBuilder. Each fills its operator's struct, and checks nothing itself.
#include "api/builder_state.h"
#include "ops/activation.h"
#include "ops/conversion.h"
#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/fields.h"
#include "ops/indexing.h"
#include "ops/matrix.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/recurrent.h"
#include "ops/reduction.h"
#include "ops/resampling.h"
#include "ops/shaping.h"
#include "ops/slicing.h"

namespace weft {
namespace {

ir::Shape to_shape(const std::vector<int64_t>& sizes) { return {sizes.begin(), sizes.end()}; }

std::optional<ir::Shape> to_shape(const OptionalList<int64_t>& sizes) {
  return sizes ? std::optional(to_shape(*sizes)) : std::nullopt;
}

std::optional<Scalar> to_bound(const std::optional<Number>& bound) {
  return bound ? std::optional(ops::to_scalar(*bound)) : std::nullopt;
}

ops::Pool2d to_pool(ops::Pooling kind, const Pool2dOptions& options) {
  return {kind,
          to_shape(options.window_dimensions),
          to_shape(options.padding),
          options.strides,
          options.dilations,
          options.layout,
          options.output_shape_rounding,
          to_shape(options.output_sizes)};
}

template <class Op>
Recipe with_shape(const Dimensions& new_shape) {
  return [new_shape](ops::DynamicSizes dynamic_sizes) -> ir::Operation {
    Op op;
    for (const Dimension& dimension : new_shape) op.new_shape.push_back(ops::to_dim(dimension, dynamic_sizes));
    return op;
  };
}

}  // namespace

// Families whose methods differ only in their names.

#define WEFT_UNARY(method, name)                                                \
  Operand GraphBuilder::method(Operand input, const OperatorOptions& options) { \
    return state_->add(ops::elementwise(name), {input}, options.label)[0];      \
  }
WEFT_UNARY(identity, "identity")
WEFT_UNARY(abs, "abs")
WEFT_UNARY(neg, "neg")
WEFT_UNARY(sign, "sign")
WEFT_UNARY(ceil, "ceil")
WEFT_UNARY(floor, "floor")
WEFT_UNARY(round_even, "roundEven")
WEFT_UNARY(sqrt, "sqrt")
WEFT_UNARY(reciprocal, "reciprocal")
WEFT_UNARY(exp, "exp")
WEFT_UNARY(log, "log")
WEFT_UNARY(sin, "sin")
WEFT_UNARY(cos, "cos")
WEFT_UNARY(tan, "tan")
WEFT_UNARY(erf, "erf")
WEFT_UNARY(relu, "relu")
WEFT_UNARY(gelu, "gelu")
WEFT_UNARY(sigmoid, "sigmoid")
WEFT_UNARY(tanh, "tanh")
WEFT_UNARY(hard_swish, "hardSwish")
WEFT_UNARY(softplus, "softplus")
WEFT_UNARY(softsign, "softsign")
#undef WEFT_UNARY

#define WEFT_BINARY(method, name)                                                      \
  Operand GraphBuilder::method(Operand a, Operand b, const OperatorOptions& options) { \
    return state_->add(ops::elementwise(name), {a, b}, options.label)[0];              \
  }
WEFT_BINARY(add, "add")
WEFT_BINARY(sub, "sub")
WEFT_BINARY(mul, "mul")
WEFT_BINARY(div, "div")
WEFT_BINARY(max, "max")
WEFT_BINARY(min, "min")
WEFT_BINARY(pow, "pow")
WEFT_BINARY(equal, "equal")
WEFT_BINARY(not_equal, "notEqual")
WEFT_BINARY(greater, "greater")
WEFT_BINARY(greater_or_equal, "greaterOrEqual")
WEFT_BINARY(lesser, "lesser")
WEFT_BINARY(lesser_or_equal, "lesserOrEqual")
WEFT_BINARY(logical_and, "logicalAnd")
WEFT_BINARY(logical_or, "logicalOr")
WEFT_BINARY(logical_xor, "logicalXor")
#undef WEFT_BINARY

#define WEFT_REDUCTION(method, kind)                                                   \
  Operand GraphBuilder::method(Operand input, const ReduceOptions& options) {          \
    const ops::Reduce op{ops::Reduction::kind, options.axes, options.keep_dimensions}; \
    return state_->add(op, {input}, options.label)[0];                                 \
  }
WEFT_REDUCTION(reduce_l1, l1)
WEFT_REDUCTION(reduce_l2, l2)
WEFT_REDUCTION(reduce_log_sum, log_sum)
WEFT_REDUCTION(reduce_log_sum_exp, log_sum_exp)
WEFT_REDUCTION(reduce_max, max)
WEFT_REDUCTION(reduce_mean, mean)
WEFT_REDUCTION(reduce_min, min)
WEFT_REDUCTION(reduce_product, product)
WEFT_REDUCTION(reduce_sum, sum)
WEFT_REDUCTION(reduce_sum_square, sum_square)
#undef WEFT_REDUCTION

Operand GraphBuilder::logical_not(Operand a, const OperatorOptions& options) {
  return state_->add(ops::elementwise("logicalNot"), {a}, options.label)[0];
}

Operand GraphBuilder::is_nan(Operand a, const OperatorOptions& options) {
  return state_->add(ops::elementwise("isNaN"), {a}, options.label)[0];
}

Operand GraphBuilder::is_infinite(Operand a, const OperatorOptions& options) {
  return state_->add(ops::elementwise("isInfinite"), {a}, options.label)[0];
}

Operand GraphBuilder::where(Operand condition, Operand true_value, Operand false_value,
                            const OperatorOptions& options) {
  return state_->add(ops::elementwise("where"), {condition, true_value, false_value}, options.label)[0];
}

Operand GraphBuilder::prelu(Operand input, Operand slope, const OperatorOptions& options) {
  return state_->add(ops::elementwise("prelu"), {input, slope}, options.label)[0];
}

Operand GraphBuilder::clamp(Operand input, const ClampOptions& options) {
  return state_->add(ops::Clamp{to_bound(options.min_value), to_bound(options.max_value)}, {input}, options.label)[0];
}

Operand GraphBuilder::elu(Operand input, const EluOptions& options) {
  return state_->add(ops::Elu{options.alpha}, {input}, options.label)[0];
}

Operand GraphBuilder::hard_sigmoid(Operand input, const HardSigmoidOptions& options) {
  return state_->add(ops::HardSigmoid{options.alpha, options.beta}, {input}, options.label)[0];
}

Operand GraphBuilder::leaky_relu(Operand input, const LeakyReluOptions& options) {
  return state_->add(ops::LeakyRelu{options.alpha}, {input}, options.label)[0];
}

Operand GraphBuilder::linear(Operand input, const LinearOptions& options) {
  return state_->add(ops::Linear{options.alpha, options.beta}, {input}, options.label)[0];
}

Operand GraphBuilder::cast(Operand input, DataType data_type, const OperatorOptions& options) {
  return state_->add(ops::Cast{data_type}, {input}, options.label)[0];
}

Operand GraphBuilder::quantize_linear(Operand input, Operand scale, Operand zero_point,
                                      const OperatorOptions& options) {
  return state_->add(ops::QuantizeLinear{}, {input, scale, zero_point}, options.label)[0];
}

Operand GraphBuilder::dequantize_linear(Operand input, Operand scale, Operand zero_point,
                                        const OperatorOptions& options) {
  return state_->add(ops::DequantizeLinear{}, {input, scale, zero_point}, options.label)[0];
}

Operand GraphBuilder::arg_min(Operand input, int axis, const ArgMinMaxOptions& options) {
  return state_->add(ops::ArgMinMax{ops::Extreme::min, axis, options.keep_dimensions, options.output_data_type},
                     {input}, options.label)[0];
}

Operand GraphBuilder::arg_max(Operand input, int axis, const ArgMinMaxOptions& options) {
  return state_->add(ops::ArgMinMax{ops::Extreme::max, axis, options.keep_dimensions, options.output_data_type},
                     {input}, options.label)[0];
}

Operand GraphBuilder::cumulative_sum(Operand input, int axis, const CumulativeSumOptions& options) {
  return state_->add(ops::CumulativeSum{axis, options.exclusive, options.reversed}, {input}, options.label)[0];
}

Operand GraphBuilder::softmax(Operand input, int axis, const OperatorOptions& options) {
  return state_->add(ops::Softmax{axis}, {input}, options.label)[0];
}

Operand GraphBuilder::batch_normalization(Operand input, Operand mean, Operand variance,
                                          const BatchNormalizationOptions& options) {
  return state_->add(ops::BatchNormalization{options.axis, options.epsilon},
                     {input, mean, variance, options.scale, options.bias}, options.label)[0];
}

Operand GraphBuilder::instance_normalization(Operand input, const InstanceNormalizationOptions& options) {
  return state_->add(ops::InstanceNormalization{options.epsilon, options.layout}, {input, options.scale, options.bias},
                     options.label)[0];
}

Operand GraphBuilder::layer_normalization(Operand input, const LayerNormalizationOptions& options) {
  return state_->add(ops::LayerNormalization{options.axes, options.epsilon}, {input, options.scale, options.bias},
                     options.label)[0];
}

Operand GraphBuilder::matmul(Operand a, Operand b, const OperatorOptions& options) {
  return state_->add(ops::Matmul{}, {a, b}, options.label)[0];
}

Operand GraphBuilder::gemm(Operand a, Operand b, const GemmOptions& options) {
  return state_->add(ops::Gemm{options.alpha, options.beta, options.a_transpose, options.b_transpose},
                     {a, b, options.c}, options.label)[0];
}

Operand GraphBuilder::conv2d(Operand input, Operand filter, const Conv2dOptions& options) {
  return state_->add(ops::Conv2d{to_shape(options.padding), options.strides, options.dilations, options.groups,
                                 options.input_layout, options.filter_layout},
                     {input, filter, options.bias}, options.label)[0];
}

Operand GraphBuilder::conv_transpose2d(Operand input, Operand filter, const ConvTranspose2dOptions& options) {
  return state_->add(ops::ConvTranspose2d{to_shape(options.padding), options.strides, options.dilations,
                                          to_shape(options.output_padding), to_shape(options.output_sizes),
                                          options.groups, options.input_layout, options.filter_layout},
                     {input, filter, options.bias}, options.label)[0];
}

Operand GraphBuilder::average_pool2d(Operand input, const Pool2dOptions& options) {
  return state_->add(to_pool(ops::Pooling::average, options), {input}, options.label)[0];
}

Operand GraphBuilder::l2_pool2d(Operand input, const Pool2dOptions& options) {
  return state_->add(to_pool(ops::Pooling::l2, options), {input}, options.label)[0];
}

Operand GraphBuilder::max_pool2d(Operand input, const Pool2dOptions& options) {
  return state_->add(to_pool(ops::Pooling::max, options), {input}, options.label)[0];
}

Operand GraphBuilder::resample2d(Operand input, const Resample2dOptions& options) {
  return state_->add(ops::Resample2d{options.mode, options.scales, to_shape(options.sizes), options.axes}, {input},
                     options.label)[0];
}

Operand GraphBuilder::reshape(Operand input, const Dimensions& new_shape, const OperatorOptions& options) {
  return state_->add(ops::Reshape::definition, with_shape<ops::Reshape>(new_shape), {input}, options.label)[0];
}

Operand GraphBuilder::expand(Operand input, const Dimensions& new_shape, const OperatorOptions& options) {
  return state_->add(ops::Expand::definition, with_shape<ops::Expand>(new_shape), {input}, options.label)[0];
}

Operand GraphBuilder::transpose(Operand input, const TransposeOptions& options) {
  return state_->add(ops::Transpose{options.permutation}, {input}, options.label)[0];
}

Operand GraphBuilder::reverse(Operand input, const ReverseOptions& options) {
  return state_->add(ops::Reverse{options.axes}, {input}, options.label)[0];
}

Operand GraphBuilder::tile(Operand input, const std::vector<int64_t>& repetitions, const OperatorOptions& options) {
  return state_->add(ops::Tile{to_shape(repetitions)}, {input}, options.label)[0];
}

Operand GraphBuilder::slice(Operand input, const std::vector<int64_t>& starts, const std::vector<int64_t>& sizes,
                            const SliceOptions& options) {
  return state_->add(ops::Slice{to_shape(starts), to_shape(sizes), options.strides}, {input}, options.label)[0];
}

Operand GraphBuilder::concat(const std::vector<Operand>& inputs, int axis, const OperatorOptions& options) {
  return state_->add(ops::Concat{axis}, inputs, options.label)[0];
}

std::vector<Operand> GraphBuilder::split(Operand input, int64_t count, const AxisOptions& options) {
  return state_->add(ops::Split{count, options.axis}, {input}, options.label);
}

std::vector<Operand> GraphBuilder::split(Operand input, const std::vector<int64_t>& sizes, const AxisOptions& options) {
  return state_->add(ops::Split{to_shape(sizes), options.axis}, {input}, options.label);
}

Operand GraphBuilder::pad(Operand input, const std::vector<int64_t>& beginning_padding,
                          const std::vector<int64_t>& ending_padding, const PadOptions& options) {
  return state_->add(
      ops::Pad{to_shape(beginning_padding), to_shape(ending_padding), options.mode, ops::to_scalar(options.value)},
      {input}, options.label)[0];
}

Operand GraphBuilder::triangular(Operand input, const TriangularOptions& options) {
  return state_->add(ops::Triangular{options.upper, options.diagonal}, {input}, options.label)[0];
}

Operand GraphBuilder::gather(Operand input, Operand indices, const AxisOptions& options) {
  return state_->add(ops::Gather{options.axis}, {input, indices}, options.label)[0];
}

Operand GraphBuilder::gather_elements(Operand input, Operand indices, const AxisOptions& options) {
  return state_->add(ops::GatherElements{options.axis}, {input, indices}, options.label)[0];
}

Operand GraphBuilder::gather_nd(Operand input, Operand indices, const OperatorOptions& options) {
  return state_->add(ops::GatherNd{}, {input, indices}, options.label)[0];
}

Operand GraphBuilder::scatter_elements(Operand input, Operand indices, Operand updates, const AxisOptions& options) {
  return state_->add(ops::ScatterElements{options.axis}, {input, indices, updates}, options.label)[0];
}

Operand GraphBuilder::scatter_nd(Operand input, Operand indices, Operand updates, const OperatorOptions& options) {
  return state_->add(ops::ScatterNd{}, {input, indices, updates}, options.label)[0];
}

std::vector<Operand> GraphBuilder::gru(Operand input, Operand weight, Operand recurrent_weight, int64_t steps,
                                       int64_t hidden_size, const GruOptions& options) {
  return state_->add(
      ops::Gru{steps, hidden_size, options.reset_after, options.return_sequence, options.direction, options.layout,
               options.activations.value_or(ops::Gru().activations)},
      {input, weight, recurrent_weight, options.bias, options.recurrent_bias, options.initial_hidden_state},
      options.label);
}

Operand GraphBuilder::gru_cell(Operand input, Operand weight, Operand recurrent_weight, Operand hidden_state,
                               int64_t hidden_size, const GruCellOptions& options) {
  return state_->add(ops::GruCell{hidden_size, options.reset_after, options.layout,
                                  options.activations.value_or(ops::GruCell().activations)},
                     {input, weight, recurrent_weight, hidden_state, options.bias, options.recurrent_bias},
                     options.label)[0];
}

std::vector<Operand> GraphBuilder::lstm(Operand input, Operand weight, Operand recurrent_weight, int64_t steps,
                                        int64_t hidden_size, const LstmOptions& options) {
  return state_->add(ops::Lstm{steps, hidden_size, options.return_sequence, options.direction, options.layout,
                               options.activations.value_or(ops::Lstm().activations)},
                     {input, weight, recurrent_weight, options.bias, options.recurrent_bias, options.peephole_weight,
                      options.initial_hidden_state, options.initial_cell_state},
                     options.label);
}

std::vector<Operand> GraphBuilder::lstm_cell(Operand input, Operand weight, Operand recurrent_weight,
                                             Operand hidden_state, Operand cell_state, int64_t hidden_size,
                                             const LstmCellOptions& options) {
  return state_->add(
      ops::LstmCell{hidden_size, options.layout, options.activations.value_or(ops::LstmCell().activations)},
      {input, weight, recurrent_weight, hidden_state, cell_state, options.bias, options.recurrent_bias,
       options.peephole_weight},
      options.label);
}

Operand GraphBuilder::shape(Operand input, const OperatorOptions& options) {
  return state_->add(ops::ShapeOf{}, {input}, options.label)[0];
}

Operand GraphBuilder::squeeze(Operand input, const SqueezeOptions& options) {
  return state_->add(ops::Squeeze{options.axes}, {input}, options.label)[0];
}

Operand GraphBuilder::unsqueeze(Operand input, const std::vector<int>& axes, const OperatorOptions& options) {
  return state_->add(ops::Unsqueeze{axes}, {input}, options.label)[0];
}

}  // namespace weft
