// A type for each of the 75 operators, which holds its attributes. Files are read into these and built from them.
//
// Kernels, strides and dilations run (depth,) y, x. Pads run (depth before, depth after,) top, bottom, left, right.
// Nothing here allocates: text and bytes are views.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "weft/export.h"
#include "weft/tosa/op.h"

// <windows.h> has a macro called CONST.
#pragma push_macro("CONST")
#undef CONST

namespace weft::tosa {

// A list of axes, as long as the highest rank that TOSA allows.
class WEFT_API Axes {
 public:
  static constexpr size_t capacity = 32;

  Axes() = default;
  Axes(std::span<const int32_t> axes);  // Throws if there are too many.
  Axes(std::initializer_list<int32_t> axes) : Axes(std::span(axes)) {}

  const int32_t* begin() const { return axes_.data(); }
  const int32_t* end() const { return axes_.data() + size_; }
  size_t size() const { return size_; }
  int32_t operator[](size_t index) const { return axes_[index]; }
  bool operator==(const Axes&) const = default;

 private:
  std::array<int32_t, capacity> axes_{};
  size_t size_ = 0;
};

namespace kind {

template <Op::Code code>
struct Plain {
  static constexpr Op op = code;
  bool operator==(const Plain&) const = default;
};

template <Op::Code code>
struct AlongAxis {
  static constexpr Op op = code;
  int32_t axis = 0;
  bool operator==(const AlongAxis&) const = default;
};

template <Op::Code code>
struct Extreme {
  static constexpr Op op = code;
  NanPropagationMode nan_mode = NanPropagationMode::propagate;
  bool operator==(const Extreme&) const = default;
};

template <Op::Code code>
struct ExtremeAlongAxis {
  static constexpr Op op = code;
  int32_t axis = 0;
  NanPropagationMode nan_mode = NanPropagationMode::propagate;
  bool operator==(const ExtremeAlongAxis&) const = default;
};

template <Op::Code code>
struct Convolution2d {
  static constexpr Op op = code;
  std::array<int32_t, 4> pad{};
  std::array<int32_t, 2> stride{1, 1};
  std::array<int32_t, 2> dilation{1, 1};
  bool local_bound = false;
  DType acc_type = DType::fp32;
  bool operator==(const Convolution2d&) const = default;
};

struct Conv3d {
  static constexpr Op op = Op::CONV3D;
  std::array<int32_t, 6> pad{};
  std::array<int32_t, 3> stride{1, 1, 1};
  std::array<int32_t, 3> dilation{1, 1, 1};
  bool local_bound = false;
  DType acc_type = DType::fp32;
  bool operator==(const Conv3d&) const = default;
};

struct TransposeConv2d {
  static constexpr Op op = Op::TRANSPOSE_CONV2D;
  std::array<int32_t, 4> out_pad{};
  std::array<int32_t, 2> stride{1, 1};
  bool local_bound = false;
  DType acc_type = DType::fp32;
  bool operator==(const TransposeConv2d&) const = default;
};

struct AvgPool2d {
  static constexpr Op op = Op::AVG_POOL2D;
  std::array<int32_t, 2> kernel{1, 1};
  std::array<int32_t, 2> stride{1, 1};
  std::array<int32_t, 4> pad{};
  DType acc_type = DType::fp32;
  bool operator==(const AvgPool2d&) const = default;
};

struct MaxPool2d {
  static constexpr Op op = Op::MAX_POOL2D;
  std::array<int32_t, 2> kernel{1, 1};
  std::array<int32_t, 2> stride{1, 1};
  std::array<int32_t, 4> pad{};
  NanPropagationMode nan_mode = NanPropagationMode::propagate;
  bool operator==(const MaxPool2d&) const = default;
};

struct Fft2d {
  static constexpr Op op = Op::FFT2D;
  bool inverse = false;
  bool local_bound = false;
  bool operator==(const Fft2d&) const = default;
};

struct Rfft2d {
  static constexpr Op op = Op::RFFT2D;
  bool local_bound = false;
  bool operator==(const Rfft2d&) const = default;
};

// A file holds the bounds in the operand's type, all of whose values a double can hold. The builder rounds to it.
struct Clamp {
  static constexpr Op op = Op::CLAMP;
  double min_val = 0;
  double max_val = 0;
  NanPropagationMode nan_mode = NanPropagationMode::propagate;
  bool operator==(const Clamp&) const = default;
};

struct ArithmeticRightShift {
  static constexpr Op op = Op::ARITHMETIC_RIGHT_SHIFT;
  bool round = false;
  bool operator==(const ArithmeticRightShift&) const = default;
};

struct Transpose {
  static constexpr Op op = Op::TRANSPOSE;
  Axes perms{};
  bool operator==(const Transpose&) const = default;
};

struct Resize {
  static constexpr Op op = Op::RESIZE;
  ResizeMode mode = ResizeMode::nearest;
  bool operator==(const Resize&) const = default;
};

struct Rescale {
  static constexpr Op op = Op::RESCALE;
  bool scale32 = true;
  RoundingMode rounding_mode = RoundingMode::single_round;
  bool per_channel = false;
  bool input_unsigned = false;
  bool output_unsigned = false;
  bool operator==(const Rescale&) const = default;
};

struct WEFT_API Custom {
  static constexpr Op op = Op::CUSTOM;
  std::string_view operator_name{};
  std::string_view domain_name{};
  std::span<const std::byte> implementation_attrs{};

