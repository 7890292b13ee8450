#include "operators/fixture.h"

#include <algorithm>

#include "base/error.h"
#include "harness/backends.h"

namespace weft {
namespace {

using harness::Array;
using harness::Feed;

std::string show(const Array& array) {
  std::vector<Scalar> elements;
  elements.reserve(array.size());
  for (int64_t index = 0; index < array.size(); ++index) elements.push_back(array[index]);
  return format("{} {}", array.descriptor, elements);
}

bool matches(const Array& actual, const Array& expected, int ulps) {
  if (actual.descriptor != expected.descriptor) return false;
  for (int64_t index = 0; index < actual.size(); ++index) {
    if (harness::ulp_distance(actual[index], expected[index]) > ulps) return false;
  }
  return true;
}

}  // namespace

Numbers counting(int count, int first) {
  Numbers numbers;
  numbers.reserve(count);
  for (int index = 0; index < count; ++index) numbers.emplace_back(first + index);
  return numbers;
}

void Operators::TearDown() {
  const std::vector<Array> results = run(outputs_);
  for (size_t index = 0; index < results.size(); ++index) {
    const auto& [expected, ulps, place] = expectations_[index];
    if (matches(results[index], expected, ulps)) continue;
    ADD_FAILURE_AT(place.file_name(), place.line())
        << format("  Actual: {}\nExpected: {}", show(results[index]), show(expected));
  }
}

std::vector<DataType> Operators::types_of(std::string_view name, size_t operand) const {
  const std::vector<OperatorLimits> operators = context.op_support_limits().operators;
  const auto found = std::ranges::find(operators, name, &OperatorLimits::name);
  ensure(found != operators.end(), "a test names an operator that exists");
  return found->operands.at(operand).data_types;
}

Operand Operators::given(DataType type, const Sizes& shape, const Numbers& elements) {
  return add(format("x{}", operand_count_++), {type, shape, elements});
}

Operand Operators::weights(DataType type, const Sizes& shape, const Numbers& elements) {
  return add(format("w{}", operand_count_++), {type, shape, elements}, true);
}

void Operators::expect(Operand result, DataType type, const Sizes& shape, const Numbers& elements, Place place) {
  expectations_.push_back({{type, shape, elements}, 0, place});
  outputs_.push_back({format("y{}", outputs_.size()), result});
  const auto fits = [](const Dimension& inferred, int64_t size) { return inferred.size.value_or(size) == size; };
  EXPECT_TRUE(result.data_type() == type && std::ranges::equal(result.shape(), shape, fits))
      << format("the builder infers {} at line {}", Port{"", result.data_type(), result.shape()}, place.line());
}

void Operators::expect_near(Operand result, DataType type, const Sizes& shape, const Numbers& elements, Place place) {
  expect(result, type, shape, elements, place);
  expectations_.back().ulps = type == float32 ? 8 : 1;
}

INSTANTIATE_TEST_SUITE_P(, Operators,
                         testing::Combine(testing::ValuesIn(harness::engines()),
                                          testing::Values(Feed::inputs, Feed::constants, Feed::mixed, Feed::free)),
                         [](const auto& info) {
                           return format("{}_{}", std::get<0>(info.param), std::get<1>(info.param));
                         });

}  // namespace weft
