// The steps of quantised arithmetic, which ONNX's operators share with com.microsoft's.
#pragma once

#include "formats/onnx/call.h"
#include "passes/byte_tables.h"

namespace weft::onnx {

using passes::byte_types;

// A cast to an 8-bit float, in which what is too large becomes the largest finite number.
Value saturated(Value x, DataType type);

// A scale or zero point that may be absent, and otherwise has one element or one for each position on `axis`. The
// result broadcasts to a tensor of that rank.
Value per_channel(Value parameter, int axis, Value tensor);

// int32. Here and below, the parameters must broadcast to `x`, and the zero point may be absent.
Value centred(Value x, Value zero_point);

struct Quantized {
  Value x;
  Value scale;
  Value zero_point;
};

// To uint8, over the range of `x` and zero.
Quantized quantize_dynamically(Value x);

// A scale or zero point of a matmul's operand may have an entry for each row of `a`, or column of `b`.
Value per_row(Value parameter, Value a);
Value per_column(Value parameter, Value b);
// int32.
Value integer_matmul(Value a, Value a_zero_point, Value b, Value b_zero_point);

}  // namespace weft::onnx
