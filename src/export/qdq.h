// The QDQ form, in which a quantised model is operators on real numbers, each between dequantizeLinear and
// quantizeLinear. Every way of spelling such a model is brought to it before it is written.
#pragma once

#include <optional>

#include "ir/rewrite.h"
#include "weft/quantization.h"

namespace weft::exporter {

// ops::Quantized -> its reading in real numbers.
ir::Value spell_out(ir::Value value);

// ONNX's QLinearConv and its kin: requantize(conv(a - p, b - q)) -> quantize(conv(dequantize(a), dequantize(b)))
extern const ir::Rule recover_requantized;
// The same for TOSA's RESCALE of sums, products and averages. It has no scales, so each tensor of bytes gets 1.
extern const ir::Rule recover_rescaled;

// conv(x, w) + b -> conv(x, w, b), and so for gemm and for a matmul by a constant matrix.
extern const ir::Rule fuse_biases;
// What is left of those two becomes gemm(rows, weights[N, K], bias[N]).
extern const ir::Rule as_dense_layers;

// The numbers of a quantizeLinear or dequantizeLinear, if they are constant, and are for the tensor or along one axis.
std::optional<Quantization> quantization_of(const ir::Node& node);

// A constant as a vector, if it varies only along `axis` of the `shape` that it is broadcast to.
ir::Value per_channel(ir::Value constant, const ir::Shape& shape, int axis);
// The axis on which the result of a convolution, a gemm or a matmul has its channels, and the one for its weights.
std::optional<std::pair<int, int>> channel_axes(const ir::Node& node);

}  // namespace weft::exporter