  bool operator==(const Custom& other) const;  // Compares the bytes, not where they lie.
};

// These two name regions.
struct CondIf {
  static constexpr Op op = Op::COND_IF;
  std::string_view then_graph{};
  std::string_view else_graph{};
  bool operator==(const CondIf&) const = default;
};

struct WhileLoop {
  static constexpr Op op = Op::WHILE_LOOP;
  std::string_view cond_graph{};
  std::string_view body_graph{};
  bool operator==(const WhileLoop&) const = default;
};

using ArgMax = ExtremeAlongAxis<Op::ARGMAX>;
using Conv2d = Convolution2d<Op::CONV2D>;
using DepthwiseConv2d = Convolution2d<Op::DEPTHWISE_CONV2D>;
using Maximum = Extreme<Op::MAXIMUM>;
using Minimum = Extreme<Op::MINIMUM>;
using ReduceAll = AlongAxis<Op::REDUCE_ALL>;
using ReduceAny = AlongAxis<Op::REDUCE_ANY>;
using ReduceMax = ExtremeAlongAxis<Op::REDUCE_MAX>;
using ReduceMin = ExtremeAlongAxis<Op::REDUCE_MIN>;
using ReduceProduct = AlongAxis<Op::REDUCE_PRODUCT>;
using ReduceSum = AlongAxis<Op::REDUCE_SUM>;
using Concat = AlongAxis<Op::CONCAT>;
using Reverse = AlongAxis<Op::REVERSE>;

using MatMul = Plain<Op::MATMUL>;
using Erf = Plain<Op::ERF>;
using Sigmoid = Plain<Op::SIGMOID>;
using Tanh = Plain<Op::TANH>;
using Add = Plain<Op::ADD>;
using BitwiseAnd = Plain<Op::BITWISE_AND>;
using BitwiseOr = Plain<Op::BITWISE_OR>;
using BitwiseXor = Plain<Op::BITWISE_XOR>;
using IntDiv = Plain<Op::INTDIV>;
using LogicalAnd = Plain<Op::LOGICAL_AND>;
using LogicalLeftShift = Plain<Op::LOGICAL_LEFT_SHIFT>;
using LogicalRightShift = Plain<Op::LOGICAL_RIGHT_SHIFT>;
using LogicalOr = Plain<Op::LOGICAL_OR>;
using LogicalXor = Plain<Op::LOGICAL_XOR>;
using Mul = Plain<Op::MUL>;
using Pow = Plain<Op::POW>;
using Sub = Plain<Op::SUB>;
using Table = Plain<Op::TABLE>;
using Abs = Plain<Op::ABS>;
using BitwiseNot = Plain<Op::BITWISE_NOT>;
using Ceil = Plain<Op::CEIL>;
using Clz = Plain<Op::CLZ>;
using Cos = Plain<Op::COS>;
using Exp = Plain<Op::EXP>;
using Floor = Plain<Op::FLOOR>;
using Log = Plain<Op::LOG>;
using LogicalNot = Plain<Op::LOGICAL_NOT>;
using Negate = Plain<Op::NEGATE>;
using Reciprocal = Plain<Op::RECIPROCAL>;
using Rsqrt = Plain<Op::RSQRT>;
using Sin = Plain<Op::SIN>;
using Select = Plain<Op::SELECT>;
using Equal = Plain<Op::EQUAL>;
using Greater = Plain<Op::GREATER>;
using GreaterEqual = Plain<Op::GREATER_EQUAL>;
using Pad = Plain<Op::PAD>;
using Reshape = Plain<Op::RESHAPE>;
using Slice = Plain<Op::SLICE>;
using Tile = Plain<Op::TILE>;
using Gather = Plain<Op::GATHER>;
using Scatter = Plain<Op::SCATTER>;
using Cast = Plain<Op::CAST>;
using Const = Plain<Op::CONST>;
using Identity = Plain<Op::IDENTITY>;
using Variable = Plain<Op::VARIABLE>;
using VariableWrite = Plain<Op::VARIABLE_WRITE>;
using VariableRead = Plain<Op::VARIABLE_READ>;
using ConstShape = Plain<Op::CONST_SHAPE>;

// Any one of the Plain kinds, chosen at run time.
struct Empty {
  Op op{};
  bool operator==(const Empty&) const = default;
};

}  // namespace kind

// One operator's attribute table.
using OpAttributes =
    std::variant<kind::Empty, kind::ArgMax, kind::AvgPool2d, kind::Conv2d, kind::Conv3d, kind::DepthwiseConv2d,
                 kind::Fft2d, kind::MaxPool2d, kind::Rfft2d, kind::TransposeConv2d, kind::Clamp,
                 kind::ArithmeticRightShift, kind::Maximum, kind::Minimum, kind::ReduceAll, kind::ReduceAny,
                 kind::ReduceMax, kind::ReduceMin, kind::ReduceProduct, kind::ReduceSum, kind::Concat, kind::Reverse,
                 kind::Transpose, kind::Resize, kind::Rescale, kind::Custom, kind::CondIf, kind::WhileLoop>;

// An operator with its attributes, as the builder takes it: `kind::Add{}`, `kind::Conv2d{.stride = {2, 2}}`, or what
// was read from a file.
class WEFT_API OperatorKind {
 public:
  template <Op::Code code>
  OperatorKind(kind::Plain<code>) : attributes_(kind::Empty{code}) {}
  template <class Kind>
    requires std::is_convertible_v<Kind, OpAttributes>
  OperatorKind(const Kind& kind) : attributes_(kind) {}

  Op op() const;
  const OpAttributes& attributes() const { return attributes_; }
  bool operator==(const OperatorKind&) const = default;

 private:
  OpAttributes attributes_;
};

// "ADD", or "CLAMP {min_val: 0, max_val: 6, nan_mode: propagate}". It takes an OpAttributes or any kind too.
WEFT_API std::string to_string(const OperatorKind& kind);

}  // namespace weft::tosa

#pragma pop_macro("CONST")
