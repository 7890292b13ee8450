// The scalar expression inside a `map`.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/scalar.h"
#include "ir/key.h"
#include "ir/scalar_op.h"

namespace weft::ir {

struct ScalarOpInfo {
  std::string_view name;
  int arity;      // 0 for a leaf.
  TypeSet types;  // Of the last argument.
};

const ScalarOpInfo& info(ScalarOp op);

struct Instruction {
  ScalarOp op = ScalarOp::literal;
  DataType type = float32;
  std::array<int, 3> arguments{};  // Earlier instructions, unless this is a leaf.
  Scalar literal{};
  Dim size{};

  // The instructions that this one reads.
  std::span<const int> reads() const { return std::span(arguments).first(info(op).arity); }
  void add_to(Key& key) const { key.add(op, type, arguments, literal, size); }
};

// Instructions in order; the last is the result. Each method appends one and gives its number.
class Expression {
 public:
  int operand(int number, DataType type) { return append({ScalarOp::operand, type, {number}}); }
  int index(int axis) { return append({ScalarOp::index, int64, {axis}}); }
  int size(Dim value) { return append({.op = ScalarOp::size, .type = int64, .size = value}); }
  int literal(Scalar value) { return append({.type = value.type(), .literal = value}); }
  int cast(int argument, DataType type) { return append({ScalarOp::cast, type, {argument}}); }
  int apply(ScalarOp op, int a, int b = 0, int c = 0);
  int append(const Instruction& instruction);

  const std::vector<Instruction>& instructions() const { return instructions_; }
  const Instruction& operator[](int number) const { return instructions_[number]; }
  int length() const { return static_cast<int>(instructions_.size()); }
  DataType type() const { return instructions_.back().type; }
  bool contains(ScalarOp op) const;
  void add_to(Key& key) const { key.add(instructions_); }

 private:
  std::vector<Instruction> instructions_;
};

// "max(add(x0, x1), 0)". A part that is used twice is named first: "t2 = add(x0, x1); mul(t2, t2)".
std::string print(const Expression& expression);

}  // namespace weft::ir
