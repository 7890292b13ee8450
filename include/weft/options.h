// The options of the operators, under WebNN's names and with its defaults. docs/operators.md gives their meaning.
// Each ends with a label, which names the call in errors and profiles.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weft/data_type.h"
#include "weft/enums.h"
#include "weft/number.h"
#include "weft/operand.h"

namespace weft {

// A list that may be left out, written as {1, 2}. Empty braces leave it out; an empty list is std::vector<T>{}.
template <class T>
struct OptionalList : std::optional<std::vector<T>> {
  OptionalList() = default;
  OptionalList(std::initializer_list<T> entries) : OptionalList(std::vector<T>(entries)) {}
  OptionalList(std::vector<T> entries) : std::optional<std::vector<T>>(std::move(entries)) {}
};

struct OperatorOptions {
  std::string label{};
};

// Element-wise

struct ClampOptions {
  std::optional<Number> min_value{};
  std::optional<Number> max_value{};
  std::string label{};
};

struct EluOptions {
  double alpha = 1;
  std::string label{};
};

struct HardSigmoidOptions {
  double alpha = 0.2;
  double beta = 0.5;
  std::string label{};
};

struct LeakyReluOptions {
  double alpha = 0.01;
  std::string label{};
};

struct LinearOptions {
  double alpha = 1;
  double beta = 0;
  std::string label{};
};

// Along axes

struct ReduceOptions {
  OptionalList<int> axes{};  // All.
  bool keep_dimensions = false;
  std::string label{};
};

struct ArgMinMaxOptions {
  bool keep_dimensions = false;
  DataType output_data_type = int32;
  std::string label{};
};

struct CumulativeSumOptions {
  bool exclusive = false;
  bool reversed = false;
  std::string label{};
};

struct BatchNormalizationOptions {
  Operand scale{};
  Operand bias{};
  int axis = 1;
  double epsilon = 1e-5;
  std::string label{};
};

struct InstanceNormalizationOptions {
  Operand scale{};
  Operand bias{};
  double epsilon = 1e-5;
  InputLayout layout = InputLayout::nchw;
  std::string label{};
};

struct LayerNormalizationOptions {
  Operand scale{};
  Operand bias{};
  OptionalList<int> axes{};  // All but the first.
  double epsilon = 1e-5;
  std::string label{};
};

// Matrices and images. `padding` is {top, bottom, left, right}, and 0; `strides` and `dilations` are 1.

struct GemmOptions {
  Operand c{};
  double alpha = 1;
  double beta = 1;
  bool a_transpose = false;
  bool b_transpose = false;
  std::string label{};
};

struct Conv2dOptions {
  OptionalList<int64_t> padding{};
  OptionalList<int64_t> strides{};
  OptionalList<int64_t> dilations{};
  int64_t groups = 1;
  InputLayout input_layout = InputLayout::nchw;
  Conv2dFilterLayout filter_layout = Conv2dFilterLayout::oihw;
  Operand bias{};
  std::string label{};
};

struct ConvTranspose2dOptions {
  OptionalList<int64_t> padding{};
  OptionalList<int64_t> strides{};
  OptionalList<int64_t> dilations{};
  OptionalList<int64_t> output_padding{};
  OptionalList<int64_t> output_sizes{};  // In place of `output_padding`.
  int64_t groups = 1;
  InputLayout input_layout = InputLayout::nchw;
  ConvTranspose2dFilterLayout filter_layout = ConvTranspose2dFilterLayout::iohw;
  Operand bias{};
  std::string label{};
};

struct Pool2dOptions {
  OptionalList<int64_t> window_dimensions{};  // The whole plane.
  OptionalList<int64_t> padding{};
  OptionalList<int64_t> strides{};
  OptionalList<int64_t> dilations{};
  InputLayout layout = InputLayout::nchw;
  RoundingType output_shape_rounding = RoundingType::floor;
  OptionalList<int64_t> output_sizes{};  // In place of the rounding.
  std::string label{};
};

struct Resample2dOptions {
  InterpolationMode mode = InterpolationMode::nearest_neighbor;
  OptionalList<double> scales{};
  OptionalList<int64_t> sizes{};  // In place of the scales.
  std::vector<int> axes{2, 3};
  std::string label{};
};

// Data movement

struct AxisOptions {
  int axis = 0;
  std::string label{};
};

struct TransposeOptions {
  OptionalList<int> permutation{};  // The axes in reverse.
  std::string label{};
};

struct ReverseOptions {
  OptionalList<int> axes{};  // All.
  std::string label{};
};

struct SqueezeOptions {
  OptionalList<int> axes{};  // All of size 1.
  std::string label{};
};

struct SliceOptions {
  OptionalList<int64_t> strides{};
  std::string label{};
};

struct PadOptions {
  PaddingMode mode = PaddingMode::constant;
  Number value{};
  std::string label{};
};

struct TriangularOptions {
  bool upper = true;
  int64_t diagonal = 0;
  std::string label{};
};

// Recurrent. The activations are sigmoid and tanh, and for an LSTM tanh again.

struct GruOptions {
  Operand bias{};
  Operand recurrent_bias{};
  Operand initial_hidden_state{};
  bool reset_after = true;
  bool return_sequence = false;
  RecurrentDirection direction = RecurrentDirection::forward;
  GruWeightLayout layout = GruWeightLayout::zrn;
  OptionalList<RecurrentActivation> activations{};
  std::string label{};
};

struct GruCellOptions {
  Operand bias{};
  Operand recurrent_bias{};
  bool reset_after = true;
  GruWeightLayout layout = GruWeightLayout::zrn;
  OptionalList<RecurrentActivation> activations{};
  std::string label{};
};

struct LstmOptions {
  Operand bias{};
  Operand recurrent_bias{};
  Operand peephole_weight{};
  Operand initial_hidden_state{};
  Operand initial_cell_state{};
  bool return_sequence = false;
  RecurrentDirection direction = RecurrentDirection::forward;
  LstmWeightLayout layout = LstmWeightLayout::iofg;
  OptionalList<RecurrentActivation> activations{};
  std::string label{};
};

struct LstmCellOptions {
  Operand bias{};
  Operand recurrent_bias{};
  Operand peephole_weight{};
  LstmWeightLayout layout = LstmWeightLayout::iofg;
  OptionalList<RecurrentActivation> activations{};
  std::string label{};
};

}  // namespace weft
