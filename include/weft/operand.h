// A value in a graph that is being built.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "weft/descriptor.h"
#include "weft/export.h"

namespace weft {

// A shape whose sizes may be free: {1, 3, 224, 224} or {Dimension::free("batch"), 10}.
struct Dimensions : std::vector<Dimension> {
  Dimensions() = default;
  Dimensions(std::initializer_list<Dimension> sizes) : vector(sizes) {}
  Dimensions(std::vector<Dimension> sizes) : vector(std::move(sizes)) {}
  Dimensions(const std::vector<int64_t>& sizes) : vector(sizes.begin(), sizes.end()) {}
};

// Made by a GraphBuilder, and of use only to that builder. Cheap to copy.
class WEFT_API Operand {
 public:
  // An optional operand that is absent.
  Operand() = default;

  explicit operator bool() const { return state_ != nullptr; }

  DataType data_type() const;
  // Every dynamic dimension has a name, under which reshape and expand accept it.
  const Dimensions& shape() const;

  struct State;  // Opaque.

 private:
  friend struct Access;
  explicit Operand(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

// An operand under the name of a graph's output or of an operator's parameter.
struct NamedOperand {
  std::string name;
  Operand operand;
};

}  // namespace weft
