// Weights that are quantised in blocks, with their codes packed into bytes, as language models have them.
#pragma once

#include "ops/operator.h"

namespace weft::ops {

// The codes of 1, 2, 4 or 8 bits in each uint8, lowest first, along the last axis.
Value unpack_codes(Value bytes, int bits);

// An internal operator: float32[rows, length] of (code - zero) * scale. A row of `codes` is whole blocks, of which
// the last may reach past `length`. `scales` and `zeros` are [rows, blocks], and without zeros each is the middle code.
// A backend that takes it whole can pack a matmul's weights straight from the file's bytes.
struct DequantizeBlocks {
  int bits = 4;  // Or 8.
  int64_t length = 0;
  // The model lets a matmul by these weights round its other factor to int8, with a scale for each block.
  bool allows_int8_activations = false;

  static constexpr Signature signature =
      Signature("dequantize_blocks",
                {{"codes", {{uint8}, {}}, rank(2)}, {"scales", floats, rank(2)}, optional("zeros", numbers, rank(2))})
          .giving({{float32}, {}}, rank(2))
          .without_arithmetic();
  static constexpr std::tuple fields{Field{"bits", &DequantizeBlocks::bits}, Field{"length", &DequantizeBlocks::length},
                                     Field{"allowsInt8Activations", &DequantizeBlocks::allows_int8_activations}};
  static const Definition definition;
  TensorType infer(Argument codes, Argument scales, Argument zeros) const;
  Value lower(Value codes, Value scales, Value zeros) const;
};

}  // namespace weft::ops
