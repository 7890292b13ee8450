// Runs each file of numeric cases on every backend, with every feed. One of them:
//
//   weft_tests --gtest_filter='*Conformance*/conv2d_reference_inputs'
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "conformance/cases.h"
#include "harness/backends.h"
#include "harness/trial.h"
#include "ops/number.h"

namespace weft::conformance {
namespace {

using harness::Array;
using harness::Feed;

Array to_array(const CaseTensor& tensor) {
  return {tensor.descriptor.data_type, tensor.descriptor.shape, tensor.elements};
}

std::vector<Array> run(const Case& test, const std::string& backend, Feed feed) {
  harness::Trial trial(backend, feed);
  OperandsByName operands;
  // A mixed feed follows the case, unless that would only repeat the feed of constants.
  const bool all_constant = std::ranges::all_of(test.inputs, &CaseTensor::is_constant);
  for (const CaseTensor& input : test.inputs) {
    const bool is_weight = input.is_constant && !(all_constant && operands.empty());
    operands[input.name] = trial.add(input.name, to_array(input), is_weight);
  }
  for (const CaseCall& call : test.calls) {
    const std::vector<Operand> results = make_call(trial.builder, call, operands);
    EXPECT_EQ(results.size(), call.results.size());
    for (size_t index = 0; index < results.size(); ++index) operands[call.results.at(index)] = results[index];
  }
  std::vector<NamedOperand> outputs;
  outputs.reserve(test.outputs.size());
  for (const CaseTensor& output : test.outputs) outputs.push_back({output.name, operands.at(output.name)});
  return trial.run(outputs);
}

bool passes(const Case& test, Scalar actual, Scalar expected) {
  const double a = actual.real();
  const double b = expected.real();
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
  const bool signs_differ = std::signbit(a) != std::signbit(b);
  if (a == 0 && b == 0) return !(signs_differ && test.checks_sign_of_zero);
  if (test.tolerance_is_absolute) return a == b || std::abs(a - b) <= test.tolerance;
  // The suite compares float16 by its raw bits, so values of opposite sign are far apart.
  if (signs_differ && actual.type() == float16) return false;
  return harness::ulp_distance(actual, expected.cast(actual.type())) <= test.tolerance;
}

void compare(const Case& test, const Array& actual, const CaseTensor& expected) {
  ASSERT_EQ(to_string(actual.descriptor), to_string(expected.descriptor)) << expected.name;
  const bool is_filled = expected.elements.size() == 1;
  if (is_filled && std::memcmp(actual.bytes.data(), to_array(expected).bytes.data(), actual.bytes.size()) == 0) return;
  for (int64_t index = 0, size = actual.size(); index < size; ++index) {
    const Scalar wanted = ops::to_scalar(expected.elements[is_filled ? 0 : index]);
    ASSERT_TRUE(passes(test, actual[index], wanted))
        << format("{}[{}] is {}, but must be {} within {}{}", expected.name, index, actual[index], wanted,
                  test.tolerance, test.tolerance_is_absolute ? "" : " ULP");
  }
}

using Variant = std::tuple<std::filesystem::path, std::string, Feed>;
class NumericConformance : public testing::TestWithParam<Variant> {};

TEST_P(NumericConformance, Passes) {
  const auto& [file, backend, feed] = GetParam();
  for (const Case& test : read_cases(file)) {
    if (test.is_disputed) continue;
    SCOPED_TRACE(test.name);
    try {
      const std::vector<Array> results = run(test, backend, feed);
      for (size_t index = 0; index < results.size(); ++index) compare(test, results[index], test.outputs[index]);
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(NumericConformance);
INSTANTIATE_TEST_SUITE_P(, NumericConformance,
                         testing::Combine(testing::ValuesIn(case_files(numeric_folder())),
                                          testing::ValuesIn(harness::backends()),
                                          testing::Values(Feed::inputs, Feed::constants, Feed::mixed, Feed::free)),
                         [](const testing::TestParamInfo<Variant>& info) {
                           return format("{}_{}_{}", test_name(std::get<0>(info.param)), std::get<1>(info.param),
                                         std::get<2>(info.param));
                         });

TEST(ConformanceData, HasEveryNumericCase) {
  if (!exists(numeric_folder())) GTEST_SKIP() << "skipped the numeric cases: there is no " << numeric_folder();
  int undisputed = 0;
  for (const std::filesystem::path& file : case_files(numeric_folder())) {
    undisputed += std::ranges::count(read_cases(file), false, &Case::is_disputed);
  }
  EXPECT_EQ(undisputed, 2144);
}

}  // namespace
}  // namespace weft::conformance
