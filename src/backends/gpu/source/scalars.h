// Scalar operations as source text, in the part of C that CUDA and OpenCL share. They mean what src/eval says.
//
// A value is computed in a register type: float for the narrow floats, and int for bool and the integers of under 32
// bits. It always holds a number that its own type can represent.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/scalar.h"
#include "ir/scalar_op.h"

namespace weft::gpu {

std::string_view register_type(DataType type);
std::string_view stored_type(DataType type);

// The arguments of these are names, and may appear several times in the result.
std::string literal_text(Scalar value);
std::string from_stored(DataType type, const std::string& element);
std::string to_stored(DataType type, const std::string& value);
std::string cast_text(DataType from, DataType to, const std::string& value);
// `type` is that of the last argument.
std::string operation_text(ir::ScalarOp op, DataType type, std::span<const std::string> arguments);
// a * b + c, which for floats rounds once.
std::string multiply_add_text(DataType type, const std::string& a, const std::string& b, const std::string& c);

// The definitions of the functions that such text calls.
std::string functions_called_by(std::string_view text);

}  // namespace weft::gpu
