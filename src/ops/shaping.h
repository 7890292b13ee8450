// Operators that keep every element and change how the elements are arranged.
#pragma once

#include "ops/operator.h"

namespace weft::ops {

constexpr Signature movement_signature(std::string_view name, Ranks ranks = any_rank) {
  return Signature(name, {{"input", stored_types, ranks}}).without_arithmetic();
}

struct Reshape {
  Shape new_shape{};  // One size may be a static -1, which stands for what the others leave.

  static constexpr Signature signature = movement_signature("reshape");
  static constexpr std::tuple fields{Field{"newShape", &Reshape::new_shape, FieldUse::argument}};
  static const Definition definition;
  Shape infer(Argument input) const;
  Value lower(Value input) const;
};

// Drops axes of size 1. An extension.
struct Squeeze {
  std::optional<Axes> axes{};  // If absent, all that have size 1.

  static constexpr Signature signature = movement_signature("squeeze");
  static constexpr std::tuple fields{Field{"axes", &Squeeze::axes}};
  static const Definition definition;
  Shape infer(Argument input) const;
  void check_webnn(Operands operands) const;
  Value lower(Value input) const;
};

// Inserts axes of size 1, at these positions of the result. An extension.
struct Unsqueeze {
  Axes axes{};

  static constexpr Signature signature = movement_signature("unsqueeze");
  static constexpr std::tuple fields{Field{"axes", &Unsqueeze::axes, FieldUse::argument}};
  static const Definition definition;
  Shape infer(Argument input) const;
  Value lower(Value input) const;
};

// The input's sizes, as int64. An extension.
struct ShapeOf {
  static constexpr Signature signature = movement_signature("shape").giving({{int64}, {int64}}, rank(1));
  static const Definition definition;
  TensorType infer(Argument input) const { return {int64, {input.rank()}}; }
  Value lower(Value input) const;
};

// Only the input stretches: the result is exactly `new_shape`.
struct Expand {
  Shape new_shape{};

  static constexpr Signature signature = movement_signature("expand");
  static constexpr std::tuple fields{Field{"newShape", &Expand::new_shape, FieldUse::argument}};
  static const Definition definition;
  Shape infer(Argument input) const;
  Value lower(Value input) const;
};

// Axis i of the result is axis permutation[i] of the input.
struct Transpose {
  std::optional<Axes> permutation{};  // Reverses the axes if absent.

  static constexpr Signature signature = movement_signature("transpose");
  static constexpr std::tuple fields{Field{"permutation", &Transpose::permutation}};
  static const Definition definition;
  Shape infer(Argument input) const;
  Value lower(Value input) const;
};

struct Reverse {
  std::optional<Axes> axes{};  // All if absent.

  static constexpr Signature signature = movement_signature("reverse");
  static constexpr std::tuple fields{Field{"axes", &Reverse::axes}};
  static const Definition definition;
  Shape infer(Argument input) const;
  Value lower(Value input) const;
};

struct Tile {
  Shape repetitions{};

  static constexpr Signature signature = movement_signature("tile");
  static constexpr std::tuple fields{Field{"repetitions", &Tile::repetitions, FieldUse::argument}};
  static const Definition definition;
  Shape infer(Argument input) const;
  Value lower(Value input) const;
};

Family shaping_family();

}  // namespace weft::ops
