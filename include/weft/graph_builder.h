// Describes a network, one call an operator. docs/operators.md has the types, ranks and options of each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/context.h"
#include "weft/export.h"
#include "weft/limits.h"
#include "weft/named_option.h"
#include "weft/operand.h"
#include "weft/options.h"

// <windows.h> has macros called min and max.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

namespace weft {

// The type and shape of a graph's input. Dynamic dimensions that share a name must have one size.
struct InputDescriptor {
  InputDescriptor(DataType data_type, Dimensions shape) : data_type(data_type), shape(std::move(shape)) {}
  InputDescriptor(const OperandDescriptor& fixed) : data_type(fixed.data_type), shape(fixed.shape) {}

  DataType data_type;
  Dimensions shape;
};

// Builds one graph, on one thread. Each call is checked as it is made, and one that throws has changed nothing; what
// depends on a dynamic dimension is checked when the size is known. Copies are handles to the same builder.
class WEFT_API GraphBuilder {
 public:
  explicit GraphBuilder(const Context& context, const Limits& limits = {});

  Operand input(const std::string& name, const InputDescriptor& descriptor);
  // Copies the bytes.
  Operand constant(const OperandDescriptor& descriptor, std::span<const std::byte> bytes);
  // A scalar.
  Operand constant(DataType data_type, Number value);
  // Shares the data of a constant tensor, which may be destroyed once the graph is built.
  Operand constant(const Tensor& tensor);

  // The graph's inputs are those that the outputs depend on.
  Graph build(const std::vector<NamedOperand>& outputs);
  // As `build`, but compiles nothing: the model can be saved, or compiled by any context.
  Model build_model(const std::vector<NamedOperand>& outputs);
  // Every call so far as .webnn text in rustnn's form, with the constants inline. The builder stays as it is.
  std::string webnn_text(const std::vector<NamedOperand>& outputs) const;

  // Any operator, with its operands, its other arguments and its options under their WebNN names:
  //
  //   apply("conv2d", {{"input", x}, {"filter", w}, {"bias", b}}, {{"strides", {2, 2}}, {"inputLayout", "nhwc"}})
  //
  // Each of concat's operands is named "inputs".
  std::vector<Operand> apply(std::string_view name, const std::vector<NamedOperand>& operands,
                             const std::vector<NamedOption>& options = {}, const std::string& label = {});

  // Element-wise. Operands broadcast as in NumPy; comparisons give uint8.

  Operand add(Operand a, Operand b, const OperatorOptions& options = {});
  Operand sub(Operand a, Operand b, const OperatorOptions& options = {});
  Operand mul(Operand a, Operand b, const OperatorOptions& options = {});
  Operand div(Operand a, Operand b, const OperatorOptions& options = {});
  Operand max(Operand a, Operand b, const OperatorOptions& options = {});
  Operand min(Operand a, Operand b, const OperatorOptions& options = {});
  Operand pow(Operand a, Operand b, const OperatorOptions& options = {});
  Operand equal(Operand a, Operand b, const OperatorOptions& options = {});
  Operand not_equal(Operand a, Operand b, const OperatorOptions& options = {});
  Operand greater(Operand a, Operand b, const OperatorOptions& options = {});
  Operand greater_or_equal(Operand a, Operand b, const OperatorOptions& options = {});
  Operand lesser(Operand a, Operand b, const OperatorOptions& options = {});
  Operand lesser_or_equal(Operand a, Operand b, const OperatorOptions& options = {});
  Operand logical_and(Operand a, Operand b, const OperatorOptions& options = {});
  Operand logical_or(Operand a, Operand b, const OperatorOptions& options = {});
  Operand logical_xor(Operand a, Operand b, const OperatorOptions& options = {});
  Operand logical_not(Operand a, const OperatorOptions& options = {});
  Operand is_nan(Operand a, const OperatorOptions& options = {});
  Operand is_infinite(Operand a, const OperatorOptions& options = {});
  Operand where(Operand condition, Operand true_value, Operand false_value, const OperatorOptions& options = {});
  Operand identity(Operand input, const OperatorOptions& options = {});
  Operand abs(Operand input, const OperatorOptions& options = {});
  Operand neg(Operand input, const OperatorOptions& options = {});
  Operand sign(Operand input, const OperatorOptions& options = {});
  Operand ceil(Operand input, const OperatorOptions& options = {});
  Operand floor(Operand input, const OperatorOptions& options = {});
  Operand round_even(Operand input, const OperatorOptions& options = {});
  Operand sqrt(Operand input, const OperatorOptions& options = {});
  Operand reciprocal(Operand input, const OperatorOptions& options = {});
  Operand exp(Operand input, const OperatorOptions& options = {});
  Operand log(Operand input, const OperatorOptions& options = {});
  Operand sin(Operand input, const OperatorOptions& options = {});
  Operand cos(Operand input, const OperatorOptions& options = {});
  Operand tan(Operand input, const OperatorOptions& options = {});
  Operand erf(Operand input, const OperatorOptions& options = {});

