// Operators that cut tensors, join them, or fill parts of them.
#pragma once

#include "base/scalar.h"
#include "base/variant.h"
#include "ops/shaping.h"
#include "weft/enums.h"

namespace weft::ops {

// Of `concat`'s operands, and of `split`'s results when they are given as a count.
inline constexpr int64_t max_parts = 8192;

// `sizes` measures the window in the input, of which every stride-th element is kept. In the IR a stride may be
// negative, and then walks the window from its last element.
struct Slice {
  Shape starts{};
  Shape sizes{};
  std::optional<Integers> strides{};

  static constexpr Signature signature = movement_signature("slice");
  static constexpr std::tuple fields{Field{"starts", &Slice::starts, FieldUse::argument},
                                     Field{"sizes", &Slice::sizes, FieldUse::argument},
                                     Field{"strides", &Slice::strides}};
  static const Definition definition;
  Shape infer(Argument input) const;
  void check_webnn(Operands operands) const;
  Value lower(Value input) const;
};

struct Concat {
  int axis = 0;

  static constexpr Signature signature =
      Signature("concat", {{"inputs", stored_types, rank_from(1), Presence::repeated}}).without_arithmetic();
  static constexpr std::tuple fields{Field{"axis", &Concat::axis, FieldUse::argument}};
  static const Definition definition;
  Shape infer(std::span<const Argument> inputs) const;
  void check_webnn(Operands operands) const;
  Value lower(Operands inputs) const;
};

struct Split {
  Variant<int64_t, Shape> splits{};  // A number of equal parts, or the size of each.
  int axis = 0;

  static constexpr Signature signature = movement_signature("split", rank_from(1));
  static constexpr std::tuple fields{Field{"splits", &Split::splits, FieldUse::argument}, Field{"axis", &Split::axis}};
  static const Definition definition;
  std::vector<TensorType> infer(Argument input) const;
  void check_webnn(Operands operands) const;
  std::vector<Value> lower(Value input) const;
};

// In the IR, a negative amount of constant padding cuts.
struct Pad {
  Shape beginning_padding{};
  Shape ending_padding{};
  PaddingMode mode = PaddingMode::constant;
  Scalar value{};

  static constexpr Signature signature = movement_signature("pad");
  static constexpr std::tuple fields{Field{"beginningPadding", &Pad::beginning_padding, FieldUse::argument},
                                     Field{"endingPadding", &Pad::ending_padding, FieldUse::argument},
                                     Field{"mode", &Pad::mode}, Field{"value", &Pad::value}};
  static const Definition definition;
  Shape infer(Argument input) const;
  void check_webnn(Operands operands) const;
  Value lower(Value input) const;
};

// Keeps the elements where column - row is at least `diagonal` (upper) or at most `diagonal`, and zeroes the rest.
struct Triangular {
  bool upper = true;
  Dim diagonal = 0;

  static constexpr Signature signature = movement_signature("triangular", rank_from(2));
  static constexpr std::tuple fields{Field{"upper", &Triangular::upper}, Field{"diagonal", &Triangular::diagonal}};
  static const Definition definition;
  Shape infer(Argument input) const { return input.shape(); }
  Value lower(Value input) const;
};

Family slicing_family();

}  // namespace weft::ops
