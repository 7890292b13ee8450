// The matrix products that quantised and fused operators are made of.
#pragma once

#include "formats/onnx/call.h"

namespace weft::onnx {

// As MatMul: a vector on the left is a row and one on the right a column, and the result lacks that axis.
Value matrix_product(Value a, Value b);
// With its last two axes exchanged.
Value transposed(Value matrices);
// What a Gemm with the call's inputs and attributes gives.
Value gemm(Call& call);

}  // namespace weft::onnx
