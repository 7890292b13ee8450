// Choosing the types in which a contraction's operands and result lie in memory.
//
// Operators compute in float32 between casts. Left so, a model's float16 or int4 weights would be widened once, and
// take two to eight times the memory and the time to read. This pass moves the casts into the contraction:
//
//   contract(x, float32(w16))        ->  contract(x, w16) in float32            float16 or bfloat16 weights
//   contract(x, dequantize(codes))   ->  weight_only_contract(x, codes, ...)    int4 or int8 weights
//   contract(x, w)                   ->  contract(bf16(x), bf16(w)) in float32  where the backend asks for it
//   float16(contract(x, w))          ->  contract(x, w) in float32 : float16
//
// Only matmuls and 1x1 convolutions keep compressed weights. Other filters are small beside their arithmetic.
#pragma once

#include <functional>

#include "ir/primitives.h"
#include "ir/rewrite.h"

namespace weft::passes {

// contract(a, (codes - zeros) * scales), in float32, with one loop along K and one along N.
struct WeightOnlyContract {
  // All three are constants with a row for each column. `codes` is uint8, in whole blocks, with the even one of two
  // 4-bit codes in the low bits. `scales` and `zeros` are [N, blocks], both float32 or both float16, and `zeros` is
  // absent if all are `zero`.
  enum Operand : uint8_t { a, codes, scales, zeros };

  static const ir::Definition definition;
  ir::Contract contract{};  // Its `rhs` indexes the weights as the model had them.
  int bits = 8;
  float zero = 0;
  int64_t block = 0;           // The rows that share a scale: a whole number of 32-bit words.
  bool allows_int8_a = false;  // The model lets `a` be rounded to int8, by blocks.
};

struct StorageOptions {
  // Integer codes are scaled after they are summed, which rounds otherwise than the model says.
  bool allows_weight_only = false;
  // Whether to round both operands to bfloat16, if the weights are constants. Never, if it is empty. A result that is
  // rounded for one reader is then rounded for the maps and depthwise convolutions among the others too, and is stored
  // only so.
  std::function<bool(const ir::Contract&)> prefers_bfloat16{};
};

// It must come before DequantizeLinear is lowered. It remembers the casts that it has made, so it serves one graph.
ir::Rule choose_storage_types(StorageOptions options);

}  // namespace weft::passes
