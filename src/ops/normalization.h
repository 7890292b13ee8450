// Softmax, the three operators that compute (x - mean) / sqrt(variance + epsilon) * scale + bias, and RMS norm.
#pragma once

#include "ops/operator.h"
#include "weft/enums.h"

namespace weft::ops {

struct Softmax {
  int axis = 0;

  static constexpr Signature signature{"softmax", {{"input", floats, rank_from(1)}}};
  static constexpr std::tuple fields{Field{"axis", &Softmax::axis, FieldUse::argument}};
  static const Definition definition;
  Shape infer(Argument input) const;
  Value lower(Value input) const;
};

// log(softmax(x)), without the underflow of that spelling. It is an internal operator.
struct LogSoftmax {
  int axis = 0;

  static constexpr Signature signature{"log_softmax", {{"input", floats, rank_from(1)}}};
  static constexpr std::tuple fields{Field{"axis", &LogSoftmax::axis}};
  static const Definition definition;
  Shape infer(Argument input) const;
  Value lower(Value input) const;
};

// How far ln(sum of e^x) lies above `maximum`, the greatest x. Both keep `axes`, with size 1.
Value excess_over(Value maximum, Value x, const Axes& axes);

// With a given mean and variance for each position along `axis`.
struct BatchNormalization {
  int axis = 1;
  double epsilon = 1e-5;

  static constexpr Signature signature{"batchNormalization",
                                       {{"input", floats, rank_from(1)},
                                        {"mean", type_of("input"), rank(1)},
                                        {"variance", type_of("input"), rank(1)},
                                        optional("scale", type_of("input"), rank(1)),
                                        optional("bias", type_of("input"), rank(1))}};
  static constexpr std::tuple fields{Field{"axis", &BatchNormalization::axis},
                                     Field{"epsilon", &BatchNormalization::epsilon}};
  static const Definition definition;
  Shape infer(Argument input, Argument mean, Argument variance, Argument scale, Argument bias) const;
  Value lower(Value input, Value mean, Value variance, Value scale, Value bias) const;
};

// Over the spatial axes, with a scale and bias for each channel.
struct InstanceNormalization {
  double epsilon = 1e-5;
  InputLayout layout = InputLayout::nchw;

  static constexpr Signature signature{"instanceNormalization",
                                       {{"input", floats, {rank_from(3).ir, image_rank.webnn}},
                                        optional("scale", type_of("input"), rank(1)),
                                        optional("bias", type_of("input"), rank(1))}};
  static constexpr std::tuple fields{Field{"epsilon", &InstanceNormalization::epsilon},
                                     Field{"layout", &InstanceNormalization::layout}};
  static const Definition definition;
  Shape infer(Argument input, Argument scale, Argument bias) const;
  Value lower(Value input, Value scale, Value bias) const;
};

// Over `axes`. The axes of scale and bias are those, in the same order.
struct LayerNormalization {
  std::optional<Axes> axes{};  // All but the first if absent.
  double epsilon = 1e-5;

  static constexpr Signature signature{
      "layerNormalization",
      {{"input", floats}, optional("scale", type_of("input"), any_rank), optional("bias", type_of("input"), any_rank)}};
  static constexpr std::tuple fields{Field{"axes", &LayerNormalization::axes},
                                     Field{"epsilon", &LayerNormalization::epsilon}};
  static const Definition definition;
  Axes axes_for(int rank) const;
  Shape infer(Argument input, Argument scale, Argument bias) const;
  Value lower(Value input, Value scale, Value bias) const;
};

// x / sqrt(mean(x^2) + epsilon) * scale, over the axes from `axis` on, which are those of the scale. It is an internal
// operator: WebNN lacks it, so it is in no family.
struct RmsNorm {
  int axis = 0;
  double epsilon = 1e-5;

  static constexpr Signature signature{
      "rms_norm", {{"input", floats, rank_from(1)}, optional("scale", type_of("input"), any_rank)}};
  static constexpr std::tuple fields{Field{"axis", &RmsNorm::axis}, Field{"epsilon", &RmsNorm::epsilon}};
  static const Definition definition;
  Shape infer(Argument input, Argument scale) const;
  Value lower(Value input, Value scale) const;
};

// The mean and the variance over `axes`, which become 1, along a new last axis. The mean is a pivot and a remainder, so
// that x - pivot loses nothing even where the mean is far larger than the spread. It is an internal operator too.
struct Moments {
  enum Position : uint8_t { pivot, remainder, variance, count };

  Axes axes{};

  static constexpr Signature signature{"moments", {{"input", floats}}};
  static constexpr std::tuple fields{Field{"axes", &Moments::axes}};
  static const Definition definition;
  Shape infer(Argument input) const;
  Value lower(Value input) const;
};

Family normalization_family();

}  // namespace weft::ops