  // Activations

  Operand relu(Operand input, const OperatorOptions& options = {});
  Operand gelu(Operand input, const OperatorOptions& options = {});
  Operand sigmoid(Operand input, const OperatorOptions& options = {});
  Operand tanh(Operand input, const OperatorOptions& options = {});
  Operand hard_swish(Operand input, const OperatorOptions& options = {});
  Operand softplus(Operand input, const OperatorOptions& options = {});
  Operand softsign(Operand input, const OperatorOptions& options = {});
  Operand prelu(Operand input, Operand slope, const OperatorOptions& options = {});
  Operand clamp(Operand input, const ClampOptions& options = {});
  Operand elu(Operand input, const EluOptions& options = {});
  Operand hard_sigmoid(Operand input, const HardSigmoidOptions& options = {});
  Operand leaky_relu(Operand input, const LeakyReluOptions& options = {});
  Operand linear(Operand input, const LinearOptions& options = {});

  // Conversions

  Operand cast(Operand input, DataType data_type, const OperatorOptions& options = {});
  Operand quantize_linear(Operand input, Operand scale, Operand zero_point, const OperatorOptions& options = {});
  Operand dequantize_linear(Operand input, Operand scale, Operand zero_point, const OperatorOptions& options = {});

  // Along axes

  Operand reduce_l1(Operand input, const ReduceOptions& options = {});
  Operand reduce_l2(Operand input, const ReduceOptions& options = {});
  Operand reduce_log_sum(Operand input, const ReduceOptions& options = {});
  Operand reduce_log_sum_exp(Operand input, const ReduceOptions& options = {});
  Operand reduce_max(Operand input, const ReduceOptions& options = {});
  Operand reduce_mean(Operand input, const ReduceOptions& options = {});
  Operand reduce_min(Operand input, const ReduceOptions& options = {});
  Operand reduce_product(Operand input, const ReduceOptions& options = {});
  Operand reduce_sum(Operand input, const ReduceOptions& options = {});
  Operand reduce_sum_square(Operand input, const ReduceOptions& options = {});
  Operand arg_min(Operand input, int axis, const ArgMinMaxOptions& options = {});
  Operand arg_max(Operand input, int axis, const ArgMinMaxOptions& options = {});
  Operand cumulative_sum(Operand input, int axis, const CumulativeSumOptions& options = {});
  Operand softmax(Operand input, int axis, const OperatorOptions& options = {});
  Operand batch_normalization(Operand input, Operand mean, Operand variance,
                              const BatchNormalizationOptions& options = {});
  Operand instance_normalization(Operand input, const InstanceNormalizationOptions& options = {});
  Operand layer_normalization(Operand input, const LayerNormalizationOptions& options = {});

  // Matrices and images

