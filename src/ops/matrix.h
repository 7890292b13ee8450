// matmul and gemm.
#pragma once

#include "ops/operator.h"

namespace weft::ops {

// Multiplies the last two axes; the others broadcast.
struct Matmul {
  static constexpr Signature signature{"matmul",
                                       {{"a", floats_in_webnn, rank_from(2)}, {"b", type_of("a"), rank_from(2)}}};
  static const Definition definition;
  Shape infer(Argument a, Argument b) const;
  Value lower(Value a, Value b) const;
};

// alpha * A * B + beta * C, where A and B may each be stored transposed.
struct Gemm {
  double alpha = 1;
  double beta = 1;
  bool a_transpose = false;
  bool b_transpose = false;

  static constexpr Signature signature{
      "gemm", {{"a", floats_in_webnn, rank(2)}, {"b", type_of("a"), rank(2)}, optional("c", type_of("a"), rank(0, 2))}};
  static constexpr std::tuple fields{Field{"alpha", &Gemm::alpha}, Field{"beta", &Gemm::beta},
                                     Field{"aTranspose", &Gemm::a_transpose}, Field{"bTranspose", &Gemm::b_transpose}};
  static const Definition definition;
  Shape infer(Argument a, Argument b, Argument c) const;
  Value lower(Value a, Value b, Value c) const;
};

Family matrix_family();

}  // namespace weft::ops
