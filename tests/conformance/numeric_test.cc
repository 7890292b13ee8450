// Runs each file of numeric cases on every backend, with every feed. One of them:
//
//   weft_tests --gtest_filter='*Conformance*/conv2d_reference_inputs'
#include <gtest/gtest.h>

#include <algorithm>

#include "base/error.h"
#include "conformance/judge.h"
#include "harness/backends.h"

namespace weft::conformance {
namespace {

using harness::Feed;

using Variant = std::tuple<std::filesystem::path, std::string, Feed>;
class NumericConformance : public testing::TestWithParam<Variant> {};

TEST_P(NumericConformance, Passes) {
  const auto& [file, backend, feed] = GetParam();
  for (const Case& test : read_cases(file)) {
    if (test.is_disputed) continue;
    SCOPED_TRACE(test.name);
    try {
      EXPECT_EQ(find_fault(test, run(test, backend, feed)), "");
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
