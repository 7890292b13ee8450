// Element-wise functions that have options.
#pragma once

#include "base/scalar.h"
#include "ops/operator.h"

namespace weft::ops {

// A bound that is absent or NaN does not bind.
struct Clamp {
  std::optional<Scalar> min_value{};
  std::optional<Scalar> max_value{};

  static constexpr Signature signature{"clamp", {{"input", numbers}}};
  static constexpr std::tuple fields{Field{"minValue", &Clamp::min_value}, Field{"maxValue", &Clamp::max_value}};
  static const Definition definition;
  Shape infer(Argument input) const { return input.shape(); }
  void check_webnn(Operands operands) const;
  Value lower(Value input) const;
};

// x, or alpha * x below zero.
struct LeakyRelu {
  double alpha = 0.01;

  static constexpr Signature signature{"leakyRelu", {{"input", floats}}};
  static constexpr std::tuple fields{Field{"alpha", &LeakyRelu::alpha}};
  static const Definition definition;
  Shape infer(Argument input) const { return input.shape(); }
  Value lower(Value input) const;
};

// x, or alpha * (e^x - 1) below zero.
struct Elu {
  double alpha = 1;

  static constexpr Signature signature{"elu", {{"input", floats}}};
  static constexpr std::tuple fields{Field{"alpha", &Elu::alpha}};
  static const Definition definition;
  Shape infer(Argument input) const { return input.shape(); }
  Value lower(Value input) const;
};

// alpha * x + beta, limited to [0, 1].
struct HardSigmoid {
  double alpha = 0.2;
  double beta = 0.5;

  static constexpr Signature signature{"hardSigmoid", {{"input", floats}}};
  static constexpr std::tuple fields{Field{"alpha", &HardSigmoid::alpha}, Field{"beta", &HardSigmoid::beta}};
  static const Definition definition;
  Shape infer(Argument input) const { return input.shape(); }
  Value lower(Value input) const;
};

// alpha * x + beta
struct Linear {
  double alpha = 1;
  double beta = 0;

  static constexpr Signature signature{"linear", {{"input", floats}}};
  static constexpr std::tuple fields{Field{"alpha", &Linear::alpha}, Field{"beta", &Linear::beta}};
  static const Definition definition;
  Shape infer(Argument input) const { return input.shape(); }
  Value lower(Value input) const;
};

Family activation_family();

}  // namespace weft::ops
