// The primitives: everything that an operator lowers to, and all that the reference backend knows.
// build.h has the functions that add them to a graph.
#pragma once

#include <optional>
#include <vector>

#include "base/constant.h"
#include "base/scalar.h"
#include "ir/expression.h"
#include "ir/graph.h"
#include "ir/index_map.h"

namespace weft::ir {

struct Input {
  static const Definition definition;
  int position = 0;
  TensorType type{};
};

struct Literal {
  static const Definition definition;
  Constant data;
};

// The expression at every position. All operands have the result's shape; there may be none.
struct Map {
  static const Definition definition;
  Expression expression{};
  Shape shape{};
};

// result[i] = source[map(i)]: any transpose, slice, reversal, broadcast or window. With `padding`, that value stands
// wherever the map leaves the source; without, the map never does.
struct View {
  static const Definition definition;
  IndexMap map{};
  Shape shape{};
  std::optional<Scalar> padding{};
};

// The same elements in the same row-major order.
struct Reshape {
  static const Definition definition;
  Shape shape{};
};

struct Concat {
  static const Definition definition;
  int axis = 0;
};

// The loops of a contraction or reduction. The first `rank` are the result's axes; the rest are reduced.
// Their maps are canonical: each result is a loop or a * i + b * j with a, b > 0, and stays inside the operand.
struct Loops {
  Shape sizes{};
  int rank = 0;

  int count() const { return static_cast<int>(sizes.size()); }
  Shape result_shape() const { return {sizes.begin(), sizes.begin() + rank}; }
  void add_to(Key& key) const { key.add(sizes, rank); }
};

// result[i] = sum over k of a[lhs(i, k)] * b[rhs(i, k)]
struct Contract {
  // Mixed precision: a and b, each of any type, are widened to `accumulator`, and each sum is cast to `result`.
  struct Types {
    DataType accumulator = float32;
    DataType result = float32;

    bool operator==(const Types&) const = default;
    void add_to(Key& key) const { key.add(accumulator, result); }
  };

  static const Definition definition;
  Loops loops{};
  IndexMap lhs{};
  IndexMap rhs{};
  // Operators leave this out, which makes all four types one. A backend's choice of storage types sets it.
  std::optional<Types> types{};
};

// `min` and `max` give NaN if any element is.
enum class Combiner { sum, product, min, max };

std::string_view to_string(Combiner combiner);
ScalarOp scalar_op(Combiner combiner);
// The result of combining no elements.
Scalar identity(Combiner combiner, DataType type);

// result[i] = combination over k of source[map(i, k)]
struct Reduce {
  static const Definition definition;
  Combiner combiner = Combiner::sum;
  Loops loops{};
  IndexMap map{};
  // For `min` and `max`: the result is instead the int64 row-major position of k, for the first extreme or first NaN.
  bool gives_index = false;
};

// How `gather` and `scatter` address one axis of a tensor: by a loop, or by the value of an index operand. An index is
// any integer type; for an axis of size n it is clamped to [-n, n - 1], and counts from the end if negative.
struct AxisSource {
  enum class Kind { loop, indices };
  Kind kind = Kind::loop;
  int number = 0;  // Of the loop, or among the index operands.

  void add_to(Key& key) const { key.add(kind, number); }
};

// result[i] = source[address(i)]. Operands: the source, then one or more index operands of the result's shape.
struct Gather {
  static const Definition definition;
  std::vector<AxisSource> address{};
};

// A copy of the target in which, for each i in row-major order, result[address(i)] takes or combines with updates[i].
// Operands: the target, the updates, then one or more index operands of the updates' shape.
struct Scatter {
  static const Definition definition;
  std::vector<AxisSource> address{};
  std::optional<Combiner> combiner{};
  bool is_distinct = false;  // No two updates go to one element, so they may be made in any order.
};

// The running combination along an axis.
struct Scan {
  static const Definition definition;
  Combiner combiner = Combiner::sum;
  int axis = 0;
  bool exclusive = false;
  bool reversed = false;
};

}  // namespace weft::ir
