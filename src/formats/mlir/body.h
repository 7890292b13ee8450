// The text of a function's body, and MLIR's spelling of types and values.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/format.h"
#include "base/function_ref.h"
#include "base/scalar.h"
#include "ir/graph.h"
#include "ir/scalar_op.h"

namespace weft::mlir {

using Texts = std::vector<std::string>;

// Integers have no sign: both int8 and uint8 are "i8".
std::string spell(DataType type);
// "tensor<?x3xf32>"
std::string spell(const ir::TensorType& type);
// Exact, and without its type.
std::string spell(Scalar number);
std::string string_literal(std::string_view text);

class Body {
 public:
  // The function's arguments, from which all dynamic sizes are computed.
  explicit Body(ir::Operands inputs);

  // Adds "%7 = <operation>", and gives "%7".
  template <class... Args>
  std::string define(Pattern<Args...> operation, const Args&... arguments) {
    return define_in(text_, format(operation, arguments...));
  }
  // Adds an operation that has `result_count` results and a region, whose last line `fill` gives. The name of several
  // results is followed by "#0", "#1" and so on.
  std::string define_region(std::string_view head, FunctionRef<std::string()> fill, std::string_view tail,
                            int result_count = 1);
  // For the argument of a block.
  std::string fresh_name() { return format("%{}", next_name_++); }
  void add_line(std::string_view line);

  // These stand at the top of the function, so any region may use them.
  std::string constant(Scalar number);
  std::string size(ir::Dim dim);  // As i64.
  std::string index(ir::Dim dim);

  std::string text() const { return prologue_ + text_; }

 private:
  std::string define_in(std::string& text, std::string_view operation);
  std::string shared(const std::string& operation);
  std::string compute(ir::Dim dim);

  std::string prologue_;
  std::string text_;
  int depth_ = 1;
  int next_name_ = 0;
  std::map<std::string, std::string> shared_;  // The names of the prologue's operations.
  std::map<int, std::string> sizes_;           // By slot.
  std::map<int, std::string> measures_;        // By slot: how to read an argument's size.
};

// scalars.cc

// A scalar that the body has defined. MLIR's integers have no sign, so its type is kept beside it.
struct Element {
  std::string name;
  DataType type;
};

Element cast(Body& body, const Element& x, DataType type);
// Any operation but a leaf or a cast.
Element compute(Body& body, ir::ScalarOp op, const std::vector<Element>& arguments);

inline Element number(Body& body, Scalar value) { return {body.constant(value), value.type()}; }

}  // namespace weft::mlir
