// The fixture of the operators' own cases. A test states results, which are all computed in one graph when it ends:
//
//   expect(builder.neg(given(int32, {2}, {1, -2})), int32, {2}, {-1, 2});
//
// Each test runs on every backend and instruction set, with every feed.
#pragma once

#include <gtest/gtest.h>

#include <limits>
#include <source_location>
#include <string>
#include <tuple>
#include <vector>

#include "harness/trial.h"

namespace weft {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// A shape, and its elements in row-major order. One element stands for all.
using Sizes = std::vector<int64_t>;
using Numbers = std::vector<Number>;

// first, first + 1 and so on.
Numbers counting(int count, int first = 1);

class Operators : public testing::TestWithParam<std::tuple<std::string, harness::Feed>>, protected harness::Trial {
 protected:
  using Place = std::source_location;

  Operators() : Trial(std::get<0>(GetParam()), std::get<1>(GetParam())) {}
  void TearDown() override;

  // The types that op_support_limits gives for an operand of an operator.
  std::vector<DataType> types_of(std::string_view name, size_t operand = 0) const;

  Operand given(DataType type, const Sizes& shape, const Numbers& elements);
  // A constant, unless the feed is all inputs.
  Operand weights(DataType type, const Sizes& shape, const Numbers& elements);

  // The elements are rounded to the type, and must then match exactly.
  void expect(Operand result, DataType type, const Sizes& shape, const Numbers& elements,
              Place place = Place::current());
  // Within 8 ULP for float32, and 1 ULP for float16.
  void expect_near(Operand result, DataType type, const Sizes& shape, const Numbers& elements,
                   Place place = Place::current());

 private:
  struct Expectation {
    harness::Array array;
    int ulps;
    Place place;
  };

  int operand_count_ = 0;
  std::vector<NamedOperand> outputs_;
  std::vector<Expectation> expectations_;
};

}  // namespace weft