  Operand matmul(Operand a, Operand b, const OperatorOptions& options = {});
  Operand gemm(Operand a, Operand b, const GemmOptions& options = {});
  Operand conv2d(Operand input, Operand filter, const Conv2dOptions& options = {});
  Operand conv_transpose2d(Operand input, Operand filter, const ConvTranspose2dOptions& options = {});
  Operand average_pool2d(Operand input, const Pool2dOptions& options = {});
  Operand l2_pool2d(Operand input, const Pool2dOptions& options = {});
  Operand max_pool2d(Operand input, const Pool2dOptions& options = {});
  Operand resample2d(Operand input, const Resample2dOptions& options = {});

  // Data movement

  // One size may be Dimension(), which stands for what the others leave.
  Operand reshape(Operand input, const Dimensions& new_shape, const OperatorOptions& options = {});
  Operand expand(Operand input, const Dimensions& new_shape, const OperatorOptions& options = {});
  Operand transpose(Operand input, const TransposeOptions& options = {});
  Operand reverse(Operand input, const ReverseOptions& options = {});
  Operand tile(Operand input, const std::vector<int64_t>& repetitions, const OperatorOptions& options = {});
  Operand slice(Operand input, const std::vector<int64_t>& starts, const std::vector<int64_t>& sizes,
                const SliceOptions& options = {});
  Operand concat(const std::vector<Operand>& inputs, int axis, const OperatorOptions& options = {});
  std::vector<Operand> split(Operand input, int64_t count, const AxisOptions& options = {});
  std::vector<Operand> split(Operand input, const std::vector<int64_t>& sizes, const AxisOptions& options = {});
  // Keeps {n} from being read as a count.
  std::vector<Operand> split(Operand input, std::initializer_list<int64_t> sizes, const AxisOptions& options = {}) {
    return split(input, std::vector(sizes), options);
  }
  Operand pad(Operand input, const std::vector<int64_t>& beginning_padding, const std::vector<int64_t>& ending_padding,
              const PadOptions& options = {});
  Operand triangular(Operand input, const TriangularOptions& options = {});
  Operand gather(Operand input, Operand indices, const AxisOptions& options = {});
  Operand gather_elements(Operand input, Operand indices, const AxisOptions& options = {});
  Operand gather_nd(Operand input, Operand indices, const OperatorOptions& options = {});
  Operand scatter_elements(Operand input, Operand indices, Operand updates, const AxisOptions& options = {});
  Operand scatter_nd(Operand input, Operand indices, Operand updates, const OperatorOptions& options = {});

  // Recurrent. The results are the hidden state, an LSTM's cell state, and the sequence if it was asked for.

  std::vector<Operand> gru(Operand input, Operand weight, Operand recurrent_weight, int64_t steps, int64_t hidden_size,
                           const GruOptions& options = {});
  Operand gru_cell(Operand input, Operand weight, Operand recurrent_weight, Operand hidden_state, int64_t hidden_size,
                   const GruCellOptions& options = {});
  std::vector<Operand> lstm(Operand input, Operand weight, Operand recurrent_weight, int64_t steps, int64_t hidden_size,
                            const LstmOptions& options = {});
  std::vector<Operand> lstm_cell(Operand input, Operand weight, Operand recurrent_weight, Operand hidden_state,
                                 Operand cell_state, int64_t hidden_size, const LstmCellOptions& options = {});

  // Extensions to WebNN

  // The input's sizes, as int64.
  Operand shape(Operand input, const OperatorOptions& options = {});
  Operand squeeze(Operand input, const SqueezeOptions& options = {});
  Operand unsqueeze(Operand input, const std::vector<int>& axes, const OperatorOptions& options = {});

  class State;  // Opaque.

 private:
  friend struct Access;

  std::shared_ptr<State> state_;
};

}  // namespace weft

#pragma pop_macro("min")
#pragma pop_macro("max")
