// The operators and enumerations of TOSA 1.0, numbered as its files number them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "weft/export.h"

// <windows.h> has a macro called CONST.
#pragma push_macro("CONST")
#undef CONST

namespace weft::tosa {

// How many operands an operator takes and gives. A list has no most.
struct Arity {
  size_t min_inputs = 0;
  std::optional<size_t> max_inputs{};
  size_t min_outputs = 0;
  std::optional<size_t> max_outputs{};

  bool operator==(const Arity&) const = default;
};

// An operator's number, which may be one that TOSA 1.0 lacks. It can be compared, hashed and switched on.
class WEFT_API Op {
 public:
  // NOLINTBEGIN(readability-identifier-naming): the specification's names, of which CONST has no lower case.
  // clang-format off
  enum Code : uint32_t {
    ARGMAX = 1, AVG_POOL2D, CONV2D, CONV3D, DEPTHWISE_CONV2D, FFT2D, MATMUL, MAX_POOL2D, RFFT2D, TRANSPOSE_CONV2D,
    CLAMP, ERF, SIGMOID, TANH,
    ADD, ARITHMETIC_RIGHT_SHIFT, BITWISE_AND, BITWISE_OR, BITWISE_XOR, INTDIV, LOGICAL_AND, LOGICAL_LEFT_SHIFT,
    LOGICAL_RIGHT_SHIFT, LOGICAL_OR, LOGICAL_XOR, MAXIMUM, MINIMUM, MUL, POW, SUB, TABLE,
    ABS, BITWISE_NOT, CEIL, CLZ, COS, EXP, FLOOR, LOG, LOGICAL_NOT, NEGATE, RECIPROCAL, RSQRT, SIN,
    SELECT, EQUAL, GREATER, GREATER_EQUAL,
    REDUCE_ALL, REDUCE_ANY, REDUCE_MAX, REDUCE_MIN, REDUCE_PRODUCT, REDUCE_SUM,
    CONCAT, PAD, RESHAPE, REVERSE, SLICE, TILE, TRANSPOSE,
    GATHER, SCATTER, RESIZE, CAST, RESCALE,
    CONST, IDENTITY, CUSTOM, COND_IF, WHILE_LOOP, VARIABLE, VARIABLE_WRITE, VARIABLE_READ, CONST_SHAPE,
  };
  // clang-format on

  // In wire order.
  static const std::array<Op, CONST_SHAPE> ALL;
  // NOLINTEND(readability-identifier-naming)

  constexpr Op(Code code) : code_(code) {}
  constexpr explicit Op(uint32_t raw = 0) : code_(static_cast<Code>(raw)) {}
  constexpr operator Code() const { return code_; }

  constexpr uint32_t get() const { return code_; }
  constexpr bool is_tosa_1_0() const { return code_ >= ARGMAX && code_ <= CONST_SHAPE; }
  // "AVG_POOL2D". Both are absent unless is_tosa_1_0().
  std::optional<std::string_view> name() const;
  std::optional<Arity> arity() const;

 private:
  Code code_;
};

inline constexpr std::array<Op, Op::CONST_SHAPE> Op::ALL = [] {
  std::array<Op, CONST_SHAPE> all;
  for (uint32_t index = 0; index < all.size(); ++index) all[index] = Op(index + 1);
  return all;
}();

// In each of these 0 stands for a field that a file leaves out, and is invalid.
enum class DType : uint32_t {
  unknown,
  boolean,
  int4,  // Two to a byte, low half first.
  int8,
  int16,
  int32,
  int48,  // Six bytes in a file.
  fp32,
  fp16,
  bf16,
  shape,  // A list of sizes, eight bytes each.
  fp8e4m3,
  fp8e5m2,
};
enum class ResizeMode : uint32_t { unknown, nearest, bilinear };
enum class NanPropagationMode : uint32_t { unknown, propagate, ignore };
enum class RoundingMode : uint32_t { unknown, single_round, inexact_round, double_round };

// "int8", "fp32" and so on.
WEFT_API std::string_view to_string(DType type);
// "bilinear", "propagate", "double_round" and so on, or "unknown".
WEFT_API std::string_view to_string(ResizeMode mode);
WEFT_API std::string_view to_string(NanPropagationMode mode);
WEFT_API std::string_view to_string(RoundingMode mode);
// "ADD", or "number 99".
WEFT_API std::string to_string(Op op);

}  // namespace weft::tosa

template <>
struct std::hash<weft::tosa::Op> {
  size_t operator()(weft::tosa::Op op) const noexcept { return op.get(); }
};

#pragma pop_macro("CONST")
