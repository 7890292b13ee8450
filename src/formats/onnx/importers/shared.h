// What one family of importers lends to others: the quantised and fused operators are made of these.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "formats/onnx/call.h"
#include "formats/onnx/importers.h"
#include "ir/graph.h"
#include "ops/window.h"

namespace weft::onnx {

// matrix.cc
// As MatMul: a vector on the left is a row and one on the right a column, and the result lacks that axis.
Value numpy_matmul(Value a, Value b);
// With its last two axes exchanged.
Value transposed(Value matrices);
// What a Gemm with the call's inputs and attributes gives.
Value gemm(Call& call);

// window.cc. Each reads the call's attributes.
// How a convolution's filter moves.
ops::Window filter_window(Call& call, Value x, Value filter);
// The bias may be absent.
Value convolution(Call& call, Value x, Value filter, Value bias);
Value average_pool(Call& call, Value x);

// recurrent.cc
// An LSTM with the call's attributes and its other inputs.
Results lstm(Call& call, Value x, Value weight, Value recurrent_weight);

// sampling.cc
// Keys's kernel with the coefficient `a`.
Value cubic_weight(Value distance, double a);

// signal.cc
// The result of the DFT or STFT from which `value` was picked, rearranged or normalised. Nothing if it is anything
// else.
Value spectrum_behind(Value value);

// packing.cc
// float32: the level that each code stands for.
Value looked_up(Value codes, std::initializer_list<double> levels);

// activation.cc
// One that a recurrent or fused operator names, with its parameters.
struct Activation {
  // Parameters that are left out have the defaults of the operator of that name, which may be in any case.
  explicit Activation(std::string_view name);

  int parameter_count() const;
  Value operator()(Value x) const;

  std::string_view name;  // As ONNX spells it.
  double alpha = 0;
  double beta = 0;
};

// Both take float32 or float64.
Value approximate_gelu(Value x);
Value swish(Value x, double alpha = 1);

// trigonometry.cc
// ONNX has no atan2, so both of PyTorch's exporters write
//
//   a = Atan(y / x)
//   Where(x < 0, Where(y > 0, a + pi, a - pi), a)
//
// That is -pi on the negative axis and NaN at the origin, where PyTorch has pi and 0. Few numbers lie there by chance,
// but the first and middle bins of a real signal's spectrum are always real, and silence is always 0.
//
// So if `choice` is that outer Where, and x and y come from one spectrum, this gives PyTorch's angle. A zero of either
// sign counts as positive, since its sign is an accident of the transform's algorithm. Otherwise it gives `choice`.
Value with_intended_phase(Value choice);

// Of control flow.

// As a scalar. Throws unless it is one bool.
Value as_condition(Value value);
// At the price of a guard.
bool is_true(Call& call, Value condition);
// The tensors and sequences from that position on, none of which may be absent.
std::vector<Value> inputs_from(Call& call, int first);
// Ends a support check's look at a node, with no finding.
[[noreturn]] void stop_check();

}  // namespace weft::onnx
